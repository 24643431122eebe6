//! Gets one reply: within the budget, with its waits told, and from a model that is still served.

use std::{
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    sync::Arc,
};

use depute_policy::{Rule, ThinkingChoice};
use depute_types::{
    EventKind, Message, Model, ModelError, ModelErrorKind, ModelRef, ModelSpec, Progress, Quirk,
    Reply, Request, Stop, ThinkingLevel, Usage,
};
use parking_lot::Mutex;

use super::{meter::Meter, tokens::message_tokens};
use crate::{
    budget,
    ending::Ending,
    error::StartError,
    shared::Shared,
    tree::{Node, Wait},
};

/// The output that a request may use under a budget, besides thinking. More would keep children from
/// running side by side.
const FIRST_ALLOWANCE: u32 = 8192;
const MAX_GARBLED_RETRIES: u32 = 3;

pub(crate) struct ModelClient {
    /// The planned model, then those that follow if it is retired.
    candidates: Vec<ModelRef>,
    planned_thinking: ThinkingChoice,
    pub(super) spec: Arc<ModelSpec>,
    thinking: Option<ThinkingLevel>,
    pub(super) temperature: Option<f64>,
    model: Box<dyn Model>,
    /// The window, where the server itself has told it.
    served_window: Option<u32>,
    allowance: u32,
    /// What all its attempts have used. A search adds to the sum of the agent that asked for it.
    pub(super) usage: Arc<Mutex<Usage>>,
}

/// Whether a reply's text is for front ends to show as it comes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Text {
    Shown,
    Private,
}

/// The request doesn't fit the model's window.
pub(super) struct Overflow(pub(super) ModelError);

impl ModelClient {
    /// Opens the first of the candidates that isn't known to be retired. It sends nothing.
    pub(crate) fn open(
        session: &Shared,
        candidates: Vec<ModelRef>,
        planned: ThinkingChoice,
    ) -> Result<Self, StartError> {
        let (last, others) = candidates.split_last().ok_or(StartError::NoModel)?;
        let living = others
            .iter()
            .find(|model| !session.retired_models.lock().contains(model));
        let spec = session.planner.spec_of(living.unwrap_or(last))?;
        if session.planner.limits.max_cost.is_some()
            && spec.price.is_none()
            && !spec.quirks.contains(&Quirk::StatesCost)
        {
            return Err(StartError::NoPrice(spec.model.clone()));
        }
        let thinking = if Some(&spec.model) == candidates.first() {
            planned.value
        } else {
            let requested = planned
                .requested
                .filter(|_| planned.rule != Rule::ModelDefault);
            session
                .planner
                .policy
                .thinking(requested, None, Some(&spec))
                .value
        };
        let (model, usage) = (session.models.open(&spec)?, Arc::default());
        Ok(Self {
            candidates,
            planned_thinking: planned,
            spec,
            thinking,
            temperature: None,
            model,
            served_window: None,
            allowance: FIRST_ALLOWANCE,
            usage,
        })
    }

    pub(super) fn set_window(&mut self, tokens: u32) {
        Arc::make_mut(&mut self.spec).context_window = tokens;
    }

    /// Asks until the server has told, which some can do only once their model has run.
    pub(super) async fn learn_window(&mut self, node: &Node) -> Result<(), Ending> {
        if self.served_window.is_none() {
            let (wait, model) = (Mutex::new(None), self.spec.model.clone());
            let progress =
                |progress: Progress<'_>| relay(node, &model, Text::Private, &wait, progress);
            let mut request = Request::new("", &[]);
            (request.progress, request.stall_timeout) =
                (&progress, node.tree.session.planner.limits.stall_timeout);
            self.served_window = node
                .clock
                .guard(self.model.served_window(request))
                .await?
                .map_err(Ending::failed)?;
            self.served_window
                .into_iter()
                .for_each(|tokens| self.set_window(tokens));
        }
        Ok(())
    }

    /// `input` is the request's size in tokens.
    pub(super) async fn reply(
        &mut self,
        node: &Node,
        request: Request<'_>,
        input: u64,
        text: Text,
    ) -> Result<Result<Reply, Overflow>, Ending> {
        // Such a server may drop the task to make room, and say nothing.
        if let Some(window) = self.served_window.filter(|&window| input > window.into()) {
            let message = format!(
                "{}: the request has about {input} tokens, and the server's window holds {window}. Shorten the \
                 task or the agent's instructions, or give the server a larger window",
                self.spec.model
            );
            return Ok(Err(Overflow(ModelError::new(
                ModelErrorKind::Overflow,
                message,
            ))));
        }
        let mut garbled = 0;
        loop {
            match self.spend(node, request, input, text).await? {
                // Asked again here, and not by the transport, since each such reply is paid for.
                Ok(Reply {
                    stop: Stop::Garbled(_),
                    ..
                }) if garbled < MAX_GARBLED_RETRIES => garbled += 1,
                Ok(Reply {
                    stop: Stop::Garbled(how),
                    ..
                }) => {
                    return Err(Ending::failed(format!(
                        "the model garbled its tool call {} times ({how}); resume the run, or choose another model",
                        garbled + 1
                    )));
                }
                Ok(reply) => return Ok(Ok(reply)),
                Err(error) if error.kind() == ModelErrorKind::Overflow => {
                    return Ok(Err(Overflow(error)));
                }
                Err(error)
                    if error.kind() == ModelErrorKind::UnknownModel && self.has_fallback() =>
                {
                    self.fall_back(node)?
                }
                Err(error) => return Err(Ending::failed(error)),
            }
        }
    }

