//! The record on the disk: its formats, its size, and what happens if it is damaged.

use std::{fs, os::unix::fs::PermissionsExt};

use depute_journal::{Journal, JournalError};
use depute_testkit::{World, assert_has};
use depute_types::{Message, Status, Step};

use crate::{scene::journal, scripted::ScriptedRun};

const LOG: &str = "~/runs/run/journal.jsonl";
const STORED_RUNS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../fixtures/runs");

/// A project with a run that has only begun.
fn with_empty_run() -> World {
    let world = World::new();
    ScriptedRun::begin(&world);
    world
}

fn recorded_files(world: &World) -> Vec<fs::Metadata> {
    let entries = fs::read_dir(world.path("~/runs/run")).unwrap();
    entries
        .map(|entry| entry.unwrap().metadata().unwrap())
        .collect()
}

fn recorded_bytes(world: &World) -> u64 {
    recorded_files(world).iter().map(fs::Metadata::len).sum()
}

#[test]
fn a_stored_run_of_format_one_opens_whole() {
    let record = Journal::new(STORED_RUNS, "/project").read("last").unwrap();
    let report = record.root.report();
    assert_eq!(report.status, Status::Completed);
    assert_eq!(report.children[0].agent.as_str(), "general");
    assert_eq!(report.usage.tokens(), 550);
    assert_eq!(record.root.messages.len(), 4);
    assert_eq!(record.root.children[0].messages.len(), 6);
    assert!(
        matches!(&*record.root.messages[1], Message::Assistant(reply) if reply.opaque.is_some())
    );
    assert_eq!(
        record.diffs().unwrap()[0].diff,
        "--- a/notes.txt\n+++ b/notes.txt\n@@ -1 +1 @@\n-one\n+two\n"
    );
}

#[test]
fn a_read_of_format_one_counts_only_if_it_showed_the_whole_file() {
    let stored = fs::read_to_string(format!("{STORED_RUNS}/tqn8vbwusjlg/journal.jsonl")).unwrap();
    let until_the_read: String = stored.split_inclusive('\n').take(9).collect();
    let whole_file = r#""one\n""#;
    let first_line = r#""one\n[Lines 1-1 of 9. Read on with offset=2.]""#;
    for (result, files_seen) in [(whole_file, 1), (first_line, 0)] {
        let world = World::new();
        world.write(
            "~/runs/tqn8vbwusjlg/journal.jsonl",
            until_the_read.replace(whole_file, result),
        );
        let record = Journal::new(world.path("~/runs"), "/project")
            .read("last")
            .unwrap();
        assert_eq!(record.root.children[0].seen.len(), files_seen);
    }
}

#[test]
fn an_incomplete_last_line_is_dropped() {
    let world = with_empty_run();
    let incomplete = r#"{"run":"run","at":1,"type":"told","text":"a long way from its end"#;
    world.write(LOG, world.read(LOG) + incomplete);
    ScriptedRun::reopen(&world, &journal(&world)).record(Step::Told("Next"));
    let agent = journal(&world).read("run").unwrap().root;
    assert_eq!(agent.messages.len(), 2);
    assert_eq!(agent.own.status, Status::Interrupted);
}

#[test]
fn a_damaged_line_before_the_last_is_named() {
    let world = World::new();
    ScriptedRun::begin(&world).record(Step::Told("Next"));
    world.write(LOG, world.read(LOG).replace("started", "?"));
    assert_has!(
        journal(&world).read("run").unwrap_err(),
        "journal.jsonl:2: the record is damaged"
    );
}

#[test]
fn a_record_of_a_newer_format_is_refused() {
    let world = with_empty_run();
    let record = world.read(LOG);
    let begun_by_newer = record.replace(r#""format":4"#, r#""format":5"#);
    let upgraded_by_newer = record + r#"{"run":"run","at":1,"type":"upgraded","format":5}"# + "\n";
    for newer in [begun_by_newer, upgraded_by_newer] {
        world.write(LOG, newer);
        assert_has!(
            journal(&world).read("last").unwrap_err(),
            "format 5",
            "newer Depute"
        );
    }
}

#[test]
fn a_path_is_not_a_runs_id() {
    let world = with_empty_run();
    assert!(matches!(
        journal(&world).read("../runs/run"),
        Err(JournalError::Unknown(_))
    ));
}

#[test]
fn only_its_owner_can_read_a_record() {
    let world = World::new();
    world.write("file", "old");
    ScriptedRun::begin(&world).write("file", "new");
    let mut stored = recorded_files(&world);
    stored.push(world.path("~/runs").metadata().unwrap());
    for metadata in stored {
        assert_eq!(metadata.permissions().mode() & 0o077, 0);
    }
}

#[test]
fn a_record_grows_with_the_edits_and_not_with_the_file() {
    let world = World::new();
    let text = |number: u32| format!("{0}{number}{0}", "x".repeat(50_000));
    world.write("file", text(0));
    let run = ScriptedRun::begin(&world);
    for number in 1..=50 {
        run.write("file", &text(number));
    }
    drop(run);
    assert!(recorded_bytes(&world) < 130_000);
    assert_eq!(journal(&world).undo("run").unwrap().reverted, ["file"]);
    assert_eq!(world.read("file"), text(0));
}

#[test]
fn changes_by_others_between_edits_cost_their_own_size_wherever_they_fall() {
    for separator in ["\n", ","] {
        let world = World::new();
        let body: String = (0..10_000)
            .map(|number| format!("part {number:04}{separator}"))
            .collect();
        let text = |ends: u32, middle: u32| format!("{ends}{body}<{middle}>{body}{ends}");
        let run = ScriptedRun::begin(&world);
        for round in 1..=20 {
            world.write("file", text(round, round - 1));
            run.write("file", &text(round, round));
        }
        drop(run);
        assert!(recorded_bytes(&world) < 500_000);

        let journal = journal(&world);
        assert_has!(
            journal.read("run").unwrap().diffs().unwrap()[0].diff,
            "<0>",
            "<20>"
        );
        journal.undo("run").unwrap();
        assert_eq!(world.read("file"), text(20, 19));
    }
}
