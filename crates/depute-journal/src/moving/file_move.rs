//! The move of one file from one version to another.

use camino::Utf8Path;

use crate::{
    changes::Changes,
    format::StoredEdit,
    state::{State, Version},
};

/// The change of one file from its current state to another of its versions.
pub(crate) struct Move<'a> {
    pub(crate) path: &'a Utf8Path,
    /// The file's recorded changes, which supply the bytes.
    pub(crate) changes: &'a Changes,
    pub(crate) from: State,
    pub(crate) to: State,
}

impl Move<'_> {
    pub(crate) fn to_stored(&self) -> StoredEdit {
        let from = self.from.clone().map(Version::into_stored);
        let to = self.to.clone().map(Version::into_stored);
        StoredEdit::new(self.path.into(), from, to)
    }

    pub(super) fn is_removal(&self) -> bool {
        self.to.is_none()
    }
}