    fn has_fallback(&self) -> bool {
        self.candidates.last() != Some(&self.spec.model)
    }

    fn fall_back(&mut self, node: &Node) -> Result<(), Ending> {
        let session = &node.tree.session;
        session
            .retired_models
            .lock()
            .insert(self.spec.model.clone());
        let next = Self::open(session, self.candidates.clone(), self.planned_thinking)
            .map_err(Ending::failed)?;
        *self = Self {
            usage: self.usage.clone(),
            temperature: self.temperature,
            ..next
        };
        node.warn(&format!(
            "the default model {} is no longer served, so sub-agents move on to its successor or the session \
             model; `model` under `[subagents]` in the settings chooses another",
            self.candidates[0],
        ));
        Ok(())
    }

    /// One request: reserved, sent, counted and recorded.
    pub(super) async fn spend(
        &mut self,
        node: &Node,
        mut request: Request<'_>,
        input: u64,
        text: Text,
    ) -> Result<Result<Reply, ModelError>, Ending> {
        let limits = &node.tree.session.planner.limits;
        request.max_output_tokens = budget::is_set(limits).then(|| self.output_allowance(input));
        let (spec, total) = (self.spec.clone(), self.usage.clone());
        let meter = Meter::new(node, &spec, &total, &request, input);
        meter.reserve().await?;
        let mut reply = match self.send(node, request, &meter, text).await? {
            Ok(reply) => reply,
            failed => return meter.take_refusal().map_or(Ok(failed), Err),
        };
        if reply.stop == Stop::CutOff {
            self.allowance = self.allowance.saturating_mul(2);
        }
        // A server that counts nothing must not be free of the budget.
        if reply.usage.tokens() == 0 {
            reply.usage = Usage::new(
                input,
                message_tokens(&Message::Assistant(reply.message.clone())),
            );
        }
        meter.count_reply(&reply.bill());
        meter.require_known_cost()?;
        Ok(Ok(reply))
    }

    async fn send(
        &mut self,
        node: &Node,
        request: Request<'_>,
        meter: &Meter<'_>,
        text: Text,
    ) -> Result<Result<Reply, ModelError>, Ending> {
        let wait = Mutex::new(None);
        let progress = |progress: Progress<'_>| match progress {
            Progress::Unanswered(bill) => meter.count_unanswered(&bill),
            _ => relay(node, &self.spec.model, text, &wait, progress),
        };
        // Whatever run they are in, agents with one prompt share their prefix.
        let digest = BuildHasherDefault::<DefaultHasher>::new().hash_one(request.system);
        let (mut request, key) = (request, format!("depute-{digest:016x}"));
        request.cache_key = Some(&key);
        request.retry_gate = Some(meter);
        (request.conversation, request.thinking, request.progress) =
            (node.id.as_str(), self.thinking, &progress);
        (request.temperature, request.stall_timeout) = (
            self.temperature,
            node.tree.session.planner.limits.stall_timeout,
        );
        let outcome = node
            .clock
            .guard(async { self.model.reply(request).await })
            .await;
        node.clock.resume();
        outcome
    }

    fn output_allowance(&self, input: u64) -> u32 {
        // Some servers refuse a limit that the window has no room for. The input is only an estimate.
        let room = self
            .spec
            .context_window
            .saturating_sub(u32::try_from(input.saturating_add(input / 8)).unwrap_or(u32::MAX))
            .max(256);
        let thinking = self.spec.thinking_tokens(self.thinking);
        self.allowance
            .saturating_add(thinking)
            .min(self.spec.max_output.unwrap_or(u32::MAX))
            .min(room)
    }
}

/// Turns a request's progress into events. `wait` holds the wait that is going on.
fn relay<'a>(
    node: &'a Node,
    model: &ModelRef,
    text: Text,
    wait: &Mutex<Option<Wait<'a>>>,
    progress: Progress<'_>,
) {
    match progress {
        Progress::Waiting(cause, time) => {
            // A wait without a known end is a queue, which isn't the agent's own time.
            if time.is_none() {
                node.clock.pause();
            }
            *wait.lock() = Some(node.begin_wait(cause, time));
        }
        Progress::Sending => {
            node.clock.resume();
            *wait.lock() = None;
            node.emit(|| EventKind::Request {
                model: model.clone(),
            });
        }
        Progress::Text(piece) if text == Text::Shown => {
            node.emit(|| EventKind::Text { text: piece.into() })
        }
        Progress::Warning(warning) => node.warn(warning),
        _ => {}
    }
}
