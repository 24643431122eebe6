//! One project: its agents, its tools, and the sessions that use them.

use std::{io, sync::Arc};

use camino::{Utf8Path, Utf8PathBuf};
use depute_policy::Guards;
use depute_registry::{Folders, Registry, Scope};
use depute_runtime::{Secrets, Session, SessionBuilder};
use depute_sandbox::Sandbox;
use depute_tools::Workspace;
use depute_types::{Isolator, Permission, Tool};

use crate::{Host, HostError, RulesError, SandboxReport, confining::CommandSandbox, descriptors};

/// One project's agents and tools. Clones share them.
#[derive(Clone)]
pub struct Project {
    host: Host,
    registry: Registry,
    /// Where instructions files may lie.
    instructions: Sandbox,
    tools: Vec<Arc<dyn Tool>>,
    isolator: Arc<dyn Isolator>,
    command_sandbox: CommandSandbox,
    secrets: Secrets,
    warnings: Vec<String>,
}

impl Host {
    /// Opens the project whose root is `folder`.
    pub fn project(&self, folder: impl AsRef<Utf8Path>) -> Result<Project, HostError> {
        let sandbox = open_folder(folder.as_ref())?;
        let root = sandbox.base().to_owned();
        let registry = self.registry(Folders::new(self.environment.home(), &root));
        let folders = registry.folders();

        let sandbox = allow_own_skills(self.deny_private_folders(sandbox), folders);
        let instructions = Scope::ALL
            .iter()
            .filter_map(|&scope| folders.agents(scope))
            .fold(sandbox.clone(), Sandbox::allow);
        let readable = allow_imported_skills(sandbox, folders);
        let command_sandbox = self.command_sandbox(folders, &root)?;
        let workspace = self.workspace(readable, folders, &command_sandbox);
        #[cfg(feature = "mcp")]
        let workspace = self.guard_server_scripts(workspace, &root);

        // This comes before any agent is loaded, since a killed run's command may have planted one.
        let warnings = workspace
            .put_back_after_kill(|agent| self.journal(&root).amend(agent.root().as_str()).ok());
        let (mut tools, isolator) = workspace.tools_and_copies(self.environment.copies());
        tools.extend(self.remote_tools(&root));
        Ok(Project {
            host: self.clone(),
            registry,
            instructions,
            tools,
            isolator,
            command_sandbox,
            secrets: self.secrets(&root),
            warnings,
        })
    }

    /// Hides Depute's own folders, which may lie inside a project.
    fn deny_private_folders(&self, sandbox: Sandbox) -> Sandbox {
        let private = [
            self.environment.config(),
            self.environment.state(),
            self.environment.answers(),
            self.environment.copies(),
        ];
        private.iter().fold(sandbox, Sandbox::deny)
    }

    fn workspace(
        &self,
        readable: Sandbox,
        folders: &Folders,
        command_sandbox: &CommandSandbox,
    ) -> Workspace {
        let control_paths = self.control_paths(folders, readable.base());
        let state = self.environment.state();
        let workspace = Workspace::new(readable)
            .guard(control_paths)
            .environment(self.command_environment())
            .share_own_writes(self.environment.own_writes())
            .note_planted_in(state.join("planted"))
            .keep_baselines_in(state.join("baselines"))
            .keep_fingerprints_in(state.join("fingerprints"))
            .record_commands(self.environment.snapshots());
        match command_sandbox {
            CommandSandbox::Confined(confinement) => workspace.confine(confinement.clone()),
            CommandSandbox::FullAccess => workspace,
            CommandSandbox::Unavailable(reason) => workspace.unconfined_since(reason),
        }
    }

    /// The folders and files that give a project its agents, skills and rules.
    fn control_paths(&self, folders: &Folders, root: &Utf8Path) -> Vec<Utf8PathBuf> {
        let claude_settings = self.claude_settings(root);
        let files = claude_settings.into_iter().map(|settings| settings.file);
        folders.all().into_iter().chain(files).collect()
    }
}

