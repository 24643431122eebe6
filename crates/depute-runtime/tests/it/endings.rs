//! The loop, and each way in which it ends.

use std::{
    sync::atomic::{AtomicUsize, Ordering::SeqCst},
    time::Duration,
};

use depute_runtime::Spawn;
use depute_testkit::{Reply, ScriptedModel, assert_has};
use depute_types::{ModelErrorKind, Status};
use serde_json::json;

use crate::lab::{Lab, look, statuses, write};

#[tokio::test(start_paused = true)]
async fn after_its_turns_an_agent_gets_one_more_in_which_no_call_runs() {
    let last =
        Reply::text("Half done.").and_call("write_file", json!({"path": "late", "content": ""}));
    let mut lab = Lab::sequence([write("1"), write("2"), last]);
    lab.limits.max_turns = 2;
    lab.world.agent("greedy", "max_turns: 999");
    let report = lab.spawn("greedy", "go").await;
    assert_eq!(
        (report.status, report.answer.as_str()),
        (Status::TurnLimit, "Half done.")
    );
    assert_eq!(
        (json!(report.changed_files), lab.model.requests().len()),
        (json!(["1", "2"]), 3)
    );
    assert_has!(report.error.unwrap(), "--max-turns");
}

#[tokio::test(start_paused = true)]
async fn the_main_agent_has_no_limit_on_turns_or_time() {
    let mut lab = Lab::sequence([
        write("1"),
        write("2").after_ms(5000),
        write("3"),
        Reply::text("done"),
    ]);
    (lab.limits.max_turns, lab.limits.timeout) = (1, Duration::from_secs(1));
    assert_eq!(lab.run().await.status, Status::Completed);
}

#[tokio::test(start_paused = true)]
async fn a_child_that_times_out_is_a_result_and_time_queued_does_not_count() {
    let mut lab = Lab::scripted([
        (
            "go",
            vec![Reply::spawns("brief", ["slow", "quick"]), Reply::echo()],
        ),
        ("slow", vec![Reply::never()]),
        ("quick", vec![Reply::text("ok").after_ms(59_000)]),
    ]);
    lab.limits.max_parallel = 1;
    lab.world.agent("brief", "timeout: 60");
    let report = lab.run().await;
    assert_eq!(
        (report.status, statuses(&report)),
        (Status::Completed, vec![Status::Timeout, Status::Completed])
    );
}

