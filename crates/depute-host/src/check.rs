//! Finds out whether a model can do an agent's work, by the round trip of one small tool call.

use std::{
    fmt,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    time::Instant,
};

use depute_runtime::TOOL_CALL_SETTINGS;
use depute_types::{
    Effect, Message, Model, ModelError, ModelErrorKind, ModelRef, ModelSource, ModelSpec, Progress,
    Reply, Request, Stop, ToolCall, ToolResult, ToolSpec, Usage,
};
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::{Map, json};
use tokio::sync::Notify;
use url::{Position, Url};

use crate::Host;

const SYSTEM_PROMPT: &str = "Use your tools to do what the user asks, then answer in a few words.";
const TASK: &str = "Read the file notes.txt and tell me the release codename.";
const TOOL: &str = "read_file";
const CODENAME: &str = "Heron";
/// Room for a model that thinks unasked, and a bound on one that never stops.
const OUTPUT_TOKENS: u32 = 4096;
/// Someone is watching, so a check gives up sooner than a run.
const MAX_RETRIES: u32 = 2;

/// The result of checking one model. It holds no secret. Its JSON is what `depute models --check --json` prints.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct ModelCheck {
    /// The model that was called, or the name that gave none.
    pub model: String,
    /// Whether the model called the tool and answered after its result.
    pub ok: bool,
    /// The step that failed, the cause and the fix.
    pub error: Option<String>,
    /// How long the check took.
    pub seconds: f64,
    /// The tokens and money that the check used.
    pub usage: Usage,
    /// What a run would warn of.
    pub warnings: Vec<String>,
}

/// A step at which a check can fail.
#[derive(Clone, Copy)]
enum Step {
    ResolveName,
    SetUp,
    FirstRequest,
    ToolCall,
    SecondRequest,
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::ResolveName => "naming the model",
            Self::SetUp => "setting up",
            Self::FirstRequest => "the first request",
            Self::ToolCall => "the tool call",
            Self::SecondRequest => "the request with the tool's result",
        })
    }
}

/// The step at which a check stopped, and why.
struct Failure {
    step: Step,
    error: ModelError,
}

impl Failure {
    fn new(step: Step, cause: impl fmt::Display) -> Self {
        let error = ModelError::new(ModelErrorKind::Rejected, cause.to_string());
        Self { step, error }
    }

    fn is_unknown_model(&self) -> bool {
        self.error.kind() == ModelErrorKind::UnknownModel
    }

    /// The step and the cause, without the model's name, which a [`ModelCheck`] has already.
    fn describe(&self, model: &str) -> String {
        let message = self.error.to_string();
        let cause = message
            .strip_prefix(&format!("{model}: "))
            .unwrap_or(&message);
        format!("{}: {cause}", self.step)
    }
}

impl Host {
    /// Checks a model, which may be an alias or a loose name. It spends two small requests, and reads no file.
    pub async fn check_model(&self, name: &str) -> ModelCheck {
        match self.resolve(name) {
            Ok(model) => self.check_with_fallbacks(&model, &[]).await,
            Err(error) => {
                Checker::new(self).finish(name, Err(Failure::new(Step::ResolveName, error)))
            }
        }
    }

    /// Checks the session model, and then the sub-agents' default model if that is another. Without a session model,
    /// nothing is checked.
    pub async fn check_default_models(&self) -> Vec<ModelCheck> {
        let Some(session_model) = self.session_model() else {
            return Vec::new();
        };
        let mut checks = vec![self.check_with_fallbacks(session_model, &[]).await];
        match self.policy.model(None, &[], Some(session_model)) {
            Ok(choice) if choice.model.value == *session_model => {}
            Ok(choice) => {
                let check = self.check_with_fallbacks(&choice.model.value, &choice.fallbacks);
                checks.push(check.await);
            }
            Err(error) => {
                let failure = Failure::new(Step::ResolveName, error);
                checks.push(Checker::new(self).finish("the sub-agent default", Err(failure)));
            }
        }
        checks
    }

    /// Checks `first`. As in a run, the next of `fallbacks` replaces a model that is no longer served.
    async fn check_with_fallbacks(&self, first: &ModelRef, fallbacks: &[ModelRef]) -> ModelCheck {
        let checker = Checker::new(self);
        let mut model = first;
        let mut outcome = checker.round_trip(model).await;
        for next in fallbacks {
            if !outcome.as_ref().is_err_and(Failure::is_unknown_model) {
                break;
            }
            checker.warn(format!(
                "{model} is no longer served, so {next} takes its place"
            ));
            model = next;
            outcome = checker.round_trip(model).await;
        }
        checker.finish(&model.to_string(), outcome)
    }
}

/// One check in progress, with what it has used and noticed so far.
struct Checker<'a> {
    host: &'a Host,
    started: Instant,
    usage: Mutex<Usage>,
    warnings: Mutex<Vec<String>>,
}

impl<'a> Checker<'a> {
    fn new(host: &'a Host) -> Self {
        Self {
            host,
            started: Instant::now(),
            usage: Mutex::default(),
            warnings: Mutex::default(),
        }
    }

    fn warn(&self, warning: String) {
        self.warnings.lock().push(warning);
    }

