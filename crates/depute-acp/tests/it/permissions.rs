//! Questions, and what their answers allow.

use depute_testkit::{Reply, Server, World, assert_has};
use serde_json::json;

use crate::editor::Editor;

/// A model that touches the file that each prompt names.
fn toucher() -> Server {
    Server::start(|request| match request.turn() % 2 {
        0 => Reply::call(
            "bash",
            json!({"command": format!("touch {}", request.user_texts().last().unwrap())}),
        ),
        _ => Reply::text("Done"),
    })
}

#[test]
fn only_an_offered_approval_runs_a_command() {
    let server = toucher();
    let world = World::new().with_anthropic(&server);
    let mut editor = Editor::start(&world, json!({}));
    let session = editor.new_session();
    let selected =
        |option| json!({"result": {"outcome": {"outcome": "selected", "optionId": option}}});
    let answers = [
        ("approved", selected("once")),
        ("denied", selected("no")),
        ("unoffered", selected("yes")),
        (
            "cancelled",
            json!({"result": {"outcome": {"outcome": "cancelled", "optionId": "once"}}}),
        ),
        (
            "failed",
            json!({"error": {"code": -32_603, "message": "no"}}),
        ),
    ];
    for (file, mut answer) in answers {
        let prompt = editor.begin_prompt(&session, file);
        let question = editor.question();
        let call = &question["params"]["toolCall"];
        assert_eq!(call["rawInput"]["command"], format!("touch {file}"));
        assert_eq!(
            call["toolCallId"],
            editor.updates_of(&session, "tool_call").last().unwrap()["toolCallId"]
        );
        answer["id"] = question["id"].clone();
        editor.write(answer);
        assert_eq!(editor.response(prompt)["result"]["stopReason"], "end_turn");
        assert_eq!(world.path(file).exists(), file == "approved", "{file}");
    }
}

#[test]
fn a_rule_for_the_chat_and_the_auto_mode_do_away_with_questions() {
    let server = toucher();
    let world = World::new().with_anthropic(&server);
    let mut editor = Editor::start(&world, json!({}));
    let session = editor.new_session();
    let prompt = editor.begin_prompt(&session, "a");
    let question = editor.question();
    editor.choose(&question, "rule_for_session");
    editor.response(prompt);
    std::fs::remove_file(world.path("a")).unwrap();
    editor.prompt(&session, "a");

    let other = editor.new_session();
    editor.call(
        "session/set_mode",
        json!({"sessionId": other, "modeId": "auto"}),
    );
    editor.prompt(&other, "b");
    assert!(world.path("a").exists() && world.path("b").exists());
}

#[test]
fn a_question_about_an_edit_has_its_diff_and_is_withdrawn_by_a_cancellation() {
    let server = Server::sequence(vec![Reply::call(
        "write_file",
        json!({"path": "new.md", "content": "one\n"}),
    )]);
    let world = World::new().with_anthropic(&server);
    world.settings("[permissions]\nask = ['edit(*.md)']");
    let mut editor = Editor::start(&world, json!({}));
    let session = editor.new_session();
    let prompt = editor.begin_prompt(&session, "Go");
    let question = editor.question();
    let content = &question["params"]["toolCall"]["content"];
    assert_has!(content[0], "the rule `edit(*.md)`");
    assert_eq!(
        content[1],
        json!({"type": "diff", "path": world.path("new.md"), "oldText": null, "newText": "one\n"})
    );

    editor.cancel(&session);
    assert_eq!(editor.response(prompt)["result"]["stopReason"], "cancelled");
    let withdrawal = editor.next(|message| message["method"] == "$/cancel_request");
    assert_eq!(withdrawal["params"]["requestId"], question["id"]);
    editor.choose(&question, "once");
    editor.prompt(&session, "/cost");
    assert!(!world.path("new.md").exists());
}

#[test]
fn a_merge_that_is_denied_ends_as_failed() {
    let write = Reply::call("write_file", json!({"path": "new.md", "content": "one\n"}));
    let server = Server::scripted([("Write", vec![write, Reply::text("Written")])]);
    let world = World::new().with_anthropic(&server);
    world.agent("apart", "isolation: worktree");
    world.settings("[permissions]\nask = ['edit(*.md)']");
    let mut editor = Editor::start(&world, json!({}));
    let session = editor.new_session();
    let prompt = editor.begin_prompt(&session, "@apart Write");
    let write = editor.question();
    editor.choose(&write, "once");
    let merge = editor.question();
    editor.choose(&merge, "no");
    editor.response(prompt);

    let last = editor
        .updates_of(&session, "tool_call_update")
        .pop()
        .unwrap();
    assert_eq!(
        last["toolCallId"],
        merge["params"]["toolCall"]["toolCallId"]
    );
    assert_eq!(last["status"], "failed");
    assert!(!world.path("new.md").exists());
}
