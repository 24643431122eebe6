//! How the dialects spell the tools of an MCP server.
//!
//! The tool `search` of the server `docs` is `mcp__docs__search` in Claude Code, `docs/search` in
//! Copilot, `mcp_docs_search` in Gemini CLI and `docs_search` in OpenCode. Such names are ambiguous, so
//! they are kept as written and compared with the servers that exist. A name that allows is read
//! narrowly, and a name that denies is read widely.

use depute_text::wildcard_matches;

/// Claude Code spells the tool of a plugin's server `mcp__plugin_PLUGIN_SERVER__TOOL`.
const PLUGIN_PREFIX: &str = "mcp__plugin_";

/// The tool of an MCP server with which a name is compared.
#[derive(Debug, Clone, Copy)]
pub(crate) enum ServerTool<'a> {
    /// The tool that the server calls `tool`.
    Named { server: &'a str, tool: &'a str },
    /// Any tool of the server, whatever its name. It takes the server's own name or a wildcard to match it.
    Any { server: &'a str },
}

impl<'a> ServerTool<'a> {
    pub(crate) fn server(self) -> &'a str {
        match self {
            Self::Named { server, .. } | Self::Any { server } => server,
        }
    }

    /// The normalized name of the tool within its server.
    fn own_name(self) -> String {
        match self {
            Self::Named { tool, .. } => normalize(tool),
            // A placeholder without letters, which no pattern for particular tools spells.
            Self::Any { .. } => "_".to_owned(),
        }
    }

    /// Every dialect's normalized names for the tool, and for its whole server.
    fn spellings(self) -> Vec<String> {
        let own_name = self.own_name();
        let mut spellings = Vec::new();
        for prefix in tool_prefixes(self.server()) {
            spellings.push(format!("{prefix}{own_name}"));
            spellings.push(prefix.trim_end_matches(['_', '/']).to_owned());
        }
        spellings
    }
}

/// Lowercases a name, turns its punctuation other than `*` and `/` into `_`, and drops a plugin's name.
pub(crate) fn normalize(name: &str) -> String {
    let in_plugin = name
        .strip_prefix(PLUGIN_PREFIX)
        .and_then(|rest| rest.split_once('_'));
    let name = match in_plugin {
        Some((_plugin, rest)) => format!("mcp__{}", rest.to_lowercase()),
        None => name.to_lowercase(),
    };
    name.replace(|c: char| !c.is_alphanumeric() && !"*/".contains(c), "_")
}

/// How each dialect starts the normalized name of one of this server's tools.
fn tool_prefixes(server: &str) -> [String; 4] {
    let server = normalize(server);
    [
        format!("mcp__{server}__"),
        format!("{server}/"),
        format!("mcp_{server}_"),
        format!("{server}_"),
    ]
}

fn matches_any(pattern: &str, spellings: &[String]) -> bool {
    spellings
        .iter()
        .any(|spelling| wildcard_matches(pattern, spelling))
}

/// Whether a tool name has a form that only MCP servers' tools have: `mcp_…` or `server/tool`.
pub fn looks_like_server_tool(written: &str) -> bool {
    written.starts_with("mcp_") || written.contains('/')
}

/// Whether the tool name in a denial may be about this MCP server. The server's bare name is not,
/// since it may be that of a built-in tool.
pub fn is_spelled_for(written: &str, server: &str) -> bool {
    looks_like_server_tool(written)
        || normalize(written).starts_with(&format!("{}_", normalize(server)))
}

/// Whether a tool name means this MCP server, or some of its tools.
///
/// Servers with similar names are kept apart: `docs_*` doesn't name the server `docs-internal`, and
/// `docs-internal` doesn't name a tool `internal` of the server `docs`.
pub fn names_server(written: &str, server: &str) -> bool {
    let normalized = normalize(written);
    // Claude Code's double underscore shows where the server's name ends.
    let is_unambiguous = normalized.starts_with("mcp__");

    let names_a_tool = tool_prefixes(server).iter().any(|prefix| {
        let Some(tool) = normalized.strip_prefix(prefix) else {
            return false;
        };
        let separator = written.as_bytes().get(prefix.len() - 1);
        !tool.contains('/') && (is_unambiguous || separator != Some(&b'-'))
    });
    if names_a_tool {
        return true;
    }
    if !is_unambiguous
        && let Some((before_star, _)) = written.split_once('*')
        && !starts_server_name(before_star, server)
    {
        return false;
    }
    matches_any(&normalized, &ServerTool::Any { server }.spellings())
}

/// Whether the text before a wildcard is the start of this server's name, and not another's whole name.
fn starts_server_name(before_star: &str, server: &str) -> bool {
    let start = before_star.trim_start_matches("mcp_").to_lowercase();
    !before_star.is_empty() && !start.ends_with('_') && server.to_lowercase().starts_with(&start)
}

/// Whether a name in a list of allowed tools means this tool.
pub(crate) fn allows(written: &str, tool: ServerTool<'_>) -> bool {
    (written == "*" || names_server(written, tool.server()))
        && matches_any(&normalize(written), &tool.spellings())
}

/// Whether a name in a denial may mean this tool. The tool's name without its server counts too.
pub(crate) fn denies(written: &str, tool: ServerTool<'_>) -> bool {
    let own_name = tool.own_name();
    let spellings = tool.spellings();
    let means_tool = |name: &str| {
        let name = normalize(name);
        name == own_name || matches_any(&name, &spellings)
    };
    // A plugin's name may contain `_`, so it may end at any of them.
    let in_plugin = written.strip_prefix(PLUGIN_PREFIX).unwrap_or_default();
    means_tool(written)
        || in_plugin
            .match_indices('_')
            .any(|(plugin_end, _)| means_tool(&format!("mcp_{}", &in_plugin[plugin_end..])))
}
