//! An agent's requests to its model, within the budget, and what is done when one is turned down.

use std::sync::Arc;

use depute_policy::Rule;
use depute_types::{
    EventKind, Message, Model, ModelError, ModelErrorKind, ModelRef, ModelSpec, Progress, Reply, Request,
    Step, Stop, ThinkingLevel, Usage,
};

use crate::{
    Plan, StartError,
    agent::{Agent, Ending},
    budget, history, lock, prompts,
    session::Shared,
};

/// The output that a request may use under a budget, besides thinking. More would keep children from
/// running side by side.
const FIRST_ALLOWANCE: u32 = 8192;
const MAX_OVERFLOWS_IN_A_ROW: u32 = 3;

/// An open line to the first of a plan's models that isn't known to be retired.
pub(crate) struct Line {
    pub(crate) spec: ModelSpec,
    thinking: Option<ThinkingLevel>,
    model: Box<dyn Model>,
    is_last_resort: bool,
    allowance: u32,
}

#[derive(Clone, Copy)]
pub(crate) enum Asking<'a> {
    NextTurn,
    Summary(&'a [Arc<Message>]),
}

impl Line {
    pub(crate) fn open(session: &Shared, plan: &Plan) -> Result<Self, StartError> {
        let candidates: Vec<&ModelRef> = plan.model.value.iter().chain(&plan.model.fallbacks).collect();
        let (&last, others) = candidates.split_last().ok_or(StartError::NoModel)?;
        let living = others.iter().copied().find(|model| !lock(&session.retired_models).contains(model));
        let spec = session.policy.catalog.spec(living.unwrap_or(last))?;
        if session.limits.max_cost.is_some() && spec.price.is_none() {
            return Err(StartError::NoPrice(spec.model));
        }
        let planned = plan.thinking_level;
        let thinking = if Some(&spec.model) == plan.model.value.as_ref() {
            planned.value
        } else {
            let requested = planned.requested.filter(|_| planned.rule != Rule::ModelDefault);
            session.policy.thinking(requested, None, Some(&spec)).value
        };
        let model = session.models.open(&spec)?;
        Ok(Self { model, spec, thinking, is_last_resort: living.is_none(), allowance: FIRST_ALLOWANCE })
    }

    fn output_allowance(&self, input: u64) -> u32 {
        // Some servers refuse a limit that the window has no room for. The input is only an estimate.
        let room = self
            .spec
            .context_window
            .saturating_sub(u32::try_from(input.saturating_add(input / 8)).unwrap_or(u32::MAX))
            .max(256);
        let thinking =
            self.thinking.and_then(|level| self.spec.thinking.get(&level)).map_or(0, |it| it.tokens);
        self.allowance.saturating_add(thinking).min(self.spec.max_output.unwrap_or(u32::MAX)).min(room)
    }

    fn priced(&self, mut usage: Usage) -> Usage {
        usage.cost_usd = self.spec.price.map(|price| price.cost(&usage));
        usage
    }
}

