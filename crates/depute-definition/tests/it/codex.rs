use depute_definition::{Definition, Dialect, Origin, Reading};
use depute_types::ThinkingLevel;

const CLEAN: &str = "name = 'a'\nmodel = 'gpt-6'\nmodel_reasoning_effort = 'high'\nsandbox_mode = 'read-only'\n\
    developer_instructions = \"\"\"\nOne\nTwo\n\"\"\"\n\
    [[skills.config]]\npath = '/x/tdd/SKILL.md'\n[[skills.config]]\npath = '/x/off'\nenabled = false\n";

fn read(bytes: impl AsRef<[u8]>) -> Reading {
    Reading::of_bytes(
        bytes.as_ref(),
        Origin::imported("stem").dialect(Dialect::Codex),
    )
}

/// An agent that has instructions and these keys.
fn agent(keys: &str) -> Definition {
    read(format!("developer_instructions = 'x'\n{keys}"))
        .definition
        .unwrap()
}

#[test]
fn its_keys_become_an_agents_fields() {
    let agent = read(CLEAN).definition.unwrap();
    assert_eq!(agent.instructions, "One\nTwo");
    assert_eq!(agent.models, ["gpt-6"]);
    assert_eq!(agent.skills, ["tdd"]);
    assert_eq!(agent.thinking_level, Some(ThinkingLevel::High));
    assert!(agent.restrictions().is_read_only());
}

#[test]
fn an_agent_is_the_same_however_it_was_saved() {
    let expected = read(CLEAN).definition.unwrap();
    let windows = format!("\u{feff}{}", CLEAN.replace('\n', "\r\n"));
    let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [windows.into_bytes(), utf16] {
        assert_eq!(read(bytes).definition.as_ref(), Some(&expected));
    }
}

#[test]
fn an_agent_without_a_name_has_its_files() {
    assert_eq!(
        read("developer_instructions = ''").definition.unwrap().name,
        "stem"
    );
}

#[test]
fn a_mode_with_full_access_changes_no_right() {
    assert_eq!(
        agent("sandbox_mode = 'danger-full-access'").rights,
        Default::default()
    );
}

#[test]
fn what_cannot_be_read_or_might_lose_a_restriction_is_broken_with_its_line() {
    for (rest, cause) in [
        ("model = “gpt”", "straight quotes"),
        ("model = \"C:\\Users\"", "backslash"),
        ("sandbox_mode = 'read-olny'", "did you mean `read-only`?"),
        ("sandbox_mode = true", "isn't known"),
        ("sandbox_mod = 'read-only'", "did you mean `sandbox_mode`?"),
        (
            "[mcp_servers.docs]\nsandbox_mode = 'read-only'",
            "move it above",
        ),
    ] {
        let reading = read(format!(
            "name = 'a' # mine\n{rest}\ndeveloper_instructions = 'x'"
        ));
        assert_eq!(reading.name.as_deref(), Some("a"));
        assert!(reading.is_broken(), "{rest}");
        let error = &reading.diagnostics[0];
        assert!(error.to_string().contains(cause), "{error}");
        assert_eq!(error.line(), Some(2), "{error}");
    }
}

#[test]
fn a_file_without_instructions_is_broken() {
    assert!(read("name = 'a'").is_broken());
}

#[test]
fn a_read_only_profile_wins_over_a_wider_mode() {
    let agent = agent("default_permissions = ':read-only'\nsandbox_mode = 'workspace-write'");
    assert!(agent.restrictions().is_read_only());
    assert_eq!(agent.unmet(&[]), []);
}

#[test]
fn a_profile_of_the_users_own_breaks_the_file() {
    assert!(read("developer_instructions = 'x'\ndefault_permissions = 'my-own'").is_broken());
}

#[test]
fn what_is_switched_off_is_denied_and_not_missed() {
    let agent = agent("features.shell_tool = false\nmcp_servers.off.enabled = false");
    assert!(!agent.rights.allowed.contains("bash"));
    assert_eq!(agent.unmet(&[]), []);
}

#[test]
fn a_skills_path_may_be_from_windows() {
    let agent = agent(r"skills.config = [{path = 'C:\skills\tdd\SKILL.md'}]");
    assert_eq!(agent.skills, ["tdd"]);
    assert_eq!(agent.unmet(&[]), []);
}

#[test]
fn a_key_that_changes_the_work_and_is_not_followed_is_unmet() {
    for (key, rest) in [
        ("model_provider", " = 'ollama'"),
        ("temperature", " = 3"),
        ("sandbox_workspace_write", ".network_access = false"),
    ] {
        let unmet = agent(&format!("{key}{rest}")).unmet(&[]);
        assert_eq!(unmet[0].what, format!("the key `{key}`"));
    }
}
