//! What comes before and after a workflow's script: its node is set up, and in the end it reports.

use std::sync::Arc;

use depute_text::{cut, quoted};
use depute_types::{
    Brief, EventKind, ModelSpec, Report, Restrictions, RunId, RunKind, Script, Status, Transcript,
    Verification,
};
use serde_json::Value;

use super::{calls::Calls, driver::Driver, ledger::Ledger};
use crate::{
    assignment::Launch,
    dispatch::{Check, CheckOutcome, Dispatcher, ending_of},
    model::ModelClient,
    plan::{CheckedScript, Plan},
    run_error::RunError,
    session_state::SessionState,
    start_error::StartError,
    supervisor::{Node, OwnedStep, Placement, SpawnCount, Work},
};

/// How a workflow that is resumed differs from its last run.
#[derive(Default)]
pub(crate) struct Rerun {
    /// The script to run, in place of the recorded one as its file has it now.
    pub(crate) script: Option<Script>,
    /// Whether a new call of its parent's asks for it.
    pub(crate) is_new_call: bool,
}

/// A workflow that is known to be able to start.
struct Ready {
    plan: Plan,
    /// The session's model, from which its agents' defaults follow.
    model: Arc<ModelSpec>,
    script: Script,
    launch: Launch,
    earlier: Option<(Box<Transcript>, Rerun)>,
}

/// Makes ready to run a script, which `inherited` binds. It blocks.
pub(crate) fn start(
    session: &SessionState,
    script: CheckedScript,
    inherited: &Restrictions,
    launch: Launch,
) -> Result<Work, StartError> {
    let plan = session.planner.plan_workflow(&script.name, inherited);
    ready(session, plan, script.script, None, launch)
}

/// Makes ready to run a recorded workflow's script again. `plan` is from its record.
pub(crate) fn resume(
    session: &SessionState,
    plan: Plan,
    record: Box<Transcript>,
    mut rerun: Rerun,
    launch: Launch,
) -> Result<Work, StartError> {
    let planner = &session.planner;
    let recorded = record
        .brief
        .script()
        .ok_or_else(|| StartError::NotAWorkflow(record.own.id.clone()))?;
    let script = match rerun.script.take() {
        Some(script) => Some(script),
        None => planner.reload_script(recorded, &planner.recorded_restrictions(&plan))?,
    };
    let script = script.unwrap_or_else(|| recorded.clone());
    ready(session, plan, script, Some((record, rerun)), launch)
}

fn ready(
    session: &SessionState,
    plan: Plan,
    script: Script,
    earlier: Option<(Box<Transcript>, Rerun)>,
    launch: Launch,
) -> Result<Work, StartError> {
    session.planner.check_rules()?;
    session.planner.engine()?;
    // Without a key, every agent would fail, and the script would go on with nulls.
    let model = ModelClient::open(session, plan.models(), plan.thinking_level)?.spec;
    let ready = Ready {
        plan,
        model,
        script,
        launch,
        earlier,
    };
    Ok(Box::new(|placement| {
        let workflow = Workflow::set_up(placement, ready);
        Box::pin(workflow.run())
    }))
}

struct Workflow {
    calls: Calls,
    script: Script,
    ledger: Ledger,
    /// What the workflow's agents used before it was resumed.
    earlier_tokens: u64,
}

/// A workflow's task, for people to read.
fn task_of(name: &str, script: &Script) -> String {
    match &script.args {
        Some(args) => format!("/{name} {args}"),
        None => format!("/{name}"),
    }
}

impl Workflow {
    /// It doesn't wait for anything, so a workflow that is stopped at any time has its record.
    fn set_up(mut placement: Placement, ready: Ready) -> Self {
        let Ready {
            plan,
            model,
            mut script,
            launch,
            earlier,
        } = ready;
        let session = placement.supervisor.session.clone();
        let limits = &session.planner.limits;
        let recorded_restrictions = session.planner.recorded_restrictions(&plan);
        let restrictions = recorded_restrictions
            .clone()
            .time_at_most(Some(limits.timeout));
        let task = task_of(&plan.name, &script);
        // A script that loops until its budget is low would never end if a resume took that budget away.
        let recorded = earlier
            .as_ref()
            .and_then(|(record, _)| record.brief.script());
        script.max_tokens = limits
            .max_tokens
            .map(u64::from)
            .or(recorded.and_then(|script| script.max_tokens));

        // A limit that the user has set is for the whole run. Otherwise each workflow has a count of its own.
        placement.spawn_count = placement
            .spawn_count
            .filter(|_| limits.max_spawns.is_some());
        let own_count = SpawnCount::new(limits.spawns_of_a_workflow());
        let node = Node::new(
            placement,
            plan.name.clone(),
            &task,
            model.model.clone(),
            &restrictions,
            own_count,
        );
        node.mailbox.close();
        let dispatcher = Dispatcher::new(node.clone(), &plan, &restrictions, &model);

        let mut ledger = Ledger::default();
        let mut earlier_tokens = 0;
        if let Some((mut record, rerun)) = earlier {
            earlier_tokens = record.report().usage.tokens();
            ledger = restore(&node, &dispatcher, &mut record, &script, &rerun);
        } else {
            let mut brief = Brief::new(&plan.name, task, model.model.clone());
            brief.kind = RunKind::Workflow(Box::new(script.clone()));
            brief.spawned_by.clone_from(&node.placement.spawned_by);
            brief.restrictions = recorded_restrictions;
            brief.tools.clone_from(&plan.tools);
            node.record(|| OwnedStep::Started(Box::new(brief)));
        }
        Self {
            calls: Calls::new(dispatcher, node, launch, script.by_model, ledger.length),
            script,
            ledger,
            earlier_tokens,
        }
    }

