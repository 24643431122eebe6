//! Which servers' tools an agent gets. Each dialect spells them in its own way, and only the servers that are there
//! can tell what a name means, so names are kept as they were written.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::ToolSet;
use depute_text::wildcard_matches;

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
    /// Sets that bind only the server beside them.
    pub own: Vec<(String, ToolSet)>,
}

const PLUGIN: &str = "mcp__plugin_";

/// A name without letter case, in which all that a wire can't carry is `_`. Claude Code's prefix for a plugin is gone.
fn fold(name: &str) -> String {
    let in_plugin = name
        .strip_prefix(PLUGIN)
        .and_then(|rest| rest.split_once('_'));
    let name = in_plugin.map_or_else(
        || name.to_lowercase(),
        |(_, own)| format!("mcp__{}", own.to_lowercase()),
    );
    name.replace(|c: char| !c.is_alphanumeric() && !"*/".contains(c), "_")
}

/// How the dialects start the name of a server's tool.
fn prefixes(server: &str) -> [String; 4] {
    let server = fold(server);
    [
        format!("mcp__{server}__"),
        format!("{server}/"),
        format!("mcp_{server}_"),
        format!("{server}_"),
    ]
}

/// Every way to name this tool, or the whole of its server.
fn spellings(server: &str, tool: &str) -> Vec<String> {
    let both = |prefix: String| {
        [
            format!("{prefix}{}", fold(tool)),
            prefix.trim_end_matches(['_', '/']).to_owned(),
        ]
    };
    prefixes(server).into_iter().flat_map(both).collect()
}

/// Whether it has a form that only servers' tools have.
#[doc(hidden)]
pub fn is_of_servers(written: &str) -> bool {
    written.starts_with("mcp_") || written.contains('/')
}

/// Whether a denial may be about this server. Its bare name is not, since that may be a tool of ours.
#[doc(hidden)]
pub fn is_spelled_for(written: &str, server: &str) -> bool {
    is_of_servers(written) || fold(written).starts_with(&format!("{}_", fold(server)))
}

/// Whether `written` names this server, or some of its tools. Neither `docs_*` nor `docs-internal` is the other's.
#[doc(hidden)]
pub fn names_server(written: &str, server: &str) -> bool {
    let folded = fold(written);
    let is_plain = folded.starts_with("mcp__");
    let is_under = |prefix: &String| {
        folded
            .strip_prefix(prefix)
            .is_some_and(|tool| !tool.contains('/'))
            && (is_plain || written.as_bytes().get(prefix.len() - 1) != Some(&b'-'))
    };
    let starts_it = |head: &str| {
        let start = head.trim_start_matches("mcp_").to_lowercase();
        !head.is_empty() && !start.ends_with('_') && server.to_lowercase().starts_with(&start)
    };
    let is_wide = is_plain
        || written
            .split_once('*')
            .is_none_or(|(head, _)| starts_it(head));
    prefixes(server).iter().any(is_under)
        || (is_wide
            && spellings(server, "\0")
                .iter()
                .any(|spelling| wildcard_matches(&folded, spelling)))
}

/// Whether `written`, in a list, gives this tool.
pub(crate) fn gives(written: &str, server: &str, tool: &str) -> bool {
    let folded = fold(written);
    (written == "*" || names_server(written, server))
        && spellings(server, tool)
            .iter()
            .any(|spelling| wildcard_matches(&folded, spelling))
}

/// Whether `written`, as a denial, may mean this tool, or its own name. A plugin's name may end at any `_`.
pub(crate) fn denies(written: &str, server: &str, tool: &str) -> bool {
    let in_plugin = written.strip_prefix(PLUGIN).unwrap_or_default();
    let readings = in_plugin
        .match_indices('_')
        .map(|(at, _)| format!("mcp_{}", &in_plugin[at..]));
    let spellings = spellings(server, tool);
    let means =
        |name: String| name == fold(tool) || spellings.iter().any(|it| wildcard_matches(&name, it));
    readings
        .chain([written.to_owned()])
        .map(|name| fold(&name))
        .any(means)
}

impl ServerLimits {
    pub(crate) fn is_empty(&self) -> bool {
        self.allowed.is_empty() && self.unasked.is_empty() && self.own.is_empty()
    }

    pub(crate) fn and(&mut self, other: &Self) {
        for (ours, theirs) in [
            (&mut self.allowed, &other.allowed),
            (&mut self.unasked, &other.unasked),
        ] {
            let new = Vec::from_iter(theirs.iter().filter(|set| !ours.contains(set)).cloned());
            ours.extend(new);
        }
        self.own.extend(Vec::from_iter(
            other
                .own
                .iter()
                .filter(|it| !self.own.contains(it))
                .cloned(),
        ));
    }

    pub(crate) fn allow(&self, server: &str, tool: &str) -> bool {
        let own = self
            .own
            .iter()
            .filter(|(name, _)| fold(name) == fold(server))
            .map(|(_, set)| set);
        self.allowed
            .iter()
            .chain(own)
            .all(|set| set.has_member(server, tool))
    }
}

impl ServerRights {
    /// The names that give the agent tools of this server. `unnamed` says whether it gets them without naming any.
    pub(crate) fn names_for(&self, server: &str, unnamed: bool) -> Vec<String> {
        let own = self
            .listed
            .as_ref()
            .unwrap_or(&self.permitted)
            .iter()
            .filter(|name| names_server(name, server));
        let mut names = Vec::from_iter(own.cloned());
        let has_tools = self.listed.as_ref().is_none_or(|listed| !listed.is_empty());
        let is_attached = has_tools && self.attached.iter().any(|name| fold(name) == fold(server));
        if (unnamed && self.listed.is_none())
            || (is_attached && (names.is_empty() || self.listed.is_none()))
        {
            names.push(format!("mcp__{server}"));
        }
        names.retain(|_| {
            self.limits
                .allowed
                .iter()
                .all(|set| set.has_some_of(server))
        });
        names
    }
}
