#![allow(missing_docs, clippy::unwrap_used)]

mod editing;
mod loading;
mod plugins;
mod skills;
#[cfg(feature = "watch")]
mod watching;

use depute_registry::{Folders, Registry};
use depute_testkit::World;

fn registry(world: &World) -> Registry {
    Registry::new(Folders::new(&world.home, &world.project))
}

/// Writes a `SKILL.md` with these fields into `folder`.
fn write_skill(world: &World, folder: &str, fields: &str) {
    let text = format!("---\ndescription: d\n{fields}\n---\nIn ${{CLAUDE_PLUGIN_ROOT}}.");
    world.write(&format!("{folder}/SKILL.md"), text);
}
