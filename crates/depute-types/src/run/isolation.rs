use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

use crate::KeptRef;

/// What came of the changes that an agent made in a private copy of the project.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Isolation {
    /// Where they are now.
    pub state: IsolationState,
    /// The files that the project has changed in another way.
    pub conflicts: Vec<Utf8PathBuf>,
    /// Why they are kept, unless that was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// All the files that it changed.
    #[serde(skip)]
    pub files: BTreeSet<Utf8PathBuf>,
    /// The branches and commits that it made, and that are not in the project.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub commits: Vec<KeptRef>,
    /// For each text among the conflicts, the lines that collide, between markers. They are not recorded.
    #[serde(skip)]
    pub hunks: BTreeMap<Utf8PathBuf, String>,
    /// A sentence for each thing in its copy that could not be kept. They are recorded only as warnings.
    #[serde(skip)]
    pub losses: Vec<String>,
}

/// Where an isolated agent's changes are.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum IsolationState {
    /// In the project.
    Applied,
    /// Only in the record, since they conflict with the project.
    Conflict,
    /// Only in the record, for any other reason.
    Kept,
    /// There are none.
    Unchanged,
    /// They were applied and then undone, and can be applied again.
    Undone,
}

impl fmt::Display for IsolationState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Isolation {
    /// The suffix of the file that holds the agent's version of a conflicting binary file or link, when markers are asked for.
    pub const THEIRS: &str = ".theirs";

    /// The outcome of a change to these files, without conflicts.
    pub fn new(state: IsolationState, files: impl IntoIterator<Item = Utf8PathBuf>) -> Self {
        Self {
            state,
            conflicts: Vec::new(),
            reason: None,
            files: files.into_iter().collect(),
            commits: Vec::new(),
            hunks: BTreeMap::new(),
            losses: Vec::new(),
        }
    }

    /// Whether there is a change that has yet to be applied.
    pub fn is_waiting(&self) -> bool {
        matches!(self.state, IsolationState::Conflict | IsolationState::Kept)
    }

    /// Whether `apply` has a change to take.
    pub fn can_be_applied(&self) -> bool {
        self.is_waiting() || self.state == IsolationState::Undone
    }

    /// Whether a change that was meant to be merged is not.
    pub fn has_failed(&self) -> bool {
        self.state == IsolationState::Conflict || (self.is_waiting() && self.reason.is_some())
    }
}
