//! Finds the scripts that hooks and MCP servers run. None of them needs to exist.

use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::{Map, Value};

use super::{
    programs::{Origin, is_shell},
    shell_text::{files_run_by_text, files_run_by_words},
};
use crate::text_file::TextFile;

const MAX_FILE_BYTES: u64 = 1 << 20;
/// The keys under which settings hold a command.
const COMMAND_KEYS: &[&str] = &[
    "command",
    "bash",
    "run",
    "apiKeyHelper",
    "awsAuthRefresh",
    "awsCredentialExport",
    "otelHeadersHelper",
];
/// What comes before the command in a line of pre-commit's or lefthook's YAML.
const YAML_COMMAND_KEYS: &[&str] = &["entry:", "run:"];

/// The scripts in the working tree that git's hooks run there. `place` is a hook, a folder of
/// hooks, or the settings of a hook manager.
pub(super) fn run_by_git_hooks(place: &Utf8Path, origin: &Origin<'_>) -> Vec<Utf8PathBuf> {
    let hooks = match place.read_dir_utf8() {
        Ok(entries) => entries.flatten().map(|entry| entry.into_path()).collect(),
        Err(_) => vec![place.to_owned()],
    };
    hooks
        .iter()
        .filter(|hook| hook.extension() != Some("sample"))
        .flat_map(|hook| run_by_file(hook, origin))
        .filter(|script| script.starts_with(origin.root))
        .collect()
}

/// The scripts that a hook, or the commands in a file of settings, run.
pub(super) fn run_by_file(file: &Utf8Path, origin: &Origin<'_>) -> Vec<Utf8PathBuf> {
    match read_if_small(file) {
        Some(bytes) => run_by_content(file, &bytes, origin),
        None => Vec::new(),
    }
}

/// The scripts that a hook's script runs in turn. Only a shell script or a Python script shows that.
pub(super) fn run_by_script(script: &Utf8Path, origin: &Origin<'_>) -> Vec<Utf8PathBuf> {
    match script.extension() {
        None | Some("sh" | "bash" | "zsh") => run_by_file(script, origin),
        Some("py") => modules_beside(script),
        Some(_) => Vec::new(),
    }
}

/// The files beside a Python script that its imports would load. Python prefers such a file to a module of its own.
fn modules_beside(script: &Utf8Path) -> Vec<Utf8PathBuf> {
    let bytes = read_if_small(script).unwrap_or_default();
    let mut files = Vec::new();
    for statement in String::from_utf8_lossy(&bytes).split(['\n', ';']) {
        let modules = match statement.trim().split_once(' ') {
            Some(("import", list)) => list.split(',').collect(),
            Some(("from", rest)) if rest.contains(" import ") => vec![rest],
            _ => Vec::new(),
        };
        for module in modules {
            let name = module.trim().split([' ', '.']).next().unwrap_or_default();
            if !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_') {
                files.push(script.with_file_name(format!("{name}.py")));
                files.push(script.with_file_name(name).join("__init__.py"));
            }
        }
    }
    files
}

fn read_if_small(file: &Utf8Path) -> Option<Vec<u8>> {
    let metadata = file.metadata().ok()?;
    let is_small = metadata.is_file() && metadata.len() <= MAX_FILE_BYTES;
    is_small.then(|| fs::read(file).unwrap_or_default())
}

/// The scripts that `file` would run if it held `bytes`.
pub(super) fn run_by_content(
    file: &Utf8Path,
    bytes: &[u8],
    origin: &Origin<'_>,
) -> Vec<Utf8PathBuf> {
    let text = String::from(TextFile::decode(bytes).text);
    match file.extension() {
        Some("json" | "jsonc") => {
            let settings = jsonc_parser::parse_to_serde_value(&text, &Default::default());
            run_by_settings(&settings.unwrap_or(Value::Null), origin)
        }
        Some("toml") => {
            let settings = toml_edit::de::from_str(&text);
            run_by_settings(&settings.unwrap_or(Value::Null), origin)
        }
        Some("yml" | "yaml") => commands_in_yaml(&text)
            .iter()
            .flat_map(|command| files_run_by_text(command, None, origin))
            .collect(),
        // To a shell, each path in backticks would be a program.
        Some("md" | "txt") => Vec::new(),
        _ if is_shell_script(&text) => files_run_by_text(&text, Some(file), origin),
        _ => Vec::new(),
    }
}

/// Git hands a hook without a `#!` line to the shell.
fn is_shell_script(text: &str) -> bool {
    let first_line = text.lines().next().unwrap_or_default();
    match first_line.strip_prefix("#!") {
        Some(interpreter) => interpreter.split_whitespace().any(is_shell),
        None => !text.contains('\0'),
    }
}

fn commands_in_yaml(text: &str) -> Vec<String> {
    let indentation = |line: &str| line.len() - line.trim_start_matches([' ', '-']).len();
    let mut commands = Vec::new();
    let mut lines = text.lines().peekable();
    while let Some(line) = lines.next() {
        let Some(value) = command_in_line(line) else {
            continue;
        };
        if !value.starts_with(['|', '>']) {
            commands.push(value.to_owned());
            continue;
        }
        // The command is the block of deeper lines that follows. After `>`, they are one line.
        let is_in_block =
            |next: &&str| next.trim().is_empty() || indentation(next) > indentation(line);
        let block: Vec<_> = std::iter::from_fn(|| lines.next_if(is_in_block)).collect();
        commands.push(block.join(if value.starts_with('>') { " " } else { "\n" }));
    }
    commands
}

fn command_in_line(line: &str) -> Option<&str> {
    let line = line.trim_start().trim_start_matches("- ");
    let value = YAML_COMMAND_KEYS
        .iter()
        .find_map(|key| line.strip_prefix(key))?
        .trim();
    let unquoted = ['"', '\'']
        .into_iter()
        .find_map(|quote| value.strip_prefix(quote)?.strip_suffix(quote));
    Some(unquoted.unwrap_or(value))
}

/// The scripts of the commands at any depth of some settings.
fn run_by_settings(settings: &Value, origin: &Origin<'_>) -> Vec<Utf8PathBuf> {
    let mut scripts = Vec::new();
    let mut pending = vec![settings];
    while let Some(value) = pending.pop() {
        match value {
            Value::Array(items) => pending.extend(items),
            Value::Object(fields) => {
                scripts.extend(run_by_entry(fields, origin));
                pending.extend(fields.values());
            }
            _ => {}
        }
    }
    scripts
}

/// The scripts of one hook's or one server's entry. A hook has a line of shell, and a server a
/// program with arguments.
fn run_by_entry(fields: &Map<String, Value>, origin: &Origin<'_>) -> Vec<Utf8PathBuf> {
    let mut scripts = Vec::new();
    for command in COMMAND_KEYS.iter().filter_map(|key| fields.get(*key)) {
        let mut origin = origin.clone();
        if let Some(Value::String(folder)) = fields.get("cwd") {
            origin.change_folder(folder);
        }
        scripts.extend(match (command, fields.get("args")) {
            (Value::String(line), None) => files_run_by_text(line, None, &origin),
            (_, None) => files_run_by_words(&words_in(command), &origin),
            (_, Some(arguments)) => {
                let words = [words_in(command), words_in(arguments)].concat();
                files_run_by_words(&words, &origin)
            }
        });
    }
    scripts
}

fn words_in(value: &Value) -> Vec<String> {
    match value {
        Value::String(word) => vec![word.clone()],
        Value::Array(words) => words
            .iter()
            .filter_map(Value::as_str)
            .map(String::from)
            .collect(),
        _ => Vec::new(),
    }
}
