//! The grammar for values that YAML refuses. It says `None` wherever a reading would be a guess.

use nom::{
    IResult, Parser,
    branch::alt,
    bytes::complete::{is_not, tag, take_until},
    character::complete::{char, multispace0, one_of, space0, space1},
    combinator::{all_consuming, eof, opt, recognize, rest},
    multi::{many1_count, separated_list0},
    sequence::{delimited, preceded, terminated},
};
use serde_json::{Map, Value};

use crate::{
    entries::{Entry, quoted},
    lines::Line,
};

const MAX_DEPTH: usize = 16;

/// An entry's lines as running text, folded as YAML folds them.
pub(crate) fn prose(entry: &Entry<'_>) -> String {
    let is_trailer = |line: &Line<'_>| line.is_blank_or_comment();
    let end = entry
        .continuation
        .iter()
        .rposition(|line| !is_trailer(line))
        .map_or(0, |last| last + 1);
    let inline = entry.inline.trim();
    let header: IResult<_, _> =
        all_consuming(terminated(one_of("|>"), opt(one_of("+-")))).parse(inline);
    let style = header.ok().map(|(_, style)| style);
    let mut text = String::from(if style.is_some() { "" } else { inline });
    for line in &entry.continuation[..end] {
        if line.is_blank() || style == Some('|') {
            text.push('\n');
        } else if !text.ends_with('\n') {
            text.push(' ');
        }
        text.push_str(line.content());
    }
    unquote(text.trim()).to_owned()
}

fn unquote(text: &str) -> &str {
    ['"', '\'']
        .iter()
        .find_map(|&mark| text.strip_prefix(mark)?.strip_suffix(mark))
        .unwrap_or(text)
}

/// An entry's value as a scalar, a list or a map.
pub(crate) fn value(entry: &Entry<'_>) -> Option<Value> {
    let lines: Vec<_> = entry
        .continuation
        .iter()
        .filter(|line| !line.is_blank_or_comment())
        .collect();
    node(entry.inline, &lines, 0)
}

fn node(inline: &str, below: &[&Line<'_>], depth: usize) -> Option<Value> {
    let inline = uncomment(inline);
    let Some(first) = below.first() else {
        return flow_list(inline).or_else(|| scalar(inline));
    };
    if inline.starts_with('[') || (inline.is_empty() && first.content().starts_with('[')) {
        let lines = below.iter().map(|line| uncomment(line.text));
        return flow_list(
            &std::iter::once(inline)
                .chain(lines)
                .collect::<Vec<_>>()
                .join(" "),
        );
    }
    if !inline.is_empty() || depth > MAX_DEPTH {
        return None;
    }
    if item(first.content()).is_ok() {
        return below
            .iter()
            .map(|line| scalar(uncomment(item(line.content()).ok()?.1)))
            .collect();
    }
    let mut map = Map::new();
    for lines in below.chunk_by(|_, next| next.depth() > first.depth()) {
        let (head, below) = lines
            .split_first()
            .filter(|(head, _)| head.depth() == first.depth())?;
        let (inline, key) = map_key(head.content()).ok()?;
        if map
            .insert(key.to_owned(), node(inline, below, depth + 1)?)
            .is_some()
        {
            return None;
        }
    }
    Some(Value::Object(map))
}

fn uncomment(text: &str) -> &str {
    text.split(" #").next().unwrap_or(text).trim()
}

fn item(input: &str) -> IResult<&str, &str> {
    preceded((char('-'), space1), rest).parse(input)
}

fn map_key(input: &str) -> IResult<&str, &str> {
    let last = terminated(is_not(":"), (char(':'), eof));
    alt((
        terminated(quoted, (space0, char(':'))),
        terminated(take_until(": "), tag(": ")),
        last,
    ))
    .parse(input)
}

fn flow_list(input: &str) -> Option<Value> {
    let call = delimited(char('('), is_not(")"), char(')'));
    let element = recognize(many1_count(alt((quoted, call, is_not(",[]{}(")))));
    let elements = terminated(
        separated_list0((char(','), multispace0), element),
        opt(char(',')),
    );
    let parsed: IResult<_, _> = all_consuming(delimited(
        (char('['), multispace0),
        elements,
        (multispace0, char(']')),
    ))
    .parse(input.trim());
    parsed
        .ok()?
        .1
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
    match text {
        "true" | "True" | "TRUE" => Some(true.into()),
        "false" | "False" | "FALSE" => Some(false.into()),
        _ if text.is_empty() || is_alias || text.starts_with(['[', '{', '&', '!', '|', '>']) => {
            None
        }
        _ if text.matches('"').count() % 2 == 1
            || (text.starts_with('\'') && !text.ends_with('\'')) =>
        {
            None
        }
        _ => Some(text.into()),
    }
}
