//! Codex's agents, which are TOML. Their keys become the fields of an ordinary file.

use depute_frontmatter::{Diagnostic, Document, Field, Span};
use depute_text::{cut, suggest};
use serde_json::{Value, json};

use crate::keys::{is_slip, same_word};

const BODY: &str = "developer_instructions";
const SANDBOX: &str = "sandbox_mode";
/// It names a profile, of which the built-in ones are modes after a `:`.
const PROFILE: &str = "default_permissions";
/// Each mode, and whether it is read-only. The others widen nothing.
const MODES: [(&str, bool); 4] = [
    ("read-only", true),
    ("workspace-write", false),
    ("workspace", false),
    ("danger-full-access", false),
];
const MAX_KEYS: usize = 200;

pub(crate) fn read(text: &str) -> Result<Document<'static>, Diagnostic> {
    let text = text.trim_start_matches('\u{feff}');
    let span = |bytes: Option<_>| Span::new(text, bytes.unwrap_or(0..0));
    let invalid = |cause: &str, bytes| {
        let error =
            Diagnostic::error(format!("this is not valid TOML: {}", cause.trim())).at(span(bytes));
        let line = error
            .line()
            .and_then(|number| text.lines().nth(number.checked_sub(1)?));
        line.and_then(likely_fix)
            .into_iter()
            .fold(error, Diagnostic::with_help)
    };
    let toml =
        toml_edit::Document::parse(text).map_err(|error| invalid(error.message(), error.span()))?;
    if toml.len() > MAX_KEYS {
        return Err(Diagnostic::error("this file has more than 200 keys").with_help("remove some"));
    }
    let values: Value =
        toml_edit::de::from_str(text).map_err(|error| invalid(error.message(), error.span()))?;
    let (mut fields, mut body) = (Vec::new(), None);
    for (key, _) in toml.iter() {
        let (place, value) = (
            span(toml.key(key).and_then(toml_edit::Key::span)),
            &values[key],
        );
        let error =
            |cause: String, fix: String| Diagnostic::error(cause).at(place.clone()).with_help(fix);
        if holds_a_mode(value) {
            let cause =
                format!("a sandbox's mode stands in the table `{key}`, where it protects nothing");
            return Err(error(cause, "move it above the first `[…]` line".into()));
        }
        let (key, value) = match key {
            _ if same_word(key, BODY) => {
                let text = value
                    .as_str()
                    .ok_or_else(|| error(format!("`{BODY}` is not text"), "quote it".into()));
                body = Some(text?.replace("\r\n", "\n"));
                continue;
            }
            _ if names_a_mode(key) => {
                let written = value.as_str().unwrap_or_default().trim_start_matches(':');
                let unknown = || {
                    let cause = format!("the mode {} isn't known", cut(&value.to_string(), 60));
                    error(cause, suggest(written, MODES.map(|(mode, _)| mode)))
                };
                let mode = MODES
                    .iter()
                    .find(|(mode, _)| same_word(mode, written))
                    .ok_or_else(unknown)?;
                if !mode.1 || fields.iter().any(|it: &Field| it.key == "readonly") {
                    continue;
                }
                ("readonly", json!(true))
            }
            _ if is_slip(key, SANDBOX) || same_word(key, "sandbox") => {
                return Err(error(
                    format!("`{key}` is not a known key"),
                    format!("did you mean `{SANDBOX}`?"),
                ));
            }
            "skills" if value.is_object() => (key, skills(&value["config"])),
            "features" if value["shell_tool"] == false => ("disallowedTools", json!("bash")),
            "web_search" if value == "disabled" => (key, json!(false)),
            _ => (key, value.clone()),
        };
        fields.push(Field::foreign(key, place, value));
    }
    let missing = || Diagnostic::error(format!("this agent has no `{BODY}`")).at(span(None));
    let body = body.ok_or_else(|| missing().with_help("add them, above any `[…]` line"))?;
    Ok(Document::foreign(fields, body, span(None)))
}

/// The name that a broken file shows, so that no laxer agent of that name takes its place.
pub(crate) fn name(text: &str) -> Option<String> {
    let values = text
        .lines()
        .filter_map(|line| line.trim_start_matches('\u{feff}').split_once('='));
    let (_, value) = values.into_iter().find(|(key, _)| same_word(key, "name"))?;
    let name = value
        .split(" #")
        .next()?
        .trim()
        .trim_matches(['"', '\'', '“', '”']);
    (!name.is_empty()).then(|| name.into())
}

/// The usual causes that TOML's own messages don't name.
fn likely_fix(line: &str) -> Option<&'static str> {
    let causes: [(&[char], _); 3] = [
        (&['“', '”', '‘', '’'], "use straight quotes"),
        (
            &['\u{a0}', '\u{3000}'],
            "this line has a no-break or full-width space; use a plain one",
        ),
        (
            &['\\'],
            "a backslash is an escape between double quotes; use single ones",
        ),
    ];
    causes
        .into_iter()
        .find(|(letters, _)| line.contains(*letters))
        .map(|(_, fix)| fix)
}

fn names_a_mode(key: &str) -> bool {
    same_word(key, SANDBOX) || same_word(key, PROFILE)
}

fn holds_a_mode(value: &Value) -> bool {
    match value {
        Value::Object(table) => table
            .iter()
            .any(|(key, it)| names_a_mode(key) || holds_a_mode(it)),
        Value::Array(items) => items.iter().any(holds_a_mode),
        _ => false,
    }
}

/// The names of those that are enabled. A path only names its folder: no skill is loaded from it.
fn skills(config: &Value) -> Value {
    let name = |skill: &Value| {
        let parts = || Some(skill["path"].as_str()?.rsplit(['/', '\\']));
        let folder = || parts()?.find(|part| !["", "SKILL.md"].contains(part));
        skill["name"].as_str().or_else(folder).map(str::to_owned)
    };
    config
        .as_array()
        .into_iter()
        .flatten()
        .filter(|it| it["enabled"] != false)
        .filter_map(name)
        .collect()
}
