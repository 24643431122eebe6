//! Compares the tools that an agent names with those that a host has.

use depute_frontmatter::Diagnostic;
use depute_rights::{SPAWN_AGENT, STOP, ToolSet, names_server};
use depute_text::quoted;

use crate::{
    Definition, Unmet,
    definition::ToolMention,
    foreign_tools::MissingTool,
    tool_names::{self, Sense},
    words::within_one_edit,
};

impl Definition {
    /// One warning for all the tools that the file names and that are not `available`.
    pub fn missing_tools(&self, available: &[&str]) -> Option<Diagnostic> {
        let mut missing = self.missing_mentions(available);
        // That is one of Depute's own tools, and `unmet` says what turns it on.
        missing.retain(|mention| mention.name != SPAWN_AGENT);
        let span = missing.first()?.span.clone();
        let mut names = missing.iter().map(|mention| mention.name.as_str());

        let mut message = format!("there is no tool for {}", quoted(names.clone()));
        if self.lacks_every_listed_tool(available) {
            message.push_str(", so this agent can't be spawned");
        }
        let needs_server = names
            .clone()
            .any(|name| matches!(self.classify(name), MissingTool::Server(_)));
        let help = if needs_server {
            "an MCP server runs only once you have set it up: see `depute servers import` and \
             `depute servers add`"
                .to_owned()
        } else if let Some(meant) = names.find_map(|name| correct_typo(name, available)) {
            format!("did you mean `{meant}`?")
        } else {
            format!("the tools here are {}", quoted(available))
        };
        Some(Diagnostic::warning(message).at(span).with_help(help))
    }

    /// The tools, servers and keys that the file asks for, and doesn't get on a host with the `available` tools.
    /// `spawn_agent` is among those if sub-agents may delegate.
    pub fn unmet(&self, available: &[&str]) -> Vec<Unmet> {
        let tools = self
            .missing_mentions(available)
            .into_iter()
            .map(|mention| mention.name.as_str())
            .filter(|name| self.asks_for_tool(name))
            .filter_map(|name| match self.classify(name) {
                MissingTool::Server(server) => Some(Unmet::server(server)),
                MissingTool::Foreign { fix } => Some(Unmet::tool(name, fix)),
                MissingTool::Unneeded => None,
                MissingTool::Unknown => {
                    Some(Unmet::unknown_tool(name, correct_typo(name, available)))
                }
            });
        let mut distinct = Vec::new();
        for unmet in tools.chain(self.unmet_keys.iter().cloned()) {
            if !distinct.contains(&unmet) {
                distinct.push(unmet);
            }
        }
        distinct
    }

    fn missing_mentions(&self, available: &[&str]) -> Vec<&ToolMention> {
        // A denial such as `db_*` is no tool's name, and yet it does its job.
        let limits_available_tool = |name: &String| {
            let unaffected = ToolSet::all_but_like(name);
            !self.rights.listed.contains(name)
                && available.iter().any(|tool| !unaffected.contains(tool))
        };
        self.optional_tools
            .iter()
            .filter(|mention| {
                !is_available(&mention.name, available) && !limits_available_tool(&mention.name)
            })
            .collect()
    }

    fn lacks_every_listed_tool(&self, available: &[&str]) -> bool {
        let mut names = self
            .rights
            .listed
            .iter()
            .chain(&self.rights.servers.attached);
        !self.rights.listed.is_empty()
            && !names.any(|name| name == SPAWN_AGENT || is_available(name, available))
    }

    /// Whether the file wants this tool, and doesn't name it only to limit it.
    fn asks_for_tool(&self, name: &str) -> bool {
        if tool_names::is_delegation(name) {
            return self.rights.asks_to_delegate();
        }
        self.rights.listed.contains(name)
            || self.rights.switched_on.contains(name)
            || self.rights.servers.attached.contains(name)
            || self.rights.servers.permitted.contains(name)
    }

    fn classify<'a>(&self, name: &'a str) -> MissingTool<'a> {
        MissingTool::classify(name, self.rights.servers.attached.contains(name))
    }
}

fn is_available(name: &str, available: &[&str]) -> bool {
    let built_in = tool_names::meaning(name, Sense::Narrow);
    let mut servers = available
        .iter()
        .filter_map(|tool| tool.strip_prefix("mcp__"));
    name == STOP
        || available.contains(&name)
        || built_in.iter().any(|tool| available.contains(tool))
        || servers.any(|server| names_server(name, server))
}

/// The tool that is one letter away from an unknown name.
fn correct_typo<'a>(name: &str, available: &[&'a str]) -> Option<&'a str> {
    if tool_names::is_known(name) {
        return None;
    }
    let of_host = available
        .iter()
        .copied()
        .find(|tool| within_one_edit(name, tool));
    of_host.or_else(|| tool_names::correct_typo(name))
}
