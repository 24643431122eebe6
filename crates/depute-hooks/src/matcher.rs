//! Decides which tools, agents or causes a hook is for.

use depute_types::SPAWN_AGENT;
use fancy_regex::Regex;

use crate::tool_calls::{built_in_tools, claude_name, other_names};

/// A hook's `matcher`, ready to be applied.
#[derive(Debug)]
pub struct Matcher(Kind);

#[derive(Debug)]
enum Kind {
    Everything,
    Names(Vec<String>),
    Pattern(Regex),
}

impl Matcher {
    /// Reads a list of names, or else a regular expression. One that is empty or invalid matches everything, so that a
    /// syntax error never switches a guard off.
    pub fn new(written: &str) -> Self {
        let is_in_list = |c: char| c.is_ascii_alphanumeric() || "_- ,|".contains(c);
        if written.is_empty() {
            return Self(Kind::Everything);
        }
        if written.chars().all(is_in_list) {
            let names = written.split([',', '|']).map(|name| name.trim().to_owned());
            return Self(Kind::Names(names.collect()));
        }
        let in_any_case = Regex::new(&format!("(?i){written}"));
        Self(in_any_case.map_or(Kind::Everything, Kind::Pattern))
    }

    /// Whether the hook is for this name.
    pub fn matches(&self, name: &str) -> bool {
        match &self.0 {
            Kind::Everything => true,
            Kind::Names(names) => names.iter().any(|known| known.eq_ignore_ascii_case(name)),
            // An expression that takes too long counts as a match.
            Kind::Pattern(pattern) => pattern.is_match(name).unwrap_or(true),
        }
    }

    /// Whether the hook is for the tool that has this name in Depute.
    ///
    /// A list may name the tool as any host does. An expression sees only Claude Code's names, since it may exclude one.
    pub fn matches_tool(&self, tool: &str) -> bool {
        if self.matches(claude_name(tool)) {
            return true;
        }
        match self.0 {
            Kind::Names(_) => {
                self.matches(tool) || other_names(tool).iter().any(|name| self.matches(name))
            }
            _ => tool == SPAWN_AGENT && self.matches("Task"),
        }
    }

    /// Whether the hook is for any of the built-in tools.
    pub fn matches_a_built_in_tool(&self) -> bool {
        built_in_tools().any(|tool| self.matches_tool(tool))
    }

    /// Whether the hook is for the sub-agent that has this name in Depute.
    pub fn matches_agent(&self, agent: &str) -> bool {
        self.matches(agent) || (agent == "general" && self.matches("general-purpose"))
    }
}
