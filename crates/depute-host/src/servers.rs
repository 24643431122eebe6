//! The user's MCP servers, made from the settings.

use std::{ffi::OsString, io, sync::Arc, time::Duration};

use camino::{Utf8Path, Utf8PathBuf};
use depute_mcp_client::{Endpoint, Program, Remote, Server, SignInStore};
use depute_rights::names_server;
use depute_sandbox::real_path;
use depute_settings::{Credentials, ServerSettings};
use depute_tools::Workspace;
use serde_json::Value;

use crate::{
    Host,
    imports::{PROJECT_VARIABLES, fill},
    project_filter::ProjectFilter,
};

struct Store(Credentials, String);

impl SignInStore for Store {
    fn load(&self) -> io::Result<Option<Value>> {
        self.0.server(&self.1).map_err(io::Error::other)
    }

    fn save(&self, sign_in: Value) -> io::Result<()> {
        self.0
            .lock()
            .and_then(|mut lock| lock.set_server(&self.1, Some(sign_in)))
            .map_err(io::Error::other)
    }

    fn renewing(&self) -> io::Result<Box<dyn Send>> {
        let turn = std::fs::File::create(self.0.path().with_file_name("renewing.lock"))?;
        turn.lock().map(|()| Box::new(turn) as _)
    }
}

impl Host {
    /// The servers of the settings, for this project. None is started.
    pub fn servers(&self, project: &Utf8Path) -> Vec<(String, Server)> {
        let server = |(name, settings): (&String, &ServerSettings)| {
            let endpoint = self
                .endpoint(name, settings, project)
                .unwrap_or_else(Endpoint::Broken);
            let patience = settings
                .timeout
                .map_or(self.settings.limits.stall_timeout, |it| {
                    Duration::from_secs(it.get().into())
                });
            (
                name.clone(),
                Server::with_patience(name, endpoint, patience).always(settings.always),
            )
        };
        self.settings.mcp.iter().map(server).collect()
    }

    /// Makes control files of the project's scripts that servers run, since those run unconfined.
    pub(crate) fn guard_server_scripts(
        &self,
        mut workspace: Workspace,
        project: &Utf8Path,
    ) -> Workspace {
        for (name, settings) in &self.settings.mcp {
            if let Ok(Endpoint::Program(program)) = self.endpoint(name, settings, project) {
                let mut command = vec![program.command];
                command.extend(program.arguments);
                workspace = workspace.guard_scripts_of(&command, &program.folder);
            }
        }
        workspace
    }

    fn endpoint(
        &self,
        name: &str,
        settings: &ServerSettings,
        project: &Utf8Path,
    ) -> Result<Endpoint, String> {
        settings.fault(name).map_or(Ok(()), Err)?;
        let is_twin =
            |other: &&String| *other != name && names_server(&format!("mcp__{other}"), name);
        if let Some(twin) = self.settings.mcp.keys().find(is_twin) {
            return Err(format!(
                "an agent's file can't tell its name from `{twin}`; rename or remove one of them"
            ));
        }
        let expand = |text: &str| self.expand(text, project);
        let expand_all = |all: &std::collections::BTreeMap<String, depute_settings::Secret>| {
            all.iter()
                .map(|(name, value)| Ok((name.clone(), expand(value.expose())?)))
                .collect::<Result<Vec<_>, String>>()
        };
        let Some(command) = &settings.command else {
            let mut remote = Remote::new(expand(settings.url.as_deref().unwrap_or_default())?);
            remote.headers = expand_all(&settings.headers)?;
            remote.client_id = settings.client_id.as_deref().map(expand).transpose()?;
            remote.client_secret = settings
                .client_secret
                .as_ref()
                .map(|it| expand(it.expose()))
                .transpose()?;
            remote
                .client_metadata_url
                .clone_from(&settings.client_metadata_url);
            remote.callback_port = settings.callback_port.unwrap_or(0);
            remote.store = Some(Arc::new(Store(self.environment.credentials(), name.into())));
            return Ok(remote.into());
        };
        let in_home = |text: String| {
            text.strip_prefix("~/").map_or(text.clone(), |rest| {
                self.environment.home().join(rest).into()
            })
        };
        let folder = settings
            .cwd
            .as_ref()
            .map(|folder| expand(folder.as_str()).map(in_home))
            .transpose()?;
        let arguments = settings
            .args
            .iter()
            .map(|it| expand(it).map(in_home))
            .collect::<Result<Vec<_>, _>>()?;
        let folder = folder.map(|folder| project.join(folder));
        if let Some(folder) = folder.as_ref().filter(|folder| !folder.is_dir()) {
            return Err(format!("its `cwd`, {folder}, is not a folder"));
        }
        let mut program = Program::new(
            in_home(expand(command)?),
            arguments,
            folder
                .clone()
                .unwrap_or_else(|| self.folder_for_servers(project)),
        );
        program.starts_apart = folder.is_none();
        program.root =
            Some(project.to_owned()).filter(|project| project != self.environment.home());
        program.environment = self.inherited_variables(&program, project);
        program.environment.extend(
            expand_all(&settings.env)?
                .into_iter()
                .map(|(name, value)| (name.into(), value.into())),
        );
        Ok(program.into())
    }

    /// The variables that a server inherits. None leads into the project, unless the server starts there.
    fn inherited_variables(
        &self,
        program: &Program,
        project: &Utf8Path,
    ) -> Vec<(OsString, OsString)> {
        let variables = self.server_environment();
        let home = self.environment.home();
        let real_project = real_path(project);
        let starts_in_project =
            !program.starts_apart && real_path(&program.folder).starts_with(&real_project);
        // Outside any project, the home folder stands in for one, and it holds the user's own programs.
        if starts_in_project || project == home {
            return variables.collect();
        }
        let mut start_folder = program.folder.clone();
        if program.starts_apart {
            // The empty folder has no name yet, and only its depth matters.
            start_folder.push("empty");
        }
        let filter = ProjectFilter {
            project: &real_project,
            home,
            start_folder: &start_folder,
        };
        variables
            .filter_map(|(name, value)| Some((name, filter.apply(value)?)))
            .collect()
    }

    /// Programs such as `npx` look for packages and settings in the folders above their own too, so it is outside the project.
    fn folder_for_servers(&self, project: &Utf8Path) -> Utf8PathBuf {
        let usual = self.environment.state().join("servers");
        if real_path(&usual).starts_with(project) {
            "/tmp".into()
        } else {
            usual
        }
    }

    fn expand(&self, text: &str, project: &Utf8Path) -> Result<String, String> {
        fill(text, |name, default| {
            let value = match name {
                _ if PROJECT_VARIABLES.contains(&name) => Some(project.as_str()),
                "userHome" => Some(self.environment.home().as_str()),
                _ => self.environment.get(name),
            };
            if value.is_some_and(|value| self.is_provider_key(name.as_ref(), value.as_ref())) {
                return Err(format!(
                    "`${{{name}}}` is a provider's key, which no server gets; give it a key of its own"
                ));
            }
            let unset = || {
                format!(
                    "`${{{name}}}` is not set; set that variable, or change the server's settings"
                )
            };
            Ok(Some(value.or(default).ok_or_else(unset)?.to_owned()))
        })
    }
}
