//! Undo, redo and apply, which form one stack.

use depute_journal::Journal;
use depute_testkit::World;
use depute_types::{Isolation, IsolationState, KeptChange, Step};

use crate::{
    scene::{journal, project, run_turn, undo_all, undo_last_turn},
    scripted::{ScriptedRun, work_in_a_copy},
};

#[test]
fn each_redo_reverts_one_undo() {
    let world = project("echo 0 | tee a > b");
    run_turn(&world, &["echo 1 > a"]);
    run_turn(&world, &["echo 2 | tee a > b"]);
    undo_last_turn(&world);
    undo_all(&world);
    assert_eq!(world.sh("cat a b"), "0\n0\n");

    let redo = || journal(&world).redo("run").unwrap().restored;
    assert_eq!(redo(), ["a"]);
    assert_eq!(world.sh("cat a b"), "1\n0\n");
    assert_eq!(redo(), ["a", "b"]);
    assert_eq!(world.sh("cat a b"), "2\n2\n");
    assert!(redo().is_empty());
    assert_eq!(world.sh("cat a b"), "2\n2\n");
}

#[test]
fn a_redo_leaves_what_changed_after_the_undo_and_can_be_tried_again() {
    let world = project("echo 0 | tee a > b");
    run_turn(&world, &["echo 1 | tee a > b"]);
    undo_all(&world);
    world.write("b", "mine");

    let redone = journal(&world).redo("run").unwrap();
    assert_eq!(redone.restored, ["a"]);
    assert_eq!(redone.left.len(), 1);
    assert_eq!(world.read("b"), "mine");

    world.write("b", "0\n");
    assert_eq!(journal(&world).redo("run").unwrap().restored, ["b"]);
}

/// Merges [`work_in_a_copy`] into the project, and ends the run.
fn apply(world: &World, run: ScriptedRun<'_>) {
    run.record(Step::Merging(&work_in_a_copy().edits));
    run.record(Step::Settled(&Isolation::new(IsolationState::Applied, [])));
    world.write("made", "text");
}

#[track_caller]
fn assert_state(journal: &Journal, state: IsolationState, still_kept: &KeptChange) {
    let (record, _) = journal.reopen("run").unwrap();
    assert_eq!(record.root.own.isolation.unwrap().state, state);
    assert_eq!(record.root.kept, *still_kept);
}

#[test]
fn a_change_that_was_applied_and_undone_can_be_applied_again() {
    let world = World::new();
    let run = ScriptedRun::begin(&world);
    run.record(Step::Copied);
    run.record(Step::Kept(&work_in_a_copy()));
    apply(&world, run);

    let journal = journal(&world);
    let nothing = KeptChange::default();
    for _ in 0..2 {
        assert_eq!(journal.undo("run").unwrap().reverted, ["made"]);
        assert_state(&journal, IsolationState::Undone, &work_in_a_copy());
        journal.redo("run").unwrap();
        assert_state(&journal, IsolationState::Applied, &nothing);

        journal.undo("run").unwrap();
        apply(&world, ScriptedRun::reopen(&world, &journal));
        assert_state(&journal, IsolationState::Applied, &nothing);
        assert!(!journal.read("run").unwrap().can_redo());
    }
}

#[test]
fn an_undo_goes_on_from_a_state_that_looks_like_the_runs_last() {
    let world = project("echo A > text");
    run_turn(&world, &["echo > script; echo B > text"]);
    run_turn(&world, &["echo C > text"]);
    run_turn(&world, &["chmod +x script; echo B > text"]);
    for _ in 0..3 {
        undo_last_turn(&world);
    }
    assert_eq!(world.sh("ls; cat text"), "text\nA\n");
}
