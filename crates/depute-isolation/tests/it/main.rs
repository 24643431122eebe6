//! Real git, on scratch trees.

#![allow(clippy::unwrap_used, clippy::panic)]

mod commits;
mod copies;
mod follow_ups;
mod merges;
mod old_layout;
mod random;
mod surprises;

use depute_isolation::{Copies, Recipe, WorkingCopy};
use depute_sandbox::Sandbox;
use depute_testkit::World;
use depute_types::{KeptChange, RunId};

const COMMIT: &str = "git init -q; git add -A; git commit -qm first";

/// A project that `script` makes.
fn project(script: &str) -> World {
    let world = World::new().with_git_user();
    world.sh(script);
    world
}

fn id() -> RunId {
    RunId::new("one")
}

fn copies(world: &World) -> Copies {
    Copies::new(
        Sandbox::new(&world.project).unwrap(),
        world.path("~/copies"),
        world.environment(),
    )
}

fn copy(world: &World) -> WorkingCopy {
    copies(world).make(&id(), &Recipe::default()).unwrap()
}

fn copy_with(world: &World, work: &KeptChange) -> WorkingCopy {
    let mut recipe = Recipe::default();
    recipe.work = Some(work);
    copies(world).make(&id(), &recipe).unwrap()
}

#[track_caller]
fn within(world: &World, copy: &WorkingCopy, script: &str) -> String {
    world.sh(&format!("cd '{}'; {script}", copy.root()))
}

/// What is kept of a copy in which `script` ran.
#[track_caller]
fn kept(world: &World, script: &str) -> KeptChange {
    let copy = copy(world);
    within(world, &copy, script);
    copy.harvest().unwrap().0
}

fn paths(change: &KeptChange) -> Vec<&str> {
    change.edits.iter().map(|edit| edit.path.as_str()).collect()
}

fn changed(copy: &WorkingCopy) -> Vec<String> {
    copy.changes()
        .unwrap()
        .into_iter()
        .map(|edit| edit.path.into())
        .collect()
}
