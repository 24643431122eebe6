//! The agent loop.

use std::{collections::BTreeMap, sync::Mutex};

use depute_types::{
    AssistantMessage, CallState, Effect, EventKind, Message, Report, Status, Step, Stop, ToolCall,
    ToolContext, ToolError, ToolResult, ToolSpec, Transcript,
};
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::{
    Plan,
    asking::Line,
    clock::Clock,
    history::{self, History},
    prompts,
    roster::Roster,
    run::Node,
};

const MAX_CUT_OFFS_IN_A_ROW: u32 = 3;
const REPEATS_FOR_A_NUDGE: u32 = 3;
const REPEATS_FOR_THE_END: u32 = 5;

/// Why an agent stopped without a real answer.
#[derive(Debug, Clone)]
pub(crate) struct Ending {
    pub(crate) status: Status,
    pub(crate) reason: String,
}

impl Ending {
    pub(crate) fn new(status: Status, reason: impl ToString) -> Self {
        Self { status, reason: reason.to_string() }
    }

    pub(crate) fn failed(reason: impl ToString) -> Self {
        Self::new(Status::Failed, reason)
    }
}

/// What an agent starts from.
pub(crate) enum Opening {
    Task(String),
    /// Its record, and perhaps a further prompt.
    Record(Box<Transcript>, Option<String>),
}

pub(crate) struct Agent<'t> {
    pub(crate) node: Node<'t>,
    pub(crate) plan: Plan,
    pub(crate) line: Line,
    pub(crate) tools: Vec<ToolSpec>,
    pub(crate) task: String,
    pub(crate) history: History,
    pub(crate) context: ToolContext,
    pub(crate) clock: Clock,
    pub(crate) report: Report,
    pub(crate) turns: u32,
    /// The answers that didn't fit its schema.
    pub(crate) corrections: u32,
    /// The `spawn_agent` calls so far.
    pub(crate) spawns: u32,
    /// The records of the children whose calls were open when the run stopped, by their numbers.
    pub(crate) recorded_children: Mutex<BTreeMap<u32, Transcript>>,
}

/// Stops work that outlives a dropped call, however the agent ends.
impl Drop for Agent<'_> {
    fn drop(&mut self) {
        self.context.cancel.cancel();
    }
}

impl<'t> Agent<'t> {
    pub(crate) fn new(node: Node<'t>, plan: Plan, line: Line) -> Self {
        let (tree, session) = (node.tree, &node.tree.session.0);
        let granted = session.tool_specs.iter().filter(|tool| plan.grant(&tool.name).is_some());
        let tools: Vec<_> = granted.cloned().chain(plan.roster.as_ref().map(Roster::tool)).collect();
        let tool_tokens = tools
            .iter()
            .map(|tool| history::tokens(&tool.description) + history::tokens(&tool.parameters.to_string()));
        let mut context = ToolContext::new(node.id.clone(), &plan.name);
        context.write_paths = plan.write_paths.clone();
        context.answers = session.answers.as_ref().map(|folder| folder.join(tree.root.as_str()));
        context.writes = tools.iter().any(|tool| tool.effect == Effect::Write);
        context.recorder = tree.recorder.clone();
        Self {
            task: String::new(),
            history: History::new(history::tokens(&plan.system_prompt) + tool_tokens.sum::<u64>()),
            tools,
            context,
            clock: Clock::new(tree.cancel.clone(), plan.timeout),
            report: Report::new(node.id.clone(), &plan.name, line.spec.model.clone(), Status::Completed),
            turns: 0,
            corrections: 0,
            spawns: 0,
            recorded_children: Mutex::default(),
            node,
            plan,
            line,
        }
    }

    pub(crate) async fn run(mut self, opening: Opening) -> Report {
        let outcome = self.work(opening).await;
        let mut report = self.report.clone();
        crate::lock(&self.recorded_children).values().for_each(|child| report.adopt(child.report()));
        report.children.sort_by_key(|child| child.id.lineage());
        report.model = self.line.spec.model.clone();
        report.changed_files.extend(self.context.changed_files());
        (report.status, report.error) =
            outcome.map_or_else(|it| (it.status, Some(it.reason)), |()| (Status::Completed, None));
        if let Err(ending) = self.record(Step::Finished(&report)) {
            self.node.warn_once(&ending.reason);
        }
        let Report { status, answer, usage, error, .. } = &report;
        self.node.emit(|| EventKind::Finished {
            status: *status,
            answer: answer.clone(),
            usage: *usage,
            error: error.clone(),
        });
        report
    }

    async fn work(&mut self, mut opening: Opening) -> Result<(), Ending> {
        match &mut opening {
            Opening::Task(task) => {
                self.task = std::mem::take(task);
                self.record(Step::Started(&self.brief()))?;
                self.history.push(Message::User(self.task.clone()));
            }
            Opening::Record(record, _) => self.recall(record),
        }
        // A waiting parent holds no slot, so its children can always run.
        let _slot = match self.plan.roster {
            None => {
                Some(self.queue(&self.node.tree.session.0.agent_slots, "queued behind --max-parallel").await?)
            }
            Some(_) => None,
        };
        self.clock.resume();
        self.node
            .emit(|| EventKind::Started { model: self.line.spec.model.clone(), task: self.task.clone() });
        self.plan.warnings.iter().for_each(|warning| self.node.warn_once(warning));
        if let Opening::Record(record, prompt) = opening
            && !self.pick_up(*record, prompt).await?
        {
            return Ok(());
        }
        self.converse().await
    }

