//! `depute acp` as a process. `depute-acp` tests the protocol.

use std::{
    io::{BufRead, BufReader, Write},
    process::Stdio,
};

use depute_testkit::{Reply, Server, assert_has};
use serde_json::{Value, json};

use crate::{DEPUTE, Depute, Running, world};

#[test]
fn it_serves_within_its_flags_until_its_input_ends_and_leaves_a_recorded_run() {
    let write = Reply::call("write_file", json!({"path": "file", "content": ""}));
    let server = Server::scripted([("go", vec![write, Reply::echo()])]);
    let world = world(&server);
    let mut command = world.command(DEPUTE, &["acp", "--read-only"]);
    let mut acp = Running(Some(command.stdin(Stdio::piped()).spawn().unwrap()));
    let mut input = acp.child().stdin.take().unwrap();
    let mut lines = BufReader::new(acp.child().stdout.take().unwrap()).lines();
    let mut request = |method: &str, params: Value| {
        let message = json!({"jsonrpc": "2.0", "id": method, "method": method, "params": params});
        writeln!(input, "{message}").unwrap();
        loop {
            let mut message: Value = serde_json::from_str(&lines.next().unwrap().unwrap()).unwrap();
            if message["id"] == method {
                return message["result"].take();
            }
        }
    };

    request("initialize", json!({"protocolVersion": 1}));
    let session = request(
        "session/new",
        json!({"cwd": world.path(""), "mcpServers": []}),
    );
    let id = session["sessionId"].as_str().unwrap();
    let prompt = json!({"sessionId": id, "prompt": [{"type": "text", "text": "go"}]});
    assert_eq!(request("session/prompt", prompt)["stopReason"], "end_turn");
    drop(input);
    acp.wait().exits(0);
    assert_has!(
        world.depute(&["runs", id]).stdout,
        "`write_file` is not available"
    );
}
