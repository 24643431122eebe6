//! One project's confinement, and each command's share of it.

use std::{ffi::OsString, fs, io, os::unix::fs::DirBuilderExt, process::Command};

use camino::{Utf8Path, Utf8PathBuf};
use depute_confine::{Confiner, Reach};
use depute_git::{configuration, layout as git};
use depute_sandbox::{Sandbox, ScratchFolder, real_path};

use super::choice::{Confinement, variable};
use crate::original::Original;

/// The caches that are moved out of the home folder, which a confined command can't write.
const CACHES: [(&str, &str); 4] = [
    ("npm_config_cache", "npm"),
    ("PIP_CACHE_DIR", "pip"),
    ("XDG_CACHE_HOME", "cache"),
    ("GOCACHE", "go"),
];

/// It is settled before the first command runs, since a command could point `.git` or a folder on `PATH` elsewhere.
#[derive(Debug)]
pub(crate) struct Cell {
    pub(crate) confiner: Confiner,
    pub(crate) usual: Reach,
    project: Utf8PathBuf,
    /// The git folders outside the project that a commit writes.
    repository: Vec<Utf8PathBuf>,
    /// Depute's own folders that lie in the project.
    private: Vec<Utf8PathBuf>,
    /// `$TMPDIR`.
    temporary: Utf8PathBuf,
    /// For what stands in for hidden files.
    pub(crate) covers: Utf8PathBuf,
    _scratch: ScratchFolder,
}

impl Cell {
    pub(crate) fn new(
        confinement: &Confinement,
        sandbox: &Sandbox,
        copy_of: Option<&Original>,
        environment: &[(OsString, OsString)],
    ) -> io::Result<Self> {
        let (project, variable) = (sandbox.base(), |name| {
            variable(environment, name).map(Utf8PathBuf::from)
        });
        // What an agent could have put there is no more to be trusted from a copy.
        let original = copy_of.map_or(project, |it| &it.mirror.project);
        let confiner = confinement.confiner(original, environment).map_err(|why| {
            io::Error::other(format!(
                "it can't be confined: {why}. See `backend` under [sandbox] in the settings"
            ))
        })?;
        let home = variable("HOME");
        let in_home = |name: &str| home.as_ref().map(|home| home.join(name));
        let cargo = variable("CARGO_HOME").or(in_home(".cargo"));
        let credentials = cargo
            .iter()
            .flat_map(|cargo| ["credentials", "credentials.toml"].map(|name| cargo.join(name)));
        // The project is allowed as a whole, or nothing new could be made in it.
        let private = sandbox.denied().iter().cloned().chain(credentials);
        let (inside, outside): (Vec<_>, Vec<_>) =
            private.partition(|path| path.starts_with(project));
        let mut usual = Reach::apart_from(outside);
        for path in inside {
            // Only what exists can be hidden, and a command must not be the one to make our folders.
            if sandbox.denied().contains(&path) {
                fs::DirBuilder::new()
                    .recursive(true)
                    .mode(0o700)
                    .create(&path)?;
            }
            usual.hide(path);
        }
        if confinement.network {
            usual.allow_network();
        }
        if confinement.terminals {
            usual.allow_terminals();
        }
        usual.allow_system();
        confinement
            .write
            .iter()
            .for_each(|path| usual.allow_writing(path));
        usual.allow_toolchains(environment, original);
        // A command in the project could have put a link in the place of what that lends.
        let leads_out = |path: &Utf8Path| {
            copy_of.is_some_and(|it| {
                path.starts_with(&it.aside) && !real_path(path).starts_with(&it.top.project)
            })
        };
        confinement
            .read
            .iter()
            .filter(|path| !leads_out(path))
            .map(Utf8PathBuf::as_path)
            .chain([project])
            .for_each(|path| usual.allow_reading(path));

        let settings = variable("XDG_CONFIG_HOME")
            .or(in_home(".config"))
            .map(|folder| folder.join("git"));
        let of_git = |name: &str| settings.as_ref().map(|folder| folder.join(name));
        let mut files = configuration::of_the_user(|name| super::variable(environment, name));
        let lists = [
            in_home(".gitignore"),
            in_home(".gitignore_global"),
            of_git("ignore"),
            of_git("attributes"),
        ];
        files.extend(lists.into_iter().flatten());
        let named = configuration::needed_outside(files, home.as_deref(), original);
        named.into_iter().for_each(|path| usual.allow_reading(path));

        // A copy holds all of its repository, and its agent may have pointed that elsewhere.
        let mut repository = Vec::new();
        if copy_of.is_none() {
            git::folders(project)
                .into_iter()
                .for_each(|path| usual.allow_reading(path));
            // A commit would otherwise delete the files that it can't see.
            let above = git::above(project).filter(|(_, folder)| usual.writes(folder));
            above
                .into_iter()
                .for_each(|(top, _)| usual.allow_reading(top));
            repository = git::written_elsewhere(project);
        }

        let parent = ScratchFolder::system_parent()?;
        ScratchFolder::remove_abandoned(&parent);
        let scratch = ScratchFolder::new(&parent)?;
        let folder = scratch.path();
        // Apart, so that emptying `$TMPDIR` never reaches a project that lies in /tmp.
        let [temporary, tmp, covers] = ["own", "tmp", "covers"].map(|name| folder.join(name));
        [&temporary, &tmp, &covers]
            .into_iter()
            .try_for_each(fs::create_dir)?;
        usual.tmp(tmp);
        Ok(Self {
            confiner,
            usual,
            project: project.into(),
            repository,
            private: sandbox
                .denied()
                .iter()
                .filter(|path| path.starts_with(project))
                .cloned()
                .collect(),
            temporary,
            covers,
            _scratch: scratch,
        })
    }

