//! What runs are billed by a server that caches prompts.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use anyhow::{Result, ensure};
use depute_testkit::{Reply, Server};
use serde_json::json;

use super::{
    figure::Figure,
    scripts::{fan_out, project},
};
use crate::measure::{self, prints};

/// What a token that is written to the cache costs, against plain input.
const CACHE_WRITE_PRICE: f64 = 1.25;

pub(super) fn bill(depute: &str) -> Result<Vec<Figure>> {
    Ok(vec![
        shared_prompt(depute, "anthropic/claude-haiku-4-5-20251001")?,
        shared_prompt(depute, "openai/gpt-6.2-sol")?,
        long_run(depute)?,
    ])
}

/// What children that share a long prompt are billed.
fn shared_prompt(depute: &str, model: &str) -> Result<Figure> {
    const CHILDREN: usize = 64;
    const PROMPT_TOKENS: usize = 8000;

    let server = Server::start(|request| match (request.task(), request.turn()) {
        ("go", 0) => Reply::spawns(
            "long",
            (0..CHILDREN).map(|number| format!("child {number}")),
        ),
        _ => fan_out(request, 0, 2).after_ms(200),
    })
    .caching();
    let world = project(&server)
        .with_env("OPENAI_BASE_URL", server.url())
        .with_env("OPENAI_API_KEY", "decoy-key");
    let prompt = "abc ".repeat(PROMPT_TOKENS);
    world.write(
        ".bricks/agents/long.md",
        format!("---\nname: long\ntools: [read_file]\nmodel: {model}\n---\n{prompt}"),
    );
    measure::once(&world, &[depute, "run", "go"], prints("done", CHILDREN))?;

    let billed = server.billed();
    let unshared = (CHILDREN * PROMPT_TOKENS) as f64 * CACHE_WRITE_PRICE;
    let label = format!(
        "billed input of 64 children on {model} over their each writing the prefix, {billed:.0} over {unshared:.0}"
    );
    Ok(Figure::new(label, billed / unshared, 0.25))
}

/// What the summaries cost in a run that reads one and a half windows of 200,000 tokens.
fn long_run(depute: &str) -> Result<Figure> {
    const FILES: usize = 40;
    /// About what a history of that window takes when it is sent as a new text.
    const UNCACHED_TOKENS: f64 = 130_000.0;

    let reads = AtomicUsize::new(0);
    let server = Server::start(move |request| {
        if request.asks_for_summary() {
            return Reply::text("It has read many files.");
        }
        match reads.fetch_add(1, SeqCst) {
            file @ ..FILES => Reply::call("read_file", json!({"path": file.to_string()})),
            _ => Reply::text("done"),
        }
    })
    .caching();
    let world = project(&server);
    for file in 0..FILES {
        world.write(
            &file.to_string(),
            format!("a line of file {file}, with some words\n").repeat(760),
        );
    }
    measure::once(
        &world,
        &[depute, "spawn", "explore", "read"],
        prints("done", 1),
    )?;

    let bills = server.bills();
    let requests = server.requests();
    let summaries = requests
        .iter()
        .zip(&bills)
        .filter(|(request, _)| request.asks_for_summary());
    let dearest = summaries.map(|(_, bill)| *bill).fold(0.0, f64::max);
    ensure!(dearest > 0.0, "the long run had no summary");
    let whole = server.billed();
    let label = format!(
        "billed input of the dearest summary in a long run of {whole:.0}, {dearest:.0} over {UNCACHED_TOKENS}"
    );
    Ok(Figure::new(label, dearest / UNCACHED_TOKENS, 0.166))
}
