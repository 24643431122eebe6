//! Finds a workspace's control files, and says which writes need a person.

use std::{
    path::{Path, PathBuf},
    time::SystemTime,
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_git::{Layout, layout};
use depute_sandbox::real_path;
use depute_types::ToolContext;

use super::{
    places::{Finder, Places},
    survey::Survey,
    tree::{Detail, Incomplete},
    warnings::{SINCE_A_KILL, warn_of_changes, warn_of_fault},
};
use crate::workspace::Workspace;

const OBJECTION: &str = "it writes a control file, which makes programs run or steers agents";

/// Whether `path` is in `folder`. Letter case is ignored, as macOS ignores it.
pub(crate) fn is_within(path: &Utf8Path, folder: impl AsRef<Path>) -> bool {
    Path::new(&path.as_str().to_lowercase())
        .starts_with(folder.as_ref().to_string_lossy().to_lowercase())
}

impl Workspace {
    pub(super) fn finder(&self) -> Finder<'_> {
        Finder {
            project: self.sandbox.base(),
            environment: &self.environment,
        }
    }

    /// The control files that a file tool, or a command that writes just the project and `writable`, could change.
    /// Without `writable`, it can write anywhere.
    fn control_files(&self, repositories: &[Layout], writable: Option<&[Utf8PathBuf]>) -> Places {
        let mut places = self.finder().of_git(repositories);
        let overlaps = |place: &Utf8Path, folder: &Utf8Path| {
            place.starts_with(folder) || folder.starts_with(place)
        };
        let in_reach = |place: &Utf8PathBuf| {
            overlaps(place, self.sandbox.base())
                || writable.is_none_or(|all| all.iter().any(|it| overlaps(place, it)))
        };
        places
            .all
            .extend(self.finder().of_other_tools().into_iter().filter(in_reach));
        // A folder of agents at home may hold a link into the project.
        places.all.extend(self.guarded.folders.iter().cloned());
        places
    }

    pub(super) fn survey(&self, places: &[Utf8PathBuf], detail: Detail) -> Survey {
        self.guarded
            .surveyor
            .survey(places.iter().map(PathBuf::from), detail, &|_| true)
    }

    /// The control files that a file tool could change by writing `path`.
    fn written_by_tools(&self, path: &Utf8Path) -> Places {
        let project = self.sandbox.base();
        let mut places = self.control_files(&layout::with_submodules(project), Some(&[]));
        places.add_nested(self.nested_places_along(path.strip_prefix(project)));
        places
    }

    /// Why a person must approve a write at this real path: it is a control file, or that can't be ruled out.
    pub(crate) fn objection(&self, path: &Utf8Path) -> Option<String> {
        self.objection_among(&self.written_by_tools(path), path)
    }

    fn objection_among(&self, places: &Places, path: &Utf8Path) -> Option<String> {
        let survey = self.survey(&places.all, Detail::Links);
        if survey.places().any(|place| is_within(path, place)) {
            return Some(OBJECTION.into());
        }
        survey
            .fault()
            .map(|why| format!("it may write what a control file links to, since {why}"))
    }

    /// The same for an entry that may be a link, which above a control file would stand in for it.
    pub(crate) fn objection_to_entry(&self, path: &Utf8Path) -> Option<String> {
        let is_above =
            |place: &Utf8PathBuf| is_within(place, path) || is_within(&real_path(place), path);
        let places = self.written_by_tools(path);
        if places.all.iter().any(is_above) {
            return Some(OBJECTION.into());
        }
        self.objection_among(&places, path)
    }

    /// Whether this absolute path is one of the hooks or files of configuration of the project's repositories.
    pub(crate) fn steers_git(&self, path: &Utf8Path) -> bool {
        let places = self.finder().of_git(&self.repositories());
        places
            .all
            .iter()
            .any(|place| path.starts_with(real_path(place)))
    }

    /// Every repository in which `git status` at the project's top would run git.
    pub(super) fn repositories(&self) -> Vec<Layout> {
        let mut repositories = layout::with_submodules(self.sandbox.base());
        let Layout { top, own, .. } = repositories[0].clone();
        let changed = own
            .join("index")
            .metadata()
            .and_then(|index| index.modified())
            .ok();
        let mut inner = self.guarded.inner_repositories.lock();
        if inner.0 != changed {
            *inner = (
                changed,
                self.git()
                    .folder(&own)
                    .inner_repositories()
                    .unwrap_or_default(),
            );
        }
        let trees = inner
            .1
            .iter()
            .map(|path| top.join(path))
            .filter(|tree| tree.join(".git").exists());
        repositories.extend(trees.map(|tree| layout::as_git_finds_it(&tree)));
        repositories
    }

    /// The control files that a command could write.
    pub(super) fn written_by_commands(&self) -> Places {
        let repositories = self.repositories();
        let mut places = self.control_files(
            &repositories,
            self.confinement.as_ref().map(|it| &it.write[..]),
        );
        let inner = self.guarded.inner_repositories.lock();
        let trees = inner.1.iter().map(|path| repositories[0].top.join(path));
        places.absent_submodules = trees.filter(|tree| !tree.join(".git").exists()).collect();
        places
    }

    /// Why a command's changes to control files could go unnoticed. In a copy, the merge is what is guarded.
    pub(crate) fn why_unchecked(&self) -> Option<Incomplete> {
        let survey = self
            .original
            .is_none()
            .then(|| self.survey(&self.written_by_commands().all, Detail::Stamps))?;
        survey.fault().cloned()
    }

    /// Tells the user which control files have changed since a command began that nobody saw end.
    pub(crate) fn warn_of_changes_since(&self, started: SystemTime, context: &ToolContext) {
        // With a stored baseline, `put_back_after_kill` has told them more exactly.
        if self.guarded.baselines.is_some() {
            return;
        }
        let survey = self.survey(&self.written_by_commands().all, Detail::Stamps);
        warn_of_fault(&survey, SINCE_A_KILL, context);
        warn_of_changes(survey.changed_since(started), SINCE_A_KILL, context);
    }
}
