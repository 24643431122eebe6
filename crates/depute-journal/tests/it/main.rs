#![allow(missing_docs, clippy::unwrap_used)]

mod commands;
mod history;
mod scene;
mod stack;

use std::{fs, os::unix::fs::PermissionsExt, sync::Arc};

use depute_journal::{Journal, JournalError, OtherProjects};
use depute_testkit::{World, assert_has};
use depute_types::{
    AssistantMessage, Brief, Content, Edit, FileChange, KeptChange, Message, News, Recorder,
    RecorderSource, RunId, Status, Step, ToolCall, ToolError, ToolResult,
};

const LOG: &str = "~/runs/run/journal.jsonl";

fn begun(world: &World) -> (Journal, Arc<dyn Recorder>, RunId) {
    let (journal, id) = (
        Journal::new(world.path("~/runs"), &world.project),
        RunId::new("run"),
    );
    let recorder = journal.begin(&id).unwrap();
    recorder
        .record(
            &id,
            Step::Started(&Brief::new("main", "Task", "a/b".parse().unwrap())),
        )
        .unwrap();
    (journal, recorder, id)
}

fn change(world: &World, recorder: &dyn Recorder, new: &str) {
    let old = world.read("file");
    let change = FileChange::new("file".into(), Some((old.as_bytes(), 0o644)), new.as_bytes());
    recorder
        .record(&RunId::new("run"), Step::Writing(change))
        .unwrap();
    world.write("file", new);
}

fn stored(world: &World) -> Vec<fs::Metadata> {
    fs::read_dir(world.path("~/runs/run"))
        .unwrap()
        .map(|file| file.unwrap().metadata().unwrap())
        .collect()
}

/// Records a whole call that writes `path`, and writes it unless the call `fails`.
fn call(world: &World, recorder: &dyn Recorder, path: &str, new: &str, fails: bool) {
    let (id, call) = (RunId::new("run"), ToolCall::new("1", "write_file", "{}"));
    let old = fs::read(world.path(path)).ok();
    let outcome = if fails {
        Err(ToolError::new("no space"))
    } else {
        Ok("Wrote it.".into())
    };
    for step in [
        Step::Replied(&AssistantMessage::new("", vec![call.clone()])),
        Step::Calling(0),
        Step::Writing(FileChange::new(
            path.into(),
            old.as_deref().map(|old| (old, 0o644)),
            new.as_bytes(),
        )),
        Step::Called(0, &ToolResult::new(&call, outcome)),
    ] {
        recorder.record(&id, step).unwrap();
    }
    if !fails {
        world.write(path, new);
    }
}

#[test]
fn a_stored_run_of_format_one_opens_whole() {
    let journal = Journal::new(
        concat!(env!("CARGO_MANIFEST_DIR"), "/../../fixtures/runs"),
        "/project",
    );
    let record = journal.read("last").unwrap();
    let report = record.root.report();
    assert_eq!(
        (
            report.status,
            report.children[0].agent.as_str(),
            report.usage.tokens()
        ),
        (Status::Completed, "general", 550)
    );
    assert_eq!(
        [&record.root, &record.root.children[0]].map(|agent| agent.messages.len()),
        [4, 6]
    );
    assert!(
        matches!(&*record.root.messages[1], Message::Assistant(reply) if reply.opaque.is_some())
    );
    assert_eq!(
        record.diffs().unwrap()[0].diff,
        "--- a/notes.txt\n+++ b/notes.txt\n@@ -1 +1 @@\n-one\n+two\n"
    );
}

