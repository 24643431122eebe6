//! What a resumed workflow pays for.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use depute_testkit::{Reply, ScriptedModel, assert_has};
use depute_types::Status;
use serde_json::json;

use super::{FILE, lab, model};
use crate::lab::{Lab, write};

#[tokio::test]
async fn only_the_calls_that_an_edit_has_changed_are_paid_for() {
    let lab = lab();
    lab.workflow("await agent('a', { label: 'x', effort: 'low' }); await bash('one'); await agent('b'); await agent('c'); throw 1;").await;
    lab.save(
        "return [await agent('c'), await agent('new'), await bash('two'), await bash('one'),
            await agent('b', { effort: 'low' }), await agent('a', { effort: 'low', label: 'renamed' })].length;",
    );
    let report = lab.rerun().await;
    assert_eq!(
        (report.status, report.usage.output_tokens),
        (Status::Completed, 50)
    );
    assert_eq!(lab.tasks(), ["a", "b", "c", "new", "b"]);
    assert_eq!(*lab.bash.began.lock(), ["one", "two"]);
    assert_eq!(lab.recorded(), report);

    // Without its file, the script runs as it last did.
    std::fs::remove_file(lab.world.path(FILE)).unwrap();
    assert_eq!(
        (lab.rerun().await.output, lab.tasks().len()),
        (Some(json!(6)), 5)
    );
}

#[tokio::test]
async fn a_failed_command_is_tried_again_unless_a_later_call_builds_on_it() {
    let lab = lab();
    lab.workflow("await bash('exit 1'); throw (await bash('exit 2')).code;")
        .await;
    lab.rerun().await;
    assert_eq!(*lab.bash.began.lock(), ["exit 1", "exit 2", "exit 2"]);

    lab.save("await bash('exit 1'); await bash('exit 2'); await bash('exit 3');");
    lab.rerun().await;
    lab.rerun().await;
    assert_eq!(lab.bash.began.lock()[3..], ["exit 2", "exit 3"]);
}

#[tokio::test]
async fn identical_calls_get_their_results_one_each() {
    let count = AtomicUsize::new(0);
    let lab = Lab::new(ScriptedModel::start(move |_| {
        Reply::text(count.fetch_add(1, SeqCst).to_string())
    }));
    let asking = |times| {
        format!(
            "const all = []; while (all.length < {times}) all.push(await agent('vote')); return all;"
        )
    };
    lab.workflow(&asking(2)).await;
    lab.save(&asking(3));
    assert_eq!(lab.rerun().await.output, Some(json!(["0", "1", "2"])));
}

#[tokio::test]
async fn results_come_in_their_first_order_so_that_later_prompts_stay_the_same() {
    let lab = lab();
    let body = "const arrived = [];
        await pipeline(['slow one', 'two', 'slow three', 'four'], async (task) => arrived.push(await agent(task), budget.spent()));
        return agent(`say ${arrived}`);";
    let first = lab.workflow(body).await;
    assert_eq!(
        (lab.rerun().await.answer, lab.tasks().len()),
        (first.answer, 5)
    );
}

#[tokio::test]
async fn a_child_that_was_half_done_goes_on_and_so_does_one_whose_provider_failed() {
    static IS_MENDED: AtomicBool = AtomicBool::new(false);
    let mut lab = Lab::new(ScriptedModel::start(|request| {
        match (request.task(), request.turn()) {
            ("half", 0) => write("file"),
            ("half", _) if !IS_MENDED.load(SeqCst) => Reply::never(),
            ("half" | "fail" | "hang", _) if IS_MENDED.load(SeqCst) => Reply::text("done"),
            _ => model(request),
        }
    }));
    let body = "const half = agent('half'); const failed = await agent('fail');
        return [failed, await agent('hang'), await half];";
    let run = lab.begin_workflow(lab.with_engine(), body);
    assert_eq!(lab.cancel_when_hung(run).await.status, Status::Cancelled);

    IS_MENDED.store(true, SeqCst);
    let report = lab.rerun().await;
    assert_eq!(
        (report.output, report.children.len()),
        (Some(json!(["done", "done", "done"])), 3)
    );
    let first_turns = lab
        .model
        .requests_for("half")
        .iter()
        .filter(|request| request.turn() == 0)
        .count();
    assert_eq!(first_turns, 1);
}

