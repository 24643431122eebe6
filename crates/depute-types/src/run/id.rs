use std::{fmt, sync::Arc};

use serde::{Deserialize, Serialize};

/// Names one agent's run. A child's id is its parent's, a dot and a number.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct RunId(Arc<str>);

impl RunId {
    /// An id with this text.
    pub fn new(text: &str) -> Self {
        Self(text.into())
    }

    /// The id of this run's child.
    #[must_use]
    pub fn child(&self, number: usize) -> Self {
        Self::new(&format!("{self}.{number}"))
    }

    /// The parent's id and this child's number, unless it is the root of a run.
    pub fn lineage(&self) -> Option<(Self, usize)> {
        let (parent, number) = self.0.rsplit_once('.')?;
        Some((Self::new(parent), number.parse().ok()?))
    }

    /// What a person types, `ID` or `ID.2`, as the run and the number of any child.
    pub fn split(typed: &str) -> (&str, Option<&str>) {
        typed
            .split_once('.')
            .map_or((typed, None), |(run, number)| (run, Some(number)))
    }

    /// Its text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