fn open_folder(folder: &Utf8Path) -> Result<Sandbox, HostError> {
    Sandbox::new(folder).map_err(|error| match error {
        depute_sandbox::Error::Io(_, error) => HostError::Project(folder.into(), error),
        other => HostError::Project(folder.into(), io::Error::other(other)),
    })
}

fn allow_own_skills(mut sandbox: Sandbox, folders: &Folders) -> Sandbox {
    for &scope in Scope::ALL.iter() {
        sandbox = match folders.skills(scope) {
            Some(skills) if scope == Scope::Global => sandbox.allow_with_linked_folders(skills),
            Some(skills) => sandbox.allow(skills),
            None => sandbox,
        };
    }
    sandbox
}

fn allow_imported_skills(sandbox: Sandbox, folders: &Folders) -> Sandbox {
    let skills = folders.imported_global_skills();
    let plugins = folders.plugin_roots();
    let sandbox = skills
        .iter()
        .fold(sandbox, Sandbox::allow_with_linked_folders);
    plugins.iter().fold(sandbox, Sandbox::allow)
}

impl Project {
    /// The project's real, absolute path.
    pub fn root(&self) -> &Utf8Path {
        self.instructions.base()
    }

    /// What the user should know of opening the project, such as control files that were put back after a kill.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The host that opened the project.
    pub fn host(&self) -> &Host {
        &self.host
    }

    /// The project's agents and skills.
    pub fn registry(&self) -> &Registry {
        &self.registry
    }

    /// The folders and files inside the project that give it its agents, skills and rules, whether or not they exist.
    pub fn steering(&self) -> Vec<Utf8PathBuf> {
        let mut paths = self
            .host
            .control_paths(self.registry.folders(), self.root());
        paths.retain(|path| path.starts_with(self.root()));
        paths
    }

    /// What masks the project's secrets.
    pub fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    /// What confines the project's commands. It may start a program to find out.
    pub fn sandbox(&self) -> SandboxReport {
        self.host.sandbox_report(&self.command_sandbox, self.root())
    }

    /// The user's rules that bind the project's sessions.
    pub fn rules(&self) -> Result<Vec<Permission>, RulesError> {
        self.host.all_rules(self.root())
    }

    /// The guards that the project's sessions start with.
    pub fn guards(&self) -> Guards {
        let options = self.host.options();
        Guards {
            auto_approve: options.auto_approve || self.host.settings.auto_approve,
            read_only: options.read_only,
            unconfined: !matches!(self.command_sandbox, CommandSandbox::Confined(_)),
            network: self.host.allows_network(),
            nesting: self.host.settings.limits.max_depth > 1,
        }
    }

    /// A session with the built-in tools, the user's settings and the host's [options](crate::RunOptions), to be
    /// changed further or built.
    pub fn session(&self) -> SessionBuilder {
        let host = &self.host;
        host.unpack_skills();
        host.sweep_snapshots();
        let guards = self.guards();
        let mut builder = Session::builder(
            self.registry.clone(),
            host.policy.clone(),
            self.instructions.clone(),
            host.providers.clone(),
        )
        .limits(descriptors::within_reach(host.settings.limits.clone()))
        .auto_approve(guards.auto_approve)
        .read_only(guards.read_only)
        .allow_network(guards.network)
        .commands_confined(!guards.unconfined)
        .secrets(self.secrets.clone())
        .isolate(host.options().isolate)
        .isolator(self.isolator.clone())
        .journal(Arc::new(self.journal()))
        .answers_folder(host.environment.answers());
        builder = host.add_rules(builder, self.root());
        if let Some(command) = &host.options().verify {
            builder = builder.verify(command);
        }
        if let Some(model) = host.session_model() {
            builder = builder.session_model(model.clone());
        }
        for tool in &self.tools {
            builder = builder.tool(tool.clone());
        }
        builder
    }

    /// A [session](Self::session) under the settings as they were loaded, even if their file can't be read now. It is
    /// for showing plans.
    pub fn session_as_loaded(&self) -> SessionBuilder {
        self.host.pin_rules(self.session(), self.root())
    }
}
