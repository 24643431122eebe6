//! Random spawns, messages, stops, faults and kills. A kill is a record that is cut off after any line.

use std::{fs, time::Duration};

use depute_runtime::Run;
use depute_testkit::{Reply, Request, ScriptedModel, Step};
use depute_types::{Message, ModelErrorKind, Report, Status, Transcript};
use proptest::prelude::*;
use serde_json::json;

use crate::lab::{self, Lab, ids_in, in_background, look};

/// What the main agent does in one reply. A number picks one of its children so far.
#[derive(Debug, Clone)]
enum Move {
    Spawn(Child),
    Message(usize),
    Stop(usize),
    Look,
}

#[derive(Debug, Clone, Copy)]
enum Child {
    Answers,
    Fails,
    Works,
    /// It starts two children of its own in the background.
    Leads,
}

/// What a person does to the child with this number, so many milliseconds after their last action.
#[derive(Debug, Clone)]
struct Action {
    after_ms: u64,
    child: usize,
    stops: bool,
}

fn reply_to(request: &Request, moves: &[(Move, u64)]) -> Reply {
    let turn = request.turn();
    match request.task() {
        "go" => match moves.get(turn) {
            Some((next, delay)) => reply_for(next, request).after_ms(*delay),
            None => Reply::text("waiting").after_ms(300),
        },
        "Fails" => Reply::error(ModelErrorKind::Rejected).after_ms(700),
        "Works" if turn < 3 => look(turn).after_ms(900),
        "Leads" if turn == 0 => in_background("general", ["Answers", "Works"]),
        _ => Reply::text("done").after_ms(1000),
    }
}

fn reply_for(next: &Move, request: &Request) -> Reply {
    let ids = ids_in(request);
    let pick = |number: usize| &ids[number % ids.len()];
    match next {
        Move::Spawn(Child::Leads) => in_background("lead", ["Leads"]),
        Move::Spawn(child) => in_background("general", [&format!("{child:?}")]),
        Move::Message(number) if !ids.is_empty() => {
            let task = format!("More, {}", request.turn());
            Reply::call(
                "spawn_agent",
                json!({"agent": "general", "task": task, "resume": pick(*number)}),
            )
        }
        Move::Stop(number) if !ids.is_empty() => {
            // The second call keeps equal stops from counting as a loop.
            look(request.turn()).and_call("stop", json!({"id": pick(*number)}))
        }
        _ => look(request.turn()),
    }
}

async fn finish_with(lab: &Lab, run: Run, actions: &[Action]) -> Report {
    let agents = run.agents();
    let root = run.id().clone();
    let acting = async {
        for action in actions {
            tokio::time::sleep(Duration::from_millis(action.after_ms)).await;
            let child = root.child(action.child);
            if action.stops {
                agents.stop(&child);
            } else {
                agents.send(&child, "From the user.");
            }
        }
    };
    let (report, ()) = tokio::join!(lab.finish(run), acting);
    assert_eq!(agents.list(), []);
    report
}

/// Leaves of the record what a kill would have, so many thousandths of the way through.
fn cut_record(lab: &Lab, report: &Report, thousandths: usize) {
    let path = lab
        .world
        .path("~/runs")
        .join(report.id.as_str())
        .join("journal.jsonl");
    let text = fs::read_to_string(&path).unwrap();
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    let kept = (lines.len() * thousandths / 1000).max(2);
    fs::write(path, lines[..kept].concat()).unwrap();
}

/// Each time that a call started a child in the background, its parent got one notice of its end.
fn assert_one_notice_each(parent: &Transcript) {
    for child in &parent.children {
        let mark = format!("[id: {}]", child.own.id);
        let mut starts = 0;
        let mut notices = 0;
        for message in &parent.messages {
            match &**message {
                Message::User(text) => notices += text.matches(&mark).count(),
                Message::Results(results) => {
                    let is_start = |text: &str| {
                        text.starts_with("It runs in the background") && text.ends_with(&mark)
                    };
                    starts += results
                        .iter()
                        .filter(|result| is_start(&result.text))
                        .count();
                }
                _ => {}
            }
        }
        assert!(starts > 0, "{mark}");
        assert_eq!(notices, starts, "{mark} in {:#?}", parent.messages);
    }
}

fn any_move() -> impl Strategy<Value = (Move, u64)> {
    let child =
        prop::sample::select(&[Child::Answers, Child::Fails, Child::Works, Child::Leads][..]);
    let next = prop_oneof![
        3 => child.prop_map(Move::Spawn),
        1 => (0..8_usize).prop_map(Move::Message),
        1 => (0..8_usize).prop_map(Move::Stop),
        1 => Just(Move::Look),
    ];
    (next, 0..1500_u64)
}

fn any_action() -> impl Strategy<Value = Action> {
    (0..2000_u64, 1..5_usize, any::<bool>()).prop_map(|(after_ms, child, stops)| Action {
        after_ms,
        child,
        stops,
    })
}

async fn check(
    moves: Vec<(Move, u64)>,
    actions: Vec<Action>,
    kills: Vec<usize>,
    max_parallel: u32,
) {
    let mut lab = Lab::new(ScriptedModel::start(move |request| {
        reply_to(request, &moves)
    }));
    lab.world.agent("lead", "tools: [spawn_agent]");
    lab.limits.max_depth = 2;
    lab.limits.max_parallel = max_parallel;

    let mut report = finish_with(&lab, lab::main(&lab.builder().build()), &actions).await;
    for thousandths in kills {
        cut_record(&lab, &report, thousandths);
        report = finish_with(&lab, lab.resumed(lab.builder(), None), &actions).await;
    }

    assert_eq!(report.status, Status::Completed, "{report:#?}");
    let record = lab.journal().read("last").unwrap().root;
    assert!(record.awaited.is_empty());
    assert_one_notice_each(&record);
    // A request with nothing new in it would be a poll.
    for request in lab.model.requests() {
        assert!(
            !matches!(request.steps.last(), Some(Step::Assistant(..))),
            "{request:#?}"
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn each_child_gives_one_notice_no_idle_parent_asks_and_nothing_is_left_alive(
        moves in prop::collection::vec(any_move(), 1..8),
        actions in prop::collection::vec(any_action(), 0..4),
        kills in prop::collection::vec(0..1000_usize, 0..3),
        max_parallel in 1..4_u32,
    ) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
        runtime.unwrap().block_on(check(moves, actions, kills, max_parallel));
    }
}
