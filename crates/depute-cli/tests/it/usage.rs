//! `usage`, the times in `runs --json`, and `--max-wait`.

use depute_testkit::{Reply, Server, assert_has};
use serde_json::{Value, json};

use crate::{Depute, world};

/// Each row's name, runs and input.
fn rows(spending: &Value) -> Value {
    let rows = spending["rows"].as_array().unwrap().iter();
    rows.map(|row| json!([row["name"], row["runs"], row["usage"]["input_tokens"]]))
        .collect()
}

#[test]
fn each_request_is_counted_once_under_its_own_agent_model_day_and_project() {
    let server = Server::start(|request| match (request.task(), request.turn()) {
        ("go", 0) => Reply::spawns("explore", ["child"; 2]).usage(1000, 0, 1),
        ("go", _) => Reply::text("Done").usage(1000, 0, 1),
        _ => Reply::text("Found").usage(10, 0, 1),
    });
    let world = world(&server);
    let run = world.depute(&["run", "go", "--json"]).json();
    let other = world.write("~/other/file", "").with_file_name("");
    world
        .depute(&["spawn", "explore", "look", "--project", other.as_str()])
        .exits(0);
    let usage = |flags: &[&str]| world.depute(&[&["usage", "--json"], flags].concat()).json();

    assert_eq!(
        usage(&[])["total"]["input_tokens"],
        run["usage"]["input_tokens"]
    );
    assert_eq!(
        rows(&usage(&[])),
        json!([["main", 1, 2000], ["explore", 1, 20]])
    );
    assert_eq!(
        rows(&usage(&["--by", "model", "--all-projects"]))[1],
        json!(["anthropic/claude-haiku-4-5-20251001", 2, 30])
    );
    let by_project = rows(&usage(&["--by", "project", "--all-projects"]));
    assert_eq!(by_project[0], json!([world.project, 1, 2020]));
    assert_has!(world.depute(&["usage"]).stdout, "AGENT", "total");

    // Only the main agent's first request is moved to an earlier day.
    let log = format!(
        "~/.local/state/depute/runs/{}/journal.jsonl",
        run["id"].as_str().unwrap()
    );
    let mut lines: Vec<Value> = world
        .read(&log)
        .lines()
        .map(|line| line.parse().unwrap())
        .collect();
    lines
        .iter_mut()
        .find(|line| line["type"] == "used")
        .unwrap()["at"] = 1_000_036_800_000_u64.into();
    world.write(
        &log,
        lines
            .iter()
            .map(|line| format!("{line}\n"))
            .collect::<String>(),
    );
    assert_eq!(usage(&["--since", "7d"])["total"]["input_tokens"], 1020);
    assert_eq!(
        rows(&usage(&["--by", "day"]))[0],
        json!(["2001-09-09", 1, 1000])
    );

    let listed = &world.depute(&["runs", "--json"]).json()[0];
    assert_eq!(listed["task"], "go");
    assert!(listed["started_at"].as_str().unwrap() <= listed["ended_at"].as_str().unwrap());
}

#[test]
fn a_usage_limit_names_its_end_and_max_wait_outlasts_it() {
    let limit = |seconds: u64| {
        let error = json!({"error": {"type": "usage_limit_reached", "resets_in_seconds": seconds}});
        Reply::http(429, error)
    };
    let server = Server::sequence(vec![limit(7200), limit(1), Reply::text("Done")]);
    let world = world(&server);
    let refused = world.depute(&["run", "go", "--max-wait", "60"]).exits(1);
    assert_has!(refused.stderr, "ends in 2h", "--max-wait 7201");
    world
        .depute(&["resume", "last", "--max-wait", "60"])
        .exits(0);
}

#[test]
fn check_warns_of_a_model_that_has_no_match_or_is_nearly_a_known_one() {
    let server = Server::sequence(vec![Reply::text("")]);
    let world = world(&server);
    for (model, warning) in [
        ("sonet", "has no model like `sonet`"),
        (
            "anthropic/claude-sonet-5-5",
            "did you mean `anthropic/claude-sonnet-5-5`?",
        ),
        (
            "antropic/claude-sonnet-5-5",
            "there is no provider `antropic`",
        ),
        ("anthropic/unheard-of", "the catalogue lacks"),
        ("opus", "0 warnings"),
        ("inherit", "0 warnings"),
        ("openai/gpt-5.5-2026-03-17", "0 warnings"),
        ("ollama/smol", "0 warnings"),
    ] {
        world.agent("helper", &format!("description: Helps.\nmodel: {model}"));
        assert_has!(world.depute(&["check"]).exits(0).stdout, warning);
    }
}
