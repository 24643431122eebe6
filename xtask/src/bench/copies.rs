//! What it costs to notice a command's changes, and to make a private copy.

use std::{sync::Arc, time::Instant};

use anyhow::Result;
use depute_testkit::{Reply, Server, World};
use parking_lot::Mutex;
use serde_json::json;

use super::figure::Figure;
use crate::measure::{self, Cost, prints};

/// A repository of files of about 1 kB, twenty to a folder.
fn repository(server: &Server, files: usize) -> Result<World> {
    let world = World::new().with_anthropic(server);
    for number in 0..files {
        world.write(
            &format!("{}/{}/{number}", number / 500, number / 20),
            format!("line {number}\n").repeat(100),
        );
    }
    // It sleeps because git reads a file again for as long as it is no older than the index.
    let commit = "sleep 1; git init -q; git add -A; git -c user.name=a -c user.email=a@b -c gc.auto=0 commit -qm all; git gc -q";
    run_silently(&world, &["sh", "-ec", commit])?;
    Ok(world)
}

fn run_silently(world: &World, command: &[&str]) -> Result<Cost> {
    measure::once(world, command, prints("\n", 0))
}

/// What it costs to notice that a command changed one file of many.
pub(super) fn noticing(depute: &str) -> Result<Vec<Figure>> {
    const LATER_COMMANDS: usize = 200;
    let server = Server::start(|request| {
        // The task is the number of commands to run.
        let (Ok(count), 0) = (request.task().parse::<usize>(), request.turn()) else {
            return Reply::text("done");
        };
        let mut reply = Reply::default();
        for _ in 0..count {
            reply = reply.and_call("bash", json!({"command": "date +%N >> 0/0/0"}));
        }
        reply
    });
    let cost = |world: &World, commands: usize| {
        let task = commands.to_string();
        let command = [depute, "spawn", "general", &task, "--yes", "--json"];
        measure::median(world, &command, prints("0/0/0", 1))
    };
    let cpu_ms_of_a_later_command = |files: usize| -> Result<f64> {
        let world = repository(&server, files)?;
        let one = cost(&world, 1)?;
        let many = cost(&world, LATER_COMMANDS + 1)?;
        Ok((many.cpu - one.cpu) * 1000.0 / LATER_COMMANDS as f64)
    };
    let small = cpu_ms_of_a_later_command(4000)?;
    let large = cpu_ms_of_a_later_command(40_000)?;
    let later_label = format!(
        "CPU of a command beside 40,000 files over 4,000, {large:.1} ms over {small:.1} ms"
    );

    let world = repository(&server, 20_000)?;
    let status =
        measure::median(&world, &["git", "status"], prints("nothing to commit", 1))?.wall * 1000.0;
    let beside_many = cost(&world, 1)?;
    // What the same command takes beside one file is not the cost of noticing.
    let beside_one = cost(&repository(&server, 1)?, 1)?;
    let first = (beside_many.wall - beside_one.wall) * 1000.0;
    let first_label = format!(
        "a run's first command beside 20,000 files over `git status`, {first:.0} ms over {status:.0} ms"
    );
    Ok(vec![
        Figure::new(later_label, large / small, 2.0),
        Figure::new(first_label, first / status, 4.0),
    ])
}

/// The time to make a private copy, against that of `git worktree add`.
pub(super) fn isolation(depute: &str) -> Result<Vec<Figure>> {
    let request_time = Arc::new(Mutex::new(Instant::now()));
    let server = Server::start({
        let request_time = request_time.clone();
        move |_| {
            *request_time.lock() = Instant::now();
            Reply::text("done")
        }
    });
    let world = repository(&server, 20_000)?;

    // The copy is ready when the agent makes its only request.
    let copy_ms = || -> Result<f64> {
        let started = Instant::now();
        let command = [
            depute,
            "spawn",
            "general",
            "go",
            "--isolate",
            "--yes",
            "--json",
        ];
        measure::once(&world, &command, prints("unchanged", 1))?;
        Ok(request_time.lock().duration_since(started).as_secs_f64() * 1000.0)
    };
    let figure = |subject: &str, limit: f64| -> Result<Figure> {
        // The two take turns, since a file system's speed changes with what was just deleted from it.
        let mut rounds = Vec::new();
        for _ in 0..9 {
            rounds.push(Round {
                copy_ms: copy_ms()?,
                worktree_ms: worktree_ms(&world)?,
            });
        }
        rounds.sort_by(|one, other| one.ratio().total_cmp(&other.ratio()));
        let median = &rounds[rounds.len() / 2];
        let label = format!(
            "{subject} over `git worktree add`, {:.0} ms over {:.0} ms",
            median.copy_ms, median.worktree_ms
        );
        Ok(Figure::new(label, median.ratio(), limit))
    };

    let tracked_only = figure("a copy of 20,000 files", 1.5)?;
    world.write(".git/info/exclude", "node_modules\n");
    for number in 0..50_000 {
        world.write(
            &format!("node_modules/{}/{number}.js", number / 50),
            "module.exports = 1\n",
        );
    }
    let with_ignored = figure("the same with 50,000 more in `node_modules`", 3.0)?;
    Ok(vec![tracked_only, with_ignored])
}

/// The times of a private copy and of a worktree that were made one after the other.
struct Round {
    copy_ms: f64,
    worktree_ms: f64,
}

impl Round {
    fn ratio(&self) -> f64 {
        self.copy_ms / self.worktree_ms
    }
}

fn worktree_ms(world: &World) -> Result<f64> {
    let cost = run_silently(
        world,
        &["git", "worktree", "add", "-q", "--detach", "../tree"],
    )?;
    run_silently(world, &["git", "worktree", "remove", "../tree"])?;
    Ok(cost.wall * 1000.0)
}
