//! The view that a handle keeps of a live run equals the view that is read from the run's record.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::{Duration, SystemTime},
};

use depute_host::{Detail, Operation, RunHandle, RunView};
use depute_testkit::{Reply, Request, ScriptedModel, World};
use depute_types::{Event, Isolate, ModelErrorKind};
use proptest::{collection::vec, option, prelude::*, test_runner::TestCaseError};
use serde_json::json;

use crate::handle::{project_with, scripted};

/// One reply of a child's.
#[derive(Debug, Clone)]
enum ChildStep {
    Write(u8),
    ReadMissingFile,
    ProviderFails,
}

#[derive(Debug, Clone)]
struct Scenario {
    /// What each child does before it answers. The main agent spawns them all at once.
    children: Vec<Vec<ChildStep>>,
    /// Whether the main agent's provider fails once the children have reported.
    main_fails: bool,
    is_chat: bool,
    isolate: Isolate,
    max_parallel: u32,
    turns: Vec<TurnPlan>,
}

#[derive(Debug, Clone)]
struct TurnPlan {
    /// Whether a later turn has a prompt, or just resumes.
    has_prompt: bool,
    /// The turn is cancelled at the event of this number.
    cancel_at: Option<usize>,
}

fn scenarios() -> impl Strategy<Value = Scenario> {
    let step = prop_oneof![
        3 => (0..4_u8).prop_map(ChildStep::Write),
        1 => Just(ChildStep::ReadMissingFile),
        1 => Just(ChildStep::ProviderFails),
    ];
    let isolate = prop_oneof![
        4 => Just(Isolate::No),
        1 => Just(Isolate::AndApply),
        1 => Just(Isolate::AndKeep),
    ];
    let turn =
        (any::<bool>(), option::of(0..40_usize)).prop_map(|(has_prompt, cancel_at)| TurnPlan {
            has_prompt,
            cancel_at,
        });
    let parts = (
        vec(vec(step, 0..3), 0..12),
        any::<bool>(),
        any::<bool>(),
        isolate,
        1..5_u32,
        vec(turn, 1..4),
    );
    parts.prop_map(
        |(children, main_fails, is_chat, isolate, max_parallel, turns)| Scenario {
            children,
            main_fails,
            is_chat,
            isolate,
            max_parallel,
            turns,
        },
    )
}

impl Scenario {
    /// A child's task is its position in `children`.
    fn reply(&self, request: &Request) -> Reply {
        let reply = match request.task().trim().parse::<usize>() {
            Ok(child) => match self.children[child].get(request.turn()) {
                Some(ChildStep::Write(file)) => {
                    let path = format!("file-{file}");
                    // Two children may make the same change, or conflict.
                    let content = format!("Version {}\n", child % 2);
                    Reply::call("write_file", json!({"path": path, "content": content}))
                }
                Some(ChildStep::ReadMissingFile) => {
                    Reply::call("read_file", json!({"path": "missing"}))
                }
                Some(ChildStep::ProviderFails) => return Reply::error(ModelErrorKind::Rejected),
                None => Reply::text("A child's answer."),
            },
            Err(_) if request.turn() == 0 && !self.children.is_empty() => Reply::spawns(
                "general",
                (0..self.children.len()).map(|child| child.to_string()),
            ),
            Err(_) if self.main_fails => return Reply::error(ModelErrorKind::Rejected),
            Err(_) => Reply::text("The main agent's answer."),
        };
        reply.usage(100, 20, 10)
    }

    fn open(&self, world: &World) -> RunHandle {
        world.settings(&format!("[limits]\nmax_parallel = {}", self.max_parallel));
        let project = project_with(world, |options| options.isolate = self.isolate);
        let scenario = self.clone();
        let model = ScriptedModel::start(move |request| scenario.reply(request));
        let opening = scripted(None, &model);
        if self.is_chat {
            RunHandle::chat(project, opening).unwrap()
        } else {
            RunHandle::new(project, opening).unwrap()
        }
    }
}

async fn take_turn(run: &RunHandle, plan: &TurnPlan) {
    let operation = if plan.has_prompt || run.id().is_none() {
        Operation::prompt("Do the work")
    } else {
        Operation::Resume
    };
    let events = AtomicUsize::new(0);
    let cancel_at = plan.cancel_at;
    let cancelled = run.clone();
    let cancel_in_time = move |_: &Event| {
        if Some(events.fetch_add(1, Ordering::Relaxed)) == cancel_at {
            cancelled.cancel();
        }
    };
    let turn = run.start(operation).unwrap();
    turn.observer(Arc::new(cancel_in_time)).finish().await;
}

/// Checks that each time lies within the test, and then clears it: an event and its line in the record each read the
/// clock for themselves.
fn without_times(mut view: RunView, began: SystemTime) -> Result<RunView, TestCaseError> {
    // Times are kept to the millisecond.
    let possible = began - Duration::from_millis(1)..=SystemTime::now();
    for agent in &mut view.agents {
        prop_assert!(possible.contains(&agent.started) && possible.contains(&agent.last_active));
        agent.started = SystemTime::UNIX_EPOCH;
        agent.last_active = SystemTime::UNIX_EPOCH;
    }
    Ok(view)
}

async fn check(scenario: Scenario) -> Result<(), TestCaseError> {
    let world = World::new();
    let began = SystemTime::now();
    let run = scenario.open(&world);
    for plan in &scenario.turns {
        take_turn(&run, plan).await;
        let live = run.view().read().clone();
        let recorded = run.project().read_run("last", Detail::Outline).unwrap();
        prop_assert_eq!(
            without_times(live, began)?,
            without_times(recorded.view().clone(), began)?
        );
    }
    Ok(())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_view_of_a_live_run_equals_the_view_from_its_record(scenario in scenarios()) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(check(scenario))?;
    }
}