#[tokio::test]
async fn one_undo_takes_all_back_and_a_resume_then_does_that_work_again() {
    let lab = lab();
    lab.workflow(
        "await agent('look'); await parallel([() => agent('write a'), () => agent('write b')]);",
    )
    .await;
    let undone = lab.journal().undo("last").unwrap();
    assert_eq!(undone.reverted, ["a", "b"]);

    for _ in 0..2 {
        assert_eq!(lab.rerun().await.status, Status::Completed);
        assert!(lab.world.path("a").exists() && lab.world.path("b").exists());
        assert_eq!(lab.tasks().len(), 9);
    }
}

#[tokio::test]
async fn a_workflow_takes_no_prompt_and_a_broken_edit_leaves_its_record_alone() {
    let lab = lab();
    let report = lab.workflow("return agent('a');").await;
    let refusal = |prompt| {
        let (record, recorder) = lab.journal().reopen("last").unwrap();
        lab.with_engine()
            .resume(record.root, recorder, prompt)
            .err()
            .unwrap()
    };
    assert_has!(refusal(Some("more")), "takes no prompt");
    lab.save("return (;");
    assert_has!(refusal(None), "job.js:2");
    assert_eq!(lab.recorded(), report);
}

#[tokio::test]
async fn timers_and_throws_keep_their_place_among_the_results() {
    for arriving in [
        "async () => { await new Promise((wake) => setTimeout(wake, 1)); arrived.push('timer'); }",
        "() => agent('x', { agentType: 'nobody' }).catch(() => arrived.push('throw'))",
    ] {
        let lab = lab();
        let body = format!(
            "const arrived = [];
            await parallel([async () => arrived.push(await agent('slow one')), {arriving}]);
            return agent(`say ${{arrived}}`);"
        );
        let first = lab.workflow(&body).await;
        for _ in 0..2 {
            assert_eq!(lab.rerun().await.answer, first.answer);
        }
        assert_eq!(lab.tasks().len(), 2);
    }
}

#[tokio::test]
async fn a_failure_that_the_script_has_itself_retried_stays_a_failure() {
    let lab = Lab::sequence([
        Reply::http(400, "no"),
        Reply::text("plan"),
        Reply::text("built"),
    ]);
    lab.workflow("return agent(await agent('plan') ?? await agent('plan'));")
        .await;
    assert_eq!(lab.rerun().await.answer, "built");
    assert_eq!(lab.tasks().len(), 3);
}

#[tokio::test]
async fn the_checks_that_followed_an_undone_edit_are_made_again() {
    let lab = lab();
    lab.workflow(
        "await bash('before'); await agent('write a'); await bash('after'); await agent('review');",
    )
    .await;
    lab.journal().undo("last").unwrap();
    lab.rerun().await;
    assert_eq!(*lab.bash.began.lock(), ["before", "after", "after"]);
    assert_eq!(lab.model.requests_for("review").len(), 2);
}

#[tokio::test]
async fn a_loop_on_the_budget_still_ends_after_a_resume_without_a_limit() {
    let mut lab = lab();
    lab.limits.max_tokens = Some(1000.try_into().unwrap());
    lab.workflow("for (let n = 0; n < 9 && budget.remaining() > 700; n++) await agent(`a${n}`);")
        .await;
    lab.limits.max_tokens = None;
    lab.rerun().await;
    assert_eq!(lab.tasks(), ["a0", "a1", "a2"]);
}

#[tokio::test]
async fn a_call_that_starts_no_agent_uses_no_spawn() {
    let mut lab = lab();
    lab.limits.max_spawns = Some(1);
    let report = lab
        .workflow("await agent('x', { agentType: 'nobody' }).catch(() => {}); return agent('a');")
        .await;
    assert_eq!(report.answer, "A");
}

#[tokio::test]
async fn a_persons_workflow_that_threw_runs_again_when_the_main_run_is_resumed() {
    let lab = lab();
    lab.save("await agent('a'); throw 1;");
    let session = lab.with_engine().build();
    let run = session.start(session.plan_main(None, None).unwrap(), "/job");
    assert_eq!(lab.finish(run.unwrap()).await.status, Status::Failed);

    lab.save("return agent('a');");
    assert_eq!(lab.rerun().await.answer, "A");
    assert_eq!(lab.tasks(), ["a"]);
}
