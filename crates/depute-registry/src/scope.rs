//! Whom an agent or a skill serves.

use std::fmt;

use serde::Serialize;

/// Whom an agent or a skill serves, in order of precedence.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Scope {
    /// One project.
    Project,
    /// Every project of this user.
    Global,
    /// Everyone, since it comes with Depute.
    Builtin,
}

impl Scope {
    /// Every scope, in order of precedence.
    pub const ALL: &[Self] = &[Self::Project, Self::Global, Self::Builtin];
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
