use std::time::Duration;

use depute_frontmatter::{Diagnostic, Span};
use depute_rights::names_server;
use depute_text as text;
use depute_types::{Isolate, Restrictions, Rights, SPAWN_AGENT, ThinkingLevel, ToolSet, ToolSpec};
use unicode_normalization::UnicodeNormalization;

use crate::{Unmet, keys, tool_names};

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
    /// The sampling temperature that it asks for.
    pub temperature: Option<f64>,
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
    /// The names of the skills whose bodies join its instructions.
    pub skills: Vec<String>,
    /// Whether it works in a private copy of the project, if it can write.
    pub isolated: bool,
    /// The keys that nothing acts on.
    pub(crate) unmet_keys: Vec<Unmet>,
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
            temperature: None,
            rights: Rights::default(),
            max_turns: None,
            timeout: None,
            output_schema: None,
            offered: true,
            project_instructions: true,
            skills: Vec::new(),
            isolated: false,
            unmet_keys: Vec::new(),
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
            .isolated(if self.isolated {
                Isolate::AndApply
            } else {
                Isolate::No
            })
            .turns_at_most(self.max_turns)
            .time_at_most(self.timeout)
    }

    /// One warning for all the tools that the file names and the host lacks.
    pub fn missing_tools(&self, available: &[&str]) -> Option<Diagnostic> {
        let missing = self.missing(available);
        let (_, span) = missing.first()?;
        let mut message = format!(
            "there is no tool for {}",
            text::quoted(missing.iter().map(|(name, _)| name))
        );
        let mut named = self
            .rights
            .listed
            .iter()
            .chain(&self.rights.servers.attached);
        if !self.rights.listed.is_empty() && named.all(|name| lacks(available, name)) {
            message.push_str(", so this agent can't be spawned");
        }
        let mut gaps = missing
            .iter()
            .filter_map(|(name, _)| self.gap(name, available));
        let help = match missing.iter().find_map(|(name, _)| near(name, available)) {
            _ if gaps.any(|gap| gap.is_a_server()) => {
                "an MCP server runs only once you have set it up: see `depute servers import` and `depute servers add`".into()
            }
            Some(close) => format!("did you mean `{close}`?"),
            None => format!("the tools here are {}", text::quoted(available)),
        };
        Some(
            Diagnostic::warning(message)
                .at(span.clone())
                .with_help(help),
        )
    }

    /// The tools, servers and keys that it asks for, and doesn't get where these tools are.
    pub fn unmet(&self, available: &[&str]) -> Vec<Unmet> {
        let Rights {
            listed,
            switched_on,
            servers,
            ..
        } = &self.rights;
        let wishes = [listed, switched_on, &servers.attached, &servers.permitted];
        let names = self.missing(available).into_iter().map(|(name, _)| name);
        let wanted = names.filter(|&name| wishes.iter().any(|set| set.contains(name)));
        let mut all = Vec::new();
        for gap in wanted
            .filter_map(|name| self.gap(name, available))
            .chain(self.unmet_keys.iter().cloned())
        {
            if !all.contains(&gap) {
                all.push(gap);
            }
        }
        all
    }

    fn gap(&self, tool: &str, available: &[&str]) -> Option<Unmet> {
        Unmet::tool(tool, self.rights.servers.attached.contains(tool), || {
            near(tool, available)
        })
    }

    fn missing(&self, available: &[&str]) -> Vec<&(String, Span)> {
        let limits_one = |name: &String| {
            let spared = ToolSet::all_but_like(name);
            !self.rights.listed.contains(name)
                && available.iter().any(|tool| !spared.contains(tool))
        };
        self.other_tools
            .iter()
            .filter(|(name, _)| lacks(available, name) && !limits_one(name))
            .collect()
    }
}

fn lacks(available: &[&str], name: &str) -> bool {
    let meaning = tool_names::meaning(name, tool_names::Sense::Narrow);
    let is_here = [name]
        .iter()
        .chain(meaning)
        .any(|it| available.contains(it));
    let mut servers = available
        .iter()
        .filter_map(|tool| tool.strip_prefix("mcp__"));
    name != SPAWN_AGENT && !is_here && !servers.any(|server| names_server(name, server))
}

/// The tool for which an unknown name is a slip of one letter.
fn near<'a>(name: &str, available: &[&'a str]) -> Option<&'a str> {
    let own = available
        .iter()
        .copied()
        .find(|tool| keys::is_slip(name, tool));
    own.or(tool_names::slip_for(name))
        .filter(|_| !tool_names::is_known(name))
}

/// The form in which two names are compared: trimmed, and in Unicode's NFC.
pub fn name_key(name: &str) -> String {
    name.trim().nfc().collect()
}
