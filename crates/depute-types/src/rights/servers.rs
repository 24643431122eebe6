//! Which servers' tools an agent gets. Each dialect spells them in its own way, and only the servers that are there
//! can tell what a name means, so names are kept as they were written.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::{ToolSet, text::wildcard_matches};

/// What an agent's file says that bears on servers.
#[doc(hidden)]
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ServerRights {
    /// The names in its tool list, if it has one.
    pub listed: Option<BTreeSet<String>>,
    /// The names that it switches on or permits, which count only without a list.
    pub permitted: BTreeSet<String>,
    /// The servers of its `mcpServers`.
    pub attached: BTreeSet<String>,
    pub limits: ServerLimits,
}

/// Each set must have a server's tool, by any of its spellings.
#[doc(hidden)]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ServerLimits {
    pub allowed: Vec<ToolSet>,
    pub unasked: Vec<ToolSet>,
}

/// A name without letter case, in which all that a wire can't carry is `_`. Claude Code's prefix for a plugin is gone.
pub(crate) fn fold(name: &str) -> String {
    let folded = name.to_lowercase().replace(|c: char| !c.is_alphanumeric() && !"*/".contains(c), "_");
    match folded.strip_prefix("mcp__plugin_").and_then(|rest| rest.split_once('_')) {
        Some((_, own)) => format!("mcp__{own}"),
        None => folded,
    }
}

/// How the dialects start the name of a server's tool.
fn prefixes(server: &str) -> [String; 4] {
    let server = fold(server);
    [format!("mcp__{server}__"), format!("{server}/"), format!("mcp_{server}_"), format!("{server}_")]
}

/// Every way to name this tool, or the whole of its server.
pub(crate) fn spellings(server: &str, tool: &str) -> Vec<String> {
    let both =
        |prefix: String| [format!("{prefix}{}", fold(tool)), prefix.trim_end_matches(['_', '/']).to_owned()];
    prefixes(server).into_iter().flat_map(both).collect()
}

/// Whether `written` names this server, or some of its tools.
#[doc(hidden)]
pub fn names_server(written: &str, server: &str) -> bool {
    let written = fold(written);
    let is_wide = written.starts_with("mcp_") || !written.starts_with('*');
    prefixes(server)
        .iter()
        .any(|prefix| written.starts_with(prefix) && !written[prefix.len()..].contains('/'))
        || (is_wide && spellings(server, "\0").iter().any(|spelling| wildcard_matches(&written, spelling)))
}

impl ServerLimits {
    pub(crate) fn is_empty(&self) -> bool {
        self.allowed.is_empty() && self.unasked.is_empty()
    }

    pub(crate) fn and(&mut self, other: &Self) {
        for (ours, theirs) in [(&mut self.allowed, &other.allowed), (&mut self.unasked, &other.unasked)] {
            let new = Vec::from_iter(theirs.iter().filter(|set| !ours.contains(set)).cloned());
            ours.extend(new);
        }
    }
}

impl ServerRights {
    /// The names that give the agent tools of this server. `unnamed` says whether it gets them without naming any.
    pub(crate) fn names_for(&self, server: &str, unnamed: bool) -> Vec<String> {
        let own =
            self.listed.as_ref().unwrap_or(&self.permitted).iter().filter(|name| names_server(name, server));
        let mut names = Vec::from_iter(own.cloned());
        let has_tools = self.listed.as_ref().is_none_or(|listed| !listed.is_empty());
        let is_attached = has_tools && self.attached.iter().any(|name| fold(name) == fold(server));
        if (unnamed && self.listed.is_none()) || (is_attached && (names.is_empty() || self.listed.is_none()))
        {
            names.push(format!("mcp__{server}"));
        }
        names.retain(|_| self.limits.allowed.iter().all(|set| set.has_some_of(server)));
        names
    }
}
