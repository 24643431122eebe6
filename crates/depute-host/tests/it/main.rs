#![allow(missing_docs, clippy::unwrap_used)]

mod check;
mod clouds;
mod guards;
mod handle;
mod instructions;
mod models;
#[cfg(feature = "mcp")]
mod servers;
mod stored;
mod views;

use depute_host::{Environment, Host, Project};
use depute_testkit::World;

fn host(world: &World) -> Host {
    Host::load(Environment::new(world.variables()).unwrap()).unwrap()
}

fn project(world: &World) -> Project {
    host(world).project(&world.project).unwrap()
}
