//! OpenCode's second version, and keys that only one tool has.

use depute_types::ThinkingLevel;

use crate::{agent, read, tools};

/// A list of permissions, from lines of an action, a resource and an effect.
fn permissions(rules: &[(&str, &str, &str)]) -> String {
    let entries = rules.iter().map(|(action, resource, effect)| {
        format!("\n  - {{action: '{action}', resource: '{resource}', effect: {effect}}}")
    });
    format!("permissions:{}", entries.collect::<String>())
}

#[test]
fn the_last_matching_rule_of_a_list_wins() {
    for (rules, expected) in [
        (
            &[("edit", "*", "deny"), ("shell", "*", "ask")][..],
            "read bash? glob grep",
        ),
        (&[("*", "*", "deny"), ("read", "*", "allow")], "read"),
        (&[("read", "*", "allow"), ("*", "*", "deny")], ""),
        (
            &[("shell", "git *", "allow"), ("shell", "*", "deny")],
            "read write edit glob grep",
        ),
        (
            &[("shell", "*", "deny"), ("shell", "*", "allow")],
            "read write edit bash glob grep",
        ),
    ] {
        assert_eq!(tools(&agent(&permissions(rules))), expected, "{rules:?}");
    }
    let list = permissions(&[
        ("shell", "*", "deny"),
        ("shell", "git *", "allow"),
        ("shell", "git push *", "ask"),
    ]);
    let map = "permission: {bash: {'*': deny, 'git *': allow, 'git push *': ask}}";
    assert_eq!(agent(&list).restrictions(), agent(map).restrictions());
    assert!(
        !agent(&permissions(&[("subagent", "*", "deny")]))
            .restrictions()
            .allows("spawn_agent")
    );
}

#[test]
fn a_rule_that_is_incomplete_or_misplaced_breaks_the_file() {
    for fields in [
        "permissions: [{action: shell, effect: deny}]",
        &permissions(&[("shell", "*", "never")]),
        "hooks:\nPreToolUse:\n  - command: x",
        "hook:\n  PreToolUse:\n    - command: x",
    ] {
        assert!(read(fields).is_broken(), "{fields}");
    }
}

#[test]
fn a_variant_is_the_thinking_level() {
    for fields in [
        "model: a/b#high",
        "model: a/b\nvariant: high",
        "thinking_level: high\nmodel: a/b#low",
    ] {
        let agent = agent(fields);
        assert_eq!(
            (&agent.models[..], agent.thinking_level),
            (&["a/b".to_owned()][..], Some(ThinkingLevel::High))
        );
    }
}

#[test]
fn omitting_claude_md_leaves_out_the_instructions() {
    assert!(!agent("omitClaudeMd: true").project_instructions);
    assert!(agent("omitClaudeMd: false").project_instructions);
}

#[test]
fn a_remote_agent_is_named_and_not_run() {
    let reading = read("kind: remote");
    assert!(reading.definition.is_none() && reading.diagnostics[0].message.contains("remote"));
    assert!(read("kind: local").definition.is_some());
}
