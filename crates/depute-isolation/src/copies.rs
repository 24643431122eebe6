//! Makes the copies of one project, and merges into it.

use std::{
    ffi::OsString,
    fs::{self, File},
    io,
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_git::Git;
use depute_sandbox::{Sandbox, real_path};
use depute_types::{Edit, Isolation, KeptCommits, Recorder, RunId};

use crate::{
    Error, Recipe, WorkingCopy, commits,
    copy::{self, MANIFEST, Manifest},
    error::at,
    files, merge,
    old_layout::OldCopy,
    populate::populate,
};

/// A copy in the old layout gets this suffix while a new one is made in its place.
const BACKUP_SUFFIX: &str = ".old-layout";

/// The private copies of one project. Each is in a folder that is named after its agent's id.
#[derive(Debug, Clone)]
pub struct Copies {
    project: Sandbox,
    folder: Utf8PathBuf,
    environment: Vec<(OsString, OsString)>,
}

impl Copies {
    /// Manages copies of the base of `project`, without its denied folders, in `folder`.
    ///
    /// Git gets `PATH`, `HOME` and `XDG_CONFIG_HOME` from `environment`.
    pub fn new(
        project: Sandbox,
        folder: impl Into<Utf8PathBuf>,
        environment: impl IntoIterator<Item = (OsString, OsString)>,
    ) -> Self {
        Self {
            project,
            folder: folder.into(),
            environment: environment.into_iter().collect(),
        }
    }

    /// Makes a copy of the project as it is now, replacing any that `agent` has.
    pub fn make(&self, agent: &RunId, recipe: &Recipe<'_>) -> Result<WorkingCopy, Error> {
        self.remove(agent)?;
        self.create(agent, recipe)
    }

    fn create(&self, agent: &RunId, recipe: &Recipe<'_>) -> Result<WorkingCopy, Error> {
        let mut copy = self.unopened(agent)?;
        copy.is_new = true;
        files::create_private_folder(&copy.folder)?;
        let project_lock = self.lock_project(File::lock_shared)?;
        if let Err(error) = populate(&mut copy, &self.project, recipe, project_lock) {
            let _ = copy::remove(&copy.folder);
            return Err(error);
        }
        Ok(copy)
    }

    /// Opens the copy of `agent`, if a complete one exists. One in an earlier release's layout is an error.
    pub fn reopen(&self, agent: &RunId) -> Result<Option<WorkingCopy>, Error> {
        let mut copy = self.unopened(agent)?;
        if OldCopy::open(&copy).is_some() || is_half_converted(&copy.folder) {
            return Err(Error::OldLayout(copy.folder));
        }
        let Ok(manifest) = fs::read(copy.folder.join(MANIFEST)) else {
            return Ok(None);
        };
        copy.manifest = serde_json::from_slice(&manifest)
            .map_err(|_| Error::OtherRelease(copy.folder.clone()))?;
        // The project may have moved.
        copy.link_to_project()?;
        Ok(Some(copy))
    }

    /// [Reopens](Self::reopen) the copy of `agent`, and converts it if it has an earlier release's layout.
    ///
    /// To convert it, a new copy is made by `recipe`, with the old copy's work in place of the
    /// recipe's. The old copy stays until the new one is complete, even if the process is killed.
    pub fn resume(&self, agent: &RunId, recipe: &Recipe<'_>) -> Result<Option<WorkingCopy>, Error> {
        let unopened = self.unopened(agent)?;
        let folder = &unopened.folder;
        finish_conversion(folder)?;
        let Some(old) = OldCopy::open(&unopened) else {
            return self.reopen(agent);
        };
        let not_converted = |cause| Error::NotConverted(folder.clone(), Box::new(cause));
        let work = old.work().map_err(not_converted)?;
        let recipe = Recipe {
            work: Some(&work),
            ..recipe.clone()
        };
        // A copy contains its own path, so the new one must be made where it will stay.
        fs::rename(folder, backup_of(folder)).map_err(at(folder))?;
        let created = self.create(agent, &recipe);
        finish_conversion(folder)?;
        created.map(Some).map_err(not_converted)
    }

    /// Removes whatever there is of the copy of `agent`.
    pub fn remove(&self, agent: &RunId) -> Result<(), Error> {
        let folder = self.folder_of(agent)?;
        copy::remove(&backup_of(&folder))?;
        copy::remove(&folder)
    }

    /// Removes each copy in `folder`, of any project, whose agent `should_remove` accepts.
    pub fn prune(folder: &Utf8Path, should_remove: impl Fn(&RunId) -> bool) -> Result<(), Error> {
        let Ok(entries) = folder.read_dir_utf8() else {
            return Ok(());
        };
        for entry in entries.flatten() {
            let agent = RunId::new(entry.file_name().trim_end_matches(BACKUP_SUFFIX));
            if should_remove(&agent) {
                copy::remove(entry.path())?;
            }
        }
        Ok(())
    }

    /// Merges the changes of some agents into the project three ways, either all or none, and returns
    /// the outcome of each.
    ///
    /// With `markers`, a conflict is written into its file and doesn't stop the merge. The edits are
    /// recorded before they are made, and the outcomes afterwards.
    pub fn merge(
        &self,
        changes: &[(&RunId, &[Edit])],
        markers: bool,
        recorder: Option<&dyn Recorder>,
    ) -> Result<Vec<Isolation>, Error> {
        let _lock = self.lock_project(File::lock)?;
        let outcomes = merge::merge(&self.project, changes, markers, recorder)?;
        Ok(outcomes.into_iter().map(|outcome| outcome.report).collect())
    }

    /// Adds an agent's commits to the project's repository, and returns the branches and tags that it
    /// created for them.
    ///
    /// The first is named `branch`, and the other names begin with that. No existing branch moves,
    /// and no file changes.
    pub fn import(&self, commits: &[KeptCommits], branch: &str) -> Result<Vec<String>, Error> {
        commits::import(&self.git(), self.project.base(), commits, branch)
    }

    fn git(&self) -> Git {
        Git::new(self.environment.iter().cloned(), self.project.base())
    }

    /// Takes the lock, shared among processes, that keeps a merge apart from other merges and from
    /// the making of a copy. It is held until the file is dropped.
    fn lock_project(&self, lock: fn(&File) -> io::Result<()>) -> Result<File, Error> {
        files::create_private_folder(&self.folder)?;
        let folder = File::open(&self.folder).map_err(at(&self.folder))?;
        // Some file systems have no locks. Each write of a merge checks its file anyway.
        let _ = lock(&folder);
        Ok(folder)
    }

    /// The folder that holds the copy of `agent`, whether or not it exists. All that is in it is removed with the copy.
    pub fn folder_of(&self, agent: &RunId) -> Result<Utf8PathBuf, Error> {
        let folder = real_path(&self.folder).join(agent.as_str());
        if folder.file_name() != Some(agent.as_str()) {
            let cause = io::Error::other("an agent's id must be a plain name");
            return Err(Error::Io(folder, cause));
        }
        Ok(folder)
    }

    /// Returns the copy of `agent` with an empty manifest, whether or not it exists.
    fn unopened(&self, agent: &RunId) -> Result<WorkingCopy, Error> {
        Ok(WorkingCopy {
            agent: agent.clone(),
            folder: self.folder_of(agent)?,
            project: self.project.base().into(),
            git: self.git(),
            manifest: Manifest::default(),
            notes: Vec::new(),
            is_new: false,
        })
    }
}

fn backup_of(folder: &Utf8Path) -> Utf8PathBuf {
    format!("{folder}{BACKUP_SUFFIX}").into()
}

/// Whether the backup of `folder` is the only complete copy.
fn is_half_converted(folder: &Utf8Path) -> bool {
    backup_of(folder).join(MANIFEST).exists() && !folder.join(MANIFEST).exists()
}

/// Removes the backup if the new copy in `folder` is complete, and otherwise restores it.
fn finish_conversion(folder: &Utf8Path) -> Result<(), Error> {
    let backup = backup_of(folder);
    if is_half_converted(folder) {
        copy::remove(folder)?;
        fs::rename(&backup, folder).map_err(at(&backup))
    } else {
        copy::remove(&backup)
    }
}
