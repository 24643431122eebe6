//! One project: its agents, its tools, and the sessions that use them.

use std::{io, sync::Arc};

use camino::{Utf8Path, Utf8PathBuf};
use depute_policy::Guards;
use depute_registry::{Folders, Registry, Scope};
use depute_runtime::{HookSupply, Secrets, Session, SessionBuilder};
use depute_sandbox::Sandbox;
use depute_settings::SettingsError;
use depute_tools::Workspace;
use depute_types::{Hook, Isolator, Permission, Tool};

use crate::{
    Host, HostError, ProjectGrants, RulesError, SandboxReport, SetupPart,
    confining::CommandSandbox, descriptors, setup::Setup,
};

/// One project's agents and tools. Clones share them.
#[derive(Clone)]
pub struct Project {
    host: Host,
    registry: Registry,
    setup: Arc<Setup>,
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
        let home = self.environment.home();
        let registry = self.registry(
            Folders::new(home, &root)
                .with_added(self.added_folders(&root)?)
                .within_repository(depute_git::layout::readable_above(&root, home)),
        );
        let folders = registry.folders();

        let sandbox = allow_own_skills(self.deny_private_folders(sandbox), folders);
        let instructions = Scope::ALL
            .iter()
            .filter_map(|&scope| folders.agents(scope))
            .fold(sandbox.clone(), Sandbox::allow);
        let readable = allow_imported_skills(sandbox, folders);
        let command_sandbox = self.command_sandbox(folders, &root)?;
        let environment = self.command_environment();
        let trust_file = self.environment.trust_file();
        let setup = Arc::new(Setup::new(
            registry.clone(),
            &root,
            trust_file,
            environment.clone(),
        ));
        let workspace = self.workspace(
            Workspace::new(readable).environment(environment),
            &setup,
            &command_sandbox,
        );
        #[cfg(feature = "mcp")]
        let workspace = self.guard_server_scripts(workspace, &root);

        let mut workspace = workspace;
        for folder in folders.added() {
            workspace = workspace
                .add_folder(folder)
                .map_err(|error| added_folder_error(folder, error))?;
        }

        // This comes before any agent is loaded, since a killed run's command may have planted one.
        let warnings = workspace
            .put_back_after_kill(|agent| self.journal(&root).amend(agent.root().as_str()).ok());
        let (mut tools, isolator) = workspace.tools_and_copies(self.environment.copies());
        tools.extend(self.remote_tools(&root));
        Ok(Project {
            host: self.clone(),
            registry,
            setup,
            instructions,
            tools,
            isolator,
            command_sandbox,
            secrets: self.secrets(&root),
            warnings,
        })
    }

    /// The real paths of the added folders, without those that lie in the project or in one another.
    pub(crate) fn added_folders(&self, project: &Utf8Path) -> Result<Vec<Utf8PathBuf>, HostError> {
        let home = depute_sandbox::real_path(self.environment.home());
        let mut folders = Vec::new();
        for written in &self.options().added_folders {
            let path = written
                .strip_prefix("~")
                .map_or(written.clone(), |rest| home.join(rest));
            let folder = Sandbox::new(&path).map_err(|error| added_folder_error(written, error))?;
            if home.starts_with(folder.base()) {
                return Err(added_folder_error(
                    written,
                    "it holds your whole home folder; name a folder within that",
                ));
            }
            folders.push(folder.base().to_owned());
        }
        folders.sort();
        folders.dedup_by(|inner, outer| inner.starts_with(outer));
        folders.retain(|folder| !folder.starts_with(project));
        Ok(folders)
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
        workspace: Workspace,
        setup: &Arc<Setup>,
        command_sandbox: &CommandSandbox,
    ) -> Workspace {
        let state = self.environment.state();
        let lister = setup.clone();
        let workspace = workspace
            .guard(setup.control_paths())
            .guard_hooks(move || lister.hooks_in_use())
            .free_users_hooks(!self.settings.hooks.confine)
            .share_own_writes(self.environment.own_writes())
            .note_planted_in(state.join("planted"))
            .keep_baselines_in(state.join("baselines"))
            .keep_fingerprints_in(state.join("fingerprints"))
            .record_commands(self.environment.snapshots());
        match command_sandbox {
            CommandSandbox::Confined(confinement) => workspace.confine(confinement.clone()),
            CommandSandbox::FullAccess(confinement) => workspace.confine_hooks(confinement.clone()),
            CommandSandbox::Unavailable(reason) => workspace.unconfined_since(reason),
        }
    }
}

