//! The files that steer agents and git: agents, skills, hooks and git's configuration.

mod survey;
mod tree;
mod tripwire;

use std::path::Path;

use camino::{Utf8Path, Utf8PathBuf};
use depute_git::layout as git;
use depute_types::ToolContext;

pub(crate) use self::{survey::Survey, tree::Incomplete};
use self::{
    survey::{Changed, Surveyor},
    tree::Detail,
};

const OBJECTION: &str = "it writes in an agents or skills folder, or in a file of rules";
const MAX_WARNINGS: usize = 20;

#[derive(Debug, Default)]
pub(crate) struct Guarded {
    pub(crate) folders: Vec<Utf8PathBuf>,
    /// Whether the project is a private copy. Its git folders never return to the user, so they need no guard.
    pub(crate) is_copy: bool,
    surveyor: Surveyor,
}

/// Whether `path` is in `folder`. Letter case is ignored, as macOS ignores it.
pub(crate) fn is_within(path: &Utf8Path, folder: impl AsRef<Path>) -> bool {
    Path::new(&path.as_str().to_lowercase()).starts_with(folder.as_ref().to_string_lossy().to_lowercase())
}

impl Guarded {
    /// Why a person must approve a write at this real path: it lands in a guarded folder, or in what a link in
    /// one leads to, or that can't be ruled out.
    pub(crate) fn objection(&self, path: &Utf8Path) -> Option<String> {
        let is_guarded =
            match self.folders.iter().any(|folder| is_within(path, depute_sandbox::real_path(folder))) {
                true => Ok(true),
                false => (self.surveyor.survey(self.folders.iter().cloned(), Detail::Links))
                    .map(|survey| survey.places().any(|place| is_within(path, place))),
            };
        match is_guarded {
            Ok(is_guarded) => is_guarded.then(|| OBJECTION.into()),
            Err(why) => Some(format!("it may write what an agents or skills folder links to, since {why}")),
        }
    }

    /// The same for an entry that may be a link, which above a guarded folder would stand in for it.
    pub(crate) fn objection_to_entry(&self, project: &Utf8Path, path: &Utf8Path) -> Option<String> {
        // A command may have written it.
        let is_hook =
            |place: &Utf8PathBuf| is_within(path, depute_sandbox::real_path(place)) || is_within(place, path);
        if git::steering(project).iter().any(is_hook) {
            return Some("it changes git's hooks or configuration".into());
        }
        let is_above = |folder: &Utf8PathBuf| {
            is_within(folder, path) || is_within(&depute_sandbox::real_path(folder), path)
        };
        self.folders.iter().any(is_above).then(|| OBJECTION.into()).or_else(|| self.objection(path))
    }

    /// What a command could change unasked in the folders that it can write, since the system can't close part
    /// of one. Without `writable`, it can write anywhere.
    pub(crate) fn survey(
        &self,
        project: &Utf8Path,
        writable: Option<&[Utf8PathBuf]>,
    ) -> Result<Survey, Incomplete> {
        let in_reach = |folder: &&Utf8PathBuf| {
            let overlaps = |it: &Utf8Path| folder.starts_with(it) || it.starts_with(folder);
            overlaps(project) || writable.is_none_or(|all| all.iter().any(|it| overlaps(it)))
        };
        let is_private = |place: &Utf8PathBuf| self.is_copy && place.iter().any(|name| name == ".git");
        let of_git = git::steering(project).into_iter().filter(|place| !is_private(place));
        let places = self.folders.iter().filter(in_reach).cloned().chain(of_git);
        self.surveyor.survey(places, Detail::Stamps)
    }
}

/// Tells the user which files changed `when`, or that this isn't known.
pub(crate) fn warn(changed: Result<Changed, Incomplete>, when: &str, context: &ToolContext) {
    let places = match changed {
        Ok(places) => places,
        Err(why) => {
            return context.warn(format!("hooks, agents or skills may have changed {when}, since {why}"));
        }
    };
    // Each place has its own share, and git's samples come last, so that a flood hides little.
    for (place, files) in places {
        let mut files = Vec::from_iter(files);
        files.sort_by_key(|path| path.extension().is_some_and(|extension| extension == "sample"));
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
