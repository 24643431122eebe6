//! Runs that earlier releases recorded keep opening. `fixtures/stored/README.md` says what each fixture is.

use std::sync::Arc;

use depute_host::{Conversation, Opening, Response};
use depute_journal::{Journal, OtherProjects, Undo};
use depute_runtime::SessionBuilder;
use depute_testkit::{Reply, ScriptedModel, World, assert_has};
use depute_types::Status;
use parking_lot::Mutex;
use serde_json::json;

use crate::{host, project, world_with_stored_settings};

/// A recorded run and its project, restored into a scratch world.
struct Fixture {
    world: World,
    journal: Journal,
    id: String,
}

impl Fixture {
    fn open(name: &str) -> Self {
        let world = world_with_stored_settings();
        world.restore_fixture(&format!("{name}/project"), ".");
        world.restore_fixture(&format!("{name}/runs"), "~/.local/state/depute/runs");
        let id = host(&world).journal("/project".into()).ids()[0].to_string();
        Self {
            journal: project(&world)
                .journal()
                .other_projects(OtherProjects::Adopt),
            world,
            id,
        }
    }

    fn session(&self, model: &ScriptedModel) -> SessionBuilder {
        project(&self.world)
            .session()
            .models(Arc::new(model.clone()))
            .limits(Default::default())
    }

    /// Undoes the run, and asserts that the project is as it was before it.
    fn assert_undo_restores_project(&self) {
        assert_eq!(self.journal.undo(&self.id).unwrap().left, []);
        assert_eq!(self.world.read("notes.txt"), "one\n");
        assert_eq!(self.world.project.read_dir().unwrap().count(), 1);
    }
}

#[test]
fn a_finished_run_is_undone() {
    Fixture::open("finished").assert_undo_restores_project();
}

#[test]
fn a_finished_run_opens() {
    let run = Fixture::open("finished");
    let record = run.journal.read(&run.id).unwrap();
    let report = record.root.report();
    assert_eq!(report.status, Status::Completed);
    assert_eq!(report.answer, "It says two now.");
    assert_eq!(report.usage.tokens(), 660);
    assert_has!(record.diffs().unwrap()[1].diff, "-one\n+two\n");
}

#[tokio::test]
async fn a_finished_run_takes_a_follow_up_and_is_undone() {
    let run = Fixture::open("finished");
    // The agent made this file, so it may replace it unread.
    let rewrite = Reply::call(
        "write_file",
        json!({"path": "new/summary.txt", "content": "Longer"}),
    );
    let model = ScriptedModel::sequence(vec![rewrite, Reply::echo()]);
    let (record, recorder) = run.journal.reopen(&run.id).unwrap();
    let report = run
        .session(&model)
        .resume(record.root, recorder, Some("More"))
        .unwrap()
        .finish()
        .await;
    assert_eq!(report.answer, "Wrote 6 bytes to new/summary.txt.");
    assert_eq!(model.last().turn(), 4);
    run.assert_undo_restores_project();
}

#[tokio::test]
async fn an_interrupted_run_resumes_within_its_restrictions_and_is_undone() {
    let run = Fixture::open("interrupted");
    assert_eq!(
        run.journal.read(&run.id).unwrap().root.own.status,
        Status::Interrupted
    );
    let calls = Reply::call(
        "write_file",
        json!({"path": "docs/manual.md", "content": "Final"}),
    )
    .and_call("write_file", json!({"path": "elsewhere", "content": ""}))
    .and_call("read_file", json!({"path": "notes.txt"}))
    .and_call("bash", json!({"command": "true"}));
    let model = ScriptedModel::scripted([
        ("Share", vec![Reply::echo()]),
        ("Write", vec![Reply::never(), calls, Reply::echo()]),
    ]);
    let (record, recorder) = run.journal.reopen(&run.id).unwrap();
    assert_eq!(
        record.root.children[1].brief.all_restrictions().max_turns(),
        Some(9)
    );
    let report = run
        .session(&model)
        .resume(record.root, recorder, None)
        .unwrap()
        .finish()
        .await;

    assert_has!(
        report.children[1].answer,
        "Wrote 5 bytes",
        "`write_paths` are",
        "says to ask",
        "`bash` is not available"
    );
    assert_eq!(report.status, Status::Completed);
    assert_eq!(report.children[0].answer, "Changed.");
    assert_eq!(model.requests().len(), 3);
    run.assert_undo_restores_project();
}

