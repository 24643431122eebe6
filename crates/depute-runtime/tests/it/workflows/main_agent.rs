//! `run_workflow`, and `/NAME`.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use depute_runtime::{Run, SessionBuilder};
use depute_testkit::{Reply, ScriptedModel, assert_has};
use depute_types::Status;
use serde_json::json;

use super::{lab, model, script};
use crate::lab::{Lab, ids_in};

fn prompt(builder: SessionBuilder, text: &str) -> Run {
    let session = builder.build();
    session
        .start(session.plan_main(None, None).unwrap(), text)
        .unwrap()
}

#[tokio::test]
async fn only_the_returned_value_enters_the_main_agents_history() {
    let lab = lab();
    lab.save("const long = await agent(args.word); return { length: long.length };");
    let task = format!(
        "call {}",
        json!({"name": "job", "args": {"word": "details"}})
    );
    let report = lab.finish(prompt(lab.with_engine(), &task)).await;
    assert_has!(report.answer, "{\"length\":7}", "status: completed");
    assert_eq!(report.children[0].children[0].answer, "DETAILS");
    assert_eq!(lab.recorded(), report);

    let last = lab.model.last();
    assert_has!(last.system, "- job: Does a job.");
    assert!(!last.text.contains("DETAILS"));
}

#[tokio::test]
async fn the_tool_needs_an_engine_and_obeys_the_rules_and_the_limit_on_spawns() {
    let mut lab = lab();
    assert!(
        !lab.finish(prompt(lab.builder(), "tools"))
            .await
            .answer
            .contains("run_workflow")
    );
    lab.rerun_with("tools").await;
    assert!(!lab.model.last().tool_names().contains(&"run_workflow"));

    let task = format!(
        "call {}",
        json!({"script": script("await agent('a'); await agent('b');")})
    );
    let denying = lab
        .with_engine()
        .deny_for_good("Workflow".parse().unwrap(), "a test");
    let report = lab.finish(prompt(denying, &task)).await;
    assert_has!(report.answer, "run_workflow was denied");
    assert!(report.warnings.is_empty());

    lab.limits.max_spawns = Some(1);
    assert_has!(
        lab.finish(prompt(lab.with_engine(), &task)).await.answer,
        "line 2",
        "1 spawns"
    );
}

impl Lab {
    async fn rerun_with(&self, prompt: &str) {
        self.finish(self.resumed(self.with_engine(), Some(prompt)))
            .await;
    }
}

#[tokio::test]
async fn a_model_mends_its_script_without_paying_again() {
    let lab = Lab::new(ScriptedModel::start(|request| {
        match (request.task(), request.turn()) {
            ("go", 0) => Reply::call(
                "run_workflow",
                json!({"script": script("await agent(args); oops();"), "args": "a"}),
            ),
            ("go", 1) => Reply::call(
                "run_workflow",
                json!({"script": script("return agent(args);"), "resume": ids_in(request)[0]}),
            ),
            _ => model(request),
        }
    }));
    let report = lab.finish(prompt(lab.with_engine(), "go")).await;
    assert_has!(lab.model.last().results()[0].text, "line 2", "oops");
    assert!(report.answer.starts_with("A\n"), "{}", report.answer);
    assert_eq!(lab.tasks(), ["go", "a", "go", "go"]);
    assert_eq!(lab.recorded(), report);
}

#[tokio::test]
async fn a_resume_of_the_main_agent_goes_on_with_its_workflow() {
    static IS_MENDED: AtomicBool = AtomicBool::new(false);
    for task in ["call {\"name\": \"job\", \"args\": \"12\"}", "/job 12"] {
        IS_MENDED.store(false, SeqCst);
        let mut lab = Lab::new(ScriptedModel::start(|request| match request.task() {
            "hang" if IS_MENDED.load(SeqCst) => Reply::text("done"),
            _ => model(request),
        }));
        lab.save("return `${typeof args} ${await agent('a')} ${await agent('hang')}`;");
        let run = prompt(lab.with_engine(), task);
        assert_eq!(lab.cancel_when_hung(run).await.status, Status::Cancelled);

        IS_MENDED.store(true, SeqCst);
        let report = lab.rerun().await;
        assert_has!(report.answer, "string A done");
        assert_eq!(
            (report.children.len(), lab.model.requests_for("a").len()),
            (1, 1)
        );
    }
}
