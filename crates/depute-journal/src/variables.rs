//! The environment in which an undo runs `git`.

use std::{ffi::OsString, sync::Arc};

use camino::Utf8Path;
use depute_git::Git;

const GIT_VARIABLES: [&str; 3] = ["PATH", "HOME", "XDG_CONFIG_HOME"];

/// The environment variables that git gets. By default, they are this process's.
#[derive(Debug, Clone, Default)]
pub(crate) struct Variables(Option<Arc<[(OsString, OsString)]>>);

impl Variables {
    /// Keeps the `variables` that git needs.
    pub(crate) fn new(variables: impl IntoIterator<Item = (OsString, OsString)>) -> Self {
        let needed = variables
            .into_iter()
            .filter(|(name, _)| GIT_VARIABLES.iter().any(|needed| name == needed));
        Self(Some(needed.collect()))
    }

    pub(crate) fn git(&self, project: &Utf8Path) -> Git {
        match &self.0 {
            Some(variables) => Git::new(variables.iter().cloned(), project),
            None => Git::new(std::env::vars_os(), project),
        }
    }
}
