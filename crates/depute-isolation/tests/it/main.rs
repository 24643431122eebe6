//! Real git, on scratch trees.

#![allow(clippy::unwrap_used, clippy::panic)]

mod copies;
mod merges;
mod watching;

use depute_isolation::{Copies, Recipe, WorkingCopy};
use depute_sandbox::Sandbox;
use depute_testkit::{Output, World};
use depute_types::RunId;

const COMMIT: &str = "git init -q -b main; git add -A; git -c user.name=a -c user.email=a@b commit -qm first";

fn sh(world: &World, script: &str) -> String {
    Output::from(world.command("sh", &["-ec", script]).output().unwrap()).exits(0).stdout
}

fn environment(world: &World) -> impl Iterator<Item = (std::ffi::OsString, std::ffi::OsString)> {
    world.variables().into_iter().map(|(name, value)| (name.into(), value.into()))
}

fn copies(world: &World) -> Copies {
    Copies::new(Sandbox::new(&world.project).unwrap(), world.path("~/copies"), environment(world))
}

fn copy(world: &World) -> WorkingCopy {
    copies(world).make(&RunId::new("one"), &Recipe::default()).unwrap()
}

fn within(world: &World, copy: &WorkingCopy, script: &str) -> String {
    sh(world, &format!("cd '{}'; {script}", copy.root()))
}

fn changed(copy: &WorkingCopy) -> Vec<String> {
    copy.changes().unwrap().into_iter().map(|edit| edit.path.into()).collect()
}
