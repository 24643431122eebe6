//! Reads `mcpServers`. Only the names and the lists of tools count: an agent's file never starts a server.

use depute_rights::{ToolSet, looks_like_server_tool};
use serde_json::Value;

use crate::{values::split_at_commas, words::normalize};

const MAX_SERVERS: usize = 100;

/// An MCP server that an agent's file asks for.
pub(crate) struct AttachedServer {
    pub(crate) name: String,
    /// The agent gets only those of the server's tools that are in all of these sets.
    pub(crate) tool_filters: Vec<ToolSet>,
}

/// Reads names in a string or a list, or a map from names to the servers' settings.
pub(crate) fn attached(value: &Value) -> Vec<AttachedServer> {
    let mut servers: Vec<_> = match value {
        Value::String(names) => names
            .split(',')
            .map(|name| AttachedServer {
                name: name.trim().to_owned(),
                tool_filters: Vec::new(),
            })
            .collect(),
        Value::Array(items) => items
            .iter()
            .filter(|item| !item.is_array())
            .flat_map(attached)
            .collect(),
        Value::Object(servers) => servers
            .iter()
            .filter(|(_, settings)| settings["enabled"] != false)
            .map(|(name, settings)| AttachedServer {
                name: name.clone(),
                tool_filters: tool_filters(name, settings),
            })
            .collect(),
        _ => Vec::new(),
    };
    servers.retain(|server| !server.name.is_empty());
    servers.truncate(MAX_SERVERS);
    servers
}

fn tool_filters(server: &str, settings: &Value) -> Vec<ToolSet> {
    let Value::Object(settings) = settings else {
        return Vec::new();
    };
    settings
        .iter()
        .filter(|(_, list)| !list.is_null())
        .filter_map(|(key, list)| match normalize(key).as_str() {
            "tools" | "includetools" | "enabledtools" => {
                Some(ToolSet::only(full_names(server, list)))
            }
            "excludetools" | "disabledtools" => Some(ToolSet::all_but(full_names(server, list))),
            _ => None,
        })
        .collect()
}

/// The names in a list of one server's tools, each with a prefix for that server.
fn full_names(server: &str, list: &Value) -> Vec<String> {
    let items = list
        .as_array()
        .map_or(std::slice::from_ref(list), Vec::as_slice);
    split_at_commas(items.iter().filter_map(Value::as_str))
        .map(|tool| {
            if looks_like_server_tool(tool) {
                tool.to_owned()
            } else {
                format!("mcp__{server}__{tool}")
            }
        })
        .collect()
}
