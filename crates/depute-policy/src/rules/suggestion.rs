//! The rule that a person may save for commands like one.

use depute_types::{CallPattern, Subject, ToolKind};

use super::Call;
use crate::shell::{Part, Word};

pub(super) const MAX_PARTS: usize = 8;
/// With other arguments, these would do something else altogether, so a rule names the very command.
const EXACT: &[&str] = &[
    "awk", "bash", "chmod", "chown", "cp", "curl", "dash", "dd", "eval", "gawk", "kill", "ln",
    "mv", "node", "perl", "php", "pkill", "rm", "rsync", "ruby", "scp", "sed", "sh", "source", ".",
    "ssh", "tar", "tee", "wget", "zsh",
];
/// The same for these subcommands of git, which show with some arguments and destroy with others.
const EXACT_IN_GIT: &[&str] = &[
    "branch", "checkout", "clean", "config", "push", "remote", "reset", "restore", "rm", "tag",
];
/// These only show something, so their first argument is no subcommand.
const SHOWING: &[&str] = &[
    "cat", "cd", "diff", "du", "echo", "file", "grep", "head", "ls", "pwd", "pytest", "rg", "jq",
    "stat", "tail", "wc", "which",
];
/// After these words comes the name of what is run.
const RUNNING: &[&str] = &[
    "run",
    "run-script",
    "exec",
    "dlx",
    "x",
    "-m",
    "compose",
    "tool",
];

pub(super) fn like(part: &Part) -> Option<CallPattern> {
    let (before, words) = part.words.split_at(part.start);
    let program = words.first()?.text.rsplit('/').next()?;
    let is_name = |at: usize| {
        let is_word = |text: &str| {
            text.chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_:".contains(c))
        };
        words.get(at).is_some_and(|it| {
            it.text.starts_with(|c: char| c.is_ascii_alphabetic()) && is_word(&it.text)
        })
    };
    let runs_another = words
        .get(1)
        .is_some_and(|word| RUNNING.contains(&word.text.as_str()));
    let fixed = match program {
        _ if EXACT.contains(&program) || !part.is_plain => None,
        "git"
            if words
                .get(1)
                .is_some_and(|word| EXACT_IN_GIT.contains(&word.text.as_str())) =>
        {
            None
        }
        _ if SHOWING.contains(&program) => Some(1),
        _ if runs_another => is_name(2).then_some(3),
        _ => is_name(1).then_some(2),
    };
    let named = before
        .iter()
        .filter(|_| !part.is_plain)
        .chain(&words[..fixed.unwrap_or(words.len())]);
    let quote = |word: &Word| match word
        .text
        .contains(|c: char| c.is_whitespace() || "'\"\\".contains(c))
    {
        _ if !word.is_literal || word.text.contains(|c: char| c == '*' || c.is_control()) => None,
        true => shlex::try_quote(&word.text).ok().map(String::from),
        false => Some(word.text.clone()),
    };
    let text = named.map(quote).collect::<Option<Vec<_>>>()?.join(" ");
    format!("bash({text}{})", if fixed.is_some() { " *" } else { "" })
        .parse()
        .ok()
}

/// For a call that leaves this machine: its host, or its tool. A rule that names a host opens private addresses too, so
/// none is offered for a name that is likely to have one.
pub(super) fn remote(call: Call<'_>) -> Option<CallPattern> {
    match (call.subjects, &call.tool.kind) {
        ([Subject::Host(host, _)], _) => {
            let is_public = host.contains('.') && host.parse::<std::net::IpAddr>().is_err();
            is_public
                .then(|| format!("{}(domain:{host})", CallPattern::FETCH))?
                .parse()
                .ok()
        }
        (_, ToolKind::Search | ToolKind::Member { .. }) => call.tool.name.parse().ok(),
        _ => None,
    }
}
