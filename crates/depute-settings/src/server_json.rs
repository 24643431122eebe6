//! Reads MCP servers from the JSON files of Claude Code, Cursor, VS Code and Gemini CLI.

use std::{collections::BTreeMap, num::NonZeroU32};

use camino::Utf8Path;
use depute_text::of_json;
use jsonc_parser::{ParseOptions, parse_to_serde_value};
use serde_json::Value;

use crate::{
    Secret, ServerSettings, SettingsError,
    error::Cause,
    file,
    server_dialect::{ServerDialect, brace_all_variables, brace_whole_variable},
    server_entry::{Entry, Field, ImportError},
    servers::{LOOPBACK_ADDRESS, may_be_loopback},
};

/// Claude Code keeps its history in the same file, which can make it large.
const MAX_JSON_BYTES: u64 = 64 << 20;

/// The names that programs have for standard input and output, and for streamable HTTP.
const TRANSPORTS: [&str; 6] = [
    "stdio",
    "local",
    "http",
    "streamable-http",
    "streamable_http",
    "streamableHttp",
];

/// The servers in another program's file: each one's name, and its settings or why they can't be used.
pub type FoundServers = Vec<(String, Result<ServerSettings, ImportError>)>;

impl ServerSettings {
    /// Reads the servers under each of the JSON `pointers` in a file of Claude Code, Cursor, VS Code or Gemini CLI.
    /// A missing file has none. If you know whose file it is, use [`ServerDialect::servers_in`].
    pub fn in_json(path: &Utf8Path, pointers: &[&str]) -> Result<FoundServers, SettingsError> {
        ServerDialect::Unknown.servers_in(path, pointers, &|_| false)
    }
}

impl ServerDialect {
    /// Reads the servers under each of the JSON `pointers` in a file of this program. A missing file has none.
    /// `is_set` says whether the user has an environment variable of some name.
    pub fn servers_in(
        self,
        path: &Utf8Path,
        pointers: &[&str],
        is_set: &dyn Fn(&str) -> bool,
    ) -> Result<FoundServers, SettingsError> {
        let text = file::read_up_to(path, MAX_JSON_BYTES)?;
        let json: Option<Value> =
            parse_to_serde_value(&text, &ParseOptions::default()).map_err(|error| {
                SettingsError::new(path, Cause::NotJson).at_line(error.line_display())
            })?;
        let json = json.unwrap_or_default();
        let entries = pointers
            .iter()
            .filter_map(|pointer| json.pointer(pointer)?.as_object())
            .flatten();
        let mut servers = Vec::new();
        for (name, entry) in entries {
            let mut entry = entry.clone();
            if self == Self::GeminiCli {
                brace_variables_in(&mut entry, is_set);
            }
            servers.push((name.clone(), parse_server(name, entry, self)));
        }
        Ok(servers)
    }
}

/// Gemini CLI takes a `$NAME` in every string of its settings.
fn brace_variables_in(json: &mut Value, is_set: &dyn Fn(&str) -> bool) {
    let children: Vec<&mut Value> = match json {
        Value::String(text) => {
            *text = brace_all_variables(text, is_set);
            return;
        }
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(object) => object.values_mut().collect(),
        _ => return,
    };
    for child in children {
        brace_variables_in(child, is_set);
    }
}

fn parse_server(
    name: &str,
    json: Value,
    dialect: ServerDialect,
) -> Result<ServerSettings, ImportError> {
    check_variables(&json, dialect)?;
    let mut entry = Entry::new(json);
    if let Some(transport) = text(entry.take_any(&["type", "transport"])?)?
        && !TRANSPORTS.contains(&transport.as_str())
    {
        return Err(ImportError::UnsupportedTransport(transport));
    }
    let mut server = ServerSettings {
        command: text(entry.take("command"))?,
        args: arguments(entry.take("args"))?,
        env: secrets(entry.take("env"))?,
        cwd: text(entry.take("cwd"))?.map(Into::into),
        url: text(entry.take_any(&["httpUrl", "url", "serverUrl"])?)?,
        headers: secrets(entry.take("headers"))?,
        timeout: entry.take("timeout").map(seconds).transpose()?,
        ..ServerSettings::default()
    };
    read_sign_in(&mut entry, dialect, &mut server)?;
    entry.refuse_the_rest()?;
    server.validate(name)?;
    Ok(server)
}

/// Refuses the variables that would not mean in Depute what they mean in the entry.
fn check_variables(entry: &Value, dialect: ServerDialect) -> Result<(), ImportError> {
    let text = entry.to_string().replace("${env:", "${");
    if text.contains("${input:") {
        return Err(ImportError::PromptsForInput);
    }
    // A file that the user names may well have been written for Depute.
    let takes_project = text.contains("${PROJECT}") || text.contains("${PROJECT:-");
    if takes_project && dialect != ServerDialect::Unknown {
        return Err(ImportError::ProjectVariable);
    }
    Ok(())
}

