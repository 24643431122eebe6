//! Asks a local server for its window, which is set where the server starts and is seldom the model's own.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use depute_catalog::LocalServer;
use depute_types::{ModelErrorKind, ModelSpec, Progress, Request, Wire};
use serde_json::{Value, json};
use tokio::{sync::Mutex, time::timeout_at};

use crate::{
    endpoint::{Call, Endpoint},
    failure::{Class, Failure},
    http, stream,
    wire::{Adapter, Ollama, Path, list},
};

/// Long enough for a burst of agents to share one answer, and short enough to notice a restart.
const ANSWER_LASTS: Duration = Duration::from_secs(30);
/// What Ollama has unless it is told otherwise. It drops the oldest messages to fit, the task first.
const OLLAMA_DEFAULT: u32 = 4096;
const OLLAMA_WANTED: u32 = 32_768;
/// Below this, an agent spends most of its turns summarising.
const USABLE: u32 = 8192;

/// What all the conversations with one model know.
pub(crate) type LastAnswer = Arc<Mutex<Option<(Instant, Served)>>>;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Served {
    tokens: u32,
    /// Whether requests go to Ollama's own route, the only one that can set a window and refuse to truncate.
    native: bool,
}

/// One conversation's knowledge of the window.
pub(crate) struct Window {
    server: LocalServer,
    shared: LastAnswer,
    /// Set once the server has been asked, even if it didn't say.
    answer: Option<Option<u32>>,
    has_run: bool,
}

impl Window {
    pub(crate) fn new(server: LocalServer, shared: LastAnswer) -> Self {
        Self {
            server,
            shared,
            answer: None,
            has_run: false,
        }
    }

    /// LM Studio loads a model for its first request, and has no window to tell before.
    pub(crate) fn model_has_run(&mut self) {
        if !std::mem::replace(&mut self.has_run, true) && self.server == LocalServer::LmStudio {
            self.answer.take_if(|answer| answer.is_none());
        }
    }

    /// Brings `spec` and `adapter` into line with what the server says.
    pub(crate) async fn learn(
        &mut self,
        endpoint: &Endpoint,
        spec: &mut ModelSpec,
        adapter: &mut &'static dyn Adapter,
        request: &Request<'_>,
    ) -> Result<Option<u32>, Failure> {
        if let Some(answer) = self.answer {
            return Ok(answer);
        }
        let mut shared = self.shared.lock().await;
        if shared.is_none_or(|(at, _)| at.elapsed() > ANSWER_LASTS) {
            let served = Asker {
                endpoint,
                spec,
                timeout: request.stall_timeout,
            }
            .ask(self.server)
            .await?;
            *shared = served.map(|served| (Instant::now(), served));
        }
        let Some((_, Served { tokens, native })) = *shared else {
            return Ok(*self.answer.insert(None));
        };
        let set = endpoint.provider.context_window;
        spec.context_window = set.map_or(tokens, |set| set.min(tokens));
        if native {
            *adapter = &Ollama;
            Ollama::adapt(spec);
        }
        if tokens < set.unwrap_or(USABLE) {
            let fix = how_to_widen(self.server);
            (request.progress)(Progress::Warning(&format!(
                "{} has a window of only {tokens} tokens, so its history is summarised early; {fix}",
                spec.model
            )));
        }
        Ok(*self.answer.insert(Some(spec.context_window)))
    }
}

fn how_to_widen(server: LocalServer) -> &'static str {
    match server {
        LocalServer::Ollama => {
            "if the model and the memory allow more, start Ollama with OLLAMA_CONTEXT_LENGTH=32768, or raise \
             `num_ctx` in the Modelfile"
        }
        LocalServer::LlamaCpp => "give llama-server a larger `-c`",
        LocalServer::Vllm => "give vLLM a larger `--max-model-len`",
        LocalServer::LmStudio => "load the model with a larger context length",
    }
}

fn tokens(value: &Value) -> Option<u32> {
    value.as_u64()?.try_into().ok().filter(|&tokens| tokens > 0)
}

struct Asker<'a> {
    endpoint: &'a Endpoint,
    spec: &'a ModelSpec,
    timeout: Duration,
}

