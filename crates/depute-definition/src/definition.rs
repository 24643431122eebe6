//! An agent, as its file defines it.

use std::time::Duration;

use depute_frontmatter::Span;
use depute_rights::{Hook, Isolate, Restrictions, Rights, ToolSpec};
use depute_types::ThinkingLevel;
use unicode_normalization::UnicodeNormalization;

use crate::Unmet;

/// An agent, as its author wrote it.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Definition {
    /// The agent's name. It is free text, and is never used as a path.
    pub name: String,
    /// When to use the agent.
    pub description: Option<String>,
    /// The file's body.
    pub instructions: String,
    /// The models that the agent asks for, as written and best first.
    pub models: Vec<String>,
    /// The thinking level that the agent asks for.
    pub thinking_level: Option<ThinkingLevel>,
    /// The sampling temperature that the agent asks for.
    pub temperature: Option<f64>,
    /// What the agent may do.
    pub rights: Rights,
    /// The agent's own limit on turns.
    pub max_turns: Option<u32>,
    /// The agent's own limit on time.
    pub timeout: Option<Duration>,
    /// The JSON Schema that the agent's answer must fit.
    pub output_schema: Option<serde_json::Value>,
    /// Whether a model may spawn the agent. A person always may.
    pub offered: bool,
    /// Whether the agent is given the user's and the project's instructions, such as `AGENTS.md`.
    pub project_instructions: bool,
    /// The names of the skills whose bodies are added to the instructions.
    pub skills: Vec<String>,
    /// Whether the agent works in a private copy of the project, if it can write.
    pub isolated: bool,
    /// Whether a call that spawns the agent returns at once, unless that call says otherwise.
    pub background: bool,
    /// The commands that must pass before the agent's answer counts.
    pub verify: Vec<String>,
    /// The most that the agent and its descendants may cost, in US dollars.
    pub max_cost: Option<f64>,
    /// The hooks that run for this agent alone.
    pub hooks: Vec<Hook>,
    /// The keys of the file that nothing acts on.
    pub(crate) unmet_keys: Vec<Unmet>,
    /// The tools that the file names and that only some hosts have.
    pub(crate) optional_tools: Vec<ToolMention>,
}

/// The name of a tool or an MCP server, as a file writes it.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct ToolMention {
    pub(crate) name: String,
    pub(crate) span: Span,
}

impl Definition {
    /// Creates an agent with these instructions and no restrictions.
    pub fn new(name: impl Into<String>, instructions: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            description: None,
            instructions: instructions.into(),
            models: Vec::new(),
            thinking_level: None,
            temperature: None,
            rights: Rights::default(),
            max_turns: None,
            timeout: None,
            output_schema: None,
            offered: true,
            project_instructions: true,
            skills: Vec::new(),
            isolated: false,
            background: false,
            verify: Vec::new(),
            max_cost: None,
            hooks: Vec::new(),
            unmet_keys: Vec::new(),
            optional_tools: Vec::new(),
        }
    }

    /// All the restrictions of the agent's file, on a host without MCP servers.
    pub fn restrictions(&self) -> Restrictions {
        self.restrictions_among(&[])
    }

    /// All the restrictions of the agent's file, on a host with these tools. See [`Rights::among`].
    pub fn restrictions_among(&self, tools: &[ToolSpec]) -> Restrictions {
        let isolate = if self.isolated {
            Isolate::AndApply
        } else {
            Isolate::No
        };
        self.rights
            .among(tools)
            .project_instructions_only_if(self.project_instructions)
            .isolated(isolate)
            .turns_at_most(self.max_turns)
            .time_at_most(self.timeout)
            .cost_at_most(self.max_cost)
            .verified_by(&self.verify)
            .with_hooks(&self.hooks)
    }
}

/// The form in which the names of agents and skills are compared: trimmed, and in Unicode's NFC.
pub fn name_key(name: &str) -> String {
    name.trim().nfc().collect()
}
