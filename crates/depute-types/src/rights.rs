use std::collections::BTreeSet;

use camino::Utf8PathBuf;

/// A set of tool names that makes sense without knowing which tools exist.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ToolSet {
    names: BTreeSet<String>,
    /// Whether `names` are the members, or the only ones that aren't.
    inclusive: bool,
}

impl ToolSet {
    /// Just these.
    pub fn only(names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { names: names.into_iter().map(Into::into).collect(), inclusive: true }
    }

    /// Every tool but these.
    pub fn all_but(names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { inclusive: false, ..Self::only(names) }
    }

    /// Whether `name` is a member.
    pub fn contains(&self, name: &str) -> bool {
        self.names.contains(name) == self.inclusive
    }

    /// Keeps only what `other` has too. There is no way to widen a set.
    pub fn narrow(&mut self, other: &Self) {
        let inclusive = self.inclusive || other.inclusive;
        let in_both = |name: &&String| self.contains(name) && other.contains(name);
        let names =
            self.names.union(&other.names).filter(|name| in_both(name) == inclusive).cloned().collect();
        *self = Self { names, inclusive };
    }
}

/// Every tool.
impl Default for ToolSet {
    fn default() -> Self {
        Self { names: BTreeSet::new(), inclusive: false }
    }
}

/// What an agent's author lets it do. The default restricts nothing.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rights {
    /// The tools that it may have.
    pub allowed: ToolSet,
    /// The tools that the author doesn't want asked for on every call.
    pub unasked: ToolSet,
    /// The names in its tool list, if it has one, for telling `[]` from a list of unknown tools.
    pub listed: BTreeSet<String>,
    /// Whether it is kept from every tool that writes or executes.
    pub read_only: bool,
    /// The only folders, relative to the project, that it may write.
    pub write_paths: Option<Vec<Utf8PathBuf>>,
}
