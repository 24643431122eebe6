//! The user's history: the commits that the repository had before agents worked in it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Weak},
    time::SystemTime,
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_git::{CommittedFile, Git, GitFolder, Layout, layout};
use depute_types::{Edit, ToolContext};

use super::{checkouts, listing::overlap, planted::Planted, tree::Detail};
use crate::workspace::Workspace;

/// More files than this are asked for by their top folders.
const MAX_PATHS: usize = 200;

/// The commits that the project's repository had when the run's first command began.
#[derive(Debug, Default)]
pub(super) struct History {
    repository: Option<Repository>,
    /// The run, or the turn of a conversation, for which the commits were noted.
    run: Option<Weak<ToolContext>>,
}

/// One repository, and the user's part of its history.
#[derive(Debug)]
pub(super) struct Repository {
    pub(super) folder: GitFolder,
    layout: Layout,
    /// The commits at which the user's history ends.
    pub(super) tips: Vec<String>,
}

/// A version of a file that only commits beyond the user's history have.
pub(super) struct NewVersion {
    pub(super) path: Utf8PathBuf,
    /// `None` for a removal. For a submodule, it is the name of the commit.
    pub(super) bytes: Option<Vec<u8>>,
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
    fn current(git: &Git, project: &Utf8Path) -> Self {
        let mut history = Self::up_to(Vec::new(), git, project);
        if let Some(repository) = &mut history.repository {
            repository.tips = repository.folder.tips();
        }
        history
    }

    pub(super) fn tips(&self) -> &[String] {
        self.repository.as_ref().map_or(&[], |it| &it.tips)
    }

    /// Looks at the repository again, if the caller's run is a new one.
    pub(super) fn renew(&mut self, workspace: &Workspace, caller: &ToolContext) {
        let run = caller
            .whole_run
            .as_ref()
            .map(Arc::downgrade)
            .unwrap_or_default();
        if !self.run.as_ref().is_some_and(|known| known.ptr_eq(&run)) {
            *self = Self::current(&workspace.git(), workspace.sandbox.base());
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
        workspace: &Workspace,
        places_for: impl FnOnce(&[Utf8PathBuf]) -> Vec<Utf8PathBuf>,
    ) -> Vec<NewVersion> {
        let mut versions = self.later_versions();
        let Some(repository) = self.repository.as_ref().filter(|_| !versions.is_empty()) else {
            return Vec::new();
        };
        let paths: Vec<_> = versions.iter().map(|(path, _)| path.clone()).collect();
        let mut places = places_for(&paths);
        let nested = workspace.nested_places_along(&paths);
        places.extend(nested.iter().map(|place| place.path()));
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
            .filter_map(|(path, version)| repository.read(path, version))
            .collect()
    }
}

impl Repository {
    /// The path from the top, of a file that this repository can track.
    pub(super) fn name_of<'a>(&self, path: &'a Utf8Path) -> Option<&'a str> {
        let inside = path.strip_prefix(&self.layout.top).ok()?;
        inside
            .iter()
            .all(|part| part != ".git")
            .then_some(inside.as_str())
    }

    fn read(&self, path: Utf8PathBuf, version: CommittedFile) -> Option<NewVersion> {
        let bytes = if version.is_removal() {
            None
        } else if version.is_submodule() {
            Some(version.object.into_bytes())
        } else {
            Some(self.folder.read_blob(&version.object).ok()?)
        };
        Some(NewVersion { path, bytes })
    }

    fn checkouts_among(
        &self,
        edits: &[&Edit],
        planted: &Planted,
        git: &Git,
    ) -> BTreeSet<Utf8PathBuf> {
        // What git can't answer for is put back, and kept.
        let mut found = checkouts::among(edits, self, planted).unwrap_or_default();
        let mut by_inner_tree = BTreeMap::<_, Vec<&Edit>>::new();
        for edit in edits {
            if let Some(tree) = self.inner_tree_above(&edit.path) {
                by_inner_tree.entry(tree).or_default().push(edit);
            }
        }
        for (tree, edits) in by_inner_tree {
            if let Some(submodule) = self.submodule(tree, planted, git) {
                found.extend(submodule.checkouts_among(&edits, planted, git));
            }
        }
        found
    }

    /// The outermost working tree within this one that holds `path`.
    fn inner_tree_above<'a>(&self, path: &'a Utf8Path) -> Option<&'a Utf8Path> {
        let top = &self.layout.top;
        path.ancestors()
            .skip(1)
            .take_while(|folder| folder.starts_with(top) && folder != top)
            .filter(|folder| folder.join(".git").exists())
            .last()
    }

    /// The submodule at `tree`. The user's history there ends at the commits that their history
    /// here names. Its own refs prove nothing, since an agent may have made the whole repository.
    fn submodule(&self, tree: &Utf8Path, planted: &Planted, git: &Git) -> Option<Self> {
        let name = self.name_of(tree)?;
        let versions = self.folder.versions_of(&[name], &self.tips, &[]).ok()?;
        let tips = versions
            .into_iter()
            .filter(|version| version.is_submodule() && version.path == name)
            .map(|version| version.object)
            .filter(|commit| !planted.has_version(tree, Some(commit.as_bytes())))
            .collect();
        let layout = layout::as_git_finds_it(tree);
        Some(Self {
            folder: git.folder(&layout.own),
            layout,
            tips,
        })
    }
}

impl Workspace {
    /// Runs `import`, which brings an agent's commits into the repository, and notes what they do
    /// to control files. A later run would otherwise take them for the user's history.
    pub(crate) fn importing_commits<T>(&self, import: impl FnOnce() -> T) -> T {
        let history = History::current(&self.git(), self.sandbox.base());
        let outcome = import();
        let places_for = |paths: &[Utf8PathBuf]| {
            let survey = self.survey(&self.places_for_writes(paths), Detail::Links);
            survey.utf8_places().map(Into::into).collect()
        };
        let mut planted = Planted::load(self.guarded.planted.as_deref());
        for version in history.new_versions(self, places_for) {
            planted.add_version(&version.path, version.bytes.as_deref());
        }
        outcome
    }
}

/// Paths that cover these files, and are few enough for a command line.
pub(super) fn pathspecs<'a>(files: &[&'a str]) -> Vec<&'a str> {
    let mut paths: BTreeSet<&str> = files.iter().copied().collect();
    if paths.len() > MAX_PATHS {
        paths = paths
            .iter()
            .filter_map(|path| path.split('/').next())
            .collect();
    }
    paths.into_iter().collect()
}
