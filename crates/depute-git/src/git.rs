//! The `git` program, and what it can do without a repository.

use std::{ffi::OsString, fmt, fs};

use camino::{Utf8Path, Utf8PathBuf};
use tempfile::TempDir;

use crate::{
    configuration::Setting,
    error::Error,
    folder::GitFolder,
    layout::{Layout, has_head},
    process,
};

/// The name of the one file in a scratch folder of settings.
const SCRATCH_SETTINGS: &str = "settings";

/// The `git` program, with the few variables that it may have.
#[derive(Clone)]
pub struct Git {
    environment: Vec<(OsString, OsString)>,
}

impl fmt::Debug for Git {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Git").finish_non_exhaustive()
    }
}

impl Git {
    /// Git gets `PATH`, `HOME` and `XDG_CONFIG_HOME` from `variables`. A `git` inside `project` is
    /// passed over.
    pub fn new(
        variables: impl IntoIterator<Item = (OsString, OsString)>,
        project: &Utf8Path,
    ) -> Self {
        let top = Layout::of(project).map_or_else(|_| project.to_owned(), |layout| layout.top);
        Self {
            environment: process::environment(variables, &top),
        }
    }

    /// The git folder at this real path.
    pub fn folder(&self, path: impl Into<Utf8PathBuf>) -> GitFolder {
        GitFolder::new(self.environment.clone(), path.into())
    }

    /// The repository that a project belongs to.
    ///
    /// One above the project counts only if it has committed something there, since people keep
    /// their settings in a repository in the home folder that ignores everything else.
    pub fn repository_of(&self, project: &Utf8Path) -> Option<Layout> {
        let layout = Layout::of(project)
            .ok()
            .filter(|layout| has_head(&layout.own))?;
        let subfolder = project.strip_prefix(&layout.top).ok()?;
        if subfolder == "" {
            return Some(layout);
        }
        let folder = self.folder(&layout.own);
        let committed = folder
            .run(&["ls-tree", "HEAD", "--", subfolder.as_str()])
            .ok()?;
        (!committed.is_empty()).then_some(layout)
    }

    /// The settings in the text of one configuration file, as git reads them. It follows no include.
    pub fn parse_settings(&self, text: &[u8]) -> Result<Vec<Setting>, Error> {
        let (_scratch, folder) = self.scratch_with(text)?;
        folder.settings_in(SCRATCH_SETTINGS)
    }

    /// The text of a configuration file, after each name in `changes` has got its values there in
    /// place of its own.
    pub fn with_settings(
        &self,
        text: &[u8],
        changes: &[(&str, Vec<&str>)],
    ) -> Result<Vec<u8>, Error> {
        let (_scratch, folder) = self.scratch_with(text)?;
        for (name, values) in changes {
            // It fails for a name that isn't set.
            let _ = folder.configure(SCRATCH_SETTINGS, &["--unset-all", "--", name]);
            for value in values {
                folder.configure(SCRATCH_SETTINGS, &["--add", "--", name, value])?;
            }
        }
        Ok(fs::read(folder.path().join(SCRATCH_SETTINGS))?)
    }

    /// A temporary folder whose file of settings has this text.
    fn scratch_with(&self, text: &[u8]) -> Result<(TempDir, GitFolder), Error> {
        let scratch = tempfile::tempdir()?;
        fs::write(scratch.path().join(SCRATCH_SETTINGS), text)?;
        let path = Utf8PathBuf::try_from(scratch.path().to_owned())
            .map_err(|error| error.into_io_error())?;
        Ok((scratch, self.folder(path)))
    }

    /// The file of the user's own ignore rules, given the settings of a repository.
    pub fn excludes_file(&self, settings: &[Setting]) -> Option<Utf8PathBuf> {
        let home = self.path_in_variable("HOME");
        if let Some(setting) = settings
            .iter()
            .rfind(|setting| setting.name == "core.excludesfile")
        {
            return match setting.value.strip_prefix("~/") {
                Some(rest) => Some(home?.join(rest)),
                None => Some(setting.value.as_str().into()),
            };
        }
        match self.path_in_variable("XDG_CONFIG_HOME") {
            Some(folder) => Some(folder.join("git/ignore")),
            None => Some(home?.join(".config/git/ignore")),
        }
    }

    fn path_in_variable(&self, name: &str) -> Option<&Utf8Path> {
        process::variable(&self.environment, name).map(Utf8Path::new)
    }
}
