//! A tolerant grammar for values that are not valid YAML. It returns `None` wherever it would have to guess.

use nom::{
    IResult, Parser,
    branch::alt,
    bytes::complete::{is_not, tag, take_until},
    character::complete::{char, multispace0, space0, space1},
    combinator::{all_consuming, eof, opt, recognize, rest},
    multi::{many1_count, separated_list0},
    sequence::{delimited, preceded, terminated},
};
use serde_json::{Map, Value};

use crate::{
    lines::Line,
    raw_field::{RawField, quoted},
};

const MAX_NESTING: usize = 16;

/// Reads a field's lines as running text, and folds them as YAML does.
pub(crate) fn prose(field: &RawField<'_>) -> String {
    let inline = field.inline.trim();
    let is_literal = matches!(inline, "|" | "|+" | "|-");
    let is_folded = matches!(inline, ">" | ">+" | ">-");
    let mut text = if is_literal || is_folded {
        String::new()
    } else {
        inline.to_owned()
    };

    // Comments at the end are about the next field.
    let last_content = field
        .continuation
        .iter()
        .rposition(|line| !line.is_blank_or_comment());
    let line_count = last_content.map_or(0, |index| index + 1);
    for line in &field.continuation[..line_count] {
        if is_literal || line.is_blank() {
            text.push('\n');
        } else if !text.ends_with('\n') {
            text.push(' ');
        }
        text.push_str(line.content());
    }
    unquote(text.trim()).to_owned()
}

/// Reads a field's value as a scalar, a list or a map.
pub(crate) fn value(field: &RawField<'_>) -> Option<Value> {
    let lines: Vec<_> = field.content_lines().collect();
    node(field.inline, &lines, 0)
}

/// Reads the value that follows a key: `inline` on the key's own line, and `below` on the lines after it.
fn node(inline: &str, below: &[&Line<'_>], nesting: usize) -> Option<Value> {
    let inline = strip_comment(inline);
    let Some(first) = below.first() else {
        return flow_list(inline).or_else(|| scalar(inline));
    };
    if inline.starts_with('[') || (inline.is_empty() && first.content().starts_with('[')) {
        let mut joined = inline.to_owned();
        for line in below {
            joined.push(' ');
            joined.push_str(strip_comment(line.text));
        }
        return flow_list(&joined);
    }
    if !inline.is_empty() || nesting > MAX_NESTING {
        return None;
    }
    if list_item(first.content()).is_ok() {
        block_list(below)
    } else {
        block_map(below, nesting)
    }
}

/// Reads lines of the form `- scalar`.
fn block_list(lines: &[&Line<'_>]) -> Option<Value> {
    lines
        .iter()
        .map(|line| {
            let (_, item) = list_item(line.content()).ok()?;
            scalar(strip_comment(item))
        })
        .collect()
}

/// Reads `key: value` lines of one indentation, each with the deeper lines that follow it.
fn block_map(lines: &[&Line<'_>], nesting: usize) -> Option<Value> {
    let depth = lines.first()?.depth();
    let mut map = Map::new();
    for entry in lines.chunk_by(|_, next| next.depth() > depth) {
        let (key_line, below) = entry.split_first()?;
        let (inline, key) = map_key(key_line.content()).ok()?;
        if key_line.depth() != depth || map.contains_key(key) {
            return None;
        }
        map.insert(key.to_owned(), node(inline, below, nesting + 1)?);
    }
    Some(Value::Object(map))
}

/// Reads `[a, b]`. A comma within quotes, or within the brackets of `Bash(a, b)`, doesn't end an element.
fn flow_list(input: &str) -> Option<Value> {
    let arguments = delimited(char('('), is_not(")"), char(')'));
    let element = recognize(many1_count(alt((quoted, arguments, is_not(",[]{}(")))));
    let elements = terminated(
        separated_list0((char(','), multispace0), element),
        opt(char(',')),
    );
    let list = delimited((char('['), multispace0), elements, (multispace0, char(']')));
    let (_, elements) = all_consuming(list).parse(input.trim()).ok()?;
    elements
        .into_iter()
        .map(|element| scalar(element.trim()))
        .collect()
}

fn scalar(text: &str) -> Option<Value> {
    if let Ok(("", inner)) = quoted(text) {
        return Some(inner.into());
    }
    let is_alias = text
        .strip_prefix('*')
        .is_some_and(|name| name.starts_with(char::is_alphanumeric));
    let is_yaml_syntax = is_alias || text.starts_with(['[', '{', '&', '!', '|', '>']);
    let has_unclosed_quote =
        text.matches('"').count() % 2 == 1 || (text.starts_with('\'') && !text.ends_with('\''));
    if text.is_empty() || is_yaml_syntax || has_unclosed_quote {
        return None;
    }
    Some(match text {
        "true" | "True" | "TRUE" => true.into(),
        "false" | "False" | "FALSE" => false.into(),
        _ => text.into(),
    })
}

fn list_item(input: &str) -> IResult<&str, &str> {
    preceded((char('-'), space1), rest).parse(input)
}

fn map_key(input: &str) -> IResult<&str, &str> {
    let in_quotes = terminated(quoted, (space0, char(':')));
    let before_value = terminated(take_until(": "), tag(": "));
    let alone_on_line = terminated(is_not(":"), (char(':'), eof));
    alt((in_quotes, before_value, alone_on_line)).parse(input)
}

fn strip_comment(text: &str) -> &str {
    text.split(" #").next().unwrap_or(text).trim()
}

fn unquote(text: &str) -> &str {
    ['"', '\'']
        .into_iter()
        .find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote))
        .unwrap_or(text)
}
