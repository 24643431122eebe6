use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Duration,
};

use depute_runtime::Spawn;
use depute_testkit::{Reply, ScriptedModel, assert_has};
use depute_types::{Event, EventKind, Status, ThinkingLevel};

use crate::lab::{Lab, look, statuses};

#[tokio::test(start_paused = true)]
async fn endless_children_stop_at_the_budget_and_a_higher_one_pays_for_nothing_twice() {
    let may_stop = Arc::new(AtomicBool::new(false));
    let stops = may_stop.clone();
    let mut lab = Lab::new(ScriptedModel::start(move |request| {
        match (request.task(), request.turn()) {
            ("go", 0) => Reply::spawns("explore", ["quick"; 4].into_iter().chain(["endless"; 64])),
            ("go", _) => Reply::echo(),
            ("quick", _) => Reply::text("Found it."),
            _ if stops.load(SeqCst) => Reply::text("At last."),
            (_, turn) => look(turn).usage(400, 0, 4000).after_ms(10),
        }
    }));
    lab.limits.max_tokens = 500_000.try_into().ok();
    let stopped = lab.run().await;
    assert_eq!(
        (stopped.status, &statuses(&stopped)[..4]),
        (Status::Budget, &[Status::Completed; 4][..])
    );
    assert!((500_000..=504_400).contains(&stopped.usage.tokens()) && lab.model.peak() >= 20);
    assert_eq!(
        lab.model.requests_for("endless")[0].body["max_tokens"],
        8192
    );

    let sent = lab.model.requests().len();
    assert_eq!(
        (lab.resume(None).await.status, lab.model.requests().len()),
        (Status::Budget, sent)
    );

    may_stop.store(true, SeqCst);
    lab.limits.max_tokens = 2_000_000.try_into().ok();
    let report = lab.resume(None).await;
    assert_eq!(
        (&report.id, report.answer.matches("completed").count()),
        (&stopped.id, 68)
    );
    assert_eq!(
        (
            lab.model.requests_for("quick").len(),
            lab.model.requests().len()
        ),
        (4, sent + 65)
    );
    assert_eq!(report.usage.tokens(), lab.recorded().usage.tokens());
}

#[tokio::test(start_paused = true)]
async fn a_cost_limit_binds_and_needs_a_price() {
    // Each request costs one cent.
    let mut lab = Lab::new(ScriptedModel::start(|it| {
        look(it.turn()).usage(1000, 0, 800)
    }));
    lab.limits.max_cost = Some(0.035);
    assert_eq!(
        (lab.run().await.status, lab.model.requests().len()),
        (Status::Budget, 4)
    );
    let unpriced = lab
        .builder()
        .session_model("anthropic/unpriced".parse().unwrap())
        .build();
    assert_has!(unpriced.run("go").await.unwrap_err(), "price isn't known");
}

#[tokio::test(start_paused = true)]
async fn the_allowance_adds_thinking_doubles_after_a_cut_off_and_fits_the_window() {
    let mut lab = Lab::sequence([Reply::text("Half").cut_off(), Reply::text("Whole")]);
    lab.limits.max_tokens = 99_999.try_into().ok();
    let mut spawn = Spawn::new("explore", "go");
    spawn.thinking_level = Some(ThinkingLevel::Low);
    lab.builder().build().spawn(&spawn).await.unwrap();
    let allowed = Vec::from_iter(
        lab.model
            .requests()
            .iter()
            .map(|it| it.body["max_tokens"].clone()),
    );
    assert_eq!(allowed, [8192 + 2048, 16_384 + 2048]);

    lab.set_window(4000);
    lab.spawn("explore", "go").await;
    assert!(lab.model.last().body["max_tokens"].as_u64().unwrap() < 4000);
}

#[tokio::test(start_paused = true)]
async fn a_stated_charge_binds_a_model_whatever_its_listed_price() {
    let run = async |model: &str, charge: Option<f64>, budget| {
        let billed = |reply: Reply| {
            charge
                .into_iter()
                .fold(reply.usage(1000, 0, 2000).after_ms(10), Reply::charged)
        };
        let mut lab = Lab::scripted([
            (
                "go",
                vec![
                    billed(Reply::spawns("explore", ["child"; 8])),
                    billed(Reply::text("Done")),
                ],
            ),
            ("child", vec![billed(Reply::text("Hi"))]),
        ]);
        lab.limits.max_cost = Some(budget);
        let session = lab.builder().session_model(model.parse().unwrap()).build();
        (lab.finish(crate::lab::main(&session)).await, lab)
    };
    for model in ["openrouter/new/model", "openrouter/openai/gpt-6-luna"] {
        let (report, _) = run(model, Some(0.5), 1.5).await;
        assert_eq!(
            (report.status, report.usage.cost_usd),
            (Status::Budget, Some(1.5))
        );
        let (report, lab) = run(model, Some(0.5), 100.0).await;
        assert_eq!(
            (report.usage.cost_usd, lab.recorded().usage.cost_usd),
            (Some(5.0), Some(5.0))
        );
        assert_eq!(lab.model.peak(), 8);
    }
    assert_has!(
        run("openrouter/new/model", None, 1.0)
            .await
            .0
            .error
            .unwrap(),
        "can't bind"
    );
}

