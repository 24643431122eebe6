//! One suite of scenarios, run on every wire against the strict mock.

#![allow(clippy::unwrap_used, clippy::panic)]

mod errors;
mod scenarios;
mod sign_in;
mod throttling;

use std::{sync::Arc, time::Duration};

use depute_catalog::Catalog;
use depute_providers::{Credential, Providers};
use depute_testkit::{Server, Wire};
use depute_types::{
    Effect, Message, Model, ModelError, ModelSource, ModelSpec, Reply, Request, ThinkingLevel, ToolSpec,
};
use serde_json::json;

const KEY: &str = "decoy-key-0123";

fn model_on(wire: Wire) -> &'static str {
    match wire {
        Wire::Messages => "anthropic/claude-haiku-4-5-20251001",
        Wire::Responses => "openai/gpt-5.4-mini",
        Wire::Chat => "opencode/glm-5.3-flash",
        Wire::Gemini => "google/gemini-3.6-flash",
    }
}

fn providers(server: &Server, model: &str) -> (Providers, ModelSpec) {
    let mut catalog = Catalog::bundled();
    let spec = catalog.spec(&model.parse().unwrap()).unwrap();
    let mut provider = catalog.provider(spec.model.provider()).unwrap().clone();
    provider.set_base_url(server.url());
    catalog.insert(provider);
    (Providers::new(catalog).with_credential(spec.model.provider(), Credential::key(KEY)), spec)
}

struct Conversation {
    model: Box<dyn Model>,
    spec: ModelSpec,
    history: Vec<Arc<Message>>,
    thinking: Option<ThinkingLevel>,
    stall_timeout: Duration,
}

impl Conversation {
    fn new(server: &Server, model: &str) -> Self {
        Self::on(&providers(server, model))
    }

    fn on((providers, spec): &(Providers, ModelSpec)) -> Self {
        let (model, history) = (providers.open(spec).unwrap(), vec![Arc::new(Message::User("Task".into()))]);
        Self { model, spec: spec.clone(), history, thinking: None, stall_timeout: Duration::from_secs(60) }
    }

    async fn ask(&mut self) -> Result<Reply, ModelError> {
        let tools =
            [ToolSpec::new("look", Effect::Read, "Looks.", json!({"type": "object", "properties": {}}))];
        let mut request = Request::new("System", &self.history);
        (request.tools, request.thinking, request.stall_timeout) =
            (&tools, self.thinking, self.stall_timeout);
        self.model.reply(request).await
    }
}

/// Runs a scenario on all wires at once, since several wait between attempts.
async fn on_every_wire(scenario: impl AsyncFn(Wire)) {
    futures_util::future::join_all(Wire::ALL.iter().map(|&wire| scenario(wire))).await;
}
