//! `spawn_agent`, by which an agent starts a sub-agent, sends a running one a message, or gives a finished one a
//! further task.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

use depute_text::quoted;
use depute_types::{
    BoxFuture, CallOrder, Isolate, Report, Restrictions, RunId, Status, Subject, Tool, ToolContext,
    ToolError, ToolOutput, ToolSpec, Transcript,
};
use parking_lot::Mutex;
use serde_json::Value;

use super::{spawn_call, spawn_result};
use crate::{
    assignment::{Assignment, Launch, StartReason},
    plan::{Environment, Parent, Roster, Spawn, may_spawn},
    prompts,
    start_error::{FollowUpError, StartError},
    supervisor::{ChildState, Node, Work},
    threads::blocking,
};

/// One agent's `spawn_agent`.
pub(crate) struct SpawnTool {
    pub(super) parent: Arc<Node>,
    /// The agents in the tool's description. A change would lose the provider's prompt cache, so there is none.
    roster: Roster,
    pub(super) launch: Launch,
    /// The parent's level, which is 0 for a main agent.
    depth: u32,
    /// The parent's restrictions. A part of them binds its children, whichever session runs it.
    pub(crate) restrictions: Arc<Restrictions>,
    /// Taken at the first spawn. All children get the same, so that they share a cached prefix.
    environment: Arc<OnceLock<Environment>>,
    /// After a resume, the record of the child that each open call had started, by the call's position.
    earlier_children: Mutex<BTreeMap<usize, Transcript>>,
    /// It is `None` until the current reply's first spawn.
    had_children_before_reply: Mutex<Option<bool>>,
}

/// What a call comes to.
pub(super) enum Outcome {
    /// This work is to run, as the child with this id.
    Start {
        id: RunId,
        work: Work,
        in_background: bool,
    },
    /// The child with this id is running, and has got the task as a message.
    Sent(RunId),
    /// The call's child had ended before the run stopped, and only the result was missing.
    AlreadyEnded(Box<Report>),
    /// The same, for this background child, whose result comes as a notice.
    Notified(RunId),
}

impl SpawnTool {
    pub(crate) fn new(
        parent: Arc<Node>,
        roster: Roster,
        depth: u32,
        restrictions: &Restrictions,
        launch: Launch,
    ) -> Self {
        Self {
            parent,
            roster,
            launch,
            depth,
            restrictions: Arc::new(restrictions.clone()),
            environment: Arc::default(),
            earlier_children: Mutex::default(),
            had_children_before_reply: Mutex::default(),
        }
    }

    /// Has the open calls of a resumed parent continue the children that they had started.
    pub(crate) fn restore(&self, earlier_children: BTreeMap<usize, Transcript>) {
        *self.earlier_children.lock() = earlier_children;
    }

    /// Comes after each reply's calls, since the positions of the next reply's mean other calls.
    pub(crate) fn end_turn(&self) {
        self.earlier_children.lock().clear();
        *self.had_children_before_reply.lock() = None;
    }

    /// The work that continues a child where its run stopped. It is `None` for a child that has ended for good.
    pub(crate) fn continuation(&self, record: Transcript) -> Result<Option<Work>, StartError> {
        let had_failed = record.stopped_by_provider;
        if !had_failed && !record.own.is_suspended() && !record.is_failed_workflow() {
            return Ok(None);
        }
        let session = self.parent.session();
        match (self.launch)(
            session,
            Assignment::resumed(session, Box::new(record), None),
        ) {
            Ok(work) => Ok(Some(work)),
            Err(_) if had_failed => Ok(None),
            Err(error) => Err(error),
        }
    }

    async fn spawn(
        &self,
        arguments: Value,
        context: &ToolContext,
    ) -> Result<ToolOutput, ToolError> {
        let order = context
            .order
            .as_ref()
            .ok_or_else(|| ToolError::new("only a model can call spawn_agent"))?;
        // The box frees the memory that planning needs, which the call would otherwise hold while the child runs.
        let outcome = Box::pin(self.decide(arguments, order)).await?;
        self.carry_out(outcome, order, context).await
    }

    /// Starts a call's child if it has one, and gives the call's result.
    pub(super) async fn carry_out(
        &self,
        outcome: Outcome,
        order: &CallOrder,
        context: &ToolContext,
    ) -> Result<ToolOutput, ToolError> {
        // The parent may have been stopped while the child was planned.
        self.parent
            .clock
            .ensure_not_stopped()
            .map_err(|stop| ToolError::stopping(stop.status, stop.reason))?;
        let report = match outcome {
            Outcome::Sent(id) => return Ok(prompts::message_sent(&id).into()),
            Outcome::Notified(id) => return Ok(prompts::started_in_background(&id).into()),
            Outcome::AlreadyEnded(report) => *report,
            Outcome::Start {
                id,
                work,
                in_background: true,
            } => {
                self.parent
                    .start_in_background(work, id.clone(), Some(order.index));
                return Ok(prompts::started_in_background(&id).into());
            }
            Outcome::Start { id, work, .. } => self.await_child(id, work, order).await?,
        };

        if report.is_suspended() {
            // The call gets no result, so that a resume continues the child.
            return Err(ToolError::stopping(
                report.status,
                report.error.unwrap_or_default(),
            ));
        }
        spawn_result::describe(
            &report,
            context.max_result_bytes,
            context.answers_folder.clone(),
        )
        .await
    }

