use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use depute_testkit::{Reply, ScriptedModel};
use depute_types::{Answer, Event, EventKind, ModelErrorKind, RunId};
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::json;

use crate::{
    approvals::Person,
    lab::{self, Lab, look, write},
    recording::Disk,
};

#[derive(Default, Debug)]
struct Open {
    has_started: bool,
    has_finished: bool,
    is_waiting: bool,
    calls: BTreeSet<String>,
}

fn assert_paired(events: &[Event]) {
    let mut agents = BTreeMap::<&RunId, Open>::new();
    for event in events {
        let parent_is_over = event
            .parent
            .as_ref()
            .is_some_and(|parent| agents[parent].has_finished);
        let open = agents.entry(&event.id).or_default();
        assert!(
            !open.has_finished && !parent_is_over,
            "{event:?} came too late"
        );
        let holds = match &event.kind {
            EventKind::Waiting { .. } => !std::mem::replace(&mut open.is_waiting, true),
            EventKind::Resumed => std::mem::take(&mut open.is_waiting),
            EventKind::Started { .. } => !std::mem::replace(&mut open.has_started, true),
            EventKind::ToolCall { call_id, .. } => open.calls.insert(call_id.clone()),
            EventKind::ToolResult { call_id, .. } => open.calls.remove(call_id),
            EventKind::Finished { .. } => {
                open.has_finished = true;
                open.has_started && !open.is_waiting && open.calls.is_empty()
            }
            _ => open.has_started,
        };
        assert!(holds, "{event:?} does not fit {open:?}");
    }
    assert!(
        !agents.is_empty() && agents.values().all(|open| open.has_finished),
        "{agents:?}"
    );
}

fn reply() -> impl Strategy<Value = Reply> {
    let errors = [
        ModelErrorKind::Quota,
        ModelErrorKind::Overflow,
        ModelErrorKind::UnknownModel,
    ];
    let plain = prop_oneof![
        2 => Just(Reply::text("done")),
        1 => prop::sample::select(vec![Reply::text(""), Reply::text("Half").cut_off(), Reply::never(), look(0), write("file")]),
        1 => prop::sample::select(errors.map(Reply::error).to_vec()),
        3 => (0..3000_u64).prop_map(|ms| Reply::call("bash", json!({"command": "x", "ms": ms})).and_call("fly", "{")),
        3 => (1..5_usize).prop_map(|count| Reply::spawns("general", vec!["child"; count]).and_call("bash", json!({"command": "y"}))),
    ];
    (
        plain,
        prop::option::weighted(0.5, 0..2000_u64),
        prop::option::weighted(0.3, 0..2000_u64),
    )
        .prop_map(|(reply, delay, throttle)| {
            throttle.into_iter().fold(
                delay.into_iter().fold(reply, Reply::after_ms),
                Reply::throttled_ms,
            )
        })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn events_come_in_pairs_under_any_faults_and_cancels_and_the_record_resumes(
        replies in prop::collection::vec(reply(), 1..25),
        cancels in (prop_oneof![0..8000_u64, Just(100_000_000)], 0..8000_u64),
        (timeout, parallel, budget) in (1..6000_u64, 1..4_u32, prop::option::of(1000..40_000_u64)),
        (asks, disk_fails_at) in (any::<bool>(), prop::option::weighted(0.2, 1..30_usize)),
    ) {
        let mut lab = Lab::new(ScriptedModel::sequence([replies, vec![Reply::text("The end.")]].concat()));
        (lab.limits.timeout, lab.limits.max_parallel) = (Duration::from_millis(timeout), parallel);
        (lab.limits.max_tokens, lab.limits.max_commands) = (budget.and_then(|it| it.try_into().ok()), 1.try_into().ok());
        let builder = disk_fails_at.into_iter().fold(lab.builder().auto_approve(!asks), |builder, step| builder.journal(Arc::new(Disk::failing_at(step))));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        runtime.block_on(async {
            let run = lab::main(&builder.build()).approver(Person::new([Answer::Once, Answer::No(String::new())]));
            lab.finish_within(run, cancels.0).await;
            assert_paired(&lab.take_events());
            if disk_fails_at.is_none() {
                let again = lab.resumed(lab.builder(), None);
                let (report, recorded) = (lab.finish_within(again, cancels.1).await, lab.recorded());
                assert_paired(&lab.take_events());
                let facts = |it: &depute_types::Report| (it.status, lab::statuses(it), it.usage.tokens(), it.changed_files.clone());
                assert_eq!(facts(&report), facts(&recorded));
            }
        });
    }
}

#[tokio::test(start_paused = true)]
async fn each_event_says_when_it_happened() {
    let now = || {
        SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap()
            .as_millis() as u64
    };
    let (lab, before) = (Lab::delegating("explore", [Reply::text("ok")]), now());
    lab.run().await;
    let times = Vec::from_iter(
        lab.take_events()
            .iter()
            .map(|event| json!(event)["at"].as_u64().unwrap()),
    );
    assert!(times.len() > 5 && times.iter().all(|at| (before..=now()).contains(at)));
}

#[tokio::test(start_paused = true)]
async fn a_wait_lasts_through_a_childs_result() {
    let calls = Reply::spawns("explore", ["child"]).and_call("bash", json!({"command": "x"}));
    let lab = Lab::scripted([
        ("go", vec![calls, Reply::text("")]),
        ("child", vec![Reply::text("ok").after_ms(1000)]),
    ]);
    lab.finish(
        lab::main(&lab.builder().auto_approve(false).build()).approver(Person::new([Answer::Once])),
    )
    .await;
    let own = lab
        .take_events()
        .into_iter()
        .filter(|event| event.parent.is_none());
    let kinds =
        String::from_iter(own.map(|event| format!("{} ", json!(event)["type"].as_str().unwrap())));
    assert!(
        kinds.contains("waiting tool_result resumed tool_result"),
        "{kinds}"
    );
}
