use depute_definition::{Dialect, Origin, Reading};

use crate::agent;

#[test]
fn only_what_is_asked_for_and_would_change_the_work_is_unmet() {
    for (fields, expected) in [
        (
            "tools: Read, TodoWrite\ncolor: red\nhooks: {}\ndisallowedTools: Task, mcp__x",
            "",
        ),
        (
            "tools: [mcp__docs__a, mcp__docs__b, 'hub/*', mcp__here]",
            "the server `docs`, the server `hub`",
        ),
        (
            "tools: [github, git_diff, git_log, gitlab]",
            "the server `github`, the server `git`, the tool `gitlab`",
        ),
        (
            "tools: [read/problems, Task]",
            "the tool `read/problems`, the tool `Task`",
        ),
        (
            "memory: user\npermissionMode: acceptEdits",
            "the key `memory`, the key `permissionMode`",
        ),
    ] {
        let unmet = agent(fields).unmet(&["read_file", "mcp__here"]);
        assert_eq!(
            Vec::from_iter(unmet.iter().map(|it| it.what.as_str())).join(", "),
            expected
        );
    }
    assert!(
        agent("approvalMode: plan").restrictions().is_read_only()
            && !agent("approvalMode: yolo").restrictions().is_read_only()
    );
    let fixes = agent("tools: [Reed, Research]").unmet(&["read_file"]);
    assert!(
        fixes[0].fix == "did you mean `Read`?" && !fixes[1].fix.contains("did you mean"),
        "{fixes:?}"
    );
}

#[test]
fn factorys_categories_are_not_its_tools_of_the_same_name() {
    for (tools, expected) in [
        ("Read-Only", "read_file glob grep"),
        (
            "[read-only, edit]",
            "read_file glob grep write_file edit_file",
        ),
        ("[Edit, Execute]", "edit_file bash"),
    ] {
        let origin = Origin::imported("a").dialect(Dialect::Factory);
        let rights = Reading::of(&format!("---\ntools: {tools}\n---\n"), origin)
            .definition
            .unwrap()
            .rights;
        let all = [
            "read_file",
            "glob",
            "grep",
            "write_file",
            "edit_file",
            "bash",
        ]
        .into_iter();
        assert_eq!(
            Vec::from_iter(all.filter(|tool| rights.allowed.contains(tool))).join(" "),
            expected
        );
    }
}
