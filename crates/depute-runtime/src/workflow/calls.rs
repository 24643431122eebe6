//! Makes a script's calls: it starts its agents, and runs its commands.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use depute_text::one_line;
use depute_types::{Cancel, Report, RunId, Status, ToolError, Transcript};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::{Semaphore, SemaphorePermit};

use super::{
    gate::SpawnGate,
    ledger::Again,
    options::{AgentCall, CommandCall},
    outcome::Outcome,
};
use crate::{
    assignment::Launch,
    dispatch::Dispatcher,
    jobs::{FreshJob, Job, JobPlanner},
    plan::{Parent, Plan, Spawn, our_name_for},
    run_error::{CallError, RunError},
    start_error::StartError,
    supervisor::{Node, OwnedStep, Placement},
    threads::blocking,
};

/// Each method's error ends the whole workflow. What only the call throws is in its outcome.
pub(super) struct Calls {
    pub(super) node: Arc<Node>,
    pub(super) dispatcher: Dispatcher,
    /// Cancels the agents that the script has started.
    pub(super) children_cancel: Cancel,
    /// The agents whose answers the script has had, and whose changes were not merged.
    pub(super) unmerged: Mutex<Vec<RunId>>,
    launch: Launch,
    by_model: bool,
    /// It is made for the first agent.
    planner: Arc<Mutex<Option<JobPlanner>>>,
    /// Tokio's mutex is fair, so agents start, and get their numbers, in the order of their calls.
    in_order: tokio::sync::Mutex<()>,
    /// An agent is set up only once it has a place, so a long queue takes little memory.
    places: Semaphore,
    /// How many calls the record has.
    call_count: AtomicUsize,
    /// Present once the run's budget is spent. No further call is made then.
    spent_budget: Mutex<Option<RunError>>,
}

impl Calls {
    pub(super) fn new(
        dispatcher: Dispatcher,
        node: Arc<Node>,
        launch: Launch,
        by_model: bool,
        call_count: usize,
    ) -> Self {
        Self {
            children_cancel: node.placement.cancel.child(),
            places: Semaphore::new(node.limits().max_parallel.max(1) as usize),
            node,
            dispatcher,
            launch,
            by_model,
            unmerged: Mutex::default(),
            planner: Arc::default(),
            in_order: tokio::sync::Mutex::default(),
            call_count: call_count.into(),
            spent_budget: Mutex::default(),
        }
    }

    pub(super) fn spent_budget(&self) -> Option<RunError> {
        self.spent_budget.lock().clone()
    }

    fn require_budget(&self) -> Result<(), ToolError> {
        self.spent_budget()
            .map_or(Ok(()), |spent| Err(ToolError::new(spent.reason)))
    }

    /// Records that the script makes a call, and gives that call's position.
    pub(super) fn record_call(&self, key: String, command: Option<String>) -> usize {
        self.node.record(|| OwnedStep::ScriptCalling(key, command));
        self.dispatcher.activity.lock().calls += 1;
        self.call_count.fetch_add(1, Relaxed)
    }

    /// Starts an agent. `position` is that of the same call in an earlier run, in which it threw.
    pub(super) async fn new_agent(
        &self,
        call: AgentCall,
        key: String,
        position: Option<usize>,
    ) -> Result<Outcome, RunError> {
        let position = || position.unwrap_or_else(|| self.record_call(key.clone(), None));
        let running = async {
            let _paused = self.node.clock.hold();
            let turn = self.in_order.lock().await;
            let _place = self.take_place().await?;
            let job = Box::pin(self.plan(call)).await?;
            let id = self.node.children.next_id(self.node.id());
            let (index, child) = self.start(job, id, position)?;
            drop(turn);
            self.outcome_of(child.await, index)
        };
        let error = match CallError::split(running.await)? {
            Ok(outcome) => return Ok(outcome),
            Err(error) => error,
        };
        self.node.spawn_count.take_back();
        let thrown = Outcome::throwing(error);
        // A throw is recorded for its place in the order. One for a spent budget has none in a resume.
        Ok(match self.spent_budget() {
            Some(_) => thrown,
            None => thrown.recorded_on_delivery(position(), None),
        })
    }

    /// Has the agent that the call at position `index` started go on.
    pub(super) async fn continue_agent(
        &self,
        index: usize,
        record: Box<Transcript>,
    ) -> Result<Outcome, RunError> {
        let running = async {
            let _paused = self.node.clock.hold();
            let _place = self.take_place().await?;
            let id = record.own.id.clone();
            // To throw for a missing key, say, would have the script go on without work that is half paid for.
            let started = self.start(Job::Unfinished(record), id, || index);
            let (index, child) = started.map_err(RunError::failed)?;
            self.outcome_of(child.await, index)
        };
        settle(running.await)
    }

