use std::{io, sync::Arc};

use camino::Utf8Path;
use depute_policy::Guards;
use depute_registry::{Folders, Registry, Scope};
use depute_runtime::{Secrets, Session, SessionBuilder};
use depute_sandbox::Sandbox;
use depute_tools::Workspace;
use depute_types::{Isolator, Tool};

use crate::{Host, HostError, SandboxReport, bundled, confining::Confining};

/// One project's agents and tools. Clones share them.
#[derive(Clone)]
pub struct Project {
    host: Host,
    registry: Registry,
    /// Where instructions files may lie.
    instructions: Sandbox,
    tools: Vec<Arc<dyn Tool>>,
    isolator: Arc<dyn Isolator>,
    confining: Confining,
    secrets: Secrets,
    warnings: Vec<String>,
}

impl Host {
    /// Makes the bundled skills ready to be found. A session does so itself.
    #[doc(hidden)]
    pub fn unpack_skills(&self) {
        if self.settings.bundled_skills.is_none() {
            // Without a writable cache, there is just no bundled skill to offer.
            let _ = bundled::unpack(&self.bundled_skills);
        }
    }

    /// Opens the project whose root is `folder`.
    pub fn project(&self, folder: impl AsRef<Utf8Path>) -> Result<Project, HostError> {
        let (folder, environment) = (folder.as_ref(), &self.environment);
        let sandbox = Sandbox::new(folder).map_err(|error| match error {
            depute_sandbox::Error::Io(_, error) => HostError::Project(folder.into(), error),
            other => HostError::Project(folder.into(), io::Error::other(other)),
        })?;
        let registry = self.registry(Folders::new(environment.home(), sandbox.base()));
        let folders = registry.folders();

        let private = [
            environment.config(),
            environment.state(),
            environment.answers(),
            environment.copies(),
        ];
        let readable = Scope::ALL.iter().fold(
            private.iter().fold(sandbox, Sandbox::deny),
            |sandbox, &scope| match folders.skills(scope) {
                Some(skills) if scope == Scope::Global => sandbox.allow_with_linked_folders(skills),
                Some(skills) => sandbox.allow(skills),
                None => sandbox,
            },
        );
        let instructions = Scope::ALL
            .iter()
            .filter_map(|&scope| folders.agents(scope))
            .fold(readable.clone(), Sandbox::allow);
        let (skills, plugins) = folders.imported_readable();
        let readable = skills
            .iter()
            .fold(readable, Sandbox::allow_with_linked_folders);
        let readable = plugins.iter().fold(readable, Sandbox::allow);
        let confining = self.confining(folders, &readable)?;
        let workspace = Workspace::new(readable.clone())
            .guard(self.steering(folders, readable.base()))
            .environment(self.command_environment())
            .share_own_writes(environment.own_writes())
            .note_planted_in(environment.state().join("planted"))
            .keep_baselines_in(environment.state().join("baselines"))
            .record_commands(environment.snapshots());
        let workspace = match &confining {
            Confining::By(confinement) => workspace.confine(confinement.clone()),
            Confining::Waived => workspace,
            Confining::Impossible(why) => workspace.unconfined_since(why),
        };
        // This comes before any agent is loaded, since a killed run's command may have planted one.
        let warnings = workspace.put_back_after_kill(|agent| {
            let run = agent
                .lineage()
                .map_or_else(|| agent.clone(), |(run, _)| run);
            self.journal(readable.base()).amend(run.as_str()).ok()
        });
        let (tools, isolator) = workspace.tools_and_copies(environment.copies());
        Ok(Project {
            isolator,
            warnings,
            host: self.clone(),
            instructions,
            tools: [tools, self.remote_tools(readable.base())].concat(),
            registry,
            confining,
            secrets: self.secrets(readable.base()),
        })
    }

    /// The folders and files that give a project its agents, skills and rules.
    fn steering(
        &self,
        folders: &Folders,
        root: &Utf8Path,
    ) -> impl Iterator<Item = camino::Utf8PathBuf> {
        folders
            .all()
            .into_iter()
            .chain(self.claude_settings(root).map(|(file, _)| file))
    }
}

impl Project {
    /// Its real, absolute path.
    pub fn root(&self) -> &Utf8Path {
        self.instructions.base()
    }

    /// What the user should know of opening it, such as control files that were put back after a kill.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Its host.
    pub fn host(&self) -> &Host {
        &self.host
    }

    /// Its agents and skills.
    pub fn registry(&self) -> &Registry {
        &self.registry
    }

    /// The folders and files in it that give it its agents, skills and rules, whether or not they exist.
    #[doc(hidden)]
    pub fn steering(&self) -> Vec<camino::Utf8PathBuf> {
        let all = self.host.steering(self.registry.folders(), self.root());
        all.filter(|path| path.starts_with(self.root())).collect()
    }

    /// What masks its secrets.
    #[doc(hidden)]
    pub fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    fn is_confined(&self) -> bool {
        matches!(self.confining, Confining::By(_))
    }

    /// What confines its commands. It may try a program.
    pub fn sandbox(&self) -> SandboxReport {
        self.host.report(&self.confining, self.root())
    }

    /// What its sessions start with.
    pub fn guards(&self) -> Guards {
        let mut guards = Guards::default();
        (guards.auto_approve, guards.unconfined) =
            (self.host.settings.auto_approve, !self.is_confined());
        guards.network = self.host.settings.sandbox.network;
        guards
    }

    /// A session with the built-in tools and the user's settings, to be changed further or built.
    pub fn session(&self) -> SessionBuilder {
        let host = &self.host;
        host.unpack_skills();
        host.sweep_snapshots();
        let builder = Session::builder(
            self.registry.clone(),
            host.policy.clone(),
            self.instructions.clone(),
            host.providers.clone(),
        )
        .limits(crate::descriptors::within_reach(
            host.settings.limits.clone(),
        ))
        .auto_approve(host.settings.auto_approve)
        .allow_network(host.settings.sandbox.network)
        .commands_confined(self.is_confined())
        .secrets(self.secrets.clone())
        .isolate(host.settings.isolate)
        .isolator(self.isolator.clone())
        .journal(Arc::new(self.journal()))
        .answers_folder(host.environment.answers());
        let builder = host.with_rules(builder, self.root());
        let builder = host
            .session_model()
            .cloned()
            .into_iter()
            .fold(builder, SessionBuilder::session_model);
        self.tools
            .iter()
            .cloned()
            .fold(builder, SessionBuilder::tool)
    }
}
