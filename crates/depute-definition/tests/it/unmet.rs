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
        let missing: Vec<_> = unmet.iter().map(|unmet| unmet.what.as_str()).collect();
        assert_eq!(missing.join(", "), expected);
    }
}

#[test]
fn only_a_name_one_letter_from_a_tools_gets_a_suggestion() {
    let unmet = agent("tools: [Reed, Research]").unmet(&["read_file"]);
    assert_eq!(unmet[0].fix, "did you mean `Read`?");
    assert!(!unmet[1].fix.contains("did you mean"), "{unmet:?}");
}

#[test]
fn delegation_is_unmet_only_where_sub_agents_may_not_delegate() {
    for name in ["spawn_agent", "Task", "Agent(explore)"] {
        let agent = agent(&format!("tools: [{name}, stop]"));
        let unmet = agent.unmet(&[]);
        assert!(
            unmet.len() == 1 && unmet[0].fix.contains("max_depth"),
            "{unmet:?}"
        );
        assert_eq!(agent.unmet(&["spawn_agent"]), []);
    }
}

#[test]
fn background_verify_and_max_cost_are_read_as_people_write_them() {
    let agent = agent("background: yes\nverify: cargo test -p 'a, b'\nmax_cost: $0.50");
    assert!(agent.background);
    assert_eq!(agent.restrictions().verify(), ["cargo test -p 'a, b'"]);
    assert_eq!(agent.restrictions().max_cost(), Some(0.5));
}

#[test]
fn a_verification_that_cannot_be_read_makes_the_file_broken() {
    for value in ["true", "{command: make}", "[make, {run: make}]"] {
        assert!(
            crate::read(&format!("verify: {value}"))
                .definition
                .is_none(),
            "{value}"
        );
    }
    assert!(agent("verify: false").verify.is_empty());
}
