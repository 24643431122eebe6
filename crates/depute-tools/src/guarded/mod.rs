//! Control files: those that make programs run or steer agents.
//!
//! `places` lists them, and `survey` looks at them. A file tool or a merge needs a person to write one. A command is kept
//! from them by mounts where that stops no ordinary work, and `vigil` puts back whatever else it changes.

mod baseline;
mod git_settings;
mod history;
mod places;
mod planted;
mod put_back;
mod scripts;
mod survey;
mod tree;
mod tripwire;
mod vigil;

use std::{
    path::{Path, PathBuf},
    sync::OnceLock,
    time::SystemTime,
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_git::{Layout, layout};
use depute_sandbox::{OwnWrites, ScratchFolder, real_path};
use depute_types::{ToolContext, sync::Lock};

use self::{
    baseline::Baseline,
    places::{Finder, Places},
    survey::{Changed, Survey, Surveyor},
    tree::Detail,
};
pub(crate) use self::{tree::Incomplete, vigil::Vigil};
use crate::workspace::Workspace;

const OBJECTION: &str = "it writes a control file, which makes programs run or steers agents";
const MAX_WARNINGS: usize = 20;

#[derive(Debug, Default)]
pub(crate) struct Guarded {
    /// The control files that only the host knows, such as the folders of agents and skills.
    pub(crate) folders: Vec<Utf8PathBuf>,
    /// Where the versions that agents have committed are noted for later runs.
    pub(crate) planted: Option<Utf8PathBuf>,
    own_writes: OnceLock<(OwnWrites, Option<ScratchFolder>)>,
    surveyor: Surveyor,
    /// From the first command on.
    baseline: Lock<Option<Baseline>>,
    /// Held while a command's changes are judged, so that a person is asked about each only once.
    reviewing: tokio::sync::Mutex<()>,
    /// The repositories that the index names, and when that last changed.
    inner_repositories: Lock<(Option<SystemTime>, Vec<String>)>,
}

/// Whether `path` is in `folder`. Letter case is ignored, as macOS ignores it.
pub(crate) fn is_within(path: &Utf8Path, folder: impl AsRef<Path>) -> bool {
    Path::new(&path.as_str().to_lowercase()).starts_with(folder.as_ref().to_string_lossy().to_lowercase())
}

impl Guarded {
    pub(crate) fn share_own_writes(&self, own_writes: OwnWrites) {
        let _ = self.own_writes.set((own_writes, None));
    }

    /// Unless the host has shared a folder with other processes, it is one of this process alone.
    pub(crate) fn own_writes(&self) -> &OwnWrites {
        let own = || {
            let scratch = ScratchFolder::system_parent().and_then(|parent| ScratchFolder::new(&parent)).ok();
            let folder = scratch.as_ref().map_or_else(Utf8PathBuf::new, |it| it.path().join("own-writes"));
            (OwnWrites::new(folder), scratch)
        };
        &self.own_writes.get_or_init(own).0
    }
}

impl Workspace {
    fn finder(&self) -> Finder<'_> {
        Finder { project: self.sandbox.base(), environment: &self.environment }
    }

    /// The control files that a file tool, or a command that writes just the project and `writable`, could change.
    /// Without `writable`, it can write anywhere.
    fn control_files(&self, repositories: &[Layout], writable: Option<&[Utf8PathBuf]>) -> Places {
        let mut places = self.finder().of_git(repositories);
        let overlaps =
            |place: &Utf8Path, folder: &Utf8Path| place.starts_with(folder) || folder.starts_with(place);
        let in_reach = |place: &Utf8PathBuf| {
            overlaps(place, self.sandbox.base())
                || writable.is_none_or(|all| all.iter().any(|it| overlaps(place, it)))
        };
        places.all.extend(self.finder().of_other_tools().into_iter().filter(in_reach));
        // A folder of agents at home may hold a link into the project.
        places.all.extend(self.guarded.folders.iter().cloned());
        places
    }

    fn survey(&self, places: &[Utf8PathBuf], detail: Detail) -> Survey {
        self.guarded.surveyor.survey(places.iter().map(PathBuf::from), detail, &|_| true)
    }

    /// The control files that a file tool could write.
    fn written_by_tools(&self) -> Places {
        self.control_files(&layout::with_submodules(self.sandbox.base()), Some(&[]))
    }

    /// Why a person must approve a write at this real path: it is a control file, or that can't be ruled out.
    pub(crate) fn objection(&self, path: &Utf8Path) -> Option<String> {
        let survey = self.survey(&self.written_by_tools().all, Detail::Links);
        if survey.places().any(|place| is_within(path, place)) {
            return Some(OBJECTION.into());
        }
        survey.fault().map(|why| format!("it may write what a control file links to, since {why}"))
    }

    /// The same for an entry that may be a link, which above a control file would stand in for it.
    pub(crate) fn objection_to_entry(&self, path: &Utf8Path) -> Option<String> {
        let is_above = |place: &Utf8PathBuf| is_within(place, path) || is_within(&real_path(place), path);
        if self.written_by_tools().all.iter().any(is_above) {
            return Some(OBJECTION.into());
        }
        self.objection(path)
    }

    /// Whether this absolute path is one of the hooks or files of configuration of the project's repositories.
    pub(crate) fn steers_git(&self, path: &Utf8Path) -> bool {
        let places = self.finder().of_git(&self.repositories());
        places.all.iter().any(|place| path.starts_with(real_path(place)))
    }

    /// Every repository in which `git status` at the project's top would run git.
    fn repositories(&self) -> Vec<Layout> {
        let mut repositories = layout::with_submodules(self.sandbox.base());
        let Layout { top, own, .. } = repositories[0].clone();
        let changed = own.join("index").metadata().and_then(|index| index.modified()).ok();
        let mut inner = self.guarded.inner_repositories.lock();
        if inner.0 != changed {
            *inner = (changed, self.git().folder(&own).inner_repositories().unwrap_or_default());
        }
        let trees = inner.1.iter().map(|path| top.join(path)).filter(|tree| tree.join(".git").exists());
        repositories.extend(trees.map(|tree| layout::as_git_finds_it(&tree)));
        repositories
    }

    /// The control files that a command could write.
    fn written_by_commands(&self) -> Places {
        self.control_files(&self.repositories(), self.confinement.as_ref().map(|it| &it.write[..]))
    }

    /// Why a command's changes to control files could go unnoticed. In a copy, the merge is what is guarded.
    pub(crate) fn why_unchecked(&self) -> Option<Incomplete> {
        let survey =
            self.original.is_none().then(|| self.survey(&self.written_by_commands().all, Detail::Stamps))?;
        survey.fault().cloned()
    }

    /// Tells the user which control files have changed since a command began that nobody saw end.
    pub(crate) fn warn_of_changes_since(&self, started: SystemTime, context: &ToolContext) {
        let when = "since a command began that Depute did not see end";
        let survey = self.survey(&self.written_by_commands().all, Detail::Stamps);
        warn_of_fault(&survey, when, context);
        warn_of_changes(survey.changed_since(started), when, context);
    }
}

fn warn_of_fault(survey: &Survey, when: &str, context: &ToolContext) {
    if let Some(why) = survey.fault() {
        context.warn(format!("control files may have changed {when}, since {why}"));
    }
}

/// Tells the user which files changed `when`, and stay so.
fn warn_of_changes(changed: Changed, when: &str, context: &ToolContext) {
    // Each place has its own share, so that a flood hides little.
    for (place, files) in changed {
        let mut files = Vec::from_iter(files.into_iter().filter(|path| !is_sample(path)));
        files.sort();
        for path in files.iter().take(MAX_WARNINGS) {
            context
                .warn(format!("{} changed {when}; it steers git or agents, so look at it", path.display()));
        }
        if let Some(more @ 1..) = files.len().checked_sub(MAX_WARNINGS) {
            context
                .warn(format!("{more} more files changed in {} {when}; look at them all", place.display()));
        }
    }
}

/// Whether it is one of the hooks that `git init` writes, which never run.
fn is_sample(path: &Path) -> bool {
    path.extension().is_some_and(|it| it == "sample") && path.parent().is_some_and(|it| it.ends_with("hooks"))
}
