//! One suite of scenarios, run on every wire against the strict mock.

#![allow(clippy::unwrap_used, clippy::panic)]

mod bills;
mod copilot;
mod errors;
mod fixups;
mod images;
mod local;
mod replies;
mod scenarios;
mod secrets;
mod sign_in;
mod throttling;

use std::{sync::Arc, time::Duration};

use depute_catalog::Catalog;
use depute_providers::{Credential, Providers};
use depute_testkit::{Server, Wire};
use depute_types::{
    Effect, Message, Model, ModelError, ModelSource, ModelSpec, Progress, Reply, Request,
    ThinkingLevel, ToolOutput, ToolResult, ToolSpec,
};
use parking_lot::Mutex;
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
    (
        Providers::new(catalog).with_credential(spec.model.provider(), Credential::key(KEY)),
        spec,
    )
}

struct Conversation {
    model: Box<dyn Model>,
    spec: ModelSpec,
    history: Vec<Arc<Message>>,
    thinking: Option<ThinkingLevel>,
    temperature: Option<f64>,
    stall_timeout: Duration,
    warnings: Mutex<Vec<String>>,
}

impl Conversation {
    fn new(server: &Server, model: &str) -> Self {
        Self::on(&providers(server, model))
    }

    fn on((providers, spec): &(Providers, ModelSpec)) -> Self {
        let model = providers.open(spec).unwrap();
        let history = vec![Arc::new(Message::User("Task".into()))];
        let stall_timeout = Duration::from_secs(60);
        let warnings = Mutex::default();
        Self {
            model,
            spec: spec.clone(),
            history,
            thinking: None,
            temperature: None,
            stall_timeout,
            warnings,
        }
    }

    async fn ask(&mut self) -> Result<Reply, ModelError> {
        let tools = [ToolSpec::new(
            "look",
            Effect::Read,
            "Looks.",
            json!({"type": "object", "properties": {}}),
        )];
        let mut request = Request::new("System", &self.history);
        request.tools = &tools;
        request.thinking = self.thinking;
        request.stall_timeout = self.stall_timeout;
        let progress = |progress: Progress<'_>| {
            if let Progress::Warning(text) = progress {
                self.warnings.lock().push(text.to_owned());
            }
        };
        request.progress = &progress;
        request.temperature = self.temperature;
        self.model.reply(request).await
    }

    /// Asks, and answers every call with `output`.
    async fn round_trip(&mut self, output: impl Into<ToolOutput>) -> Reply {
        let reply = self.ask().await.unwrap();
        let output = output.into();
        let results = reply
            .message
            .calls
            .iter()
            .map(|call| ToolResult::new(call, Ok(output.clone())))
            .collect();
        self.history.extend(
            [
                Message::Assistant(reply.message.clone()),
                Message::Results(results),
            ]
            .map(Arc::new),
        );
        reply
    }
}

/// A stream of these events.
fn events(events: &[serde_json::Value]) -> depute_testkit::Reply {
    let frames = events.iter().map(|event| format!("data: {event}\n\n"));
    depute_testkit::Reply::http(200, frames.collect::<String>() + "data: [DONE]\n\n")
}

fn refusal(status: u16, message: &str) -> depute_testkit::Reply {
    depute_testkit::Reply::http(status, json!({"error": {"message": message}}))
}

/// Runs a scenario on all wires at once, since several wait between attempts.
async fn on_every_wire(scenario: impl AsyncFn(Wire)) {
    futures_util::future::join_all(Wire::ALL.iter().map(|&wire| scenario(wire))).await;
}
