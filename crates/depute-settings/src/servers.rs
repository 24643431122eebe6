//! An MCP server's settings, under `[mcp.NAME]`.

use std::{collections::BTreeMap, num::NonZeroU32};

use camino::Utf8PathBuf;
use serde::Deserialize;
use toml_edit::{Array, InlineTable, Item, Table, value};

use crate::Secret;

const MAX_NAME_BYTES: usize = 48;

/// What [`may_be_loopback`] accepts, in the words of an error.
pub(crate) const LOOPBACK_ADDRESS: &str = "an http:// address at localhost, 127.0.0.1 or [::1]";

/// `[mcp.NAME]`: a program, or an address. Its texts may hold `${VARIABLE}` and `${VARIABLE:-default}`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ServerSettings {
    /// The program, which speaks on standard input and output.
    pub command: Option<String>,
    /// The program's arguments.
    pub args: Vec<String>,
    /// Further environment variables for the program.
    pub env: BTreeMap<String, Secret>,
    /// Where the program runs, if not in an empty folder. A relative path counts from the project.
    pub cwd: Option<Utf8PathBuf>,
    /// The address of a remote server, which speaks streamable HTTP.
    pub url: Option<String>,
    /// Further headers for requests to the address.
    pub headers: BTreeMap<String, Secret>,
    /// Whether the main agent and agents without a tool list get the server without naming it.
    pub always: bool,
    /// Seconds that a call may take, in place of the stall timeout. Starting the server gets at most 30.
    pub timeout: Option<NonZeroU32>,
    /// An OAuth client that was registered beforehand, for a service that doesn't register clients itself.
    pub client_id: Option<String>,
    /// The secret of the OAuth client.
    pub client_secret: Option<Secret>,
    /// The address of a document that describes the OAuth client, for a service that doesn't register clients itself.
    pub client_metadata_url: Option<String>,
    /// The loopback port to which a browser comes back after signing in.
    pub callback_port: Option<u16>,
    /// The whole address to which a browser comes back, in place of `callback_port` and `http://127.0.0.1:PORT/callback`.
    /// It must be `http://` at `localhost`, `127.0.0.1` or `[::1]`. Port 0 takes a free one.
    pub callback_url: Option<String>,
    /// The only OAuth scopes that signing in asks for.
    pub scopes: Option<Vec<String>>,
}

/// Why a server's settings can't work on any machine.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum InvalidServer {
    /// The name couldn't be part of a tool's name.
    #[error("its name must be up to {MAX_NAME_BYTES} letters, digits, `-`, `.` and single `_`")]
    Name,
    /// It has both a program and an address, or neither.
    #[error("it needs either a `command` or a `url`")]
    CommandOrUrl,
    /// The address is not HTTP.
    #[error("its `url` must start with http:// or https://")]
    UrlScheme,
    /// A remote server has settings that only a program takes.
    #[error("`args` and `env` go with a `command`")]
    ArgumentsWithoutCommand,
    /// A program has settings that only a remote server takes.
    #[error("`headers` go with a `url`")]
    HeadersWithoutUrl,
    /// A program has settings for a sign-in, which only a remote server has.
    #[error("`scopes` and `callback_url` go with a `url`")]
    SignInWithoutUrl,
    /// The list of scopes is empty, which would leave the choice to the service.
    #[error("its `scopes` are empty; name at least one, or remove the key")]
    NoScopes,
    /// Two keys say where a browser comes back.
    #[error("it has both a `callback_url` and a `callback_port`; remove one")]
    TwoCallbacks,
    /// The browser would be sent to an address at which Depute can't listen.
    #[error("its `callback_url` must be {LOOPBACK_ADDRESS}")]
    CallbackNotLoopback,
}

