use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::servers;
use depute_text::wildcard_matches;

/// A set of tool names that makes sense without knowing which tools exist.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolSet(Members);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged, deny_unknown_fields)]
enum Members {
    Only(BTreeSet<String>),
    AllBut {
        all_but: BTreeSet<String>,
        /// Folded patterns.
        #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
        nor_like: BTreeSet<String>,
    },
}

fn fold(name: &str) -> String {
    name.to_lowercase().replace('-', "_")
}

impl ToolSet {
    /// Just these.
    pub fn only(names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self(Members::Only(names.into_iter().map(Into::into).collect()))
    }

    /// Every tool but these.
    pub fn all_but(names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self(Members::AllBut {
            all_but: names.into_iter().map(Into::into).collect(),
            nor_like: [].into(),
        })
    }

    /// Every tool but those like `pattern`, where `*` is any text. Letter case is ignored, and `-` is `_`.
    pub fn all_but_like(pattern: &str) -> Self {
        Self(Members::AllBut {
            all_but: [].into(),
            nor_like: [fold(pattern)].into(),
        })
    }

    /// Whether `name` is a member.
    pub fn contains(&self, name: &str) -> bool {
        match &self.0 {
            Members::Only(names) => names.contains(name),
            Members::AllBut { all_but, nor_like } => {
                !all_but.contains(name)
                    && !nor_like
                        .iter()
                        .any(|like| wildcard_matches(like, &fold(name)))
            }
        }
    }

    /// Whether it has this tool of this server, by any dialect's spelling.
    pub(crate) fn has_member(&self, server: &str, tool: &str) -> bool {
        match &self.0 {
            Members::Only(all) => all.iter().any(|name| servers::gives(name, server, tool)),
            Members::AllBut { all_but, nor_like } => !all_but
                .iter()
                .chain(nor_like)
                .any(|name| servers::denies(name, server, tool)),
        }
    }

    /// The names of a list.
    pub(crate) fn listed(&self) -> impl Iterator<Item = &String> {
        if let Members::Only(names) = &self.0 {
            Some(names)
        } else {
            None
        }
        .into_iter()
        .flatten()
    }

    /// Whether it may have any tool of this server.
    pub(crate) fn has_some_of(&self, server: &str) -> bool {
        match &self.0 {
            Members::Only(all) => all.iter().any(|name| servers::names_server(name, server)),
            Members::AllBut { .. } => self.has_member(server, "\0"),
        }
    }

    pub(crate) fn is_a_list(&self) -> bool {
        matches!(self.0, Members::Only(_))
    }

    /// Gives a list a server's own name, in place of the file's names for its tools.
    pub(crate) fn list(&mut self, name: &str) {
        if let Members::Only(names) = &mut self.0 {
            names.insert(name.into());
        }
    }

    /// Keeps only what `other` has too. There is no way to widen a set.
    pub fn narrow(&mut self, other: &Self) {
        match (&mut self.0, &other.0) {
            (Members::Only(names), _) => names.retain(|name| other.contains(name)),
            (_, Members::Only(names)) => {
                *self = Self::only(names.iter().filter(|name| self.contains(name)))
            }
            (
                Members::AllBut { all_but, nor_like },
                Members::AllBut {
                    all_but: names,
                    nor_like: likes,
                },
            ) => {
                all_but.extend(names.iter().cloned());
                nor_like.extend(likes.iter().cloned());
            }
        }
    }
}

/// Every tool.
impl Default for ToolSet {
    fn default() -> Self {
        Self::all_but(None::<String>)
    }
}