/// Reads `oauth`, and Cursor's `auth`.
fn read_sign_in(
    entry: &mut Entry,
    dialect: ServerDialect,
    server: &mut ServerSettings,
) -> Result<(), ImportError> {
    server.client_id = text(entry.take_any(&["oauth.clientId", "auth.CLIENT_ID"])?)?;
    let secret = text(entry.take_any(&["oauth.clientSecret", "auth.CLIENT_SECRET"])?)?;
    server.client_secret = secret.as_deref().map(Secret::from);
    let pinned = entry.take_any(&["oauth.scopes", "auth.scopes"])?;
    server.scopes = pinned.map(scopes).transpose()?;

    let address = entry.take("oauth.redirectUri");
    let port = entry.take("oauth.callbackPort");
    server.callback_url = match (address, port) {
        (Some(address), Some(port)) => return Err(ImportError::Conflict(address.key, port.key)),
        (Some(address), None) => Some(loopback_address(address)?),
        (None, Some(port)) => Some(localhost_callback(port)?),
        // A client that was registered for that program is sent back only to that program's address.
        (None, None) if server.client_id.is_some() => {
            dialect.default_callback_url().map(str::to_owned)
        }
        (None, None) => None,
    };
    Ok(())
}

fn text(field: Option<Field>) -> Result<Option<String>, ImportError> {
    let read = |field: Field| scalar(&field.value).ok_or_else(|| field.must_be("a text"));
    field.map(read).transpose()
}

/// A string, a number or a boolean, as text.
fn scalar(value: &Value) -> Option<String> {
    let is_scalar = value.is_string() || value.is_number() || value.is_boolean();
    is_scalar.then(|| of_json(value))
}

fn arguments(field: Option<Field>) -> Result<Vec<String>, ImportError> {
    match field.map(|field| field.value) {
        None => Ok(Vec::new()),
        Some(Value::Array(items)) => Ok(items.iter().map(of_json).collect()),
        Some(_) => Err(ImportError::ArgumentsNotAList),
    }
}

/// Reads an object of variables or headers.
fn secrets(field: Option<Field>) -> Result<BTreeMap<String, Secret>, ImportError> {
    let mut secrets = BTreeMap::new();
    let Some(field) = field else {
        return Ok(secrets);
    };
    let Some(object) = field.value.as_object() else {
        return Err(field.must_be("an object of names and values"));
    };
    for (name, value) in object {
        // With `null`, VS Code keeps a variable from the server, which would inherit it here.
        if value.is_null() {
            return Err(ImportError::BadValue {
                key: format!("{}.{name}", field.key),
                expected: "a text, which may be empty",
            });
        }
        let text = brace_whole_variable(of_json(value));
        secrets.insert(name.clone(), Secret::from(text.as_str()));
    }
    Ok(secrets)
}

/// Turns milliseconds into whole seconds, rounding up.
fn seconds(field: Field) -> Result<NonZeroU32, ImportError> {
    // Claude Code ignores a smaller number, which is most likely meant as seconds.
    let milliseconds = field.value.as_u64().filter(|number| *number >= 1000);
    milliseconds
        .map(|number| u32::try_from(number.div_ceil(1000)).unwrap_or(u32::MAX))
        .and_then(NonZeroU32::new)
        .ok_or_else(|| field.must_be("a whole number of milliseconds, 1000 or more"))
}

/// Reads a list of scopes, or Claude Code's one text with spaces between them.
fn scopes(field: Field) -> Result<Vec<String>, ImportError> {
    let bad_value = || field.must_be("one or more scopes, as a list of texts or as one text");
    let items = match &field.value {
        Value::Array(items) => items.as_slice(),
        other => std::slice::from_ref(other),
    };
    let mut scopes = Vec::new();
    for item in items {
        let text = item.as_str().ok_or_else(bad_value)?;
        scopes.extend(text.split_whitespace().map(str::to_owned));
    }
    if scopes.is_empty() {
        return Err(bad_value());
    }
    Ok(scopes)
}

fn loopback_address(field: Field) -> Result<String, ImportError> {
    match field.value.as_str() {
        Some(address) if may_be_loopback(address) => Ok(address.to_owned()),
        _ => Err(field.must_be(LOOPBACK_ADDRESS)),
    }
}

/// The address that Claude Code's `callbackPort` stands for.
fn localhost_callback(field: Field) -> Result<String, ImportError> {
    match of_json(&field.value).parse::<u16>() {
        Ok(port) => Ok(format!("http://localhost:{port}/callback")),
        Err(_) => Err(field.must_be("a port, up to 65535")),
    }
}
