//! Which source wins when several define one name.

use crate::Scope;

/// A group of folders. An earlier tier wins whatever the scope, so support for another tool can be added
/// in a new tier without changing which agent any name means.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Tier {
    Native,
    Imported,
    ImportedLater,
    Plugin,
}

/// The precedence of a source. The lesser rank wins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Rank {
    pub(crate) tier: Tier,
    pub(crate) scope: Scope,
}

impl Rank {
    pub(crate) fn native(scope: Scope) -> Self {
        Self {
            tier: Tier::Native,
            scope,
        }
    }
}