#[test]
fn a_torn_last_line_is_dropped_and_other_damage_is_named() {
    let world = World::new();
    let (journal, recorder, id) = begun(&world);
    drop(recorder);
    let whole = world.read(LOG);
    world.write(
        LOG,
        format!(
            "{whole}{{\"run\":\"run\",\"at\":1,\"type\":\"told\",\"text\":\"a long way from its end"
        ),
    );
    journal
        .reopen("run")
        .unwrap()
        .1
        .record(&id, Step::Told("Next"))
        .unwrap();
    let agent = journal.read("run").unwrap().root;
    assert_eq!(
        (agent.messages.len(), agent.own.status),
        (2, Status::Interrupted)
    );

    world.write(LOG, world.read(LOG).replace("started", "?"));
    assert_has!(
        journal.read("run").unwrap_err(),
        "journal.jsonl:2: the record is damaged"
    );
    let upgrade = "{\"run\":\"run\",\"at\":1,\"type\":\"upgraded\",\"format\":5}\n";
    for newer in [
        whole.replace("\"format\":4", "\"format\":5"),
        whole.clone() + upgrade,
    ] {
        world.write(LOG, newer);
        assert_has!(
            journal.read("last").unwrap_err(),
            "format 5",
            "newer Depute"
        );
    }
    assert!(matches!(
        journal.read("../runs/run"),
        Err(JournalError::Unknown(_))
    ));
}

#[test]
fn a_record_is_private_and_grows_with_the_edits_not_with_the_file() {
    let world = World::new();
    let (journal, recorder, _) = begun(&world);
    let text = |number: u32| format!("{0}{number}{0}", "x".repeat(50_000));
    world.write("file", text(0));
    (1..=50).for_each(|number| change(&world, &*recorder, &text(number)));
    let files = stored(&world);
    assert!(files.iter().map(fs::Metadata::len).sum::<u64>() < 130_000);
    assert!(
        files
            .iter()
            .chain([&world.path("~/runs").metadata().unwrap()])
            .all(|it| it.permissions().mode() & 0o077 == 0)
    );

    assert!(matches!(journal.undo("run"), Err(JournalError::Busy(_))));
    drop(recorder);
    assert_eq!(
        [
            journal.undo("run").unwrap().reverted.len(),
            journal.undo("run").unwrap().left.len()
        ],
        [1, 0]
    );
    assert_eq!(world.read("file"), text(0));
}

#[test]
fn undo_never_steps_back_over_someone_elses_change() {
    let world = World::new();
    let (journal, recorder, _) = begun(&world);
    world.write("file", "original");
    change(&world, &*recorder, "first edit");
    world.write("file", "the user's");
    change(&world, &*recorder, "second edit");
    drop(recorder);
    assert_has!(
        journal.undo("run").unwrap().left[0].reason,
        "during the run"
    );
    assert_eq!(world.read("file"), "the user's");
}

#[test]
fn undo_tells_a_write_that_was_taken_back_from_one_that_never_happened() {
    for (landed, expected) in [(true, "first edit"), (false, "original")] {
        let world = World::new();
        let (journal, recorder, id) = begun(&world);
        world.write("file", "original");
        change(&world, &*recorder, "first edit");
        let call = ToolCall::new("1", "edit_file", "{}");
        recorder
            .record(
                &id,
                Step::Replied(&AssistantMessage::new("", vec![call.clone()])),
            )
            .unwrap();
        recorder.record(&id, Step::Calling(0)).unwrap();
        change(&world, &*recorder, "second edit");
        if landed {
            recorder
                .record(
                    &id,
                    Step::Called(0, &ToolResult::new(&call, Ok("Edited.".into()))),
                )
                .unwrap();
        }
        drop(recorder);
        world.write("file", "first edit");
        assert_eq!(journal.undo("run").unwrap().left.len(), usize::from(landed));
        assert_eq!(world.read("file"), expected);
    }
}

