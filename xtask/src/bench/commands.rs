//! How long a confined command that does nothing takes, with all that guards and records it.

use anyhow::{Result, ensure};
use depute_testkit::{Reply, World};
use serde_json::{Value, json};

use super::{figure::Figure, scripts::calling_server};
use crate::measure::{self, prints};

const COMMANDS: usize = 200;

/// The time of a command under each back end.
pub(super) fn confinement(depute: &str) -> Result<Vec<Figure>> {
    let server = calling_server(COMMANDS, |turn| {
        Reply::call("bash", json!({"command": format!("echo ran {turn}")}))
    });
    let world = developers_machine().with_anthropic(&server);

    let unconfined = mean_milliseconds(&world, depute, &["--full-access"])?;
    let confined = |backend: &str, flags: &[&str], limit: f64| -> Result<Figure> {
        world.settings(&format!("[sandbox]\nbackend = '{backend}'"));
        let label = format!("milliseconds for a command under {backend} {flags:?}");
        Ok(Figure::new(
            label,
            mean_milliseconds(&world, depute, flags)?,
            limit,
        ))
    };
    let rules = ["--deny", "read(.env)", "--deny", "bash(git push *)"];
    Ok(vec![
        Figure::new(
            "milliseconds for a command under --full-access",
            unconfined,
            15.0,
        ),
        confined("landlock", &[], 15.0)?,
        confined("bubblewrap", &[], 15.0)?,
        confined("bubblewrap", &rules, 25.0)?,
    ])
}

/// A home with toolchains, and a repository with an agent and 10,000 files in 500 folders.
fn developers_machine() -> World {
    let world = World::new();
    for path in [
        "~/.rustup/a",
        "~/.cargo/bin/a",
        "~/.cargo/registry/a",
        "~/.cargo/config.toml",
        "~/.cargo/credentials.toml",
        "~/.gitconfig",
        ".git/HEAD",
        ".git/config",
        ".git/hooks/a",
        ".env",
    ] {
        world.write(path, "");
    }
    for number in 0..10_000 {
        world.write(&format!("src/{}/{number}", number / 20), "");
    }
    world.agent("a", "");
    world
}

/// The mean time from a command's start to its result, by the run's record.
///
/// Nothing is subtracted, so confinement's own cost can only be less. The first command is left
/// out, since it takes the snapshot for undo.
fn mean_milliseconds(world: &World, depute: &str, flags: &[&str]) -> Result<f64> {
    let command = [&[depute, "run", "go", "--yes"], flags].concat();
    measure::once(world, &command, prints("ran", COMMANDS))?;

    let record = world.sh("cd ~/.local/state/depute; cat runs/*/journal.jsonl; rm -r runs");
    let steps: Vec<Value> = record
        .lines()
        .map(serde_json::from_str)
        .collect::<Result<_, _>>()?;
    let times_of = |kind: &'static str| {
        steps
            .iter()
            .filter(move |step| step["type"] == kind)
            .filter_map(|step| step["at"].as_f64())
    };
    let durations: Vec<f64> = times_of("calling")
        .zip(times_of("called"))
        .map(|(start, end)| end - start)
        .collect();
    ensure!(
        durations.len() == COMMANDS,
        "the record has {} commands",
        durations.len()
    );
    Ok(durations[1..].iter().sum::<f64>() / (COMMANDS - 1) as f64)
}
