//! Turns the pattern of a rule about commands or agents into globs.

use depute_types::{CallPattern, Permission, Verdict};
use globset::{GlobBuilder, GlobSet};

use crate::shell::INNER_SPACE;

/// Compiles a rule's pattern. In a loose pattern, `?` is a wildcard as well as `*`.
pub(super) fn compile(permission: &Permission, is_loose: bool) -> Option<GlobSet> {
    let allows = permission.verdict == Verdict::Allow;
    let wildcards: &[char] = if is_loose { &['*', '?'] } else { &['*'] };
    let ignores_case = permission.calls.tool() != CallPattern::COMMAND;

    let mut texts = Vec::new();
    for pattern in meanings(permission.calls.pattern()?, allows) {
        let text = normalise_words(&pattern, allows);
        // `git diff *` matches `git diff` too.
        if let Some(without_arguments) = text.strip_suffix(" *") {
            texts.push(without_arguments.to_owned());
        }
        texts.push(text);
    }

    let mut globs = Vec::new();
    for text in texts {
        let mut glob = escape_except(&text, wildcards);
        // To a glob, `**` is about folders.
        while glob.contains("**") {
            glob = glob.replace("**", "*");
        }
        globs.push(
            GlobBuilder::new(&glob)
                .case_insensitive(ignores_case)
                .build()
                .ok()?,
        );
    }
    GlobSet::new(globs).ok()
}

/// What a pattern may mean. `git diff:*` is another tool's way to write `git diff *`.
fn meanings(written: &str, allows: bool) -> Vec<String> {
    let Some(prefix) = written.strip_suffix(":*") else {
        return vec![written.to_owned()];
    };
    let separator = if prefix.ends_with('=') { "" } else { " " };
    let mut meanings = vec![format!("{prefix}{separator}*")];
    // The colon may be meant literally, as in `npm run test:*`, so a limit covers that too.
    if !allows {
        meanings.push(written.to_owned());
    }
    meanings
}

/// Removes a pattern's quotes, and puts one space between its words.
fn normalise_words(pattern: &str, allows: bool) -> String {
    // To `shlex`, a `#` starts a comment.
    let words = shlex::split(pattern)
        .filter(|_| !pattern.contains('#'))
        .unwrap_or_else(|| pattern.split_whitespace().map(Into::into).collect());
    // An approval tells `a "b c"` from `a b c`, and a limit covers both.
    let inner_space = if allows { INNER_SPACE } else { " " };
    let words: Vec<String> = words
        .iter()
        .map(|word| word.replace(char::is_whitespace, inner_space))
        .collect();
    words.join(" ")
}

/// `text` as a glob in which only the `wildcards` are special.
pub(super) fn escape_except(text: &str, wildcards: &[char]) -> String {
    let mut glob = String::new();
    for c in text.chars() {
        if "*?[]{}\\".contains(c) && !wildcards.contains(&c) {
            glob.push('\\');
        }
        glob.push(c);
    }
    glob
}
