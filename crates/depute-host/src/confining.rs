//! How a project's commands are confined.

use camino::{Utf8Path, Utf8PathBuf};
use depute_registry::{Folders, Scope};
use depute_settings::SandboxBackend;
use depute_tools::{Backend, Confinement};
use serde::Serialize;

use crate::{Host, HostError};

/// What confines a project's commands. Its JSON is the `sandbox` of `depute explain --json`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct SandboxReport {
    /// How commands run.
    #[serde(skip)]
    pub access: CommandAccess,
    /// The folders beside the project that the settings let a command write.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub write: Vec<Utf8PathBuf>,
    /// The further folders that the settings let a command read.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub read: Vec<Utf8PathBuf>,
    /// `bubblewrap`, `landlock` or `seatbelt`, if one is in use.
    pub backend: Option<String>,
    /// What a command can still reach or do.
    pub open: Vec<String>,
    /// Why there is no back end, or why there is no better one.
    pub note: Option<String>,
}

/// How a project's commands run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CommandAccess {
    /// A back end confines them.
    Confined,
    /// They have all of the user's rights, because the user asked for that.
    Full,
    /// No back end works, so each needs a person's approval, and then has all of the user's rights.
    FullIfApproved,
    /// None runs, since the back end that the user has chosen doesn't work.
    None,
}

impl SandboxReport {
    fn without_backend(access: CommandAccess, note: String) -> Self {
        let mut open = Vec::new();
        if access != CommandAccess::None {
            open.push("everything".into());
        }
        Self {
            access,
            write: Vec::new(),
            read: Vec::new(),
            backend: None,
            open,
            note: Some(note),
        }
    }
}

/// A project's confinement, or why it has none.
#[derive(Debug, Clone)]
pub(crate) enum CommandSandbox {
    Confined(Confinement),
    /// The user asked for full access. A project's hooks get this confinement all the same.
    FullAccess(Confinement),
    /// No back end works here, for this reason.
    Unavailable(String),
}

impl Host {
    pub(crate) fn command_sandbox(
        &self,
        folders: &Folders,
        project: &Utf8Path,
    ) -> Result<CommandSandbox, HostError> {
        let confinement = self.confinement(folders)?;
        if self.options().full_access {
            return Ok(CommandSandbox::FullAccess(confinement));
        }
        // A back end that the user has chosen has no fallback. If it doesn't work, no command runs.
        if confinement.backend.is_none()
            && let Err(error) = confinement.check_any(project, &self.command_environment())
        {
            return Ok(CommandSandbox::Unavailable(error.to_string()));
        }
        Ok(CommandSandbox::Confined(confinement))
    }

    fn confinement(&self, folders: &Folders) -> Result<Confinement, HostError> {
        let settings = &self.settings.sandbox;
        let mut confinement = Confinement::default();
        confinement.read = self.expand_paths("sandbox.read", &settings.read)?;
        confinement.read.extend(skill_folders(folders));
        confinement.write = self.expand_paths("sandbox.write", &settings.write)?;
        confinement.network = self.allows_network();
        confinement.terminals = settings.terminals;
        confinement.unprotected = !settings.protect;
        confinement.backend = settings.backend.map(|backend| match backend {
            SandboxBackend::Landlock => Backend::Landlock,
            SandboxBackend::Seatbelt => Backend::Seatbelt,
            SandboxBackend::Bubblewrap => Backend::Bubblewrap,
        });
        Ok(confinement)
    }

    fn expand_paths(
        &self,
        key: &str,
        paths: &[Utf8PathBuf],
    ) -> Result<Vec<Utf8PathBuf>, HostError> {
        paths
            .iter()
            .map(|path| self.environment.expand(key, path))
            .collect()
    }

    pub(crate) fn sandbox_report(
        &self,
        sandbox: &CommandSandbox,
        project: &Utf8Path,
    ) -> SandboxReport {
        match sandbox {
            CommandSandbox::Confined(confinement) => self.confinement_report(confinement, project),
            CommandSandbox::FullAccess(_) => {
                SandboxReport::without_backend(CommandAccess::Full, "--full-access".into())
            }
            CommandSandbox::Unavailable(reason) => SandboxReport::without_backend(
                CommandAccess::FullIfApproved,
                format!("each command needs a person or --full-access, since {reason}"),
            ),
        }
    }

    fn confinement_report(&self, confinement: &Confinement, project: &Utf8Path) -> SandboxReport {
        let variables = self.command_environment();
        let confiner = match confinement.confiner(project, &variables) {
            Ok(confiner) => confiner,
            Err(error) => {
                let note = format!("no command runs, since {error}");
                return SandboxReport::without_backend(CommandAccess::None, note);
            }
        };
        let mut open = Vec::new();
        if confinement.network {
            open.push("the network");
        }
        if confinement.terminals && !confiner.abilities().own_terminals {
            open.push("your other terminals");
        }
        if confinement.unprotected {
            open.push("control files");
        }
        open.extend(confiner.leaves_open());
        // The confinement's own list has the folders of skills too. The setting was checked when that was made.
        let read = self.expand_paths("sandbox.read", &self.settings.sandbox.read);
        SandboxReport {
            access: CommandAccess::Confined,
            write: confinement.write.clone(),
            read: read.unwrap_or_default(),
            backend: Some(confiner.backend().to_string()),
            open: open.into_iter().map(String::from).collect(),
            note: confinement.why_no_better(&confiner, project, &variables),
        }
    }
}

/// The folders outside the project that hold skills and plugins, whose scripts commands must be able to read.
fn skill_folders(folders: &Folders) -> Vec<Utf8PathBuf> {
    let plugins = folders.plugin_roots();
    let mut global = folders.imported_global_skills();
    global.extend(folders.skills(Scope::Global));
    let mut readable: Vec<_> = global.iter().flat_map(|folder| links_in(folder)).collect();
    readable.extend(global);
    readable.extend(plugins);
    readable.extend(folders.skills(Scope::Builtin));
    readable
}

fn links_in(folder: &Utf8Path) -> Vec<Utf8PathBuf> {
    let Ok(entries) = folder.read_dir_utf8() else {
        return Vec::new();
    };
    entries
        .flatten()
        .map(|entry| entry.into_path())
        .filter(|path| path.is_symlink())
        .collect()
}
