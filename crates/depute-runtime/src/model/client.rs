//! Gets one reply from a model: within the budget, with its waits reported, and from a model that is still served.

use std::{
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    sync::Arc,
};

use depute_policy::{Rule, ThinkingChoice};
use depute_types::{
    EventKind, Message, Model, ModelError, ModelErrorKind, ModelRef, ModelSpec, Progress, Quirk,
    Reply, Request, Stop, ThinkingLevel, Usage, WaitCause,
};
use parking_lot::Mutex;

use super::{meter::Meter, tokens, usage_limit::LimitWait};
use crate::{
    run_error::RunError,
    session_state::SessionState,
    start_error::StartError,
    supervisor::{Node, Wait},
};

/// The output that a request may use under a budget, besides thinking. More would keep children from running side by
/// side.
const FIRST_OUTPUT_ALLOWANCE: u32 = 8192;
const MIN_OUTPUT_ALLOWANCE: u32 = 256;
const MAX_GARBLED_RETRIES: u32 = 3;

pub(crate) struct ModelClient {
    /// The planned model, then those that follow if it is retired.
    candidates: Vec<ModelRef>,
    planned_thinking: ThinkingChoice,
    /// The model in use.
    pub(crate) spec: Arc<ModelSpec>,
    thinking: Option<ThinkingLevel>,
    pub(crate) temperature: Option<f64>,
    model: Box<dyn Model>,
    /// The size of the window, if the server itself has said what it is.
    served_window: Option<u32>,
    output_allowance: u32,
}

/// Whether observers get a reply's text as it arrives.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Visibility {
    Streamed,
    Hidden,
}

/// Why a request has no reply.
pub(crate) enum ReplyError {
    /// The model refused the request, or couldn't be reached.
    Model(ModelError),
    /// The agent has to stop, as when it is cancelled or the budget is spent.
    Run(RunError),
}

impl ReplyError {
    /// Whether the request doesn't fit the model's window.
    pub(crate) fn is_overflow(&self) -> bool {
        matches!(self, Self::Model(error) if error.kind() == ModelErrorKind::Overflow)
    }
}

impl From<RunError> for ReplyError {
    fn from(error: RunError) -> Self {
        Self::Run(error)
    }
}

impl From<ReplyError> for RunError {
    fn from(error: ReplyError) -> Self {
        match error {
            ReplyError::Model(error) => Self::failed(error),
            ReplyError::Run(error) => error,
        }
    }
}

/// Fails if no limit on cost could bind this model.
pub(crate) fn require_price(spec: &ModelSpec) -> Result<(), StartError> {
    if spec.price.is_some() || spec.quirks.contains(&Quirk::StatesCost) {
        Ok(())
    } else {
        Err(StartError::NoPrice(spec.model.clone()))
    }
}

impl ModelClient {
    /// Opens the first of the candidates that isn't known to be retired. It sends nothing.
    pub(crate) fn open(
        session: &SessionState,
        candidates: Vec<ModelRef>,
        planned_thinking: ThinkingChoice,
    ) -> Result<Self, StartError> {
        let planner = &session.planner;
        let (last, others) = candidates.split_last().ok_or(StartError::NoModel)?;
        let is_served = |model: &&ModelRef| !session.retired_models.lock().contains(model);
        let spec = planner.spec_of(others.iter().find(is_served).unwrap_or(last))?;

        if planner.limits.max_cost.is_some() {
            require_price(&spec)?;
        }
        let thinking = if Some(&spec.model) == candidates.first() {
            planned_thinking.value
        } else {
            // The planned model's default level says nothing about its successor's.
            let requested = planned_thinking
                .requested
                .filter(|_| planned_thinking.rule != Rule::ModelDefault);
            planner.policy.thinking(requested, None, Some(&spec)).value
        };
        Ok(Self {
            model: session.models.open(&spec)?,
            candidates,
            planned_thinking,
            spec,
            thinking,
            temperature: None,
            served_window: None,
            output_allowance: FIRST_OUTPUT_ALLOWANCE,
        })
    }

    /// How many tokens the model's window holds.
    pub(crate) fn window(&self) -> u32 {
        self.spec.context_window
    }

