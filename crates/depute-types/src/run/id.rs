use std::{cmp::Ordering, fmt, sync::Arc};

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

    /// The id of the whole run that this agent or background command belongs to.
    #[must_use]
    pub fn root(&self) -> Self {
        match self.0.split_once('.') {
            Some((root, _)) => Self::new(root),
            None => self.clone(),
        }
    }

    /// What follows the run's id, such as `2.1`. It is `None` for the root of a run.
    pub fn path(&self) -> Option<&str> {
        Self::split(&self.0).1
    }

    /// How people see the agent that has this id and this `name`: `reviewer #2.1`, or the name alone for the root of a run.
    pub fn label(&self, name: &str) -> String {
        match self.path() {
            Some(path) => format!("{name} #{path}"),
            None => name.to_owned(),
        }
    }

    /// Whether this is `ancestor`, or the id of something beneath it.
    pub fn is_within(&self, ancestor: &Self) -> bool {
        self.0
            .strip_prefix(ancestor.as_str())
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    }

    /// Compares two ids of one run as a tree is read: a parent before its children, and those by their numbers.
    pub fn cmp_in_tree(&self, other: &Self) -> Ordering {
        let pairs = self.0.bytes().zip(other.0.bytes());
        let shared = pairs.take_while(|(own, others)| own == others).count();
        // The first part in which the ids differ decides, and a number with fewer digits is the smaller.
        let [own, others] = [self, other].map(|id| {
            let rest = &id.0.as_bytes()[shared..];
            let digits = rest.iter().take_while(|&&byte| byte != b'.').count();
            (digits, rest)
        });
        own.cmp(&others)
    }

    /// Splits what a person types, such as `ID` or `ID.2.1`, into the run and the [path](Self::path) of any agent.
    pub fn split(typed: &str) -> (&str, Option<&str>) {
        match typed.split_once('.') {
            Some((run, path)) => (run, Some(path)),
            None => (typed, None),
        }
    }

    /// The id of what lies at `path`, such as `2.1`, beneath this agent. A number may have leading zeros.
    #[must_use]
    pub fn join(&self, path: &str) -> Self {
        let mut id = self.clone();
        for part in path.split('.') {
            id = match part.parse() {
                Ok(number) => id.child(number),
                Err(_) => Self::new(&format!("{id}.{part}")),
            };
        }
        id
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
