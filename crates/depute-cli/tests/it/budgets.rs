use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::SeqCst},
};

use depute_testkit::{Reply, Server, assert_has};
use serde_json::{Value, json};

use crate::{Depute, world};

fn tokens(report: &Value) -> u64 {
    report["usage"]["input_tokens"].as_u64().unwrap() + report["usage"]["output_tokens"].as_u64().unwrap()
}

#[test]
fn endless_children_stop_at_the_budget_and_a_higher_one_pays_for_nothing_twice() {
    let may_stop = Arc::new(AtomicBool::new(false));
    let stops = may_stop.clone();
    let server = Server::start(move |request| match (request.task(), request.turn()) {
        ("go", 0) => Reply::spawns("explore", ["quick"; 4].into_iter().chain(["endless"; 64])),
        ("go", _) => Reply::echo(),
        ("quick", _) => Reply::text("Found it."),
        _ if stops.load(SeqCst) => Reply::text("At last."),
        (_, turn) => {
            Reply::call("glob", json!({"pattern": turn.to_string()})).usage(400, 0, 4000).once_live(20)
        }
    });
    let world = world(&server);
    let output = world.depute(&["run", "go", "--max-tokens", "500000"]).exits(1);
    assert_eq!(output.stdout.matches("Found it.").count(), 4);
    let stopped = world.depute(&["runs", "last", "--json"]).json();
    assert_eq!(stopped["status"], "budget");
    assert!((500_000..=504_400).contains(&tokens(&stopped)), "{}", tokens(&stopped));
    assert_eq!(server.requests_for("endless")[0].body["max_tokens"], 8192);

    let sent = server.requests().len();
    world.depute(&["resume", "last", "--max-tokens", "500000"]).exits(1);
    assert_eq!(server.requests().len(), sent);

    may_stop.store(true, SeqCst);
    let report = world.depute(&["resume", "last", "--max-tokens", "2000000", "--json"]).exits(0).json();
    assert_eq!(
        (&report["id"], report["answer"].to_string().matches("completed").count()),
        (&stopped["id"], 68)
    );
    assert_eq!((server.requests_for("quick").len(), server.requests().len()), (4, sent + 65));
    assert_eq!(tokens(&report), tokens(&world.depute(&["runs", "last", "--json"]).json()));
}

#[test]
fn a_cost_limit_binds_and_needs_a_price() {
    let server = Server::start(|it| {
        Reply::call("glob", json!({"pattern": it.turn().to_string()})).usage(1000, 0, 800)
    });
    let world = world(&server);
    // Each request costs one cent.
    let report = world.depute(&["run", "go", "--max-cost", "0.035", "--json"]).exits(1).json();
    assert_eq!((&report["status"], server.requests().len()), (&json!("budget"), 4));
    assert_has!(
        world.depute(&["run", "go", "--max-cost", "1", "--model", "anthropic/unpriced"]).exits(2).stderr,
        "price isn't known"
    );
}

#[test]
fn the_allowance_adds_thinking_and_doubles_after_a_cut_off() {
    let server = Server::sequence(vec![Reply::text("Half").cut_off(), Reply::text("Whole")]);
    world(&server)
        .depute(&["spawn", "explore", "go", "--max-tokens", "99999", "--thinking-level", "low"])
        .exits(0);
    assert_eq!(
        Vec::from_iter(server.requests().iter().map(|it| it.body["max_tokens"].clone())),
        [8192 + 2048, 16_384 + 2048]
    );
}

#[test]
fn a_resume_that_stops_again_loses_neither_its_prompt_nor_its_child() {
    let server = Server::start(|request| match (request.task(), request.turn()) {
        ("go", 0) => Reply::spawns("other", ["child"]).usage(10, 0, 10),
        ("child", 0) => Reply::call("glob", json!({"pattern": "*"})).usage(100, 0, 100),
        _ => Reply::text("done"),
    });
    let world = world(&server).with_env("LAB", "key");
    world.settings(&format!(
        "[providers.lab]\nbase_url = '{}'\napi_key_env = 'LAB'\ncontext_window = 4000",
        server.url()
    ));
    world.agent("other", "model: lab/x");
    world.depute(&["run", "go", "--max-tokens", "100"]).exits(1);
    assert!(server.requests_for("child")[0].body["max_tokens"].as_u64().unwrap() < 4000);
    let world = world.with_env("LAB", "");
    assert_has!(world.depute(&["resume", "last", "Also this"]).exits(1).stderr, "set LAB");
    world.with_env("LAB", "key").depute(&["resume", "last"]).exits(0);
    let last = server.requests().pop().unwrap();
    assert_eq!((last.user_texts(), last.results()[0].is_error), (vec!["go", "Also this"], false));
}
