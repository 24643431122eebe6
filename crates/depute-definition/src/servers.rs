//! `mcpServers`. What a file says of how to start a server starts nothing.

use depute_types::ToolSet;
use serde_json::Value;

use crate::keys::fold;

const MAX_SERVERS: usize = 100;

/// The name of each server, and the lists beside it that narrow its tools.
pub(crate) fn attached(servers: &Value) -> Vec<(String, Vec<ToolSet>)> {
    let all = match servers {
        Value::String(names) => names
            .split(',')
            .map(|name| (name.trim().to_owned(), Vec::new()))
            .collect(),
        Value::Array(items) => items
            .iter()
            .filter(|it| !it.is_array())
            .flat_map(attached)
            .collect(),
        Value::Object(inline) => inline
            .iter()
            .filter(|(_, entry)| entry["enabled"] != false)
            .map(|(name, entry)| (name.clone(), lists(name, entry)))
            .collect(),
        _ => Vec::new(),
    };
    all.into_iter()
        .filter(|(name, _)| !name.is_empty())
        .take(MAX_SERVERS)
        .collect()
}

fn lists(server: &str, entry: &Value) -> Vec<ToolSet> {
    let list = |(key, value): (&String, &Value)| {
        let items = value
            .as_array()
            .map_or(std::slice::from_ref(value), Vec::as_slice);
        let tools = items
            .iter()
            .filter_map(Value::as_str)
            .flat_map(|text| text.split(','));
        let names = tools
            .map(str::trim)
            .map(|tool| match depute_rights::is_of_servers(tool) {
                true => tool.to_owned(),
                false => format!("mcp__{server}__{tool}"),
            });
        match fold(key).as_str() {
            _ if value.is_null() => None,
            "tools" | "includetools" | "enabledtools" => Some(ToolSet::only(names)),
            "excludetools" | "disabledtools" => Some(ToolSet::all_but(names)),
            _ => None,
        }
    };
    entry
        .as_object()
        .into_iter()
        .flatten()
        .filter_map(list)
        .collect()
}
