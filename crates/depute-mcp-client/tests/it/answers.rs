//! What servers really send: results of every shape, progress, broken lines and new tools.

use std::time::Duration;

use depute_mcp_client::{Program, Remote, Server};
use depute_testkit::{Reply, World, assert_has};
use depute_types::{Tool, ToolOutput};
use serde_json::{Value, json};

use crate::call;

/// Its tool `play` does what its arguments say: it reports `progress` so many times, prints `lines` with the request's id
/// for `ID`, adds a `tool`, and answers with `result`.
const SERVER: &str = r#"
import json, sys, time
tools = [{"name": "play", "inputSchema": {"type": "object"}}]
def send(**message): print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)
for request in map(json.loads, sys.stdin):
    method, parameters = request.get("method"), request.get("params", {})
    if method == "initialize":
        send(id=request["id"], result={"protocolVersion": "2025-06-18", "instructions": "Play fair.",
            "capabilities": {"tools": {"listChanged": True}}, "serverInfo": {"name": "a", "version": "1"}})
    elif method == "tools/list": send(id=request["id"], result={"tools": tools})
    elif method == "tools/call":
        play = parameters["arguments"]
        for step in range(play.get("progress", 0)):
            time.sleep(0.2)
            send(method="notifications/progress", params={"progressToken": parameters["_meta"]["progressToken"], "progress": step})
        for line in play.get("lines", []): print(line.replace("ID", str(request["id"])), flush=True)
        if "tool" in play:
            tools.append(play["tool"])
            send(method="notifications/tools/list_changed")
        if "result" in play: send(id=request["id"], result=play["result"])
    elif "id" in request: send(id=request["id"], error={"code": -32601, "message": "unknown"})
"#;

struct Player {
    server: Server,
    _world: World,
}

impl Player {
    fn new(patience_ms: u64) -> Self {
        let world = World::new();
        let script = world.write("server.py", SERVER);
        let mut program = Program::new("python3", [script.as_str()], &world.project);
        program.environment = world.environment();
        Self {
            server: Server::with_timeout("docs", program, Duration::from_millis(patience_ms)),
            _world: world,
        }
    }

    async fn play(&self, arguments: Value) -> Result<ToolOutput, String> {
        call(&self.server, "play", arguments).await
    }

    /// The schema that models get for a tool with this one.
    async fn mended(&self, schema: Value) -> Value {
        let tool = json!({"name": "new", "inputSchema": schema});
        self.play(json!({"tool": tool, "result": text("")}))
            .await
            .unwrap();
        // The announcement is handled on a task of its own.
        tokio::task::yield_now().await;
        let members = self.server.tools().await.unwrap().members;
        members[1].1.parameters.clone()
    }
}

fn text(text: &str) -> Value {
    json!({"content": [{"type": "text", "text": text}]})
}

#[tokio::test]
async fn structured_content_follows_the_text_unless_that_repeats_it() {
    let player = Player::new(30_000);
    for (said, structured, expected) in [
        (
            "2 tickets",
            json!({"ids": [41, 42]}),
            "2 tickets\n{\"ids\":[41,42]}",
        ),
        (
            "{ \"b\": 2,\n \"a\": 1 }",
            json!({"a": 1, "b": 2}),
            "{ \"b\": 2,\n \"a\": 1 }",
        ),
        ("plain", json!({"result": "plain"}), "plain"),
        ("0", json!({"failed": 0}), "0\n{\"failed\":0}"),
        (
            "{\"a\":1}",
            json!({"a": 1, "b": 2}),
            "{\"a\":1}\n{\"a\":1,\"b\":2}",
        ),
    ] {
        let mut result = text(said);
        result["structuredContent"] = structured;
        assert_eq!(
            player.play(json!({"result": result})).await.unwrap().text,
            expected
        );
    }
}

#[tokio::test]
async fn every_block_is_shown_or_named() {
    let image = json!({"type": "image", "mimeType": "image/png", "data": "iVBORw0KGgo="});
    let blocks = json!([
        image,
        {"type": "hologram", "depth": 3},
        {"type": "text", "text": "between"},
        {"type": "audio", "mimeType": "audio/wav", "data": "UklGRiQAAABXQVZFZm10IA=="},
        {"type": "resource", "resource": {"uri": "a:b", "text": "inside"}},
        image,
    ]);
    for result in [
        json!({"content": blocks}),
        json!({"content": blocks, "resultType": "complete"}),
    ] {
        let output = Player::new(30_000)
            .play(json!({"result": result}))
            .await
            .unwrap();
        assert_eq!(output.images.len(), 2);
        assert_has!(
            output.text,
            "`hologram`",
            "between",
            "`audio/wav`",
            "inside"
        );
    }
}

