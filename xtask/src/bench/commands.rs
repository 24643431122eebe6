//! What confinement, rules and noticing changes add to a command, and what a private copy costs.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Instant,
};

use anyhow::Result;
use depute_testkit::{Reply, Server, World};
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

pub(super) fn isolation(depute: &str) -> Result<Vec<Figure>> {
    const COMMANDS: usize = 40;
    let first_request = Arc::new(Mutex::new(Instant::now()));
    let noted = first_request.clone();
    let server = Server::start(move |request| match (request.task().parse::<usize>(), request.turn()) {
        (Ok(count @ 1..), 0) => (0..count).fold(Reply::default(), |reply, _| {
            reply.and_call("bash", json!({"command": "date +%N >> 0/0/0"}))
        }),
        _ => {
            *noted.lock().unwrap_or_else(PoisonError::into_inner) = Instant::now();
            Reply::text("done")
        }
    });
    let repository = |files: usize| {
        let world = World::new().with_anthropic(&server);
        for number in 0..files {
            world.write(
                &format!("{}/{}/{number}", number / 500, number / 20),
                format!("line {number}\n").repeat(100),
            );
        }
        // Git reads a file again for as long as it is no older than the index.
        let commit = "sleep 1; git init -q; git add -A; git -c user.name=a -c user.email=a@b -c gc.auto=0 commit -qm all; git gc -q";
        measure::once(&world, &["sh", "-ec", commit], ("\n", 0)).map(|_| world)
    };
    let (large, small) = (repository(20_000)?, repository(1)?);
    let wall = |world, command: &[&str], proof| {
        measure::median(world, command, proof).map(|cost| cost.wall * 1000.0)
    };

    let worktree = || {
        let cost = measure::once(&large, &["git", "worktree", "add", "-q", "--detach", "../tree"], ("\n", 0));
        measure::once(&large, &["git", "worktree", "remove", "../tree"], ("\n", 0))
            .and(cost)
            .map(|it| it.wall)
    };
    let copy = || {
        let started = Instant::now();
        measure::once(&large, &[depute, "spawn", "general", "0", "--isolate", "--json"], ("unchanged", 1))?;
        anyhow::Ok(
            first_request
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .duration_since(started)
                .as_secs_f64(),
        )
    };
    // In turns, since a file system's speed changes with what was just deleted from it.
    let mut pairs =
        (0..9).map(|_| Ok((copy()? * 1000.0, worktree()? * 1000.0))).collect::<Result<Vec<_>>>()?;
    pairs.sort_by(|one, other| (one.0 / one.1).total_cmp(&(other.0 / other.1)));
    let (copy, worktree) = pairs[pairs.len() / 2];
    let status = wall(&large, &["git", "status"], ("nothing to commit", 1))?;
    // What the same commands take beside one file is not the cost of noticing.
    let further = |count: usize| {
        let command = [depute, "spawn", "general", &count.to_string(), "--yes", "--json"];
        anyhow::Ok(wall(&large, &command, ("0/0/0", 1))? - wall(&small, &command, ("0/0/0", 1))?)
    };
    let first = further(1)?;
    let each = (further(COMMANDS + 1)? - first) / COMMANDS as f64;
    Ok(vec![
        Figure(
            format!("a copy of 20,000 files over `git worktree add`, {copy:.0} ms over {worktree:.0} ms"),
            copy / worktree,
            1.5,
        ),
        Figure(
            format!("noticing a command's change over `git status`, {each:.0} ms over {status:.0} ms"),
            each / status,
            1.5,
        ),
        Figure(format!("the same for a run's first command, {first:.0} ms"), first / status, 4.0),
    ])
}
