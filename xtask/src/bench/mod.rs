//! The benchmarks that need no peer. `docs/performance.md` has their current figures.

mod commands;
mod copies;
mod figure;
mod files;

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Instant,
};

use anyhow::{Result, ensure};
use depute_testkit::{Reply, Request, Server, World};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use serde_json::json;
use xshell::Shell;

use self::figure::{Figure, growth};
use crate::measure;

type Benchmark = fn(&str) -> Result<Vec<Figure>>;

const BENCHMARKS: &[(&str, Benchmark)] = &[
    ("bill", bill),
    ("children", children),
    ("turns", turns),
    ("chat", chat),
    ("cases", cases),
    ("stream", stream),
    ("search", search),
    ("list", list),
    ("batch", batch),
    ("throttle", throttle),
    ("guards", files::guards),
    ("confinement", commands::confinement),
    ("noticing", copies::noticing),
    ("isolation", copies::isolation),
    ("undo", files::undo),
    ("record", files::record),
    ("roster", files::roster),
];

pub(crate) fn run(sh: &Shell, names: &[String]) -> Result<()> {
    let known = Vec::from_iter(BENCHMARKS.iter().map(|(name, _)| *name));
    ensure!(
        names.iter().all(|name| known.contains(&name.as_str())),
        "the benchmarks are {}",
        known.join(", ")
    );
    let depute = crate::workspace::build_depute(sh, "release")?;
    // The scripted server holds a connection for each child.
    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, soft.max(hard.min(4096)), hard)?;
    let mut missed = 0;
    for (name, benchmark) in BENCHMARKS
        .iter()
        .filter(|(name, _)| names.is_empty() || names.iter().any(|it| it == name))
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

fn bill(depute: &str) -> Result<Vec<Figure>> {
    const CHILDREN: usize = 64;
    const TOKENS: usize = 8000;
    let server = Server::start(|request| match (request.task(), request.turn()) {
        ("go", 0) => Reply::spawns(
            "long",
            (0..CHILDREN).map(|number| format!("child {number}")),
        ),
        _ => fan_out(request, 0, 2).after_ms(200),
    });
    let server = server.caching();
    let world = world(&server);
    world.write(
        ".bricks/agents/long.md",
        format!(
            "---\nname: long\ntools: [read_file]\n---\n{}",
            "abc ".repeat(TOKENS)
        ),
    );
    measure::once(&world, &[depute, "run", "go"], ("done", CHILDREN))?;
    // A write costs a quarter more than plain input.
    let (billed, writes) = (server.billed(), (CHILDREN * TOKENS) as f64 * 1.25);
    let what = format!(
        "billed input of 64 children over their each writing the prefix, {billed:.0} over {writes:.0}"
    );
    Ok(vec![Figure(what, billed / writes, 0.25)])
}

fn children(depute: &str) -> Result<Vec<Figure>> {
    let cost = |children: usize| {
        // Each child's first reply waits until all are live.
        let server = Server::start(move |it| {
            fan_out(it, children, 3).once_live(if it.task() == "go" { 0 } else { children })
        })
        .forgetful();
        let command = [
            depute,
            "run",
            "go",
            "--max-parallel",
            "1000",
            "--max-spawns",
            "1000",
        ];
        measure::median(&world(&server), &command, ("completed", children))
    };
    let costs = [cost(100)?, cost(1000)?];
    Ok(vec![
        Figure("MiB for 1,000 at once".into(), costs[1].mebibytes, 150.0),
        growth("CPU of 1,000 over 100", costs, |it| it.cpu),
    ])
}