    async fn take_place(&self) -> Result<Option<SemaphorePermit<'_>>, ToolError> {
        let place = self.places.acquire().await.ok();
        self.require_budget()?;
        Ok(place)
    }

    /// Starts a job as the child `id`. `position` gives its call's, once the job is known to be able to start.
    fn start<F: FnOnce() -> usize>(
        &self,
        job: Job,
        id: RunId,
        position: F,
    ) -> Result<(usize, impl Future<Output = Option<Report>> + use<F>), ToolError> {
        let session = self.node.session();
        let work = (self.launch)(session, job.into_assignment(session)?)?;
        let index = position();
        let placement = Placement {
            cancel: self.children_cancel.child(),
            ..self.node.place_child(id, Some(index))
        };
        Ok((index, self.node.children.start(work, placement)))
    }

    fn outcome_of(&self, report: Option<Report>, index: usize) -> Result<Outcome, CallError> {
        let report = report.ok_or_else(|| RunError::failed("a sub-agent crashed"))?;
        if !report.is_suspended() {
            return Ok(Outcome::of_agent(&report).recorded_on_delivery(index, None));
        }
        let stop = RunError::new(report.status, report.error.unwrap_or_default());
        if stop.status != Status::Budget {
            return Err(stop.into());
        }
        let thrown = Outcome::throwing(&stop.reason);
        *self.spent_budget.lock() = Some(stop);
        Ok(Outcome {
            usage: report.usage,
            ..thrown
        })
    }

    /// Plans a call's agent, if the rules and hooks let it start.
    async fn plan(&self, mut call: AgentCall) -> Result<Job, CallError> {
        let (mut plan, task) = (self.plan_agent(&call).await?, &call.prompt);
        // Rules are about the agent that would run, by whichever of its names the script calls it.
        let arguments = json!({"agent": plan.name, "task": task});
        let passed = self
            .dispatcher
            .pass_gate(Arc::new(SpawnGate), arguments)
            .await?;
        let passed: Value = serde_json::from_str(&passed.text).map_err(ToolError::from)?;
        if passed["agent"] != plan.name {
            call.agent = depute_text::of_json(&passed["agent"]);
            plan = self.plan_agent(&call).await?;
        }
        Ok(Job::Fresh(FreshJob {
            plan,
            task: depute_text::of_json(&passed["task"]),
            label: call.label,
            verify: call.verify,
        }))
    }

    async fn plan_agent(&self, call: &AgentCall) -> Result<Arc<Plan>, ToolError> {
        let mut spawn = Spawn::new(&call.agent, "");
        spawn.model.clone_from(&call.model);
        spawn.thinking_level = call.thinking_level;
        spawn.output_schema.clone_from(&call.schema);
        spawn.by_model = self.by_model;
        let own = call.restrictions().map_err(ToolError::new)?;
        spawn.parent = Parent {
            depth: 0,
            inherited: self.dispatcher.restrictions.inherited().and(&own),
        };
        let planner = self.planner.clone();
        let node = self.node.clone();
        blocking(move || {
            let mut planner = planner.lock();
            let planner = planner.get_or_insert_with(|| JobPlanner::new(node.session().clone()));
            plan_on_any_provider(planner, spawn, &node)
        })
        .await
    }

    /// Runs a command. `earlier` is the same call in an earlier run, which gave no result.
    pub(super) async fn command(
        &self,
        call: CommandCall,
        key: String,
        earlier: Option<Again>,
    ) -> Result<Outcome, RunError> {
        let running = async {
            let _paused = self.node.clock.hold();
            let turn = self.dispatcher.lock_commands().await;
            self.require_budget()?;
            let command = self.node.secrets().mask(&call.command).into_owned();
            if earlier.is_some_and(|earlier| earlier.order.is_none()) {
                self.node.warn(&format!(
                    "`{}` did not end before, so it is run again",
                    one_line(&command, 200)
                ));
            }
            let index = match earlier {
                Some(earlier) => earlier.position,
                None => self.record_call(key, Some(command)),
            };
            let running = self
                .dispatcher
                .run_for_script(turn, index, &call.command, call.options);
            Ok(match CallError::split(Box::pin(running).await)? {
                Ok(result) => {
                    Outcome::of_command(&result).recorded_on_delivery(index, Some(result))
                }
                Err(error) => Outcome::throwing(error).recorded_on_delivery(index, None),
            })
        };
        settle(running.await)
    }
}

/// Turns a call's own failure into a throw.
fn settle(outcome: Result<Outcome, CallError>) -> Result<Outcome, RunError> {
    Ok(CallError::split(outcome)?.unwrap_or_else(Outcome::throwing))
}

/// Scripts name Claude Code's agents and models. As in an agent's file, a model that has no match is no reason to refuse.
fn plan_on_any_provider(
    planner: &mut JobPlanner,
    mut spawn: Spawn,
    node: &Node,
) -> Result<Arc<Plan>, ToolError> {
    spawn.agent = our_name_for(&spawn.agent, &planner.agents).to_owned();
    let error = match planner.plan(&spawn) {
        Ok(plan) => return Ok(plan),
        Err(error) => error,
    };
    match &*error {
        StartError::ModelChoice(_) if spawn.model.take().is_some() => {
            node.warn(&format!(
                "a `model` of the script's is passed over, and its agent runs on its own: {error}"
            ));
            Ok(planner.plan(&spawn)?)
        }
        StartError::Agent(_) => Err(ToolError::new(format!(
            "the `agentType` was not found: {error}"
        ))),
        _ => Err(error.into()),
    }
}
