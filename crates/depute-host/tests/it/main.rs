#![allow(missing_docs, clippy::unwrap_used)]

mod check;
mod clouds;
mod guards;
mod handle;
mod instructions;
mod managed;
mod models;
#[cfg(feature = "mcp")]
mod servers;
mod stored;
mod stored_settings;
mod views;

use depute_host::{Environment, Host, Project};
use depute_testkit::World;

/// A world whose home has the stored settings and credentials of `fixtures/stored`.
fn world_with_stored_settings() -> World {
    let world = World::new();
    for file in ["settings.toml", "credentials.json"] {
        world.restore_fixture(file, &format!("~/.config/depute/{file}"));
    }
    world
}

fn host(world: &World) -> Host {
    Host::load(Environment::new(world.variables()).unwrap()).unwrap()
}

fn project(world: &World) -> Project {
    host(world).project(&world.project).unwrap()
}
