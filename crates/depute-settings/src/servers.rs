//! `[mcp.NAME]`, and the same in other programs' JSON.

use std::{collections::BTreeMap, num::NonZeroU32};

use camino::{Utf8Path, Utf8PathBuf};
use depute_text::cut;
use serde::Deserialize;
use serde_json::Value;
use toml_edit::{InlineTable, Table, value};

use crate::{Secret, SettingsError, file};

/// Claude Code keeps its history in the same file.
const MAX_JSON_BYTES: u64 = 64 << 20;
/// The keys without which a server would have more rights, or not work, and what does their job here.
const UNCOPIED: [(&str, &str); 3] = [
    ("includeTools", "name those tools in your agents"),
    ("excludeTools", "a `deny` rule for each of those tools"),
    ("envFile", "`--env` for each variable"),
];

/// `[mcp.NAME]`: a program, or an address. Its texts may hold `${VARIABLE}` and `${VARIABLE:-default}`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ServerSettings {
    /// The program.
    pub command: Option<String>,
    /// Its arguments.
    pub args: Vec<String>,
    /// Its further variables.
    pub env: BTreeMap<String, Secret>,
    /// Where it runs, if not in an empty folder. A relative path counts from the project.
    pub cwd: Option<Utf8PathBuf>,
    /// The address.
    pub url: Option<String>,
    /// Further headers for its requests.
    pub headers: BTreeMap<String, Secret>,
    /// Whether the main agent and agents without a tool list get it unnamed.
    pub always: bool,
    /// Seconds that a call may take, in place of the stall timeout.
    pub timeout: Option<NonZeroU32>,
    /// An OAuth client that was registered beforehand.
    pub client_id: Option<String>,
    /// That client's secret.
    pub client_secret: Option<Secret>,
    /// The address of a document that describes the client.
    pub client_metadata_url: Option<String>,
    /// The loopback port to which a browser comes back after signing in.
    pub callback_port: Option<u16>,
}

/// Each server of another program's file, or why it can't be used.
pub type FoundServers = Vec<(String, Result<ServerSettings, String>)>;

