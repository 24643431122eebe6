//! Reads MCP servers from the JSON files of Claude Code, Cursor, VS Code and Gemini CLI.

use std::collections::BTreeMap;

use camino::Utf8Path;
use depute_text::of_json;
use jsonc_parser::{ParseOptions, parse_to_serde_value};
use serde_json::Value;

use crate::{InvalidServer, Secret, ServerSettings, SettingsError, error::Cause, file};

/// Claude Code keeps its history in the same file, which can make it large.
const MAX_JSON_BYTES: u64 = 64 << 20;

const UNSUPPORTED_TRANSPORTS: [&str; 3] = ["sse", "ws", "sdk"];

/// The keys that Depute lacks, each with what does its job. Ignoring one would give a server more rights, or break it.
const UNSUPPORTED_KEYS: [(&str, &str); 3] = [
    ("includeTools", "name those tools in your agents"),
    ("excludeTools", "a `deny` rule for each of those tools"),
    ("envFile", "`--env` for each variable"),
];

/// The servers in another program's file: each one's name, and its settings or why they can't be used.
pub type FoundServers = Vec<(String, Result<ServerSettings, ImportError>)>;

/// Why a server in another program's file can't be used.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ImportError {
    /// It uses this transport, which Depute lacks.
    #[error("it speaks `{0}`, and Depute only streamable HTTP")]
    UnsupportedTransport(String),
    /// Its `args` are not a list.
    #[error("its `args` must be a list")]
    ArgumentsNotAList,
    /// It depends on a key that Depute lacks.
    #[error("Depute has no `{key}`; use `depute servers add`, and {alternative}")]
    UnsupportedKey {
        /// The key.
        key: &'static str,
        /// What does its job in Depute.
        alternative: &'static str,
    },
    /// It has VS Code ask the user for a value.
    #[error("it prompts for an `input`; use `depute servers add`, and name a variable")]
    PromptsForInput,
    /// Its settings would be invalid in Depute's own file too.
    #[error(transparent)]
    Invalid(#[from] InvalidServer),
}

impl ServerSettings {
    /// Reads the servers under each of the JSON `pointers` in a file of Claude Code, Cursor, VS Code or Gemini CLI.
    /// A missing file has none.
    pub fn in_json(path: &Utf8Path, pointers: &[&str]) -> Result<FoundServers, SettingsError> {
        let text = file::read_up_to(path, MAX_JSON_BYTES)?;
        let json: Option<Value> =
            parse_to_serde_value(&text, &ParseOptions::default()).map_err(|error| {
                SettingsError::new(path, Cause::NotJson).at_line(error.line_display())
            })?;
        let json = json.unwrap_or_default();
        let servers = pointers
            .iter()
            .filter_map(|pointer| json.pointer(pointer)?.as_object())
            .flatten()
            .map(|(name, entry)| (name.clone(), parse_server(name, entry)));
        Ok(servers.collect())
    }
}

fn parse_server(name: &str, entry: &Value) -> Result<ServerSettings, ImportError> {
    check_supported(entry)?;
    let mut server = ServerSettings {
        command: text_at(entry, "/command"),
        cwd: text_at(entry, "/cwd").map(Into::into),
        url: text_at(entry, "/httpUrl")
            .or_else(|| text_at(entry, "/url"))
            .or_else(|| text_at(entry, "/serverUrl")),
        headers: secrets(&entry["headers"]),
        client_id: text_at(entry, "/oauth/clientId"),
        callback_port: text_at(entry, "/oauth/callbackPort").and_then(|port| port.parse().ok()),
        ..ServerSettings::default()
    };
    if let Some(arguments) = entry["args"].as_array() {
        server.args = arguments.iter().map(of_json).collect();
    }
    if server.command.is_some() {
        server.env = secrets(&entry["env"]);
    }
    server.validate(name)?;
    Ok(server)
}

fn check_supported(entry: &Value) -> Result<(), ImportError> {
    if let Some(transport) = text_at(entry, "/type")
        && UNSUPPORTED_TRANSPORTS.contains(&transport.as_str())
    {
        return Err(ImportError::UnsupportedTransport(transport));
    }
    if !entry["args"].is_null() && !entry["args"].is_array() {
        return Err(ImportError::ArgumentsNotAList);
    }
    for (key, alternative) in UNSUPPORTED_KEYS {
        let is_used = match &entry[key] {
            Value::Array(items) => !items.is_empty(),
            other => other.is_string(),
        };
        if is_used {
            return Err(ImportError::UnsupportedKey { key, alternative });
        }
    }
    if entry.to_string().contains("${input:") {
        return Err(ImportError::PromptsForInput);
    }
    Ok(())
}

fn text_at(entry: &Value, pointer: &str) -> Option<String> {
    let value = entry.pointer(pointer)?;
    (!value.is_null()).then(|| of_json(value))
}

/// Reads an object of variables or headers.
fn secrets(object: &Value) -> BTreeMap<String, Secret> {
    let Some(object) = object.as_object() else {
        return BTreeMap::new();
    };
    object
        .iter()
        .filter(|(_, value)| !value.is_null())
        .map(|(name, value)| {
            let text = with_braced_variable(of_json(value));
            (name.clone(), Secret::from(text.as_str()))
        })
        .collect()
}

/// Rewrites Gemini CLI's `$NAME` and `Bearer $NAME` with braces. Any other `$` may be part of a secret, and stays.
fn with_braced_variable(text: String) -> String {
    match text.rsplit_once('$') {
        Some((prefix @ ("" | "Bearer "), name)) if is_variable_name(name) => {
            format!("{prefix}${{{name}}}")
        }
        _ => text,
    }
}

fn is_variable_name(text: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_';
    text.starts_with(char::is_alphabetic) && text.chars().all(is_allowed)
}
