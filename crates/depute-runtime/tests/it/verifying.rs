//! Commands that must pass before an answer counts, and what the record says of an agent's calls.

use std::sync::atomic::Ordering::SeqCst;

use depute_testkit::{Reply, assert_has};
use depute_types::{Report, Status, Verification};
use serde_json::json;

use crate::lab::{self, Lab, bash};

fn verification(passed: bool, attempts: u32) -> Option<Verification> {
    Some(Verification {
        command: "pytest".into(),
        passed,
        attempts,
    })
}

async fn run_verified(lab: &Lab, failures: usize) -> Report {
    lab.bash.failures.store(failures, SeqCst);
    let session = lab.builder().auto_approve(false).verify("pytest").build();
    lab.finish(lab::main(&session)).await
}

#[tokio::test(start_paused = true)]
async fn a_failure_goes_back_to_the_agent_with_its_output() {
    let lab = Lab::sequence([Reply::text("Done.")]);
    let report = run_verified(&lab, 1).await;
    assert_eq!(report.status, Status::Completed);
    assert_eq!(report.verification, verification(true, 2));
    assert_has!(
        lab.model.last().user_texts()[1],
        "`pytest` failed",
        "2 tests failed"
    );
    assert_eq!(lab.recorded(), report);
}

#[tokio::test(start_paused = true)]
async fn after_three_attempts_the_agent_has_failed() {
    let lab = Lab::sequence([Reply::text("Done.")]);
    let report = run_verified(&lab, 9).await;
    assert_eq!(report.status, Status::Failed);
    assert_eq!(report.verification, verification(false, 3));
    assert_eq!(lab.model.requests().len(), 3);
    assert_eq!(lab.recorded(), report);
}

#[tokio::test(start_paused = true)]
async fn a_resume_is_verified_too_without_being_told() {
    let lab = Lab::sequence([Reply::text("Done.")]);
    run_verified(&lab, 3).await;
    assert_eq!(lab.resume(None).await.verification, verification(true, 1));
    assert_eq!(lab.bash.began.lock().len(), 4);
}

#[tokio::test(start_paused = true)]
async fn the_users_command_skips_a_child_that_shares_the_project() {
    let lab = Lab::delegating("general", [Reply::text("Done.")]);
    let report = run_verified(&lab, 0).await;
    assert_eq!(report.children[0].verification, None);
    assert_eq!(*lab.bash.began.lock(), ["pytest"]);
}

#[tokio::test(start_paused = true)]
async fn a_files_command_runs_though_the_agent_has_no_bash() {
    let lab = Lab::delegating("fixer", [Reply::text("Done.")]);
    lab.world
        .agent("fixer", "tools: [edit_file]\nverify: pytest");
    let report = lab.run().await;
    assert_eq!(report.children[0].verification, verification(true, 1));
    assert_has!(
        report.answer,
        "[Made no calls; the verification `pytest` passed after 1 attempt]"
    );
}

#[tokio::test(start_paused = true)]
async fn a_files_command_needs_approval_and_a_denial_fails_the_agent() {
    let lab = Lab::delegating("fixer", [Reply::text("Done.")]);
    lab.world.agent("fixer", "verify: pytest");
    let report = lab
        .finish(lab::main(&lab.builder().auto_approve(false).build()))
        .await;
    assert!(lab.bash.began.lock().is_empty());
    assert_eq!(report.children[0].status, Status::Failed);
    assert_has!(report.answer, "could not run", "nobody to ask");
}

#[tokio::test(start_paused = true)]
async fn a_result_says_how_the_childs_calls_went() {
    let calls = bash("make test")
        .and_call("bash", json!({"command": "rm -r src"}))
        .and_call("glob", json!({"pattern": "*"}));
    let lab = Lab::delegating("careful", [calls, Reply::text("All tests pass.")]);
    lab.world.agent("careful", "disallowedTools: Bash(rm *)");
    lab.bash.failures.store(1, SeqCst);
    let report = lab.run().await;
    assert_has!(
        report.answer,
        "[Made 3 calls; 1 failed; 1 denied; failed commands: `make test`]"
    );
    assert_eq!(
        json!(report.children[0].activity),
        json!({"calls": 3, "failed": 1, "denied": 1})
    );
    assert_eq!(lab.recorded(), report);
}

#[tokio::test(start_paused = true)]
async fn a_denial_for_want_of_a_person_is_a_warning() {
    let lab = Lab::sequence([bash("make"), Reply::text("Done.")]);
    let report = lab
        .finish(lab::main(&lab.builder().auto_approve(false).build()))
        .await;
    assert_has!(
        report.warnings.concat(),
        "denied, since nobody could be asked"
    );
}