#[tokio::test(start_paused = true)]
async fn an_empty_reply_is_asked_for_once_more() {
    for (second, status) in [("here", Status::Completed), ("", Status::Failed)] {
        let lab = Lab::sequence([Reply::text(" "), Reply::text(second)]);
        assert_eq!(
            (lab.run().await.status, lab.model.requests().len()),
            (status, 2)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_cut_off_reply_is_never_whole_and_its_calls_do_not_run() {
    let lab = Lab::sequence([
        write("a").cut_off(),
        Reply::text("Half").cut_off(),
        Reply::text("Whole"),
    ]);
    assert_eq!(lab.run().await.answer, "Whole");
    assert!(!lab.world.path("a").exists());

    let lab = Lab::sequence([Reply::text("Half").cut_off()]);
    assert_has!(lab.run().await.error.unwrap(), "cut off");
    assert_eq!(lab.model.requests().len(), 4);
}

#[tokio::test(start_paused = true)]
async fn a_loop_is_nudged_and_then_ended() {
    let lab = Lab::sequence([look(0)]);
    assert_eq!(lab.run().await.status, Status::Looping);
    let nudged = Vec::from_iter(
        lab.model
            .requests()
            .iter()
            .map(|it| it.text.contains("same calls three times")),
    );
    assert_eq!(nudged, [false, false, false, true, true]);
}

#[tokio::test(start_paused = true)]
async fn ten_windows_of_reading_complete_with_the_task_in_view() {
    // With the true window the summaries come ahead of time; with a wrong one, after the provider's error.
    for (told_window, overflows) in [(8000, false), (1_000_000, true)] {
        let reads = AtomicUsize::new(0);
        let mut lab = Lab::new(ScriptedModel::start(move |request| {
            match request.text.len() / 4 {
                8001.. => Reply::error(ModelErrorKind::Overflow),
                _ if request.asks_for_summary() => Reply::text("So far: nothing."),
                _ => match reads.fetch_add(1, SeqCst) {
                    next @ ..100 => {
                        Reply::call("read_file", json!({"path": next.to_string()})).thinking()
                    }
                    _ => Reply::text(request.task()),
                },
            }
        }));
        lab.set_window(told_window);
        lab.limits.max_turns = 200;
        (0..100)
            .for_each(|number| drop(lab.world.write(&number.to_string(), "words ".repeat(550))));
        assert_has!(
            lab.spawn("explore", "Find the needle.").await.answer,
            "Find the needle.",
            "So far: nothing."
        );
        assert_eq!(
            lab.model
                .requests()
                .iter()
                .any(|request| request.text.len() / 4 > 8000),
            overflows
        );
    }
}

#[tokio::test(start_paused = true)]
async fn corrections_are_bounded_and_a_bad_schema_sends_nothing() {
    let lab = Lab::sequence([Reply::text("{}")]);
    let (session, outside) = (lab.builder().build(), lab.world.write("other.json", "{}"));
    let mut spawn = Spawn::new("explore", "go");
    for bad in [
        json!({"type": "integre"}),
        json!({"$ref": format!("file://{outside}")}),
        json!([1]),
        json!({"requried": ["count"]}),
        json!({"name": "wrapped", "schema": {}}),
    ] {
        spawn.output_schema = Some(bad);
        assert_has!(session.spawn(&spawn).await.unwrap_err(), "output schema");
    }
    spawn.output_schema = Some(json!({"required": ["count"]}));
    let report = session.spawn(&spawn).await.unwrap();
    assert_eq!(
        (report.status, report.output, lab.model.requests().len()),
        (Status::Failed, None, 4)
    );
}

#[tokio::test(start_paused = true)]
async fn cancelling_ends_the_whole_tree_and_starts_nothing_that_was_queued() {
    let mut lab = Lab::scripted([
        (
            "go",
            vec![Reply::spawns("general", ["command", "request", "queued"])],
        ),
        (
            "command",
            vec![
                Reply::call("bash", json!({"command": "first", "ms": 9000}))
                    .and_call("bash", json!({"command": "second"})),
            ],
        ),
        ("request", vec![Reply::never()]),
    ]);
    lab.limits.max_parallel = 2;
    let report = lab.run_for(1000).await;
    assert_eq!(
        (report.status, statuses(&report)),
        (Status::Cancelled, vec![Status::Cancelled; 3])
    );
    assert_eq!(
        (
            lab.model.requests_for("queued").len(),
            lab.bash.began.lock().clone()
        ),
        (0, vec!["first".into()])
    );
}

#[tokio::test(start_paused = true)]
async fn a_tools_warning_survives_every_ending_in_the_report_and_the_record() {
    for (ms, timeout, ending) in [
        (1, 60, Status::Completed),
        (90_000, 5, Status::Timeout),
        (90_000, 60, Status::Cancelled),
    ] {
        let command = Reply::call(
            "bash",
            json!({"command": "x", "ms": ms, "warn": "a hook changed"}),
        );
        let mut lab = Lab::delegating("general", [command, Reply::text("done")]);
        lab.limits.timeout = Duration::from_secs(timeout);
        let report = lab.run_for(10_000).await;
        assert_eq!(statuses(&report), [ending]);
        for report in [
            &report,
            &report.children[0],
            &lab.recorded(),
            &lab.resume(None).await,
        ] {
            assert_eq!(report.warnings, ["a hook changed"], "{ending}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_write_that_waits_its_turn_when_the_run_ends_never_lands() {
    let lab = Lab::sequence([write("file"), Reply::text("done")]);
    let other_process = std::fs::File::open(&lab.world.project).unwrap();
    other_process.lock().unwrap();
    let cancel = async {
        while !lab
            .journal()
            .read("last")
            .is_ok_and(|it| it.root.open_calls == [depute_types::CallState::InFlight])
        {
            tokio::task::yield_now().await;
        }
        lab.cancel.cancel();
    };
    assert_eq!(tokio::join!(lab.run(), cancel).0.status, Status::Cancelled);
    drop(other_process);
    // The paused clock moves only once no thread has work.
    tokio::time::sleep(Duration::from_secs(1)).await;
    assert!(!lab.world.path("file").exists() && lab.recorded().changed_files.is_empty());
}