#[test]
fn undo_keeps_a_mode_that_was_set_afterwards() {
    let world = World::new();
    let (journal, recorder, _) = begun(&world);
    let path = world.write("file", "original");
    change(&world, &*recorder, "edit");
    drop(recorder);
    fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
    journal.undo("run").unwrap();
    assert_eq!(world.read("file"), "original");
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn changes_by_others_between_edits_cost_their_own_size_wherever_they_fall() {
    for separator in ["\n", ","] {
        let world = World::new();
        let (journal, recorder, _) = begun(&world);
        let body =
            String::from_iter((0..10_000).map(|number| format!("part {number:04}{separator}")));
        let text = |ends: u32, middle: u32| format!("{ends}{body}<{middle}>{body}{ends}");
        for round in 1..=20 {
            world.write("file", text(round, round - 1));
            change(&world, &*recorder, &text(round, round));
        }
        drop(recorder);
        assert!(stored(&world).iter().map(fs::Metadata::len).sum::<u64>() < 500_000);
        assert_has!(
            journal.read("run").unwrap().diffs().unwrap()[0].diff,
            "<0>",
            "<20>"
        );
        journal.undo("run").unwrap();
        assert_eq!(world.read("file"), text(20, 19));
    }
}

#[test]
fn a_write_that_failed_or_was_cut_short_is_no_change() {
    let world = World::new();
    let (journal, recorder, id) = begun(&world);
    world.write("file", "one\n");
    call(&world, &*recorder, "never", "text", true);
    call(&world, &*recorder, "file", "two\n", false);
    call(&world, &*recorder, "file", "three\n", true);
    recorder
        .record(
            &id,
            Step::Writing(FileChange::new("cut-short".into(), None, b"text")),
        )
        .unwrap();
    drop(recorder);
    world.write("never", "the user's");

    let record = journal.read("run").unwrap();
    assert_eq!(Vec::from_iter(record.root.report().changed_files), ["file"]);
    let diffs = Vec::from_iter(record.diffs().unwrap().into_iter().map(|it| it.diff));
    assert_eq!(diffs, ["--- a/file\n+++ b/file\n@@ -1 +1 @@\n-one\n+two\n"]);
    assert_eq!(
        (
            journal.undo("run").unwrap().left,
            world.read("file").as_str()
        ),
        (vec![], "one\n")
    );
}

#[test]
fn a_reopened_run_has_news_of_each_undo_until_it_replies() {
    let world = World::new();
    let (journal, recorder, _) = begun(&world);
    ["a", "b"]
        .into_iter()
        .for_each(|path| call(&world, &*recorder, path, "text", false));
    drop(recorder);
    let news = || journal.reopen("run").unwrap().0.root.news;
    assert_eq!(news(), []);
    world.write("b", "the user's");
    for _ in 0..2 {
        journal.undo("run").unwrap();
        assert_eq!(
            [news(), news()],
            [(); 2].map(|()| [News::Reverted(vec!["a".into()])])
        );
        call(
            &world,
            &*journal.reopen("run").unwrap().1,
            "a",
            "text",
            false,
        );
        assert_eq!(news(), []);
    }
}

#[test]
fn a_run_that_went_on_in_a_copy_is_undone_in_each_folder_by_itself() {
    let (world, copy) = (World::new(), World::new());
    let (journal, recorder, _) = begun(&world);
    world.write("file", "original");
    call(&world, &*recorder, "file", "first", false);
    drop(recorder);
    copy.write("file", "first");
    let there = Journal::new(world.path("~/runs"), &copy.project);
    assert_eq!(
        (there.ids().len(), there.read("run").unwrap().project),
        (0, world.project.clone())
    );

    // Taking it over, as a resume does before it is refused, moves nothing.
    there
        .clone()
        .other_projects(OtherProjects::Adopt)
        .reopen("run")
        .unwrap();
    assert_eq!(there.ids(), []);
    let (record, recorder) = there
        .clone()
        .other_projects(OtherProjects::Adopt)
        .reopen("run")
        .unwrap();
    assert_eq!(record.root.news, [News::Moved(copy.project.clone())]);
    ["second", "third"]
        .into_iter()
        .for_each(|text| call(&copy, &*recorder, "file", text, false));
    drop(recorder);
    assert_eq!(journal.undo("last").unwrap().left, []);
    assert_eq!(
        [world.read("file"), copy.read("file")],
        ["original", "third"]
    );
    assert_eq!(there.undo("last").unwrap().left, []);
    assert_eq!(copy.read("file"), "original");
}

#[test]
fn only_an_undo_is_news_to_a_run_whose_commands_may_have_taken_a_file_back() {
    let (world, copy) = (World::new(), World::new());
    let (journal, recorder, id) = begun(&world);
    ["scratch", "kept"]
        .into_iter()
        .for_each(|path| call(&world, &*recorder, path, "text", false));
    let command = AssistantMessage::new("", vec![ToolCall::new("2", "bash", "{}")]);
    recorder.record(&id, Step::Replied(&command)).unwrap();
    recorder.record(&id, Step::Calling(0)).unwrap();
    fs::remove_file(world.path("scratch")).unwrap();
    drop(recorder);
    copy.write("kept", "text");
    Journal::new(world.path("~/runs"), &copy.project)
        .other_projects(OtherProjects::Adopt)
        .undo("run")
        .unwrap();
    assert_eq!(journal.reopen("run").unwrap().0.root.news, []);

    journal.undo("run").unwrap();
    world.write("kept", "the user's");
    assert_eq!(
        journal.reopen("run").unwrap().0.root.news,
        [News::Reverted(vec!["kept".into()])]
    );
}

#[test]
fn undo_in_a_renamed_project_leaves_alone_what_was_changed_afterwards() {
    let (world, renamed) = (World::new(), World::new());
    let (_, recorder, _) = begun(&world);
    ["first", "second"]
        .into_iter()
        .for_each(|text| call(&world, &*recorder, "file", text, false));
    drop(recorder);
    renamed.write("file", "first");
    let undone = Journal::new(world.path("~/runs"), &renamed.project)
        .other_projects(OtherProjects::Adopt)
        .undo("run")
        .unwrap();
    assert_eq!(
        (undone.left.len(), renamed.read("file").as_str()),
        (1, "first")
    );
}

#[test]
fn a_read_of_format_one_counts_only_if_it_showed_the_whole_file() {
    let stored = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../fixtures/runs/tqn8vbwusjlg/journal.jsonl"
    );
    let until_the_read = String::from_iter(
        fs::read_to_string(stored)
            .unwrap()
            .split_inclusive('\n')
            .take(9),
    );
    for (result, known) in [
        (r#""one\n""#, 1),
        (r#""one\n[Lines 1-1 of 9. Read on with offset=2.]""#, 0),
    ] {
        let world = World::new();
        world.write(
            "runs/tqn8vbwusjlg/journal.jsonl",
            until_the_read.replace(r#""one\n""#, result),
        );
        let record = Journal::new(world.path("runs"), "/project")
            .read("last")
            .unwrap();
        assert_eq!(record.root.children[0].seen.len(), known);
    }
}

fn file(text: &str) -> Option<Content> {
    Some((text.into(), 0o644).into())
}

#[test]
fn half_a_merge_is_taken_back_when_its_run_is_reopened() {
    let world = World::new();
    let (journal, recorder, id) = begun(&world);
    let edits = [
        ("done", Some("old")),
        ("made/new", None),
        ("not-yet", Some("old")),
    ]
    .map(|(path, old)| {
        let mut edit = Edit::new(path, old.and_then(file), file("new"));
        edit.folders = usize::from(old.is_none());
        edit
    });
    let kept = KeptChange {
        edits: edits.to_vec(),
        ..KeptChange::default()
    };
    [Step::Copied, Step::Kept(&kept), Step::Merging(&edits)]
        .into_iter()
        .for_each(|step| recorder.record(&id, step).unwrap());
    drop(recorder);
    for (path, text) in [("done", "new"), ("made/new", "new"), ("not-yet", "old")] {
        std::fs::set_permissions(
            world.write(path, text),
            std::fs::Permissions::from_mode(0o644),
        )
        .unwrap();
    }
    let agent = journal.reopen("run").unwrap().0.root;
    assert!(agent.is_in_copy && agent.own.changed_files.is_empty() && agent.kept == kept);
    assert!(
        world.read("done") == "old"
            && world.read("not-yet") == "old"
            && !world.path("made").exists()
    );
}

#[test]
fn another_projects_run_can_be_refused_before_it_is_touched() {
    let world = World::new();
    world.write("file", "old");
    change(&world, &*begun(&world).1, "new");
    let other =
        Journal::new(world.path("~/runs"), &world.home).other_projects(OtherProjects::Refuse);
    assert!(
        matches!(other.undo("run"), Err(JournalError::Elsewhere(project)) if project == world.project)
    );
    assert!(matches!(
        other.reopen("run"),
        Err(JournalError::Elsewhere(_))
    ));
    assert_eq!(world.read("file"), "new");
}