fn turns(depute: &str) -> Result<Vec<Figure>> {
    let cost = |turns: usize| {
        let size = Arc::new(AtomicUsize::new(0));
        let latest = size.clone();
        let script = move |request: &Request| {
            latest.store(request.text.len(), SeqCst);
            fan_out(request, 0, turns)
        };
        // On a model whose window holds it all, so that nothing is summarised.
        let command = [
            depute,
            "spawn",
            "explore",
            "child",
            "--max-turns",
            "500",
            "--model",
            "sonnet",
        ];
        let cost = measure::once(
            &world(&Server::start(script).forgetful()),
            &command,
            ("done", 1),
        );
        cost.map(|cost| (cost.mebibytes, size.load(SeqCst) as f64 / 1_048_576.0))
    };
    let ((few, short), (many, long)) = (cost(50)?, cost(500)?);
    let (memory, history) = (many - few, long - short);
    // The messages, their JSON and the request's body are three copies, and buffers double as they grow.
    Ok(vec![Figure(
        format!("memory over history from 50 to 500 turns, {memory:.2} MiB over {history:.2} MiB"),
        memory / history,
        8.0,
    )])
}

fn chat(depute: &str) -> Result<Vec<Figure>> {
    const SPAN: usize = 50;
    let cost = |turns: usize| {
        let sent = Arc::new(AtomicUsize::new(0));
        let counted = sent.clone();
        let server = Server::start(move |request| {
            counted.fetch_add(request.text.len(), SeqCst);
            Reply::text("Some words of an answer. ".repeat(40) + "done")
        })
        .forgetful();
        let world = world(&server);
        world.write(
            "~/prompts",
            "A prompt of a usual length, which asks for one more thing.\n".repeat(turns),
        );
        let cost = measure::median(
            &world,
            &["sh", "-c", "exec \"$0\" chat < ~/prompts", depute],
            ("done", turns),
        )?;
        anyhow::Ok((cost.cpu, sent.load(SeqCst) as f64))
    };
    let turn = |last: usize| {
        let ((less, fewer), (more, further)) = (cost(last - SPAN)?, cost(last)?);
        anyhow::Ok(((more - less) * 1000.0 / SPAN as f64, further - fewer))
    };
    let ((early, short), (late, long)) = (turn(SPAN + 1)?, turn(225)?);
    let what = format!(
        "CPU of turn 200 over turn 25, {late:.2} ms over {early:.2} ms, against a request {:.1} times as long",
        long / short
    );
    Ok(vec![Figure(what, late / early / (long / short), 1.0)])
}

fn cases(depute: &str) -> Result<Vec<Figure>> {
    let cost = |cases: usize| {
        let server = Server::start(|request| fan_out(request, 0, 5)).forgetful();
        let world = world(&server);
        world.agent("reader", "tools: [read_file]");
        for number in 0..cases {
            world.write(
                &format!(".bricks/tests/{number}.md"),
                "---\nagent: reader\nexpect:\n  - contains: done\n  - calls: read(file)\n---\nchild",
            );
        }
        measure::once(&world, &[depute, "test", "--record"], ("recorded", cases))?;
        measure::median(&world, &[depute, "test"], ("passed  ", cases))
    };
    let costs = [cost(200)?, cost(2000)?];
    Ok(vec![
        Figure(
            "seconds of CPU to replay 200 cases of five turns".into(),
            costs[0].cpu,
            2.0,
        ),
        growth("time for 2,000 over 200", costs, |it| it.wall),
    ])
}

fn stream(depute: &str) -> Result<Vec<Figure>> {
    let cost = |events: usize| {
        let server = Server::sequence(vec![Reply::text("word ".repeat(events)).in_pieces(5)]);
        measure::median(&world(&server), &[depute, "run", "go"], ("word", events))
    };
    Ok(vec![growth(
        "CPU of 100,000 events over 10,000",
        [cost(10_000)?, cost(100_000)?],
        |it| it.cpu,
    )])
}

