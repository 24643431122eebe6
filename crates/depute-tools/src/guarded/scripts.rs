//! Finds the scripts that a hook runs.

use std::{fs, os::unix::fs::PermissionsExt};

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value;

use crate::text_file::TextFile;

const MAX_SETTINGS_BYTES: u64 = 1 << 20;
/// The keys under which settings hold a command.
const COMMAND_KEYS: &[&str] = &[
    "command",
    "bash",
    "apiKeyHelper",
    "awsAuthRefresh",
    "awsCredentialExport",
    "otelHeadersHelper",
];
const SCRIPT_EXTENSIONS: &[&str] = &[
    "sh", "bash", "zsh", "py", "js", "mjs", "cjs", "ts", "mts", "rb", "pl", "php", "lua", "ps1",
];
const SHELLS: &[&str] = &[
    "sh", "bash", "zsh", "source", ".", "exec", "python", "python3", "node", "ruby", "perl",
];

/// What comes before the command in a line of pre-commit's or lefthook's settings.
const MANAGER_KEYS: &[&str] = &["entry:", "run:", "run ="];

fn read_small(file: &Utf8Path) -> Option<String> {
    file.metadata()
        .ok()
        .filter(|it| it.is_file() && it.len() <= MAX_SETTINGS_BYTES)?;
    Some(TextFile::decode(&fs::read(file).ok()?).text.into())
}

/// The scripts that the git hooks at `place` run in the working tree at `top`. The place is a hook, a folder of them, or
/// the settings of a manager of hooks. Only files that exist count, since not every word of such a text is a command's.
pub(super) fn run_by_hooks_at(
    place: &Utf8Path,
    top: &Utf8Path,
    home: Option<&Utf8Path>,
) -> Vec<Utf8PathBuf> {
    let hooks = match place.read_dir_utf8() {
        Ok(entries) => entries.flatten().map(|entry| entry.into_path()).collect(),
        Err(_) => vec![place.to_owned()],
    };
    let mut scripts = Vec::new();
    for hook in hooks
        .iter()
        .filter(|hook| hook.extension() != Some("sample"))
    {
        let Some(text) = read_small(hook) else {
            continue;
        };
        let is_settings = matches!(hook.extension(), Some("yml" | "yaml" | "toml"));
        for line in text
            .lines()
            .map(str::trim)
            .filter(|line| !line.starts_with('#'))
        {
            let command = if is_settings {
                command_in_setting(line)
            } else {
                Some(line)
            };
            scripts.extend(
                command
                    .map(|command| run_by(command, top, home))
                    .unwrap_or_default(),
            );
        }
    }
    scripts.retain(|script| script.starts_with(top) && script.is_file());
    scripts
}

fn command_in_setting(line: &str) -> Option<&str> {
    let line = line.trim_start_matches("- ");
    let value = MANAGER_KEYS.iter().find_map(|key| line.strip_prefix(key))?;
    Some(value.trim().trim_matches(['"', '\'']))
}

/// The commands in a file of settings in JSON. Those of MCP servers are no hooks.
pub(super) fn commands_in(file: &Utf8Path) -> Vec<String> {
    let Some(text) = read_small(file) else {
        return Vec::new();
    };
    let settings = jsonc_parser::parse_to_serde_value::<Value>(&text, &Default::default());
    let mut pending = Vec::from_iter(settings);
    let mut commands = Vec::new();
    while let Some(value) = pending.pop() {
        match value {
            Value::Array(items) => pending.extend(items),
            Value::Object(fields) => {
                for (key, value) in fields {
                    match value {
                        Value::String(command) if COMMAND_KEYS.contains(&key.as_str()) => {
                            commands.push(command)
                        }
                        other if key != "mcpServers" => pending.push(other),
                        _ => {}
                    }
                }
            }
            _ => {}
        }
    }
    commands
}