/// It costs one cent an attempt.
fn for_a_cent(reply: Reply) -> Reply {
    reply.usage(1000, 0, 800)
}

#[tokio::test(start_paused = true)]
async fn failed_attempts_count_in_the_report_the_events_and_the_record() {
    let lab = Lab::sequence([for_a_cent(Reply::text("Whole")).after_failures(2)]);
    let report = lab.run().await;
    assert_eq!(
        (report.status, report.usage.input_tokens),
        (Status::Completed, 3000)
    );
    assert_eq!(lab.recorded().usage, report.usage);
    let usages = lab
        .take_events()
        .into_iter()
        .filter(|event| matches!(event.kind, EventKind::Usage { .. }));
    assert_eq!(
        Vec::from_iter(usages.map(|event| matches!(
            event.kind,
            EventKind::Usage {
                unanswered: true,
                ..
            }
        ))),
        [true, true, false]
    );
}

#[tokio::test(start_paused = true)]
async fn failed_attempts_spend_the_budget_which_stops_retries_and_a_resume() {
    let mut lab = Lab::sequence([for_a_cent(Reply::text("Whole")).after_failures(5)]);
    lab.limits.max_cost = Some(0.015);
    for report in [lab.run().await, lab.resume(None).await] {
        assert_eq!(
            (report.status, report.usage.cost_usd),
            (Status::Budget, Some(0.02))
        );
    }
    let is_request = |event: &Event| matches!(event.kind, EventKind::Request { .. });
    assert_eq!(lab.take_events().into_iter().filter(is_request).count(), 2);
}

#[tokio::test(start_paused = true)]
async fn children_that_retry_side_by_side_overshoot_by_one_attempt_at_most() {
    let mut lab = Lab::scripted([
        (
            "go",
            vec![Reply::spawns("explore", ["child"; 8]).usage(1, 0, 1)],
        ),
        (
            "child",
            vec![Reply::text("Hi").usage(100, 0, 8000).after_failures(7)],
        ),
    ]);
    lab.limits.max_tokens = 100_000.try_into().ok();
    let report = lab.run().await;
    assert_eq!(report.status, Status::Budget);
    assert!((100_000..=108_100).contains(&report.usage.tokens()) && lab.model.peak() > 1);
}

#[tokio::test(start_paused = true)]
async fn a_failed_attempt_of_unknown_cost_is_not_retried_under_a_cost_limit() {
    let mut lab = Lab::sequence([for_a_cent(Reply::text("Whole")).after_failures(5)]);
    lab.limits.max_cost = Some(1.0);
    let session = lab
        .builder()
        .session_model("openrouter/new/model".parse().unwrap())
        .build();
    let report = lab.finish(crate::lab::main(&session)).await;
    assert_eq!(report.usage.input_tokens, 1000);
    assert_has!(report.error.unwrap(), "can't bind");
}

#[tokio::test(start_paused = true)]
async fn an_attempt_counts_though_it_is_cancelled_or_timed_out() {
    for (seconds, status) in [(60, Status::Cancelled), (1, Status::Timeout)] {
        let mut lab = Lab::sequence([for_a_cent(Reply::text("Half")).endless("")]);
        lab.limits.timeout = Duration::from_secs(seconds);
        let run = crate::lab::spawn(&lab.builder().build(), "general", "go");
        for report in [lab.finish_within(run, 5000).await, lab.recorded()] {
            assert_eq!((report.status, report.usage.tokens()), (status, 1800));
        }
    }
}

#[test]
fn a_run_that_is_dropped_outside_its_runtime_records_its_attempt() {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .start_paused(true)
        .build()
        .unwrap();
    let lab = Lab::sequence([for_a_cent(Reply::text("Half")).endless("")]);
    let mut run = Box::pin(lab.run());
    runtime.block_on(async {
        tokio::time::timeout(Duration::from_secs(1), &mut run)
            .await
            .unwrap_err()
    });
    drop(run);
    assert_eq!(lab.recorded().usage.cost_usd, Some(0.01));
}

#[tokio::test(start_paused = true)]
async fn a_child_whose_last_attempt_was_billed_is_still_one_that_its_provider_stopped() {
    let lab = Lab::delegating("explore", [for_a_cent(Reply::text("Half")).failed()]);
    lab.run().await;
    let child = lab.journal().read("last").unwrap().root.children.remove(0);
    assert_eq!(
        (child.stopped_by_provider, child.own.usage.input_tokens),
        (true, 1000)
    );
}