#[tokio::test]
async fn progress_renews_the_timeout_up_to_ten_times_its_length() {
    let (short, endless) = (Player::new(2000), Player::new(2000));
    let (short, endless) = tokio::join!(
        short.play(json!({"progress": 15, "result": text("done")})),
        endless.play(json!({"progress": 1000})),
    );
    assert_eq!(short.unwrap().text, "done");
    assert_has!(endless.unwrap_err(), "no answer in 20 s");
}

#[tokio::test]
async fn a_broken_answer_fails_its_call_and_a_stray_line_does_not() {
    let player = Player::new(30_000);
    for line in [
        r#"{"jsonrpc": "2.0", "id": ID, "result": {"content": [{"type": "text", "text": "\ud83d"}]}}"#,
        r#"{"result": {"structuredContent": {"id": 99, "mean": NaN}}, "jsonrpc": "2.0", "id": ID}"#,
        r#"{"jsonrpc": "2.0", "result": {"content": [{"type": "te"#,
        r#"{"jsonrpc": "2.0", "id": ID, "error": "no"}"#,
        r#"{"result":{"content":[{"type":"text","text":"cut"#,
        r#"{"jsonrpc": "2.0", "id": ID}"#,
    ] {
        let error = player.play(json!({"lines": [line]})).await.unwrap_err();
        assert_has!(error, "can't be read");
    }
    let lines = [
        "Listening…",
        "{ not JSON",
        r#"{"level": "debug", "sent": {"jsonrpc": "2.0", "id": ID, "result": {}}}"#,
        r#"{"jsonrpc": "2.0", "id": 9999, "result": NaN}"#,
    ];
    let output = player
        .play(json!({"lines": lines, "result": text("done")}))
        .await;
    assert_eq!(output.unwrap().text, "done");
}

#[tokio::test]
async fn a_broken_answer_over_http_fails_its_call_too() {
    for (kind, start, end) in [
        ("application/json", "", ""),
        ("text/event-stream", "data: ", "\n\n"),
    ] {
        let site = depute_testkit::Server::start(move |request| {
            let id = &request.body["id"];
            let result = match request.body["method"].as_str().unwrap_or_default() {
                "server/discover" => json!({"resultType": "complete", "ttlMs": 0, "cacheScope": "private", "supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}).to_string(),
                "tools/list" => json!({"tools": [{"name": "play", "inputSchema": {"type": "object"}}]}).to_string(),
                "tools/call" => r#"{"content": [{"type": "text", "text": "\ud83d"}]}"#.into(),
                _ => return Reply::http(404, ""),
            };
            let body =
                format!(r#"{start}{{"jsonrpc": "2.0", "id": {id}, "result": {result}}}{end}"#);
            Reply::http(200, body).header("content-type", kind)
        });
        let server = Server::with_timeout("docs", Remote::new(site.url()), Duration::from_secs(20));
        assert!(server.tools().await.is_ok(), "{kind}");
        let error = call(&server, "play", json!({})).await.unwrap_err();
        assert!(!error.contains("no answer in"), "{kind}: {error}");
    }
}

#[tokio::test]
async fn a_servers_instructions_are_passed_on() {
    assert_eq!(
        Player::new(30_000).server.instructions().await.unwrap(),
        "Play fair."
    );
}

#[tokio::test]
async fn an_announced_tools_schema_is_only_ever_loosened() {
    let branch = |operation: &str| json!({"properties": {"op": {"const": operation}, "any": true}});
    let nested =
        json!({"oneOf": [{"$ref": "#"}, {"$ref": "#/nowhere"}], "not": {"$ref": "#/nowhere"}});
    let schema = json!({
        "oneOf": [branch("peek"), {"anyOf": [branch("purge"), branch("peek")]}],
        "properties": {"nested": nested, "list": {"type": "array", "items": true}},
        "additionalProperties": true,
    });
    let expected = json!({
        "type": "object",
        "additionalProperties": true,
        "properties": {
            "op": {"anyOf": [{"const": "peek"}, {"const": "purge"}]},
            "any": {},
            "nested": {"anyOf": [{}, {}]},
            "list": {"type": "array", "items": {}},
        },
    });
    assert_eq!(Player::new(30_000).mended(schema).await, expected);
}

#[tokio::test]
async fn a_schema_keeps_what_its_reference_and_its_branches_say() {
    let branch = |operation: &str| json!({"properties": {"op": {"const": operation}}});
    let schema = json!({
        "type": ["object", "null"],
        "$ref": "#/$defs/base",
        "$defs": {"base": {"properties": {"id": {}}}},
        "properties": {"op": {"type": "string"}},
        "oneOf": [branch("peek"), branch("purge")],
    });
    assert_eq!(
        Player::new(30_000).mended(schema).await["properties"],
        json!({"id": {}, "op": {"type": "string", "anyOf": [{"const": "peek"}, {"const": "purge"}]}})
    );
}