impl ServerSettings {
    /// Why a server of this name can't be started, whatever the machine.
    pub fn fault(&self, name: &str) -> Option<&'static str> {
        let is_name = name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
            && !name.contains("__");
        let is_web = |url: &String| {
            ["http://", "https://", "${"]
                .iter()
                .any(|start| url.starts_with(start))
        };
        let faults = [
            (
                !is_name || !(1..=48).contains(&name.len()),
                "its name must be up to 48 letters, digits, `-`, `.` and single `_`",
            ),
            (
                self.command.is_some() == self.url.is_some(),
                "it needs either a `command` or a `url`",
            ),
            (
                !self.url.iter().all(is_web),
                "its `url` must start with http:// or https://",
            ),
            (
                self.url.is_some() && !(self.args.is_empty() && self.env.is_empty()),
                "`args` and `env` go with a `command`",
            ),
            (
                self.command.is_some() && !self.headers.is_empty(),
                "`headers` go with a `url`",
            ),
        ];
        faults
            .into_iter()
            .find(|(applies, _)| *applies)
            .map(|(_, fault)| fault)
    }

    /// The servers under each of these JSON `pointers` in a file that Claude Code, Cursor, VS Code or Gemini CLI would
    /// read. A missing file has none.
    pub fn in_json(path: &Utf8Path, pointers: &[&str]) -> Result<FoundServers, SettingsError> {
        let text = file::read_up_to(path, MAX_JSON_BYTES)?;
        let options = jsonc_parser::ParseOptions::default();
        let json: Option<Value> =
            jsonc_parser::parse_to_serde_value(&text, &options).map_err(|error| {
                SettingsError::new(
                    format!("{path}:{}", error.line_display()).as_ref(),
                    "this is not valid JSON",
                )
            })?;
        let tables = pointers
            .iter()
            .filter_map(|pointer| json.as_ref()?.pointer(pointer)?.as_object());
        Ok(tables
            .flatten()
            .map(|(name, entry)| (name.clone(), Self::of_json(name, entry)))
            .collect())
    }

    fn of_json(name: &str, entry: &Value) -> Result<Self, String> {
        let text = depute_text::of_json;
        let field = |key: &str| {
            entry
                .pointer(key)
                .filter(|value| !value.is_null())
                .map(text)
        };
        let table = |key: &str| {
            let pairs = entry[key]
                .as_object()
                .into_iter()
                .flatten()
                .filter(|(_, value)| !value.is_null());
            pairs
                .map(|(name, value)| (name.clone(), Secret::from(&*braced(text(value)))))
                .collect()
        };
        if let Some(kind) =
            field("/type").filter(|kind| ["sse", "ws", "sdk"].contains(&kind.as_str()))
        {
            return Err(format!(
                "it speaks `{}`, and Depute only streamable HTTP",
                cut(&kind, 20)
            ));
        }
        if !entry["args"].is_null() && !entry["args"].is_array() {
            return Err("its `args` must be a list".into());
        }
        let has = |key: &str| {
            entry[key]
                .as_array()
                .map_or(entry[key].is_string(), |list| !list.is_empty())
        };
        if let Some((key, instead)) = UNCOPIED.iter().find(|(key, _)| has(key)) {
            return Err(format!(
                "Depute has no `{key}`; use `depute servers add`, and {instead}"
            ));
        }
        if entry.to_string().contains("${input:") {
            return Err(
                "it prompts for an `input`; use `depute servers add`, and name a variable".into(),
            );
        }
        let command = field("/command");
        let server = Self {
            args: entry["args"]
                .as_array()
                .into_iter()
                .flatten()
                .map(text)
                .collect(),
            env: if command.is_some() {
                table("env")
            } else {
                BTreeMap::new()
            },
            cwd: field("/cwd").map(Into::into),
            url: field("/httpUrl").or(field("/url")).or(field("/serverUrl")),
            headers: table("headers"),
            client_id: field("/oauth/clientId"),
            callback_port: field("/oauth/callbackPort").and_then(|port| port.parse().ok()),
            command,
            ..Self::default()
        };
        server
            .fault(name)
            .map_or(Ok(server), |fault| Err(fault.into()))
    }

    pub(crate) fn to_table(&self) -> Table {
        let secrets = |all: &BTreeMap<String, Secret>| {
            InlineTable::from_iter(all.iter().map(|(name, it)| (name, it.expose())))
        };
        let fields = [
            ("command", self.command.as_ref().map(value)),
            (
                "args",
                (!self.args.is_empty()).then(|| value(toml_edit::Array::from_iter(&self.args))),
            ),
            (
                "env",
                (!self.env.is_empty()).then(|| value(secrets(&self.env))),
            ),
            (
                "cwd",
                self.cwd.as_ref().map(|folder| value(folder.as_str())),
            ),
            ("url", self.url.as_ref().map(value)),
            (
                "headers",
                (!self.headers.is_empty()).then(|| value(secrets(&self.headers))),
            ),
            ("always", self.always.then(|| value(true))),
            (
                "timeout",
                self.timeout.map(|seconds| value(i64::from(seconds.get()))),
            ),
            ("client_id", self.client_id.as_ref().map(value)),
            (
                "client_secret",
                self.client_secret
                    .as_ref()
                    .map(|secret| value(secret.expose())),
            ),
            (
                "client_metadata_url",
                self.client_metadata_url.as_ref().map(value),
            ),
            (
                "callback_port",
                self.callback_port.map(|port| value(i64::from(port))),
            ),
        ];
        fields
            .into_iter()
            .filter_map(|(key, item)| Some((key, item?)))
            .collect()
    }
}

/// Gemini CLI writes a variable as `$NAME`.
fn braced(text: String) -> String {
    let is_name = |name: &&str| {
        name.starts_with(char::is_alphabetic)
            && name
                .bytes()
                .all(|it| it.is_ascii_uppercase() || it.is_ascii_digit() || it == b'_')
    };
    let variable = text
        .rsplit_once('$')
        .filter(|(start, name)| is_name(name) && ["", "Bearer "].contains(start));
    variable.map_or(text.clone(), |(start, name)| format!("{start}${{{name}}}"))
}
