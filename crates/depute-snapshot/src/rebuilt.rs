//! Recognises the folders that a tool can make again.

use std::{ffi::OsStr, path::Path};

use serde::{Deserialize, Serialize};

/// The kinds of folders that a tool can make again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Rebuilt {
    /// Installed packages, which take the network to get back.
    Dependencies,
    /// What a build or a test run leaves.
    Cache,
}

const BY_NAME: &[(&str, Rebuilt)] = &[
    ("node_modules", Rebuilt::Dependencies),
    ("bower_components", Rebuilt::Dependencies),
    (".pnpm-store", Rebuilt::Dependencies),
    (".venv", Rebuilt::Dependencies),
    (".tox", Rebuilt::Dependencies),
    (".nox", Rebuilt::Dependencies),
    ("__pycache__", Rebuilt::Cache),
    (".next", Rebuilt::Cache),
    (".nuxt", Rebuilt::Cache),
    (".svelte-kit", Rebuilt::Cache),
    (".parcel-cache", Rebuilt::Cache),
];

/// Entries that mark a folder as rebuilt.
///
/// An environment may be tagged as a cache too, so its own markers come first.
const BY_MARKER: &[(&str, Rebuilt)] = &[
    ("pyvenv.cfg", Rebuilt::Dependencies),
    ("conda-meta", Rebuilt::Dependencies),
    ("CACHEDIR.TAG", Rebuilt::Cache),
];

impl Rebuilt {
    /// Whether `path` is a folder that a tool can make again.
    pub fn is_at(path: &Path) -> bool {
        let has = |marker: &str| path.join(marker).exists();
        path.is_dir()
            && (path.file_name().and_then(Self::by_name).is_some()
                || Self::by_marker(has).is_some())
    }

    /// Recognises a folder by its name.
    pub(crate) fn by_name(name: &OsStr) -> Option<Self> {
        BY_NAME
            .iter()
            .find(|(known, _)| name == *known)
            .map(|(_, kind)| *kind)
    }

    /// Recognises a folder by its entries, given a function that says whether it `has` one of some name.
    pub(crate) fn by_marker(has: impl Fn(&str) -> bool) -> Option<Self> {
        BY_MARKER
            .iter()
            .find(|(marker, _)| has(marker))
            .map(|(_, kind)| *kind)
    }
}
