use std::{
    io::{BufRead, BufReader, Lines, Write},
    process::{ChildStdout, Stdio},
};

use depute_testkit::{Reply, Server, World, assert_has, wait_until};
use serde_json::{Value, json};

use crate::{DEPUTE, Running, world};

struct Client {
    process: Running,
    output: Lines<BufReader<ChildStdout>>,
    /// What each request carries, in the era without a handshake.
    meta: Value,
}

impl Client {
    fn start(world: &World, modern: bool, capabilities: Value, flags: &[&str]) -> Self {
        let mut process = Running(Some(
            world.command(DEPUTE, &[&["mcp"], flags].concat()).stdin(Stdio::piped()).spawn().unwrap(),
        ));
        let (output, info) = (
            BufReader::new(process.child().stdout.take().unwrap()).lines(),
            json!({"name": "test", "version": "1"}),
        );
        let mut client = Self { process, output, meta: json!({}) };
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

    fn send(&mut self, line: impl std::fmt::Display) {
        writeln!(self.process.child().stdin.as_mut().unwrap(), "{line}").unwrap();
    }

    fn request(&mut self, id: u32, method: &str, mut params: Value) {
        params["_meta"] = self.meta.clone();
        params["_meta"]["progressToken"] = id.into();
        self.send(json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}));
    }

    fn next(&mut self, wanted: impl Fn(&Value) -> bool) -> Value {
        self.output.by_ref().map(|line| serde_json::from_str(&line.unwrap()).unwrap()).find(wanted).unwrap()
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
        let mut client = Client::start(&world, modern, json!({}), &[]);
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
            client.request(1, "subscriptions/listen", json!({"notifications": {"toolsListChanged": true}}));
            client.next(|_| true);
        }
        world.agent("late", "");
        client.next(|message| message["method"] == "notifications/tools/list_changed");
        assert_has!(client.ask("tools/call", json!({"name": "list_agents"})), "late");
        assert_has!(
            client.ask("tools/call", json!({"name": "explain_agent", "arguments": {"agent": "late"}})),
            "From .bricks"
        );
        assert_eq!(client.ask("tools/call", spawn("late", "go"))["isError"], true);
        client.process.wait().exits(0);
    }
}

#[test]
fn calls_run_side_by_side_report_progress_are_guarded_and_can_be_cancelled() {
    for modern in [false, true] {
        let write = Reply::call("write_file", json!({"path": "file", "content": ""})).once_live(2);
        let server =
            Server::scripted([("write", vec![write, Reply::echo()]), ("hang", vec![Reply::never()])]);
        let world = world(&server);
        let mut client = Client::start(&world, modern, json!({}), &["--yes"]);
        client.request(1, "tools/call", spawn("explore", "hang"));
        client.request(2, "tools/call", spawn("explore", "write"));
        assert_has!(client.next(|message| message["params"]["progressToken"] == 2), "explore: started");
        assert_has!(client.next(|message| message["id"] == 2)["result"]["content"], "not available");
        client
            .send(json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}));
        wait_until(|| crate::Depute::depute(&world, &["runs"]).stdout.contains("cancelled"));

        let mut outside = spawn("explore", "write");
        outside["arguments"]["instructions_file"] = json!(world.write("~/secret", ""));
        assert_has!(client.ask("tools/call", outside), "outside the allowed folders", "\"isError\":true");
        client.request(3, "tools/call", spawn("explore", "hang"));
        wait_until(|| server.requests_for("hang").len() == 2);
        client.process.wait().exits(0);
        assert!(!world.path("file").exists());
    }
}

#[test]
fn approvals_are_elicited_or_denied_and_a_budget_binds_the_servers_life() {
    let server = Server::scripted([(
        "go",
        vec![
            Reply::call("bash", json!({"command": "echo ran"})).usage(400, 0, 100),
            Reply::echo().usage(400, 0, 100),
        ],
    )]);
    let (world, yes) = (world(&server), json!({"action": "accept", "content": {"answer": "once"}}));

    let mut silent = Client::start(&world, false, json!({}), &["--max-tokens", "1000"]);
    assert_has!(silent.ask("tools/call", spawn("general", "go")), "nobody to ask");
    assert_eq!(silent.ask("tools/call", spawn("general", "go"))["structuredContent"]["status"], "budget");

    let mut old = Client::start(&world, false, json!({"elicitation": {}}), &[]);
    old.request(50, "tools/call", spawn("general", "go"));
    let question = old.next(|message| message["method"] == "elicitation/create");
    assert_has!(question, "echo ran");
    old.send(json!({"jsonrpc": "2.0", "id": question["id"], "result": yes}));
    assert_eq!(old.next(|message| message["id"] == 50)["result"]["structuredContent"]["answer"], "ran\n");

    let mut new = Client::start(&world, true, json!({"elicitation": {"form": {}}}), &[]);
    for (answer, expected) in
        [(yes, "ran\n"), (json!({"action": "decline"}), "bash was denied: the user said no")]
    {
        let mut again = spawn("general", "go");
        again["requestState"] = new.ask("tools/call", again.clone())["requestState"].take();
        again["inputResponses"] = json!({"approval": answer});
        assert_eq!(new.ask("tools/call", again)["structuredContent"]["answer"], expected);
    }
}