impl ServerSettings {
    /// Checks that these settings describe a server, and that `name` can be its name.
    pub fn validate(&self, name: &str) -> Result<(), InvalidServer> {
        if !is_valid_name(name) {
            return Err(InvalidServer::Name);
        }
        match (&self.command, &self.url) {
            (Some(_), Some(_)) | (None, None) => Err(InvalidServer::CommandOrUrl),
            (None, Some(url)) if !may_be_http(url) => Err(InvalidServer::UrlScheme),
            (None, Some(_)) if !self.args.is_empty() || !self.env.is_empty() => {
                Err(InvalidServer::ArgumentsWithoutCommand)
            }
            (Some(_), None) if !self.headers.is_empty() => Err(InvalidServer::HeadersWithoutUrl),
            _ => self.validate_sign_in(),
        }
    }

    fn validate_sign_in(&self) -> Result<(), InvalidServer> {
        if self.url.is_none() && (self.scopes.is_some() || self.callback_url.is_some()) {
            return Err(InvalidServer::SignInWithoutUrl);
        }
        if self.scopes.as_ref().is_some_and(Vec::is_empty) {
            return Err(InvalidServer::NoScopes);
        }
        match &self.callback_url {
            Some(_) if self.callback_port.is_some() => Err(InvalidServer::TwoCallbacks),
            Some(url) if !may_be_loopback(url) => Err(InvalidServer::CallbackNotLoopback),
            _ => Ok(()),
        }
    }

    /// The settings as a TOML table, without the keys that have their default.
    pub(crate) fn to_table(&self) -> Table {
        let mut table = Table::new();
        if let Some(command) = &self.command {
            table["command"] = value(command);
        }
        if !self.args.is_empty() {
            table["args"] = value(self.args.iter().collect::<Array>());
        }
        if !self.env.is_empty() {
            table["env"] = inline_table(&self.env);
        }
        if let Some(folder) = &self.cwd {
            table["cwd"] = value(folder.as_str());
        }
        if let Some(url) = &self.url {
            table["url"] = value(url);
        }
        if !self.headers.is_empty() {
            table["headers"] = inline_table(&self.headers);
        }
        if self.always {
            table["always"] = value(true);
        }
        if let Some(seconds) = self.timeout {
            table["timeout"] = value(i64::from(seconds.get()));
        }
        if let Some(id) = &self.client_id {
            table["client_id"] = value(id);
        }
        if let Some(secret) = &self.client_secret {
            table["client_secret"] = value(secret.expose());
        }
        if let Some(url) = &self.client_metadata_url {
            table["client_metadata_url"] = value(url);
        }
        if let Some(port) = self.callback_port {
            table["callback_port"] = value(i64::from(port));
        }
        if let Some(url) = &self.callback_url {
            table["callback_url"] = value(url);
        }
        if let Some(scopes) = &self.scopes {
            table["scopes"] = value(scopes.iter().collect::<Array>());
        }
        table
    }
}

/// A tool is named `mcp__SERVER__TOOL`, so a server's name can't hold `__`.
fn is_valid_name(name: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
    (1..=MAX_NAME_BYTES).contains(&name.len())
        && name.chars().all(is_allowed)
        && !name.contains("__")
}

/// An address that starts with a variable is only known on the machine where it is used.
fn may_be_http(url: &str) -> bool {
    url.starts_with("http://") || url.starts_with("https://") || url.starts_with("${")
}

/// An early check of a redirect address. The sign-in checks it in full, once its variables are known.
pub(crate) fn may_be_loopback(url: &str) -> bool {
    let is_on_this_machine = ["http://localhost", "http://127.0.0.1", "http://[::1]"]
        .iter()
        .filter_map(|origin| url.strip_prefix(origin))
        .any(|rest| rest.is_empty() || rest.starts_with([':', '/']));
    is_on_this_machine || url.starts_with("${")
}

fn inline_table(secrets: &BTreeMap<String, Secret>) -> Item {
    let table: InlineTable = secrets
        .iter()
        .map(|(name, secret)| (name, secret.expose()))
        .collect();
    value(table)
}
