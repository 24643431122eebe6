//! Opens the project that a client names, with the client's MCP servers beside the user's.

use std::collections::BTreeMap;

use camino::Utf8PathBuf;
use depute::{
    Host, Project, RunOptions,
    host::{Environment, HostError},
    settings::{Secret, ServerSettings, Settings},
};
use serde::Deserialize;

use crate::client::RpcError;

/// Reads the environment and the settings as they are at that moment.
type LoadSettings = dyn Fn() -> Result<(Environment, Settings), HostError> + Send + Sync;

/// What every session of a server starts from.
pub struct Setup {
    /// It is called for each session, so a new one has the current settings.
    pub load_settings: Box<LoadSettings>,
    /// What binds every run.
    pub options: RunOptions,
    /// The session model, in place of the settings'.
    pub model: Option<String>,
}

/// Where a session works, as the client says in each request that opens one.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct SessionParams {
    pub(crate) cwd: Utf8PathBuf,
    #[serde(default)]
    pub(crate) mcp_servers: Vec<ClientServer>,
}

#[derive(Deserialize)]
pub(crate) struct ClientServer {
    name: String,
    /// A program has none.
    #[serde(rename = "type")]
    transport: Option<String>,
    command: Option<String>,
    #[serde(default)]
    args: Vec<String>,
    #[serde(default)]
    env: Vec<NamedValue>,
    url: Option<String>,
    #[serde(default)]
    headers: Vec<NamedValue>,
}

#[derive(Deserialize)]
struct NamedValue {
    name: String,
    value: String,
}

/// A project, and what the user should know of opening it.
pub(crate) struct Opened {
    pub(crate) project: Project,
    pub(crate) warnings: Vec<String>,
}

impl Setup {
    /// It blocks.
    pub(crate) fn open(&self, params: SessionParams) -> Result<Opened, RpcError> {
        if params.cwd.is_relative() {
            let cause = format!("`cwd` must be an absolute path, and is `{}`", params.cwd);
            return Err(RpcError::invalid_params(cause));
        }
        self.open_absolute(params).map_err(RpcError::failed)
    }

    fn open_absolute(&self, params: SessionParams) -> Result<Opened, HostError> {
        let (environment, mut settings) = (self.load_settings)()?;
        let mut warnings = Vec::new();
        for server in params.mcp_servers {
            let name = server.name.clone();
            if let Err(cause) = server.add_to(&mut settings) {
                warnings.push(format!(
                    "the editor's MCP server `{name}` is left out: {cause}"
                ));
            }
        }
        let environment = environment.started_in(&params.cwd);
        let host = Host::with_session_model(environment, settings, self.model.as_deref())?;
        let host = host.with_options(self.options.clone());
        let project = host.project(host.find_project(&params.cwd)?)?;
        warnings.extend_from_slice(project.warnings());
        Ok(Opened { project, warnings })
    }
}

impl ClientServer {
    /// Gives it to every agent that has no list of tools, or says why it can't be used.
    fn add_to(self, settings: &mut Settings) -> Result<(), String> {
        if let Some(transport) = self.transport.filter(|it| it != "http" && it != "stdio") {
            return Err(format!(
                "Depute has no transport `{transport}`; use its HTTP address"
            ));
        }
        // An editor may call a server anything, but its name becomes a part of its tools' names.
        let name = self
            .name
            .replace(|it: char| !it.is_ascii_alphanumeric() && it != '_', "-");
        // The user's rules for their own server must not come to approve another program.
        if settings.mcp.contains_key(&name) {
            return Err("a server of that name is set up already".into());
        }
        let server = ServerSettings {
            command: self.command,
            args: self.args,
            env: table_of(self.env),
            url: self.url,
            headers: table_of(self.headers),
            always: true,
            ..ServerSettings::default()
        };
        server.validate(&name).map_err(|error| error.to_string())?;
        settings.mcp.insert(name, server);
        Ok(())
    }
}

fn table_of(pairs: Vec<NamedValue>) -> BTreeMap<String, Secret> {
    let entry = |pair: NamedValue| (pair.name, pair.value.as_str().into());
    pairs.into_iter().map(entry).collect()
}