#[tokio::test]
async fn a_batch_resumes_with_the_rows_that_are_left_and_is_undone() {
    let run = Fixture::open("batch");
    for expected in [json!([[2, null], [3, 7], [4, null]]), json!([])] {
        let model = ScriptedModel::sequence(vec![Reply::text("ok")]);
        let rows = Arc::new(Mutex::new(Vec::new()));
        let printed = rows.clone();
        let (record, recorder) = run.journal.reopen(&run.id).unwrap();
        let batch = run
            .session(&model)
            .resume_batch(record.root, recorder)
            .unwrap();
        let summary = batch
            .start_delivering(move |row, _| {
                printed.lock().push((row.line, row.id.clone()));
                Box::pin(async { true })
            })
            .finish()
            .await;
        rows.lock().sort_by_key(|(line, _)| *line);
        assert_eq!(summary.status, Status::Completed);
        assert_eq!(json!(*rows.lock()), expected);
    }
    run.assert_undo_restores_project();
}

#[tokio::test]
async fn a_format_3_run_with_commands_resumes_and_is_undone_and_redone() {
    let run = Fixture::open("format-3/commands");
    let log = run.world.read("log.txt");
    let (record, recorder) = run.journal.reopen(&run.id).unwrap();
    let changed: Vec<_> = record.root.report().changed_files.into_iter().collect();
    assert_eq!(
        changed,
        ["log.txt", "new/gone.txt", "notes.txt", "old/gone.txt"]
    );
    assert_has!(record.diffs().unwrap()[0].diff, "+more");

    let append = Reply::call("bash", json!({"command": "echo four > notes.txt"}));
    let model = ScriptedModel::sequence(vec![append, Reply::text("ok")]);
    let report = run
        .session(&model)
        .resume(record.root, recorder, Some("More"))
        .unwrap()
        .finish()
        .await;
    assert_eq!(report.status, Status::Completed);

    let all = Undo {
        all: true,
        ..Undo::default()
    };
    assert_eq!(run.journal.undo_with(&run.id, all).unwrap().left, []);
    assert_eq!(run.world.read("notes.txt"), "one\n");
    assert_eq!(run.world.read("old/gone.txt"), "gone\n");
    assert_eq!(run.world.read("log.txt") + "more\n", log);
    assert!(!run.world.path("new").exists());

    assert_eq!(run.journal.redo(&run.id).unwrap().left, []);
    assert_eq!(run.world.read("notes.txt"), "four\n");
    assert_eq!(run.world.read("log.txt"), log);
}

#[tokio::test]
async fn a_format_3_kept_change_is_applied_and_undone() {
    let run = Fixture::open("format-3/kept");
    let (record, recorder) = run.journal.reopen(&run.id).unwrap();
    let applying = project(&run.world)
        .session()
        .apply(record.root, recorder, None, false)
        .unwrap();
    assert_eq!(applying.finish().await.status, Status::Completed);
    assert_eq!(run.world.read("notes.txt"), "two\n");
    run.assert_undo_restores_project();
}

#[tokio::test]
async fn a_format_3_kept_change_is_in_the_copy_of_a_follow_up() {
    let run = Fixture::open("format-3/kept");
    let show = Reply::call("bash", json!({"command": "cat notes.txt"}));
    let model = ScriptedModel::sequence(vec![show, Reply::echo()]);
    let (record, recorder) = run.journal.reopen(&run.id).unwrap();
    let child = record.root.children[0].own.id.clone();
    let follow_up = run
        .session(&model)
        .resume_child(&record.root, recorder, &child, Some("More"))
        .unwrap();
    assert_eq!(follow_up.finish().await.answer.trim(), "two");
}

#[tokio::test]
async fn a_format_3_chat_resumes_and_is_undone() {
    let run = Fixture::open("format-3/chat");
    let model = ScriptedModel::sequence(vec![Reply::text("Still here.")]);
    let models = Arc::new(model.clone());
    let opening = Opening::default().session(move |session| session.models(models.clone()));
    let mut chat =
        Conversation::resume(project(&run.world), opening, &run.id, OtherProjects::Adopt).unwrap();
    let Response::Turn(turn) = chat.take("Well?").unwrap() else {
        unreachable!("a prompt starts a turn")
    };
    let report = turn.finish().await;
    assert_eq!(report.answer, "Still here.");
    assert_eq!(report.children.len(), 1);
    assert_has!(
        model.last().user_texts().concat(),
        "Try",
        "undone in these files (1): tried.txt",
        "Edit"
    );
    drop(chat);
    run.assert_undo_restores_project();
}

#[test]
fn an_undo_that_format_3_recorded_is_redone() {
    let run = Fixture::open("format-3/chat");
    assert_eq!(run.journal.redo(&run.id).unwrap().restored, ["tried.txt"]);
    assert_eq!(run.world.read("tried.txt"), "tried\n");
}
