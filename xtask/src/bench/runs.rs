//! How the cost of a run grows with its children, turns, rows and events.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::{Duration, Instant},
};

use anyhow::Result;
use depute_testkit::{Reply, Server};

use super::{
    figure::Figure,
    scripts::{fan_out, project},
};
use crate::measure::{self, MEBIBYTE, prints};

/// The memory and CPU time of many children that run at once.
pub(super) fn children(depute: &str) -> Result<Vec<Figure>> {
    let cost = |children: usize| {
        let server = Server::start(move |request| {
            // Each child's first reply waits until all are live.
            let awaited = if request.task() == "go" { 0 } else { children };
            fan_out(request, children, 3).once_live(awaited)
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
        measure::median(&project(&server), &command, prints("completed", children))
    };
    let few = cost(100)?;
    let many = cost(1000)?;
    Ok(vec![
        Figure::new("MiB for 1,000 at once", many.mebibytes, 150.0),
        Figure::growth("CPU of 1,000 over 100", few.cpu, many.cpu),
    ])
}

/// The memory of 1,000 children that all work in the background at once.
pub(super) fn background(depute: &str) -> Result<Vec<Figure>> {
    const CHILDREN: usize = 1000;
    let server = Server::start(|request| match (request.task(), request.turn()) {
        ("go", 0) => {
            let spawn =
                serde_json::json!({"agent": "explore", "task": "child", "background": true});
            (0..CHILDREN).fold(Reply::default(), |reply, _| {
                reply.and_call("spawn_agent", &spawn)
            })
        }
        // The last answer has every notice, so that a run counts only if they all arrived.
        ("go", _) => Reply::text(request.user_texts().concat()),
        _ => fan_out(request, CHILDREN, 3).once_live(CHILDREN),
    })
    .forgetful();
    let limits = ["--max-parallel", "1000", "--max-spawns", "1000"];
    let command = [&[depute, "run", "go"], &limits[..]].concat();
    let cost = measure::median(&project(&server), &command, prints("completed", CHILDREN))?;
    Ok(vec![Figure::new(
        "MiB for 1,000 at once",
        cost.mebibytes,
        76.0,
    )])
}

/// How an agent's memory grows with its history.
pub(super) fn turns(depute: &str) -> Result<Vec<Figure>> {
    struct Mebibytes {
        memory: f64,
        history: f64,
    }
    let size_after = |turns: usize| -> Result<Mebibytes> {
        let last_request_bytes = Arc::new(AtomicUsize::new(0));
        let server = Server::start({
            let last_request_bytes = last_request_bytes.clone();
            move |request| {
                last_request_bytes.store(request.text.len(), SeqCst);
                fan_out(request, 0, turns)
            }
        })
        .forgetful();
        // This model's window holds the whole history, so nothing is summarised.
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
        let cost = measure::median(&project(&server), &command, prints("done", 1))?;
        Ok(Mebibytes {
            memory: cost.mebibytes,
            history: last_request_bytes.load(SeqCst) as f64 / MEBIBYTE,
        })
    };
    let short = size_after(50)?;
    let long = size_after(500)?;
    let memory = long.memory - short.memory;
    let history = long.history - short.history;
    let label =
        format!("memory over history from 50 to 500 turns, {memory:.2} MiB over {history:.2} MiB");
    // The messages, their JSON and the request's body are three copies, and buffers double as they grow.
    Ok(vec![Figure::new(label, memory / history, 8.0)])
}

/// What some turns of a chat cost.
struct ChatCost {
    cpu_ms: f64,
    request_bytes: f64,
}

/// How the CPU time of a chat's turn grows with the size of its request.
pub(super) fn chat(depute: &str) -> Result<Vec<Figure>> {
    const SPAN: usize = 50;
    let mean_turn_up_to = |last_turn: usize| -> Result<ChatCost> {
        let before = chat_cost(depute, last_turn - SPAN)?;
        let after = chat_cost(depute, last_turn)?;
        Ok(ChatCost {
            cpu_ms: (after.cpu_ms - before.cpu_ms) / SPAN as f64,
            request_bytes: (after.request_bytes - before.request_bytes) / SPAN as f64,
        })
    };
    let early = mean_turn_up_to(SPAN + 1)?;
    let late = mean_turn_up_to(225)?;
    let request_growth = late.request_bytes / early.request_bytes;
    let label = format!(
        "CPU of turn 200 over turn 25, {:.2} ms over {:.2} ms, against a request {request_growth:.1} times as long",
        late.cpu_ms, early.cpu_ms
    );
    Ok(vec![Figure::new(
        label,
        late.cpu_ms / early.cpu_ms / request_growth,
        1.0,
    )])
}

fn chat_cost(depute: &str, turns: usize) -> Result<ChatCost> {
    let request_bytes = Arc::new(AtomicUsize::new(0));
    let server = Server::start({
        let request_bytes = request_bytes.clone();
        move |request| {
            request_bytes.fetch_add(request.text.len(), SeqCst);
            Reply::text("Some words of an answer. ".repeat(40) + "done")
        }
    })
    .forgetful();
    let world = project(&server);
    let prompt = "A prompt of a usual length, which asks for one more thing.\n";
    world.write("~/prompts", prompt.repeat(turns));
    let command = ["sh", "-c", "exec \"$0\" chat < ~/prompts", depute];
    let cost = measure::median(&world, &command, prints("done", turns))?;
    Ok(ChatCost {
        cpu_ms: cost.cpu * 1000.0,
        request_bytes: request_bytes.load(SeqCst) as f64,
    })
}

/// The time that `depute test` takes to replay recorded cases.
pub(super) fn cases(depute: &str) -> Result<Vec<Figure>> {
    const CASE: &str =
        "---\nagent: reader\nexpect:\n  - contains: done\n  - calls: read(file)\n---\nchild";
    let server = Server::start(|request| fan_out(request, 0, 5)).forgetful();
    let recorded = |cases: usize| -> Result<_> {
        let world = project(&server);
        world.agent("reader", "tools: [read_file]");
        for number in 0..cases {
            world.write(&format!(".bricks/tests/{number}.md"), CASE);
        }
        measure::once(
            &world,
            &[depute, "test", "--record"],
            prints("recorded", cases),
        )?;
        Ok(move || measure::once(&world, &[depute, "test"], prints("passed  ", cases)))
    };
    let replay_few = recorded(200)?;
    let replay_many = recorded(2000)?;
    let few = measure::median_of(&replay_few)?;
    let [few_time, many_time] = measure::times_in_turns(replay_few, replay_many)?;
    Ok(vec![
        Figure::new(
            "seconds of CPU to replay 200 cases of five turns",
            few.cpu,
            2.0,
        ),
        Figure::growth("time for 2,000 over 200", few_time, many_time),
    ])
}

/// How CPU time grows with the number of events in a streamed reply.
pub(super) fn stream(depute: &str) -> Result<Vec<Figure>> {
    let cost = |events: usize| {
        let server = Server::sequence(vec![Reply::text("word ".repeat(events)).in_pieces(5)]);
        measure::median(
            &project(&server),
            &[depute, "run", "go"],
            prints("word", events),
        )
    };
    let few = cost(10_000)?;
    let many = cost(100_000)?;
    Ok(vec![Figure::growth(
        "CPU of 100,000 events over 10,000",
        few.cpu,
        many.cpu,
    )])
}

/// How the time and memory of a batch grow with its rows.
pub(super) fn batch(depute: &str) -> Result<Vec<Figure>> {
    let server = Server::sequence(vec![Reply::text("long answer ".repeat(400))]).forgetful();
    let cost = |rows: usize| {
        let world = project(&server);
        world.write(
            "rows",
            "{\"agent\": \"explore\", \"task\": \"Look\"}\n".repeat(rows),
        );
        measure::median(
            &world,
            &[depute, "batch", "rows"],
            prints("completed", rows),
        )
    };
    let few = cost(1000)?;
    let many = cost(10_000)?;
    let kibibytes_per_row = (many.mebibytes - few.mebibytes) * 1024.0 / 9000.0;
    Ok(vec![
        Figure::growth("10,000 rows over 1,000", few.wall, many.wall),
        Figure::new(
            "KiB of memory a row, with 4.8 KB answers",
            kibibytes_per_row,
            1.0,
        ),
    ])
}

/// The memory and CPU time of a workflow whose agents each read a file twice, under the default limits.
pub(super) fn workflow(depute: &str) -> Result<Vec<Figure>> {
    const SCRIPT: &str = "export const meta = { name: 'wide', description: 'Many agents.' };
        const numbers = Array.from({ length: args }, (_, index) => index);
        return pipeline(numbers, (number) => agent(`child ${number}`, { label: `part ${number}` }));";
    let cost = |agents: usize| {
        let server = Server::start(|request| fan_out(request, 0, 3)).forgetful();
        let world = project(&server);
        world.write(".bricks/workflows/wide.js", SCRIPT);
        let command = [depute, "workflow", "wide", "--args", &agents.to_string()];
        measure::median(&world, &command, prints("done", agents))
    };
    let few = cost(100)?;
    let many = cost(1000)?;
    Ok(vec![
        Figure::new("MiB for 1,000 agents", many.mebibytes, 80.0),
        Figure::growth("CPU of 1,000 over 100", few.cpu, many.cpu),
    ])
}

const THROTTLED_CHILDREN: usize = 64;
const MAX_IN_FLIGHT: usize = 8;
const REPLY_MS: u64 = 200;

/// How well children share a server that limits the requests in flight.
pub(super) fn throttle(depute: &str) -> Result<Vec<Figure>> {
    let mut figures = under_a_lasting_limit(depute)?;
    figures.push(after_a_passing_limit(depute)?);
    Ok(figures)
}

fn rate_limited() -> Reply {
    Reply::http(429, "").header("retry-after", "1")
}

fn run_throttled_children(depute: &str, server: &Server) -> Result<measure::Cost> {
    let expected = prints("completed", THROTTLED_CHILDREN);
    measure::once(&project(server), &[depute, "run", "go"], expected)
}

fn under_a_lasting_limit(depute: &str) -> Result<Vec<Figure>> {
    const TURNS: usize = 5;
    const CHILD_REQUESTS: usize = THROTTLED_CHILDREN * TURNS;
    const MAIN_REQUESTS: usize = 2;

    let server = Server::start(|request| {
        if request.in_flight > MAX_IN_FLIGHT {
            return rate_limited();
        }
        fan_out(request, THROTTLED_CHILDREN, TURNS).after_ms(REPLY_MS)
    });
    let wall = run_throttled_children(depute, &server)?.wall;

    let rounds = CHILD_REQUESTS / MAX_IN_FLIGHT + MAIN_REQUESTS;
    let shortest = rounds as f64 * REPLY_MS as f64 / 1000.0;
    let label = format!("time over what the server allows, {wall:.1} s over {shortest:.1} s");
    let sent = server.requests().len() as f64;
    let rejected = sent - (CHILD_REQUESTS + MAIN_REQUESTS) as f64;
    Ok(vec![
        Figure::new(label, wall / shortest, 2.0),
        Figure::new("share of requests rejected", rejected / sent, 0.5),
    ])
}

fn after_a_passing_limit(depute: &str) -> Result<Figure> {
    let limit_ends = Instant::now() + Duration::from_secs(2);
    let later_peak = Arc::new(AtomicUsize::new(0));
    let server = Server::start({
        let later_peak = later_peak.clone();
        move |request| {
            if Instant::now() >= limit_ends {
                later_peak.fetch_max(request.in_flight, SeqCst);
            } else if request.in_flight > MAX_IN_FLIGHT {
                return rate_limited();
            }
            fan_out(request, THROTTLED_CHILDREN, 10).after_ms(REPLY_MS)
        }
    });
    run_throttled_children(depute, &server)?;
    let held_back = THROTTLED_CHILDREN as f64 - later_peak.load(SeqCst) as f64;
    Ok(Figure::new(
        "children of 64 not live again once throttling ends",
        held_back,
        0.0,
    ))
}
