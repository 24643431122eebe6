//! The files that steer agents and git: agents, skills, hooks and git's configuration.

use std::{
    collections::{BTreeMap, BTreeSet},
    os::unix::fs::MetadataExt,
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_sandbox::{Location, real_path};

use crate::Workspace;

const MAX_FILES: usize = 50_000;

/// The real path of everything in some folders, links followed, and when each file last changed.
pub(crate) struct Survey(BTreeMap<Utf8PathBuf, Option<(i64, i64, u64)>>);

impl Survey {
    fn of(folders: impl Iterator<Item = Utf8PathBuf>) -> Self {
        let (mut found, mut pending) =
            (BTreeMap::new(), Vec::from_iter(folders.map(|folder| real_path(&folder))));
        while let Some(path) = pending.pop().filter(|_| found.len() < MAX_FILES) {
            let metadata = path.metadata().ok();
            let stamp =
                metadata.as_ref().filter(|it| !it.is_dir()).map(|it| (it.ctime(), it.ctime_nsec(), it.len()));
            if found.insert(path.clone(), stamp).is_none() && metadata.is_some_and(|it| it.is_dir()) {
                pending.extend(path.read_dir_utf8().into_iter().flatten().flatten().map(|entry| {
                    if entry.file_type().is_ok_and(|kind| kind.is_symlink()) {
                        real_path(entry.path())
                    } else {
                        entry.into_path()
                    }
                }));
            }
        }
        Self(found)
    }

    /// The files that were made, changed or removed since.
    pub(crate) fn changed<'a>(&'a self, now: &'a Self) -> BTreeSet<&'a Utf8Path> {
        let stamp = |survey: &Self, path| survey.0.get::<Utf8Path>(path).copied().flatten();
        self.0
            .keys()
            .chain(now.0.keys())
            .map(Utf8PathBuf::as_path)
            .filter(|path| stamp(self, path) != stamp(now, path))
            .collect()
    }
}

/// Whether `path` is in `folder`. Letter case is ignored, as macOS ignores it.
pub(crate) fn is_within(path: &Utf8Path, folder: &Utf8Path) -> bool {
    Utf8Path::new(&path.as_str().to_lowercase()).starts_with(folder.as_str().to_lowercase())
}

impl Workspace {
    /// Whether a write lands in a guarded folder, or in what a link in one leads to.
    pub(crate) fn is_guarded(&self, location: &Location) -> bool {
        Survey::of(self.guarded.iter().cloned()).0.keys().any(|place| is_within(location.path(), place))
    }

    /// What a command could change unasked, since the system can't close part of a writable project.
    pub(crate) fn survey(&self) -> Survey {
        let base = self.sandbox.base();
        let in_project = self.guarded.iter().filter(|folder| folder.starts_with(base)).cloned();
        Survey::of(in_project.chain([".git/hooks", ".git/config"].map(|path| base.join(path))))
    }
}
