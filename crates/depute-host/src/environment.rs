use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    fmt,
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_sandbox::OwnWrites;
use depute_settings::{Credentials, TrustFile};

use crate::HostError;

/// Where an administrator puts Claude Code's settings.
const MANAGED_FOLDER: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/ClaudeCode"
} else {
    "/etc/claude-code"
};

/// Environment variables, and the folders that follow from them.
#[derive(Clone)]
pub struct Environment {
    pub(crate) variables: BTreeMap<OsString, OsString>,
    home: Utf8PathBuf,
    pub(crate) managed: Utf8PathBuf,
    /// The real path of the folder in which the user started.
    pub(crate) start: Option<Utf8PathBuf>,
}

/// Leaves out the variables, which hold keys.
impl fmt::Debug for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Environment")
            .field("home", &self.home)
            .finish_non_exhaustive()
    }
}

impl Environment {
    /// The environment of this process.
    pub fn current() -> Result<Self, HostError> {
        Ok(Self::new(std::env::vars_os())?.started_in("."))
    }

    /// An environment with just these variables, which must include `HOME`.
    pub fn new(
        variables: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>,
    ) -> Result<Self, HostError> {
        let variables = variables
            .into_iter()
            .map(|(name, value)| (name.into(), value.into()))
            .collect();
        let mut environment = Self {
            variables,
            home: Utf8PathBuf::new(),
            managed: MANAGED_FOLDER.into(),
            start: None,
        };
        environment.home = environment.absolute_path("HOME").ok_or(HostError::NoHome)?;
        Ok(environment)
    }

    /// Says in which folder the user started. Where that lies in a project, agents are told so, and get its instructions.
    #[must_use]
    pub fn started_in(self, folder: impl AsRef<Utf8Path>) -> Self {
        Self {
            start: folder.as_ref().canonicalize_utf8().ok(),
            ..self
        }
    }

    /// Takes Claude Code's managed settings from this folder, in place of the system's.
    #[must_use]
    pub fn with_managed_settings_in(self, folder: impl Into<Utf8PathBuf>) -> Self {
        Self {
            managed: folder.into(),
            ..self
        }
    }

    /// The folder to which a `variable` such as `CLAUDE_CONFIG_DIR` moves another tool's files.
    ///
    /// A relative path counts from the home folder. From the current one, a project could pass for the user.
    pub(crate) fn moved_folder(&self, variable: &str) -> Option<Utf8PathBuf> {
        let written = Utf8Path::new(self.get(variable)?);
        let path = self.home.join(written.strip_prefix("~").unwrap_or(written));
        Some(path.components().collect())
    }

    /// The user's answers to whether they trust a project.
    pub(crate) fn trust_file(&self) -> TrustFile {
        TrustFile::at(self.config().join("trust.json"))
    }

    /// A variable's value, unless it is unset or blank.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.variables
            .get(OsStr::new(name))?
            .to_str()
            .map(str::trim)
            .filter(|value| !value.is_empty())
    }

    /// The home folder.
    pub fn home(&self) -> &Utf8Path {
        &self.home
    }

    /// Where `settings.toml` is, or would be.
    pub fn settings_file(&self) -> Utf8PathBuf {
        self.config().join("settings.toml")
    }

    /// Where a terminal keeps what was typed in conversations.
    pub fn history_file(&self) -> Utf8PathBuf {
        self.state().join("history")
    }

    /// The stored credentials.
    pub fn credentials(&self) -> Credentials {
        Credentials::at(self.config().join("credentials.json"))
    }

    /// The folder of Depute's settings and credentials.
    pub(crate) fn config(&self) -> Utf8PathBuf {
        self.xdg("XDG_CONFIG_HOME", ".config").join("depute")
    }

    /// The folder of what Depute keeps between runs, such as their records.
    pub(crate) fn state(&self) -> Utf8PathBuf {
        self.xdg("XDG_STATE_HOME", ".local/state").join("depute")
    }

    /// The folder of what Depute can make again.
    pub(crate) fn cache(&self) -> Utf8PathBuf {
        self.xdg("XDG_CACHE_HOME", ".cache").join("depute")
    }

    /// The folder in which sub-agents' long answers are saved.
    pub(crate) fn answers(&self) -> Utf8PathBuf {
        self.cache().join("answers")
    }

    /// The folder of isolated agents' private copies.
    pub(crate) fn copies(&self) -> Utf8PathBuf {
        self.cache().join("copies")
    }

    /// The log in which Depute's processes announce their writes to control files.
    ///
    /// A front end that saves an agent's file notes it here. Otherwise a run in another process would take the change
    /// for its command's, and revert it.
    pub fn own_writes(&self) -> OwnWrites {
        OwnWrites::new(self.state().join("own-writes"))
    }

    /// The folder of projects' snapshots. It is beside the records, so that those can take a large file without copying it.
    pub(crate) fn snapshots(&self) -> Utf8PathBuf {
        self.state().join("snapshots")
    }

    /// Expands `~` in the path that the setting `key` holds. A relative path is refused, since it would depend on the project.
    pub(crate) fn expand(&self, key: &str, path: &Utf8Path) -> Result<Utf8PathBuf, HostError> {
        if let Ok(in_home) = path.strip_prefix("~") {
            return Ok(self.home.join(in_home));
        }
        if path.is_relative() {
            let cause = format!("`{path}` must be absolute, or start with `~/`");
            return Err(self.bad_setting(key, cause));
        }
        Ok(path.to_owned())
    }

    /// The error for a `key` of the settings file whose value can't be used.
    pub(crate) fn bad_setting(&self, key: &str, cause: impl ToString) -> HostError {
        HostError::BadValue(
            format!("`{key}` in {}", self.settings_file()),
            cause.to_string(),
        )
    }

    /// The base directory that an XDG `variable` names, or its default in the home folder.
    fn xdg(&self, variable: &str, default: &str) -> Utf8PathBuf {
        self.absolute_path(variable)
            .unwrap_or_else(|| self.home.join(default))
    }

    /// The path in a variable. A relative one counts as unset, as the XDG specification asks.
    fn absolute_path(&self, variable: &str) -> Option<Utf8PathBuf> {
        self.get(variable)
            .map(Utf8PathBuf::from)
            .filter(|path| path.is_absolute())
    }
}
