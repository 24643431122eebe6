//! Asks each kind of local server for its context window.

use std::time::Duration;

use depute_catalog::LocalServer;
use depute_types::{ModelErrorKind, ModelSpec, Wire};
use serde_json::{Value, json};
use tokio::time::timeout_at;

use crate::{
    endpoint::{Endpoint, HttpRequest},
    failure::{Class, Failure},
    http,
    wire::{JsonExt, Route},
};

/// Ollama's window unless it is told otherwise. It drops the oldest messages to fit, the task first.
const OLLAMA_DEFAULT_TOKENS: u32 = 4096;
/// The window that Ollama is asked for when nobody has configured one.
const OLLAMA_PREFERRED_TOKENS: u32 = 32_768;
const OLLAMA_SHOW_PATH: &str = "/api/show";

#[derive(Debug, Clone, Copy)]
pub(super) struct ServedWindow {
    pub(super) tokens: u32,
    /// Whether requests go to Ollama's own API, the only one that can set a window and refuse to
    /// truncate.
    pub(super) uses_ollama_api: bool,
}

pub(super) struct Probe<'a> {
    pub(super) endpoint: &'a Endpoint,
    pub(super) spec: &'a ModelSpec,
    pub(super) timeout: Duration,
}

impl Probe<'_> {
    pub(super) async fn run(&self, server: LocalServer) -> Result<Option<ServedWindow>, Failure> {
        let tokens = match server {
            LocalServer::Ollama => return self.ollama().await,
            LocalServer::LlamaCpp => self.llama_cpp().await?,
            LocalServer::Vllm => self.vllm().await?,
            LocalServer::LmStudio => self.lm_studio().await?,
        };
        Ok(tokens.map(|tokens| ServedWindow {
            tokens,
            uses_ollama_api: false,
        }))
    }

    async fn llama_cpp(&self) -> Result<Option<u32>, Failure> {
        let properties = self.fetch("/props", None).await?;
        Ok(token_count(
            &properties["default_generation_settings"]["n_ctx"],
        ))
    }

    async fn vllm(&self) -> Result<Option<u32>, Failure> {
        let id = self.spec.model.id();
        let listing = self.fetch("/v1/models", None).await?;
        let model = listing["data"]
            .items()
            .iter()
            .find(|model| model["id"] == id);
        Ok(model.and_then(|model| token_count(&model["max_model_len"])))
    }

    /// The smallest window among the model's loaded instances.
    async fn lm_studio(&self) -> Result<Option<u32>, Failure> {
        let id = self.spec.model.id();
        let listing = self.fetch("/api/v1/models", None).await?;
        let instances = listing["models"].items().iter().flat_map(|model| {
            let loaded = model["loaded_instances"].items().iter();
            loaded.filter(|instance| instance["id"] == id || model["key"] == id)
        });
        Ok(instances
            .filter_map(|instance| token_count(&instance["config"]["context_length"]))
            .min())
    }

    /// Loads the model with the window in the user's settings, or else the Modelfile's, or else a
    /// usable one, and returns the window that it got.
    async fn ollama(&self) -> Result<Option<ServedWindow>, Failure> {
        let running = self.fetch("/api/ps", None).await?;
        if running.get("models").is_none() {
            return Ok(None);
        }
        let query = json!({"model": self.spec.model.id()});
        let details = self.fetch(OLLAMA_SHOW_PATH, Some(query)).await?;
        let in_modelfile = modelfile_window(&details);
        let already_loaded = self.loaded_window(&running).unwrap_or(0);
        let configured = self.endpoint.provider.context_window.or(in_modelfile);
        let wanted = configured
            .unwrap_or(already_loaded.max(OLLAMA_PREFERRED_TOKENS))
            .min(trained_window(&details).unwrap_or(u32::MAX));

        // Ollama's own API can stand in only for the Chat wire.
        let is_chat = self.spec.wire == Wire::Chat;
        let (uses_ollama_api, expected) =
            if is_chat && self.load(json!({"num_ctx": wanted})).await? {
                (true, wanted)
            } else {
                // The wanted window may not fit in memory.
                let is_loaded = self.load(json!({})).await?;
                (
                    is_chat && is_loaded,
                    in_modelfile.unwrap_or(OLLAMA_DEFAULT_TOKENS),
                )
            };
        let running = self.fetch("/api/ps", None).await?;
        Ok(Some(ServedWindow {
            tokens: self.loaded_window(&running).unwrap_or(expected),
            uses_ollama_api,
        }))
    }

    /// Has Ollama load the model, with a chat that has no messages. Returns whether it did.
    async fn load(&self, options: Value) -> Result<bool, Failure> {
        let body = json!({
            "model": self.spec.model.id(),
            "messages": [],
            "stream": false,
            "options": options,
        });
        let reply = self.fetch("/api/chat", Some(body)).await?;
        Ok(reply["done"] == true)
    }

    /// The model's window in Ollama's list of running models.
    fn loaded_window(&self, running: &Value) -> Option<u32> {
        let normalize = |name: &str| name.trim_end_matches(":latest").to_lowercase();
        let wanted = normalize(self.spec.model.id());
        let is_wanted = |name: &Value| name.as_str().is_some_and(|name| normalize(name) == wanted);
        let model = running["models"]
            .items()
            .iter()
            .find(|model| is_wanted(&model["name"]) || is_wanted(&model["model"]))?;
        token_count(&model["context_length"])
    }

    /// Fetches a route's JSON, which is `null` if the server, or a proxy before it, lacks the route.
    async fn fetch(&self, path: &'static str, body: Option<Value>) -> Result<Value, Failure> {
        let request = HttpRequest {
            spec: self.spec,
            route: Route::UnderRoot(path),
            body: body.map(|body| body.to_string().into()),
            headers: Vec::new(),
            key_header: None,
            timeout: self.timeout,
        };
        let failure = match self.endpoint.send(&request).await {
            Ok((response, _)) => {
                let deadline = http::deadline_in(self.timeout);
                let text = timeout_at(deadline, http::read_text(response)).await;
                return Ok(serde_json::from_str(&text.unwrap_or_default()).unwrap_or_default());
            }
            Err(failure) => failure,
        };
        if path == OLLAMA_SHOW_PATH
            && failure.class == Class::Permanent(ModelErrorKind::UnknownModel)
        {
            let advice = "Get it with `ollama pull`, or choose one from `ollama list`";
            return Err(failure.with_advice(advice));
        }
        match failure.status {
            // The server is down, or still loading its model.
            None | Some(503) => Err(failure),
            Some(_) => Ok(Value::Null),
        }
    }
}

/// The `num_ctx` of an Ollama model's Modelfile.
fn modelfile_window(details: &Value) -> Option<u32> {
    let mut parameters = details["parameters"].text().lines();
    parameters.find_map(|line| line.strip_prefix("num_ctx")?.trim().parse().ok())
}

/// The window that an Ollama model was trained for.
fn trained_window(details: &Value) -> Option<u32> {
    let info = details["model_info"].as_object()?;
    let (_, length) = info
        .iter()
        .find(|(key, _)| key.ends_with(".context_length"))?;
    token_count(length)
}

fn token_count(value: &Value) -> Option<u32> {
    let tokens = u32::try_from(value.as_u64()?).ok()?;
    (tokens > 0).then_some(tokens)
}