    async fn converse(&mut self) -> Result<(), Ending> {
        let (mut cut_offs, mut was_empty) = (0, false);
        loop {
            if self.plan.max_turns.is_some_and(|limit| self.turns >= limit) {
                return Err(self.last_turn().await?);
            }
            self.turns += 1;
            let reply = self.ask().await?;
            let calls = reply.message.calls.clone();
            let is_empty = reply.message.text.trim().is_empty() && calls.is_empty();
            cut_offs = if reply.stop == Stop::CutOff { cut_offs + 1 } else { 0 };
            match reply.stop {
                Stop::Refused(reason) => {
                    return Err(Ending::failed(format!("the provider stopped the reply: {reason}")));
                }
                Stop::CutOff if cut_offs > MAX_CUT_OFFS_IN_A_ROW => {
                    return Err(Ending::failed("its replies keep being cut off at the model's output limit"));
                }
                Stop::CutOff => self.say(prompts::CUT_OFF)?,
                _ if is_empty && was_empty => {
                    return Err(Ending::failed("the model replied with nothing, twice"));
                }
                _ if is_empty => self.say(prompts::EMPTY_REPLY)?,
                _ => {
                    self.accept(reply.message)?;
                    if !calls.is_empty() {
                        self.take_turn(&calls, Vec::new()).await?;
                    } else if self.answer_stands()? {
                        return Ok(());
                    }
                }
            }
            was_empty = is_empty && cut_offs == 0;
        }
    }

    /// Runs the last reply's calls. `earlier` says how far each got before the run was stopped.
    pub(crate) async fn take_turn(
        &mut self,
        calls: &[ToolCall],
        earlier: Vec<CallState>,
    ) -> Result<(), Ending> {
        let results = self.dispatch(calls, earlier).await?;
        let repeats = self.history.repeats(calls, &results);
        self.history.push(Message::Results(results));
        match repeats {
            REPEATS_FOR_A_NUDGE => self.say(prompts::NUDGE)?,
            REPEATS_FOR_THE_END.. => {
                return Err(Ending::new(
                    Status::Looping,
                    "it made the same calls, with the same results, five turns in a row",
                ));
            }
            _ => {}
        }
        self.announce_changed_agents().await
    }

    /// One more turn, to report. The tools stay on offer to keep the cache, but no call runs.
    async fn last_turn(&mut self) -> Result<Ending, Ending> {
        self.say(prompts::LAST_TURN)?;
        let reply = self.ask().await?;
        let calls = reply.message.calls.clone();
        if reply.stop != Stop::Finished || (calls.is_empty() && reply.message.text.trim().is_empty()) {
            return self.refuse_calls(&[], &[]);
        }
        self.accept(reply.message)?;
        self.refuse_calls(&calls, &[])
    }

    pub(crate) fn refuse_calls(&self, calls: &[ToolCall], earlier: &[CallState]) -> Result<Ending, Ending> {
        for (index, call) in calls
            .iter()
            .enumerate()
            .filter(|&(index, _)| !matches!(earlier.get(index), Some(CallState::Done(_))))
        {
            self.record(Step::Called(
                index,
                &ToolResult::new(call, Err(ToolError::new("not run: the turn limit was reached"))),
            ))?;
        }
        let turns = self.plan.max_turns.unwrap_or_default();
        Ok(Ending::new(
            Status::TurnLimit,
            format!("it used all of its {turns} turns; --max-turns and the agent's `max_turns` set that"),
        ))
    }

    /// Takes a slot, off the agent's clock, and says so if that means waiting.
    pub(crate) async fn queue(
        &self,
        slots: &'t Semaphore,
        cause: &str,
    ) -> Result<SemaphorePermit<'t>, Ending> {
        let must_wait = slots.available_permits() == 0;
        if must_wait {
            self.node.waiting(cause);
        }
        let slot = self.clock.excuse(slots.acquire()).await?.map_err(Ending::failed)?;
        if must_wait {
            self.node.emit(|| EventKind::Resumed);
        }
        Ok(slot)
    }

    pub(crate) fn say(&mut self, text: &str) -> Result<(), Ending> {
        self.record(Step::Told(text))?;
        self.history.push(Message::User(text.to_owned()));
        Ok(())
    }

    fn accept(&mut self, reply: AssistantMessage) -> Result<(), Ending> {
        self.record(Step::Replied(&reply))?;
        self.history.push(Message::Assistant(reply));
        Ok(())
    }

    pub(crate) fn record(&self, step: Step<'_>) -> Result<(), Ending> {
        // Not `failed`: with room to record again, a resume should go on with it.
        self.context.record(step).map_err(|error| Ending::new(Status::Interrupted, error))
    }
}
