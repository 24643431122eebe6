use std::time::Duration;

use depute_runtime::Spawn;
use depute_testkit::{Reply, ScriptedModel, assert_has};
use depute_types::Status;
use serde_json::json;

use crate::lab::{self, Lab, bash, look, write};

fn is_untouched(lab: &Lab) -> bool {
    lab.world
        .project
        .read_dir()
        .unwrap()
        .all(|entry| entry.unwrap().file_name() == ".bricks")
        && lab.bash.began.lock().is_empty()
}

fn disobedient() -> Reply {
    write("written").and_call("bash", json!({"command": "touch touched"}))
}

#[tokio::test(start_paused = true)]
async fn a_disobedient_explore_changes_nothing_even_under_yes() {
    let calls = disobedient().and_call(
        "spawn_agent",
        json!({"agent": "general", "task": "grandchild"}),
    );
    let lab = Lab::delegating("explore", [calls, Reply::echo()]);
    for report in [lab.run().await, lab.spawn("explore", "child").await] {
        assert_eq!(report.answer.matches("is not available to you").count(), 3);
    }
    assert!(is_untouched(&lab) && lab.model.requests_for("grandchild").is_empty());
}

#[tokio::test(start_paused = true)]
async fn read_only_binds_the_parent_and_every_child_whichever_session_planned_or_runs_it() {
    for (planned, started) in [(true, true), (false, true), (true, false)] {
        let lab = Lab::scripted([
            (
                "go",
                vec![
                    disobedient(),
                    Reply::spawns("general", ["child"]),
                    Reply::echo(),
                ],
            ),
            ("child", vec![disobedient(), Reply::echo()]),
        ]);
        let plan = lab
            .builder()
            .read_only(planned)
            .build()
            .plan_main(None, None)
            .unwrap();
        lab.finish(
            lab.builder()
                .read_only(started)
                .build()
                .start(plan, "go")
                .unwrap(),
        )
        .await;
        assert!(is_untouched(&lab), "{planned} {started}");
        assert_eq!(
            lab.model.last().tool_names(),
            ["read_file", "glob", "grep", "git", "stop", "spawn_agent"]
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_plan_from_a_laxer_session_gets_this_ones_approvals_confinement_and_limits() {
    let mut lab = Lab::new(ScriptedModel::start(|request| {
        match (request.task(), request.turn()) {
            ("run", 0) => bash("make"),
            ("run", _) => Reply::echo(),
            ("hang", _) => Reply::never(),
            (_, turn) => look(turn),
        }
    }));
    lab.world.agent("docs", "write_paths: [docs]");
    let plan = lab.builder().build().plan(&Spawn::new("docs", "")).unwrap();
    (lab.limits.max_turns, lab.limits.timeout) = (2, Duration::from_secs(5));
    let run = async |builder: depute_runtime::SessionBuilder, task| {
        builder
            .build()
            .start(plan.clone(), task)
            .unwrap()
            .finish()
            .await
    };

    assert_has!(
        run(lab.builder().auto_approve(false), "run").await.answer,
        "nobody to ask"
    );
    assert_has!(
        run(lab.builder().commands_confined(false), "run")
            .await
            .answer,
        "not available"
    );
    assert_has!(run(lab.builder(), "hang").await.error.unwrap(), "after 5 s");
    assert_eq!(
        (
            run(lab.builder(), "look").await.status,
            lab.model.requests_for("look").len()
        ),
        (Status::TurnLimit, 3)
    );
    assert!(is_untouched(&lab));
}

#[tokio::test(start_paused = true)]
async fn every_restriction_outlasts_a_resume_and_the_file_that_gave_it() {
    let calls = write("outside")
        .and_call("bash", json!({"command": "x"}))
        .and_call("grep", json!({"pattern": "x"}));
    let lab = Lab::scripted([(
        "go",
        vec![Reply::text("First."), calls, look(1), Reply::echo()],
    )]);
    let file = lab.world.agent(
        "bound",
        "write_paths: [docs]\ndisallowedTools: 'ba*'\npermission: {grep: ask}\nmax_turns: 2\ntimeout: 7",
    );
    lab.finish(lab::spawn(&lab.builder().build(), "bound", "go"))
        .await;
    std::fs::remove_file(file).unwrap();

    assert_eq!(lab.resume(Some("More")).await.status, Status::TurnLimit);
    assert_has!(
        lab.model.last().text,
        "`write_paths` are [`docs`]",
        "`bash` is not available",
        "the agent's file says to ask"
    );
    assert_eq!(
        lab.journal()
            .read("last")
            .unwrap()
            .root
            .brief
            .all_restrictions()
            .timeout(),
        Some(Duration::from_secs(7))
    );
}

#[tokio::test(start_paused = true)]
async fn a_read_opens_no_file_to_a_write_in_the_same_reply() {
    let both = Reply::call("read_file", json!({"path": "file"}))
        .and_call("write_file", json!({"path": "file", "content": "blind"}));
    let lab = Lab::sequence([both, write("file"), Reply::text("done")]);
    lab.world.write("file", "text");
    lab.run().await;
    assert_eq!(
        Vec::from_iter(lab.model.last().results().iter().map(|it| it.is_error)),
        [false, true, false]
    );
}
