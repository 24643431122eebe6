//! Shorthands for making a copy, working in it and collecting the work.

use camino::Utf8Path;
use depute_isolation::{Copies, Recipe, WorkingCopy};
use depute_sandbox::Sandbox;
use depute_testkit::World;
use depute_types::{Edit, Isolation, KeptChange, RunId};

/// A script that creates a repository, with everything in the folder as its first commit.
pub(crate) const COMMIT: &str = "git init -q; git add -A; git commit -qm first";
pub(crate) const NO_PATHS: [&str; 0] = [];

/// Creates a project with the script `setup`.
pub(crate) fn project(setup: &str) -> World {
    let world = World::new().with_git_user();
    world.sh(setup);
    world
}

/// Creates a project in which the file `a` is committed.
pub(crate) fn repository() -> World {
    project(&format!("echo 1 > a; {COMMIT}"))
}

pub(crate) fn agent() -> RunId {
    RunId::new("one")
}

pub(crate) fn copies(world: &World) -> Copies {
    copies_of(world, &world.project)
}

pub(crate) fn copies_of(world: &World, project: &Utf8Path) -> Copies {
    let project = Sandbox::new(project).unwrap();
    Copies::new(project, world.path("~/copies"), world.environment())
}

pub(crate) fn make_copy(world: &World) -> WorkingCopy {
    copies(world).make(&agent(), &Recipe::default()).unwrap()
}

/// Makes a copy that begins with the `work` of an earlier one.
pub(crate) fn make_follow_up(world: &World, work: &KeptChange) -> WorkingCopy {
    let mut recipe = Recipe::default();
    recipe.work = Some(work);
    copies(world).make(&agent(), &recipe).unwrap()
}

/// Runs a script in a copy, and returns its output.
#[track_caller]
pub(crate) fn run_in(world: &World, copy: &WorkingCopy, script: &str) -> String {
    world.sh(&format!("cd '{}'; {script}", copy.root()))
}

/// Runs a script in a new copy, and returns its work and the warnings.
#[track_caller]
pub(crate) fn harvest_after(world: &World, script: &str) -> (KeptChange, Vec<String>) {
    let copy = make_copy(world);
    run_in(world, &copy, script);
    copy.harvest().unwrap()
}

/// Runs a script in a new copy, and returns its work.
#[track_caller]
pub(crate) fn work_of(world: &World, script: &str) -> KeptChange {
    let (work, _warnings) = harvest_after(world, script);
    work
}

#[track_caller]
pub(crate) fn work_in(copy: &WorkingCopy) -> KeptChange {
    let (work, _warnings) = copy.harvest().unwrap();
    work
}

/// Merges edits into the project, without conflict markers.
pub(crate) fn merge(world: &World, edits: &[Edit]) -> Isolation {
    let outcomes = copies(world).merge(&[(&agent(), edits)], false, None);
    outcomes.unwrap().remove(0)
}

pub(crate) fn paths(work: &KeptChange) -> Vec<&str> {
    work.edits.iter().map(|edit| edit.path.as_str()).collect()
}

pub(crate) fn changed_paths(copy: &WorkingCopy) -> Vec<String> {
    let edits = copy.changes().unwrap();
    edits.into_iter().map(|edit| edit.path.into()).collect()
}

/// Asserts that the work changes exactly these paths, and is no surprise.
#[track_caller]
pub(crate) fn assert_plain_change(work: &KeptChange, expected: &[&str]) {
    assert_eq!(paths(work), expected);
    assert_eq!(work.surprise, None);
}
