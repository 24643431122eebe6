//! Undoing what file tools wrote.

use depute_journal::{JournalError, OtherProjects};
use depute_testkit::{World, assert_has};

use crate::{
    scene::{journal, journal_in, left_paths, project, reported_files},
    scripted::ScriptedRun,
};

fn with_original_file() -> World {
    project("printf original > file")
}

#[test]
fn a_run_that_is_still_going_cant_be_undone() {
    let world = World::new();
    let _run = ScriptedRun::begin(&world);
    assert!(matches!(
        journal(&world).undo("run"),
        Err(JournalError::Busy(_))
    ));
}

#[test]
fn a_second_undo_has_nothing_to_do() {
    let world = with_original_file();
    ScriptedRun::begin(&world).write("file", "edit");
    assert_eq!(journal(&world).undo("run").unwrap().reverted, ["file"]);
    assert_eq!(journal(&world).undo("run").unwrap().left, []);
    assert_eq!(world.read("file"), "original");
}

#[test]
fn each_of_many_files_gets_its_own_content_back() {
    let world = project("for n in $(seq 150); do printf $n > $n; done");
    let run = ScriptedRun::begin(&world);
    for number in 1..=150 {
        run.write(&number.to_string(), "edit");
    }
    drop(run);
    assert_eq!(journal(&world).undo("run").unwrap().reverted.len(), 150);
    for number in 1..=150 {
        assert_eq!(world.read(&number.to_string()), number.to_string());
    }
    assert_eq!(world.project.read_dir().unwrap().count(), 150);
}

#[test]
fn undo_never_steps_back_over_someone_elses_change() {
    let world = with_original_file();
    let run = ScriptedRun::begin(&world);
    run.write("file", "first edit");
    world.write("file", "the user's");
    run.write("file", "second edit");
    drop(run);
    assert_has!(
        journal(&world).undo("run").unwrap().left[0].reason,
        "during the run"
    );
    assert_eq!(world.read("file"), "the user's");
}

#[test]
fn undo_leaves_a_file_whose_last_write_someone_else_reverted() {
    let world = with_original_file();
    let run = ScriptedRun::begin(&world);
    run.write("file", "first edit");
    run.call_write_tool("file", "second edit");
    drop(run);
    world.write("file", "first edit");
    assert_eq!(left_paths(&journal(&world).undo("run").unwrap()), ["file"]);
    assert_eq!(world.read("file"), "first edit");
}

#[test]
fn undo_skips_a_last_write_that_never_happened() {
    let world = with_original_file();
    let run = ScriptedRun::begin(&world);
    run.write("file", "first edit");
    run.begin_call("edit_file");
    run.announce_write("file", "second edit");
    drop(run);
    assert_eq!(journal(&world).undo("run").unwrap().left, []);
    assert_eq!(world.read("file"), "original");
}

#[test]
fn undo_keeps_a_mode_that_was_set_afterwards() {
    let world = with_original_file();
    ScriptedRun::begin(&world).write("file", "edit");
    world.sh("chmod 600 file");
    journal(&world).undo("run").unwrap();
    assert_eq!(world.read("file"), "original");
    assert_eq!(world.sh("stat -c %a file"), "600\n");
}

#[test]
fn a_write_that_failed_or_was_cut_short_is_no_change() {
    let world = project("echo one > file");
    let run = ScriptedRun::begin(&world);
    run.fail_to_write("never", "text");
    run.call_write_tool("file", "two\n");
    run.fail_to_write("file", "three\n");
    run.announce_write("cut-short", "text");
    drop(run);
    world.write("never", "the user's");

    assert_eq!(reported_files(&world), ["file"]);
    let diffs = journal(&world).read("run").unwrap().diffs().unwrap();
    let diffs: Vec<_> = diffs.into_iter().map(|file| file.diff).collect();
    assert_eq!(diffs, ["--- a/file\n+++ b/file\n@@ -1 +1 @@\n-one\n+two\n"]);
    assert_eq!(journal(&world).undo("run").unwrap().left, []);
    assert_eq!(world.read("file"), "one\n");
}

#[test]
fn undo_in_a_renamed_project_leaves_alone_what_was_changed_afterwards() {
    let world = World::new();
    let run = ScriptedRun::begin(&world);
    run.call_write_tool("file", "first");
    run.call_write_tool("file", "second");
    drop(run);

    let renamed = project("printf first > file");
    let journal = journal_in(&world, &renamed.project).other_projects(OtherProjects::Adopt);
    assert_eq!(left_paths(&journal.undo("run").unwrap()), ["file"]);
    assert_eq!(renamed.read("file"), "first");
}
