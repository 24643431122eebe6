//! Finds out whether a model can do an agent's work, by having one small tool call go round.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    time::Instant,
};

use depute_types::{
    Effect, Message, Model, ModelError, ModelErrorKind, ModelRef, ModelSource, ModelSpec, Progress,
    Reply, Request, Stop, ToolCall, ToolResult, ToolSpec, Usage,
};
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::{Map, json};
use tokio::sync::Notify;

use crate::Host;

const SYSTEM: &str = "Use your tools to do what the user asks, then answer in a few words.";
const TASK: &str = "Read the file notes.txt and tell me the release codename.";
const TOOL: &str = "read_file";
const CODENAME: &str = "Heron";
/// Room for a model that thinks unasked, and a bound on one that never stops.
const OUTPUT_TOKENS: u32 = 4096;
/// Someone is watching, so a check gives up sooner than a run.
const MAX_RETRIES: u32 = 2;

/// What came of checking one model. It holds no secret. Its JSON is what `depute models --check --json` prints.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ModelCheck {
    /// The model that was called, or the name that gave none.
    pub model: String,
    /// Whether the call went round.
    pub ok: bool,
    /// The step that failed, the cause and the fix.
    pub error: Option<String>,
    /// How long it took.
    pub seconds: f64,
    /// What it used.
    pub usage: Usage,
    /// What a run would warn of.
    pub warnings: Vec<String>,
}

/// The step at which a check stopped, and why.
struct Fault(&'static str, ModelError);

fn fault(step: &'static str, cause: impl Into<String>) -> Fault {
    Fault(step, ModelError::new(ModelErrorKind::Rejected, cause))
}

impl Host {
    /// Checks a model, which may be an alias or a loose name. It spends two small requests, and reads no file.
    pub async fn check_model(&self, written: &str) -> ModelCheck {
        match self.resolve(written) {
            Ok(model) => self.check(&model, &[]).await,
            Err(cause) => Check::new(self).conclude(written, Err(fault("naming the model", cause))),
        }
    }

    /// Checks the session model, and then what a sub-agent gets by default, if that is another. It is empty
    /// without a session model.
    pub async fn check_default_models(&self) -> Vec<ModelCheck> {
        let Some(session) = self.session_model() else {
            return Vec::new();
        };
        let mut checks = vec![self.check(session, &[]).await];
        match self.policy.model(None, &[], Some(session)) {
            Ok(choice) if choice.model.value == *session => {}
            Ok(choice) => checks.push(self.check(&choice.model.value, &choice.fallbacks).await),
            Err(error) => {
                let fault = fault("naming the model", error.to_string());
                checks.push(Check::new(self).conclude("the sub-agent default", Err(fault)));
            }
        }
        checks
    }

    /// As in a run, a default that is no longer served gives way to its successors.
    async fn check(&self, first: &ModelRef, successors: &[ModelRef]) -> ModelCheck {
        let (mut check, mut model, mut successors) = (Check::new(self), first, successors.iter());
        loop {
            match (check.go_round(model).await, successors.next()) {
                (Err(Fault(_, error)), Some(next))
                    if error.kind() == ModelErrorKind::UnknownModel =>
                {
                    check.warnings.lock().push(format!(
                        "{model} is no longer served, so {next} takes its place"
                    ));
                    model = next;
                }
                (outcome, _) => return check.conclude(&model.to_string(), outcome),
            }
        }
    }
}

struct Check<'a> {
    host: &'a Host,
    start: Instant,
    usage: Mutex<Usage>,
    warnings: Mutex<Vec<String>>,
}

impl<'a> Check<'a> {
    fn new(host: &'a Host) -> Self {
        Self {
            host,
            start: Instant::now(),
            usage: Mutex::default(),
            warnings: Mutex::default(),
        }
    }

