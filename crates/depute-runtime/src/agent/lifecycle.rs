//! What comes before and after the loop: an agent is set up, waits for its slot, and in the end reports.

use std::sync::Arc;

use depute_policy::GrantRule;
use depute_types::{
    Brief, RUN_WORKFLOW, Report, Restrictions, ResultBounds, RunId, RunKind, SPAWN_AGENT, Status,
    ToolKind,
};

use super::{
    beginning::{Begun, begin},
    delegation::Delegation,
    history::History,
    hook_state::{Fired, Trigger},
    instruction_changes,
    later_instructions::LaterInstructions,
    resume::{self, Stopped},
    turns::Agent,
    verification::Verifier,
};
use crate::{
    assignment::{Assignment, Origin, StartReason},
    copies::Isolated,
    dispatch::Dispatcher,
    model::{ModelClient, require_price},
    plan::{Plan, Role},
    prompts,
    rules::Reload,
    run_error::RunError,
    session_state::SessionState,
    start_error::StartError,
    supervisor::{Node, OwnedStep, Placement, SpawnCount, Work},
    tools::{FindSkill, SpawnTool, StopTool, WebSearch, WorkflowTool, spawn_result},
    workflow::{self, Rerun},
};

/// Every agent starts here. It fails now if the rules can't be read, or the model can't be called.
pub(crate) fn launch(session: &SessionState, assignment: Assignment) -> Result<Work, StartError> {
    let planner = &session.planner;
    match assignment.reason {
        StartReason::Turn | StartReason::Delegation(_) => planner.rulebook.reload(Reload::All),
        StartReason::FollowUp => planner.rulebook.reload(Reload::OnlyStricter),
        StartReason::Run | StartReason::Correction | StartReason::Compaction => {}
    }
    let assignment = match assignment.origin {
        // A workflow is resumed in the same ways as an agent.
        Origin::Record { record, prompt } if record.brief.script().is_some() => {
            return match prompt {
                Some(_) => Err(StartError::IsAWorkflow(record.own.id)),
                None => {
                    workflow::resume(session, assignment.plan, record, Rerun::default(), launch)
                }
            };
        }
        origin => Assignment {
            origin,
            ..assignment
        },
    };
    planner.check_rules()?;
    let plan = &assignment.plan;
    if let Some(prompt) = assignment.origin.new_prompt()
        && assignment.is_typed
        && !matches!(assignment.reason, StartReason::Delegation(_))
    {
        planner.check_invocation(prompt, plan)?;
    }
    let mut client = ModelClient::open(session, plan.models(), plan.thinking_level)?;
    client.temperature = plan.temperature;
    if plan.max_cost.is_some() {
        require_price(&client.spec)?;
    }
    Ok(Box::new(|placement| {
        // This doesn't wait for the agent's task to run, so that its parent can address the agent at once.
        let (agent, start) = set_up(placement, assignment, client);
        Box::pin(run(Box::new(agent), start))
    }))
}

/// What an agent that is set up has yet to do, and to say when it starts.
struct Start {
    reason: StartReason,
    /// Present if it is resumed.
    stopped: Option<Stopped>,
    skill_commands: Vec<String>,
    warnings: Vec<String>,
    cheaper_default: bool,
}

/// The life of an agent that is set up.
async fn run(mut agent: Box<Agent>, start: Start) -> Report {
    let cheaper_default = start.cheaper_default;
    let outcome = work(&mut agent, start).await;
    let report = conclude(&mut agent, outcome).await;
    // An agent that was stopped while it was queued has had no first event yet.
    agent
        .node
        .emit_started(agent.history.task(), cheaper_default);
    agent.node.emit_finished(&report);
    agent.node.leave();
    report
}

/// It doesn't wait for anything, so an agent that is stopped at any time has its record and its history.
fn set_up(mut placement: Placement, assignment: Assignment, client: ModelClient) -> (Agent, Start) {
    let Assignment {
        plan,
        origin,
        reason,
        is_typed,
        skill_commands,
        label,
    } = assignment;
    placement.label = label;
    let session = placement.supervisor.session.clone();
    let planner = &session.planner;
    let recorded_restrictions = planner.recorded_restrictions(&plan);
    let restrictions = planner
        .with_limits(&plan.role, recorded_restrictions.clone())
        .turns_at_most(plan.max_turns)
        .time_at_most(plan.timeout);
    let cheaper_default = planner.is_cheaper_default(&plan, &client.spec);

    let node = Node::new(
        placement,
        plan.name.clone(),
        origin.latest_task(),
        client.spec.model.clone(),
        &restrictions,
        SpawnCount::new(planner.limits.spawns_of_an_agent()),
    );
    let mut agent = assemble(node, &plan, &restrictions, client);
    agent.prompts_are_from_person = is_typed;
    let stopped = match origin {
        Origin::Task(task) => {
            agent.node.record(|| {
                let mut brief = brief(&agent, &plan, recorded_restrictions, &task);
                brief.skill_commands.clone_from(&skill_commands);
                OwnedStep::Started(Box::new(brief))
            });
            for (file, digest) in &plan.instruction_digests {
                instruction_changes::record_told(&agent.node, file, digest);
            }
            agent.history.begin(task);
            None
        }
        Origin::Record { record, prompt } => {
            // The agent may have lost its writing tools since, but its work in a copy must not be lost.
            if record.is_in_copy || record.own.isolation.is_some() {
                agent.isolated = Some(Isolated::new(restrictions));
            }
            Some(resume::restore(&mut agent, *record, prompt, &reason))
        }
    };
    (
        agent,
        Start {
            reason,
            stopped,
            skill_commands,
            warnings: plan.warnings.clone(),
            cheaper_default,
        },
    )
}

