use depute_testkit::{Reply, Server, Wire, World, assert_has};
use serde_json::json;

use crate::{Depute, WIRE_MODELS, on_every_wire, terminal::Terminal, world};

#[test]
fn a_parent_runs_four_children_on_four_wires_each_with_only_its_own_key() {
    let children = [
        ("m", "anthropic/claude-haiku-5-5"),
        ("r", "openai/gpt-6-luna"),
        ("c", "lab/small"),
        ("g", "google/gemini-3.6-flash"),
    ];
    let spawn = |reply: Reply, (name, _)| {
        reply.and_call("spawn_agent", json!({"agent": name, "task": name}))
    };
    let child = vec![
        Reply::call("glob", json!({"pattern": "*"}))
            .thinking()
            .once_live(4),
        Reply::text("ok"),
    ];
    let server = Server::scripted([
        (
            "parent",
            vec![
                children.into_iter().fold(Reply::default(), spawn),
                Reply::echo(),
            ],
        ),
        ("", child),
    ]);
    let url = server.url();
    let world = world(&server)
        .with_env("OPENAI_BASE_URL", format!("{url}/v1"))
        .with_env("GOOGLE_GEMINI_BASE_URL", url);
    let world = world
        .with_env("OPENAI_API_KEY", "decoy-openai")
        .with_env("GEMINI_API_KEY", "decoy-google")
        .with_env("OPENCODE_API_KEY", "decoy-go");
    world.settings(&format!(
        "providers.lab.base_url = '{url}'\nproviders.opencode-go.base_url = '{url}'"
    ));
    children
        .iter()
        .for_each(|(name, model)| drop(world.agent(name, &format!("model: {model}"))));

    let report = world
        .depute(&[
            "run",
            "parent",
            "--model",
            "opencode-go/minimax-m3",
            "--json",
        ])
        .exits(0)
        .json();
    assert_eq!(
        (
            report["answer"].to_string().matches("completed").count(),
            &report["usage"]["cost_usd"]
        ),
        (4, &json!(null))
    );
    let sent = ["parent", "m", "r", "c", "g"].map(|task| server.requests_for(task).remove(0));
    assert_eq!(
        Vec::from_iter(sent[1..].iter().filter_map(|it| it.wire)),
        Wire::ALL
    );
    let keys = sent.each_ref().map(|it| {
        it.headers
            .values()
            .filter(|value| value.contains("decoy"))
            .cloned()
            .collect::<String>()
    });
    assert_eq!(
        keys,
        [
            "Bearer decoy-go",
            World::KEY,
            "Bearer decoy-openai",
            "",
            "decoy-google"
        ]
    );
    assert_eq!(
        (sent[0].path.as_str(), sent[0].header("x-opencode-session")),
        ("/anthropic/v1/messages", report["id"].as_str().unwrap())
    );
    assert_eq!(sent[2].body["reasoning"]["effort"], "low");
}

#[test]
fn a_retired_default_warns_once_and_later_children_skip_it_on_every_wire() {
    let cases = [
        ("anthropic", "claude-haiku-4-5-20251001", "claude-haiku-5-5"),
        ("openai-codex", "gpt-5.4-mini", "gpt-5.6-luna"),
        ("opencode", "minimax-m2.5 glm-5.3-flash", "session"),
        ("google", "gemini-3.5-flash", "gemini-3.6-flash"),
    ];
    for (provider, retired, next) in cases {
        let server = Server::start(move |request| match (request.task(), request.turn()) {
            _ if retired.split(' ').any(|id| id == request.model) => {
                Reply::http(404, json!({"error": {"code": "model_not_found"}}))
            }
            ("go", 0) => Reply::spawns("explore", ["a", "b"]),
            ("go", 1) => Reply::spawns("explore", ["later"]),
            _ => Reply::text("ok"),
        });
        let world = World::new()
            .with_env("KEY", "k")
            .with_env("DEPUTE_MODEL", format!("{provider}/session"));
        world.settings(&format!(
            "[providers.{provider}]\nbase_url = '{}'\napi_key_env = 'KEY'",
            server.url()
        ));
        let output = world.depute(&["run", "go", "--json"]).exits(0);
        assert_eq!(
            output.stderr.matches("warning:").count(),
            1,
            "{}",
            output.stderr
        );
        assert!(
            (0..3)
                .all(|child| output.json()["children"][child]["model"]
                    == format!("{provider}/{next}"))
        );
        assert_eq!(server.requests_for("later").len(), 1);

        let named = format!("{provider}/{}", retired.split(' ').next().unwrap());
        assert_has!(
            world
                .depute(&["spawn", "explore", "a", "--model", &named])
                .exits(1)
                .stderr,
            "failed",
            named
        );
    }
}

