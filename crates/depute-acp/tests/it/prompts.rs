//! One prompt, from its content to its ending.

use depute_testkit::{Reply, Server, World, assert_has, wait_until};
use serde_json::{Value, json};

use crate::editor::Editor;

#[test]
fn a_reply_streams_and_an_edit_comes_with_its_diff() {
    let edit = json!({"path": "a.txt", "old_string": "two", "new_string": "2"});
    let server = Server::sequence(vec![
        Reply::text("I will look.").and_call("read_file", json!({"path": "a.txt"})),
        Reply::call("edit_file", edit),
        Reply::text("It is a digit now.").in_pieces(4),
    ]);
    let world = World::new().with_anthropic(&server);
    let file = world.write("a.txt", "one\ntwo\n");
    let mut editor = Editor::start(&world, json!({}));
    let session = editor.new_session();
    assert_eq!(editor.prompt(&session, "Go"), "end_turn");

    assert_eq!(editor.said(&session), "I will look.It is a digit now.");
    assert!(editor.updates_of(&session, "agent_message_chunk").len() > 2);
    let calls = editor.updates_of(&session, "tool_call");
    assert_eq!(
        Vec::from_iter(calls.iter().map(|call| &call["kind"])),
        ["read", "edit"]
    );
    let edit_id = calls[1]["toolCallId"].clone();
    let shown = editor.update_with("oldText")["update"].take();
    assert_eq!(shown["toolCallId"], edit_id);
    assert_eq!(
        shown["content"],
        json!([{"type": "diff", "path": file, "oldText": "one\ntwo\n", "newText": "one\n2\n"}])
    );
    assert_eq!(editor.updates_of(&session, "usage_update").len(), 1);
}

#[test]
fn a_linked_file_is_attached_unless_a_rule_denies_it() {
    let server = Server::start(|_| Reply::text("Seen"));
    let world = World::new().with_anthropic(&server);
    world.settings("[permissions]\ndeny = ['read(private.txt)']");
    world.write("my notes.txt", "Buy milk");
    world.write("private.txt", "Sell the cow");
    let mut editor = Editor::start(&world, json!({}));
    let session = editor.new_session();
    let link = |name| json!({"type": "resource_link", "name": name, "uri": format!("file://{}/{name}", world.project)});
    let prompt =
        json!([link("my%20notes.txt"), {"type": "text", "text": "and"}, link("private.txt")]);
    editor.call(
        "session/prompt",
        json!({"sessionId": session, "prompt": prompt}),
    );
    let sent = &server.requests()[0].text;
    assert!(sent.contains("Buy milk") && !sent.contains("Sell the cow"));
    assert_has!(editor.said(&session), "was not attached");
}

#[test]
fn commands_and_skills_are_offered_and_work() {
    let server = Server::start(|request| Reply::text(request.user_texts().concat()));
    let world = World::new().with_anthropic(&server);
    world.write(
        ".bricks/commands/ship.md",
        "---\ndescription: Ships it.\n---\nShip $ARGUMENTS now.",
    );
    let mut editor = Editor::start(&world, json!({}));
    let session = editor.new_session();
    let offered = editor.update_with("availableCommands").to_string();
    assert_has!(offered, "Ships it.", "\"undo\"", "code-review");
    assert!(!offered.contains("\"quit\""));

    for (input, said) in [
        ("/ship v2", "Ship v2 now."),
        ("/cost", "In all:"),
        ("@explore Look around", "Look around"),
        ("!echo '```' $((6 * 7))", "````\n``` 42\n````"),
        ("/auto on", "Auto is on"),
    ] {
        editor.updates.clear();
        assert_eq!(editor.prompt(&session, input), "end_turn", "{input}");
        assert_has!(editor.said(&session), said);
    }
    assert_eq!(
        editor.updates_of(&session, "current_mode_update")[0]["currentModeId"],
        "auto"
    );
}

#[test]
fn a_cancelled_prompt_says_so_and_the_next_one_is_answered() {
    let server = Server::start(
        |request| match request.user_texts().concat().contains("Other") {
            true => Reply::text("Here"),
            false => Reply::never(),
        },
    );
    let world = World::new().with_anthropic(&server);
    let mut editor = Editor::start(&world, json!({}));
    let session = editor.new_session();
    let hanging = editor.begin_prompt(&session, "Hang");
    wait_until(|| server.requests().len() == 1);
    editor.cancel(&session);
    assert_eq!(editor.prompt(&session, "Other"), "end_turn");
    assert_eq!(
        editor.response(hanging)["result"]["stopReason"],
        "cancelled"
    );
    assert_eq!(editor.said(&session), "Here");
}

#[test]
fn a_providers_error_is_the_prompts_and_retry_goes_on() {
    let server = Server::start(
        |request| match request.text.contains(r#""model":"small""#) {
            true => Reply::text(format!("Heard {}", request.user_texts().concat())),
            false => Reply::http(401, "invalid key"),
        },
    );
    let world = World::new().with_anthropic(&server);
    world.settings(&format!("providers.lab.base_url = '{}'", server.url()));
    let mut editor = Editor::start(&world, json!({}));
    let session = editor.new_session();
    let id = editor.begin_prompt(&session, "Go");
    assert_has!(
        editor.response(id)["error"]["message"],
        "The key was not accepted",
        "/retry"
    );
    assert_eq!(editor.prompt(&session, "/retry lab/small"), "end_turn");
    assert_has!(editor.said(&session), "Heard Go");
}

#[test]
fn a_bad_message_is_refused_and_the_server_goes_on() {
    let world = World::new();
    let mut editor = Editor::start(&world, json!({}));
    for (line, code) in [
        ("{".to_owned(), -32_700),
        ("[]".into(), -32_600),
        ("x".repeat(17 << 20), -32_600),
    ] {
        editor.write(line);
        assert_eq!(
            editor.next(|message| message["id"] == Value::Null)["error"]["code"],
            code
        );
    }
    let cases = [
        ("session/fork", json!({}), "no method"),
        ("session/new", json!({"cwd": "relative"}), "absolute"),
        ("session/new", json!({"cwd": world.project}), "depute login"),
        (
            "session/load",
            json!({"cwd": world.project, "sessionId": "../../x"}),
            "not the id of a run",
        ),
        (
            "session/load",
            json!({"cwd": world.project, "sessionId": "gone"}),
            "there is no run",
        ),
        (
            "session/prompt",
            json!({"sessionId": "gone", "prompt": []}),
            "not open",
        ),
        (
            "session/prompt",
            json!({"sessionId": "gone", "prompt": [{"type": "image"}]}),
            "image",
        ),
    ];
    for (method, params, cause) in cases {
        assert_has!(editor.call(method, params)["error"]["message"], cause);
    }
}
