//! Collects a file's patterns of commands, paths and hosts.
//!
//! If one of a tool's patterns can't be turned into a rule, every call of that tool is asked for.

use std::collections::BTreeSet;

use depute_rights::{
    CallPattern, PatternList, Permission, Rights, RuleSource, SPAWN_AGENT, ToolSet, Verdict,
};

use crate::verdicts::{ToolVerdict, is_catch_all};

/// The tools whose calls a pattern can decide, each with the kind of rule that such a pattern becomes.
const RULE_KINDS: &[(&str, &str)] = &[
    ("bash", CallPattern::COMMAND),
    ("read_file", CallPattern::READ),
    ("grep", CallPattern::READ),
    ("write_file", CallPattern::EDIT),
    ("edit_file", CallPattern::EDIT),
    ("web_fetch", CallPattern::FETCH),
    (SPAWN_AGENT, SPAWN_AGENT),
];

/// How the wildcards in a list of patterns match. See [`PatternList::is_loose`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Wildcards {
    Strict,
    Loose,
}

#[derive(Debug, Default)]
pub(crate) struct Patterns {
    lists: Vec<PatternList>,
    /// The tools whose calls are asked for, whatever a pattern says.
    always_asked: BTreeSet<&'static str>,
}

impl Patterns {
    /// Notes that every tool but the `unasked` ones is asked for, whatever a pattern says.
    pub(crate) fn always_ask_unless(&mut self, unasked: &ToolSet) {
        self.always_asked
            .extend(tools_with_patterns().filter(|tool| !unasked.contains(tool)));
    }

    /// Denies or asks for the calls of `tools` that match any of `patterns`.
    pub(crate) fn add_limits(
        &mut self,
        tools: &[&str],
        patterns: &[String],
        verdict: Verdict,
    ) -> ToolVerdict {
        let mut outcome = ToolVerdict::EnforcedPatterns;
        for kind in rule_kinds(tools) {
            for pattern in patterns {
                match rule(kind, pattern, verdict) {
                    Some(rule) => self.lists.push(rule.into()),
                    None => outcome = ToolVerdict::UnenforcedPatterns,
                }
            }
        }
        outcome
    }

    /// Adds patterns of which the last to match wins. A call that matches none gets the `fallback`.
    pub(crate) fn add_ordered(
        &mut self,
        tools: &[&str],
        fallback: Verdict,
        patterns: &[(&str, Verdict)],
        wildcards: Wildcards,
    ) -> ToolVerdict {
        // Hosts differ on whether such a pattern is about a path or about the text that is searched for.
        if tools == ["grep"] {
            return ToolVerdict::UnenforcedPatterns;
        }
        let mut lists = Vec::new();
        for kind in rule_kinds(tools) {
            let rules = std::iter::once(&("*", fallback))
                .chain(patterns)
                .map(|&(pattern, verdict)| rule(kind, pattern, verdict))
                .collect();
            let Some(entries) = rules else {
                return ToolVerdict::UnenforcedPatterns;
            };
            // The two writing tools share a kind of rule, but may each have patterns of their own.
            let only = match tools {
                &[tool] if kind == CallPattern::EDIT => Some(tool.to_owned()),
                _ => None,
            };
            lists.push(PatternList {
                entries,
                only,
                is_loose: wildcards == Wildcards::Loose,
            });
        }
        self.lists.extend(lists);
        ToolVerdict::EnforcedPatterns
    }

    pub(crate) fn apply(self, rights: &mut Rights) {
        let decided_tools = tools_with_patterns()
            .filter(|tool| !rights.unasked.contains(tool) && !self.always_asked.contains(tool))
            .map(str::to_owned)
            .collect();
        rights.set_patterns(self.lists, decided_tools);
    }
}

fn tools_with_patterns() -> impl Iterator<Item = &'static str> {
    RULE_KINDS.iter().map(|&(tool, _)| tool)
}

fn rule_kinds(tools: &[&str]) -> BTreeSet<&'static str> {
    RULE_KINDS
        .iter()
        .filter(|(tool, _)| tools.contains(tool))
        .map(|&(_, kind)| kind)
        .collect()
}

fn rule(kind: &str, pattern: &str, verdict: Verdict) -> Option<Permission> {
    let written = if is_catch_all(pattern) {
        kind.to_owned()
    } else {
        format!("{kind}({pattern})")
    };
    Some(Permission::new(
        verdict,
        written.parse().ok()?,
        RuleSource::AgentFile,
    ))
}