impl Asker<'_> {
    async fn ask(&self, server: LocalServer) -> Result<Option<Served>, Failure> {
        let id = self.spec.model.id();
        let window = match server {
            LocalServer::Ollama => return self.ollama().await,
            LocalServer::LlamaCpp => {
                tokens(&self.json("/props", None).await?["default_generation_settings"]["n_ctx"])
            }
            LocalServer::Vllm => {
                let all = self.json("/v1/models", None).await?;
                list(&all["data"])
                    .iter()
                    .find(|it| it["id"] == id)
                    .and_then(|it| tokens(&it["max_model_len"]))
            }
            LocalServer::LmStudio => {
                let all = self.json("/api/v1/models", None).await?;
                let instances = list(&all["models"]).iter().flat_map(|model| {
                    list(&model["loaded_instances"])
                        .iter()
                        .filter(|it| it["id"] == id || model["key"] == id)
                });
                instances
                    .filter_map(|it| tokens(&it["config"]["context_length"]))
                    .min()
            }
        };
        Ok(window.map(|tokens| Served {
            tokens,
            native: false,
        }))
    }

    /// The window is the user's setting, else the Modelfile's, else at least one that is usable.
    async fn ollama(&self) -> Result<Option<Served>, Failure> {
        let running = self.json("/api/ps", None).await?;
        if running.get("models").is_none() {
            return Ok(None);
        }
        let shown = self
            .json("/api/show", Some(json!({"model": self.spec.model.id()})))
            .await?;
        let mut parameters = shown["parameters"].as_str().unwrap_or_default().lines();
        let in_modelfile =
            parameters.find_map(|line| line.strip_prefix("num_ctx")?.trim().parse().ok());
        let mut facts = shown["model_info"].as_object().into_iter().flatten();
        let most = facts
            .find(|(key, _)| key.ends_with(".context_length"))
            .and_then(|(_, it)| tokens(it));
        let wanted = (self.endpoint.provider.context_window.or(in_modelfile))
            .unwrap_or(self.loaded(&running).unwrap_or(0).max(OLLAMA_WANTED))
            .min(most.unwrap_or(u32::MAX));
        // A larger window may not fit in memory, and only the Chat wire has a native twin.
        let can_set = self.spec.wire == Wire::Chat;
        let is_set = can_set && self.load(json!({"num_ctx": wanted})).await?;
        let native = is_set || (self.load(json!({})).await? && can_set);
        let assumed = if is_set {
            wanted
        } else {
            in_modelfile.unwrap_or(OLLAMA_DEFAULT)
        };
        let tokens = self
            .loaded(&self.json("/api/ps", None).await?)
            .unwrap_or(assumed);
        Ok(Some(Served { tokens, native }))
    }

    /// A chat without messages loads the model, and nothing more.
    async fn load(&self, options: Value) -> Result<bool, Failure> {
        let body = json!({"model": self.spec.model.id(), "messages": [], "stream": false, "options": options});
        Ok(self.json("/api/chat", Some(body)).await?["done"] == true)
    }

    fn loaded(&self, running: &Value) -> Option<u32> {
        let plain = |name: &str| name.trim_end_matches(":latest").to_lowercase();
        let is_ours = |model: &&Value| {
            ["name", "model"]
                .iter()
                .any(|key| model[key].as_str().map(plain) == Some(plain(self.spec.model.id())))
        };
        tokens(&list(&running["models"]).iter().find(is_ours)?["context_length"])
    }

    /// `null` where the server, or a proxy before it, lacks the route.
    async fn json(&self, path: &'static str, body: Option<Value>) -> Result<Value, Failure> {
        let call = Call {
            spec: self.spec,
            path: Path::FromRoot(path),
            body: body.map(|body| body.to_string().into()),
            headers: Vec::new(),
            key_header: None,
            timeout: self.timeout,
        };
        match self.endpoint.send(&call).await {
            Ok((response, _)) => {
                let text = timeout_at(stream::after(self.timeout), http::text(response)).await;
                Ok(serde_json::from_str(&text.unwrap_or_default()).unwrap_or_default())
            }
            Err(failure)
                if failure.class == Class::Final(ModelErrorKind::UnknownModel)
                    && path == "/api/show" =>
            {
                Err(failure.fixed_by("Get it with `ollama pull`, or choose one from `ollama list`"))
            }
            // It is down, or still loading its model.
            Err(failure) if matches!(failure.status, None | Some(503)) => Err(failure),
            Err(_) => Ok(Value::Null),
        }
    }
}
