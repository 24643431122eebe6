//! The calls that a rule is about, such as `bash(git push *)`.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::{
    ToolKind, ToolSet, ToolSpec,
    server_names::{self, ServerTool},
};

/// A set of tool calls: all the calls of a tool, or those whose command, path or host matches a pattern.
///
/// It is displayed and stored as it was written.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CallPattern {
    pub(crate) written: String,
    pub(crate) tool: String,
    pub(crate) pattern: Option<String>,
}

impl CallPattern {
    /// The [tool](Self::tool) of a rule about commands.
    pub const COMMAND: &str = "bash";
    /// The [tool](Self::tool) of a rule about the paths that any tool reads.
    pub const READ: &str = "read";
    /// The [tool](Self::tool) of a rule about the paths that any tool writes.
    pub const EDIT: &str = "edit";
    /// The [tool](Self::tool) of a rule about hosts on the web.
    pub const FETCH: &str = "web_fetch";

    /// The tool that the rule is about: one of this type's constants, Depute's name for a built-in
    /// tool, or any other name as it was written.
    pub fn tool(&self) -> &str {
        &self.tool
    }

    /// The pattern between the brackets, if there is one.
    pub fn pattern(&self) -> Option<&str> {
        self.pattern.as_deref()
    }

    /// Whether the rule names this tool: by its name, by a wildcard, or by its MCP server.
    pub fn names_tool(&self, spec: &ToolSpec) -> bool {
        if !ToolSet::all_but_like(&self.tool).contains(&spec.name) {
            return true;
        }
        // A server's bare name doesn't count, since it may also be that of a built-in tool.
        server_tool(spec).is_some_and(|tool| {
            server_names::looks_like_server_tool(&self.tool)
                && server_names::allows(&self.tool, tool)
        })
    }

    /// Whether a rule that denies or asks may mean this tool.
    ///
    /// This is wider than [`names_tool`](Self::names_tool): where the name of an MCP server's tool is
    /// ambiguous, every reading counts.
    pub fn limits_tool(&self, spec: &ToolSpec) -> bool {
        if self.names_tool(spec) {
            return true;
        }
        let name = self.written.split('(').next().unwrap_or_default().trim();
        server_tool(spec).is_some_and(|tool| {
            server_names::is_spelled_for(name, tool.server()) && server_names::denies(name, tool)
        })
    }

    /// The host and the optional port of a rule about [the web](Self::FETCH).
    pub fn domain(&self) -> Option<(&str, Option<u16>)> {
        if self.tool != Self::FETCH {
            return None;
        }
        let pattern = self.pattern()?;
        let authority = pattern.strip_prefix("domain:").unwrap_or(pattern).trim();
        let (host, port) = split_port(authority);
        Some((host.trim_matches(['[', ']']).trim_end_matches('.'), port))
    }
}

fn server_tool(spec: &ToolSpec) -> Option<ServerTool<'_>> {
    match &spec.kind {
        ToolKind::Server { name, .. } => Some(ServerTool::Any { server: name }),
        ToolKind::Member { server, tool } => Some(ServerTool::Named { server, tool }),
        ToolKind::Local | ToolKind::Web | ToolKind::Search => None,
    }
}

fn split_port(authority: &str) -> (&str, Option<u16>) {
    // An IPv6 address has colons of its own, so it takes a port only in brackets.
    if let Some((host, port)) = authority.rsplit_once(':')
        && (!host.contains(':') || host.ends_with(']'))
        && let Ok(port) = port.parse()
    {
        return (host, Some(port));
    }
    (authority, None)
}

impl<'de> Deserialize<'de> for CallPattern {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // An error from within a visitor has the position of the rule, and not that of its list.
        struct RuleVisitor;

        impl de::Visitor<'_> for RuleVisitor {
            type Value = CallPattern;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a rule in quotes")
            }

            fn visit_str<E: de::Error>(self, written: &str) -> Result<CallPattern, E> {
                written.parse().map_err(E::custom)
            }
        }

        deserializer.deserialize_str(RuleVisitor)
    }
}

impl Serialize for CallPattern {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.written)
    }
}

impl fmt::Display for CallPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.written)
    }
}
