//! One tree's snapshot, together with the refs of the repositories in it.

use std::io;

use camino::Utf8Path;
use depute_git::Git;
use depute_types::CommandChanges;

use crate::{
    changes::{self, Findings},
    repositories::Repositories,
    scanner::{BeforeListing, Scanner},
    snapshot::Snapshot,
};

/// The subfolder in which a watch stores the project's snapshot.
pub(crate) const PROJECT_SNAPSHOT: &str = "tree";
/// The subfolder in which a watch stores the snapshot of a git folder outside the project.
pub(crate) const OUTER_GIT_SNAPSHOT: &str = "git";

/// A project, or its git folder if that lies outside.
pub(crate) struct TrackedTree {
    pub(crate) snapshot: Snapshot,
    pub(crate) repositories: Repositories,
}

impl TrackedTree {
    /// Takes a snapshot of the scanner's tree, and stores it in `folder`.
    pub(crate) fn take(
        scanner: Scanner,
        folder: &Utf8Path,
        git: &Git,
        before_listing: BeforeListing<'_>,
    ) -> io::Result<Self> {
        let snapshot = Snapshot::take_watching(scanner, folder, |_| true, before_listing)?;
        Ok(Self {
            repositories: Repositories::find(&snapshot, git, folder)?,
            snapshot,
        })
    }

    /// Opens what another process stored in `folder`.
    pub(crate) fn open(scanner: Scanner, folder: &Utf8Path, git: &Git) -> io::Result<Self> {
        Ok(Self {
            snapshot: Snapshot::open(scanner, folder)?,
            repositories: Repositories::open(git, folder)?,
        })
    }

    /// Adds the changes that the `findings` amount to. A git folder outside `project` is named by
    /// its absolute path.
    pub(crate) fn describe(
        &mut self,
        project: &Utf8Path,
        findings: Findings<'_>,
        all: &mut CommandChanges,
    ) {
        let described = changes::describe(&self.snapshot, findings);
        all.files.extend(described.files);
        all.folders.extend(described.folders);
        all.losses.extend(described.losses);

        let root = self.snapshot.root();
        for mut repository in self.repositories.update(&self.snapshot, findings) {
            if root != project {
                // `join` would add a slash if the folder is the root itself.
                repository.folder = root
                    .components()
                    .chain(repository.folder.components())
                    .collect();
            }
            all.repositories.push(repository);
        }
    }
}
