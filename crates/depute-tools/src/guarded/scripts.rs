//! Finds the scripts that a hook runs.

use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value;

use crate::text_file::TextFile;

const MAX_SETTINGS_BYTES: u64 = 1 << 20;
/// The keys under which settings hold a command.
const COMMAND_KEYS: &[&str] =
    &["command", "bash", "apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "otelHeadersHelper"];
const SCRIPT_EXTENSIONS: &[&str] =
    &["sh", "bash", "zsh", "py", "js", "mjs", "cjs", "ts", "mts", "rb", "pl", "php", "lua", "ps1"];
const SHELLS: &[&str] =
    &["sh", "bash", "zsh", "source", ".", "exec", "python", "python3", "node", "ruby", "perl"];

/// The commands in a file of settings in JSON. Those of MCP servers are no hooks.
pub(super) fn commands_in(file: &Utf8Path) -> Vec<String> {
    let is_small = file.metadata().is_ok_and(|it| it.is_file() && it.len() <= MAX_SETTINGS_BYTES);
    let Some(bytes) = is_small.then(|| fs::read(file).ok()).flatten() else { return Vec::new() };
    let settings =
        jsonc_parser::parse_to_serde_value::<Value>(&TextFile::decode(&bytes).text, &Default::default());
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
pub(super) fn run_by(command: &str, folder: &Utf8Path, home: Option<&Utf8Path>) -> Vec<Utf8PathBuf> {
    let command = command.replace("$(git rev-parse --show-toplevel)", "$TOP");
    let place = |word: &str| match word.split_once('/') {
        Some(("~" | "$HOME" | "${HOME}", rest)) => Some(home?.join(rest)),
        Some((first, rest)) if first.starts_with('$') => Some(folder.join(rest)),
        _ => Some(folder.join(word)),
    };
    let mut scripts = Vec::new();
    for part in command.split(['\n', ';', '&', '|']) {
        // A quote may span several parts.
        let unquoted = || part.split_whitespace().map(|word| word.replace(['"', '\''], "")).collect();
        let words: Vec<String> = shlex::split(part).unwrap_or_else(unquoted);
        match script_among(&words) {
            Script::File(word) => scripts.extend(place(word).filter(|path| !path.is_dir())),
            Script::Inline(inner) => scripts.extend(run_by(inner, folder, home)),
            Script::None => {}
        }
    }
    scripts
}

enum Script<'a> {
    File(&'a str),
    /// What follows `sh -c`.
    Inline(&'a str),
    None,
}

/// The program itself if it is given by a path, and else the first argument that looks like a script.
fn script_among(words: &[String]) -> Script<'_> {
    let mut words = words.iter().map(String::as_str).skip_while(|word| word.contains('=') || *word == "then");
    let Some(program) = words.next() else { return Script::None };
    let is_shell = SHELLS.contains(&program.rsplit('/').next().unwrap_or_default());
    // What a package manager installs changes with every install.
    if program.contains('/') && !is_shell && !program.contains("node_modules/") {
        return Script::File(program);
    }
    while let Some(word) = words.next() {
        if is_shell && word == "-c" {
            return words.next().map_or(Script::None, Script::Inline);
        }
        let has_extension = Utf8Path::new(word).extension().is_some_and(|it| SCRIPT_EXTENSIONS.contains(&it));
        if !word.starts_with('-') && !word.contains('*') && (is_shell || has_extension) {
            return Script::File(word);
        }
    }
    Script::None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_scripts_of_a_hook_are_found_and_its_other_words_are_not() {
        for (command, scripts) in [
            (r#""$CLAUDE_PROJECT_DIR"/tools/check --all src/a.js"#, &["/p/tools/check"][..]),
            ("CI=1 uv run 'my tools/lint.py' && bash ${X}/b", &["/p/my tools/lint.py", "/p/b"]),
            ("sh -c './a.sh x'; /usr/bin/python3 ~/c.py", &["/p/a.sh", "/h/c.py"]),
            ("jq -r .file | xargs npx prettier --write", &[]),
        ] {
            assert_eq!(run_by(command, "/p".as_ref(), Some("/h".as_ref())), scripts, "{command}");
        }
    }
}