fn assemble(
    node: Arc<Node>,
    plan: &Plan,
    restrictions: &Restrictions,
    client: ModelClient,
) -> Agent {
    let mut dispatcher = Dispatcher::new(node.clone(), plan, restrictions, &client.spec);
    let toolkit = &mut dispatcher.toolkit;
    if toolkit.specs().any(|spec| spec.kind == ToolKind::Search) {
        toolkit.replace(Arc::new(WebSearch {
            caller: Some(node.clone()),
        }));
    }
    if let Role::Main {
        finds_skills: true, ..
    } = plan.role
    {
        toolkit.add(Arc::new(FindSkill(node.planner().registry.clone())), None);
    }
    let has_own_copy = toolkit.is_isolated && node.placement.copy.is_none();
    if let Some(copy) = &node.placement.copy {
        dispatcher.move_to(copy.clone());
    }
    let mut delegation = None;
    if let Some(roster) = plan.role.roster() {
        let spawn_tool = SpawnTool::new(
            node.clone(),
            roster.clone(),
            plan.role.depth(),
            restrictions,
            launch,
        );
        // In a chat, an earlier turn may have told the model of changes since the tool was described.
        let known_roster = node.chat().and_then(|chat| chat.roster.lock().clone());
        delegation = Some(Delegation::new(
            spawn_tool,
            known_roster.unwrap_or_else(|| roster.clone()),
            plan.role.runs_workflows(),
        ));
    }
    Agent {
        history: History::new(plan.system_prompt.clone(), plan.output_schema.clone()),
        later_instructions: LaterInstructions::default(),
        result_bounds: ResultBounds::default(),
        isolated: has_own_copy.then(|| Isolated::new(restrictions.clone())),
        verifier: Verifier::new(&node, restrictions, has_own_copy),
        is_main: plan.is_main(),
        is_background: node.placement.is_background,
        prompts_are_from_person: false,
        fired: Fired::default(),
        launch,
        max_turns: restrictions.max_turns(),
        node,
        client,
        dispatcher,
        delegation,
    }
}

/// What the record needs in order to resume the agent.
fn brief(agent: &Agent, plan: &Plan, restrictions: Restrictions, task: &str) -> Brief {
    let mut brief = Brief::new(&plan.name, task, agent.client.spec.model.clone());
    brief.spawned_by = agent.node.placement.spawned_by.clone();
    brief.label = agent.node.placement.label.clone();
    brief.models = plan.models();
    brief.thinking_level = plan.thinking_level.value;
    brief.temperature = plan.temperature;
    brief.system_prompt = plan.system_prompt.clone();
    brief.output_schema = plan.output_schema.clone();
    brief.restrictions = restrictions;
    brief.tools = agent.dispatcher.toolkit.granted_names.clone();
    if let Some(roster) = plan.role.roster() {
        let roster = roster.0.clone();
        brief.kind = match plan.role {
            Role::Main { finds_skills, .. } => RunKind::Main {
                roster,
                finds_skills,
            },
            Role::SubAgent { .. } => RunKind::Delegating { roster },
        };
        brief.tools.push(SPAWN_AGENT.into());
    }
    if plan.role.runs_workflows() {
        brief.tools.push(RUN_WORKFLOW.into());
    }
    if let Role::SubAgent { depth, .. } = plan.role {
        brief.depth = depth;
    }
    brief
}

async fn work(agent: &mut Agent, start: Start) -> Result<(), RunError> {
    let node = agent.node.clone();
    // A run must be in the record before anybody hears of it, so that they can resume it.
    if node.is_root() {
        node.flush_record().await?;
    }
    if !agent.is_main {
        node.take_slot().await?;
    }
    // The limit may be that of an agent above, of which `launch` doesn't know.
    if node.max_cost().is_some() {
        require_price(&agent.client.spec).map_err(RunError::failed)?;
    }
    node.clock.resume();
    node.emit_started(agent.history.task(), start.cheaper_default);
    for warning in &start.warnings {
        node.warn(warning);
    }
    offer_tools(agent).await?;

    let Start {
        reason,
        stopped,
        skill_commands,
        ..
    } = start;
    let is_compaction = matches!(reason, StartReason::Compaction);
    match Box::pin(begin(agent, reason, stopped, skill_commands)).await? {
        Begun::AlreadyAnswered => Ok(()),
        Begun::WithChild(child) => Box::pin(run_child_for_person(agent, child, None)).await,
        Begun::WithEarlierChild(id, child) => {
            Box::pin(run_child_for_person(agent, child, Some(id))).await
        }
        Begun::Ready if is_compaction => Box::pin(compact(agent)).await,
        Begun::Ready => agent.run_turns().await,
    }
}

