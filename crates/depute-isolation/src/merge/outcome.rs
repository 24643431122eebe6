//! The result of merging one agent's change.

use std::collections::BTreeMap;

use camino::Utf8PathBuf;
use depute_types::{Edit, Isolation, IsolationState};

use super::file::Conflict;

/// What became of one agent's change.
pub(crate) struct Outcome {
    pub(crate) report: Isolation,
    /// The kind of each conflict that the report's `hunks` describe in words.
    pub(crate) conflicts: BTreeMap<Utf8PathBuf, Conflict>,
}

impl Outcome {
    pub(super) fn pending(edits: &[Edit]) -> Self {
        let paths = edits.iter().map(|edit| edit.path.clone());
        Self {
            report: Isolation::new(IsolationState::Kept, paths),
            conflicts: BTreeMap::new(),
        }
    }

    pub(super) fn add_conflict(&mut self, path: &Utf8PathBuf, conflict: Conflict) {
        self.report.conflicts.push(path.clone());
        self.report
            .hunks
            .insert(path.clone(), conflict.description().into());
        self.conflicts.insert(path.clone(), conflict);
    }
}
