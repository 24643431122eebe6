//! Every page and provider here is a listener of the test's own.

use depute_testkit::{Reply, Server, assert_has};
use serde_json::{Value, json};

use crate::{Depute, obedient, on_every_wire, terminal::Terminal, world};

const LOOPBACK: &str = "web_fetch(domain:127.0.0.1)";

fn site() -> Server {
    Server::start(|it| match it.path.as_str() {
        "/moved" => Reply::http(302, "").header(
            "location",
            &format!(
                "http://{}/",
                it.header("host").replace("127.0.0.1", "localhost")
            ),
        ),
        _ => Reply::http(200, "the page"),
    })
}

#[test]
fn the_web_is_offered_only_where_a_call_could_be_approved_and_yes_does_not_approve() {
    let (server, site) = (obedient(), site());
    let world = world(&server);
    world.agent("researcher", "tools: Read, WebFetch, WebSearch");
    let calls =
        json!([["web_fetch", {"url": site.url()}], ["web_fetch", {"url": format!("{}/moved", site.url())}]])
            .to_string();
    let spawn = |flags: &[&str]| {
        let said = world
            .depute(&[&["spawn", "researcher", &calls], flags].concat())
            .exits(0);
        (
            server.requests().pop().unwrap().tool_names().join(" "),
            said,
        )
    };
    let (tools, said) = spawn(&["--yes"]);
    assert_eq!(
        (
            tools.as_str(),
            said.stderr.matches("--allow-network").count()
        ),
        ("read_file", 1)
    );
    assert!(
        !world
            .depute(&["run", "[]", "--yes"])
            .stderr
            .contains("--allow-network")
    );
    let (tools, said) = spawn(&["--allow-network"]);
    assert_eq!(tools, "read_file web_fetch web_search");
    assert_has!(said.stdout, "private or loopback");
    assert_has!(
        spawn(&["--allow", "WebFetch(domain:*.example.com)", "--yes"])
            .1
            .stdout,
        "it connects to 127.0.0.1, and there is nobody"
    );
    assert_has!(
        spawn(&["--allow", LOOPBACK, "--deny", "WebFetch(domain:127.*)"])
            .1
            .stdout,
        "denies it"
    );
    assert!(site.requests().is_empty());

    let (tools, said) = spawn(&["--allow", LOOPBACK]);
    assert_eq!(tools, "read_file web_fetch");
    assert_has!(
        said.stdout,
        "the page",
        "redirects to http://localhost",
        "needs approval"
    );
    assert_eq!(
        spawn(&[
            "--allow",
            LOOPBACK,
            "--allow",
            "web_fetch(domain:localhost)"
        ])
        .1
        .stdout
        .matches("the page")
        .count(),
        2
    );
    world.agent("researcher", "tools: WebFetch(domain:127.0.0.1)");
    assert_has!(spawn(&["--allow-network"]).1.stdout, "private or loopback");
}

#[test]
fn each_host_and_searching_are_asked_for_once_a_run() {
    let site = site();
    let fetch = |path: &str| json!({"url": format!("{}/{path}", site.url())});
    let calls = Reply::call("web_fetch", fetch("a"))
        .and_call("web_fetch", fetch("b"))
        .and_call("web_search", json!({"query": "q"}));
    let server = Server::scripted([
        (
            "go",
            vec![Reply::spawns("general", ["child"; 3]), Reply::echo()],
        ),
        ("child", vec![calls, Reply::echo()]),
    ]);
    let world = world(&server);
    let (mut terminal, run) = Terminal::run(&world, &["run", "go", "--yes"]);
    terminal.answer("[y] once", 1, "y");
    terminal.answer("[y] once", 2, "n");
    let said = run.wait().exits(0).stdout;
    assert_eq!(terminal.text().matches("wants to use").count(), 2);
    assert_eq!(
        (
            said.matches("private or loopback").count(),
            said.matches("the user said no").count()
        ),
        (6, 3)
    );
}

fn events(all: &[Value]) -> Reply {
    Reply::http(
        200,
        String::from_iter(all.iter().map(|event| format!("data: {event}\n\n"))),
    )
    .header("content-type", "text/event-stream")
}

