//! An agent's requests to its model, and the move to another when a default has been retired.

use depute_policy::Rule;
use depute_types::{
    EventKind, Model, ModelError, ModelErrorKind, ModelRef, ModelSpec, Progress, Reply, Request,
    ThinkingLevel, ToolContext,
};

use crate::{
    Plan, StartError,
    agent::{Agent, Ending},
    lock,
    session::Shared,
};

/// An open line to the first of a plan's models that isn't known to be retired.
pub(crate) struct Line {
    pub(crate) spec: ModelSpec,
    pub(crate) thinking: Option<ThinkingLevel>,
    model: Box<dyn Model>,
    is_last_resort: bool,
}

impl Line {
    pub(crate) fn open(session: &Shared, plan: &Plan) -> Result<Self, StartError> {
        let candidates: Vec<&ModelRef> = plan.model.value.iter().chain(&plan.model.fallbacks).collect();
        let (&last, others) = candidates.split_last().ok_or(StartError::NoModel)?;
        let living = others.iter().copied().find(|model| !lock(&session.retired_models).contains(model));
        let spec = session.policy.catalog.spec(living.unwrap_or(last))?;
        let planned = plan.thinking_level;
        let thinking = if Some(&spec.model) == plan.model.value.as_ref() {
            planned.value
        } else {
            let requested = planned.requested.filter(|_| planned.rule != Rule::ModelDefault);
            session.policy.thinking(requested, None, Some(&spec)).value
        };
        Ok(Self { model: session.models.open(&spec)?, spec, thinking, is_last_resort: living.is_none() })
    }
}

impl Agent<'_> {
    pub(crate) async fn ask(&mut self) -> Result<Reply, Ending> {
        loop {
            match self.request().await? {
                Ok(reply) => {
                    if !reply.message.text.trim().is_empty() {
                        self.report.answer.clone_from(&reply.message.text);
                    }
                    // A result may take an eighth of the window, at four bytes a token.
                    let bearable = (self.line.spec.context_window / 2) as usize;
                    self.context.max_result_bytes = bearable.clamp(1000, ToolContext::MAX_RESULT_BYTES);
                    self.context.takes_images = self.line.spec.images;
                    return Ok(reply);
                }
                Err(error) if error.kind() == ModelErrorKind::UnknownModel && !self.line.is_last_resort => {
                    self.move_on()?
                }
                Err(error) => return Err(Ending::failed(error)),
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

    async fn request(&mut self) -> Result<Result<Reply, ModelError>, Ending> {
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
            Progress::Text(text) => node.emit(|| EventKind::Text { text: text.into() }),
            _ => {}
        };
        let mut request = Request::new(&self.plan.system_prompt, &self.history);
        request.conversation = node.id.as_str();
        request.tools = &self.tools;
        request.thinking = *thinking;
        request.stall_timeout = node.tree.session.0.limits.stall_timeout;
        request.progress = &progress;
        let mut outcome = clock.guard(model.reply(request)).await?;
        clock.resume();
        if let Ok(Reply { usage, .. }) = &mut outcome {
            usage.cost_usd = spec.price.map(|price| price.cost(usage));
            self.report.usage += *usage;
            node.emit(|| EventKind::Usage { usage: *usage });
        }
        Ok(outcome)
    }
}