/// The scripts that a line of shell runs when it starts in `folder`. A variable at the start of a path is taken for that
/// folder, as `$CLAUDE_PROJECT_DIR` is.
pub(super) fn run_by(
    command: &str,
    folder: &Utf8Path,
    home: Option<&Utf8Path>,
) -> Vec<Utf8PathBuf> {
    let command = command.replace("$(git rev-parse --show-toplevel)", "$TOP");
    let place = |word: &str, current: &Utf8Path| match word.split_once('/') {
        Some(("~" | "$HOME" | "${HOME}", rest)) => Some(home?.join(rest)),
        Some((first, rest)) if first.starts_with('$') => Some(folder.join(rest)),
        None if word.starts_with('$') => Some(folder.to_owned()),
        _ => Some(current.join(word)),
    };
    let mut current = folder.to_owned();
    let mut scripts = Vec::new();
    for part in command.split(['\n', ';', '&', '|']) {
        // A quote may span several parts.
        let unquoted = || {
            part.split_whitespace()
                .map(|word| word.replace(['"', '\''], ""))
                .collect()
        };
        let words: Vec<String> = shlex::split(part).unwrap_or_else(unquoted);
        let words = Vec::from_iter(
            words
                .iter()
                .map(String::as_str)
                .skip_while(|word| word.contains('=')),
        );
        // The word before each one says what that is, and the first is the program.
        for (previous, word) in [""]
            .into_iter()
            .chain(words.iter().copied())
            .zip(words.iter().copied())
        {
            match previous {
                "cd" => current = place(word, &current).unwrap_or(current),
                "-m" => scripts.extend(place(&format!("{}.py", word.replace('.', "/")), &current)),
                "-c" | "-lc" | "-ec" => scripts.extend(run_by(word, &current, home)),
                _ if is_installed(word) => {}
                _ if is_script(previous, word)
                    || place(word, &current).is_some_and(|it| is_executable(&it)) =>
                {
                    scripts.extend(place(word, &current).filter(|path| !path.is_dir()))
                }
                _ => {}
            }
        }
    }
    scripts
}

/// Whether a package manager put it there. Such a file changes with every install.
fn is_installed(word: &str) -> bool {
    ["node_modules/", "venv/"]
        .iter()
        .any(|folder| word.contains(folder))
        || ["/usr/", "/bin/", "/opt/"]
            .iter()
            .any(|folder| word.starts_with(folder))
}

fn is_executable(path: &Utf8Path) -> bool {
    path.metadata()
        .is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
}

/// In doubt it is one, since that only costs a question.
fn is_script(previous: &str, word: &str) -> bool {
    let has_extension = Utf8Path::new(word)
        .extension()
        .is_some_and(|it| SCRIPT_EXTENSIONS.contains(&it));
    let is_run = SHELLS.contains(&previous.rsplit('/').next().unwrap_or_default());
    let is_program = word.contains('/') && (previous.is_empty() || word.starts_with(['.', '$']));
    !word.starts_with('-') && !word.contains('*') && (has_extension || is_run || is_program)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_scripts_of_a_hook_are_found_and_its_other_words_are_not() {
        for (command, scripts) in [
            (
                r#""$CLAUDE_PROJECT_DIR"/tools/check --all src/a.txt"#,
                &["/p/tools/check"][..],
            ),
            (
                "CI=1 uv run 'my tools/lint.py' && bash ${X}/b",
                &["/p/my tools/lint.py", "/p/b"],
            ),
            (
                "sh -c './a.sh x'; /usr/bin/python3 ~/c.py",
                &["/p/a.sh", "/h/c.py"],
            ),
            (
                "/usr/bin/env python3 a.py; .venv/bin/python3.12 -m tools.b",
                &["/p/a.py", "/p/tools/b.py"],
            ),
            (
                "bash -euo pipefail a.sh; node --import tsx b.ts",
                &["/p/a.sh", "/p/b.ts"],
            ),
            (
                "cd tools && timeout 30 ./a && bash -lc './b --all'",
                &["/p/tools/a", "/p/tools/b"],
            ),
            ("jq -r .file | xargs npx prettier --write", &[]),
        ] {
            assert_eq!(
                run_by(command, "/p".as_ref(), Some("/h".as_ref())),
                scripts,
                "{command}"
            );
        }
    }
}