/// Two searches that use no tokens but one, on the wire that `tools` is for.
fn findings(request: &depute_testkit::Request) -> Option<Reply> {
    let (tool, page) = (
        &request.body["tools"][0],
        json!({"url": "https://a.example/", "uri": "https://a.example/", "title": "A"}),
    );
    let start =
        |block: Value| json!({"type": "content_block_start", "index": 0, "content_block": block});
    let delta = |delta: Value| json!({"type": "content_block_delta", "index": 0, "delta": delta});
    let end = |reason: &str| {
        let usage = json!({"output_tokens": 1, "server_tool_use": {"web_search_requests": 1}});
        [
            json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}),
            json!({"type": "message_stop"}),
        ]
    };
    let searched = json!({"type": "web_search_call", "action": {"type": "search"}});
    Some(events(&match tool["type"].as_str() {
        Some("web_search_20250305") if request.body["messages"][1].is_null() => {
            let asking = [
                start(json!({"type": "server_tool_use", "id": "s"})),
                delta(json!({"partial_json": "{\"query\": \"q\"}"})),
            ];
            [asking, end("pause_turn")].concat()
        }
        Some("web_search_20250305") => {
            assert_eq!(
                request.body["messages"][1]["content"],
                json!([{"type": "server_tool_use", "id": "s", "input": {"query": "q"}}])
            );
            [
                [
                    start(json!({"type": "text", "text": "Found."})),
                    delta(json!({"citation": page})),
                ],
                end("end_turn"),
            ]
            .concat()
        }
        Some("web_search") => {
            let output = json!([searched, searched, {"type": "message", "content": [{"text": "Found.", "annotations": [page]}]}]);
            vec![
                json!({"type": "response.completed", "response": {"output": output, "usage": {"output_tokens": 1}}}),
            ]
        }
        Some("openrouter:web_search") => {
            let choice = json!({"delta": {"content": "Found.", "annotations": [{"url_citation": page}]}, "finish_reason": "stop"});
            return Some(Reply::http(
                200,
                format!(
                    "data: {}\n\ndata: [DONE]\n\n",
                    json!({"choices": [choice], "usage": {"completion_tokens": 1, "cost": 0.02}})
                ),
            ));
        }
        _ => {
            let grounding =
                json!({"webSearchQueries": ["a", "b"], "groundingChunks": [{"web": page}]});
            let candidate = json!({"content": {"parts": [{"text": "Found."}]}, "groundingMetadata": grounding, "finishReason": "STOP"});
            tool.get("googleSearch").map(|_| {
                vec![json!({"candidates": [candidate], "usageMetadata": {"candidatesTokenCount": 1}})]
            })?
        }
    }))
}

#[test]
fn a_search_is_a_request_of_its_own_whose_price_counts() {
    let server = Server::start(|it| {
        let own = || {
            if it.turn() == 0 {
                Reply::call("web_search", json!({"query": "q"}))
            } else {
                Reply::echo()
            }
        };
        findings(it).unwrap_or_else(|| own().usage(1, 0, 1))
    });
    let (world, providers) = on_every_wire(&server);
    let world = world.with_env("OPENROUTER_API_KEY", "decoy");
    world.settings(&format!(
        "{providers}\nproviders.openrouter.base_url = '{}'",
        server.url()
    ));
    let run = |model, more: &[&str]| {
        world.depute(
            &[
                &[
                    "run",
                    "go",
                    "--json",
                    "--allow",
                    "WebSearch",
                    "--model",
                    model,
                ],
                more,
            ]
            .concat(),
        )
    };
    for (model, dollars) in [
        ("anthropic/claude-haiku-5-5", 0.02),
        ("openai/gpt-6-luna", 0.02),
        ("google/gemini-3.6-flash", 0.028),
        ("openrouter/openai/gpt-6-luna", 0.02),
    ] {
        let report = run(model, &[]).exits(0).json();
        assert_eq!(
            report["answer"], "Found.\n\nSources:\n- A <https://a.example/>",
            "{model}"
        );
        let cost = report["usage"]["cost_usd"].as_f64().unwrap();
        assert!(dollars < cost && cost < dollars + 0.001, "{model}: {cost}");
        assert_eq!(
            world.depute(&["runs", "last", "--json"]).json()["usage"],
            report["usage"]
        );
    }
    assert_eq!(
        run("openai/gpt-6-luna", &["--max-cost", "0.015"]).json()["status"],
        "budget"
    );
    assert_has!(
        run("lab/small", &[]).json()["answer"],
        "`web_search` is not available"
    );
    assert_has!(
        world
            .depute(&["explain", "general", "--model", "lab/small"])
            .stdout,
        "has no hosted search"
    );
}

#[test]
fn the_main_agent_and_the_user_are_told_what_an_agent_can_reach_and_what_it_goes_without() {
    let server = Server::start(|_| Reply::text("done"));
    let (world, providers) = on_every_wire(&server);
    world.settings(&format!("{providers}\nmcp.docs.command = 'false'"));
    world.agent("a", "tools: WebSearch, mcp__docs");
    world.depute(&["run", "go"]).exits(0);
    assert_has!(
        server.requests().pop().unwrap().text,
        "[use the web, mcp__docs]"
    );
    let said = world
        .depute(&["spawn", "a", "go", "--allow", "web", "--model", "lab/small"])
        .exits(0);
    assert_has!(
        said.stderr,
        "goes without web_search, since its model's provider has none"
    );
    world.agent("b", "permission: {webfetch: allow}");
    assert_has!(
        world.depute(&["spawn", "b", "go"]).stderr,
        "goes without web_fetch, since nobody"
    );
}

#[test]
fn a_denial_of_the_web_binds_in_any_spelling_or_is_refused() {
    let (server, site) = (obedient(), site());
    let world = world(&server);
    let calls = json!([["web_fetch", {"url": site.url()}]]).to_string();
    let spawn = |rule| {
        world.depute(&[
            "spawn", "general", &calls, "--allow", LOOPBACK, "--deny", rule,
        ])
    };
    for rule in ["web", "fetch", "web/fetch(domain: 127.0.0.1)"] {
        assert!(
            !spawn(rule).exits(0).stderr.contains("about no tool"),
            "{rule}"
        );
    }
    for rule in [
        "fetch(domain:127.0.0.1:*)",
        "fetch(url:127.0.0.1)",
        "fetch(domain: http://127.0.0.1/)",
    ] {
        assert_has!(spawn(rule).exits(2).stderr, "name one host");
    }
    assert!(site.requests().is_empty());
}
