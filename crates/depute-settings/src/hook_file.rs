//! Reads a file of hooks: Depute's own, a plugin's, or one of Codex's.

use camino::Utf8Path;
use depute_hooks::{HookList, is_guard_event, read_hooks};
use depute_types::HookSource;
use serde_json::{Map, Value};

use crate::{SettingsError, error::Cause, file};

/// The hooks of one file.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct HookFile {
    /// The hooks. If the file can't be read and may hold a guard, there is one guard that isn't run.
    pub hooks: HookList,
    /// Why the file can't be read.
    pub fault: Option<SettingsError>,
}

impl HookFile {
    /// Reads the file of `source`, which is JSON, or TOML if it is named so. A missing one has no hooks.
    pub fn load(source: &HookSource) -> Self {
        let path = &source.file;
        let failed = |text: &str, error: SettingsError| Self {
            hooks: unreadable(text, &error, source),
            fault: Some(error),
        };
        let text = match file::read(path) {
            Ok(text) => text,
            // The file can't be read, so it may hold a guard. With this text in its place, a guard is added that fails closed.
            Err(error) => return failed("PreToolUse", error),
        };
        let parsed = match path.extension() {
            Some("toml") => parse_toml(path, &text),
            _ => parse_json(path, &text),
        };
        match parsed {
            Ok(value) => Self {
                hooks: hooks_in(&value, source),
                fault: None,
            },
            Err(error) => failed(&text, error),
        }
    }
}

/// The hooks of a whole file: those under `hooks`, and any events that were written without that key around them.
pub(crate) fn hooks_in(file: &Value, source: &HookSource) -> HookList {
    let mut stray = Map::new();
    for (key, value) in file.as_object().into_iter().flatten() {
        let is_group = |item: &Value| item.get("hooks").is_some();
        let holds_groups = value
            .as_array()
            .is_some_and(|items| items.iter().any(is_group));
        if key != "hooks" && (holds_groups || is_guard_event(key)) {
            stray.insert(key.clone(), value.clone());
        }
    }
    stray.insert("hooks".into(), file["hooks"].clone());
    read_hooks(&stray.into(), source)
}

pub(crate) fn unreadable(text: &str, error: &SettingsError, source: &HookSource) -> HookList {
    HookList::of_unreadable(text, &format!("its file can't be read ({error})"), source)
}

/// Parses strict JSON, as Claude Code does. An empty file is `null`.
pub(crate) fn parse_json(path: &Utf8Path, text: &str) -> Result<Value, SettingsError> {
    if text.trim().is_empty() {
        return Ok(Value::Null);
    }
    // Serde's own message could quote a value, and the file may be a link to any other.
    match serde_json::from_str(text) {
        Ok(Value::Object(fields)) => Ok(fields.into()),
        Ok(_) => Err(SettingsError::new(path, Cause::NotAnObject)),
        Err(error) => Err(SettingsError::new(path, Cause::NotStrictJson).at_line(error.line())),
    }
}

/// Parses Codex's `config.toml`, unless that has no hooks.
fn parse_toml(path: &Utf8Path, text: &str) -> Result<Value, SettingsError> {
    if !text.contains("hooks") {
        return Ok(Value::Null);
    }
    let mut settings: Value = toml_edit::de::from_str(text)
        .map_err(|error| SettingsError::from_toml(path, text, &error))?;
    // Codex notes there which hooks the user has trusted.
    if let Some(Value::Object(hooks)) = settings.get_mut("hooks") {
        hooks.remove("state");
    }
    Ok(settings)
}
