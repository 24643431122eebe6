//! Splits a list of tools into names. Doubt grants nothing, and limits all that it could mean.

use depute_frontmatter::{Diagnostic, Field};
use serde_json::Value;

use crate::{
    tool_names,
    values::{as_strings, expected},
};

pub(crate) const CATCH_ALL: &[&str] = &["*", "**", "**/*"];

/// Words after which the names in a list are the ones that the author doesn't want.
const NEGATIONS: &[&str] = &[
    "except",
    "excluding",
    "exclude",
    "but",
    "without",
    "minus",
    "no",
    "not",
];

/// A name, and the patterns such as `(git:*)` that limit it.
pub(crate) type Item<'v> = (&'v str, Vec<String>);

/// The names that a list allows. Words are names only if all of them are tools: `Execute SQL` is not `bash`.
pub(crate) fn allowed<'v>(field: &Field, list: &'v Value) -> Result<Vec<Item<'v>>, Diagnostic> {
    items(field, list, |phrase| {
        match words(phrase).find(|word| is_negation(word)) {
            Some(word) => Err(Diagnostic::error(format!(
                "`{word}` can't take a tool out of `{}`",
                field.key
            ))
            .at(field.span_of(word))
            .with_help("name the unwanted tools in `disallowedTools`")),
            // `Web Search` is one tool, and not `search`, which reads files.
            None if phrase.trim().eq_ignore_ascii_case("web search") => Ok(vec!["web_search"]),
            None if phrase.trim().eq_ignore_ascii_case("web fetch") => Ok(vec!["web_fetch"]),
            None if words(phrase).nth(1).is_none() || words(phrase).all(tool_names::is_known) => {
                Ok(words(phrase).collect())
            }
            None => Ok(vec![phrase.trim()]),
        }
    })
}

/// The names that a list denies or asks for: every word.
pub(crate) fn limited<'v>(field: &Field, list: &'v Value) -> Result<Vec<Item<'v>>, Diagnostic> {
    items(field, list, |phrase| Ok(words(phrase).collect()))
}

fn words(phrase: &str) -> impl Iterator<Item = &str> {
    let words = phrase
        .split_whitespace()
        .map(|word| word.trim_matches(|c| "\"'“”‘’`;".contains(c)));
    words.filter(|word| !matches!(*word, "" | "-"))
}

fn is_negation(word: &str) -> bool {
    let bare = word.trim_end_matches(':');
    word.starts_with(['!', '-'])
        || NEGATIONS
            .iter()
            .any(|negation| bare.eq_ignore_ascii_case(negation))
}

fn items<'v>(
    field: &Field,
    list: &'v Value,
    names_in: impl Fn(&'v str) -> Result<Vec<&'v str>, Diagnostic>,
) -> Result<Vec<Item<'v>>, Diagnostic> {
    let unclear = || expected(field, "a list of tool names, such as `[read_file, grep]`");
    let strings = if list.is_null() {
        Vec::new()
    } else {
        as_strings(list).ok_or_else(unclear)?
    };
    // YAML splits `[Bash(a, b)]` at the comma, so the depth carries over between strings.
    let (mut items, mut depth, mut inside) = (Vec::<Item<'v>>::new(), 0_usize, String::new());
    for text in strings {
        let mut after_pattern = false;
        for piece in text.split_inclusive([',', '(', ')']) {
            if depth > 0 {
                inside.push_str(piece);
            } else {
                let names = names_in(piece.trim_end_matches([',', '(', ')']))?;
                // `*` stands for every tool only as a whole item.
                if names == ["*"] && (after_pattern || piece.ends_with('(')) {
                    return Err(unclear());
                }
                items.extend(names.into_iter().map(|name| (name, Vec::new())));
            }
            after_pattern = piece.ends_with(')');
            depth += usize::from(piece.ends_with('('));
            depth = depth
                .checked_sub(usize::from(after_pattern))
                .ok_or_else(unclear)?;
            if depth == 0 && inside.pop().is_some() {
                items
                    .last_mut()
                    .ok_or_else(unclear)?
                    .1
                    .extend(patterns_in(&std::mem::take(&mut inside)));
            }
        }
        inside.push_str(if depth > 0 { ", " } else { "" });
    }
    if depth == 0 {
        Ok(items)
    } else {
        Err(unclear())
    }
}

/// The patterns between a name's brackets, or none if they limit nothing. A comma parts two patterns only before a
/// space or after a `*`, and outside braces.
fn patterns_in(text: &str) -> Vec<String> {
    let (mut patterns, mut open) = (Vec::new(), String::new());
    for piece in text.split(',') {
        let is_apart = (piece.starts_with(' ') || open.ends_with("*,"))
            && open.matches('{').count() == open.matches('}').count();
        if is_apart && open.pop().is_some() {
            patterns.push(std::mem::take(&mut open).trim().to_owned());
        }
        open.extend([piece, ","]);
    }
    open.pop();
    patterns.push(open.trim().to_owned());
    if patterns
        .iter()
        .all(|pattern| CATCH_ALL.contains(&pattern.as_str()))
    {
        Vec::new()
    } else {
        patterns
    }
}
