//! Finds [guarded keys](crate::Reader::guarded_keys) in places where they would be read as text.

use nom::{
    Parser,
    branch::alt,
    character::complete::{char, one_of, space0},
    combinator::{all_consuming, opt, rest},
    multi::separated_list0,
    sequence::terminated,
};
use serde_json::Value;

use crate::{
    Diagnostic, Severity, Span,
    fence::Frontmatter,
    key_rules::KeyRules,
    lines::Line,
    raw_field::{RawField, split_key, word},
};

/// Returns an error for a guarded key in a value that is not valid YAML.
pub(crate) fn find_in_invalid_value(rules: &KeyRules, field: &RawField<'_>) -> Option<Diagnostic> {
    let last_line = field.content_lines().last()?;
    let is_guarded = |key: &&str| (rules.is_guarded)(key);
    let (key, line) = field.continuation.iter().find_map(|line| {
        // A single word on the last line is only the end of a wrapped sentence.
        let has_value = |key: &&str| *key != line.content() || line.number != last_line.number;
        let key = key_with_colon(line)
            .filter(is_guarded)
            .or_else(|| key_without_colon(line).filter(has_value).filter(is_guarded))?;
        Some((key, line))
    })?;
    let colon = if line.text.contains('：') {
        ", with a half-width colon"
    } else {
        ""
    };
    let help = format!("write `{key}:` at the start of its line{colon}, or put the text in quotes");
    let message = format!("`{key}` would be read as part of `{}`", field.key);
    Some(
        Diagnostic::error(message)
            .at(Span::whole(line))
            .with_help(help),
    )
}

/// Returns a warning for a guarded key in the `lines` that YAML reads as the text of `field`.
pub(crate) fn find_in_valid_value<'a>(
    rules: &KeyRules,
    field: &RawField<'_>,
    value: &Value,
    lines: impl IntoIterator<Item = &'a Line<'a>>,
) -> Option<Diagnostic> {
    // Whoever writes a block scalar means all of it as text.
    if field.is_block_scalar() || !(value.is_string() || rules.is_prose(field.key)) {
        return None;
    }
    let (key, line) = first_guarded_key(rules, lines)?;
    let help = format!("if it is a field, write `{key}:` unindented and outside any quotes");
    let message = format!("`{key}` would be read as part of `{}`", field.key);
    Some(
        Diagnostic::warning(message)
            .at(Span::whole(line))
            .with_help(help),
    )
}

/// Reports a guarded key between the closing fence and another fence.
pub(crate) fn find_in_body(rules: &KeyRules, frontmatter: &Frontmatter<'_>) -> Option<Diagnostic> {
    let closing = frontmatter.closing?;
    let paragraph = frontmatter.paragraph_before_next_fence();
    let (key, line) = first_guarded_key(rules, &paragraph)?;
    // Every tool ends the frontmatter at `---`. Any other fence was probably meant as a divider.
    let severity = if closing.content() == "---" {
        Severity::Warning
    } else {
        Severity::Error
    };
    let help = format!(
        "line {} closes the frontmatter, so remove or indent it",
        closing.number
    );
    let message = format!("`{key}` would be read as part of the body");
    Some(
        Diagnostic::new(severity, message)
            .at(Span::whole(line))
            .with_help(help),
    )
}

fn first_guarded_key<'a>(
    rules: &KeyRules,
    lines: impl IntoIterator<Item = &'a Line<'a>>,
) -> Option<(&'a str, &'a Line<'a>)> {
    lines.into_iter().find_map(|line| {
        let key = key_with_colon(line)?;
        (rules.is_guarded)(key).then_some((key, line))
    })
}

/// The key of a line that looks like a field, even as an item of a list.
fn key_with_colon<'a>(line: &Line<'a>) -> Option<&'a str> {
    let (key, _) = split_key(line.content().trim_start_matches(['-', ' ']))?;
    Some(key)
}

/// The first word of a line that looks like a field without its colon: `tools = [a]`, `tools a, b`.
fn key_without_colon<'a>(line: &Line<'a>) -> Option<&'a str> {
    let assignment = (one_of("=[{;："), rest).map(drop);
    let list = (separated_list0((char(','), space0), word), opt(char(','))).map(drop);
    let mut field = all_consuming(terminated(word, (space0, alt((assignment, list)))));
    let (_, key) = field.parse(line.content()).ok()?;
    Some(key)
}
