use depute_testkit::{Reply, Server, World, assert_has};
use serde_json::json;

use crate::{Depute, world};

fn chosen(world: &World, key: &str, arguments: &[&str]) -> String {
    let choice = &world
        .depute(&[&["explain", "--json"], arguments].concat())
        .exits(0)
        .json()[key];
    format!("{} by {}", choice["value"], choice["rule"]).replace('"', "")
}

#[test]
fn flag_file_and_settings_come_first_in_that_order() {
    let world = World::new().with_env("DEPUTE_MODEL", "openai/gpt-6-luna");
    world.agent("own", "model: ollama/file\nthinking_level: high");
    assert_eq!(
        chosen(&world, "thinking_level", &["explore"]),
        "low by model_default"
    );
    assert_eq!(
        chosen(
            &world,
            "thinking_level",
            &["explore", "--model", "openai/gpt-4.1"]
        ),
        "null by none"
    );
    world.settings("[subagents]\nmodel = 'ollama/setting'\nthinking_level = 'medium'");
    let flags = ["own", "--model", "ollama/flag", "--thinking-level", "off"];
    let models =
        [&["explore"][..], &["own"], &flags].map(|arguments| chosen(&world, "model", arguments));
    assert_eq!(
        models,
        [
            "ollama/setting by settings",
            "ollama/file by agent_file",
            "ollama/flag by flag"
        ]
    );
    assert_eq!(
        chosen(
            &world,
            "model",
            &[
                "own",
                "--model",
                "inherit",
                "--session-model",
                "ollama/session"
            ]
        ),
        "ollama/session by flag"
    );
    let levels = [&["explore"][..], &["own"], &flags]
        .map(|arguments| chosen(&world, "thinking_level", arguments));
    assert_eq!(
        levels,
        ["medium by settings", "high by agent_file", "off by flag"]
    );
}

#[test]
fn requests_carry_the_chosen_model_and_level() {
    let calls = Reply::spawns("explore", ["plain"])
        .and_call("spawn_agent", json!({"agent": "deep", "task": "deep"}));
    let server = Server::scripted([
        ("go", vec![calls, Reply::echo()]),
        ("", vec![Reply::text("ok")]),
    ]);
    let world = world(&server);
    world.agent("deep", "model: opus\nthinking_level: xhigh");
    world.depute(&["run", "go"]).exits(0);
    let sent = ["go", "plain", "deep"].map(|task| server.requests_for(task).remove(0));
    assert_eq!(
        sent.each_ref().map(|it| it.model.as_str()),
        [
            "claude-sonnet-5-5",
            "claude-haiku-4-5-20251001",
            "claude-opus-5-5"
        ]
    );
    assert_eq!(
        sent.each_ref().map(|it| it.body.get("thinking").is_some()),
        [false, false, true]
    );
    assert_eq!(sent[2].body["output_config"]["effort"], "xhigh");
}

#[test]
fn a_loose_name_without_a_match_warns_once_and_an_alias_mends_it() {
    let server = Server::scripted([
        (
            "go",
            vec![Reply::spawns("theirs", ["a", "b"]), Reply::echo()],
        ),
        ("", vec![Reply::text("ok")]),
    ]);
    let world = world(&server);
    world.agent("theirs", "model: GPT-4.1");
    let warnings = world.depute(&["run", "go"]).exits(0).stderr;
    assert_eq!(warnings.matches("has no model like `GPT-4.1`").count(), 1);
    assert_has!(warnings, "[aliases]");
    world.settings("[aliases]\n'gpt-4.1' = 'anthropic/claude-opus-5-5'");
    assert_eq!(
        chosen(&world, "model", &["theirs"]),
        "anthropic/claude-opus-5-5 by agent_file"
    );
}

#[test]
fn a_temperature_is_sent_and_resumed_with_and_is_unmet_where_the_model_takes_none() {
    let server = depute_testkit::Server::start(|_| depute_testkit::Reply::text("done"));
    let world = crate::world(&server);
    world.agent("a", "model: anthropic/claude-haiku-4-5\ntemperature: 0.25");
    world.agent(
        "b",
        "model: anthropic/claude-haiku-4-5\ntemperature: 0.25\nthinking_level: high",
    );
    world.depute(&["spawn", "a", "go"]).exits(0);
    world.depute(&["resume", "last", "on"]).exits(0);
    let sent = Vec::from_iter(
        server
            .requests()
            .iter()
            .map(|it| it.body["temperature"].as_f64()),
    );
    assert_eq!(sent, [Some(0.25); 2]);
    let listed = world.depute(&["list", "--json"]).json();
    assert!(
        listed[0]["unmet"][0].is_null() && listed[1]["unmet"][0]["what"] == "the key `temperature`"
    );
}