fn search(depute: &str) -> Result<Vec<Figure>> {
    let rg =
        crate::workspace::find_program("rg", "install ripgrep, with which the search is compared")?
            .to_string_lossy()
            .into_owned();
    let call = |tool, pattern| {
        vec![
            Reply::call(tool, json!({"pattern": pattern})),
            Reply::echo(),
        ]
    };
    let server = Server::scripted([
        ("grep", call("grep", "needle_[0-9]+")),
        ("glob", call("glob", "**/*000.rs")),
    ]);
    let world = world(&server);
    for number in 0..50_000 {
        let needle = if number % 1000 == 0 { "needle_1" } else { "" };
        world.write(
            &format!("{}/{}/{number:05}.rs", number / 1000, number / 50),
            "let some = ordinary(code);\n".repeat(80) + needle,
        );
    }
    let ratio = |(tool, theirs): (&str, &[&str])| {
        let ours =
            measure::median(&world, &[depute, "spawn", "explore", tool], ("000.rs", 50))?.wall;
        let theirs = measure::median(
            &world,
            &[&[rg.as_str(), "--hidden"], theirs, &["."]].concat(),
            ("000.rs", 50),
        )?
        .wall;
        Ok(Figure(
            format!("a whole run with one {tool} over ripgrep, {ours:.3} s over {theirs:.3} s"),
            ours / theirs,
            1.5,
        ))
    };
    [
        ("grep", &["-n", "needle_[0-9]+"][..]),
        ("glob", &["--files", "-g", "*000.rs"]),
    ]
    .into_iter()
    .map(ratio)
    .collect()
}

fn batch(depute: &str) -> Result<Vec<Figure>> {
    let server = Server::sequence(vec![Reply::text("long answer ".repeat(400))]).forgetful();
    let cost = |rows: usize| {
        let world = world(&server);
        world.write(
            "rows",
            "{\"agent\": \"explore\", \"task\": \"Look\"}\n".repeat(rows),
        );
        measure::median(&world, &[depute, "batch", "rows"], ("completed", rows))
    };
    let costs = [cost(1000)?, cost(10_000)?];
    let per_row = (costs[1].mebibytes - costs[0].mebibytes) * 1024.0 / 9000.0;
    Ok(vec![
        growth("10,000 rows over 1,000", costs, |it| it.wall),
        Figure(
            "KiB of memory a row, with 4.8 KB answers".into(),
            per_row,
            1.0,
        ),
    ])
}

fn list(depute: &str) -> Result<Vec<Figure>> {
    let cost = |agents: usize| {
        let world = World::new();
        (0..agents).for_each(|number| {
            drop(world.agent(
                &format!("agent-{number}"),
                "description: Helps\ntools: Read, Grep",
            ))
        });
        measure::median(&world, &[depute, "list"], ("agent-", agents))
    };
    Ok(vec![growth(
        "10,000 agents over 1,000",
        [cost(1000)?, cost(10_000)?],
        |cost| cost.wall,
    )])
}

fn throttle(depute: &str) -> Result<Vec<Figure>> {
    const REPLY_MS: u64 = 200;
    let refusal = || Reply::http(429, "").header("retry-after", "1");
    let strict = Server::start(move |it| {
        if it.in_flight > 8 {
            refusal()
        } else {
            fan_out(it, 64, 5).after_ms(REPLY_MS)
        }
    });
    let cost = measure::once(&world(&strict), &[depute, "run", "go"], ("completed", 64))?;
    let (allowed, sent) = (
        (320 / 8 + 2) as f64 * REPLY_MS as f64 / 1000.0,
        strict.requests().len() as f64,
    );

    let (started, live) = (Instant::now(), Arc::new(AtomicUsize::new(0)));
    let peak = live.clone();
    let relenting = Server::start(move |request| match started.elapsed().as_secs() {
        0..2 if request.in_flight > 8 => refusal(),
        seconds => {
            peak.fetch_max(if seconds < 2 { 0 } else { request.in_flight }, SeqCst);
            fan_out(request, 64, 10).after_ms(REPLY_MS)
        }
    });
    measure::once(
        &world(&relenting),
        &[depute, "run", "go"],
        ("completed", 64),
    )?;
    Ok(vec![
        Figure(
            format!(
                "time over what the server allows, {:.1} s over {allowed:.1} s",
                cost.wall
            ),
            cost.wall / allowed,
            2.0,
        ),
        Figure(
            "share of requests rejected".into(),
            (sent - 322.0) / sent,
            0.5,
        ),
        Figure(
            "children of 64 not live again once throttling ends".into(),
            64.0 - live.load(SeqCst) as f64,
            0.0,
        ),
    ])
}
