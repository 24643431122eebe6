//! One project's confinement, and each command's share of it.

use std::{ffi::OsString, fs, io, process::Command};

use camino::{Utf8Path, Utf8PathBuf};
use depute_confine::{Backend, Confiner, Reach};
use depute_git::layout as git;
use depute_sandbox::{Sandbox, ScratchFolder, real_path};

use super::choice::{Confinement, variable};
use crate::{guarded::Survey, original::Original};

/// The caches that are moved out of the home folder, which a confined command can't write.
const CACHES: [(&str, &str); 4] =
    [("npm_config_cache", "npm"), ("PIP_CACHE_DIR", "pip"), ("XDG_CACHE_HOME", "cache"), ("GOCACHE", "go")];

/// It is settled before the first command runs, since a command could point `.git` or a folder on `PATH` elsewhere.
#[derive(Debug)]
pub(crate) struct Cell {
    pub(crate) confiner: Confiner,
    pub(crate) usual: Reach,
    project: Utf8PathBuf,
    /// The git folders outside the project that a commit writes.
    repository: Vec<Utf8PathBuf>,
    protects: bool,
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
        let (project, variable) = (sandbox.base(), |name| variable(environment, name).map(Utf8PathBuf::from));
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
        let credentials =
            cargo.iter().flat_map(|cargo| ["credentials", "credentials.toml"].map(|name| cargo.join(name)));
        // The project is allowed as a whole, or nothing new could be made in it.
        let private = sandbox.denied().iter().cloned().chain(credentials);
        let (inside, outside): (Vec<_>, Vec<_>) = private.partition(|path| path.starts_with(project));
        let mut usual = Reach::apart_from(outside);
        inside.into_iter().for_each(|path| usual.hide(path));
        if confinement.network {
            usual.allow_network();
        }
        usual.allow_system();
        confinement.write.iter().for_each(|path| usual.allow_writing(path));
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

        let settings = variable("XDG_CONFIG_HOME").or(in_home(".config")).map(|folder| folder.join("git"));
        let of_git = |name: &str| settings.as_ref().map(|folder| folder.join(name));
        let files = [
            in_home(".gitconfig"),
            of_git("config"),
            variable("GIT_CONFIG_GLOBAL"),
            variable("GIT_CONFIG_SYSTEM"),
        ];
        let others =
            [in_home(".gitignore"), in_home(".gitignore_global"), of_git("ignore"), of_git("attributes")];
        let files = files.into_iter().chain(others).flatten().chain(["/etc/gitconfig".into()]);
        let named = git::configuration(files.collect(), home.as_deref(), original);
        named.into_iter().for_each(|path| usual.allow_reading(path));

        // A copy holds all of its repository, and its agent may have pointed that elsewhere.
        let mut repository = Vec::new();
        if copy_of.is_none() {
            git::folders(project).into_iter().for_each(|path| usual.allow_reading(path));
            // A commit would otherwise delete the files that it can't see.
            let above = git::above(project).filter(|(_, folder)| usual.writes(folder));
            above.into_iter().for_each(|(top, _)| usual.allow_reading(top));
            repository = git::written_elsewhere(project);
        }

        let parent = ScratchFolder::system_parent()?;
        ScratchFolder::remove_abandoned(&parent);
        let scratch = ScratchFolder::new(&parent)?;
        let folder = scratch.path();
        // Apart, so that emptying `$TMPDIR` never reaches a project that lies in /tmp.
        let [temporary, tmp, covers] = ["own", "tmp", "covers"].map(|name| folder.join(name));
        [&temporary, &tmp, &covers].into_iter().try_for_each(fs::create_dir)?;
        usual.tmp(tmp);
        Ok(Self {
            confiner,
            usual,
            project: project.into(),
            repository,
            protects: !confinement.unprotected,
            temporary,
            covers,
            _scratch: scratch,
        })
    }

    /// What one agent's command reaches, where `guarded` has the files that steer agents and git.
    pub(crate) fn reach(
        &self,
        write_paths: Option<&[Utf8PathBuf]>,
        guarded: Option<&Survey>,
    ) -> io::Result<Reach> {
        let mut reach = self.usual.clone();
        reach.allow_writing(&self.temporary);
        let folders = match write_paths {
            Some(paths) => paths.iter().map(|path| self.project.join(path)).collect(),
            None => [&self.repository[..], std::slice::from_ref(&self.project)].concat(),
        };
        // A folder that is a link would lend its right to wherever it leads.
        for folder in folders.into_iter().filter(|folder| real_path(folder) == *folder) {
            if !folder.exists() {
                fs::create_dir_all(&folder)?;
            }
            reach.allow_writing(folder);
        }
        if self.confiner.backend() != Backend::Bubblewrap {
            return Ok(reach);
        }
        git::other_worktrees(&self.project).into_iter().for_each(|marker| reach.allow_reading(marker));
        if self.protects {
            // The survey has more to say, but it may not have been finished.
            let surveyed =
                guarded.into_iter().flat_map(Survey::places).filter_map(|path| Utf8Path::from_path(path));
            let places = surveyed
                .map(Utf8Path::to_owned)
                .chain(guarded.map_or_else(|| git::steering(&self.project), |_| Vec::new()));
            places.filter(|place| !self.project.starts_with(place)).for_each(|place| reach.protect(place));
        }
        Ok(reach)
    }

    /// Points a command at the folders that it can write in place of the usual ones.
    pub(crate) fn furnish(&self, command: &mut Command, environment: &[(OsString, OsString)]) {
        command.envs(CACHES.map(|(variable, name)| (variable, self.temporary.join(name))));
        command.env("TMPDIR", &self.temporary);
        // Java ignores `$TMPDIR`, and only bubblewrap gives it a /tmp.
        if self.confiner.backend() == Backend::Landlock {
            let options = variable(environment, "JAVA_TOOL_OPTIONS").unwrap_or_default();
            command.env("JAVA_TOOL_OPTIONS", format!("'-Djava.io.tmpdir={}' {options}", self.temporary));
        } else {
            // A repository above the project is on another mount.
            command.env("GIT_DISCOVERY_ACROSS_FILESYSTEM", "1");
        }
    }
}
