//! Taking over a run in order to resume it, in its own project or in another.

use std::fs;

use depute_journal::{JournalError, OtherProjects};
use depute_testkit::World;
use depute_types::{Edit, KeptChange, News, Step};

use crate::{
    scene::{journal, journal_in, project},
    scripted::{ScriptedRun, text_file},
};

/// What the run's agent would be told if it were resumed now.
fn news(world: &World) -> Vec<News> {
    let (record, _) = journal(world).reopen("run").unwrap();
    record.root.news
}

fn reverted(path: &str) -> [News; 1] {
    [News::Reverted(vec![path.into()])]
}

/// A project whose run has changed `file` from "original" to "first", and a copy of that project.
fn project_and_its_copy() -> (World, World) {
    let world = project("printf original > file");
    ScriptedRun::begin(&world).call_write_tool("file", "first");
    (world, project("printf first > file"))
}

#[test]
fn a_reopened_run_has_news_of_each_undo_until_it_replies() {
    let world = World::new();
    let run = ScriptedRun::begin(&world);
    run.call_write_tool("a", "text");
    run.call_write_tool("b", "text");
    drop(run);
    assert_eq!(news(&world), []);

    world.write("b", "the user's");
    let journal = journal(&world);
    for _ in 0..2 {
        journal.undo("run").unwrap();
        assert_eq!(news(&world), reverted("a"));
        assert_eq!(news(&world), reverted("a"), "reopening used the news up");
        ScriptedRun::reopen(&world, &journal).call_write_tool("a", "text");
        assert_eq!(news(&world), []);
    }
}

#[test]
fn only_an_undo_here_is_news_to_a_run_whose_commands_may_have_reverted_a_file() {
    let world = World::new();
    let run = ScriptedRun::begin(&world);
    run.call_write_tool("scratch", "text");
    run.call_write_tool("kept", "text");
    run.begin_call("bash");
    fs::remove_file(world.path("scratch")).unwrap();
    drop(run);

    let copy = project("printf text > kept");
    let in_copy = journal_in(&world, &copy.project).other_projects(OtherProjects::Adopt);
    in_copy.undo("run").unwrap();
    assert_eq!(news(&world), []);

    journal(&world).undo("run").unwrap();
    world.write("kept", "the user's");
    assert_eq!(news(&world), reverted("kept"));
}

#[test]
fn reading_or_reopening_a_run_from_a_copy_of_its_project_does_not_move_it() {
    let (world, copy) = project_and_its_copy();
    let in_copy = journal_in(&world, &copy.project);
    assert_eq!(in_copy.ids(), []);
    assert_eq!(in_copy.read("run").unwrap().project, world.project);

    // A resume reopens the run before it can be refused.
    let adopting = in_copy.clone().other_projects(OtherProjects::Adopt);
    let (record, _) = adopting.reopen("run").unwrap();
    assert_eq!(record.root.news, [News::Moved(copy.project.clone())]);
    assert_eq!(in_copy.ids(), []);
}

#[test]
fn a_run_that_was_resumed_in_a_copy_is_undone_in_each_folder_by_itself() {
    let (world, copy) = project_and_its_copy();
    let in_copy = journal_in(&world, &copy.project);
    let run = ScriptedRun::reopen(&copy, &in_copy.clone().other_projects(OtherProjects::Adopt));
    run.call_write_tool("file", "second");
    run.call_write_tool("file", "third");
    drop(run);

    assert_eq!(journal(&world).undo("last").unwrap().left, []);
    assert_eq!(world.read("file"), "original");
    assert_eq!(copy.read("file"), "third");

    assert_eq!(in_copy.undo("last").unwrap().left, []);
    assert_eq!(copy.read("file"), "original");
}

#[test]
fn another_projects_run_can_be_refused_before_it_is_touched() {
    let world = project("printf old > file");
    ScriptedRun::begin(&world).write("file", "new");
    let other = journal_in(&world, &world.home).other_projects(OtherProjects::Refuse);
    assert!(
        matches!(other.undo("run"), Err(JournalError::Elsewhere(project)) if project == world.project)
    );
    assert!(matches!(
        other.reopen("run"),
        Err(JournalError::Elsewhere(_))
    ));
    assert_eq!(world.read("file"), "new");
}

#[test]
fn half_a_merge_is_rolled_back_when_its_run_is_reopened() {
    let mut in_new_folder = Edit::new("made/new", None, text_file("new"));
    in_new_folder.folders = 1;
    let work = KeptChange {
        edits: vec![
            Edit::new("done", text_file("old"), text_file("new")),
            in_new_folder,
            Edit::new("not-yet", text_file("old"), text_file("new")),
        ],
        ..KeptChange::default()
    };
    let world = World::new();
    let run = ScriptedRun::begin(&world);
    run.record(Step::Copied);
    run.record(Step::Kept(&work));
    run.record(Step::Merging(&work.edits));
    drop(run);
    world.sh("mkdir made; printf new | tee done > made/new; printf old > not-yet");
    world.sh("chmod 644 ./done made/new not-yet");

    let (record, _) = journal(&world).reopen("run").unwrap();
    assert!(record.root.is_in_copy);
    assert!(record.root.own.changed_files.is_empty());
    assert_eq!(record.root.kept, work);
    assert_eq!(world.read("done"), "old");
    assert_eq!(world.read("not-yet"), "old");
    assert!(!world.path("made").exists());
}
