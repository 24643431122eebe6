//! Tracks a local server's context window, which is set when the server starts and is seldom the
//! model's own.

mod probe;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use depute_catalog::LocalServer;
use depute_types::{ModelSpec, Progress, Request};
use tokio::sync::Mutex;

use self::probe::{Probe, ServedWindow};
use crate::{
    endpoint::Endpoint,
    failure::Failure,
    wire::{Adapter, Ollama},
};

/// Long enough for a burst of agents to share one probe, and short enough to notice a restart.
const PROBE_TTL: Duration = Duration::from_secs(30);
/// With a smaller window, an agent spends most of its turns summarising.
const MIN_USABLE_TOKENS: u32 = 8192;

/// The result of the latest probe, shared by all conversations with one model.
#[derive(Debug, Default)]
pub(crate) struct ProbeCache {
    latest: Mutex<Option<(Instant, ServedWindow)>>,
}

impl ProbeCache {
    async fn get(
        &self,
        probe: Probe<'_>,
        server: LocalServer,
    ) -> Result<Option<ServedWindow>, Failure> {
        let mut latest = self.latest.lock().await;
        if let Some((probed_at, window)) = *latest
            && probed_at.elapsed() <= PROBE_TTL
        {
            return Ok(Some(window));
        }
        let window = probe.run(server).await?;
        *latest = window.map(|window| (Instant::now(), window));
        Ok(window)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum WindowState {
    NotProbed,
    /// The server was asked, and didn't say.
    Unknown,
    Tokens(u32),
}

/// What one conversation knows of a local server's window.
pub(crate) struct LocalWindow {
    server: LocalServer,
    cache: Arc<ProbeCache>,
    state: WindowState,
    has_replied: bool,
}

impl LocalWindow {
    pub(crate) fn new(server: LocalServer, cache: Arc<ProbeCache>) -> Self {
        Self {
            server,
            cache,
            state: WindowState::NotProbed,
            has_replied: false,
        }
    }

    /// Notes that the model has replied. LM Studio loads a model for its first request and reports
    /// no window before that, so it is then probed once more.
    pub(crate) fn note_reply(&mut self) {
        if !self.has_replied
            && self.server == LocalServer::LmStudio
            && self.state == WindowState::Unknown
        {
            self.state = WindowState::NotProbed;
        }
        self.has_replied = true;
    }

    /// Returns the window in tokens, if the server reports one. The first call probes the server,
    /// and updates `spec` and `adapter` to match it.
    pub(crate) async fn resolve(
        &mut self,
        endpoint: &Endpoint,
        spec: &mut ModelSpec,
        adapter: &mut &'static dyn Adapter,
        request: &Request<'_>,
    ) -> Result<Option<u32>, Failure> {
        match self.state {
            WindowState::Tokens(tokens) => return Ok(Some(tokens)),
            WindowState::Unknown => return Ok(None),
            WindowState::NotProbed => {}
        }
        let probe = Probe {
            endpoint,
            spec,
            timeout: request.stall_timeout,
        };
        let Some(served) = self.cache.get(probe, self.server).await? else {
            self.state = WindowState::Unknown;
            return Ok(None);
        };

        let configured = endpoint.provider.context_window;
        spec.context_window = served.tokens.min(configured.unwrap_or(u32::MAX));
        if served.uses_ollama_api {
            *adapter = &Ollama;
            Ollama::translate_thinking_levels(spec);
        }
        if served.tokens < configured.unwrap_or(MIN_USABLE_TOKENS) {
            let warning = format!(
                "{} has a window of only {} tokens, so its history is summarised early; {}",
                spec.model,
                served.tokens,
                how_to_enlarge_window(self.server)
            );
            (request.progress)(Progress::Warning(&warning));
        }
        self.state = WindowState::Tokens(spec.context_window);
        Ok(Some(spec.context_window))
    }
}

fn how_to_enlarge_window(server: LocalServer) -> &'static str {
    match server {
        LocalServer::Ollama => {
            "if the model and the memory allow more, start Ollama with \
             OLLAMA_CONTEXT_LENGTH=32768, or raise `num_ctx` in the Modelfile"
        }
        LocalServer::LlamaCpp => "give llama-server a larger `-c`",
        LocalServer::Vllm => "give vLLM a larger `--max-model-len`",
        LocalServer::LmStudio => "load the model with a larger context length",
    }
}