#[test]
fn events_are_json_lines_that_show_each_wait_and_no_key() {
    let throttled =
        Reply::http(429, format!("Slow down, {}", World::KEY)).header("retry-after-ms", "10");
    let server = Server::sequence(vec![
        Reply::spawns("explore", ["child"]),
        throttled,
        Reply::text("ok"),
    ]);
    let output = world(&server).depute(&["run", "go", "--events"]).exits(0);
    let events = output.json_lines();
    let kinds = |parent| {
        Vec::from_iter(
            events
                .iter()
                .filter(|it| it["parent"] == parent)
                .map(|it| it["type"].as_str().unwrap()),
        )
        .join(" ")
    };
    assert_eq!(
        kinds(json!(null)),
        "started request usage tool_call tool_result request text text usage finished"
    );
    assert_eq!(
        kinds(events[0]["id"].clone()),
        "started request waiting resumed request text text usage finished"
    );
    assert_has!(
        output.stdout,
        "\"cause\":\"HTTP 429: Slow down, [key]\",\"seconds\":0.01"
    );
    assert_has!(
        output.stderr.lines().last().unwrap(),
        "completed in",
        "1 sub-agent,",
        "tokens, $0.0"
    );
    assert!(!output.stderr.contains(World::KEY) && !output.stderr.contains('\u{1b}'));
}

#[test]
fn a_terminal_gets_a_tree_and_colour_unless_told_not_to() {
    let server = Server::scripted([
        (
            "go",
            vec![Reply::spawns("explore", ["child"]), Reply::echo()],
        ),
        ("child", vec![Reply::text("ok")]),
    ]);
    for (no_color, coloured) in [("", true), ("1", false)] {
        let world = world(&server)
            .with_env("TERM", "xterm")
            .with_env("NO_COLOR", no_color);
        let (terminal, run) = Terminal::run(&world, &["run", "go"]);
        run.wait().exits(0);
        depute_testkit::wait_until(|| terminal.text().contains("1 sub-agent"));
        assert_has!(terminal.text(), "└ explore #1");
        assert_eq!(terminal.text().contains("\u{1b}[32m"), coloured);
    }
}

#[test]
fn a_reply_that_is_cut_short_spends_the_budget_on_every_wire() {
    assert_cut_reply_costs(Reply::text("word ".repeat(5000)), 6250);
}

#[test]
fn so_does_a_call_that_is_cut_short() {
    // With the JSON around it, this makes 25,000 bytes too.
    let content = "w".repeat(24_986);
    assert_cut_reply_costs(Reply::call("write_file", json!({"content": content})), 6250);
}

fn assert_cut_reply_costs(reply: Reply, output_tokens: u64) {
    let server = Server::start(move |_| reply.clone().usage(10, 0, 0).broken(""));
    let (world, providers) = on_every_wire(&server);
    world.settings(&providers);
    for (earlier_requests, model) in WIRE_MODELS.into_iter().enumerate() {
        let arguments = [
            "spawn",
            "explore",
            "go",
            "--model",
            model,
            "--max-tokens",
            "3000",
            "--json",
        ];
        let report = world.depute(&arguments).exits(1).json();
        assert_eq!(report["status"], "budget", "{model}");
        assert_eq!(report["usage"]["output_tokens"], output_tokens, "{model}");
        assert_eq!(server.requests().len(), earlier_requests + 1, "{model}");
    }
}
