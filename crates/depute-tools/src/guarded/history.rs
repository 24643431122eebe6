//! The user's history: the commits that the repository had before agents worked in it.

use std::{
    collections::BTreeSet,
    sync::{Arc, Weak},
    time::SystemTime,
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_git::{CommittedFile, Git, GitFolder, Layout, layout};
use depute_types::{Edit, ToolContext};

use super::{
    checkouts::{Repository, pathspecs},
    places::overlap,
    planted::Planted,
};

/// The commits that the project's repository had when the run's first command began.
#[derive(Debug, Default)]
pub(super) struct History {
    repository: Option<Repository>,
    /// The run, or the turn of a conversation, for which the commits were noted.
    run: Option<Weak<ToolContext>>,
}

/// A version of a file that only commits beyond the user's history have.
pub(super) struct NewVersion {
    pub(super) path: Utf8PathBuf,
    /// `None` for a removal. For a submodule, it is the name of the commit.
    pub(super) bytes: Option<Vec<u8>>,
    /// The version as git names it.
    pub(super) committed: CommittedFile,
}

impl History {
    /// The history that ends at these commits.
    pub(super) fn up_to(tips: Vec<String>, git: &Git, project: &Utf8Path) -> Self {
        let repository = Layout::of(project).ok().map(|layout| Repository {
            folder: git.folder(&layout.own),
            layout,
            tips,
        });
        Self {
            repository,
            run: None,
        }
    }

    /// All that the repository has now.
    pub(super) fn current(git: &Git, project: &Utf8Path) -> Self {
        let mut history = Self::up_to(Vec::new(), git, project);
        if let Some(repository) = &mut history.repository {
            repository.tips = repository.folder.tips();
        }
        history
    }

    pub(super) fn tips(&self) -> &[String] {
        self.repository
            .as_ref()
            .map_or(&[], |repository| &repository.tips)
    }

    /// Looks at the repository again, if the caller's run is a new one.
    pub(super) fn renew(&mut self, git: &Git, project: &Utf8Path, caller: &ToolContext) {
        let run = caller
            .run_context
            .as_ref()
            .map(Arc::downgrade)
            .unwrap_or_default();
        if !self.run.as_ref().is_some_and(|known| known.ptr_eq(&run)) {
            *self = Self::current(git, project);
            self.run = Some(run);
        }
    }

    /// The paths of those edits that git could have made from the user's history. All are absolute.
    pub(super) fn checkouts_among(
        &self,
        edits: &[&Edit],
        planted: &Planted,
        git: &Git,
    ) -> BTreeSet<Utf8PathBuf> {
        match &self.repository {
            Some(repository) => repository.checkouts_among(edits, planted, git),
            None => BTreeSet::new(),
        }
    }

    /// Whether a ref may have moved from `moment` on. It runs no program.
    pub(super) fn has_moved_since(&self, moment: SystemTime) -> bool {
        let Some(Repository { layout, .. }) = &self.repository else {
            return false;
        };
        let mut pending = vec![
            layout.own.join("HEAD"),
            layout.common.join("packed-refs"),
            layout.common.join("reftable"),
            layout.common.join("refs"),
        ];
        // Git replaces a ref's file, which changes the time of its folder.
        while let Some(path) = pending.pop() {
            let modified = path.metadata().and_then(|metadata| metadata.modified());
            if modified.is_ok_and(|time| time >= moment) {
                return true;
            }
            pending.extend(layout::subfolders(&path));
        }
        false
    }

    /// The commit beyond this history that brought `version`, and the refs that lead to it.
    pub(super) fn origin_of(&self, version: &NewVersion) -> Option<(String, Vec<String>)> {
        let Repository { folder, tips, .. } = self.repository.as_ref()?;
        let commit = folder.first_commit_with(&version.committed, &folder.tips(), tips);
        let commit = commit.ok().flatten()?;
        let refs = folder.refs_containing(&commit).unwrap_or_default();
        Some((commit, refs))
    }

    /// Each version of any file that the commits beyond this history have, by its absolute path.
    fn later_versions(&self) -> Vec<(Utf8PathBuf, CommittedFile)> {
        let Some(Repository {
            folder,
            layout,
            tips,
        }) = &self.repository
        else {
            return Vec::new();
        };
        let versions = folder.versions_of(&["."], &folder.tips(), tips);
        let distinct: BTreeSet<_> = versions.unwrap_or_default().into_iter().collect();
        distinct
            .into_iter()
            .map(|version| (layout.top.join(&version.path), version))
            .collect()
    }

    /// The new versions of submodules, and of control files. `places_for` lists those, given the paths
    /// that the commits beyond this history touch.
    pub(super) fn new_versions(
        &self,
        places_for: impl FnOnce(&[Utf8PathBuf]) -> Vec<Utf8PathBuf>,
    ) -> Vec<NewVersion> {
        let mut versions = self.later_versions();
        let Some(repository) = self.repository.as_ref().filter(|_| !versions.is_empty()) else {
            return Vec::new();
        };
        let paths: Vec<_> = versions.iter().map(|(path, _)| path.clone()).collect();
        let places = places_for(&paths);
        // A link above a place stands in for it.
        versions.retain(|(path, version)| {
            version.is_submodule() || places.iter().any(|place| overlap(place, path))
        });

        let names: Vec<_> = versions
            .iter()
            .map(|(_, version)| version.path.as_str())
            .collect();
        let users_versions =
            repository
                .folder
                .versions_of(&pathspecs(&names), &repository.tips, &[]);
        let users_versions: BTreeSet<_> = users_versions.unwrap_or_default().into_iter().collect();
        versions
            .into_iter()
            .filter(|(_, version)| !users_versions.contains(version))
            .filter_map(|(path, version)| read(&repository.folder, path, version))
            .collect()
    }
}

fn read(folder: &GitFolder, path: Utf8PathBuf, version: CommittedFile) -> Option<NewVersion> {
    let bytes = if version.is_removal() {
        None
    } else if version.is_submodule() {
        Some(version.object.clone().into_bytes())
    } else {
        Some(folder.read_blob(&version.object).ok()?)
    };
    Some(NewVersion {
        path,
        bytes,
        committed: version,
    })
}