impl Agent<'_> {
    pub(crate) async fn ask(&mut self) -> Result<Reply, Ending> {
        let mut overflows = 0;
        if self.should_summarise() {
            self.summarise().await?;
        }
        loop {
            let error = match self.request(Asking::NextTurn).await? {
                Ok(reply) => {
                    if !reply.message.text.trim().is_empty() {
                        self.report.answer.clone_from(&reply.message.text);
                    }
                    return Ok(reply);
                }
                Err(error) => error,
            };
            match error.kind() {
                ModelErrorKind::UnknownModel if !self.line.is_last_resort => self.move_on()?,
                ModelErrorKind::Overflow
                    if overflows < MAX_OVERFLOWS_IN_A_ROW
                        && (overflows > 0 || self.history.messages().len() > 1) =>
                {
                    // The window is smaller than we took it to be.
                    let too_many = u32::try_from(self.history.tokens()).unwrap_or(u32::MAX);
                    self.line.spec.context_window = self.line.spec.context_window.min(too_many) / 8 * 7;
                    overflows += 1;
                    self.summarise().await?;
                }
                _ => return Err(Ending::failed(error)),
            }
        }
    }

    fn move_on(&mut self) -> Result<(), Ending> {
        let session = &self.node.tree.session.0;
        lock(&session.retired_models).insert(self.line.spec.model.clone());
        let retired = self.plan.model.value.as_ref().map(ToString::to_string).unwrap_or_default();
        self.line = Line::open(session, &self.plan).map_err(Ending::failed)?;
        self.node.warn_once(&format!(
            "the default model {retired} is no longer served, so sub-agents move on to its successor or the session \
             model; `model` under `[subagents]` in the settings chooses another"
        ));
        Ok(())
    }

    /// One request: reserved, sent, counted and recorded.
    pub(crate) async fn request(&mut self, asking: Asking<'_>) -> Result<Result<Reply, ModelError>, Ending> {
        let session = &self.node.tree.session.0;
        let input = match asking {
            Asking::NextTurn => self.history.tokens(),
            Asking::Summary(messages) => {
                messages.iter().map(|message| history::message_tokens(message)).sum()
            }
        };
        let allowance = budget::is_set(&session.limits).then(|| self.line.output_allowance(input));
        let _reservation = match allowance {
            Some(output) => {
                let mut most = Usage::new(input, output.into());
                most.cache_write_tokens = input;
                let on_wait = || self.node.waiting("the budget is reserved by other requests");
                Some(
                    self.clock
                        .excuse(session.budget.reserve(&session.limits, self.line.priced(most), on_wait))
                        .await??,
                )
            }
            None => None,
        };
        let mut reply = match self.send(asking, allowance).await? {
            Ok(reply) => reply,
            failed => return Ok(failed),
        };
        if reply.stop == Stop::CutOff {
            self.line.allowance = self.line.allowance.saturating_mul(2);
        }
        // A server that counts nothing must not be free of the budget.
        if reply.usage.tokens() == 0 {
            reply.usage =
                Usage::new(input, history::message_tokens(&Message::Assistant(reply.message.clone())));
        }
        let usage = self.line.priced(reply.usage);
        if matches!(asking, Asking::NextTurn) && usage.input_tokens > 0 {
            self.history.counted(usage.input_tokens);
        }
        session.budget.spend(&usage);
        self.report.usage += usage;
        self.node.emit(|| EventKind::Usage { usage });
        self.record(Step::Used(&self.line.spec.model, usage))?;
        Ok(Ok(reply))
    }

    async fn send(
        &mut self,
        asking: Asking<'_>,
        allowance: Option<u32>,
    ) -> Result<Result<Reply, ModelError>, Ending> {
        let (node, clock, Line { spec, model, thinking, .. }) = (&self.node, &self.clock, &mut self.line);
        let progress = |progress: Progress<'_>| match progress {
            Progress::Waiting(cause, time) => {
                // A wait without a known end is a queue, which isn't the agent's own time.
                if time.is_none() {
                    clock.pause();
                }
                node.emit(|| EventKind::Waiting {
                    cause: cause.into(),
                    seconds: time.map(|time| time.as_secs_f64()),
                });
            }
            Progress::Sending => {
                clock.resume();
                node.emit(|| EventKind::Request { model: spec.model.clone() });
            }
            Progress::Text(text) if matches!(asking, Asking::NextTurn) => {
                node.emit(|| EventKind::Text { text: text.into() })
            }
            _ => {}
        };
        let mut request = Request::new(&self.plan.system_prompt, self.history.messages());
        match asking {
            Asking::NextTurn => request.tools = &self.tools,
            Asking::Summary(messages) => (request.system, request.messages) = (prompts::SUMMARISER, messages),
        }
        (request.conversation, request.thinking, request.max_output_tokens) =
            (node.id.as_str(), *thinking, allowance);
        request.stall_timeout = node.tree.session.0.limits.stall_timeout;
        request.progress = &progress;
        let outcome = clock.guard(model.reply(request)).await;
        clock.resume();
        outcome
    }
}