fn open_folder(folder: &Utf8Path) -> Result<Sandbox, HostError> {
    Sandbox::new(folder).map_err(|error| match error {
        depute_sandbox::Error::Io(_, error) => HostError::Project(folder.into(), error),
        other => HostError::Project(folder.into(), io::Error::other(other)),
    })
}

fn added_folder_error(folder: &Utf8Path, cause: impl ToString) -> HostError {
    HostError::BadValue(format!("the added folder {folder}"), cause.to_string())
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

    /// The folder in which the user started, if that lies in the project, and else its root.
    pub(crate) fn start_folder(&self) -> Utf8PathBuf {
        match self.registry.folders().way_to_start().pop() {
            Some(inside) => self.root().join(inside),
            None => self.root().into(),
        }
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
        let mut paths = self.setup.control_paths();
        paths.retain(|path| path.starts_with(self.root()));
        paths
    }

    /// The `git` program, as the project's tools run it.
    pub fn git(&self) -> depute_git::Git {
        depute_git::Git::new(self.host.environment.variables.clone(), self.root())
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
        self.host.all_rules(&self.setup)
    }

    /// The hooks that run for every agent, whether or not they are approved.
    pub fn hooks(&self) -> Vec<Hook> {
        self.setup.hooks()
    }

    /// What the project would run and allow if the user trusted it, and whether they do.
    pub fn grants(&self) -> Result<ProjectGrants, SettingsError> {
        self.setup.grants()
    }

    /// Remembers whether the user trusts the `grants` that they were shown. The answer holds for nothing else.
    pub fn set_trust(&self, grants: &ProjectGrants, trusted: bool) -> Result<(), SettingsError> {
        self.setup.answer(grants, trusted)
    }

    /// Forgets whether the user trusts the project.
    pub fn forget_trust(&self) -> Result<(), SettingsError> {
        self.setup.forget_answer()
    }

    /// What becomes of each part of the user's and the project's setup: instructions, commands, skills, hooks and rules.
    pub fn setup(&self) -> Vec<SetupPart> {
        self.setup.report(&self.session().build().instructions())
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
        .limits(descriptors::fit_to_open_file_limit(
            host.settings.limits.clone(),
        ))
        .auto_approve(guards.auto_approve)
        .read_only(guards.read_only)
        .allow_network(guards.network)
        .commands_confined(!guards.unconfined)
        .secrets(self.secrets.clone())
        .isolate(host.options().isolate)
        .isolator(self.isolator.clone())
        .hooks_from(self.setup.clone())
        .journal(Arc::new(self.journal()))
        .answers_folder(host.environment.answers());
        builder = host.add_rules(builder, &self.setup);
        if let Some(command) = &host.options().verify {
            builder = builder.verify(command);
        }
        if let Some(model) = host.session_model() {
            builder = builder.session_model(model.clone());
        }
        if let Some(engine) = crate::workflows::engine() {
            builder = builder.script_engine(engine);
        }
        for tool in &self.tools {
            builder = builder.tool(tool.clone());
        }
        builder
    }

    /// A [session](Self::session) under the settings as they were loaded, even if their file can't be read now. It is
    /// for showing plans.
    pub fn session_as_loaded(&self) -> SessionBuilder {
        self.host.pin_rules(self.session(), &self.setup)
    }
}
