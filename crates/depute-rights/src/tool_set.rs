//! Sets of tool names.

use std::collections::BTreeSet;

use depute_text::wildcard_matches;
use serde::{Deserialize, Serialize};

use crate::server_names::{self, ServerTool};

/// A set of tool names that makes sense without knowing which tools exist. The default has every tool.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolSet(Members);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged, deny_unknown_fields)]
enum Members {
    Only(BTreeSet<String>),
    AllBut {
        #[serde(rename = "all_but")]
        names: BTreeSet<String>,
        /// Normalized names, in which `*` stands for any text.
        #[serde(
            rename = "nor_like",
            default,
            skip_serializing_if = "BTreeSet::is_empty"
        )]
        patterns: BTreeSet<String>,
    },
}

fn normalize(name: &str) -> String {
    name.to_lowercase().replace('-', "_")
}

impl ToolSet {
    /// The set of exactly these tools.
    pub fn only(names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self(Members::Only(names.into_iter().map(Into::into).collect()))
    }

    /// The set of every tool except these.
    pub fn all_but(names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self(Members::AllBut {
            names: names.into_iter().map(Into::into).collect(),
            patterns: BTreeSet::new(),
        })
    }

    /// The set of every tool that doesn't match `pattern`, in which `*` stands for any text. Letter case
    /// is ignored, and `-` equals `_`.
    pub fn all_but_like(pattern: &str) -> Self {
        Self(Members::AllBut {
            names: BTreeSet::new(),
            patterns: [normalize(pattern)].into(),
        })
    }

    /// Whether the set has the tool `name`.
    pub fn contains(&self, name: &str) -> bool {
        match &self.0 {
            Members::Only(names) => names.contains(name),
            Members::AllBut { names, patterns } => {
                !names.contains(name)
                    && !patterns
                        .iter()
                        .any(|pattern| wildcard_matches(pattern, &normalize(name)))
            }
        }
    }

    /// Keeps only the tools that `other` has too. There is no way to widen a set.
    pub fn narrow(&mut self, other: &Self) {
        match (&mut self.0, &other.0) {
            (Members::Only(names), _) => names.retain(|name| other.contains(name)),
            (_, Members::Only(names)) => {
                *self = Self::only(names.iter().filter(|name| self.contains(name)));
            }
            (
                Members::AllBut { names, patterns },
                Members::AllBut {
                    names: other_names,
                    patterns: other_patterns,
                },
            ) => {
                names.extend(other_names.iter().cloned());
                patterns.extend(other_patterns.iter().cloned());
            }
        }
    }

    /// Whether the set has this tool of an MCP server, in any dialect's spelling.
    pub(crate) fn contains_server_tool(&self, tool: ServerTool<'_>) -> bool {
        match &self.0 {
            Members::Only(names) => names.iter().any(|name| server_names::allows(name, tool)),
            Members::AllBut { names, patterns } => !names
                .iter()
                .chain(patterns)
                .any(|name| server_names::denies(name, tool)),
        }
    }

    /// Whether the set may have at least one tool of this MCP server.
    pub(crate) fn may_contain_tools_of(&self, server: &str) -> bool {
        match &self.0 {
            Members::Only(names) => names
                .iter()
                .any(|name| server_names::names_server(name, server)),
            Members::AllBut { .. } => self.contains_server_tool(ServerTool::Any { server }),
        }
    }

    /// The names in the set, if it lists its members and not its exceptions.
    pub(crate) fn as_list(&self) -> Option<&BTreeSet<String>> {
        match &self.0 {
            Members::Only(names) => Some(names),
            Members::AllBut { .. } => None,
        }
    }

    /// Adds a name to a set that lists its members, and leaves any other set alone.
    pub(crate) fn add_to_list(&mut self, name: &str) {
        if let Members::Only(names) = &mut self.0 {
            names.insert(name.into());
        }
    }
}

impl Default for ToolSet {
    fn default() -> Self {
        Self(Members::AllBut {
            names: BTreeSet::new(),
            patterns: BTreeSet::new(),
        })
    }
}
