//! What git's index says about where control files are.

use std::{sync::Arc, time::SystemTime};

use camino::{Utf8Path, Utf8PathBuf};
use depute_git::{Git, Layout};
use parking_lot::Mutex;

use super::places::NestedPlace;

const SETTINGS_EXTENSIONS: [&str; 3] = [".json", ".jsonc", ".toml"];

#[derive(Debug, Default)]
pub(super) struct IndexSummary {
    /// When the index was written.
    modified: Option<SystemTime>,
    /// The working trees of submodules and other inner repositories.
    pub(super) inner_trees: Vec<Utf8PathBuf>,
    /// The subfolders' settings that can name scripts.
    pub(super) nested_settings: Vec<NestedPlace>,
}

/// Keeps the latest summary, so that git is asked only when the index has changed.
#[derive(Debug, Default)]
pub(super) struct IndexCache(Mutex<Arc<IndexSummary>>);

impl IndexCache {
    pub(super) fn summary(
        &self,
        project: &Utf8Path,
        git: impl FnOnce() -> Git,
    ) -> Arc<IndexSummary> {
        let Ok(Layout { top, own, .. }) = Layout::of(project) else {
            return Arc::default();
        };
        let index = own.join("index").metadata();
        let modified = index.and_then(|index| index.modified()).ok();
        let mut cached = self.0.lock();
        if cached.modified == modified {
            return cached.clone();
        }

        let mut summary = IndexSummary {
            modified,
            ..IndexSummary::default()
        };
        for file in git().folder(&own).staged_files().unwrap_or_default() {
            if file.is_submodule() {
                summary.inner_trees.push(top.join(&file.path));
            } else if SETTINGS_EXTENSIONS
                .iter()
                .any(|extension| file.path.ends_with(extension))
            {
                let settings = NestedPlace::of_settings(&top.join(&file.path), project);
                summary.nested_settings.extend(settings);
            }
        }
        *cached = Arc::new(summary);
        cached.clone()
    }
}
