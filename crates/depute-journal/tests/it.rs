#![allow(missing_docs, clippy::unwrap_used)]

use std::{fs, os::unix::fs::PermissionsExt, sync::Arc};

use depute_journal::{Journal, JournalError};
use depute_testkit::{World, assert_has};
use depute_types::{
    AssistantMessage, Brief, FileChange, Message, Recorder, RecorderSource, RunId, Status, Step, ToolCall,
    ToolResult,
};

const LOG: &str = "~/runs/run/journal.jsonl";

fn begun(world: &World) -> (Journal, Arc<dyn Recorder>, RunId) {
    let (journal, id) = (Journal::new(world.path("~/runs"), &world.project), RunId::new("run"));
    let recorder = journal.begin(&id).unwrap();
    recorder.record(&id, Step::Started(&Brief::new("main", "Task", "a/b".parse().unwrap()))).unwrap();
    (journal, recorder, id)
}

fn change(world: &World, recorder: &dyn Recorder, new: &str) {
    let old = world.read("file");
    let change = FileChange::new("file".into(), Some((old.as_bytes(), 0o644)), new.as_bytes());
    recorder.record(&RunId::new("run"), Step::Writing(change)).unwrap();
    world.write("file", new);
}

#[test]
fn a_stored_run_of_format_one_opens_whole() {
    let journal = Journal::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../fixtures/runs"), "/project");
    let record = journal.read("last").unwrap();
    let report = record.root.report();
    assert_eq!(
        (report.status, report.children[0].agent.as_str(), report.usage.tokens()),
        (Status::Completed, "general", 550)
    );
    assert_eq!([&record.root, &record.root.children[0]].map(|agent| agent.messages.len()), [4, 6]);
    assert!(matches!(&*record.root.messages[1], Message::Assistant(reply) if reply.opaque.is_some()));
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
        format!("{whole}{{\"run\":\"run\",\"at\":1,\"type\":\"told\",\"text\":\"a long way from its end"),
    );
    journal.reopen("run").unwrap().1.record(&id, Step::Told("Next")).unwrap();
    let agent = journal.read("run").unwrap().root;
    assert_eq!((agent.messages.len(), agent.own.status), (2, Status::Interrupted));

    world.write(LOG, world.read(LOG).replace("started", "?"));
    assert_has!(journal.read("run").unwrap_err(), "journal.jsonl:2: the record is damaged");
    world.write(LOG, whole.replace("\"format\":1", "\"format\":2"));
    assert_has!(journal.read("last").unwrap_err(), "format 2", "newer Depute");
    assert!(matches!(journal.read("../runs/run"), Err(JournalError::Unknown(_))));
}

#[test]
fn a_record_is_private_and_grows_with_the_edits_not_with_the_file() {
    let world = World::new();
    let (journal, recorder, _) = begun(&world);
    let text = |number: u32| format!("{0}{number}{0}", "x".repeat(50_000));
    world.write("file", text(0));
    (1..=50).for_each(|number| change(&world, &*recorder, &text(number)));
    let files = Vec::from_iter(
        fs::read_dir(world.path("~/runs/run")).unwrap().map(|file| file.unwrap().metadata().unwrap()),
    );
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
        [journal.undo("run").unwrap().reverted.len(), journal.undo("run").unwrap().left.len()],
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
    assert_has!(journal.undo("run").unwrap().left[0].reason, "during the run");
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
        recorder.record(&id, Step::Replied(&AssistantMessage::new("", vec![call.clone()]))).unwrap();
        recorder.record(&id, Step::Calling(0)).unwrap();
        change(&world, &*recorder, "second edit");
        if landed {
            recorder.record(&id, Step::Called(0, &ToolResult::new(&call, Ok("Edited.".into())))).unwrap();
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
