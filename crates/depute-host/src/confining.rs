//! How a project's commands are confined.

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
    /// `bubblewrap`, `landlock` or `seatbelt`, if one is in use.
    pub backend: Option<String>,
    /// What a command can still reach or do.
    pub open: Vec<String>,
    /// Why there is no back end, or why there is no better one.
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
    pub(crate) fn confining(
        &self,
        folders: &Folders,
        sandbox: &Sandbox,
    ) -> Result<Confining, HostError> {
        let confinement = self.confinement(folders)?;
        if self.settings.sandbox.full_access {
            return Ok(Confining::Waived);
        }
        // A back end that the user has chosen never gives way. If it doesn't work, no command runs.
        if confinement.backend.is_some() {
            return Ok(Confining::By(confinement));
        }
        Ok(
            match confinement.check_any(sandbox.base(), &self.command_environment()) {
                Ok(()) => Confining::By(confinement),
                Err(why) => Confining::Impossible(why.to_string()),
            },
        )
    }

    fn confinement(&self, folders: &Folders) -> Result<Confinement, HostError> {
        let settings = &self.settings.sandbox;
        let expand = |key, paths: &[Utf8PathBuf]| {
            paths
                .iter()
                .map(|path| self.environment.expand(key, path))
                .collect::<Result<Vec<_>, _>>()
        };
        let mut confinement = Confinement::default();
        (confinement.read, confinement.write) = (
            expand("sandbox.read", &settings.read)?,
            expand("sandbox.write", &settings.write)?,
        );
        confinement.network = settings.network;
        confinement.terminals = settings.terminals;
        confinement.unprotected = !settings.protect;
        confinement.backend = settings.backend.map(|backend| match backend {
            SandboxBackend::Landlock => Backend::Landlock,
            SandboxBackend::Seatbelt => Backend::Seatbelt,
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

    pub(crate) fn report(
        &self,
        confining: &Confining,
        project: &camino::Utf8Path,
    ) -> SandboxReport {
        let without = |open: &[&str], note: String| SandboxReport {
            backend: None,
            open: open.iter().map(|&it| it.into()).collect(),
            note: Some(note),
        };
        let confinement = match confining {
            Confining::By(confinement) => confinement,
            Confining::Waived => return without(&["everything"], "--full-access".into()),
            Confining::Impossible(why) => {
                return without(
                    &["everything"],
                    format!("each command needs a person or --full-access, since {why}"),
                );
            }
        };
        let variables = self.command_environment();
        let confiner = match confinement.confiner(project, &variables) {
            Ok(confiner) => confiner,
            Err(why) => return without(&[], format!("no command runs, since {why}")),
        };
        let chosen = [
            (confinement.network, "the network"),
            (
                confinement.terminals && !confiner.abilities().own_terminals,
                "your other terminals",
            ),
            (confinement.unprotected, "control files"),
        ];
        let open = chosen
            .into_iter()
            .filter(|(is_open, _)| *is_open)
            .map(|(_, what)| what)
            .chain(confiner.leaves_open());
        SandboxReport {
            backend: Some(confiner.backend().to_string()),
            open: open.map(Into::into).collect(),
            note: confinement.why_no_better(&confiner, project, &variables),
        }
    }
}
