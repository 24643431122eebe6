//! The agent loop.

use std::sync::Arc;

use depute_types::{
    AssistantMessage, EventKind, Message, Report, Status, Stop, ToolContext, ToolError, ToolResult, ToolSpec,
};
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::{Plan, asking::Line, clock::Clock, prompts, roster::Roster, run::Node};

const MAX_CUT_OFFS_IN_A_ROW: u32 = 3;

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

pub(crate) struct Agent<'t> {
    pub(crate) node: Node<'t>,
    pub(crate) plan: Plan,
    pub(crate) line: Line,
    pub(crate) tools: Vec<ToolSpec>,
    pub(crate) history: Vec<Arc<Message>>,
    pub(crate) context: ToolContext,
    pub(crate) clock: Clock,
    pub(crate) report: Report,
    /// The `spawn_agent` calls so far.
    pub(crate) spawns: u32,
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
        let mut context = ToolContext::new(node.id.clone(), &plan.name);
        context.write_paths = plan.write_paths.clone();
        context.answers = session.answers.as_ref().map(|folder| folder.join(tree.root.as_str()));
        Self {
            tools: granted.cloned().chain(plan.roster.as_ref().map(Roster::tool)).collect(),
            history: Vec::new(),
            context,
            clock: Clock::new(tree.cancel.clone(), plan.timeout),
            report: Report::new(node.id.clone(), &plan.name, line.spec.model.clone(), Status::Completed),
            spawns: 0,
            node,
            plan,
            line,
        }
    }

    pub(crate) async fn run(mut self, task: String) -> Report {
        let outcome = self.work(task).await;
        let mut report = self.report.clone();
        report.model = self.line.spec.model.clone();
        report.changed_files.extend(self.context.changed_files());
        if let Err(ending) = outcome {
            (report.status, report.error) = (ending.status, Some(ending.reason));
        }
        self.node.emit(|| EventKind::Finished {
            status: report.status,
            answer: report.answer.clone(),
            usage: report.usage,
            error: report.error.clone(),
        });
        report
    }

    async fn work(&mut self, task: String) -> Result<(), Ending> {
        // A waiting parent holds no slot, so its children can always run.
        let _slot = match self.plan.roster {
            None => {
                Some(self.queue(&self.node.tree.session.0.agent_slots, "queued behind --max-parallel").await?)
            }
            Some(_) => None,
        };
        self.clock.resume();
        self.node.emit(|| EventKind::Started { model: self.line.spec.model.clone(), task: task.clone() });
        self.plan.warnings.iter().for_each(|warning| self.node.warn_once(warning));
        self.push(Message::User(task));
        self.converse().await
    }

    async fn converse(&mut self) -> Result<(), Ending> {
        let (mut turns, mut cut_offs, mut was_empty) = (0, 0, false);
        loop {
            if self.plan.max_turns.is_some_and(|limit| turns >= limit) {
                return Err(self.last_turn(turns).await?);
            }
            turns += 1;
            let reply = self.ask().await?;
            let AssistantMessage { text, calls, .. } = &reply.message;
            let is_empty = text.trim().is_empty() && calls.is_empty();
            cut_offs = if reply.stop == Stop::CutOff { cut_offs + 1 } else { 0 };
            match reply.stop {
                Stop::Refused(reason) => {
                    return Err(Ending::failed(format!("the provider stopped the reply: {reason}")));
                }
                Stop::CutOff if cut_offs > MAX_CUT_OFFS_IN_A_ROW => {
                    return Err(Ending::failed("its replies keep being cut off at the model's output limit"));
                }
                Stop::CutOff => self.say(prompts::CUT_OFF),
                _ if is_empty && was_empty => {
                    return Err(Ending::failed("the model replied with nothing, twice"));
                }
                _ if is_empty => self.say(prompts::EMPTY_REPLY),
                _ if calls.is_empty() => {
                    self.push(Message::Assistant(reply.message));
                    return Ok(());
                }
                _ => {
                    let calls = calls.clone();
                    self.push(Message::Assistant(reply.message));
                    let results = self.dispatch(&calls).await?;
                    self.push(Message::Results(results));
                    self.announce_changed_agents().await;
                }
            }
            was_empty = is_empty && cut_offs == 0;
        }
    }

    /// One more turn, to report. The tools stay on offer to keep the cache, but no call runs.
    async fn last_turn(&mut self, turns: u32) -> Result<Ending, Ending> {
        self.say(prompts::LAST_TURN);
        let reply = self.ask().await?;
        let refused =
            |call| ToolResult::new(call, Err(ToolError::new("not run: the turn limit was reached")));
        let results: Vec<_> = reply.message.calls.iter().map(refused).collect();
        if reply.stop == Stop::Finished {
            self.push(Message::Assistant(reply.message));
            if !results.is_empty() {
                self.push(Message::Results(results));
            }
        }
        let reason =
            format!("it used all of its {turns} turns; --max-turns and the agent's `max_turns` set that");
        Ok(Ending::new(Status::TurnLimit, reason))
    }

    /// Takes a slot, off the agent's clock, and says so if that means waiting.
    pub(crate) async fn queue(
        &self,
        slots: &'t Semaphore,
        cause: &str,
    ) -> Result<SemaphorePermit<'t>, Ending> {
        if slots.available_permits() == 0 {
            self.node.waiting(cause);
        }
        self.clock.excuse(slots.acquire()).await?.map_err(Ending::failed)
    }

    pub(crate) fn say(&mut self, text: &str) {
        self.push(Message::User(text.to_owned()));
    }

    fn push(&mut self, message: Message) {
        self.history.push(Arc::new(message));
    }
}