    pub(crate) fn set_window(&mut self, tokens: u32) {
        Arc::make_mut(&mut self.spec).context_window = tokens;
    }

    /// Asks the server for the size of its window, unless that is known. Some can only say once their model has run.
    pub(crate) async fn learn_window(&mut self, node: &Node) -> Result<(), RunError> {
        if self.served_window.is_some() {
            return Ok(());
        }
        let reporter = ProgressReporter::new(node, self.spec.model.clone(), Visibility::Hidden);
        let on_progress = |progress: Progress<'_>| reporter.report(progress);
        let mut request = Request::new("", &[]);
        request.progress = &on_progress;
        request.stall_timeout = node.limits().stall_timeout;

        let window = node
            .clock
            .unless_stopped(self.model.served_window(request))
            .await?;
        self.served_window = window.map_err(RunError::failed)?;
        if let Some(tokens) = self.served_window {
            self.set_window(tokens);
        }
        Ok(())
    }

    /// Gets a reply that isn't garbled, from the next candidate if the model turns out to be retired.
    pub(crate) async fn reply(
        &mut self,
        node: &Node,
        request: Request<'_>,
        input_tokens: u64,
        visibility: Visibility,
    ) -> Result<Reply, ReplyError> {
        self.check_served_window(input_tokens)?;
        let mut garbled_replies = 0;
        let mut limit_wait = LimitWait::default();
        loop {
            let reply = match self.send(node, request, input_tokens, visibility).await {
                Err(ReplyError::Model(error))
                    if error.kind() == ModelErrorKind::UnknownModel && self.has_fallback() =>
                {
                    self.fall_back(node)?;
                    continue;
                }
                Err(ReplyError::Model(error)) => {
                    if let Some(time) = error.ends_in()
                        && Box::pin(limit_wait.outlast(node, &self.spec.model, time)).await?
                    {
                        continue;
                    }
                    return Err(ReplyError::Model(error));
                }
                outcome => outcome?,
            };
            let Stop::Garbled(how) = &reply.stop else {
                return Ok(reply);
            };
            // The retry is made here, and not by the transport, since each such reply is paid for.
            garbled_replies += 1;
            if garbled_replies > MAX_GARBLED_RETRIES {
                return Err(ReplyError::Run(RunError::failed(format!(
                    "the model garbled its tool call {garbled_replies} times ({how}); resume the run, or choose another model"
                ))));
            }
        }
    }

    /// A server that states its window may drop the task to make room, and say nothing.
    fn check_served_window(&self, input_tokens: u64) -> Result<(), ReplyError> {
        let Some(window) = self
            .served_window
            .filter(|&window| input_tokens > window.into())
        else {
            return Ok(());
        };
        let message = format!(
            "{}: the request has about {input_tokens} tokens, and the server's window holds {window}. Shorten the \
             task or the agent's instructions, or give the server a larger window",
            self.spec.model
        );
        Err(ReplyError::Model(ModelError::new(
            ModelErrorKind::Overflow,
            message,
        )))
    }

    fn has_fallback(&self) -> bool {
        self.candidates.last() != Some(&self.spec.model)
    }

    fn fall_back(&mut self, node: &Node) -> Result<(), RunError> {
        let session = node.session();
        session
            .retired_models
            .lock()
            .insert(self.spec.model.clone());
        let next = Self::open(session, self.candidates.clone(), self.planned_thinking)
            .map_err(RunError::failed)?;
        *self = Self {
            temperature: self.temperature,
            ..next
        };
        *node.model.lock() = self.spec.model.clone();
        node.warn(&format!(
            "the default model {} is no longer served, so sub-agents move on to its successor or the session \
             model; set `model` under `[subagents]` in the settings to change that",
            self.candidates[0],
        ));
        Ok(())
    }

