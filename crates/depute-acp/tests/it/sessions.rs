//! Opening, listing, loading and closing sessions.

use depute_testkit::{Reply, Server, World, assert_has, wait_until};
use serde_json::json;

use crate::editor::Editor;

#[test]
fn an_earlier_run_is_listed_replayed_and_continued() {
    let server = Server::sequence(vec![
        Reply::text("Looking.").and_call("glob", json!({"pattern": "*.rs"})),
        Reply::text("There is none."),
        Reply::text("As I said."),
    ]);
    let world = World::new().with_anthropic(&server);
    let mut first = Editor::start(&world, json!({}));
    let session = first.new_session();
    first.prompt(&session, "Find the code");

    // The first editor still has the chat open.
    let mut second = Editor::start(&world, json!({}));
    let listed = second.open("session/list", json!({}))["result"]["sessions"].take();
    assert_eq!(
        [&listed[0]["sessionId"], &listed[0]["title"]],
        [&session, "Find the code"]
    );
    let loaded = second.open(
        "session/load",
        json!({"sessionId": session, "mcpServers": []}),
    );
    assert_eq!(loaded["result"]["modes"]["currentModeId"], "ask");
    let kinds = Vec::from_iter(
        second
            .updates
            .iter()
            .map(|update| &update["update"]["sessionUpdate"]),
    );
    assert_eq!(
        kinds,
        [
            "user_message_chunk",
            "agent_message_chunk",
            "tool_call",
            "tool_call_update",
            "agent_message_chunk"
        ]
    );
    second.prompt(&session, "Sure?");
    assert_has!(second.said(&session), "There is none.", "As I said.");

    first.updates.clear();
    first.prompt(&session, "/undo");
    first.prompt(&session, "/cost");
    second.updates.clear();
    second.prompt(&session, "/cost");
    assert_has!(first.said(&session), second.said(&session).trim());
}

#[test]
fn the_clients_servers_are_used_but_never_replace_the_users() {
    let server = Server::sequence(vec![
        Reply::call("mcp__My-Server__echo", json!({"text": "hi"})),
        Reply::echo(),
    ]);
    let world = World::new().with_anthropic(&server);
    world.settings("auto_approve = true\n[mcp.own]\ncommand = 'true'");
    let program = |name, log| json!({"name": name, "command": "python3", "args": world.mcp_server(log), "env": []});
    let servers = json!([program("My Server", "used"), program("own", "unused"), {"type": "sse", "name": "old", "url": "http://127.0.0.1:1", "headers": []}]);
    let mut editor = Editor::start(&world, json!({"session": {"notices": {}}}));
    let opened = editor.open("session/new", json!({"mcpServers": servers}));
    let session = opened["result"]["sessionId"].as_str().unwrap();
    editor.prompt(session, "Go");
    assert_has!(editor.said(session), r#"echo {"text": "hi"}"#);
    assert_has!(
        json!(editor.updates_of(session, "notice")),
        "`own` is left out",
        "no transport `sse`"
    );
    assert_eq!(
        [world.mcp_starts("used"), world.mcp_starts("unused")],
        [1, 0]
    );
}

#[test]
fn closing_a_session_cancels_its_prompt() {
    let server = Server::start(|_| Reply::never());
    let world = World::new().with_anthropic(&server);
    let mut editor = Editor::start(&world, json!({}));
    let session = editor.new_session();
    let prompt = editor.begin_prompt(&session, "Hang");
    wait_until(|| server.requests().len() == 1);
    editor.call("session/close", json!({"sessionId": session}));
    assert_eq!(editor.response(prompt)["result"]["stopReason"], "cancelled");
    let resumed = editor.open("session/resume", json!({"sessionId": session}));
    assert!(resumed["result"].is_object(), "{resumed}");
}
