use std::{collections::BTreeMap, ffi::OsString, fmt};

use camino::{Utf8Path, Utf8PathBuf};

use crate::HostError;

/// Environment variables, and the folders that follow from them.
#[derive(Clone)]
pub struct Environment {
    pub(crate) variables: BTreeMap<OsString, OsString>,
    home: Utf8PathBuf,
}

/// It leaves out the variables, which hold keys.
impl fmt::Debug for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Environment")
            .field("home", &self.home)
            .finish_non_exhaustive()
    }
}

impl Environment {
    /// This process's.
    pub fn current() -> Result<Self, HostError> {
        Self::new(std::env::vars_os())
    }

    /// Just these variables, among which must be `HOME`.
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
        };
        environment.home = environment.folder("HOME").ok_or(HostError::NoHome)?;
        Ok(environment)
    }

    /// A variable's value, unless it is unset or blank.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.variables
            .get(std::ffi::OsStr::new(name))?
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
    pub fn credentials(&self) -> depute_settings::Credentials {
        depute_settings::Credentials::at(self.config().join("credentials.json"))
    }

    pub(crate) fn config(&self) -> Utf8PathBuf {
        self.xdg("XDG_CONFIG_HOME", ".config").join("depute")
    }

    pub(crate) fn state(&self) -> Utf8PathBuf {
        self.xdg("XDG_STATE_HOME", ".local/state").join("depute")
    }

    pub(crate) fn cache(&self) -> Utf8PathBuf {
        self.xdg("XDG_CACHE_HOME", ".cache").join("depute")
    }

    pub(crate) fn answers(&self) -> Utf8PathBuf {
        self.cache().join("answers")
    }

    pub(crate) fn copies(&self) -> Utf8PathBuf {
        self.cache().join("copies")
    }

    /// Where Depute's processes tell each other of their writes, so that none takes those for a command's.
    #[doc(hidden)]
    pub fn own_writes(&self) -> depute_sandbox::OwnWrites {
        depute_sandbox::OwnWrites::new(self.state().join("own-writes"))
    }

    /// They lie beside the records, which can then take a large file from them without a copy.
    pub(crate) fn snapshots(&self) -> Utf8PathBuf {
        self.state().join("snapshots")
    }

    /// A path from the settings. A relative one is refused, since it would depend on the project.
    pub(crate) fn expand(&self, key: &str, path: &Utf8Path) -> Result<Utf8PathBuf, HostError> {
        let expanded = path
            .strip_prefix("~")
            .map_or_else(|_| path.to_owned(), |rest| self.home.join(rest));
        let refusal = || {
            self.bad_setting(
                key,
                format!("`{path}` must be absolute, or start with `~/`"),
            )
        };
        Some(expanded)
            .filter(|path| path.is_absolute())
            .ok_or_else(refusal)
    }

    pub(crate) fn bad_setting(&self, key: &str, cause: impl ToString) -> HostError {
        HostError::BadValue(
            format!("`{key}` in {}", self.settings_file()),
            cause.to_string(),
        )
    }

    pub(crate) fn xdg(&self, variable: &str, in_home: &str) -> Utf8PathBuf {
        self.folder(variable)
            .unwrap_or_else(|| self.home.join(in_home))
    }

    fn folder(&self, variable: &str) -> Option<Utf8PathBuf> {
        self.get(variable)
            .map(Utf8PathBuf::from)
            .filter(|path| path.is_absolute())
    }
}
