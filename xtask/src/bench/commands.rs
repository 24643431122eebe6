//! What confinement and rules add to a command.

use anyhow::Result;
use depute_testkit::{Reply, World};
use serde_json::json;

use super::{figure::Figure, files::turns};
use crate::measure;

const COMMANDS: usize = 100;

pub(super) fn confinement(depute: &str) -> Result<Vec<Figure>> {
    let server = turns(COMMANDS, |turn| Reply::call("bash", json!({"command": format!("echo ran {turn}")})));
    let world = World::new().with_anthropic(&server);
    // What a developer's machine has: toolchains at home, a repository, agents, and 10,000 files in 500 folders.
    for path in [
        ".rustup/a",
        ".cargo/bin/a",
        ".cargo/registry/a",
        ".cargo/config.toml",
        ".cargo/credentials.toml",
        ".gitconfig",
    ] {
        world.write(&format!("~/{path}"), "");
    }
    [".git/HEAD", ".git/config", ".git/hooks/a", ".env"].iter().for_each(|path| drop(world.write(path, "")));
    (0..10_000).for_each(|number| drop(world.write(&format!("src/{}/{number}", number / 20), "")));
    world.agent("a", "");
    let milliseconds = |flags: &[&str]| {
        let line = [&[depute, "run", "go", "--yes"], flags].concat();
        anyhow::Ok(measure::median(&world, &line, ("ran", COMMANDS))?.wall * 1000.0 / COMMANDS as f64)
    };
    let (free, mut figures) = (milliseconds(&["--full-access"])?, Vec::new());
    let rules = ["--deny", "read(.env)", "--deny", "bash(git push *)"];
    for (backend, flags, bound) in
        [("landlock", &[][..], 15.0), ("bubblewrap", &[], 15.0), ("bubblewrap", &rules, 25.0)]
    {
        world.settings(&format!("[sandbox]\nbackend = '{backend}'"));
        let what = format!("milliseconds that {backend} {flags:?} adds to a command's {free:.1}");
        figures.push(Figure(what, milliseconds(flags)? - free, bound));
    }
    Ok(figures)
}
