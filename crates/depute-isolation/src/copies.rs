//! Makes the copies of one project, and merges into it.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    fs::{self, DirBuilder, File},
    io,
    os::unix::fs::DirBuilderExt,
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_git::Git;
use depute_sandbox::{Sandbox, real_path};
use depute_types::{Cancel, Edit, Isolation, KeptChange, KeptCommits, MergedFile, Recorder, RunId};

use crate::{
    Error, WorkingCopy, commits,
    copy::{self, MANIFEST, Manifest},
    error::at,
    making, merge,
    old_layout::OldCopy,
};

/// A copy in the old layout has this after its name while a new one is made in its place.
const SET_ASIDE: &str = ".old-layout";

/// The private copies of one project, each in a folder that has its agent's id as its name.
#[derive(Debug, Clone)]
pub struct Copies {
    project: Sandbox,
    folder: Utf8PathBuf,
    environment: Vec<(OsString, OsString)>,
}

/// How a copy is to differ from the usual one.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Recipe<'a> {
    /// Work from an earlier copy. It is merged into this one, with markers where it conflicts, and is among its changes.
    pub work: Option<&'a KeptChange>,
    /// What the same agent has already made of the project's files. Taking that back is no surprise.
    pub merged: BTreeMap<Utf8PathBuf, MergedFile>,
    /// The real files and folders that it goes without.
    pub withheld: &'a [Utf8PathBuf],
    /// What its commands will be shown by mounts.
    pub mounts: Mounts,
    /// Stops the making.
    pub cancel: Cancel,
}

/// What whoever starts a copy's commands can do with mounts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Mounts {
    /// Nothing. Commands see the copy at its own path, so it must have all that they need.
    #[default]
    None,
    /// Show the copy at the project's path, with some of the project's folders in it to read.
    ReadOnly,
    /// The same, and keep what is written to those folders in a layer above them.
    Layered,
}

impl Copies {
    /// Those of the base of `project`, less its denied folders. Git gets `PATH`, `HOME` and `XDG_CONFIG_HOME` from
    /// `environment`.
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

    /// A new copy of the project as it is now, in place of any that this agent has.
    pub fn make(&self, agent: &RunId, recipe: &Recipe<'_>) -> Result<WorkingCopy, Error> {
        self.remove(agent)?;
        self.create(agent, recipe)
    }

    fn create(&self, agent: &RunId, recipe: &Recipe<'_>) -> Result<WorkingCopy, Error> {
        let mut copy = WorkingCopy {
            is_new: true,
            ..self.named(agent)?
        };
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&copy.folder)
            .map_err(at(&copy.folder))?;
        let turn = self.turn(File::lock_shared)?;
        making::fill(&mut copy, &self.project, recipe, turn)
            .inspect_err(|_| drop(copy::remove(&copy.folder)))?;
        Ok(copy)
    }

    /// This agent's copy, if a whole one is still there. One in an earlier release's layout is an error.
    pub fn reopen(&self, agent: &RunId) -> Result<Option<WorkingCopy>, Error> {
        let mut copy = self.named(agent)?;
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

    /// The same, but a copy in an earlier release's layout is converted: a new one is made by `recipe`, with the old one's
    /// work in place of the recipe's. The old one stays until the new one is whole, even if the process is killed.
    pub fn resume(&self, agent: &RunId, recipe: &Recipe<'_>) -> Result<Option<WorkingCopy>, Error> {
        let place = self.named(agent)?;
        finish_conversion(&place.folder)?;
        let Some(old) = OldCopy::open(&place) else {
            return self.reopen(agent);
        };
        let not_converted = |cause| Error::NotConverted(place.folder.clone(), Box::new(cause));
        let work = old.work().map_err(not_converted)?;
        // A copy holds its own path, so the new one must be made where it is to stay.
        fs::rename(&place.folder, set_aside(&place.folder)).map_err(at(&place.folder))?;
        let made = self.create(
            agent,
            &Recipe {
                work: Some(&work),
                ..recipe.clone()
            },
        );
        finish_conversion(&place.folder)?;
        made.map(Some).map_err(not_converted)
    }

    /// Removes whatever there is of this agent's copy.
    pub fn remove(&self, agent: &RunId) -> Result<(), Error> {
        let folder = self.named(agent)?.folder;
        copy::remove(&set_aside(&folder))?;
        copy::remove(&folder)
    }

    /// Removes the copy of each agent that `is_over`, whichever project it is of.
    pub fn prune(folder: &Utf8Path, is_over: impl Fn(&RunId) -> bool) -> Result<(), Error> {
        let copies = folder.read_dir_utf8().into_iter().flatten().flatten();
        let mut over =
            copies.filter(|it| is_over(&RunId::new(it.file_name().trim_end_matches(SET_ASIDE))));
        over.try_for_each(|it| copy::remove(it.path()))
    }

    /// Merges these agents' changes into the project three ways, all or none, and gives what came of each. With `markers`,
    /// a conflict is written out and stops nothing. The edits are recorded before they are made, and the outcome after.
    pub fn merge(
        &self,
        changes: &[(&RunId, &[Edit])],
        markers: bool,
        recorder: Option<&dyn Recorder>,
    ) -> Result<Vec<Isolation>, Error> {
        let _turn = self.turn(File::lock)?;
        merge::merge(&self.project, changes, markers, recorder)
    }

    /// Brings an agent's commits into the project's repository, and gives the branches and tags that it made for them.
    /// The first has the name `branch`, and the others begin with that. It moves no branch, and changes no file.
    pub fn import(&self, commits: &[KeptCommits], branch: &str) -> Result<Vec<String>, Error> {
        commits::import(&self.git(), self.project.base(), commits, branch)
    }

    fn git(&self) -> Git {
        Git::new(self.environment.iter().cloned(), self.project.base())
    }

    /// Keeps merges, in any process, from each other and from the making of a copy.
    fn turn(&self, lock: fn(&File) -> io::Result<()>) -> Result<File, Error> {
        let made = DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.folder);
        let folder = made
            .and_then(|()| File::open(&self.folder))
            .map_err(at(&self.folder))?;
        // Some file systems have no locks, and each write checks its file all the same.
        let _ = lock(&folder);
        Ok(folder)
    }

    fn named(&self, agent: &RunId) -> Result<WorkingCopy, Error> {
        let folder = real_path(&self.folder).join(agent.as_str());
        if folder.file_name() != Some(agent.as_str()) {
            return Err(at(&folder)(io::Error::other(
                "an agent's id must be a plain name",
            )));
        }
        Ok(WorkingCopy {
            agent: agent.clone(),
            folder,
            project: self.project.base().into(),
            git: self.git(),
            manifest: Manifest::default(),
            notes: Vec::new(),
            is_new: false,
        })
    }
}

fn set_aside(folder: &Utf8Path) -> Utf8PathBuf {
    format!("{folder}{SET_ASIDE}").into()
}

/// Whether the only whole copy for this folder is one that was set aside.
fn is_half_converted(folder: &Utf8Path) -> bool {
    set_aside(folder).join(MANIFEST).exists() && !folder.join(MANIFEST).exists()
}

/// Removes a copy that was set aside if the new one in `folder` is whole, and else puts it back.
fn finish_conversion(folder: &Utf8Path) -> Result<(), Error> {
    let old = set_aside(folder);
    if is_half_converted(folder) {
        copy::remove(folder)?;
        fs::rename(&old, folder).map_err(at(&old))
    } else {
        copy::remove(&old)
    }
}
