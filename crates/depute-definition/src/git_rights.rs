//! Who gets the `git` tool. Few files name it, so it follows from what they say of reading and of commands.

use depute_text::wildcard_matches;
use depute_types::{Rights, ToolSet};

use crate::tool_names::{self, GIT, Sense};

const READING: [&str; 3] = ["read_file", "grep", "glob"];
const SHOWING: [&str; 3] = ["git diff", "git log", "git show"];
/// Denying one of these says nothing against reading history.
const CHANGING: &[&str] = &[
    "add", "checkout", "clean", "commit", "merge", "pull", "push", "rebase", "reset", "restore",
    "stash", "switch",
];

/// What a file has said so far that bears on it.
#[derive(Debug, Default)]
pub(crate) struct GitRights {
    /// The file allows the tool by name.
    pub(crate) is_named: bool,
    pub(crate) is_taken_away: bool,
    is_asked: bool,
}

impl GitRights {
    /// Notes a limit that leaves only `spared` alone. The tool would show what a limit on reading hides.
    pub(crate) fn note_limit(&mut self, spared: &ToolSet) {
        self.is_taken_away |= READING.iter().any(|tool| !spared.contains(tool));
    }

    /// Notes that `tool` is denied for what matches `pattern`.
    pub(crate) fn note_denial(&mut self, tool: &str, pattern: &str) {
        let denies_commands = tool_names::denied_by(tool)
            .iter()
            .any(|&it| it == "bash" || it == GIT);
        let is_git = tool_names::meaning(tool, Sense::Wide) == [GIT];
        self.is_taken_away |= denies_commands && (is_git || covers_reading(pattern));
    }

    /// Notes that `tool` is asked for where it matches `pattern`. Asking for every command says nothing of git.
    pub(crate) fn note_question(&mut self, tool: &str, pattern: &str) {
        let runs_commands = tool_names::denied_by(tool).contains(&"bash");
        self.is_asked |=
            runs_commands && pattern.to_lowercase().contains(GIT) && covers_reading(pattern);
    }

    pub(crate) fn apply(self, rights: &mut Rights) {
        if self.is_asked {
            rights.unasked.narrow(&ToolSet::all_but([GIT]));
        }
        // Without commands it couldn't have run git either.
        if self.is_taken_away || !(self.is_named || rights.allowed.contains("bash")) {
            rights.allowed.narrow(&ToolSet::all_but([GIT]));
        }
    }
}

/// Whether a pattern of commands may cover one that reads a repository.
fn covers_reading(pattern: &str) -> bool {
    let pattern = pattern.to_lowercase();
    let mut words = pattern
        .split(|c: char| !c.is_alphanumeric() && c != '-')
        .filter(|word| !word.is_empty());
    match words.any(|word| word == GIT) {
        true => words
            .next()
            .is_none_or(|command| !CHANGING.contains(&command)),
        false => SHOWING
            .iter()
            .any(|command| wildcard_matches(&pattern, command)),
    }
}

/// Whether these patterns let through all that the tool shows.
pub(crate) fn allow_reading<'a>(patterns: impl Iterator<Item = &'a str> + Clone) -> bool {
    let allows = |pattern: &str, command| {
        wildcard_matches(pattern, command) || wildcard_matches(pattern, &format!("{command} "))
    };
    SHOWING
        .iter()
        .all(|command| patterns.clone().any(|pattern| allows(pattern, command)))
}
