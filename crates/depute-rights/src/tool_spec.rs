//! A tool as rules and models see it.

use serde_json::Value;

/// The tool by which the main agent delegates. No sub-agent gets it.
pub const SPAWN_AGENT: &str = "spawn_agent";

/// Where a tool does its work, which decides who gets it and what approves a call.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ToolKind {
    /// On this machine. Its [`Effect`] says all.
    #[default]
    Local,
    /// On the web. Each host is asked for, unless the network is allowed.
    Web,
    /// At the agent's own provider, which searches the web. It is asked for likewise.
    Search,
    /// It is never offered itself, but stands for the tools of that server.
    Server {
        /// The server's name.
        name: String,
        /// Whether the main agent and agents without a tool list get it unnamed.
        always: bool,
    },
    /// In a server. It is asked for like a command, and gets its arguments exactly as they were written.
    Member {
        /// The server's name.
        server: String,
        /// The tool's name there.
        tool: String,
    },
}

/// The most that a tool can do. `--read-only` leaves only the tools that read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Effect {
    /// It changes nothing.
    Read,
    /// It changes files.
    Write,
    /// It can do anything, so each call is asked for unless `--yes` is given.
    Execute,
}

/// A tool as a model sees it.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct ToolSpec {
    /// Letters, digits, `_` and `-`.
    pub name: String,
    /// When and how to use it.
    pub description: String,
    /// A JSON Schema for an object.
    pub parameters: Value,
    /// The most that it can do.
    pub effect: Effect,
    /// Where it works.
    pub kind: ToolKind,
}

impl ToolSpec {
    /// Describes a tool.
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

    /// The same, for a tool that works elsewhere.
    #[must_use]
    pub fn of_kind(self, kind: ToolKind) -> Self {
        Self { kind, ..self }
    }

    /// Whether a call needs approval as a command does.
    pub fn is_like_a_command(&self) -> bool {
        self.effect == Effect::Execute
            || matches!(self.kind, ToolKind::Server { .. } | ToolKind::Member { .. })
    }

    /// Whether it is a tool of this machine that writes or executes.
    pub fn changes_the_project(&self) -> bool {
        self.kind == ToolKind::Local && self.effect != Effect::Read
    }

    /// Whether a call needs the network to be approved.
    pub fn uses_the_web(&self) -> bool {
        matches!(self.kind, ToolKind::Web | ToolKind::Search)
    }
}
