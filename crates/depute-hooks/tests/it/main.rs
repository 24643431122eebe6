//! The format of hooks.

#![allow(clippy::unwrap_used)]

use depute_hooks::{ClaudeCall, HookDecision, HookReply, Matcher, UnusableInput, read_hooks};
use depute_types::{HookEvent, HookOutput};
use serde_json::{Value, json};

#[test]
fn a_guard_that_cannot_be_understood_stays_a_guard() {
    for written in [
        json!({"PreToolUse": "./guard.sh"}),
        json!({"PreToolUse": [{"matcher": ["Bash"], "hooks": [{"command": "x"}]}]}),
        json!({"PreToolUse": [{"hooks": [{"type": "http", "url": "x"}]}]}),
        json!({"PreToolUse": [{"hooks": [{"command": 7}]}]}),
        json!({"PreToolUse": [{"hooks": [{"command": "x", "shell": "powershell"}]}]}),
        json!({"PreTolUse": [{"hooks": [{"command": "x"}]}]}),
        json!([{"event": "PreToolUse", "command": "x"}]),
    ] {
        let hooks = read_hooks(&written, &Default::default()).hooks;
        assert!(
            matches!(&hooks[..], [hook] if hook.is_guard() && !hook.is_supported()),
            "{written}"
        );
    }
}

#[test]
fn the_forms_that_people_type_give_the_same_hook() {
    let read = |written| read_hooks(&written, &Default::default());
    let clean = read(
        json!({"PreToolUse": [{"matcher": "", "hooks": [{"type": "command", "command": "x"}]}]}),
    );
    assert!(clean.hooks[0].is_supported());
    for written in [
        json!({"pre_tool_use": [{"matcher": "*", "hooks": [{"command": "x"}]}]}),
        json!({"PreToolUse": {"hooks": {"command": "x"}}}),
        json!({"hooks": {"PreToolUse": [{"command": "x"}]}}),
    ] {
        assert_eq!(read(written), clean);
    }
    assert_eq!(
        read(json!({"Notification": [], "pre": "x"})).unknown_events,
        ["Notification", "pre"]
    );
}

#[test]
fn a_matcher_is_a_list_of_names_or_an_expression() {
    let tools = [
        "bash",
        "git",
        "edit_file",
        "write_file",
        "read_file",
        "spawn_agent",
        "mcp__docs__find",
    ];
    for (matcher, expected) in [
        ("Bash", "bash git"),
        ("Edit|Write", "edit_file write_file"),
        ("MultiEdit, Task", "edit_file spawn_agent"),
        ("mcp__docs", ""),
        ("mcp__docs__.*", "mcp__docs__find"),
        ("^(?!Read|Bash|mcp)", "edit_file write_file spawn_agent"),
        ("(unclosed", &tools.join(" ")),
    ] {
        let compiled = Matcher::new(matcher);
        let matched: Vec<_> = tools
            .into_iter()
            .filter(|tool| compiled.matches_tool(tool))
            .collect();
        assert_eq!(matched.join(" "), expected, "{matcher}");
    }
}

fn call<'a>(tool: &'a str, arguments: &'a Value) -> ClaudeCall<'a> {
    ClaudeCall {
        tool,
        arguments,
        project: "/project".into(),
        root: "/copy".into(),
    }
}

#[test]
fn a_path_reaches_a_hook_in_one_spelling_and_comes_back_relative() {
    for path in [".env", "./src/../.env", "/project/.env", "/copy//.env"] {
        assert_eq!(
            call("read_file", &json!({"path": path})).input(),
            json!({"file_path": "/copy/.env"})
        );
    }
    let schema = json!({"properties": {"path": {}, "content": {}}});
    let input = json!({"file_path": "/copy/b", "content": "x", "description": "y"});
    assert_eq!(
        call("write_file", &json!({"path": "a"})).arguments_from(&input, &schema),
        Ok(json!({"path": "b", "content": "x"}))
    );
}

#[test]
fn the_git_tool_is_shown_as_a_command_that_cannot_be_changed() {
    let arguments = json!({"command": "show", "revision": "HEAD:.env"});
    let call = call("git", &arguments);
    assert_eq!(
        (call.name(), call.input()),
        ("Bash", json!({"command": "git show HEAD:.env"}))
    );
    let changed = call.arguments_from(&json!({"command": "ls"}), &json!({}));
    assert_eq!(changed, Err(UnusableInput::CommandForGit));
}

#[test]
fn the_exit_code_and_the_output_give_a_decision() {
    let allow = r#"{"hookSpecificOutput": {"permissionDecision": "allow"}}"#;
    let deny = r#"{"hookSpecificOutput": {"permissionDecision": "deny", "permissionDecisionReason": "no"}}"#;
    let blocked = || HookDecision::Block("no".into());
    for (code, stdout, decision, has_failed) in [
        (0, "plain", HookDecision::None, false),
        (0, allow, HookDecision::Allow, false),
        (2, allow, blocked(), false),
        (1, deny, blocked(), true),
        (0, &format!("Loading…\n{deny}"), blocked(), false),
        (
            0,
            r#"{"decision": "defer", "reason": "no"}"#,
            HookDecision::Ask("no".into()),
            false,
        ),
        (0, r#"{"decision": "#, HookDecision::None, true),
    ] {
        let output = HookOutput {
            code,
            stdout: stdout.into(),
            stderr: "no\n".into(),
        };
        let reply = HookReply::of(HookEvent::PreToolUse, &output);
        assert_eq!(
            (reply.decision, reply.failure.is_some(), reply.context),
            (decision, has_failed, None),
            "{stdout}"
        );
    }
}

#[test]
fn a_matcher_that_is_written_as_a_rule_is_a_condition() {
    let written = json!({"PreToolUse": [{"matcher": "Bash(git push:*)", "command": "guard"}]});
    let hook = &read_hooks(&written, &Default::default()).hooks[0];
    assert_eq!(
        hook.to_string(),
        "PreToolUse on Bash if Bash(git push:*): guard"
    );
    assert!(Matcher::new("^bash$").matches_tool("bash"));
    assert!(!Matcher::new("Bsh").matches_a_built_in_tool());
}

#[test]
fn each_rule_among_a_matchers_alternatives_gets_a_hook() {
    let read = |matcher: &str| {
        let written = json!({"PreToolUse": [{"matcher": matcher, "command": "x"}]});
        let hooks = read_hooks(&written, &Default::default()).hooks;
        let describe = |hook: &depute_types::Hook| json!([hook.matcher, hook.condition]);
        Value::from_iter(hooks.iter().map(describe))
    };
    assert_eq!(
        read("Write|Bash(rm a|b)"),
        json!([["Write", null], ["Bash", "Bash(rm a|b)"]])
    );
    assert_eq!(
        read("write_file(b)"),
        json!([["write_file", "write_file(b)"]])
    );
    assert_eq!(read("Write, Bash(rm a)"), read("Write|Bash(rm a)"));
    assert_eq!(read("Bash(rm a),"), read("Bash(rm a)"));
    for expression in ["mcp__a__(b|c)", "Write|mcp(__a__.*)"] {
        assert_eq!(read(expression), json!([[expression, null]]));
    }
}