    /// Has the model call the tool, hands it the result, and reads its answer.
    async fn round_trip(&self, model: &ModelRef) -> Result<(), Failure> {
        let spec = self.host.catalog().spec(model);
        let spec = spec.map_err(|error| Failure::new(Step::ResolveName, error))?;
        let mut client = self.host.providers.open(&spec).map_err(|error| Failure {
            step: Step::SetUp,
            error,
        })?;

        let mut history = vec![Arc::new(Message::User(TASK.into()))];
        let reply = self
            .request(Step::FirstRequest, &mut *client, &spec, &history)
            .await?;
        check_calls(&reply.message.calls)?;

        let file_text = format!("The release codename is {CODENAME}.");
        let calls = reply.message.calls.iter();
        let results = calls
            .map(|call| ToolResult::new(call, Ok(file_text.clone().into())))
            .collect();
        history.push(Arc::new(Message::Assistant(reply.message)));
        history.push(Arc::new(Message::Results(results)));
        let reply = self
            .request(Step::SecondRequest, &mut *client, &spec, &history)
            .await?;

        let answer = reply.message.text.to_lowercase();
        if answer.trim().is_empty() {
            return Err(Failure::new(
                Step::SecondRequest,
                "the model gave no answer. Check the server's chat template, or choose another model",
            ));
        }
        if !answer.contains(&CODENAME.to_lowercase()) {
            self.warn(format!(
                "{model} took the tool's result, but its answer doesn't use it"
            ));
        }
        Ok(())
    }

    /// Sends one request, and returns its reply if the model finished it.
    async fn request(
        &self,
        step: Step,
        client: &mut dyn Model,
        spec: &ModelSpec,
        history: &[Arc<Message>],
    ) -> Result<Reply, Failure> {
        let retries = AtomicU32::new(0);
        let last_cause = Mutex::new(String::new());
        let out_of_retries = Notify::new();
        let on_progress = |progress: Progress<'_>| match progress {
            Progress::Warning(text) => self.warn(text.to_owned()),
            Progress::Unanswered(bill) => *self.usage.lock() += bill.priced_usage(spec),
            Progress::Waiting(cause, Some(_)) => {
                let earlier_retries = retries.fetch_add(1, Relaxed);
                if earlier_retries == MAX_RETRIES {
                    cause.clone_into(&mut last_cause.lock());
                    out_of_retries.notify_one();
                }
            }
            _ => {}
        };

        let tools = [tool_spec()];
        let conversation = format!("check-{}", std::process::id());
        let mut request = Request::new(SYSTEM_PROMPT, history);
        request.conversation = &conversation;
        request.tools = &tools;
        request.progress = &on_progress;
        request.is_prompted_by_person = false;
        request.stall_timeout = self.host.settings.limits.stall_timeout;
        request.thinking = self.host.policy.thinking(None, None, Some(spec)).value;
        request.max_output_tokens = Some(OUTPUT_TOKENS + spec.thinking_tokens(request.thinking));

        let reply = tokio::select! {
            reply = client.reply(request) => reply.map_err(|error| Failure { step, error })?,
            () = out_of_retries.notified() => {
                return Err(self.out_of_retries(step, spec, &last_cause.lock()));
            }
        };
        *self.usage.lock() += reply.priced_usage(spec);
        check_stop(step, &reply.stop)?;
        Ok(reply)
    }

    fn out_of_retries(&self, step: Step, spec: &ModelSpec, last_cause: &str) -> Failure {
        let cause = last_cause.trim_end_matches('.');
        let attempts = MAX_RETRIES + 1;
        let server = self.host_and_port(spec).unwrap_or_default();
        Failure::new(
            step,
            format!("{cause}. {attempts} attempts failed: check the server at {server}"),
        )
    }

    /// Where a model is served. The rest of the address may hold a secret.
    fn host_and_port(&self, spec: &ModelSpec) -> Option<String> {
        let provider = self.host.catalog().provider(spec.model.provider())?;
        let url = Url::parse(&provider.address(spec.wire).ok()?).ok()?;
        Some(url[Position::BeforeHost..Position::AfterPort].to_owned())
    }

    fn finish(self, model: &str, outcome: Result<(), Failure>) -> ModelCheck {
        ModelCheck {
            model: model.to_owned(),
            ok: outcome.is_ok(),
            error: outcome.err().map(|failure| failure.describe(model)),
            seconds: self.started.elapsed().as_secs_f64(),
            usage: self.usage.into_inner(),
            warnings: self.warnings.into_inner(),
        }
    }
}

fn tool_spec() -> ToolSpec {
    let parameters = json!({"type": "object", "properties": {"path": {"type": "string"}}});
    ToolSpec::new(TOOL, Effect::Read, "Reads a file.", parameters)
}

/// Checks that the model called the tool properly.
fn check_calls(calls: &[ToolCall]) -> Result<(), Failure> {
    // The error quotes nothing of the reply, since a gateway may answer with the request's headers.
    let made = if calls.is_empty() {
        "none"
    } else if !calls.iter().all(is_well_formed) {
        "one with a wrong name or broken arguments"
    } else {
        return Ok(());
    };
    let cause = format!("it made {made}. {TOOL_CALL_SETTINGS}");
    Err(Failure::new(Step::ToolCall, cause))
}

fn is_well_formed(call: &ToolCall) -> bool {
    let has_valid_arguments =
        call.arguments.is_empty() || serde_json::from_str::<Map<_, _>>(&call.arguments).is_ok();
    call.name == TOOL && has_valid_arguments
}

/// Checks that a reply ended because the model had finished.
fn check_stop(step: Step, stop: &Stop) -> Result<(), Failure> {
    let cause = match stop {
        Stop::Finished => return Ok(()),
        Stop::Garbled(how) => format!("the model garbled its call ({how}). Try again"),
        Stop::Refused(reason) => format!("the provider stopped the reply: {reason}"),
        _ => "the reply ran into its limit. Choose a lower thinking level, or another model".into(),
    };
    Err(Failure::new(step, cause))
}
