//! Runs git's plumbing on a git folder that we don't trust.

use std::{
    ffi::OsString,
    fmt,
    io::{Seek, Write},
    process::{Command, Stdio},
    time::Duration,
};

use camino::{Utf8Path, Utf8PathBuf};

use crate::{error::Error, layout::Layout, process};

/// The plumbing that is used here would otherwise run the programs that these settings name.
const NO_PROGRAMS: [&str; 4] = [
    "-c",
    "core.fsmonitor=false",
    "-c",
    "core.hooksPath=/dev/null",
];
const MAX_OUTPUT_BYTES: usize = 1 << 30;
const TIME_LIMIT: Duration = Duration::from_secs(120);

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

/// One git folder, such as `.git`. None of its methods reads the working tree, so no filter or hook runs.
#[derive(Debug, Clone)]
pub struct GitFolder {
    pub(crate) git: Git,
    pub(crate) path: Utf8PathBuf,
}

/// One line of git's configuration.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Setting {
    /// Its name, such as `user.email`.
    pub name: String,
    /// Its value. A name that stands alone is `true`.
    pub value: String,
}

impl Git {
    /// Git gets `PATH`, `HOME` and `XDG_CONFIG_HOME` from `variables`. A `git` inside `project` is passed over.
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
        GitFolder {
            git: self.clone(),
            path: path.into(),
        }
    }

    /// The repository that a project belongs to. One above the project counts only if it has committed something
    /// there, since people keep their settings in a repository in the home folder that ignores everything else.
    pub fn repository_of(&self, project: &Utf8Path) -> Option<Layout> {
        let layout = Layout::of(project)
            .ok()
            .filter(|layout| layout.own.join("HEAD").is_file())?;
        let prefix = project.strip_prefix(&layout.top).ok()?;
        if prefix == "" {
            return Some(layout);
        }
        let committed = self
            .folder(&layout.own)
            .run(&["ls-tree", "HEAD", "--", prefix.as_str()])
            .ok()?;
        (!committed.is_empty()).then_some(layout)
    }

    /// The settings in the text of one file of configuration, as git reads them. It follows no include.
    pub fn parse_settings(&self, text: &[u8]) -> Result<Vec<Setting>, Error> {
        let (_scratch, folder) = self.scratch_with(text)?;
        let listed = folder.output(folder.config_command("settings", &["--list", "-z"]), &[])?;
        Ok(settings_in(&String::from_utf8_lossy(&listed)))
    }

    /// The text of a file of configuration, after each of these names was given these values in place of its own.
    pub fn with_settings(
        &self,
        text: &[u8],
        changes: &[(&str, Vec<&str>)],
    ) -> Result<Vec<u8>, Error> {
        let (_scratch, folder) = self.scratch_with(text)?;
        for (name, values) in changes {
            // It fails for a name that isn't set.
            let _ = folder.configure("settings", &["--unset-all", "--", name]);
            values.iter().try_for_each(|value| {
                folder.configure("settings", &["--add", "--", name, value])
            })?;
        }
        Ok(std::fs::read(folder.path.join("settings"))?)
    }

    /// A folder that has this text in the file `settings`.
    fn scratch_with(&self, text: &[u8]) -> Result<(tempfile::TempDir, GitFolder), Error> {
        let scratch = tempfile::tempdir()?;
        std::fs::write(scratch.path().join("settings"), text)?;
        let path = Utf8PathBuf::try_from(scratch.path().to_owned())
            .map_err(|error| error.into_io_error())?;
        Ok((scratch, self.folder(path)))
    }

    fn variable(&self, name: &str) -> Option<&Utf8Path> {
        let (_, value) = self.environment.iter().find(|(known, _)| known == name)?;
        value
            .to_str()
            .filter(|value| !value.is_empty())
            .map(Utf8Path::new)
    }

    /// The file of the user's own ignore rules, given the settings of a repository.
    pub fn excludes_file(&self, settings: &[Setting]) -> Option<Utf8PathBuf> {
        let home = self.variable("HOME");
        if let Some(setting) = settings
            .iter()
            .rfind(|setting| setting.name == "core.excludesfile")
        {
            return match setting.value.strip_prefix("~/") {
                Some(rest) => Some(home?.join(rest)),
                None => Some(setting.value.as_str().into()),
            };
        }
        match self.variable("XDG_CONFIG_HOME") {
            Some(folder) => Some(folder.join("git/ignore")),
            None => Some(home?.join(".config/git/ignore")),
        }
    }
}