    /// Makes one request. It reserves a share of the budget first, and counts and records what was used.
    pub(crate) async fn send(
        &mut self,
        node: &Node,
        mut request: Request<'_>,
        input_tokens: u64,
        visibility: Visibility,
    ) -> Result<Reply, ReplyError> {
        if node.limits().max_tokens.is_some() || node.max_cost().is_some() {
            request.max_output_tokens = Some(self.max_output_tokens(input_tokens));
        }
        let spec = self.spec.clone();
        let meter = Meter::new(node, &spec, &request, input_tokens);
        meter.reserve().await?;
        let outcome = self.await_reply(node, request, &meter, visibility).await;
        let mut reply = outcome.inspect_err(|_| meter.count_unreported())?;

        if reply.stop == Stop::CutOff {
            self.output_allowance = self.output_allowance.saturating_mul(2);
        }
        // A server that counts nothing must not be free of the budget.
        if reply.usage.tokens() == 0 {
            let output_tokens = tokens::of_message(&Message::Assistant(reply.message.clone()));
            reply.usage = Usage::new(input_tokens, output_tokens);
        }
        meter.count_reply(&reply.bill());
        meter.require_known_cost()?;
        Ok(reply)
    }

    async fn await_reply(
        &mut self,
        node: &Node,
        request: Request<'_>,
        meter: &Meter<'_>,
        visibility: Visibility,
    ) -> Result<Reply, ReplyError> {
        let reporter = ProgressReporter::new(node, self.spec.model.clone(), visibility);
        let on_progress = |progress: Progress<'_>| match progress {
            Progress::Unanswered(bill) => meter.count_unanswered(bill),
            Progress::Text(text) => {
                meter.note_output(text);
                reporter.report(progress);
            }
            Progress::OtherOutput(output) => meter.note_output(output),
            _ => reporter.report(progress),
        };
        // Agents with the same system prompt share their cached prefix, whichever run they are in.
        let digest = BuildHasherDefault::<DefaultHasher>::new().hash_one(request.system);
        let cache_key = format!("depute-{digest:016x}");

        let mut request = request;
        request.cache_key = Some(&cache_key);
        request.conversation = node.id().as_str();
        request.thinking = self.thinking;
        request.temperature = self.temperature;
        request.stall_timeout = node.limits().stall_timeout;
        request.progress = &on_progress;
        request.retry_gate = Some(meter);

        // The block keeps the model from being called at all if the agent is already stopped.
        let outcome = node
            .clock
            .unless_stopped(async { self.model.reply(request).await })
            .await;
        node.clock.resume();
        outcome?.map_err(|error| match meter.take_refusal() {
            Some(refusal) => ReplyError::Run(refusal),
            None => ReplyError::Model(error),
        })
    }

    fn max_output_tokens(&self, input_tokens: u64) -> u32 {
        // Some servers refuse a limit that the window has no room for. The input is only an estimate, so it gets a margin.
        let input_with_margin =
            u32::try_from(input_tokens.saturating_add(input_tokens / 8)).unwrap_or(u32::MAX);
        let room = self
            .window()
            .saturating_sub(input_with_margin)
            .max(MIN_OUTPUT_ALLOWANCE);
        let wanted = self
            .output_allowance
            .saturating_add(self.spec.thinking_tokens(self.thinking));
        wanted
            .min(self.spec.max_output.unwrap_or(u32::MAX))
            .min(room)
    }
}

/// Turns one request's progress into the agent's events.
struct ProgressReporter<'a> {
    node: &'a Node,
    model: ModelRef,
    visibility: Visibility,
    current_wait: Mutex<Option<Wait<'a>>>,
}

impl<'a> ProgressReporter<'a> {
    fn new(node: &'a Node, model: ModelRef, visibility: Visibility) -> Self {
        Self {
            node,
            model,
            visibility,
            current_wait: Mutex::new(None),
        }
    }

    fn report(&self, progress: Progress<'_>) {
        let node = self.node;
        match progress {
            Progress::Waiting(reason, time) => {
                // A wait without a known end is a queue, which doesn't count towards the agent's time.
                if time.is_none() {
                    node.clock.pause();
                }
                let cause = WaitCause::Provider(node.secrets().mask(reason).into_owned());
                *self.current_wait.lock() = Some(node.begin_wait(cause, time));
            }
            Progress::Sending => {
                node.clock.resume();
                *self.current_wait.lock() = None;
                node.emit(|| EventKind::Request {
                    model: self.model.clone(),
                });
            }
            Progress::Text(text) if self.visibility == Visibility::Streamed => {
                node.emit(|| EventKind::Text { text: text.into() });
            }
            Progress::Warning(warning) => node.warn(warning),
            _ => {}
        }
    }
}
