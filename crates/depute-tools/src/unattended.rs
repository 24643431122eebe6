//! The variables that tell a command's programs that nobody is there to answer.

use std::process::Command;

const VARIABLES: [(&str, &str); 11] = [
    ("EDITOR", "true"),
    ("VISUAL", "true"),
    ("GIT_EDITOR", "true"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_ASKPASS", ""),
    ("GCM_INTERACTIVE", "never"),
    ("SSH_ASKPASS", "false"),
    ("SSH_ASKPASS_REQUIRE", "force"),
    ("SUDO_ASKPASS", "false"),
];
/// Has a rebase's list edited by `$GIT_EDITOR`, whatever the user's settings say. `GIT_SEQUENCE_EDITOR` would also
/// override an editor that the command itself chooses.
const SEQUENCE_EDITOR: &str = r#"sh -c "$GIT_EDITOR \"\$@\"" editor"#;
const MAX_GIT_SETTINGS: usize = 1000;

/// Keeps editors, pagers and prompts for passwords from waiting.
pub(crate) fn prepare(command: &mut Command) {
    command
        .envs(VARIABLES)
        .env_remove("GIT_SEQUENCE_EDITOR")
        .env_remove("GPG_TTY");
    add_git_setting(command, "sequence.editor", SEQUENCE_EDITOR);
}

/// Passes one of git's settings in the environment, after those that are there already.
pub(crate) fn add_git_setting(command: &mut Command, key: &str, value: &str) {
    let count = command
        .get_envs()
        .find(|(name, _)| *name == "GIT_CONFIG_COUNT")
        .and_then(|(_, count)| count?.to_str()?.parse().ok())
        .unwrap_or(0_usize)
        .min(MAX_GIT_SETTINGS);
    command
        .env(format!("GIT_CONFIG_KEY_{count}"), key)
        .env(format!("GIT_CONFIG_VALUE_{count}"), value)
        .env("GIT_CONFIG_COUNT", (count + 1).to_string());
}
