#![allow(missing_docs, clippy::unwrap_used)]

use std::{
    io::{BufRead, BufReader, Lines, PipeReader, PipeWriter, Write},
    sync::Arc,
    thread::JoinHandle,
};

use depute::{
    Host, Project, Status,
    host::Environment,
    runtime::SessionBuilder,
    types::{Cancel, Limits},
};
use depute_testkit::{Reply, ScriptedModel, World, assert_has, wait_until};
use serde_json::{Value, json};

fn project(world: &World) -> Project {
    Host::load(Environment::new(world.variables()).unwrap())
        .unwrap()
        .project(&world.project)
        .unwrap()
}

fn session(world: &World, model: &ScriptedModel) -> SessionBuilder {
    project(world)
        .session()
        .models(Arc::new(model.clone()))
        .session_model("ollama/any".parse().unwrap())
}

struct Client {
    server: JoinHandle<()>,
    stop: Cancel,
    input: PipeWriter,
    output: Lines<BufReader<PipeReader>>,
    /// What each request carries, in the era without a handshake.
    meta: Value,
}

impl Client {
    fn start(session: SessionBuilder, modern: bool, capabilities: Value) -> Self {
        let ([(requests, input), (output, replies)], stop) =
            ([(); 2].map(|()| std::io::pipe().unwrap()), Cancel::new());
        let serving = depute_mcp::serve_on(session.build(), stop.clone(), requests, replies);
        let server = std::thread::spawn(|| {
            tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build()
                .unwrap()
                .block_on(serving)
                .unwrap();
        });
        let mut client = Self {
            server,
            stop,
            input,
            output: BufReader::new(output).lines(),
            meta: json!({}),
        };
        let info = json!({"name": "test", "version": "1"});
        if modern {
            for (key, value) in [
                ("protocolVersion", json!("2026-07-28")),
                ("clientInfo", info),
                ("clientCapabilities", capabilities),
            ] {
                client.meta[format!("io.modelcontextprotocol/{key}")] = value;
            }
        } else {
            client.ask(
                "initialize",
                json!({"protocolVersion": "2025-11-25", "capabilities": capabilities, "clientInfo": info}),
            );
            client.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        }
        client
    }

    fn hang_up(self) {
        drop(self.input);
        self.server.join().unwrap();
    }

    fn send(&mut self, line: impl std::fmt::Display) {
        writeln!(self.input, "{line}").unwrap();
    }

    fn request(&mut self, id: u32, method: &str, mut params: Value) {
        params["_meta"] = self.meta.clone();
        params["_meta"]["progressToken"] = id.into();
        self.send(json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}));
    }

    fn next(&mut self, wanted: impl Fn(&Value) -> bool) -> Value {
        self.output
            .by_ref()
            .map(|line| serde_json::from_str(&line.unwrap()).unwrap())
            .find(wanted)
            .unwrap()
    }

    fn ask(&mut self, method: &str, params: Value) -> Value {
        self.request(100, method, params);
        self.next(|message| message["id"] == 100)["result"].take()
    }
}

fn spawn(agent: &str, task: &str) -> Value {
    json!({"name": "spawn_agent", "arguments": {"agent": agent, "task": task}})
}

#[test]
fn it_lists_without_credentials_follows_the_files_and_survives_bad_messages() {
    for modern in [false, true] {
        let world = World::new();
        let mut client = Client::start(project(&world).session(), modern, json!({}));
        for (bad, code) in [("{not json", -32_700), ("{\"id\": 5}", -32_600)] {
            client.send(bad);
            assert_eq!(client.next(|_| true)["error"]["code"], code);
        }
        let tools = client.ask("tools/list", json!({}))["tools"].take();
        assert_eq!(
            [0, 1, 2].map(|index| &tools[index]["name"]),
            ["spawn_agent", "list_agents", "explain_agent"]
        );
        if modern {
            client.request(
                1,
                "subscriptions/listen",
                json!({"notifications": {"toolsListChanged": true}}),
            );
            client.next(|_| true);
        }
        world.agent("late", "");
        client.next(|message| message["method"] == "notifications/tools/list_changed");
        assert_has!(
            client.ask("tools/call", json!({"name": "list_agents"})),
            "late"
        );
        assert_has!(
            client.ask(
                "tools/call",
                json!({"name": "explain_agent", "arguments": {"agent": "late"}})
            ),
            "From .bricks"
        );
        assert_eq!(
            client.ask("tools/call", spawn("late", "go"))["isError"],
            true
        );
        client.hang_up();
    }
}