/// Settles the list of tools, which then stays the same for the whole run.
async fn offer_tools(agent: &mut Agent) -> Result<(), RunError> {
    agent.dispatcher.start_servers().await?;
    let toolkit = &mut agent.dispatcher.toolkit;
    if agent.delegation.is_some() || toolkit.has_background_commands() {
        toolkit.add(Arc::new(StopTool(agent.node.clone())), None);
    }
    if let Some(Delegation {
        spawn_tool,
        runs_workflows,
        ..
    }) = &agent.delegation
    {
        let is_asked_for = spawn_tool.restrictions.always_asks_for(SPAWN_AGENT);
        toolkit.add(
            spawn_tool.clone(),
            is_asked_for.then_some(GrantRule::AgentFile),
        );
        if *runs_workflows {
            toolkit.add(Arc::new(WorkflowTool(spawn_tool.clone())), None);
        }
    }
    // The description of `spawn_agent` differs from agent to agent.
    let specs = match agent.delegation {
        Some(_) => toolkit.specs().cloned().collect(),
        None => toolkit.shared_specs(&agent.node),
    };
    agent.history.set_tools(specs, &toolkit.server_instructions);
    Ok(())
}

/// Runs a child that a person asked for, and tells the agent what came of it. The turn ends as the child does. A child
/// that is resumed has its `id` already.
async fn run_child_for_person(
    agent: &mut Agent,
    child: Work,
    id: Option<RunId>,
) -> Result<(), RunError> {
    let node = &agent.node;
    let id = id.unwrap_or_else(|| node.children.next_id(node.id()));
    let placement = node.place_child(id, None);
    let child = node
        .children
        .start(child, placement)
        .await
        .ok_or_else(|| RunError::failed("a sub-agent crashed"))?;
    let answers_folder = node.supervisor().answers_folder();
    let result = spawn_result::text(&child, ResultBounds::MAX_BYTES, answers_folder).await;
    agent.push_user_message(prompts::delegated(&child.agent, &result));
    agent.history.set_answer(child.answer);
    match child.error {
        Some(reason) => Err(RunError::new(child.status, reason)),
        None => Ok(()),
    }
}

async fn compact(agent: &mut Agent) -> Result<(), RunError> {
    agent.history.set_answer(String::new());
    agent.client.learn_window(&agent.node).await?;
    // The agent gives no answer, so there is no end for hooks to see.
    agent.fired.has_stopped = true;
    agent.summarise(Trigger::Person).await
}

/// Waits for the agent's children, settles its private copy, and records its report.
async fn conclude(agent: &mut Agent, outcome: Result<(), RunError>) -> Report {
    let node = &agent.node.clone();
    let (outcome, ended_alone) = node.explain_stop(outcome);
    let children = end_descendants(node, &outcome).await;
    let status = outcome
        .as_ref()
        .map_or_else(|error| error.status, |()| Status::Completed);
    Box::pin(agent.fire_last_stop(status)).await;
    if let Some(chat) = node.chat() {
        *chat.window.lock() = Some((agent.history.tokens(), agent.client.window()));
    }

    let mut report = Report::new(
        node.id().clone(),
        &node.name,
        agent.client.spec.model.clone(),
        Status::Completed,
    );
    report.answer = agent.history.final_answer();
    report.output = agent.history.output();
    report.usage = *node.usage.lock();
    report.activity = agent.dispatcher.activity.lock().clone();
    report.verification = agent.verifier.outcome.clone();
    report.background = agent.is_background;
    report.ended_alone = ended_alone;
    // What the agent did in an ancestor's copy is a part of that one's change.
    if node.placement.copy.is_none() {
        report.changed_files = agent.dispatcher.changed_files();
    }
    node.apply_outcome(&mut report, outcome);
    if let Some(isolated) = &agent.isolated {
        let settled = Box::pin(isolated.settle(node, &children, &mut report)).await;
        node.apply_outcome(&mut report, settled);
    }
    node.record_report(report, children).await
}

/// Ends what the agent has left running, waits for that, and gives the reports of its children.
async fn end_descendants(node: &Node, outcome: &Result<(), RunError>) -> Vec<Report> {
    node.release_slot();
    if node.chat().is_none() {
        node.mailbox.close();
    }
    // Nobody would read the children's results. A spent budget stops them by itself, once they have the replies that
    // are already paid for.
    if outcome
        .as_ref()
        .is_err_and(|error| error.status != Status::Budget)
    {
        node.placement.cancel.cancel();
    }
    let commands = node.cancel_commands();
    let children = node.children.join().await;
    for command in commands {
        node.supervisor().agents.ended(&command).await;
    }
    for warning in node.mailbox.end_turn() {
        node.warn(&warning);
    }
    children
}