    /// One of Depute's own folders that a command could read and write, since it lies in the project.
    pub(crate) fn exposed_private_folder(&self) -> Option<Utf8PathBuf> {
        self.private
            .first()
            .filter(|_| !self.confiner.abilities().closes_parts)
            .cloned()
    }

    /// What one agent's command reaches, control files aside.
    pub(crate) fn reach(&self, write_paths: Option<&[Utf8PathBuf]>) -> io::Result<Reach> {
        let mut reach = self.usual.clone();
        reach.allow_writing(&self.temporary);
        let folders = match write_paths {
            Some(paths) => paths.iter().map(|path| self.project.join(path)).collect(),
            None => [&self.repository[..], std::slice::from_ref(&self.project)].concat(),
        };
        // A folder that is a link would lend its right to wherever it leads.
        for folder in folders
            .into_iter()
            .filter(|folder| real_path(folder) == *folder)
        {
            if !folder.exists() {
                fs::create_dir_all(&folder)?;
            }
            reach.allow_writing(folder);
        }
        if self.confiner.abilities().mounts {
            git::other_worktrees(&self.project)
                .into_iter()
                .for_each(|marker| reach.allow_reading(marker));
        }
        Ok(reach)
    }

    /// Points a command at the folders that it can write in place of the usual ones.
    pub(crate) fn furnish(&self, command: &mut Command, environment: &[(OsString, OsString)]) {
        command.envs(CACHES.map(|(variable, name)| (variable, self.temporary.join(name))));
        command.env("TMPDIR", &self.temporary);
        // Java ignores `$TMPDIR`, and only mounts give it a /tmp.
        if !self.confiner.abilities().mounts {
            let options = variable(environment, "JAVA_TOOL_OPTIONS").unwrap_or_default();
            command.env(
                "JAVA_TOOL_OPTIONS",
                format!("'-Djava.io.tmpdir={}' {options}", self.temporary),
            );
        } else {
            // A repository above the project is on another mount.
            command.env("GIT_DISCOVERY_ACROSS_FILESYSTEM", "1");
        }
    }
}
