//! One private copy. Its folder has the copy itself, the snapshot that it began as, and a link to the project.

use std::{collections::BTreeMap, fs, io, os::unix::fs::symlink};

use camino::{Utf8Path, Utf8PathBuf};
use depute_git::Git;
use depute_sandbox::remove_tree;
use depute_snapshot::Scanner;
use depute_types::{Edit, FileChange, KeptChange, MergedFile, RunId, Surprise};
use serde::{Deserialize, Serialize};

use crate::{Error, error::at, git_folders::Repository, harvest, written};

const TREE: &str = "tree";
const BASELINE: &str = "base";
/// Whatever in the copy leads to the project goes through this link, so a sandbox can show the copy in the project's place.
const PROJECT: &str = "project";
/// It is written last and removed first, so a copy that has it is whole.
pub(crate) const MANIFEST: &str = "manifest.json";

/// A private copy of a project. It stays on the disk until it is [removed](crate::Copies::remove).
#[derive(Debug)]
pub struct WorkingCopy {
    pub(crate) agent: RunId,
    pub(crate) folder: Utf8PathBuf,
    pub(crate) project: Utf8PathBuf,
    pub(crate) git: Git,
    pub(crate) manifest: Manifest,
    pub(crate) notes: Vec<String>,
    pub(crate) is_new: bool,
}

/// Its paths are relative to the project.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Manifest {
    /// The project's place in its repository.
    pub(crate) prefix: Utf8PathBuf,
    /// Whether its commands are to see it at the project's path.
    pub(crate) is_mounted: bool,
    pub(crate) repositories: Vec<Repository>,
    /// The folders that a mount stands in for, each with whether that takes writes.
    pub(crate) mounted: Vec<(Utf8PathBuf, bool)>,
    /// The files and folders that are links to the project's.
    pub(crate) linked: Vec<Utf8PathBuf>,
    pub(crate) merged: BTreeMap<Utf8PathBuf, MergedFile>,
    /// Whether it began with work from an earlier copy.
    pub(crate) has_earlier_work: bool,
    /// Why that work was a surprise as a whole, if it was.
    pub(crate) earlier_surprise: Option<Surprise>,
}

/// A folder of the project that commands must be shown in the copy.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mounted {
    /// Its path in both.
    pub path: Utf8PathBuf,
    /// The folder that keeps what is written there. Without one, it is read-only.
    pub layer: Option<Utf8PathBuf>,
}

impl WorkingCopy {
    /// The real folder that stands for the project's root.
    pub fn root(&self) -> Utf8PathBuf {
        joined(&self.tree(), &self.manifest.prefix)
    }

    /// The real folder that stands for [the top](Self::project_top) of the project's repository.
    pub fn tree(&self) -> Utf8PathBuf {
        self.folder.join(TREE)
    }

    /// The top of the project's repository, which is the project unless that is a subfolder.
    pub fn project_top(&self) -> &Utf8Path {
        self.project
            .ancestors()
            .nth(self.manifest.prefix.iter().count())
            .unwrap_or(&self.project)
    }

    /// The link to that top, through which the copy reaches what it borrows.
    pub fn way_to_project(&self) -> Utf8PathBuf {
        self.folder.join(PROJECT)
    }

    /// Whether it was made for commands that see it at the project's path.
    pub fn is_mounted(&self) -> bool {
        self.manifest.is_mounted
    }

    /// The large folders that it has only where a mount shows them.
    pub fn mounted(&self) -> Vec<Mounted> {
        let layer = |number: usize| self.folder.join(format!("layers/{number}"));
        let folders = self.manifest.mounted.iter().enumerate();
        folders
            .map(|(number, (path, takes_writes))| Mounted {
                path: path.clone(),
                layer: takes_writes.then(|| layer(number)),
            })
            .collect()
    }

    /// What a process in it must be able to read: git's objects, and the large files and folders that it links to.
    pub fn borrowed(&self) -> Vec<Utf8PathBuf> {
        let linked = self
            .manifest
            .linked
            .iter()
            .map(|path| self.reachable(&self.project.join(path)));
        let git_folders = self
            .manifest
            .repositories
            .iter()
            .filter_map(|it| it.original(&self.project));
        let objects = git_folders
            .flat_map(|layout| ["objects", "lfs/objects"].map(|name| layout.common.join(name)));
        linked
            .chain(objects.map(|folder| self.reachable(&folder)))
            .collect()
    }

    /// Whether it was just made, and not reopened.
    pub fn is_new(&self) -> bool {
        self.is_new
    }

    /// What whoever works in a copy that was just made must know: how it differs from the project.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Notes that a file tool makes this change. It then counts even if the file is ignored, and is no surprise.
    pub fn note_written(&self, change: FileChange<'_>) -> io::Result<()> {
        written::note(
            &self.folder,
            change.path,
            change.old.map(|(bytes, _)| bytes),
            Some(change.new),
        )
    }

    /// How its files differ from those that it began with. This doesn't say whether that is a [surprise](Self::harvest).
    pub fn changes(&self) -> Result<Vec<Edit>, Error> {
        Ok(self.harvest()?.0.edits)
    }

    /// All that was done in it, and a warning for each thing there that can't be kept.
    pub fn harvest(&self) -> Result<(KeptChange, Vec<String>), Error> {
        harvest::harvest(self)
    }

    /// The path by which the copy reaches this real one.
    pub(crate) fn reachable(&self, path: &Utf8Path) -> Utf8PathBuf {
        path.strip_prefix(self.project_top())
            .map_or(path.into(), |inside| joined(&self.way_to_project(), inside))
    }

    pub(crate) fn link_to_project(&self) -> Result<(), Error> {
        let link = self.way_to_project();
        let _ = fs::remove_file(&link);
        symlink(self.project_top(), &link).map_err(at(&link))
    }

    /// Where the snapshot of its starting files is.
    pub(crate) fn baseline(&self) -> Utf8PathBuf {
        self.folder.join(BASELINE)
    }

    /// Lists its files, but not what it borrows, nor the git folders that it began with.
    pub(crate) fn scanner(&self) -> Scanner {
        let (
            root,
            Manifest {
                repositories,
                mounted,
                linked,
                ..
            },
        ) = (self.root(), &self.manifest);
        let git_folders = repositories
            .iter()
            .map(|repository| repository.tree.join(".git"));
        let left_out = git_folders
            .chain(mounted.iter().map(|(path, _)| path.clone()))
            .chain(linked.iter().cloned());
        Scanner::within(&self.tree(), &root, &self.git)
            .without(&Vec::from_iter(left_out.map(|path| root.join(path))))
    }

    pub(crate) fn save_manifest(&self) -> io::Result<()> {
        let draft = self.folder.join("draft");
        fs::write(&draft, serde_json::to_vec(&self.manifest)?)?;
        fs::rename(draft, self.folder.join(MANIFEST))
    }
}

/// Joining an empty path in the usual way would add a slash.
pub(crate) fn joined(folder: &Utf8Path, inside: &Utf8Path) -> Utf8PathBuf {
    folder.components().chain(inside.components()).collect()
}

pub(crate) fn remove(folder: &Utf8Path) -> Result<(), Error> {
    let _ = fs::remove_file(folder.join(MANIFEST));
    remove_tree(folder).map_err(at(folder))
}
