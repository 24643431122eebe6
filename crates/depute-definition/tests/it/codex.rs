use depute_definition::{Dialect, Origin, Reading};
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

#[test]
fn an_agent_is_the_same_however_it_was_saved() {
    let agent = read(CLEAN).definition.unwrap();
    assert_eq!(
        (
            &*agent.instructions,
            &*agent.models[0],
            &*agent.skills.concat()
        ),
        ("One\nTwo", "gpt-6", "tdd")
    );
    assert!(
        agent.restrictions().is_read_only() && agent.thinking_level == Some(ThinkingLevel::High)
    );
    let windows = format!("\u{feff}{}", CLEAN.replace('\n', "\r\n"));
    for bytes in [
        windows.clone().into_bytes(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ] {
        assert_eq!(read(bytes).definition.as_ref(), Some(&agent));
    }
    let wide = read("developer_instructions = ''\nsandbox_mode = 'danger-full-access'")
        .definition
        .unwrap();
    assert_eq!((&*wide.name, wide.rights), ("stem", Default::default()));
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
        let fault = &reading.diagnostics[0];
        assert!(
            reading.is_broken() && fault.to_string().contains(cause) && fault.line() == Some(2),
            "{fault}"
        );
    }
    assert!(read("name = 'a'").is_broken());
}

#[test]
fn its_other_keys_restrict_too() {
    let rest = "default_permissions = ':read-only'\nsandbox_mode = 'workspace-write'\nfeatures.shell_tool = false\n\
        mcp_servers.off.enabled = false\nskills.config = [{path = 'C:\\skills\\tdd\\SKILL.md'}]";
    let agent = read(format!("developer_instructions = 'x'\n{rest}"))
        .definition
        .unwrap();
    assert!(agent.restrictions().is_read_only() && !agent.rights.allowed.contains("bash"));
    assert_eq!(
        (agent.unmet(&[]), agent.skills),
        (vec![], vec!["tdd".into()])
    );
    assert!(read("developer_instructions = 'x'\ndefault_permissions = 'my-own'").is_broken());
}

#[test]
fn a_key_that_changes_the_work_and_is_not_followed_is_unmet() {
    for line in [
        "model_provider = 'ollama'",
        "temperature = 3",
        "sandbox_workspace_write.network_access = false",
    ] {
        let unmet = read(format!("developer_instructions = 'x'\n{line}"))
            .definition
            .unwrap()
            .unmet(&[]);
        assert!(
            line.starts_with(unmet[0].what.split('`').nth(1).unwrap()),
            "{line}"
        );
    }
}
