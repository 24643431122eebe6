//! How a copy is to be made.

use std::collections::BTreeMap;

use camino::Utf8PathBuf;
use depute_types::{Cancel, KeptChange, MergedFile};

/// The options for making a copy.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Recipe<'a> {
    /// Work from an earlier copy. It is merged into the new one, with markers where it conflicts,
    /// and counts among that copy's changes.
    pub work: Option<&'a KeptChange>,
    /// The same agent's earlier changes that are already in the project. Reverting them is no surprise.
    pub merged: BTreeMap<Utf8PathBuf, MergedFile>,
    /// The real paths of files and folders to leave out of the copy.
    pub withheld: &'a [Utf8PathBuf],
    /// Which mounts the copy's commands will have.
    pub mounts: Mounts,
    /// Cancels making the copy.
    pub cancel: Cancel,
}

/// The mounts that are available to the commands that run in a copy.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Mounts {
    /// No mounts. Commands see the copy at its own path, so it must have all that they need.
    #[default]
    None,
    /// Commands see the copy at the project's path, with the project's large folders mounted in it
    /// read-only.
    ReadOnly,
    /// Commands see the copy at the project's path, with the project's large folders mounted in it.
    /// A layer above each rebuilt folder takes what is written there.
    Layered,
}