    async fn await_child(
        &self,
        id: RunId,
        work: Work,
        order: &CallOrder,
    ) -> Result<Report, ToolError> {
        let _paused = self.parent.step_aside();
        let placement = self.parent.place_child(id, Some(order.index));
        let child = self.parent.children.start(work, placement);
        order.let_next_start();
        child
            .await
            .ok_or_else(|| ToolError::stopping(Status::Failed, "a sub-agent crashed"))
    }

    /// The record of the child that this call had started before its agent was resumed.
    pub(super) fn earlier_child(&self, order: &CallOrder) -> Option<Transcript> {
        self.earlier_children.lock().remove(&order.index)
    }

    async fn decide(&self, arguments: Value, order: &CallOrder) -> Result<Outcome, ToolError> {
        let spawn = Spawn::from_call(arguments)?;
        if let Some(record) = self.earlier_child(order) {
            let in_background = spawn.background.unwrap_or(record.own.background);
            return self.continue_child(record, in_background);
        }
        if spawn.task.trim().is_empty() {
            return Err(StartError::EmptyTask.into());
        }
        if let Some(id) = &spawn.resume
            && self.send_if_running(id, &spawn.task).await
        {
            return Ok(Outcome::Sent(id.clone()));
        }

        self.count_spawn()?;
        let (id, mut assignment, in_background) = match spawn.resume {
            Some(id) => {
                let (assignment, was_in_background) =
                    Box::pin(self.follow_up(&id, spawn.task)).await?;
                (
                    id,
                    assignment,
                    spawn.background.unwrap_or(was_in_background),
                )
            }
            None => {
                let assignment = self.plan_child(spawn, order).await?;
                let in_background = assignment.plan.background;
                (
                    self.parent.children.next_id(self.parent.id()),
                    assignment,
                    in_background,
                )
            }
        };
        assignment.plan.restrict(&self.inherited());
        let work = (self.launch)(self.parent.session(), assignment)?;
        Ok(Outcome::Start {
            id,
            work,
            in_background,
        })
    }

    /// Sends `text` to the child with this id, and says whether that will read it. If not, the child isn't running.
    async fn send_if_running(&self, id: &RunId, text: &str) -> bool {
        let parent = &self.parent;
        if !matches!(
            parent.children.state(parent.id(), id),
            Some(ChildState::Running)
        ) {
            return false;
        }
        if parent.supervisor().agents.send(id, text) {
            return true;
        }
        // The child has given its answer, and is about to end.
        parent.children.ended(id).await;
        false
    }

    /// Whether a call's `resume` only fills the argument in, as small models do with `"null"` or `"123"`.
    ///
    /// It can't mean a child if the model knew of none, nor another run's if it lacks the form of an id. Any other unknown
    /// id is an error, since a new child would not remember what the caller counts on.
    fn is_filler(resume: &RunId, knew_of_children: bool) -> bool {
        let means_nothing = matches!(&*resume.as_str().to_lowercase(), "null" | "none");
        means_nothing || (!knew_of_children && resume.lineage().is_none())
    }

    fn count_spawn(&self) -> Result<(), ToolError> {
        let limits = self.parent.limits();
        // A run may be resumed with a lower limit than it began with.
        if self.depth >= limits.max_depth {
            return Err(ToolError::denial(format!(
                "sub-agents may be only {} deep in this run (--max-depth); do the rest yourself",
                limits.max_depth
            )));
        }
        let limit = self.parent.spawn_count.limit;
        if !self.parent.spawn_count.add() {
            return Err(ToolError::denial(format!(
                "this run has used all of its {limit} spawns (--max-spawns); do the rest yourself"
            )));
        }
        Ok(())
    }

    pub(super) fn inherited(&self) -> Restrictions {
        let of_skills = Restrictions::default().with_hooks(&self.parent.skill_hooks.lock());
        let inherited = self
            .restrictions
            .inherited()
            .with_hooks(of_skills.inherited().hooks());
        // If such a child is ever resumed without its parent, it gets a copy of its own, which lacks the parent's work.
        if self.parent.copy.lock().is_some() {
            inherited.isolated(Isolate::AndKeep)
        } else {
            inherited
        }
    }

