//! Which tools of MCP servers an agent gets.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::{
    ToolSet,
    lists::add_missing,
    server_names::{ServerTool, names_server, normalize},
};

/// What an agent's file says about MCP servers, with all names as they were written.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ServerRights {
    /// The names in the file's tool list, or `None` if it has no list.
    pub listed: Option<BTreeSet<String>>,
    /// The names that the file switches on or permits. They count only if it has no list.
    pub permitted: BTreeSet<String>,
    /// The servers under the file's `mcpServers`.
    pub attached: BTreeSet<String>,
    /// What the file denies or asks for.
    pub limits: ServerLimits,
}

impl ServerRights {
    /// The names by which the agent gets tools of `server`. If there are none, it doesn't get the server.
    ///
    /// `is_default` says whether an agent without a tool list gets the server without naming it.
    pub(crate) fn names_for(&self, server: &str, is_default: bool) -> Vec<String> {
        if !self
            .limits
            .allowed
            .iter()
            .all(|set| set.may_contain_tools_of(server))
        {
            return Vec::new();
        }
        let written = self.listed.as_ref().unwrap_or(&self.permitted);
        let mut names: Vec<_> = written
            .iter()
            .filter(|name| names_server(name, server))
            .cloned()
            .collect();
        let is_attached = self
            .attached
            .iter()
            .any(|name| normalize(name) == normalize(server));
        let gets_whole_server = match &self.listed {
            None => is_default || is_attached,
            // An empty list means no tools at all, and a list that picks some of a server's means only those.
            Some(listed) => is_attached && !listed.is_empty() && names.is_empty(),
        };
        if gets_whole_server {
            names.push(format!("mcp__{server}"));
        }
        names
    }
}

/// Limits on the tools of MCP servers. A set contains such a tool if it has any dialect's name for it.
///
/// The sets are not merged, since two different names may mean the same tool.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ServerLimits {
    /// A tool is allowed only if all of these sets contain it.
    pub allowed: Vec<ToolSet>,
    /// Each call of a tool is asked for unless all of these sets contain it.
    pub unasked: Vec<ToolSet>,
    /// Sets of allowed tools that apply to one server each, with that server's name.
    #[serde(rename = "own")]
    pub per_server: Vec<(String, ToolSet)>,
}

impl ServerLimits {
    pub(crate) fn is_empty(&self) -> bool {
        self.allowed.is_empty() && self.unasked.is_empty() && self.per_server.is_empty()
    }

    pub(crate) fn narrow(&mut self, other: &Self) {
        add_missing(&mut self.allowed, &other.allowed);
        add_missing(&mut self.unasked, &other.unasked);
        add_missing(&mut self.per_server, &other.per_server);
    }

    pub(crate) fn allows(&self, tool: ServerTool<'_>) -> bool {
        let sets_of_its_server = self
            .per_server
            .iter()
            .filter(|(server, _)| normalize(server) == normalize(tool.server()))
            .map(|(_, set)| set);
        self.allowed
            .iter()
            .chain(sets_of_its_server)
            .all(|set| set.contains_server_tool(tool))
    }

    pub(crate) fn asks_for(&self, tool: ServerTool<'_>) -> bool {
        !self
            .unasked
            .iter()
            .all(|set| set.contains_server_tool(tool))
    }
}
