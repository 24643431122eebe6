//! Decides whether an agent gets the `git` tool, which shows a repository's history and diffs.
//!
//! Few files name that tool, so the answer follows from what they say about reading and about commands.

use std::collections::BTreeSet;

use depute_rights::{Rights, ToolSet, Verdict};
use depute_text::wildcard_matches;

use crate::{
    tool_names::{self, GIT, Sense},
    verdicts::is_catch_all,
};

const READING_TOOLS: [&str; 3] = ["read_file", "grep", "glob"];
/// The commands that show what the `git` tool shows.
const READING_COMMANDS: [&str; 3] = ["git diff", "git log", "git show"];
/// To deny one of these says nothing against reading the history.
const CHANGING_SUBCOMMANDS: &[&str] = &[
    "add", "checkout", "clean", "commit", "merge", "pull", "push", "rebase", "reset", "restore",
    "stash", "switch",
];

/// What a file has said so far that affects the `git` tool.
#[derive(Debug, Default)]
pub(crate) struct GitAccess {
    pub(crate) is_allowed_by_name: bool,
    pub(crate) is_denied: bool,
    is_asked_for: bool,
}

impl GitAccess {
    /// Notes a limit on all tools but the `unaffected` ones. Git would show what a limit on reading hides.
    pub(crate) fn note_limit(&mut self, unaffected: &ToolSet) {
        self.is_denied |= READING_TOOLS.iter().any(|tool| !unaffected.contains(tool));
    }

    /// Notes a verdict on the calls of `tool` that match `pattern`.
    pub(crate) fn note_pattern(&mut self, tool: &str, pattern: &str, verdict: Verdict) {
        match verdict {
            Verdict::Allow => {}
            Verdict::Ask => {
                // To ask for every command says nothing about git.
                self.is_asked_for |= tool_names::denied_by(tool).contains(&"bash")
                    && pattern.to_lowercase().contains(GIT)
                    && may_match_reading_command(pattern);
            }
            Verdict::Deny => {
                let denied = tool_names::denied_by(tool);
                let can_run_git = denied.contains(&"bash") || denied.contains(&GIT);
                let is_git_tool = tool_names::meaning(tool, Sense::Wide) == [GIT];
                self.is_denied |=
                    can_run_git && (is_git_tool || may_match_reading_command(pattern));
            }
        }
    }

    /// Notes a map from patterns to verdicts. Its catch-all doesn't count if git's reading commands are
    /// exempt from it.
    pub(crate) fn note_pattern_map(&mut self, tool: &str, patterns: &[(&str, Verdict)]) {
        let allows = |command: &str| {
            patterns.iter().any(|&(pattern, verdict)| {
                verdict == Verdict::Allow
                    && (wildcard_matches(pattern, command)
                        || wildcard_matches(pattern, &format!("{command} ")))
            })
        };
        let allows_reading = READING_COMMANDS.into_iter().all(allows);
        for &(pattern, verdict) in patterns {
            if !(allows_reading && is_catch_all(pattern)) {
                self.note_pattern(tool, pattern, verdict);
            }
        }
    }

    pub(crate) fn apply(self, rights: &mut Rights) {
        if self.is_asked_for {
            rights.unasked.narrow(&ToolSet::all_but([GIT]));
        }
        // An agent without commands couldn't have run git either.
        let is_wanted = self.is_allowed_by_name || rights.allowed.contains("bash");
        if self.is_denied || !is_wanted {
            rights.allowed.narrow(&ToolSet::all_but([GIT]));
        }
    }
}

/// Whether an agent that may use these tools without limits could have run git itself.
pub(crate) fn is_implied_by(tools: &BTreeSet<String>) -> bool {
    tools.contains("read_file") && tools.contains("bash")
}

fn may_match_reading_command(pattern: &str) -> bool {
    let pattern = pattern.to_lowercase();
    let mut from_git = pattern
        .split(|c: char| !c.is_alphanumeric() && c != '-')
        .filter(|word| !word.is_empty())
        .skip_while(|word| *word != GIT);
    if from_git.next().is_none() {
        return READING_COMMANDS
            .iter()
            .any(|command| wildcard_matches(&pattern, command));
    }
    from_git
        .next()
        .is_none_or(|subcommand| !CHANGING_SUBCOMMANDS.contains(&subcommand))
}
