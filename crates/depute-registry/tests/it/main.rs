#![allow(missing_docs, clippy::unwrap_used)]

mod editing;
mod installed;
mod loading;
#[cfg(feature = "watch")]
mod watching;

use depute_registry::{Folders, Registry};
use depute_testkit::World;

fn registry(world: &World) -> Registry {
    Registry::new(Folders::new(&world.home, &world.project))
}