    async fn run(self) -> Report {
        let Self {
            calls,
            script,
            ledger,
            earlier_tokens,
        } = self;
        let node = &calls.node;
        let running = async {
            // A run must be in the record before anybody hears of it, so that they can resume it.
            let recorded = node.flush_record().await;
            node.clock.resume();
            node.emit(|| EventKind::Started {
                model: node.model.lock().clone(),
                task: task_of(&node.name, &script),
                cheaper_default: false,
                background: node.placement.is_background,
                label: None,
                is_workflow: true,
            });
            recorded?;
            if let Some(path) = node.planner().lost_file(&script) {
                node.warn(&format!(
                    "{path} is gone, so the script runs as it last did"
                ));
            }
            let tokens_of_others = node
                .session()
                .budget
                .spent_tokens()
                .saturating_sub(earlier_tokens);
            Driver::new(&calls, script, ledger, tokens_of_others)?
                .run()
                .await
        };
        let report = conclude(&calls, running.await).await;
        node.emit_finished(&report);
        node.leave();
        report
    }
}

/// Hands a resumed workflow its state from the record, and gives the calls that it has made.
fn restore(
    node: &Node,
    dispatcher: &Dispatcher,
    record: &mut Transcript,
    script: &Script,
    rerun: &Rerun,
) -> Ledger {
    for child in &record.children {
        node.children.restore(child.report());
    }
    *dispatcher.activity.lock() = record.own.activity.clone();
    dispatcher.restore(Default::default(), &record.own.changed_files);
    for warning in &record.own.warnings {
        node.add_warning_to_report(warning);
    }

    let ledger = Ledger::of(record);
    let link = node.placement.spawned_by.as_ref();
    node.record(|| OwnedStep::Resumed(None));
    node.record(|| OwnedStep::Rerun {
        script: (record.brief.script() != Some(script)).then(|| Box::new(script.clone())),
        void_calls: ledger.newly_void.clone(),
        call: link
            .and_then(|link| link.call)
            .filter(|_| rerun.is_new_call),
    });
    ledger
}

/// Waits for the workflow's agents, and records its report.
async fn conclude(calls: &Calls, ending: Result<Value, RunError>) -> Report {
    let node = &calls.node;
    let mut report = Report::new(
        node.id().clone(),
        &node.name,
        node.model.lock().clone(),
        Status::Completed,
    );
    let mut outcome = ending.map(|value| report.set_returned(value));
    match calls.spent_budget() {
        // A script that has caught the throw has only a part of its result. Its agents stop by themselves, once they
        // have the replies that are already paid for.
        Some(spent) if !node.placement.cancel.is_cancelled() => outcome = Err(spent),
        _ => calls.children_cancel.cancel(),
    }
    let children = node.children.join().await;
    if outcome.is_ok() {
        outcome = require_merged(&calls.unmerged.lock());
    }
    if outcome.is_ok() {
        outcome = verify(calls, &mut report).await;
    }

    let (outcome, ended_alone) = node.explain_stop(outcome);
    report.ended_alone = ended_alone;
    report.background = node.placement.is_background;
    report.activity = calls.dispatcher.activity.lock().clone();
    report.changed_files = calls.dispatcher.changed_files();
    node.apply_outcome(&mut report, outcome);
    node.record_report(report, children).await
}

/// The script has taken these agents' answers for done, and nothing tells it that the project lacks their work.
fn require_merged(unmerged: &[RunId]) -> Result<(), RunError> {
    let ids = quoted(unmerged.iter().map(RunId::as_str));
    if ids.is_empty() {
        return Ok(());
    }
    Err(RunError::failed(format!(
        "the changes of {} were not merged, and are kept for `depute apply`",
        cut(&ids, 500)
    )))
}

/// Runs the user's verification, if a person started the workflow. No model is there to mend a failure.
async fn verify(calls: &Calls, report: &mut Report) -> Result<(), RunError> {
    let node = &calls.node;
    let Some(command) = node
        .planner()
        .verify
        .clone()
        .filter(|_| node.is_started_by_person())
    else {
        return Ok(());
    };
    let shown = node.secrets().mask(&command).into_owned();
    let outcome = calls
        .dispatcher
        .run_check(&Check {
            command,
            is_users: true,
        })
        .await?;
    let verification = Verification {
        command: shown.clone(),
        passed: outcome == CheckOutcome::Passed,
        attempts: 1,
    };
    node.record(|| OwnedStep::Verified(verification.clone()));
    report.verification = Some(verification.clone());
    node.emit(|| EventKind::Verified { verification });
    match outcome {
        CheckOutcome::Passed => Ok(()),
        CheckOutcome::Failed(output) | CheckOutcome::Refused(output) => Err(RunError::failed(
            format!("the verification `{shown}` failed: {}", ending_of(&output)),
        )),
    }
}