/// Reads what `git config --list -z` printed.
fn settings_in(listed: &str) -> Vec<Setting> {
    let setting = |line: &str| {
        let (name, value) = line.split_once('\n').unwrap_or((line, "true"));
        Setting {
            name: name.into(),
            value: value.into(),
        }
    };
    listed.split_terminator('\0').map(setting).collect()
}

impl GitFolder {
    /// Where it is.
    pub fn path(&self) -> &Utf8Path {
        &self.path
    }

    /// Whether it has the parts by which git knows a repository.
    pub fn exists(&self) -> bool {
        self.path.join("HEAD").is_file()
            && ["objects", "refs"]
                .iter()
                .all(|name| self.path.join(name).is_dir())
    }

    /// Every setting that applies to it, the user's own too. A later one outranks an earlier one.
    pub fn settings(&self) -> Result<Vec<Setting>, Error> {
        Ok(settings_in(&self.text(&["config", "--list", "-z"])?))
    }

    /// The value that one of its files of settings gives this name.
    pub fn setting_in(&self, file: &str, name: &str) -> Option<String> {
        let value = self
            .output(self.config_command(file, &["--get", name]), &[])
            .ok()?;
        Some(
            String::from_utf8_lossy(&value)
                .trim_end_matches('\n')
                .to_owned(),
        )
    }

    /// Changes one of its files of settings, with these arguments of `git config`.
    pub fn configure(&self, file: &str, arguments: &[&str]) -> Result<(), Error> {
        self.output(self.config_command(file, arguments), &[])
            .map(drop)
    }

    fn config_command(&self, file: &str, arguments: &[&str]) -> Command {
        let mut command = self.command(&["config", "--file", self.path.join(file).as_str()]);
        command.args(arguments);
        command
    }

    pub(crate) fn command(&self, arguments: &[&str]) -> Command {
        // The folder stands in for the working tree, so that paths count from the top and no real file is read.
        let mut command = process::git(
            &self.git.environment,
            &self.path,
            (self.path.as_std_path(), &self.path),
        );
        command
            .env("GIT_NO_REPLACE_OBJECTS", "1")
            .env("GIT_LITERAL_PATHSPECS", "1");
        command.args(NO_PROGRAMS).args(arguments);
        command
    }

    pub(crate) fn run(&self, arguments: &[&str]) -> Result<Vec<u8>, Error> {
        self.output(self.command(arguments), &[])
    }

    pub(crate) fn text(&self, arguments: &[&str]) -> Result<String, Error> {
        Ok(String::from_utf8_lossy(&self.run(arguments)?).into_owned())
    }

    pub(crate) fn output(&self, command: Command, input: &[u8]) -> Result<Vec<u8>, Error> {
        let mut stdin = Stdio::null();
        if !input.is_empty() {
            let mut file = tempfile::tempfile()?;
            file.write_all(input)?;
            file.rewind()?;
            stdin = file.into();
        }
        let printed = process::output(
            command,
            stdin,
            None,
            (MAX_OUTPUT_BYTES, TIME_LIMIT),
            &|| false,
        )?;
        if printed.len() > MAX_OUTPUT_BYTES {
            return Err(Error::Git("it printed more than 1 GiB".into()));
        }
        Ok(printed)
    }
}
