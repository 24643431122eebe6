use std::{
    io::{BufRead, BufReader, Write},
    process::Stdio,
};

use depute_testkit::{Reply, Server, assert_has};
use serde_json::json;

use crate::{DEPUTE, Depute, Running, world};

#[test]
fn it_serves_on_standard_input_and_output_within_its_flags_until_its_input_ends() {
    let write = Reply::call("write_file", json!({"path": "file", "content": ""}));
    let server = Server::scripted([("go", vec![write, Reply::echo(), Reply::text("I remember.")])]);
    let world = world(&server);
    let mut mcp = Running(Some(
        world
            .command(DEPUTE, &["mcp", "--read-only"])
            .stdin(Stdio::piped())
            .spawn()
            .unwrap(),
    ));
    let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
    let call = json!({"name": "spawn_agent", "arguments": {"agent": "general", "task": "go"}});
    for message in [
        json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}),
        json!({"jsonrpc": "2.0", "method": "notifications/initialized"}),
        json!({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": call}),
    ] {
        writeln!(mcp.child().stdin.as_mut().unwrap(), "{message}").unwrap();
    }
    let mut results = BufReader::new(mcp.child().stdout.take().unwrap())
        .lines()
        .skip(1)
        .map(Result::unwrap);
    let result = results.next().unwrap();
    assert_has!(result, "`write_file` is not available");

    let own =
        serde_json::from_str::<serde_json::Value>(&result).unwrap()["result"]["structuredContent"]
            ["id"]
            .take();
    let other = world.depute(&["spawn", "general", "go", "--json"]).json()["id"].take();
    for (id, expected) in [(own, "I remember."), (other, "can't be followed up")] {
        let call = json!({"name": "spawn_agent", "arguments": {"agent": "general", "task": "More", "resume": id}});
        let message = json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": call});
        writeln!(mcp.child().stdin.as_mut().unwrap(), "{message}").unwrap();
        assert_has!(results.next().unwrap(), expected);
    }
    mcp.wait().exits(0);
}
