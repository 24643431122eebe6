//! Splits a list of tools into names and patterns.
//!
//! What is ambiguous grants nothing in a list of allowed tools, and limits all that it could mean in a
//! list of denied ones.

use depute_frontmatter::{Diagnostic, Field};
use serde_json::Value;

use crate::{
    tool_names,
    values::{as_optional_strings, expected},
    verdicts::is_catch_all,
};

/// After one of these words, the names in a list are those that the author doesn't want.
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

/// One item of a list, such as `Bash(git diff:*, git log:*)`.
pub(crate) struct ListedTool<'a> {
    pub(crate) name: &'a str,
    /// Empty if the item is about all the calls of the tool.
    pub(crate) patterns: Vec<String>,
}

/// Parses a list of allowed tools.
pub(crate) fn parse_allowed<'a>(
    field: &Field,
    list: &'a Value,
) -> Result<Vec<ListedTool<'a>>, Diagnostic> {
    parse(field, list, |phrase| allowed_names(field, phrase))
}

/// Parses a list of tools that are denied or asked for. Every word in it is a name.
pub(crate) fn parse_limited<'a>(
    field: &Field,
    list: &'a Value,
) -> Result<Vec<ListedTool<'a>>, Diagnostic> {
    parse(field, list, |phrase| Ok(words(phrase)))
}

fn negation_error(field: &Field, negation: &str) -> Diagnostic {
    let span = field.span_of(negation);
    // At the start of a line, the dash was meant to begin an item.
    let starts_line = span.source().trim_start().starts_with(negation);
    let error = match negation.strip_prefix('-') {
        Some(tool) if starts_line => Diagnostic::malformed_item(&field.key, tool),
        _ => Diagnostic::error(format!(
            "`{negation}` can't take a tool out of `{}`",
            field.key
        ))
        .with_help("name the unwanted tools in `disallowedTools`"),
    };
    error.at(span)
}

/// The names in the text between two commas of a list of allowed tools.
fn allowed_names<'a>(field: &Field, phrase: &'a str) -> Result<Vec<&'a str>, Diagnostic> {
    let words = words(phrase);
    if let Some(negation) = words.iter().find(|word| is_negation(word)) {
        return Err(negation_error(field, negation));
    }
    let phrase = phrase.trim();
    // `Web Search` is one tool. It doesn't include `search`, which reads files.
    if phrase.eq_ignore_ascii_case("web search") {
        return Ok(vec!["web_search"]);
    }
    if phrase.eq_ignore_ascii_case("web fetch") {
        return Ok(vec!["web_fetch"]);
    }
    // Several words are several names only if all of them are tools: `Execute SQL` is not `bash`.
    if words.len() > 1 && !words.iter().all(|word| tool_names::is_known(word)) {
        return Ok(vec![phrase]);
    }
    Ok(words)
}

fn words(phrase: &str) -> Vec<&str> {
    phrase
        .split_whitespace()
        .map(|word| word.trim_matches(|c| "\"'“”‘’`;".contains(c)))
        .filter(|word| !matches!(*word, "" | "-"))
        .collect()
}

fn is_negation(word: &str) -> bool {
    let without_colon = word.trim_end_matches(':');
    word.starts_with(['!', '-'])
        || NEGATIONS
            .iter()
            .any(|negation| without_colon.eq_ignore_ascii_case(negation))
}

/// Parses a list. `names_in` finds the names in each stretch of text outside brackets.
fn parse<'a>(
    field: &Field,
    list: &'a Value,
    names_in: impl Fn(&'a str) -> Result<Vec<&'a str>, Diagnostic>,
) -> Result<Vec<ListedTool<'a>>, Diagnostic> {
    const DELIMITERS: [char; 3] = [',', '(', ')'];

    let malformed = || expected(field, "a list of tool names, such as `[read_file, grep]`");
    let mut tools = Vec::new();
    let mut depth = 0_usize;
    let mut in_brackets = String::new();
    for text in as_optional_strings(list).ok_or_else(malformed)? {
        let mut follows_brackets = false;
        for piece in text.split_inclusive(DELIMITERS) {
            let opens = piece.ends_with('(');
            let closes = piece.ends_with(')');
            if depth > 0 {
                in_brackets.push_str(piece);
            } else {
                let names = names_in(piece.trim_end_matches(DELIMITERS))?;
                // `*` stands for every tool only as a whole item.
                if names == ["*"] && (follows_brackets || opens) {
                    return Err(malformed());
                }
                tools.extend(names.into_iter().map(|name| ListedTool {
                    name,
                    patterns: Vec::new(),
                }));
            }
            if opens {
                depth += 1;
            } else if closes {
                depth = depth.checked_sub(1).ok_or_else(malformed)?;
            }
            if closes && depth == 0 {
                in_brackets.pop();
                let tool = tools.last_mut().ok_or_else(malformed)?;
                tool.patterns.extend(split_patterns(&in_brackets));
                in_brackets.clear();
            }
            follows_brackets = closes;
        }
        // YAML splits `[Bash(a, b)]` at its comma, so the brackets go on in the next string.
        if depth > 0 {
            in_brackets.push_str(", ");
        }
    }
    if depth > 0 {
        return Err(malformed());
    }
    Ok(tools)
}

/// Splits the text between a tool's brackets into patterns. Returns none if they match every call.
///
/// A comma may be part of a pattern. It separates two only before a space or after a `*`, and outside braces.
fn split_patterns(text: &str) -> Vec<String> {
    let mut patterns = Vec::new();
    let mut start = 0;
    for (comma, _) in text.match_indices(',') {
        let before = &text[start..comma];
        let after = &text[comma + 1..];
        let is_in_braces = before.matches('{').count() != before.matches('}').count();
        if (after.starts_with(' ') || before.ends_with('*')) && !is_in_braces {
            patterns.push(before.trim().to_owned());
            start = comma + 1;
        }
    }
    patterns.push(text[start..].trim().to_owned());
    if patterns.iter().all(|pattern| is_catch_all(pattern)) {
        patterns.clear();
    }
    patterns
}
