//! How a project's commands are confined.

use std::ffi::OsString;

use camino::Utf8PathBuf;
use depute_registry::{Folders, Scope};
use depute_sandbox::Sandbox;
use depute_settings::SandboxBackend;
use depute_tools::{Backend, Confinement};
use serde::Serialize;

use crate::{Host, HostError};

/// What confines a project's commands. Its JSON is the `sandbox` of `depute explain --json`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SandboxReport {
    /// `bubblewrap` or `landlock`, if either is in use.
    pub backend: Option<String>,
    /// What a command can still reach or do.
    pub open: Vec<String>,
    /// Why there is no back end, or why it isn't bubblewrap.
    pub note: Option<String>,
}

/// A project's confinement, or why it has none.
#[derive(Debug, Clone)]
pub(crate) enum Confining {
    By(Confinement),
    Waived,
    Impossible(String),
}

impl Host {
    /// Bubblewrap is tried here only if Landlock can't stand in for it.
    pub(crate) fn confining(&self, folders: &Folders, sandbox: &Sandbox) -> Result<Confining, HostError> {
        let confinement = self.confinement(folders)?;
        let works = |backend| {
            let mut trial = confinement.clone();
            trial.backend = backend;
            trial.confiner(sandbox.base(), &self.variables_for_commands())
        };
        Ok(if self.settings.sandbox.full_access {
            Confining::Waived
        } else if sandbox.denied().iter().any(|private| private.starts_with(sandbox.base())) {
            Confining::Impossible("the project holds Depute's own settings or state".into())
        } else if confinement.backend.is_some() {
            // If it doesn't work, no command runs.
            Confining::By(confinement)
        } else {
            match works(Some(Backend::Landlock)).or_else(|_| works(None)) {
                Ok(_) => Confining::By(confinement),
                Err(why) => Confining::Impossible(why.to_string()),
            }
        })
    }

    fn variables_for_commands(&self) -> Vec<(OsString, OsString)> {
        self.command_environment().collect()
    }

    fn confinement(&self, folders: &Folders) -> Result<Confinement, HostError> {
        let settings = &self.settings.sandbox;
        let expand = |key, paths: &[Utf8PathBuf]| {
            paths.iter().map(|path| self.environment.expand(key, path)).collect::<Result<Vec<_>, _>>()
        };
        let mut confinement = Confinement::default();
        (confinement.read, confinement.write) =
            (expand("sandbox.read", &settings.read)?, expand("sandbox.write", &settings.write)?);
        confinement.network = settings.network;
        confinement.unprotected = !settings.protect;
        confinement.backend = settings.backend.map(|backend| match backend {
            SandboxBackend::Landlock => Backend::Landlock,
            _ => Backend::Bubblewrap,
        });
        let (mut global, plugins) = folders.imported_readable();
        global.extend(folders.skills(Scope::Global));
        let linked = global
            .iter()
            .flat_map(|folder| folder.read_dir_utf8())
            .flatten()
            .flatten()
            .map(|skill| skill.into_path());
        confinement.read.extend(
            linked
                .filter(|skill| skill.is_symlink())
                .chain(global.clone())
                .chain(plugins)
                .chain(folders.skills(Scope::Builtin)),
        );
        Ok(confinement)
    }

    pub(crate) fn report(&self, confining: &Confining, project: &camino::Utf8Path) -> SandboxReport {
        let without = |open: &[&str], note: String| SandboxReport {
            backend: None,
            open: open.iter().map(|&it| it.into()).collect(),
            note: Some(note),
        };
        let mut confinement = match confining {
            Confining::By(confinement) => confinement.clone(),
            Confining::Waived => return without(&["everything"], "--full-access".into()),
            Confining::Impossible(why) => return without(&["everything"], why.clone()),
        };
        let variables = self.variables_for_commands();
        let confiner = match confinement.confiner(project, &variables) {
            Ok(confiner) => confiner,
            Err(why) => return without(&[], format!("no command runs, since {why}")),
        };
        let is_fallback = confinement.backend.replace(Backend::Bubblewrap).is_none()
            && confiner.backend() == Backend::Landlock;
        let chosen = [
            (confinement.network, "the network"),
            (confinement.unprotected, "hooks, git's configuration, agents and skills"),
        ];
        let open = chosen
            .into_iter()
            .filter(|(is_open, _)| *is_open)
            .map(|(_, what)| what)
            .chain(confiner.leaves_open());
        SandboxReport {
            backend: Some(confiner.backend().to_string()),
            open: open.map(Into::into).collect(),
            note: is_fallback
                .then(|| confinement.confiner(project, &variables).err())
                .flatten()
                .map(|why| why.to_string()),
        }
    }
}
