//! Recognises the scripts that only read.

use super::{
    programs::is_system_program,
    script::{Script, SimpleCommand, Unknown},
    words::Word,
};

/// These have no option by which they write a file or start a program.
const READING_PROGRAMS: &[&str] = &[
    "cat", "cd", "du", "grep", "head", "ls", "pwd", "stat", "tail", "wc", "which",
];
const READING_GIT_SUBCOMMANDS: &[&str] = &[
    "blame",
    "diff",
    "log",
    "ls-files",
    "rev-parse",
    "show",
    "status",
];
/// With only these options, `git branch` lists branches.
const BRANCH_LISTING_OPTIONS: &[&str] =
    &["--show-current", "--list", "--all", "-a", "-r", "-v", "-vv"];

impl Script {
    /// Whether each of the script's commands is on the short list of those that only read.
    pub(crate) fn only_reads(&self) -> bool {
        self.unknown == Unknown::Nothing
            && !self.commands.is_empty()
            && self.commands.iter().all(only_reads)
            && self
                .redirections
                .iter()
                .all(|redirection| !redirection.writes)
    }
}

fn only_reads(command: &SimpleCommand) -> bool {
    let Some((name, arguments)) = command.core().split_first() else {
        return false;
    };
    let is = |program: &&str| name.is_literal && is_system_program(name, program);
    // A pattern could expand to an option.
    let are_literal = arguments.iter().all(|word| word.is_literal);
    let reads = if is(&"git") {
        are_literal && git_only_reads(arguments)
    } else if is(&"find") {
        // What `find` runs or deletes is a part of the script of its own.
        are_literal
    } else {
        READING_PROGRAMS.iter().any(is)
    };
    reads && command.has_harmless_prefix
}

fn git_only_reads(arguments: &[Word]) -> bool {
    let words = arguments.iter().map(|word| word.text.as_str());
    let mut words = words.skip_while(|word| *word == "--no-pager");
    match words.next() {
        Some("branch") => words.all(|word| BRANCH_LISTING_OPTIONS.contains(&word)),
        Some(subcommand) => {
            READING_GIT_SUBCOMMANDS.contains(&subcommand)
                && !words.any(|word| word.starts_with("--output"))
        }
        None => false,
    }
}
