//! A tool as rules and models see it.

use serde_json::Value;

/// The tool by which an agent delegates. A sub-agent gets it only if its file names it, and `max_depth` allows.
pub const SPAWN_AGENT: &str = "spawn_agent";
/// The tool by which the main agent runs a workflow.
pub const RUN_WORKFLOW: &str = "run_workflow";
/// The name of the tool that ends a sub-agent or a background command. It comes with the tools that start those.
pub const STOP: &str = "stop";

/// Where a tool does its work, which decides who gets it and what approves a call.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ToolKind {
    /// The tool works on this machine, and its [`Effect`] decides how it is guarded.
    #[default]
    Local,
    /// The tool works on the web. Each host needs approval, unless the network is allowed.
    Web,
    /// The agent's own provider searches the web. That needs approval, unless the network is allowed.
    Search,
    /// The tool stands for all the tools of an MCP server, and is never offered to a model itself.
    Server {
        /// The server's name.
        name: String,
        /// Whether the main agent and agents without a tool list get the server without naming it.
        always: bool,
    },
    /// The tool is one of an MCP server's. A call needs approval as a command does, and its arguments
    /// are passed on exactly as the model wrote them.
    Member {
        /// The server's name.
        server: String,
        /// The tool's name within the server.
        tool: String,
    },
}

/// The most that a tool can do. A read-only agent has only the tools that read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Effect {
    /// The tool changes nothing.
    Read,
    /// The tool changes files.
    Write,
    /// The tool can do anything, so each call needs approval unless commands are approved in advance.
    Execute,
}

/// A tool as a model sees it.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct ToolSpec {
    /// The name by which a model calls the tool: letters, digits, `_` and `-`.
    pub name: String,
    /// When and how to use the tool.
    pub description: String,
    /// The JSON Schema of the tool's arguments, which are an object.
    pub parameters: Value,
    /// The most that the tool can do.
    pub effect: Effect,
    /// Where the tool works.
    pub kind: ToolKind,
}

impl ToolSpec {
    /// Describes a tool that works on this machine.
    pub fn new(
        name: &str,
        effect: Effect,
        description: impl Into<String>,
        parameters: Value,
    ) -> Self {
        Self {
            name: name.to_owned(),
            description: description.into(),
            parameters,
            effect,
            kind: ToolKind::Local,
        }
    }

    /// Sets where the tool works.
    #[must_use]
    pub fn of_kind(self, kind: ToolKind) -> Self {
        Self { kind, ..self }
    }

    /// Whether a call needs approval as a command does.
    pub fn is_like_a_command(&self) -> bool {
        self.effect == Effect::Execute
            || matches!(self.kind, ToolKind::Server { .. } | ToolKind::Member { .. })
    }

    /// Whether the tool works on this machine, and writes or executes.
    pub fn changes_the_project(&self) -> bool {
        self.kind == ToolKind::Local && self.effect != Effect::Read
    }

    /// Whether a call needs the network to be approved.
    pub fn uses_the_web(&self) -> bool {
        matches!(self.kind, ToolKind::Web | ToolKind::Search)
    }
}
