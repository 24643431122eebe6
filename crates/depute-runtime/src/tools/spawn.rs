//! `spawn_agent`, by which a main agent starts a sub-agent, or gives a finished one a further task.

use std::{
    collections::BTreeMap,
    sync::{
        Arc, LazyLock, OnceLock,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use depute_types::{
    Arguments, BoxFuture, CallTurn, Effect, Report, Restrictions, RunId, SPAWN_AGENT, Status,
    Subject, Tool, ToolCall, ToolContext, ToolError, ToolOutput, ToolSpec, Transcript,
    tool_arguments,
};
use parking_lot::Mutex;
use serde_json::Value;

use super::spawn_result;
use crate::{
    assignment::{Assignment, Launch, StartReason},
    dispatch::arguments,
    plan::{Environment, Roster, Spawn},
    start_error::{FollowUpError, StartError},
    supervisor::{ChildState, Node, Work},
    threads::blocking,
};

const INTRODUCTION: &str = "Give a task to a sub-agent and get its answer. It sees nothing else, so make the task \
    complete. Calls in one turn run side by side. Agents:";

tool_arguments! {
    struct SpawnArguments {
        agent: String,
        task: String,
        /// Optional: a skill's file that drives the agent
        instructions_file: Option<String>,
        /// Optional: a finished sub-agent's id, to give it a further task. It remembers its work
        resume: Option<String>,
    }
}

/// The tool as a model is offered it, with the agents of `roster` in its description.
pub(crate) fn spec(roster: &Roster) -> ToolSpec {
    let description = format!("{INTRODUCTION}{}", roster.listing());
    ToolSpec::new(
        SPAWN_AGENT,
        Effect::Read,
        description,
        SpawnArguments::schema(),
    )
}

pub(crate) fn is_spawn(call: &ToolCall) -> bool {
    call.name == SPAWN_AGENT
}

impl Spawn {
    /// What a model asks for with these arguments of [`spawn_agent`](crate::Session::spawn_tool).
    pub fn from_call(arguments: Value) -> Result<Self, ToolError> {
        static SPEC: LazyLock<ToolSpec> = LazyLock::new(|| spec(&Roster(Vec::new())));
        let arguments = arguments::check(serde_json::from_value(arguments)?, &SPEC)?;
        let SpawnArguments {
            agent,
            task,
            instructions_file,
            resume,
        } = serde_json::from_value(arguments)?;
        Ok(Self {
            instructions_file: instructions_file
                .filter(|path| !path.trim().is_empty())
                .map(Into::into),
            resume: resume
                .as_deref()
                .map(str::trim)
                .filter(|id| !id.is_empty())
                .map(RunId::new),
            by_model: true,
            ..Self::new(agent, task)
        })
    }
}

/// One main agent's `spawn_agent`.
pub(crate) struct SpawnTool {
    parent: Arc<Node>,
    /// The agents in the tool's description. Providers cache and sign that, so it never changes.
    roster: Roster,
    launch: Launch,
    /// A parent that is read-only, or that isolates, has only such children, whichever session runs it.
    inherited: Restrictions,
    /// Taken at the first spawn. All children get the same, so that they share a cached prefix.
    environment: Arc<OnceLock<Environment>>,
    /// How many calls count towards the limit on spawns.
    spawn_count: AtomicUsize,
    /// After a resume, the record of the child that each open call had started, by the call's position.
    earlier_children: Mutex<BTreeMap<usize, Transcript>>,
}

/// What a call comes to.
enum Outcome {
    /// This work is to run, as the child with this id.
    Start(RunId, Work),
    /// The call's child had ended before the run stopped, and only the result was missing.
    AlreadyEnded(Box<Report>),
}

impl SpawnTool {
    pub(crate) fn new(
        parent: Arc<Node>,
        roster: Roster,
        restrictions: &Restrictions,
        launch: Launch,
    ) -> Self {
        Self {
            parent,
            roster,
            launch,
            inherited: Restrictions::default()
                .read_only(restrictions.is_read_only())
                .isolated(restrictions.isolate()),
            environment: Arc::default(),
            spawn_count: AtomicUsize::new(0),
            earlier_children: Mutex::default(),
        }
    }

    /// Has the open calls of a resumed parent continue the children that they had started, and its earlier spawns count.
    pub(crate) fn restore(
        &self,
        earlier_children: BTreeMap<usize, Transcript>,
        spawn_count: usize,
    ) {
        *self.earlier_children.lock() = earlier_children;
        self.spawn_count.store(spawn_count, Relaxed);
    }

    /// Comes after each reply's calls, since the positions of the next reply's mean other calls.
    pub(crate) fn end_turn(&self) {
        self.earlier_children.lock().clear();
    }

    async fn spawn(
        &self,
        arguments: Value,
        context: &ToolContext,
    ) -> Result<ToolOutput, ToolError> {
        let turn = context
            .turn
            .as_ref()
            .ok_or_else(|| ToolError::new("only a model can call spawn_agent"))?;
        let outcome = self.decide(arguments, turn).await?;
        // The parent may have been stopped while the child was planned.
        self.parent
            .clock
            .check()
            .map_err(|stop| ToolError::stopping(stop.status, stop.reason))?;
        let report = match outcome {
            Outcome::AlreadyEnded(report) => *report,
            Outcome::Start(id, work) => {
                let placement = self.parent.placement.child(id, Some(turn.index));
                let child = self.parent.children.start(work, placement);
                turn.let_next_start();
                child
                    .await
                    .ok_or_else(|| ToolError::stopping(Status::Failed, "a sub-agent crashed"))?
            }
        };

        let was_stopped_alone =
            report.status == Status::Cancelled && !self.parent.placement.cancel.is_cancelled();
        if report.status.is_unfinished() && !was_stopped_alone {
            // The call stays open, so that a resume continues the child.
            return Err(ToolError::stopping(
                report.status,
                report.error.unwrap_or_default(),
            ));
        }
        spawn_result::describe(&report, context.max_result_bytes, context.answers.clone()).await
    }

    async fn decide(&self, arguments: Value, turn: &CallTurn) -> Result<Outcome, ToolError> {
        let earlier = self.earlier_children.lock().remove(&turn.index);
        if let Some(record) = earlier {
            return self.continue_child(record);
        }
        let limit = self.parent.limits().max_spawns;
        if self.spawn_count.fetch_add(1, Relaxed) >= limit as usize {
            return Err(ToolError::new(format!(
                "this run has used all of its {limit} spawns (--max-spawns); do the rest yourself"
            )));
        }

        let spawn = Spawn::from_call(arguments)?;
        let (id, mut assignment) = match spawn.resume {
            Some(id) => (id.clone(), Box::pin(self.follow_up(id, spawn.task)).await?),
            None => {
                let assignment = self.plan_child(spawn, turn).await?;
                (self.parent.children.next_id(self.parent.id()), assignment)
            }
        };
        assignment.plan.restrict(&self.inherited);
        Ok(Outcome::Start(
            id,
            (self.launch)(self.parent.session(), assignment)?,
        ))
    }

    fn continue_child(&self, record: Transcript) -> Result<Outcome, ToolError> {
        let report = Box::new(record.report());
        let had_failed = record.stopped_by_provider;
        if !had_failed && !report.status.is_unfinished() {
            return Ok(Outcome::AlreadyEnded(report));
        }
        let session = self.parent.session();
        match (self.launch)(
            session,
            Assignment::resumed(session, Box::new(record), None),
        ) {
            Ok(work) => Ok(Outcome::Start(report.id, work)),
            Err(_) if had_failed => Ok(Outcome::AlreadyEnded(report)),
            // As the call's result, a fault such as a missing key would lose the child's work for good.
            Err(error) => Err(ToolError::stopping(Status::Failed, error.to_string())),
        }
    }

    async fn plan_child(&self, spawn: Spawn, turn: &CallTurn) -> Result<Assignment, StartError> {
        let session = self.parent.session().clone();
        let environment = self.environment.clone();
        let no_writes_since = turn.no_writes_since;
        blocking(move || {
            let planner = &session.planner;
            // The spawns of one reply share one look at the agent files, unless a call between them wrote something.
            let agents = planner.registry.agents_since(no_writes_since);
            let plan = planner.plan_named(
                &agents,
                &spawn,
                environment.get_or_init(|| planner.environment()),
            )?;
            Assignment::fresh(plan, spawn.task)
        })
        .await
    }

    /// A child that has ended holds no memory, so its history comes from the record.
    async fn follow_up(&self, id: RunId, task: String) -> Result<Assignment, StartError> {
        let refusal = |error| StartError::FollowUp(id.clone(), error);
        match self.parent.children.state(self.parent.id(), &id) {
            Some(ChildState::Ended(_)) => {}
            Some(ChildState::Running) => return Err(refusal(FollowUpError::StillRunning)),
            None => return Err(refusal(FollowUpError::NotOfThisAgent)),
        }
        if task.trim().is_empty() {
            return Err(StartError::EmptyTask);
        }
        let recorder = self
            .parent
            .supervisor()
            .recorder()
            .ok_or_else(|| refusal(FollowUpError::NotRecorded))?;
        let child = id.clone();
        let record = blocking(move || recorder.recall(&child)).await;
        let record = record.map_err(|error| refusal(FollowUpError::Record(error)))?;
        Ok(
            Assignment::resumed(self.parent.session(), Box::new(record), Some(task))
                .because(StartReason::FollowUp),
        )
    }
}

impl Tool for SpawnTool {
    fn spec(&self) -> ToolSpec {
        spec(&self.roster)
    }

    /// Rules and questions are about the agent that would run. For a follow-up, that may not be the one that the call names.
    fn prepare(&self, arguments: &mut Value) {
        let Some(id) = arguments["resume"].as_str().map(|id| RunId::new(id.trim())) else {
            return;
        };
        if let Some(ChildState::Ended(report)) = self.parent.children.state(self.parent.id(), &id) {
            arguments["agent"] = report.agent.into();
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
