//! One private copy.
//!
//! | In its folder | What it holds |
//! |---|---|
//! | `tree` | the copied files |
//! | `base` | the baseline: a snapshot of the files that the copy began with |
//! | `project` | a link to the top of the project's repository |
//! | `indexes` | the index that each repository began with |
//! | `layers` | what commands wrote to mounted folders |
//! | `written.jsonl` | the [log](crate::write_log) of the file tools' writes |
//! | `manifest.json` | the [`Manifest`] |

use std::{collections::BTreeMap, fs, io};

use camino::{Utf8Path, Utf8PathBuf};
use depute_git::{Git, GitFolder};
use depute_sandbox::remove_tree;
use depute_snapshot::Scanner;
use depute_types::{FileChange, MergedFile, RunId, Surprise};
use serde::{Deserialize, Serialize};

use crate::{Error, error::at, files, repository::Repository, write_log};

const TREE: &str = "tree";
const BASELINE: &str = "base";
const PROJECT_LINK: &str = "project";
/// The manifest is written last and removed first, so a copy that has one is complete.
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

/// How a copy was made. Its paths are relative to the project.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Manifest {
    /// The project's path within its repository.
    pub(crate) prefix: Utf8PathBuf,
    /// Whether commands are meant to see the copy at the project's path.
    pub(crate) is_mounted: bool,
    /// An outer repository comes before those within it.
    pub(crate) repositories: Vec<Repository>,
    /// The folders that are mounted instead of copied, each with whether it is writable.
    pub(crate) mounted: Vec<(Utf8PathBuf, bool)>,
    /// The files and folders that are links to the project's.
    pub(crate) linked: Vec<Utf8PathBuf>,
    /// See [`Recipe::merged`](crate::Recipe::merged).
    pub(crate) merged: BTreeMap<Utf8PathBuf, MergedFile>,
    /// Whether the copy began with work from an earlier one.
    pub(crate) has_earlier_work: bool,
    /// Why that work was a surprise as a whole, if it was.
    pub(crate) earlier_surprise: Option<Surprise>,
}

/// A folder of the project that must be mounted in the copy for its commands.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mounted {
    /// Its path, relative to the root of both the project and the copy.
    pub path: Utf8PathBuf,
    /// The folder that takes what is written there. Without one, the mount is read-only.
    pub layer: Option<Utf8PathBuf>,
}

impl WorkingCopy {
    /// The real folder that corresponds to the project's root.
    pub fn root(&self) -> Utf8PathBuf {
        files::join(&self.tree(), &self.manifest.prefix)
    }

    /// The real folder that corresponds to [the top](Self::project_top) of the project's repository.
    pub fn tree(&self) -> Utf8PathBuf {
        self.folder.join(TREE)
    }

    /// The top of the project's repository. That is the project itself, unless it is a subfolder.
    pub fn project_top(&self) -> &Utf8Path {
        let depth = self.manifest.prefix.iter().count();
        self.project.ancestors().nth(depth).unwrap_or(&self.project)
    }

    /// The link to [the top](Self::project_top) of the project's repository.
    ///
    /// Everything in the copy that refers to the project goes through this link, so that a sandbox
    /// can mount the copy at the project's own path.
    pub fn project_link(&self) -> Utf8PathBuf {
        self.folder.join(PROJECT_LINK)
    }

    /// Whether the copy was made for commands that see it at the project's path.
    pub fn is_mounted(&self) -> bool {
        self.manifest.is_mounted
    }

    /// The large folders that were not copied, and must be mounted.
    pub fn mounted(&self) -> Vec<Mounted> {
        let mut mounted = Vec::new();
        for (number, (path, is_writable)) in self.manifest.mounted.iter().enumerate() {
            mounted.push(Mounted {
                path: path.clone(),
                layer: is_writable.then(|| self.folder.join(format!("layers/{number}"))),
            });
        }
        mounted
    }

    /// The paths outside the copy that its commands must be able to read: git's objects, and the
    /// large files and folders that it links to.
    pub fn borrowed(&self) -> Vec<Utf8PathBuf> {
        let mut paths = Vec::new();
        for path in &self.manifest.linked {
            paths.push(self.through_project_link(&self.project.join(path)));
        }
        for repository in &self.manifest.repositories {
            if let Some(layout) = repository.original(&self.project) {
                paths.push(self.through_project_link(&layout.common.join("objects")));
                paths.push(self.through_project_link(&layout.common.join("lfs/objects")));
            }
        }
        paths
    }

    /// Whether the copy was just made, as opposed to reopened.
    pub fn is_new(&self) -> bool {
        self.is_new
    }

    /// Sentences for the agent on how a new copy differs from the project.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Notes that a file tool makes this change. It then counts even if git ignores the file, and is
    /// never a surprise.
    pub fn note_written(&self, change: FileChange<'_>) -> io::Result<()> {
        let old = change.old.map(|(bytes, _)| bytes);
        write_log::append(&self.folder, change.path, old, Some(change.new))
    }

    /// Rewrites a real path in the project to go through [the link](Self::project_link).
    pub(crate) fn through_project_link(&self, path: &Utf8Path) -> Utf8PathBuf {
        match path.strip_prefix(self.project_top()) {
            Ok(relative) => files::join(&self.project_link(), relative),
            Err(_) => path.into(),
        }
    }

    pub(crate) fn link_to_project(&self) -> Result<(), Error> {
        files::replace_link(&self.project_link(), self.project_top())
    }

    /// The folder with the snapshot of the files that the copy began with.
    pub(crate) fn baseline(&self) -> Utf8PathBuf {
        self.folder.join(BASELINE)
    }

    /// A repository's git folder in the copy. Once an agent has worked there, open it with
    /// [`AgentRepository::open`](crate::repository::AgentRepository::open) before running git on it.
    pub(crate) fn git_folder(&self, repository: &Repository) -> GitFolder {
        self.git.folder(self.tree().join(&repository.folder))
    }

    /// Whether `repository` is an inner one whose `.git` is no longer in the copy.
    pub(crate) fn has_lost(&self, repository: &Repository) -> bool {
        repository.tree != "" && !files::exists(&self.root().join(&repository.tree).join(".git"))
    }

    /// Where the copy keeps the index that `repository` began with.
    pub(crate) fn initial_index(&self, repository: &Repository) -> Utf8PathBuf {
        self.folder
            .join("indexes")
            .join(&repository.folder)
            .join("index")
    }

    /// Returns a scanner for the copy's own files. It skips what is mounted or linked, and the git
    /// folders that the copy began with.
    pub(crate) fn scanner(&self) -> Scanner {
        let root = self.root();
        let Manifest {
            repositories,
            mounted,
            linked,
            ..
        } = &self.manifest;
        let git_folders = repositories
            .iter()
            .map(|repository| root.join(&repository.tree).join(".git"));
        let mounted = mounted.iter().map(|(path, _)| root.join(path));
        let linked = linked.iter().map(|path| root.join(path));
        let skipped: Vec<_> = git_folders.chain(mounted).chain(linked).collect();
        Scanner::within(&self.tree(), &root, &self.git).without(&skipped)
    }

    pub(crate) fn save_manifest(&self) -> io::Result<()> {
        let draft = self.folder.join("draft");
        fs::write(&draft, serde_json::to_vec(&self.manifest)?)?;
        fs::rename(draft, self.folder.join(MANIFEST))
    }
}

/// Removes the copy in `folder`, if there is one.
pub(crate) fn remove(folder: &Utf8Path) -> Result<(), Error> {
    let _ = fs::remove_file(folder.join(MANIFEST));
    remove_tree(folder).map_err(at(folder))
}
