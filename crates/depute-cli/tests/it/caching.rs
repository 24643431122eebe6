//! What the children of one agent pay for the prefix that they share.

use depute_testkit::{Reply, Server, assert_has};
use serde_json::{Value, json};

use crate::{Depute, WIRE_MODELS, on_every_wire, world};

const CHILDREN: usize = 8;

fn instructions(tokens: usize, model: &str) -> String {
    format!(
        "---\nname: long\nmodel: {model}\n---\n{}",
        "abc ".repeat(tokens)
    )
}

fn fanning_out(child: Reply) -> Server {
    Server::start(move |it| match (it.task(), it.turn()) {
        ("go", 0) => Reply::spawns(
            "long",
            (0..CHILDREN).map(|number| format!("child {number}")),
        ),
        ("go", _) => Reply::text("done"),
        _ => child.clone(),
    })
    .caching()
}

fn readers(children: &[Value]) -> usize {
    children
        .iter()
        .filter(|it| it["usage"]["cache_read_tokens"].as_u64() >= Some(8000))
        .count()
}

#[test]
fn one_child_writes_the_prefix_and_the_rest_read_it_on_every_wire_in_copies_and_in_a_batch() {
    for model in WIRE_MODELS
        .into_iter()
        .filter(|model| !model.starts_with("lab/"))
        .chain(["openrouter/anthropic/claude-sonnet-5.5"])
    {
        for flags in [&[][..], &["--isolate"]] {
            let server = fanning_out(Reply::text("done").after_ms(100));
            let world = on_every_wire(&server)
                .0
                .with_env("OPENROUTER_API_KEY", "decoy");
            world.settings(&format!(
                "providers.openrouter.base_url = '{}'",
                server.url()
            ));
            world.write(".bricks/agents/long.md", instructions(8000, model));
            let report = world
                .depute(&[&["run", "go", "--json"], flags].concat())
                .exits(0)
                .json();
            assert_eq!(
                readers(report["children"].as_array().unwrap()),
                CHILDREN - 1,
                "{model} {flags:?}"
            );
        }
    }
    let server = fanning_out(Reply::text("done").after_ms(100));
    let world = world(&server);
    world.write(".bricks/agents/long.md", instructions(8000, "sonnet"));
    world.write(
        "rows",
        String::from_iter((0..CHILDREN).map(|it| {
            format!(
                "{}\n",
                json!({"agent": "long", "task": format!("row {it}")})
            )
        })),
    );
    let batch = world.depute(&["batch", "rows"]).exits(0);
    assert_eq!(readers(&batch.json_lines()), CHILDREN - 1);
    assert_has!(batch.stderr, "87% of input from the cache");
}

#[test]
fn nothing_waits_for_a_prefix_that_would_not_be_cached() {
    for (tokens, model) in [
        (10, "anthropic/claude-sonnet-5-5"),
        (2000, "anthropic/claude-haiku-4-5-20251001"),
        (8000, "lab/unpriced"),
    ] {
        let server = fanning_out(Reply::text("done").once_live(CHILDREN));
        let (world, lab) = on_every_wire(&server);
        world.settings(&lab);
        world.write(
            ".bricks/agents/long.md",
            instructions(tokens, model).replace("model:", "tools: [glob]\nmodel:"),
        );
        world.depute(&["run", "go"]).exits(0);
    }
}
