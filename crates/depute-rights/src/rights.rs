//! What an agent's file grants, before it is known which tools exist.

use std::collections::BTreeSet;

use camino::Utf8PathBuf;

use crate::{PatternList, Restrictions, SPAWN_AGENT, ServerRights, ToolKind, ToolSet, ToolSpec};

/// The tools that an agent's author gives it, by the names in its file. The default restricts nothing.
///
/// What a name means depends on the MCP servers that exist, so nothing enforces these directly.
/// [`Rights::among`] resolves them into [`Restrictions`].
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Rights {
    /// The tools that the agent may have.
    pub allowed: ToolSet,
    /// The tools for which the author doesn't want a question before every call.
    pub unasked: ToolSet,
    /// The names in the file's tool list. They tell `[]` from a list of unknown tools.
    pub listed: BTreeSet<String>,
    /// The tools that the file switches on or permits by name.
    pub switched_on: BTreeSet<String>,
    /// What the file says about MCP servers.
    pub servers: ServerRights,
    /// The restrictions that don't depend on which tools exist.
    fixed: Restrictions,
}

impl Rights {
    /// Takes away every tool that writes or executes.
    pub fn make_read_only(&mut self) {
        self.fixed = std::mem::take(&mut self.fixed).read_only(true);
    }

    /// Allows writing only within these folders, which are relative to the project.
    pub fn write_within(&mut self, folders: &[Utf8PathBuf]) {
        self.fixed = std::mem::take(&mut self.fixed).write_within(Some(folders));
    }

    /// Allows spawning only the agents with these names.
    pub fn spawn_only(&mut self, agents: &BTreeSet<String>) {
        self.fixed = std::mem::take(&mut self.fixed).spawning_only(Some(agents));
    }

    /// Denies the agent's descendants every tool but the `unaffected` ones.
    pub fn deny_descendants(&mut self, unaffected: &ToolSet) {
        self.fixed.named_limits.tools.narrow(unaffected);
    }

    /// Requires a question before a descendant calls any tool but the `unaffected` ones.
    pub fn ask_for_descendants(&mut self, unaffected: &ToolSet) {
        self.fixed.named_limits.unasked.narrow(unaffected);
    }

    /// Whether the file names `spawn_agent` among its tools. Having every tool is not enough to delegate.
    pub fn asks_to_delegate(&self) -> bool {
        let is_named = self.listed.contains(SPAWN_AGENT) || self.switched_on.contains(SPAWN_AGENT);
        is_named && self.allowed.contains(SPAWN_AGENT)
    }

    /// Sets the patterns that the agent's calls must pass.
    ///
    /// `decided_tools` are the tools that are missing from [`unasked`](Self::unasked) only because of
    /// these patterns. A call of one needs no question if the patterns let it through.
    pub fn set_patterns(&mut self, lists: Vec<PatternList>, decided_tools: BTreeSet<String>) {
        self.fixed.patterns = lists;
        self.fixed.decided_by_patterns = decided_tools;
    }

    /// The agent's restrictions on a host that has these tools.
    ///
    /// Of the [servers](ToolKind::Server) among them, the agent keeps those that its file names. If it
    /// has no tool list, it also keeps those that every agent gets.
    pub fn among(&self, tools: &[ToolSpec]) -> Restrictions {
        let mut restrictions = self.fixed.clone();
        restrictions.tools = self.allowed.clone();
        restrictions.unasked = self.unasked.clone();

        let has_list = self.allowed.as_list().is_some();
        let mut server_tool_names = Vec::new();
        for tool in tools {
            let ToolKind::Server { name, always } = &tool.kind else {
                continue;
            };
            let names = self.servers.names_for(name, *always && !has_list);
            if names.is_empty() {
                restrictions.tools.narrow(&ToolSet::all_but([&tool.name]));
            } else {
                restrictions.tools.add_to_list(&tool.name);
            }
            server_tool_names.extend(names);
        }
        if !server_tool_names.is_empty() {
            restrictions.servers = self.servers.limits.clone();
            restrictions
                .servers
                .allowed
                .push(ToolSet::only(server_tool_names));
        }
        restrictions
    }
}
