//! Children, for clients that know them and for those that don't.

use depute_testkit::{Reply, Server, World, assert_has, wait_until};
use serde_json::json;

use crate::editor::Editor;

fn delegating() -> Server {
    Server::scripted([
        (
            "Start",
            vec![
                Reply::spawns("explore", ["Look"]),
                Reply::text("It has looked."),
            ],
        ),
        (
            "Look",
            vec![
                Reply::call("glob", json!({"pattern": "*.rs"})),
                Reply::text("Nothing here."),
            ],
        ),
    ])
}

#[test]
fn a_client_without_subagents_sees_a_childs_calls_in_the_chat() {
    let server = delegating();
    let world = World::new().with_anthropic(&server);
    let mut editor = Editor::start(&world, json!({}));
    let session = editor.new_session();
    editor.prompt(&session, "Start");
    assert!(
        editor
            .updates
            .iter()
            .all(|update| update["sessionId"] == *session)
    );
    assert_eq!(
        editor.updates_of(&session, "tool_call")[1]["title"],
        "explore #1: glob *.rs"
    );
    assert_eq!(editor.said(&session), "It has looked.");
    assert!(editor.updates_of(&session, "subagent_update").is_empty());
}

#[test]
fn a_client_with_subagents_gets_a_session_for_each_child_live_and_when_it_loads() {
    let server = delegating();
    let world = World::new().with_anthropic(&server);
    let mut live = Editor::start(&world, json!({"subagents": {}}));
    let session = live.new_session();
    live.prompt(&session, "Start");
    let mut later = Editor::start(&world, json!({"subagents": {}}));
    later.open(
        "session/load",
        json!({"sessionId": session, "mcpServers": []}),
    );

    let child = format!("{session}.1");
    for editor in [&mut live, &mut later] {
        let first_mention = editor.update_with(&format!(r#""sessionId":"{child}""#));
        assert_eq!(
            [
                &first_mention["sessionId"],
                &first_mention["update"]["title"]
            ],
            [&session, "explore #1"]
        );
        assert_eq!(editor.said(&child), "Nothing here.");
        assert_eq!(
            editor.updates_of(&child, "tool_call")[0]["title"],
            "glob *.rs"
        );
        let updates = editor.updates_of(&session, "subagent_update");
        assert_eq!(
            updates.last().unwrap()["state"],
            json!({"state": "idle", "stopReason": "end_turn"})
        );
    }
}

#[test]
fn a_background_child_outlasts_new_prompts_and_another_is_stopped_alone() {
    let server = Server::start(|request| {
        let spawn = |task| json!({"agent": "general", "task": task, "background": true});
        let last = request.user_texts().last().unwrap().to_string();
        match (request.task(), request.turn()) {
            ("Start", 0) => {
                Reply::call("spawn_agent", spawn("Wait")).and_call("spawn_agent", spawn("Hang"))
            }
            ("Start", _) => Reply::text(format!("Heard: {last}")),
            ("Wait", 0) => Reply::call(
                "bash",
                json!({"command": "until [ -e go ]; do sleep 0.05; done"}),
            ),
            ("Wait", _) => Reply::text("I was let go."),
            _ => Reply::never(),
        }
    });
    let world = World::new().with_anthropic(&server);
    world.settings("auto_approve = true");
    let mut editor = Editor::start(&world, json!({"subagents": {}}));
    let session = editor.new_session();
    assert_eq!(editor.prompt(&session, "Start"), "end_turn");
    // Some clients cancel before each prompt.
    editor.cancel(&session);
    assert_eq!(editor.prompt(&session, "Still there?"), "end_turn");
    assert_has!(editor.said(&session), "Heard: Still there?");

    wait_until(|| !server.requests_for("Hang").is_empty());
    editor.cancel(&format!("{session}.2"));
    editor.update_with(r#""stopReason":"cancelled""#);
    world.write("go", "");
    editor.update_with("usage_update");
    assert_has!(editor.said(&session), "I was let go.");
}
