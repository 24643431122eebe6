//! The project's repositories, and their counterparts in a copy.

pub(crate) mod copying;

use std::path::Path;

use camino::{Utf8Path, Utf8PathBuf};
use depute_git::{GitFolder, Layout, Refs};
use depute_sandbox::real_path;
use depute_snapshot::FileKind;
use serde::{Deserialize, Serialize};

use crate::{
    copier::{self, Item, SizeLimit},
    files,
};

/// One of the project's repositories, as it was when a copy was made.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Repository {
    /// Its working tree, relative to the project. This is empty for the project's own repository,
    /// even if its top lies above the project.
    pub(crate) tree: Utf8PathBuf,
    /// Its git folder in the copy, relative to [`WorkingCopy::tree`](crate::WorkingCopy::tree).
    pub(crate) folder: Utf8PathBuf,
    pub(crate) refs: Refs,
    /// How many entries the reflog of `HEAD` had.
    pub(crate) log_length: usize,
}

impl Repository {
    /// Finds the repository in the project, if it is still there.
    pub(crate) fn original(&self, project: &Utf8Path) -> Option<Layout> {
        layout_of(project, &self.tree)
    }

    /// Converts a path in the project to the name that git has for it in this repository. `prefix` is
    /// the project's path within its own repository.
    pub(crate) fn git_name(&self, path: &Utf8Path, prefix: &Utf8Path) -> Option<Utf8PathBuf> {
        if self.tree == "" {
            Some(prefix.join(path))
        } else {
            path.strip_prefix(&self.tree).ok().map(Into::into)
        }
    }
}

/// A copy's repository, as the agent left it.
pub(crate) struct AgentRepository {
    pub(crate) git: GitFolder,
    pub(crate) refs: Refs,
}

impl AgentRepository {
    /// Returns `None` if the agent has broken the git folder, or made it unsafe to read.
    pub(crate) fn open(git: GitFolder) -> Option<Self> {
        if !is_self_contained(&git) {
            return None;
        }
        let refs = git.refs().ok()?;
        Some(Self { git, refs })
    }
}

/// Finds the repository whose working tree is the folder `tree` of the project. For the empty path,
/// that may lie above the project.
pub(crate) fn layout_of(project: &Utf8Path, tree: &Utf8Path) -> Option<Layout> {
    let folder = files::join(project, tree);
    let layout = Layout::of(&folder).ok()?;
    let belongs_to_tree = tree == "" || (layout.top == folder && real_path(&folder) == folder);
    (belongs_to_tree && layout.own.join("HEAD").is_file()).then_some(layout)
}

/// Whether no command has pointed part of a copy's git folder elsewhere. If one had, git would read
/// outside the copy on the agent's behalf.
fn is_self_contained(git: &GitFolder) -> bool {
    let is_read_by_git = |path: &Path| !path.starts_with("hooks");
    let Some(items) = copier::list(git.path(), Path::new(""), SizeLimit::NONE, is_read_by_git)
    else {
        return false;
    };
    let leads_elsewhere =
        |item: &Item| item.stat.kind == FileKind::Link || item.path == Path::new("commondir");
    !items.iter().any(leads_elsewhere)
        && real_path(git.path()) == git.path()
        && git.path().join("HEAD").is_file()
}
