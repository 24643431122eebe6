use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::SeqCst},
};

use depute_testkit::{Reply, ScriptedModel, assert_has};
use depute_types::{Model, ModelError, ModelErrorKind, ModelSource, ModelSpec, Status};
use serde_json::json;

use crate::lab::{self, Lab, look, statuses, write};

#[tokio::test(start_paused = true)]
async fn a_follow_up_keeps_the_history_and_the_restrictions() {
    let lab = Lab::scripted([
        (
            "go",
            vec![
                Reply::text("First.").thinking(),
                Reply::spawns("general", ["child"]),
                Reply::echo(),
            ],
        ),
        ("child", vec![write("file"), Reply::echo()]),
    ]);
    lab.finish(lab::main(&lab.builder().read_only(true).build()))
        .await;
    assert_eq!(
        (
            lab.resume(None).await.answer.as_str(),
            lab.model.requests().len()
        ),
        ("First.", 1)
    );
    assert_has!(
        lab.resume(Some("And then?")).await.answer,
        "`write_file` is not available"
    );
    assert_eq!(lab.model.requests()[1].user_texts(), ["go", "And then?"]);
}

#[tokio::test(start_paused = true)]
async fn a_follow_up_that_does_not_complete_has_no_answer() {
    for ending in [Reply::error(ModelErrorKind::Rejected), Reply::never()] {
        let mut lab = Lab::sequence([Reply::text("First."), ending]);
        lab.run().await;
        let follow_up = lab.resumed(lab.builder(), Some("More"));
        for report in [lab.finish_within(follow_up, 1000).await, lab.recorded()] {
            assert_eq!((report.answer.as_str(), report.error.is_some()), ("", true));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_in_flight_is_reported_and_its_tool_looks_round_if_nobody_saw_it_end() {
    for is_killed in [false, true] {
        let command = |name: &str, ms: u64| json!({"command": name, "ms": ms});
        let calls = Reply::call("bash", command("first", 1))
            .and_call("bash", command("second", 9000))
            .and_call("bash", command("third", 1));
        let mut lab = Lab::scripted([("go", vec![calls, Reply::echo()])]);
        if is_killed {
            tokio::time::timeout(std::time::Duration::from_secs(1), lab.run())
                .await
                .unwrap_err();
        } else {
            lab.run_for(1000).await;
        }
        assert_has!(
            lab.resume(None).await.answer,
            "ran\nThis call was interrupted",
            "repeat it.\nran"
        );
        assert_eq!(*lab.bash.began.lock(), ["first", "second", "third"]);
        assert_eq!(*lab.bash.recovered.lock(), usize::from(is_killed));
    }
}

/// One child runs out of quota at its second turn. The parent's second turn is `parent`, until the quota is back.
fn out_of_quota(parent: Reply) -> (Lab, Arc<AtomicBool>) {
    let is_back = Arc::new(AtomicBool::new(false));
    let quota = is_back.clone();
    let lab = Lab::new(ScriptedModel::start(move |request| {
        match (request.task(), request.turn(), quota.load(SeqCst)) {
            ("go", 0, _) => look(0)
                .and_call("spawn_agent", json!({"agent": "general", "task": "empty"}))
                .and_call("spawn_agent", json!({"agent": "general", "task": "child"})),
            ("go", 1, false) => parent.clone(),
            ("empty", ..) => Reply::text(""),
            ("child", 0, _) => write("file"),
            (.., false) => Reply::error(ModelErrorKind::Quota),
            ("child", ..) => Reply::text("At last."),
            _ => Reply::text(String::from_iter(
                request.results().iter().map(|result| result.text.as_str()),
            )),
        }
    }));
    (lab, is_back)
}

#[tokio::test(start_paused = true)]
async fn a_child_that_its_provider_stopped_goes_on() {
    let (lab, is_back) = out_of_quota(Reply::error(ModelErrorKind::Quota));
    assert_eq!(statuses(&lab.run().await), [Status::Failed; 2]);
    assert_eq!(lab.resume(None).await.status, Status::Failed);
    is_back.store(true, SeqCst);

    let report = lab.resume(None).await;
    assert_eq!(
        (report.status, statuses(&report)),
        (Status::Completed, vec![Status::Failed, Status::Completed])
    );
    assert_has!(
        report.answer,
        "nothing, twice",
        "At last.\n\n[status: completed; changed files (1): file]"
    );
    assert_eq!(
        Vec::from_iter(lab.model.requests_for("child").iter().map(|it| it.turn())),
        [0, 1, 1, 1]
    );
    assert_eq!(
        (lab.model.requests_for("empty").len(), lab.recorded()),
        (2, report)
    );
}

#[tokio::test(start_paused = true)]
async fn it_stays_failed_once_its_parent_has_acted_on_that() {
    let (lab, is_back) = out_of_quota(look(1));
    lab.run().await;
    is_back.store(true, SeqCst);
    let report = lab.resume(None).await;
    assert_eq!(
        (report.status, statuses(&report)),
        (Status::Completed, vec![Status::Failed; 2])
    );
    assert_eq!(lab.model.requests_for("child").len(), 2);
}

struct NoKeyForHaiku(ScriptedModel);

impl ModelSource for NoKeyForHaiku {
    fn open(&self, spec: &ModelSpec) -> Result<Box<dyn Model>, ModelError> {
        match spec.model.id().contains("haiku") {
            true => Err(ModelError::new(ModelErrorKind::Credentials, "set a key")),
            false => self.0.open(spec),
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_resume_that_stops_again_keeps_its_child() {
    let mut lab = Lab::delegating("explore", [look(0), Reply::text("done").after_ms(5000)]);
    lab.run_for(1000).await;
    let keyless = lab
        .builder()
        .models(Arc::new(NoKeyForHaiku(lab.model.clone())));
    let report = lab.finish(lab.resumed(keyless, None)).await;
    assert_eq!(
        (report.error.unwrap().as_str(), report.children.len()),
        ("set a key", 1)
    );
    assert_has!(lab.resume(None).await.answer, "done");
}

#[tokio::test(start_paused = true)]
async fn a_prompt_drops_the_pending_calls_of_parent_and_child_even_if_it_is_heard_only_later() {
    for is_heard_at_once in [true, false] {
        let late =
            |reply: Reply, path| reply.and_call("write_file", json!({"path": path, "content": ""}));
        let stalls = Reply::call("bash", json!({"command": "x", "ms": 9000}));
        let mut lab = Lab::scripted([
            (
                "go",
                vec![
                    Reply::spawns("general", ["child"]),
                    Reply::text("Understood."),
                ],
            ),
            ("child", vec![late(stalls, "unwanted"), Reply::echo()]),
        ]);
        lab.run_for(1000).await;
        let mut prompt = Some("Don't write that");
        if !is_heard_at_once {
            let (record, recorder) = lab.journal().reopen("last").unwrap();
            recorder
                .record(
                    &record.root.own.id,
                    depute_types::Step::Resumed(prompt.take()),
                )
                .unwrap();
        }
        assert_eq!(lab.resume(prompt).await.answer, "Understood.");
        assert!(!lab.world.path("unwanted").exists());
        let sent = lab.model.last();
        assert_eq!(sent.user_texts().last(), Some(&"Don't write that"));
        assert_has!(
            sent.text,
            "a new message follows",
            lab.recorded().children[0].id.as_str()
        );
    }
}

#[tokio::test(start_paused = true)]
async fn after_an_undo_each_agent_is_told_which_of_its_files_went_back() {
    let stalls = Reply::call("bash", json!({"command": "x", "ms": 9000}))
        .and_call("write_file", json!({"path": "late", "content": ""}));
    let mut lab = Lab::scripted([
        (
            "go",
            vec![
                write("parents"),
                Reply::spawns("general", ["child"]),
                Reply::text("done"),
            ],
        ),
        ("child", vec![write("childs"), stalls, Reply::echo()]),
    ]);
    lab.run_for(1000).await;
    lab.journal().undo("last").unwrap();
    lab.resume(None).await;

    let child = lab.model.requests_for("child").pop().unwrap();
    assert_has!(child.user_texts()[1], "undone in these files (1): childs.");
    assert_has!(child.last_results()[1].text, "not run");
    assert_has!(
        lab.model.last().user_texts()[1],
        "undone in these files (2): childs, parents."
    );
    lab.resume(Some("More")).await;
    assert_eq!(lab.model.last().user_texts()[2..], ["More"]);
}

#[tokio::test(start_paused = true)]
async fn pages_that_were_read_before_a_stop_still_add_up() {
    let page = |offset: u32| {
        Reply::call(
            "read_file",
            json!({"path": "file", "offset": offset, "limit": 1}),
        )
    };
    let lab = Lab::scripted([(
        "go",
        vec![
            page(1),
            Reply::text("First."),
            write("file"),
            page(2),
            write("file"),
            Reply::text("done"),
        ],
    )]);
    lab.world.write("file", "one\ntwo\n");
    lab.run().await;
    lab.resume(Some("More")).await;
    let refused = Vec::from_iter(
        lab.model
            .last()
            .results()
            .iter()
            .map(|result| result.is_error),
    );
    assert_eq!(
        (refused, lab.world.read("file").as_str()),
        (vec![false, true, false, false], "x")
    );
}

#[tokio::test(start_paused = true)]
async fn a_failed_child_that_cannot_go_on_stays_a_result() {
    let (lab, is_back) = out_of_quota(Reply::error(ModelErrorKind::Quota));
    lab.run().await;
    is_back.store(true, SeqCst);
    let keyless = lab
        .builder()
        .models(Arc::new(NoKeyForHaiku(lab.model.clone())));
    assert_has!(
        lab.finish(lab.resumed(keyless, None)).await.answer,
        "[status: failed; scripted: Quota"
    );
}

#[tokio::test(start_paused = true)]
async fn an_answer_from_before_an_undo_comes_with_a_warning() {
    let lab = Lab::sequence([write("file"), Reply::text("Wrote it.")]);
    lab.run().await;
    lab.journal().undo("last").unwrap();
    assert_has!(lab.resume(None).await.warnings[0], "undone");
}
