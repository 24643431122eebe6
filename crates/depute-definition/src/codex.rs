//! Reads Codex's agents, which are TOML, by translating their keys into the fields of a Markdown agent.

use std::ops::Range;

use depute_frontmatter::{Diagnostic, Document, Field, Span};
use depute_text::{cut, suggest};
use serde_json::{Value, json};

use crate::words::{same_word, within_one_edit};

const INSTRUCTIONS_KEY: &str = "developer_instructions";
const SANDBOX_KEY: &str = "sandbox_mode";
/// This key names a profile. The built-in profiles are the sandbox's modes, after a `:`.
const PROFILE_KEY: &str = "default_permissions";
/// The field that a read-only sandbox becomes.
const READ_ONLY_FIELD: &str = "readonly";

const READ_ONLY_MODE: &str = "read-only";
/// Only the first mode has an effect, since an agent's file can't widen the sandbox.
const MODES: [&str; 4] = [
    READ_ONLY_MODE,
    "workspace-write",
    "workspace",
    "danger-full-access",
];
const MAX_KEYS: usize = 200;

pub(crate) fn read(text: &str) -> Result<Document<'static>, Diagnostic> {
    let text = text.trim_start_matches('\u{feff}');
    let toml = toml_edit::Document::parse(text)
        .map_err(|error| syntax_error(text, error.message(), error.span()))?;
    if toml.len() > MAX_KEYS {
        return Err(Diagnostic::error("this file has more than 200 keys").with_help("remove some"));
    }
    let values: Value = toml_edit::de::from_str(text)
        .map_err(|error| syntax_error(text, error.message(), error.span()))?;

    let mut translation = Translation::default();
    for (key, _) in toml.iter() {
        let key_bytes = toml.key(key).and_then(toml_edit::Key::span);
        let span = Span::new(text, key_bytes.unwrap_or_default());
        translation
            .add(key, &span, &values[key])
            .map_err(|error| error.at(span))?;
    }
    let start = Span::new(text, 0..0);
    match translation.instructions {
        Some(instructions) => Ok(Document::new(translation.fields, instructions, start)),
        None => Err(
            Diagnostic::error(format!("this agent has no `{INSTRUCTIONS_KEY}`"))
                .at(start)
                .with_help("add them, above any `[…]` line"),
        ),
    }
}

/// Finds the name in a broken file, so that no less restricted agent of that name takes its place.
pub(crate) fn guess_name(text: &str) -> Option<String> {
    let (_, value) = text
        .lines()
        .filter_map(|line| line.trim_start_matches('\u{feff}').split_once('='))
        .find(|(key, _)| same_word(key, "name"))?;
    let without_comment = value.split(" #").next()?;
    let name = without_comment.trim().trim_matches(['"', '\'', '“', '”']);
    (!name.is_empty()).then(|| name.into())
}

#[derive(Default)]
struct Translation {
    fields: Vec<Field>,
    instructions: Option<String>,
}

impl Translation {
    /// Translates one top-level key.
    fn add(&mut self, key: &str, span: &Span, value: &Value) -> Result<(), Diagnostic> {
        if contains_mode_key(value) {
            let message =
                format!("a sandbox's mode stands in the table `{key}`, where it protects nothing");
            return Err(Diagnostic::error(message).with_help("move it above the first `[…]` line"));
        }
        if same_word(key, INSTRUCTIONS_KEY) {
            let Some(text) = value.as_str() else {
                return Err(
                    Diagnostic::error(format!("`{INSTRUCTIONS_KEY}` is not text"))
                        .with_help("quote it"),
                );
            };
            self.instructions = Some(text.replace("\r\n", "\n"));
        } else if is_mode_key(key) {
            let is_repeated = self.fields.iter().any(|field| field.key == READ_ONLY_FIELD);
            if parse_mode(value)? == READ_ONLY_MODE && !is_repeated {
                self.fields
                    .push(Field::new(READ_ONLY_FIELD, span.clone(), json!(true)));
            }
        } else if within_one_edit(key, SANDBOX_KEY) || same_word(key, "sandbox") {
            return Err(Diagnostic::error(format!("`{key}` is not a known key"))
                .with_help(format!("did you mean `{SANDBOX_KEY}`?")));
        } else {
            self.fields.push(translate_field(key, span.clone(), value));
        }
        Ok(())
    }
}

fn translate_field(key: &str, span: Span, value: &Value) -> Field {
    match key {
        "skills" if value.is_object() => Field::new(key, span, enabled_skills(&value["config"])),
        "features" if value["shell_tool"] == false => {
            Field::new("disallowedTools", span, json!("bash"))
        }
        "web_search" if value == "disabled" => Field::new(key, span, json!(false)),
        _ => Field::new(key, span, value.clone()),
    }
}

fn parse_mode(value: &Value) -> Result<&'static str, Diagnostic> {
    let written = value.as_str().unwrap_or_default().trim_start_matches(':');
    MODES
        .into_iter()
        .find(|mode| same_word(mode, written))
        .ok_or_else(|| {
            Diagnostic::error(format!(
                "the mode {} isn't known",
                cut(&value.to_string(), 60)
            ))
            .with_help(suggest(written, MODES))
        })
}

fn is_mode_key(key: &str) -> bool {
    same_word(key, SANDBOX_KEY) || same_word(key, PROFILE_KEY)
}

fn contains_mode_key(value: &Value) -> bool {
    match value {
        Value::Object(table) => table
            .iter()
            .any(|(key, inner)| is_mode_key(key) || contains_mode_key(inner)),
        Value::Array(items) => items.iter().any(contains_mode_key),
        _ => false,
    }
}

/// The list of the enabled skills' names.
fn enabled_skills(config: &Value) -> Value {
    let skills = config.as_array().map(Vec::as_slice).unwrap_or_default();
    skills
        .iter()
        .filter(|skill| skill["enabled"] != false)
        .filter_map(skill_name)
        .collect()
}

/// A skill that is given by its path has its folder's name. No skill is loaded from that path.
fn skill_name(skill: &Value) -> Option<&str> {
    if let Some(name) = skill["name"].as_str() {
        return Some(name);
    }
    skill["path"]
        .as_str()?
        .rsplit(['/', '\\'])
        .find(|part| !matches!(*part, "" | "SKILL.md"))
}

pub(crate) fn syntax_error(text: &str, cause: &str, bytes: Option<Range<usize>>) -> Diagnostic {
    let span = Span::new(text, bytes.unwrap_or_default());
    let fix = text.lines().nth(span.line() - 1).and_then(likely_fix);
    let error = Diagnostic::error(format!("this is not valid TOML: {}", cause.trim())).at(span);
    match fix {
        Some(fix) => error.with_help(fix),
        None => error,
    }
}

/// Advice for the usual causes of a syntax error that TOML's own messages don't name.
fn likely_fix(line: &str) -> Option<&'static str> {
    if line.contains(['“', '”', '‘', '’']) {
        Some("use straight quotes")
    } else if line.contains(['\u{a0}', '\u{3000}']) {
        Some("this line has a no-break or full-width space; use a plain one")
    } else if line.contains('\\') {
        Some("a backslash is an escape between double quotes; use single ones")
    } else {
        None
    }
}
