//! A file's patterns of commands and paths. A tool whose patterns can't all be kept is asked for on every call.

use std::collections::BTreeSet;

use depute_types::{CallPattern, PatternList, Permission, Rights, RuleSource, ToolSet, Verdict};

use crate::tool_lists::CATCH_ALL;

/// The tools whose calls a pattern can decide, and what the pattern is then about.
const DECIDABLE: &[(&str, &str)] = &[
    ("bash", CallPattern::COMMAND),
    ("read_file", CallPattern::READ),
    ("grep", CallPattern::READ),
    ("write_file", CallPattern::EDIT),
    ("edit_file", CallPattern::EDIT),
    ("web_fetch", CallPattern::FETCH),
];

#[derive(Debug, Default)]
pub(crate) struct Patterns {
    lists: Vec<PatternList>,
    always_asked: BTreeSet<&'static str>,
}

/// What patterns on these tools are about.
fn kinds(tools: &[&str]) -> BTreeSet<&'static str> {
    DECIDABLE
        .iter()
        .filter(|(tool, _)| tools.contains(tool))
        .map(|&(_, kind)| kind)
        .collect()
}

fn entry(kind: &str, pattern: &str, verdict: Verdict) -> Option<Permission> {
    let written = if CATCH_ALL.contains(&pattern) {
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

impl Patterns {
    /// Notes that every tool but those `spared` is asked for, whatever a pattern says.
    pub(crate) fn note_question(&mut self, spared: &ToolSet) {
        self.always_asked.extend(
            DECIDABLE
                .iter()
                .map(|&(tool, _)| tool)
                .filter(|tool| !spared.contains(tool)),
        );
    }

    /// Denies or asks for what matches any pattern. Whether all of them could be kept.
    pub(crate) fn limit(&mut self, tools: &[&str], patterns: &[String], verdict: Verdict) -> bool {
        let entries = kinds(tools)
            .into_iter()
            .flat_map(|kind| patterns.iter().map(move |it| entry(kind, it, verdict)));
        let entries = Vec::from_iter(entries);
        self.lists
            .extend(entries.iter().flatten().cloned().map(PatternList::from));
        entries.iter().all(Option::is_some)
    }

    /// Adds patterns of which the last to match wins. Whether all of them could be kept.
    pub(crate) fn order(
        &mut self,
        tools: &[&str],
        patterns: &[(&str, Verdict)],
        is_loose: bool,
    ) -> bool {
        // What such a pattern of `grep` is about differs from host to host.
        if tools == ["grep"] {
            return false;
        }
        let list = |kind| {
            let entries = patterns
                .iter()
                .map(|&(pattern, verdict)| entry(kind, pattern, verdict));
            let only = tools
                .first()
                .filter(|_| kind == CallPattern::EDIT && tools.len() == 1)
                .map(|&it| it.to_owned());
            Some(PatternList {
                entries: entries.collect::<Option<_>>()?,
                only,
                is_loose,
            })
        };
        kinds(tools)
            .into_iter()
            .map(list)
            .collect::<Option<Vec<_>>>()
            .map(|lists| self.lists.extend(lists))
            .is_some()
    }

    pub(crate) fn apply(self, rights: &mut Rights) {
        let is_patterned =
            |tool: &&str| !rights.unasked.contains(tool) && !self.always_asked.contains(tool);
        let decided_tools = DECIDABLE
            .iter()
            .map(|&(tool, _)| tool)
            .filter(is_patterned)
            .map(Into::into)
            .collect();
        rights.set_patterns(self.lists, decided_tools);
    }
}