#[test]
fn calls_run_side_by_side_report_progress_are_guarded_and_can_be_cancelled() {
    for modern in [false, true] {
        let write = Reply::call("write_file", json!({"path": "file", "content": ""}));
        let model = ScriptedModel::scripted([
            ("write", vec![write, Reply::echo()]),
            ("hang", vec![Reply::never()]),
        ]);
        let world = World::new();
        let mut client = Client::start(
            session(&world, &model).auto_approve(true),
            modern,
            json!({}),
        );
        client.request(1, "tools/call", spawn("explore", "hang"));
        wait_until(|| model.requests().len() == 1);
        client.request(2, "tools/call", spawn("explore", "write"));
        assert_has!(
            client.next(|message| message["params"]["progressToken"] == 2),
            "explore: started"
        );
        assert_has!(
            client.next(|message| message["id"] == 2)["result"]["content"],
            "not available"
        );
        client
            .send(json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}));
        let journal = project(&world).journal();
        wait_until(|| {
            journal
                .ids()
                .iter()
                .any(|id| journal.read(id.as_str()).unwrap().root.own.status == Status::Cancelled)
        });

        let mut outside = spawn("explore", "write");
        outside["arguments"]["instructions_file"] = json!(world.write("~/secret", ""));
        assert_has!(
            client.ask("tools/call", outside),
            "outside the allowed folders",
            "\"isError\":true"
        );
        client.request(3, "tools/call", spawn("explore", "hang"));
        wait_until(|| model.requests_for("hang").len() == 2);
        client.hang_up();
        assert!(!world.path("file").exists());
    }
}

#[test]
fn approvals_are_elicited_or_denied_and_a_budget_binds_the_servers_life() {
    let model = ScriptedModel::scripted([(
        "go",
        vec![
            Reply::call("bash", json!({"command": "echo ran"})).usage(400, 0, 100),
            Reply::echo().usage(400, 0, 100),
        ],
    )]);
    let (world, yes) = (
        World::new(),
        json!({"action": "accept", "content": {"answer": "once"}}),
    );

    let mut limits = Limits::default();
    limits.max_tokens = 1000.try_into().ok();
    let mut silent = Client::start(session(&world, &model).limits(limits), false, json!({}));
    assert_has!(
        silent.ask("tools/call", spawn("general", "go")),
        "nobody to ask"
    );
    assert_eq!(
        silent.ask("tools/call", spawn("general", "go"))["structuredContent"]["status"],
        "budget"
    );

    let mut old = Client::start(session(&world, &model), false, json!({"elicitation": {}}));
    old.request(50, "tools/call", spawn("general", "go"));
    let question = old.next(|message| message["method"] == "elicitation/create");
    assert_has!(question, "echo ran");
    old.send(json!({"jsonrpc": "2.0", "id": question["id"], "result": yes}));
    assert_eq!(
        old.next(|message| message["id"] == 50)["result"]["structuredContent"]["answer"],
        "ran\n"
    );

    let mut new = Client::start(
        session(&world, &model),
        true,
        json!({"elicitation": {"form": {}}}),
    );
    for (answer, expected) in [
        (yes, "ran\n"),
        (
            json!({"action": "decline"}),
            "bash was denied: the user said no",
        ),
    ] {
        let mut again = spawn("general", "go");
        again["requestState"] = new.ask("tools/call", again.clone())["requestState"].take();
        again["inputResponses"] = json!({"approval": answer});
        assert_eq!(
            new.ask("tools/call", again)["structuredContent"]["answer"],
            expected
        );
    }
}

#[test]
fn a_result_is_cut_as_the_main_agents_is_and_has_each_calls_warnings() {
    let (world, answer) = (World::new(), "word ".repeat(10_000));
    world.settings("[sandbox]\nprotect = false");
    let hook = Reply::call(
        "bash",
        json!({"command": "mkdir -p .git/hooks; echo >> .git/hooks/pre-commit"}),
    );
    let model = ScriptedModel::scripted([("go", vec![hook, Reply::text(&answer)])]);
    let mut client = Client::start(session(&world, &model).auto_approve(true), false, json!({}));
    for _ in 0..2 {
        let result = client.ask("tools/call", spawn("general", "go"));
        let text = result["content"][0]["text"].as_str().unwrap();
        assert!(text.len() < 16_500 && result["structuredContent"]["answer"] == answer);
        assert_eq!(
            world.read(text.split(' ').find(|word| word.ends_with(".md")).unwrap()),
            answer
        );
        assert_has!(text, "[status: completed]", "pre-commit changed");
        assert_has!(
            result["structuredContent"]["warnings"],
            "pre-commit changed"
        );
    }
}

#[test]
fn a_read_only_server_lists_the_tools_that_agents_really_get() {
    let world = World::new();
    let mut client = Client::start(project(&world).session().read_only(true), false, json!({}));
    let listed = client.ask("tools/call", json!({"name": "list_agents"}));
    assert_eq!(
        listed["structuredContent"]["agents"][0]["tools"],
        json!([
            "read_file",
            "glob",
            "grep",
            "git",
            "web_fetch",
            "web_search"
        ])
    );
}

#[test]
fn a_client_that_has_stopped_reading_does_not_keep_the_server_from_ending() {
    let (world, model) = (
        World::new(),
        ScriptedModel::sequence(vec![Reply::text("word ".repeat(100_000))]),
    );
    let mut client = Client::start(session(&world, &model), false, json!({}));
    (1..=2).for_each(|id| client.request(id, "tools/call", spawn("explore", "go")));
    wait_until(|| world.path("~/.cache/depute/answers").exists());
    client.stop.cancel();
    wait_until(|| client.server.is_finished());
}
