//! The files that git tracks. No ignore rule applies to those.

use std::{sync::Arc, time::SystemTime};

use camino::{Utf8Path, Utf8PathBuf};
use depute_git::{Git, Layout};
use parking_lot::Mutex;

/// Keeps the latest list with the time of its index, so that git is asked only when that has changed.
#[derive(Debug, Default)]
pub(crate) struct TrackedFiles(Mutex<(Option<SystemTime>, Arc<[Utf8PathBuf]>)>);

impl TrackedFiles {
    /// The absolute path of each file that the project's repository tracks. It blocks.
    pub(crate) fn list(&self, project: &Utf8Path, git: impl FnOnce() -> Git) -> Arc<[Utf8PathBuf]> {
        let Ok(Layout { top, own, .. }) = Layout::of(project) else {
            return Arc::default();
        };
        let index = own.join("index").metadata();
        let modified = index.and_then(|index| index.modified()).ok();
        let mut cached = self.0.lock();
        if cached.0 != modified {
            let paths = git().folder(own).tracked_paths().unwrap_or_default();
            let paths = paths.iter().filter_map(|path| str::from_utf8(path).ok());
            *cached = (modified, paths.map(|path| top.join(path)).collect());
        }
        cached.1.clone()
    }
}
