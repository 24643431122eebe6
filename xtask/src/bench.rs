//! The benchmarks that need no peer. `docs/performance.md` has their current figures.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Instant,
};

use anyhow::{Result, ensure};
use depute_testkit::{Reply, Request, Server, World};
use serde_json::json;
use xshell::Shell;

use crate::measure::{self, Cost};

type Benchmark = fn(&str) -> Result<Vec<Figure>>;

const BENCHMARKS: &[(&str, Benchmark)] = &[("list", list), ("throttle", throttle)];

/// What was measured, its value, and the most that it may be.
struct Figure(String, f64, f64);

pub(crate) fn run(sh: &Shell, names: &[String]) -> Result<()> {
    let known = Vec::from_iter(BENCHMARKS.iter().map(|(name, _)| *name));
    ensure!(
        names.iter().all(|name| known.contains(&name.as_str())),
        "the benchmarks are {}",
        known.join(", ")
    );
    let depute = crate::build_depute(sh, "release")?;
    let mut missed = 0;
    for (name, benchmark) in
        BENCHMARKS.iter().filter(|(name, _)| names.is_empty() || names.iter().any(|it| it == name))
    {
        for Figure(what, value, limit) in benchmark(&depute.to_string_lossy())? {
            missed += usize::from(value > limit);
            println!(
                "{name:9} {what}: {value:.2} (at most {limit}){}",
                if value > limit { " MISSED" } else { "" }
            );
        }
    }
    ensure!(missed == 0, "{missed} figures missed their targets");
    Ok(())
}

/// How a figure grows when the work is ten times as large.
fn growth(what: &str, [small, large]: [Cost; 2], figure: fn(&Cost) -> f64) -> Figure {
    let (small, large) = (figure(&small), figure(&large));
    Figure(format!("{what}, {large:.3} s over {small:.3} s"), large / small, 12.0)
}

/// A main agent that spawns so many children, each of which reads a file on every turn but its last.
fn fan_out(request: &Request, children: usize, turns: usize) -> Reply {
    match (request.task(), request.turn()) {
        ("go", 0) => Reply::spawns("explore", vec!["child"; children]),
        ("go", _) => Reply::echo(),
        (_, turn) if turn + 1 < turns => {
            Reply::call("read_file", json!({"path": "file", "limit": 1000 + turn}))
        }
        _ => Reply::text("done"),
    }
}

fn world(server: &Server) -> World {
    let world = World::new().with_anthropic(server);
    world.write("file", "a line of sample text\n".repeat(40));
    world
}

fn list(depute: &str) -> Result<Vec<Figure>> {
    let cost = |agents: usize| {
        let world = World::new();
        (0..agents).for_each(|number| {
            drop(world.agent(&format!("agent-{number}"), "description: Helps\ntools: Read, Grep"))
        });
        measure::median(&world, &[depute, "list"], ("agent-", agents))
    };
    Ok(vec![growth("10,000 agents over 1,000", [cost(1000)?, cost(10_000)?], |cost| cost.wall)])
}

fn throttle(depute: &str) -> Result<Vec<Figure>> {
    const REPLY_MS: u64 = 200;
    let refusal = || Reply::http(429, "").header("retry-after", "1");
    let strict =
        Server::start(
            move |it| if it.in_flight > 8 { refusal() } else { fan_out(it, 64, 5).after_ms(REPLY_MS) },
        );
    let cost = measure::once(&world(&strict), &[depute, "run", "go"], ("completed", 64))?;
    let (allowed, sent) = ((320 / 8 + 2) as f64 * REPLY_MS as f64 / 1000.0, strict.requests().len() as f64);

    let (started, live) = (Instant::now(), Arc::new(AtomicUsize::new(0)));
    let peak = live.clone();
    let relenting = Server::start(move |request| match started.elapsed().as_secs() {
        0..2 if request.in_flight > 8 => refusal(),
        seconds => {
            peak.fetch_max(if seconds < 2 { 0 } else { request.in_flight }, SeqCst);
            fan_out(request, 64, 10).after_ms(REPLY_MS)
        }
    });
    measure::once(&world(&relenting), &[depute, "run", "go"], ("completed", 64))?;
    Ok(vec![
        Figure(
            format!("time over what the server allows, {:.1} s over {allowed:.1} s", cost.wall),
            cost.wall / allowed,
            2.0,
        ),
        Figure("share of requests rejected".into(), (sent - 322.0) / sent, 0.5),
        Figure(
            "children of 64 not live again once throttling ends".into(),
            64.0 - live.load(SeqCst) as f64,
            0.0,
        ),
    ])
}
