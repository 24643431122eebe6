//! What it costs to notice a command's changes, and to make a private copy.

use std::{sync::Arc, time::Instant};

use anyhow::Result;
use depute_testkit::{Reply, Server, World};
use parking_lot::Mutex;
use serde_json::json;

use super::figure::Figure;
use crate::measure;

/// A repository of so many files of about 1 kB, twenty to a folder.
fn repository(server: &Server, files: usize) -> Result<World> {
    let world = World::new().with_anthropic(server);
    for number in 0..files {
        world.write(
            &format!("{}/{}/{number}", number / 500, number / 20),
            format!("line {number}\n").repeat(100),
        );
    }
    // Git reads a file again for as long as it is no older than the index.
    let commit = "sleep 1; git init -q; git add -A; git -c user.name=a -c user.email=a@b -c gc.auto=0 commit -qm all; git gc -q";
    measure::once(&world, &["sh", "-ec", commit], ("\n", 0))?;
    Ok(world)
}

pub(super) fn noticing(depute: &str) -> Result<Vec<Figure>> {
    const COMMANDS: usize = 200;
    // The task is the number of commands to run.
    let server = Server::start(
        |request| match (request.task().parse::<usize>(), request.turn()) {
            (Ok(count), 0) => {
                let command = json!({"command": "date +%N >> 0/0/0"});
                (0..count).fold(Reply::default(), |reply, _| {
                    reply.and_call("bash", command.clone())
                })
            }
            _ => Reply::text("done"),
        },
    );
    let cost = |world: &World, commands: usize| {
        measure::median(
            world,
            &[
                depute,
                "spawn",
                "general",
                &commands.to_string(),
                "--yes",
                "--json",
            ],
            ("0/0/0", 1),
        )
    };
    let each_further = |world: &World| {
        let (one, many) = (cost(world, 1)?, cost(world, COMMANDS + 1)?);
        anyhow::Ok((many.cpu - one.cpu) * 1000.0 / COMMANDS as f64)
    };
    let small = each_further(&repository(&server, 4000)?)?;
    let large = each_further(&repository(&server, 40_000)?)?;

    // What the same command takes beside one file is not the cost of noticing.
    let world = repository(&server, 20_000)?;
    let status =
        measure::median(&world, &["git", "status"], ("nothing to commit", 1))?.wall * 1000.0;
    let first = (cost(&world, 1)?.wall - cost(&repository(&server, 1)?, 1)?.wall) * 1000.0;
    Ok(vec![
        Figure(
            format!(
                "CPU of a command beside 40,000 files over 4,000, {large:.1} ms over {small:.1} ms"
            ),
            large / small,
            2.0,
        ),
        Figure(
            format!(
                "a run's first command beside 20,000 files over `git status`, {first:.0} ms over {status:.0} ms"
            ),
            first / status,
            4.0,
        ),
    ])
}

pub(super) fn isolation(depute: &str) -> Result<Vec<Figure>> {
    let first_request = Arc::new(Mutex::new(Instant::now()));
    let noted = first_request.clone();
    let server = Server::start(move |_| {
        *noted.lock() = Instant::now();
        Reply::text("done")
    });
    let world = repository(&server, 20_000)?;
    let worktree = || {
        let cost = measure::once(
            &world,
            &["git", "worktree", "add", "-q", "--detach", "../tree"],
            ("\n", 0),
        )?;
        measure::once(&world, &["git", "worktree", "remove", "../tree"], ("\n", 0))?;
        anyhow::Ok(cost.wall * 1000.0)
    };
    let copy = || {
        let started = Instant::now();
        measure::once(
            &world,
            &[
                depute,
                "spawn",
                "general",
                "go",
                "--isolate",
                "--yes",
                "--json",
            ],
            ("unchanged", 1),
        )?;
        anyhow::Ok(first_request.lock().duration_since(started).as_secs_f64() * 1000.0)
    };
    // In turns, since a file system's speed changes with what was just deleted from it.
    let figure = |what: &str, limit: f64| {
        let mut pairs = (0..9)
            .map(|_| Ok((copy()?, worktree()?)))
            .collect::<Result<Vec<_>>>()?;
        pairs.sort_by(|one, other| (one.0 / one.1).total_cmp(&(other.0 / other.1)));
        let (copy, worktree) = pairs[pairs.len() / 2];
        anyhow::Ok(Figure(
            format!("{what} over `git worktree add`, {copy:.0} ms over {worktree:.0} ms"),
            copy / worktree,
            limit,
        ))
    };
    let plain = figure("a copy of 20,000 files", 1.5)?;
    world.write(".git/info/exclude", "node_modules\n");
    for number in 0..50_000 {
        world.write(
            &format!("node_modules/{}/{number}.js", number / 50),
            "module.exports = 1\n",
        );
    }
    Ok(vec![
        plain,
        figure("the same with 50,000 more in `node_modules`", 3.0)?,
    ])
}
