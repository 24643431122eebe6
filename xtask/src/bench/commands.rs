//! How long a confined command that does nothing takes, with all that guards and records it.

use std::{sync::Arc, time::Instant};

use anyhow::Result;
use depute_testkit::{Reply, World};
use depute_types::sync::Lock;
use serde_json::json;

use super::{figure::Figure, files::turns};
use crate::measure;

const COMMANDS: usize = 200;

/// The mock notes when it hands out each call. The time to the next is all that the command took, so nothing is subtracted,
/// and confinement's own cost can only be less.
pub(super) fn confinement(depute: &str) -> Result<Vec<Figure>> {
    let moments = Arc::new(Lock::new(Vec::new()));
    let noted = moments.clone();
    let server = turns(COMMANDS, move |turn| {
        noted.lock().push(Instant::now());
        Reply::call("bash", json!({"command": format!("echo ran {turn}")}))
    });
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
        measure::once(&world, &line, ("ran", COMMANDS))?;
        let moments = std::mem::take(&mut *moments.lock());
        let mut times = Vec::from_iter(moments.windows(2).map(|pair| pair[1] - pair[0]));
        times.sort();
        anyhow::Ok(times[times.len() / 2].as_secs_f64() * 1000.0)
    };
    let mut figures = vec![Figure(
        "milliseconds for a command under --full-access".into(),
        milliseconds(&["--full-access"])?,
        15.0,
    )];
    let rules = ["--deny", "read(.env)", "--deny", "bash(git push *)"];
    for (backend, flags, bound) in
        [("landlock", &[][..], 15.0), ("bubblewrap", &[], 15.0), ("bubblewrap", &rules, 25.0)]
    {
        world.settings(&format!("[sandbox]\nbackend = '{backend}'"));
        figures.push(Figure(
            format!("milliseconds for a command under {backend} {flags:?}"),
            milliseconds(flags)?,
            bound,
        ));
    }
    Ok(figures)
}
