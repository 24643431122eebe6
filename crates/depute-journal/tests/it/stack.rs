//! Undo, redo and apply as one stack, and what pruning spares.

use std::time::Duration;

use depute_journal::{Journal, Prune};
use depute_testkit::World;
use depute_types::{Edit, Isolation, IsolationState, KeptChange, Recorder, RunId, Step};

use crate::{
    begun, file,
    scene::{all, journal, project, run},
};

#[test]
fn each_redo_takes_back_one_undo() {
    let world = project("echo 0 | tee a > b");
    let journal = journal(&world, &world.project);
    let mut last_turn = all();
    last_turn.last_turn = true;
    run(&world, &["echo 1 > a"]);
    run(&world, &["echo 2 | tee a > b"]);
    journal.undo_with("run", last_turn).unwrap();
    journal.undo_with("run", all()).unwrap();
    assert_eq!(world.sh("cat a b"), "0\n0\n");
    for (restored, content) in [
        (&["a"][..], "1\n0\n"),
        (&["a", "b"], "2\n2\n"),
        (&[], "2\n2\n"),
    ] {
        assert_eq!(journal.redo("run").unwrap().restored, restored);
        assert_eq!(world.sh("cat a b"), content);
    }
}

#[test]
fn a_redo_leaves_what_changed_after_the_undo_and_can_be_tried_again() {
    let world = project("echo 0 | tee a > b");
    let journal = journal(&world, &world.project);
    run(&world, &["echo 1 | tee a > b"]);
    journal.undo_with("run", all()).unwrap();
    world.write("b", "mine");
    let redone = journal.redo("run").unwrap();
    assert_eq!(
        (redone.restored, redone.left.len(), world.read("b")),
        (vec!["a".into()], 1, "mine".into())
    );
    world.write("b", "0\n");
    assert_eq!(journal.redo("run").unwrap().restored, ["b"]);
}

fn change() -> KeptChange {
    KeptChange {
        edits: vec![Edit::new("made", None, file("text"))],
        ..KeptChange::default()
    }
}

fn record(recorder: &dyn Recorder, steps: &[Step<'_>]) {
    for step in steps {
        recorder.record(&RunId::new("run"), *step).unwrap();
    }
}

fn merge(world: &World, recorder: &dyn Recorder) {
    record(
        recorder,
        &[
            Step::Merging(&change().edits),
            Step::Settled(&Isolation::new(IsolationState::Applied, [])),
        ],
    );
    world.write("made", "text");
}

fn state(journal: &Journal) -> (IsolationState, KeptChange) {
    let agent = journal.reopen("run").unwrap().0.root;
    (agent.own.isolation.unwrap().state, agent.kept)
}

#[test]
fn a_change_that_was_applied_and_undone_can_be_applied_again() {
    let world = World::new();
    let (journal, recorder, _) = begun(&world);
    record(&*recorder, &[Step::Copied, Step::Kept(&change())]);
    merge(&world, &*recorder);
    drop(recorder);
    let applied = (IsolationState::Applied, KeptChange::default());
    for _ in 0..2 {
        assert_eq!(journal.undo("run").unwrap().reverted, ["made"]);
        assert_eq!(state(&journal), (IsolationState::Undone, change()));
        journal.redo("run").unwrap();
        assert_eq!(state(&journal), applied);
        journal.undo("run").unwrap();
        merge(&world, &*journal.reopen("run").unwrap().1);
        assert_eq!(state(&journal), applied);
        assert!(!journal.read("run").unwrap().can_redo());
    }
}

#[test]
fn pruning_spares_other_projects_and_unapplied_changes_unless_told_otherwise() {
    let world = World::new();
    let (here, recorder, id) = begun(&world);
    record(
        &*recorder,
        &[
            Step::Copied,
            Step::Kept(&change()),
            Step::Settled(&Isolation::new(IsolationState::Kept, [])),
        ],
    );
    drop(recorder);
    let elsewhere = Journal::new(world.path("~/runs"), &world.home);
    let prune = |journal: &Journal, all_projects, unapplied| {
        let mut how = Prune::default();
        (how.all_projects, how.unapplied) = (all_projects, unapplied);
        journal.prune_with(how, |_, _| false).unwrap()
    };
    assert_eq!(
        here.prune(Duration::ZERO).unwrap().unapplied,
        std::slice::from_ref(&id)
    );
    // The project may only be on a disk that isn't mounted.
    std::fs::remove_dir(&world.project).unwrap();
    assert_eq!(prune(&elsewhere, false, true).removed, []);
    assert_eq!(prune(&elsewhere, true, false).removed, []);
    assert_eq!(prune(&elsewhere, true, true).removed, [id]);
}