    pub(super) fn continue_child(
        &self,
        record: Transcript,
        in_background: bool,
    ) -> Result<Outcome, ToolError> {
        let report = Box::new(record.report());
        match self.continuation(record) {
            Ok(Some(work)) => Ok(Outcome::Start {
                id: report.id,
                work,
                in_background,
            }),
            Ok(None) if self.parent.mailbox.awaits(&report.id) => Ok(Outcome::Notified(report.id)),
            Ok(None) => Ok(Outcome::AlreadyEnded(report)),
            // As the call's result, a fault such as a missing key would lose the child's work for good.
            Err(error) => Err(ToolError::stopping(Status::Failed, error.to_string())),
        }
    }

    async fn plan_child(
        &self,
        mut spawn: Spawn,
        order: &CallOrder,
    ) -> Result<Assignment, ToolError> {
        spawn.parent = Parent {
            depth: self.depth,
            inherited: self.inherited(),
        };
        let session = self.parent.session().clone();
        let restrictions = self.restrictions.clone();
        let environment = self.environment.clone();
        let no_writes_since = order.no_writes_since;
        blocking(move || {
            let planner = &session.planner;
            // The spawns of one reply share one look at the agent files, unless a call between them wrote something.
            let agents = planner.registry.agents_since(no_writes_since);
            let environment = environment.get_or_init(|| planner.environment());
            let plan = planner.plan_named(&agents, &spawn, environment)?;
            if !may_spawn(&restrictions, &plan.name, &agents) {
                return Err(ToolError::denial(format!(
                    "spawn_agent was denied: you may spawn only {}",
                    quoted(restrictions.spawnable().into_iter().flatten())
                )));
            }
            Ok(Assignment::fresh(plan, spawn.task)?)
        })
        .await
    }

    /// A further task for a child that has ended, and whether that child last ran in the background.
    async fn follow_up(&self, id: &RunId, task: String) -> Result<(Assignment, bool), StartError> {
        let (record, was_in_background) = self.recall_child(id).await?;
        if record.brief.script().is_some() {
            return Err(StartError::FollowUp(id.clone(), FollowUpError::IsAWorkflow));
        }
        let assignment = Assignment::resumed(self.parent.session(), Box::new(record), Some(task));
        Ok((assignment.because(StartReason::FollowUp), was_in_background))
    }

    /// A child that has ended holds no memory, so its history comes from the record. This also says whether the child
    /// last ran in the background.
    pub(super) async fn recall_child(&self, id: &RunId) -> Result<(Transcript, bool), StartError> {
        let refusal = |error| StartError::FollowUp(id.clone(), error);
        let Some(ChildState::Ended(report)) = self.parent.children.state(self.parent.id(), id)
        else {
            return Err(refusal(FollowUpError::NotOfThisAgent));
        };
        if self.parent.mailbox.awaits(id) {
            return Err(refusal(FollowUpError::ResultUnread));
        }
        let recorder = self.parent.supervisor().recorder();
        let recorder = recorder.ok_or_else(|| refusal(FollowUpError::NotRecorded))?;
        let child = id.clone();
        let record = blocking(move || recorder.recall(&child)).await;
        let record = record.map_err(|error| refusal(FollowUpError::Record(error)))?;
        Ok((record, report.background))
    }
}

impl Tool for SpawnTool {
    fn spec(&self) -> ToolSpec {
        spawn_call::spec(&self.roster)
    }

    /// Rules and questions are about the agent that would run. For a follow-up, that may not be the one that the call names.
    fn prepare(&self, arguments: &mut Value) {
        let knew_of_children = *self
            .had_children_before_reply
            .lock()
            .get_or_insert_with(|| !self.parent.children.is_empty());
        let Some(id) = arguments["resume"].as_str().map(|id| RunId::new(id.trim())) else {
            return;
        };
        if Self::is_filler(&id, knew_of_children) {
            if let Some(fields) = arguments.as_object_mut() {
                fields.shift_remove("resume");
            }
        } else if let Some(ChildState::Ended(report)) =
            self.parent.children.state(self.parent.id(), &id)
        {
            arguments["agent"] = report.agent.into();
        } else if let Some(name) = self.parent.supervisor().agents.name_of(&id) {
            arguments["agent"] = name.into();
        }
    }

    fn subjects(&self, arguments: &Value, _: &ToolContext) -> Vec<Subject> {
        vec![Subject::Agent(
            arguments["agent"].as_str().unwrap_or_default().into(),
        )]
    }

    fn call<'a>(
        &'a self,
        arguments: Value,
        context: &'a ToolContext,
    ) -> BoxFuture<'a, Result<ToolOutput, ToolError>> {
        Box::pin(self.spawn(arguments, context))
    }

    /// A child is cancelled with its parent, and then ends by itself.
    fn winds_down(&self) -> bool {
        true
    }
}
