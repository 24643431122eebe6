use std::collections::BTreeSet;

use camino::Utf8PathBuf;

use crate::{PatternList, ToolSet};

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
    /// What decides some calls.
    #[doc(hidden)]
    pub patterns: Vec<PatternList>,
    /// The tools that only those patterns keep out of `unasked`.
    #[doc(hidden)]
    pub patterned: BTreeSet<String>,
}
