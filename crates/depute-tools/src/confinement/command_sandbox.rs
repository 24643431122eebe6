//! Works out which paths the commands of one project may read and write.

use std::{
    collections::HashMap,
    ffi::OsString,
    fs, io,
    os::unix::fs::DirBuilderExt,
    process::Command,
    sync::{Arc, Weak},
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_confine::{CacheLayers, Confiner, Loopback, PackageCaches, Reach};
use depute_git::{configuration, layout};
use depute_sandbox::{Sandbox, ScratchFolder, real_path};
use depute_types::RunId;
use parking_lot::Mutex;

use super::{
    caches::Caches,
    settings::{Confinement, variable},
};
use crate::original::Original;

/// The caches that each run begins anew: the variable that moves one, and its name in `$TMPDIR`.
const FRESH_CACHES: [(&str, &str); 2] = [("npm_config_cache", "npm"), ("GOCACHE", "go")];

/// The sandbox of one project's commands.
///
/// It is set up once, before the first command, since a command could point `.git` or a folder on `PATH` elsewhere.
#[derive(Debug)]
pub(crate) struct CommandSandbox {
    pub(crate) confiner: Confiner,
    /// What every command reaches. It can't yet write the project.
    pub(crate) base_reach: Reach,
    /// The folder for the empty files that are mounted over hidden ones.
    pub(crate) covers: Utf8PathBuf,
    project: Utf8PathBuf,
    /// The git folders outside the project that a commit writes.
    outside_git_folders: Vec<Utf8PathBuf>,
    /// One of Depute's own folders that lies in the project, if any does.
    private_folder: Option<Utf8PathBuf>,
    caches: Mutex<Caches>,
    /// The loopback of each agent that has a background command. It lasts while a command uses it.
    loopbacks: Mutex<HashMap<RunId, Weak<Loopback>>>,
    /// The commands' `$TMPDIR`.
    pub(crate) tmpdir: Utf8PathBuf,
    /// What commands see as `/tmp`, where the back end can mount it there.
    pub(crate) tmp: Utf8PathBuf,
    /// Holds `covers`, `tmpdir`, `tmp` and the stand-ins for folders of caches, and removes them when it is dropped.
    _scratch: ScratchFolder,
}

impl CommandSandbox {
    /// The sandbox for commands in the base of `files`, which is a private copy if there is an `original`.
    pub(crate) fn new(
        confinement: &Confinement,
        files: &Sandbox,
        original: Option<&Original>,
        environment: &[(OsString, OsString)],
    ) -> io::Result<Self> {
        let project = files.base();
        // Agents could have planted programs in the original project, so it is distrusted from a copy too.
        let distrusted = original.map_or(project, |original| &original.mirror.project);
        let confiner = confinement
            .confiner(distrusted, environment)
            .map_err(|reason| {
                io::Error::other(format!(
                    "it can't be confined: {reason}. See `backend` under [sandbox] in the settings"
                ))
            })?;

        let mut reach = reach_without_private_paths(files, environment)?;
        if confinement.network {
            reach.allow_network();
        }
        if confinement.terminals {
            reach.allow_terminals();
        }
        reach.allow_system();
        for path in &confinement.write {
            reach.allow_writing(path);
        }
        for folder in &confinement.distrusted {
            reach.distrust(folder);
        }
        reach.allow_toolchains(environment, distrusted);
        let caches = PackageCaches::find(environment, &reach, distrusted);
        for path in &confinement.read {
            if !original.is_some_and(|original| escapes_original(path, original)) {
                reach.allow_reading(path);
            }
        }
        reach.allow_reading(project);
        allow_git_configuration(&mut reach, environment, distrusted);

        // A copy holds all of its repository, and its agent may have pointed that elsewhere.
        let mut outside_git_folders = Vec::new();
        if original.is_none() {
            allow_repository(&mut reach, project, environment);
            outside_git_folders = layout::written_elsewhere(project);
        }

        let scratch_parent = ScratchFolder::system_parent()?;
        ScratchFolder::remove_abandoned(&scratch_parent);
        let scratch = ScratchFolder::new(&scratch_parent)?;
        let create_folder = |name: &str| {
            let folder = scratch.path().join(name);
            fs::create_dir(&folder).map(|()| folder)
        };
        // `$TMPDIR` is not `/tmp`, so that emptying it never reaches a project that lies in `/tmp`.
        let tmpdir = create_folder("own")?;
        let tmp = create_folder("tmp")?;
        reach.tmp(&tmp);
        let covers = create_folder("covers")?;

        Ok(Self {
            confiner,
            base_reach: reach,
            covers,
            project: project.into(),
            outside_git_folders,
            private_folder: files
                .denied()
                .iter()
                .find(|path| path.starts_with(project))
                .cloned(),
            caches: Mutex::new(Caches::new(caches, scratch.path())),
            loopbacks: Mutex::default(),
            tmpdir,
            tmp,
            _scratch: scratch,
        })
    }

    /// One of Depute's own folders that a command could read and write, since the back end can't hide it in the project.
    pub(crate) fn exposed_private_folder(&self) -> Option<&Utf8Path> {
        let can_hide = self.confiner.abilities().closes_parts;
        self.private_folder.as_deref().filter(|_| !can_hide)
    }

    /// What a command of an agent with these `write_paths` reaches, before control files and withheld files are closed.
    pub(crate) fn reach(&self, write_paths: Option<&[Utf8PathBuf]>) -> io::Result<Reach> {
        let mut reach = self.base_reach.clone();
        reach.allow_writing(&self.tmpdir);
        for folder in self.writable_folders(write_paths) {
            // Allowing a link would allow wherever it leads.
            if real_path(&folder) != folder {
                continue;
            }
            if !folder.exists() {
                fs::create_dir_all(&folder)?;
            }
            reach.allow_writing(folder);
        }
        // Git prunes a worktree that it can't see.
        if self.confiner.abilities().mounts {
            for marker in layout::other_worktrees(&self.project) {
                reach.allow_reading(marker);
            }
        }
        Ok(reach)
    }

    /// What a command reaches that only reads: no network, and nothing to write but its temporary folders.
    pub(crate) fn reach_for_reading(&self) -> io::Result<Reach> {
        let mut reach = self.reach(Some(&[]))?.only_reading();
        reach.allow_writing(&self.tmpdir);
        reach.tmp(&self.tmp);
        Ok(reach)
    }

    /// Puts a command on the loopback of its agent's background commands, so that it can reach their ports. The first
    /// background command makes that loopback. The error says why its ports will be out of reach.
    pub(crate) fn share_loopback(
        &self,
        agent: &RunId,
        reach: &mut Reach,
        is_background: bool,
    ) -> io::Result<()> {
        if reach.has_network() {
            return Ok(());
        }
        let mut loopbacks = self.loopbacks.lock();
        let loopback = match loopbacks.get(agent).and_then(Weak::upgrade) {
            Some(loopback) => loopback,
            None if is_background => self.confiner.new_loopback(reach)?,
            None => return Ok(()),
        };
        loopbacks.retain(|_, loopback| loopback.strong_count() > 0);
        loopbacks.insert(agent.clone(), Arc::downgrade(&loopback));
        reach.share_loopback(loopback);
        Ok(())
    }

    fn writable_folders(&self, write_paths: Option<&[Utf8PathBuf]>) -> Vec<Utf8PathBuf> {
        if let Some(paths) = write_paths {
            return paths.iter().map(|path| self.project.join(path)).collect();
        }
        let mut folders = self.outside_git_folders.clone();
        folders.push(self.project.clone());
        folders
    }

    /// Opens the package caches to a command. With the network, it may add to them.
    pub(crate) fn open_caches(
        &self,
        reach: &mut Reach,
        command: &mut Command,
    ) -> io::Result<CacheLayers> {
        let mut caches = self.caches.lock();
        caches.open(&self.confiner, &self.project, reach, command)
    }

    /// Points a command at temporary folders that it can write.
    pub(crate) fn set_variables(
        &self,
        command: &mut Command,
        environment: &[(OsString, OsString)],
    ) {
        for (variable, folder) in FRESH_CACHES {
            command.env(variable, self.tmpdir.join(folder));
        }
        command.env("TMPDIR", &self.tmpdir);
        if self.confiner.abilities().mounts {
            // A repository above the project is on another mount.
            command.env("GIT_DISCOVERY_ACROSS_FILESYSTEM", "1");
        } else {
            // Java ignores `$TMPDIR`, and only a mount could give it a `/tmp`.
            let options = variable(environment, "JAVA_TOOL_OPTIONS").unwrap_or_default();
            command.env(
                "JAVA_TOOL_OPTIONS",
                format!("'-Djava.io.tmpdir={}' {options}", self.tmpdir),
            );
        }
    }
}

/// The folder that a variable names, or else the one with the name `fallback` in the home folder.
fn configured_folder(
    environment: &[(OsString, OsString)],
    name: &str,
    fallback: &str,
) -> Option<Utf8PathBuf> {
    match variable(environment, name) {
        Some(folder) => Some(folder.into()),
        None => Some(Utf8Path::new(variable(environment, "HOME")?).join(fallback)),
    }
}

/// A reach that allows nothing yet, and that never opens Depute's own folders or Cargo's credentials.
fn reach_without_private_paths(
    files: &Sandbox,
    environment: &[(OsString, OsString)],
) -> io::Result<Reach> {
    let mut private = files.denied().to_vec();
    if let Some(cargo_home) = configured_folder(environment, "CARGO_HOME", ".cargo") {
        private.push(cargo_home.join("credentials"));
        private.push(cargo_home.join("credentials.toml"));
    }
    // The project must be allowed as a whole, or nothing new could be made in it. So private paths in it are hidden.
    let (inside, outside): (Vec<_>, Vec<_>) = private
        .into_iter()
        .partition(|path| path.starts_with(files.base()));
    let mut reach = Reach::apart_from(outside);
    for path in inside {
        // Only what exists can be hidden, and a command must not be the one to create Depute's folders.
        if files.denied().contains(&path) {
            fs::DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(&path)?;
        }
        reach.hide(path);
    }
    Ok(reach)
}

/// Whether a path that a copy borrows from the original leads out of it. A command there could have planted a link.
fn escapes_original(path: &Utf8Path, original: &Original) -> bool {
    path.starts_with(&original.path_to_top) && !real_path(path).starts_with(&original.top.project)
}

/// Allows reading the user's git configuration, ignore rules and attributes, and the files that those name.
fn allow_git_configuration(
    reach: &mut Reach,
    environment: &[(OsString, OsString)],
    project: &Utf8Path,
) {
    let home = variable(environment, "HOME").map(Utf8Path::new);
    let mut files = configuration::of_the_user(|name| variable(environment, name));
    if let Some(home) = home {
        files.push(home.join(".gitignore"));
        files.push(home.join(".gitignore_global"));
    }
    if let Some(config_home) = configured_folder(environment, "XDG_CONFIG_HOME", ".config") {
        files.push(config_home.join("git/ignore"));
        files.push(config_home.join("git/attributes"));
    }
    for path in configuration::needed_outside(files, home, project) {
        reach.allow_reading(path);
    }
}

/// Allows reading the project's git folders, wherever they are, and the rest of its repository. Git would otherwise take
/// the files beside a subfolder for deleted.
fn allow_repository(reach: &mut Reach, project: &Utf8Path, environment: &[(OsString, OsString)]) {
    for folder in layout::folders(project) {
        reach.allow_reading(folder);
    }
    let home = variable(environment, "HOME").unwrap_or("/");
    // Even a repository in the home folder must be seen whole by a command that the user lets commit to it.
    if let Some((top, git_folder)) = layout::above(project)
        && (reach.writes(&git_folder) || layout::readable_above(project, home.into()).is_some())
    {
        reach.allow_reading(top);
    }
}