    async fn go_round(&mut self, model: &ModelRef) -> Result<(), Fault> {
        let spec = self
            .host
            .catalog()
            .spec(model)
            .map_err(|error| fault("naming the model", error.to_string()))?;
        let mut line = self
            .host
            .providers
            .open(&spec)
            .map_err(|error| Fault("setting up", error))?;
        let mut history = vec![Arc::new(Message::User(TASK.into()))];
        let reply = self
            .ask("the first request", &mut *line, &spec, &history)
            .await?
            .message;
        // Its words aren't quoted: a gateway may answer with the request's headers.
        let is_sound = |call: &ToolCall| {
            call.name == TOOL
                && (call.arguments.is_empty()
                    || serde_json::from_str::<Map<_, _>>(&call.arguments).is_ok())
        };
        if reply.calls.is_empty() || !reply.calls.iter().all(is_sound) {
            let made = if reply.calls.is_empty() {
                "none"
            } else {
                "one with a wrong name or broken arguments"
            };
            return Err(fault(
                "the tool call",
                format!("it made {made}. {}", depute_runtime::TOOL_CALL_SETTINGS),
            ));
        }
        let file = format!("The release codename is {CODENAME}.");
        let results = reply
            .calls
            .iter()
            .map(|call| ToolResult::new(call, Ok(file.clone().into())))
            .collect();
        history.extend([Message::Assistant(reply), Message::Results(results)].map(Arc::new));
        let step = "the request with the tool's result";
        let reply = self.ask(step, &mut *line, &spec, &history).await?.message;
        if reply.text.trim().is_empty() {
            return Err(fault(
                step,
                "the model gave no answer. Check the server's chat template, or choose another model",
            ));
        }
        if !reply.text.to_lowercase().contains(&CODENAME.to_lowercase()) {
            self.warnings.lock().push(format!(
                "{model} took the tool's result, but its answer doesn't use it"
            ));
        }
        Ok(())
    }

    async fn ask(
        &mut self,
        step: &'static str,
        line: &mut dyn Model,
        spec: &ModelSpec,
        history: &[Arc<Message>],
    ) -> Result<Reply, Fault> {
        let (retries, last_cause, enough) =
            (AtomicU32::new(0), Mutex::new(String::new()), Notify::new());
        let progress = |progress: Progress<'_>| match progress {
            Progress::Warning(text) => self.warnings.lock().push(text.to_owned()),
            Progress::Unanswered(bill) => *self.usage.lock() += bill.priced_usage(spec),
            Progress::Waiting(cause, Some(_)) if retries.fetch_add(1, Relaxed) == MAX_RETRIES => {
                cause.clone_into(&mut last_cause.lock());
                enough.notify_one();
            }
            _ => {}
        };
        let parameters = json!({"type": "object", "properties": {"path": {"type": "string"}}});
        let tools = [ToolSpec::new(
            TOOL,
            Effect::Read,
            "Reads a file.",
            parameters,
        )];
        let conversation = format!("check-{}", std::process::id());
        let mut request = Request::new(SYSTEM, history);
        (request.conversation, request.tools, request.progress) =
            (&conversation, &tools, &progress);
        (request.by_person, request.stall_timeout) =
            (false, self.host.settings.limits.stall_timeout);
        request.thinking = self.host.policy.thinking(None, None, Some(spec)).value;
        request.max_output_tokens = Some(OUTPUT_TOKENS + spec.thinking_tokens(request.thinking));
        let reply = tokio::select! {
            reply = line.reply(request) => reply.map_err(|error| Fault(step, error))?,
            () = enough.notified() => return Err(fault(step, self.unreachable(spec, &last_cause.lock()))),
        };
        *self.usage.lock() += reply.priced_usage(spec);
        match &reply.stop {
            Stop::Finished => Ok(reply),
            Stop::Garbled(how) => Err(fault(
                step,
                format!("the model garbled its call ({how}). Try again"),
            )),
            Stop::Refused(reason) => Err(fault(
                step,
                format!("the provider stopped the reply: {reason}"),
            )),
            _ => Err(fault(
                step,
                "the reply ran into its limit. Choose a lower thinking level, or another model",
            )),
        }
    }

    fn unreachable(&self, spec: &ModelSpec, cause: &str) -> String {
        let address = self
            .host
            .catalog()
            .provider(spec.model.provider())
            .and_then(|it| it.address(spec.wire).ok());
        let host = depute_text::host_of(address.as_deref().unwrap_or_default());
        format!(
            "{}. {} attempts failed: check the server at {host}",
            cause.trim_end_matches('.'),
            MAX_RETRIES + 1
        )
    }

    fn conclude(self, model: &str, outcome: Result<(), Fault>) -> ModelCheck {
        let error = outcome.err().map(|Fault(step, error)| {
            let cause = error.to_string();
            format!(
                "{step}: {}",
                cause.strip_prefix(&format!("{model}: ")).unwrap_or(&cause)
            )
        });
        ModelCheck {
            model: model.to_owned(),
            ok: error.is_none(),
            error,
            seconds: self.start.elapsed().as_secs_f64(),
            usage: *self.usage.lock(),
            warnings: std::mem::take(&mut self.warnings.lock()),
        }
    }
}
