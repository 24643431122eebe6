//! What pruning spares.

use std::fs;

use depute_journal::Prune;
use depute_testkit::World;
use depute_types::{Isolation, IsolationState, RunId, Step};

use crate::{
    scene::{journal, journal_in, run_id},
    scripted::{ScriptedRun, work_in_a_copy},
};

fn with_unapplied_change() -> World {
    let world = World::new();
    let run = ScriptedRun::begin(&world);
    run.record(Step::Copied);
    run.record(Step::Kept(&work_in_a_copy()));
    run.record(Step::Settled(&Isolation::new(IsolationState::Kept, [])));
    drop(run);
    world
}

#[test]
fn a_run_with_an_unapplied_change_is_spared() {
    let world = with_unapplied_change();
    let pruned = journal(&world)
        .prune(Prune::default(), |_, _| true)
        .unwrap();
    assert_eq!(pruned.unapplied, [run_id()]);
}

#[test]
fn a_run_that_is_still_going_is_spared() {
    let world = World::new();
    let run = ScriptedRun::begin(&world);
    assert_eq!(
        journal(&world)
            .prune(Prune::default(), |_, _| true)
            .unwrap()
            .kept,
        1
    );
    drop(run);
    assert_eq!(
        journal(&world)
            .prune(Prune::default(), |_, _| true)
            .unwrap()
            .removed,
        [run_id()]
    );
}

#[test]
fn the_unapplied_change_of_a_missing_project_is_removed_only_with_both_options() {
    let world = with_unapplied_change();
    // The project may just be on a disk that isn't mounted.
    fs::remove_dir(&world.project).unwrap();
    let elsewhere = journal_in(&world, &world.home);
    let removed_with = |all_projects, unapplied| -> Vec<RunId> {
        let options = Prune {
            all_projects,
            unapplied,
            ..Prune::default()
        };
        elsewhere.prune(options, |_, _| false).unwrap().removed
    };
    assert_eq!(removed_with(false, true), []);
    assert_eq!(removed_with(true, false), []);
    assert_eq!(removed_with(true, true), [run_id()]);
}
