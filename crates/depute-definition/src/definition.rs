use std::time::Duration;

use depute_frontmatter::{Diagnostic, Span};
use depute_types::{Restrictions, Rights, SPAWN_AGENT, ThinkingLevel, ToolSet, ToolSpec, names_server, text};
use unicode_normalization::UnicodeNormalization;

use crate::tool_names;

/// An agent, as its author wrote it.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Definition {
    /// Free text, which is never used as a path.
    pub name: String,
    /// When to use it.
    pub description: Option<String>,
    /// The file's body.
    pub instructions: String,
    /// The models that it asks for, as written and best first.
    pub models: Vec<String>,
    /// The thinking level that it asks for.
    pub thinking_level: Option<ThinkingLevel>,
    /// What it may do.
    pub rights: Rights,
    /// Its own limit on turns.
    pub max_turns: Option<u32>,
    /// Its own limit on time.
    pub timeout: Option<Duration>,
    /// The JSON Schema that its answer must fit.
    pub output_schema: Option<serde_json::Value>,
    /// Whether a model may spawn it. A person always may.
    pub offered: bool,
    /// Whether it is given the project's `AGENTS.md` or `CLAUDE.md`.
    pub project_instructions: bool,
    /// Tool names that are in no table of ours, though a host may have them.
    pub(crate) other_tools: Vec<(String, Span)>,
}

impl Definition {
    /// An agent with these instructions and no restrictions.
    pub fn new(name: impl Into<String>, instructions: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            description: None,
            instructions: instructions.into(),
            models: Vec::new(),
            thinking_level: None,
            rights: Rights::default(),
            max_turns: None,
            timeout: None,
            output_schema: None,
            offered: true,
            project_instructions: true,
            other_tools: Vec::new(),
        }
    }

    /// All that its file restricts.
    pub fn restrictions(&self) -> Restrictions {
        self.restrictions_among(&[])
    }

    /// The same where these tools are, which [settles](Rights::among) its servers.
    pub fn restrictions_among(&self, tools: &[ToolSpec]) -> Restrictions {
        (self.rights.among(tools))
            .instructed_only_if(self.project_instructions)
            .turns_at_most(self.max_turns)
            .time_at_most(self.timeout)
    }

    /// One warning for all the tools that the file names and the host lacks.
    pub fn missing_tools(&self, available: &[&str]) -> Option<Diagnostic> {
        let servers = available.iter().filter_map(|tool| tool.strip_prefix("mcp__"));
        let is_here = |name: &str| {
            [name]
                .iter()
                .chain(tool_names::meaning(name, tool_names::Sense::Narrow))
                .any(|it| available.contains(it))
        };
        let is_served = |name: &str| servers.clone().any(|server| names_server(name, server));
        let lacks = |name: &String| name != SPAWN_AGENT && !is_here(name) && !is_served(name);
        let limits_one = |name: &String| {
            let spared = ToolSet::all_but_like(name);
            !self.rights.listed.contains(name) && available.iter().any(|tool| !spared.contains(tool))
        };
        let missing: Vec<_> =
            self.other_tools.iter().filter(|(name, _)| lacks(name) && !limits_one(name)).collect();
        let (_, span) = missing.first()?;
        let mut message =
            format!("there is no tool for {}", text::quoted(missing.iter().map(|(name, _)| name)));
        if !self.rights.listed.is_empty()
            && self.rights.listed.iter().chain(&self.rights.servers.attached).all(lacks)
        {
            message.push_str(", so this agent can't be spawned");
        }
        let spellings = || available.iter().copied().chain(tool_names::spellings());
        let is_a_servers = |name: &String| {
            name.contains("mcp") || name.ends_with("/*") || self.rights.servers.attached.contains(name)
        };
        let help = match missing.iter().filter(|(name, _)| !tool_names::is_known(name)).find_map(|(name, _)| text::closest(name, spellings())) {
            _ if missing.iter().any(|(name, _)| is_a_servers(name)) => {
                "an MCP server runs only once you have set it up: see `depute servers import` and `depute servers add`".into()
            }
            Some(close) => format!("did you mean `{close}`?"),
            None => format!("the tools here are {}", text::quoted(available)),
        };
        Some(Diagnostic::warning(message).at(span.clone()).with_help(help))
    }
}

/// The form in which two names are compared: trimmed, and in Unicode's NFC.
pub fn name_key(name: &str) -> String {
    name.trim().nfc().collect()
}
