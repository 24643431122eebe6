//! The user's MCP servers, made from the settings.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsString,
    fs::File,
    io,
    sync::Arc,
    time::Duration,
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_mcp_client::{Endpoint, Program, Remote, Server, SignInStore};
use depute_rights::names_server;
use depute_sandbox::real_path;
use depute_settings::{Credentials, InvalidServer, Secret, ServerSettings};
use depute_tools::Workspace;
use serde_json::Value;

use crate::{
    Host,
    placeholders::{Placeholder, try_substitute},
    project_filter::ProjectFilter,
};

/// Why a server's settings give no endpoint on this machine.
#[derive(Debug, thiserror::Error)]
enum EndpointError {
    #[error(transparent)]
    Invalid(#[from] InvalidServer),
    #[error("an agent's file can't tell its name from `{0}`; rename or remove one of them")]
    AmbiguousName(String),
    #[error("its `cwd`, {0}, is not a folder")]
    MissingFolder(Utf8PathBuf),
    #[error("`${{{0}}}` is a provider's key, which no server gets; give it a key of its own")]
    ProviderKey(String),
    #[error("`${{{0}}}` is not set; set that variable, or change the server's settings")]
    UnsetVariable(String),
}

impl Host {
    /// The servers of the settings with their names, set up for this project. None is started.
    pub fn servers(&self, project: &Utf8Path) -> Vec<(String, Server)> {
        let mut servers = Vec::new();
        for (name, settings) in &self.settings.mcp {
            let builder = EndpointBuilder {
                host: self,
                project,
                name,
                settings,
            };
            // One broken server must not stop the others, so its error waits until it is used.
            let endpoint = builder
                .build()
                .unwrap_or_else(|error| Endpoint::Broken(error.to_string()));
            let timeout = match settings.timeout {
                Some(seconds) => Duration::from_secs(seconds.get().into()),
                None => self.settings.limits.stall_timeout,
            };
            let server = Server::with_timeout(name, endpoint, timeout).always(settings.always);
            servers.push((name.clone(), server));
        }
        servers
    }

    /// Makes control files of the project's scripts that servers run, since those run unconfined.
    pub(crate) fn guard_server_scripts(
        &self,
        mut workspace: Workspace,
        project: &Utf8Path,
    ) -> Workspace {
        for (name, settings) in &self.settings.mcp {
            let builder = EndpointBuilder {
                host: self,
                project,
                name,
                settings,
            };
            if let Some(command) = &settings.command
                && let Ok(program) = builder.program_without_variables(command)
            {
                let mut command_line = vec![program.command];
                command_line.extend(program.arguments);
                workspace = workspace.guard_scripts_of(&command_line, &program.folder);
            }
        }
        workspace
    }
}

/// Turns one server's settings into its endpoint.
struct EndpointBuilder<'a> {
    host: &'a Host,
    /// The project, or the home folder where there is none.
    project: &'a Utf8Path,
    name: &'a str,
    settings: &'a ServerSettings,
}

