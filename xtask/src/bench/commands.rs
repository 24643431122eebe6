//! How long a confined command that does nothing takes, with all that guards and records it.

use anyhow::{Result, ensure};
use depute_testkit::{Reply, World};
use serde_json::{Value, json};

use super::{figure::Figure, files::turns};
use crate::measure;

const COMMANDS: usize = 200;

/// The mean time from a command's start to its result, by the run's record. Nothing is subtracted, so confinement's own cost
/// can only be less. The first command is left out, since it takes the snapshot for undo.
fn milliseconds(world: &World, depute: &str, flags: &[&str]) -> Result<f64> {
    measure::once(
        world,
        &[&[depute, "run", "go", "--yes"], flags].concat(),
        ("ran", COMMANDS),
    )?;
    let record = world.sh("cd ~/.local/state/depute; cat runs/*/journal.jsonl; rm -r runs");
    let lines = record
        .lines()
        .map(serde_json::from_str)
        .collect::<Result<Vec<Value>, _>>()?;
    let moments = |kind: &'static str| {
        lines
            .iter()
            .filter(move |it| it["type"] == kind)
            .filter_map(|it| it["at"].as_f64())
    };
    let times = Vec::from_iter(
        moments("calling")
            .zip(moments("called"))
            .map(|(start, end)| end - start),
    );
    ensure!(
        times.len() == COMMANDS,
        "the record has {} commands",
        times.len()
    );
    Ok(times[1..].iter().sum::<f64>() / (COMMANDS - 1) as f64)
}

pub(super) fn confinement(depute: &str) -> Result<Vec<Figure>> {
    let server = turns(COMMANDS, |turn| {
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
    [".git/HEAD", ".git/config", ".git/hooks/a", ".env"]
        .iter()
        .for_each(|path| drop(world.write(path, "")));
    (0..10_000).for_each(|number| drop(world.write(&format!("src/{}/{number}", number / 20), "")));
    world.agent("a", "");
    let milliseconds = |flags: &[&str]| milliseconds(&world, depute, flags);
    let mut figures = vec![Figure(
        "milliseconds for a command under --full-access".into(),
        milliseconds(&["--full-access"])?,
        15.0,
    )];
    let rules = ["--deny", "read(.env)", "--deny", "bash(git push *)"];
    for (backend, flags, bound) in [
        ("landlock", &[][..], 15.0),
        ("bubblewrap", &[], 15.0),
        ("bubblewrap", &rules, 25.0),
    ] {
        world.settings(&format!("[sandbox]\nbackend = '{backend}'"));
        figures.push(Figure(
            format!("milliseconds for a command under {backend} {flags:?}"),
            milliseconds(flags)?,
            bound,
        ));
    }
    Ok(figures)
}
