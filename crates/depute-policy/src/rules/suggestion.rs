//! Suggests the rule that a person may save to allow calls like the one they were asked about.

use std::net::IpAddr;

use depute_types::{CallPattern, Subject, ToolKind};

use super::call::Call;
use crate::shell::{SimpleCommand, Word};

/// How many commands of a script get a suggestion.
pub(super) const MAX_COMMANDS: usize = 8;
/// With other arguments these would do something else altogether, so a rule names the exact command.
const EXACT_PROGRAMS: &[&str] = &[
    "awk", "bash", "chmod", "chown", "cp", "curl", "dash", "dd", "eval", "gawk", "kill", "ln",
    "mv", "node", "perl", "php", "pkill", "rm", "rsync", "ruby", "scp", "sed", "sh", "source", ".",
    "ssh", "tar", "tee", "wget", "zsh",
];
/// These subcommands of git show with some arguments and destroy with others, so a rule names the exact command.
const EXACT_GIT_SUBCOMMANDS: &[&str] = &[
    "branch", "checkout", "clean", "config", "push", "remote", "reset", "restore", "rm", "tag",
];
/// These have no subcommands, and do much the same with any arguments.
const ANY_ARGUMENT_PROGRAMS: &[&str] = &[
    "cat", "cd", "diff", "du", "echo", "file", "grep", "head", "ls", "pwd", "pytest", "rg", "jq",
    "stat", "tail", "wc", "which",
];
/// After one of these comes the name of what is run, as in `npm run lint`.
const RUNNER_SUBCOMMANDS: &[&str] = &[
    "run",
    "run-script",
    "exec",
    "dlx",
    "x",
    "-m",
    "compose",
    "tool",
];

/// A rule for `command` that is as wide as is safe, such as `bash(cargo test *)`.
pub(super) fn for_command(command: &SimpleCommand) -> Option<CallPattern> {
    let pattern = if !command.has_harmless_prefix {
        quote_words(&command.words)?
    } else if let Some(count) = words_before_wildcard(command.core()) {
        quote_words(&command.core()[..count])? + " *"
    } else {
        quote_words(command.core())?
    };
    format!("bash({pattern})").parse().ok()
}

/// How many words say what a command does, so that any arguments may follow. `None` if all of them matter.
fn words_before_wildcard(words: &[Word]) -> Option<usize> {
    let program = words.first()?.text.rsplit('/').next()?;
    let argument = |index: usize| words.get(index).map_or("", |word| word.text.as_str());
    let subcommand = argument(1);
    if EXACT_PROGRAMS.contains(&program)
        || (program == "git" && EXACT_GIT_SUBCOMMANDS.contains(&subcommand))
    {
        None
    } else if ANY_ARGUMENT_PROGRAMS.contains(&program) {
        Some(1)
    } else if RUNNER_SUBCOMMANDS.contains(&subcommand) {
        is_name(argument(2)).then_some(3)
    } else {
        is_name(subcommand).then_some(2)
    }
}

/// Whether an argument looks like the name of a subcommand or a task, and not like an option or a path.
fn is_name(argument: &str) -> bool {
    argument.starts_with(|c: char| c.is_ascii_alphabetic())
        && argument
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_:".contains(c))
}

/// Writes words as a pattern that matches only them. `None` if no pattern can.
fn quote_words(words: &[Word]) -> Option<String> {
    let mut quoted = Vec::new();
    for Word { text, is_literal } in words {
        if !is_literal || text.contains(|c: char| c == '*' || c.is_control()) {
            return None;
        }
        if text.contains(|c: char| c.is_whitespace() || "'\"\\".contains(c)) {
            quoted.push(shlex::try_quote(text).ok()?);
        } else {
            quoted.push(text.into());
        }
    }
    Some(quoted.join(" "))
}

/// A rule for a call that leaves this machine, which names its host or else its tool.
pub(super) fn for_remote_call(call: Call<'_>) -> Option<CallPattern> {
    if let [Subject::Host(host, _)] = call.subjects {
        // A rule that names a host opens its private addresses too, so none is offered where those are likely.
        if !host.contains('.') || host.parse::<IpAddr>().is_ok() {
            return None;
        }
        return format!("{}(domain:{host})", CallPattern::FETCH)
            .parse()
            .ok();
    }
    match call.tool.kind {
        ToolKind::Search | ToolKind::Member { .. } => call.tool.name.parse().ok(),
        _ => None,
    }
}