impl EndpointBuilder<'_> {
    fn build(&self) -> Result<Endpoint, EndpointError> {
        self.settings.validate(self.name)?;
        self.check_name_is_distinct()?;
        match (&self.settings.command, &self.settings.url) {
            (Some(command), _) => Ok(self.program(command)?.into()),
            (None, Some(url)) => Ok(self.remote(url)?.into()),
            (None, None) => Err(InvalidServer::CommandOrUrl.into()),
        }
    }

    /// Agent files match a server's name loosely, so `a-b` and `A_b` would get each other's tools.
    fn check_name_is_distinct(&self) -> Result<(), EndpointError> {
        for other in self.host.settings.mcp.keys() {
            if other != self.name && names_server(&format!("mcp__{other}"), self.name) {
                return Err(EndpointError::AmbiguousName(other.clone()));
            }
        }
        Ok(())
    }

    fn remote(&self, url: &str) -> Result<Remote, EndpointError> {
        let settings = self.settings;
        let mut remote = Remote::new(self.expand(url)?);
        remote.headers = self.expand_values(&settings.headers)?;
        if let Some(id) = &settings.client_id {
            remote.client_id = Some(self.expand(id)?);
        }
        if let Some(secret) = &settings.client_secret {
            remote.client_secret = Some(self.expand(secret.expose())?);
        }
        remote.client_metadata_url = settings.client_metadata_url.clone();
        remote.callback_port = settings.callback_port.unwrap_or(0);
        if let Some(url) = &settings.callback_url {
            remote.callback_url = Some(self.expand(url)?);
        }
        if let Some(scopes) = &settings.scopes {
            remote.scopes = Some(self.expand_scopes(scopes)?);
        }
        remote.store = Some(Arc::new(StoredSignIn {
            credentials: self.host.environment.credentials(),
            server: self.name.to_owned(),
        }));
        Ok(remote)
    }

    fn program(&self, command: &str) -> Result<Program, EndpointError> {
        let mut program = self.program_without_variables(command)?;
        program.environment = self.inherited_variables(&program);
        for (name, value) in self.expand_values(&self.settings.env)? {
            program.environment.push((name.into(), value.into()));
        }
        Ok(program)
    }

    fn program_without_variables(&self, command: &str) -> Result<Program, EndpointError> {
        let folder = match &self.settings.cwd {
            Some(cwd) => self.working_folder(cwd)?,
            None => self.parent_of_empty_folders(),
        };
        let arguments: Vec<String> = self
            .settings
            .args
            .iter()
            .map(|argument| self.expand_path(argument))
            .collect::<Result<_, _>>()?;
        let mut program = Program::new(self.expand_path(command)?, arguments, folder);
        program.starts_apart = self.settings.cwd.is_none();
        program.root = self.has_project().then(|| self.project.to_owned());
        Ok(program)
    }

    fn home(&self) -> &Utf8Path {
        self.host.environment.home()
    }

    fn has_project(&self) -> bool {
        self.project != self.home()
    }

    fn working_folder(&self, cwd: &Utf8Path) -> Result<Utf8PathBuf, EndpointError> {
        let folder = self.project.join(self.expand_path(cwd.as_str())?);
        if !folder.is_dir() {
            return Err(EndpointError::MissingFolder(folder));
        }
        Ok(folder)
    }

    /// Where a server without a `cwd` gets its empty folder. That must be outside the project, since programs such as
    /// `npx` look for packages and settings in the folders above their own too.
    fn parent_of_empty_folders(&self) -> Utf8PathBuf {
        let in_state = self.host.environment.state().join("servers");
        if real_path(&in_state).starts_with(self.project) {
            "/tmp".into()
        } else {
            in_state
        }
    }

    /// The variables that a server inherits. None leads into the project, unless the server starts there.
    fn inherited_variables(&self, program: &Program) -> Vec<(OsString, OsString)> {
        let variables = self.host.inheritable_variables();
        let project = real_path(self.project);
        let starts_in_project =
            !program.starts_apart && real_path(&program.folder).starts_with(&project);
        if starts_in_project || !self.has_project() {
            return variables.collect();
        }
        let mut start_folder = program.folder.clone();
        if program.starts_apart {
            // The empty folder has no name yet, and only its depth matters.
            start_folder.push("empty");
        }
        let filter = ProjectFilter {
            project: &project,
            home: self.home(),
            start_folder: &start_folder,
        };
        variables
            .filter_map(|(name, value)| Some((name, filter.apply(value)?)))
            .collect()
    }

    /// Expands the placeholders in each of a table's values.
    fn expand_values(
        &self,
        table: &BTreeMap<String, Secret>,
    ) -> Result<Vec<(String, String)>, EndpointError> {
        table
            .iter()
            .map(|(name, value)| Ok((name.clone(), self.expand(value.expose())?)))
            .collect()
    }

    /// Expands the placeholders in each scope. A variable may hold several scopes, with spaces between them.
    fn expand_scopes(&self, scopes: &[String]) -> Result<BTreeSet<String>, EndpointError> {
        let expanded = self.expand(&scopes.join(" "))?;
        Ok(expanded.split_whitespace().map(str::to_owned).collect())
    }

    /// Expands the placeholders in `text`, and then a leading `~/`.
    fn expand_path(&self, text: &str) -> Result<String, EndpointError> {
        let expanded = self.expand(text)?;
        Ok(match expanded.strip_prefix("~/") {
            Some(in_home) => self.home().join(in_home).into(),
            None => expanded,
        })
    }

    /// Expands the placeholders in `text`.
    fn expand(&self, text: &str) -> Result<String, EndpointError> {
        try_substitute(text, |placeholder| self.value_of(placeholder).map(Some))
    }

    fn value_of(&self, placeholder: Placeholder<'_>) -> Result<String, EndpointError> {
        let name = placeholder.name;
        let value = if placeholder.is_project() {
            Some(self.project.as_str())
        } else if name == "userHome" {
            Some(self.home().as_str())
        } else {
            self.host.environment.get(name)
        };
        if value.is_some_and(|value| self.host.is_provider_key(name.as_ref(), value.as_ref())) {
            return Err(EndpointError::ProviderKey(name.to_owned()));
        }
        match value.or(placeholder.default) {
            Some(value) => Ok(value.to_owned()),
            None => Err(EndpointError::UnsetVariable(name.to_owned())),
        }
    }
}

/// One server's sign-in in the file of credentials.
struct StoredSignIn {
    credentials: Credentials,
    server: String,
}

impl SignInStore for StoredSignIn {
    fn load(&self) -> io::Result<Option<Value>> {
        self.credentials
            .server(&self.server)
            .map_err(io::Error::other)
    }

    fn save(&self, sign_in: Value) -> io::Result<()> {
        let mut lock = self.credentials.lock().map_err(io::Error::other)?;
        lock.set_server(&self.server, Some(sign_in))
            .map_err(io::Error::other)
    }

    fn renewing(&self) -> io::Result<Box<dyn Send>> {
        let lock_file = File::create(self.credentials.path().with_file_name("renewing.lock"))?;
        lock_file.lock()?;
        Ok(Box::new(lock_file))
    }
}
