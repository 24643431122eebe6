//! Runs git's plumbing on a git folder that we don't trust.

use std::{ffi::OsString, fmt, process::Command, time::Duration};

use camino::{Utf8Path, Utf8PathBuf};

use crate::{
    configuration::Setting,
    error::Error,
    layout::has_head,
    process::{self, Bounds},
};

/// The plumbing that is used here would otherwise run the programs that these settings name.
const NO_PROGRAMS: [&str; 4] = [
    "-c",
    "core.fsmonitor=false",
    "-c",
    "core.hooksPath=/dev/null",
];
const MAX_OUTPUT_BYTES: usize = 1 << 30;
const TIME_LIMIT: Duration = Duration::from_secs(120);

/// One git folder, such as `.git`. None of its methods reads the working tree, so no filter or
/// hook runs.
#[derive(Clone)]
pub struct GitFolder {
    environment: Vec<(OsString, OsString)>,
    path: Utf8PathBuf,
}

impl fmt::Debug for GitFolder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GitFolder")
            .field("path", &self.path)
            .finish_non_exhaustive()
    }
}

impl GitFolder {
    pub(crate) fn new(environment: Vec<(OsString, OsString)>, path: Utf8PathBuf) -> Self {
        Self { environment, path }
    }

    /// The folder's real path.
    pub fn path(&self) -> &Utf8Path {
        &self.path
    }

    /// Whether the folder has the parts by which git knows a repository.
    pub fn exists(&self) -> bool {
        has_head(&self.path)
            && self.path.join("objects").is_dir()
            && self.path.join("refs").is_dir()
    }

    /// Every setting that applies to the repository, the user's own too. A later one outranks an
    /// earlier one.
    pub fn settings(&self) -> Result<Vec<Setting>, Error> {
        Ok(Setting::parse_list(
            &self.text(&["config", "--list", "-z"])?,
        ))
    }

    /// The settings of one configuration file in the folder.
    pub(crate) fn settings_in(&self, file: &str) -> Result<Vec<Setting>, Error> {
        Ok(Setting::parse_list(
            &self.run_config(file, &["--list", "-z"])?,
        ))
    }

    /// The value that one configuration file in the folder gives `name`.
    pub fn setting_in(&self, file: &str, name: &str) -> Option<String> {
        let value = self.run_config(file, &["--get", name]).ok()?;
        Some(value.trim_end_matches('\n').to_owned())
    }

    /// Changes one configuration file in the folder, with these arguments of `git config`.
    pub fn configure(&self, file: &str, arguments: &[&str]) -> Result<(), Error> {
        self.run_config(file, arguments)?;
        Ok(())
    }

    fn run_config(&self, file: &str, arguments: &[&str]) -> Result<String, Error> {
        let mut command = self.command(&["config", "--file", self.path.join(file).as_str()]);
        command.args(arguments);
        self.text_output(command, &[])
    }

    pub(crate) fn command(&self, arguments: &[&str]) -> Command {
        // The folder stands in for the working tree, so that paths count from the top and no real
        // file is read.
        let mut command = process::git(&self.environment, self.path.as_std_path(), &self.path);
        command
            .env("GIT_NO_REPLACE_OBJECTS", "1")
            .env("GIT_LITERAL_PATHSPECS", "1")
            .args(NO_PROGRAMS)
            .args(arguments);
        command
    }

    /// What git prints for these arguments.
    pub(crate) fn run(&self, arguments: &[&str]) -> Result<Vec<u8>, Error> {
        self.output(self.command(arguments), &[])
    }

    /// What git prints for these arguments, as text.
    pub(crate) fn text(&self, arguments: &[&str]) -> Result<String, Error> {
        self.text_output(self.command(arguments), &[])
    }

    /// What a [command](Self::command) prints for `input`, as text.
    pub(crate) fn text_output(&self, command: Command, input: &[u8]) -> Result<String, Error> {
        Ok(String::from_utf8_lossy(&self.output(command, input)?).into_owned())
    }

    /// What a [command](Self::command) prints for `input`.
    pub(crate) fn output(&self, command: Command, input: &[u8]) -> Result<Vec<u8>, Error> {
        let bounds = Bounds {
            confinement: None,
            max_bytes: MAX_OUTPUT_BYTES,
            time_limit: TIME_LIMIT,
            is_stopped: &|| false,
        };
        let printed = process::output(command, input, &bounds)?;
        if printed.len() > MAX_OUTPUT_BYTES {
            return Err(Error::TooMuchOutput);
        }
        Ok(printed)
    }
}
