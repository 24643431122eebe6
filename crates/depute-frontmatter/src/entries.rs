//! Groups frontmatter lines into entries: a `key:` line and the lines that continue it.

use nom::{
    IResult, Parser,
    branch::alt,
    bytes::complete::{is_not, take_while1},
    character::complete::{char, space0},
    combinator::all_consuming,
    sequence::{delimited, terminated},
};

use crate::{Reader, Span, lines::Line};

pub(crate) struct Entry<'a> {
    pub(crate) key: &'a str,
    pub(crate) head: Line<'a>,
    /// What follows the colon on the key's line.
    pub(crate) inline: &'a str,
    pub(crate) continuation: Vec<Line<'a>>,
}

pub(crate) fn quoted(input: &str) -> IResult<&str, &str> {
    alt((
        delimited(char('"'), is_not("\""), char('"')),
        delimited(char('\''), is_not("'"), char('\'')),
    ))
    .parse(input)
}

/// Splits `key: value`.
pub(crate) fn key_line(content: &str) -> Option<(&str, &str)> {
    let bare = is_not(":").map(str::trim_end);
    let parsed: IResult<_, _> = terminated(alt((quoted, bare)), (space0, char(':'))).parse(content);
    let (inline, key) = parsed
        .ok()
        .filter(|_| !content.starts_with("- ") && !content.starts_with('#'))?;
    Some((key, inline))
}

pub(crate) fn word(input: &str) -> IResult<&str, &str> {
    take_while1(|c: char| c.is_alphanumeric() || matches!(c, '_' | '-')).parse(input)
}

impl<'a> Entry<'a> {
    pub(crate) fn lines(&self) -> impl Iterator<Item = &Line<'a>> {
        std::iter::once(&self.head).chain(&self.continuation)
    }

    pub(crate) fn key_span(&self) -> Span {
        let whole = Span::whole(&self.head);
        whole.find(self.key).unwrap_or(whole)
    }

    pub(crate) fn value_spans(&self) -> Vec<Span> {
        let end = self.head.text.trim_end().len();
        let inline = Span::within(&self.head, end - self.inline.trim_start().len()..end);
        let inline = Some(inline).filter(|span| !span.columns().is_empty());
        let rest = self
            .continuation
            .iter()
            .filter(|line| !line.is_blank_or_comment())
            .map(Span::whole);
        inline.into_iter().chain(rest).collect()
    }

    /// The entry as a YAML document of its own, indented with spaces.
    pub(crate) fn to_yaml(&self) -> String {
        let mut text = format!("value: {}\n", self.inline.trim_start());
        for line in &self.continuation {
            text.extend(std::iter::repeat_n(
                ' ',
                line.depth().saturating_sub(self.head.depth()),
            ));
            text.extend([line.text.trim_start(), "\n"]);
        }
        text
    }
}

/// The entries, and the first line that belongs to none.
pub(crate) fn group<'a>(lines: &[Line<'a>], reader: &Reader) -> (Vec<Entry<'a>>, Option<Line<'a>>) {
    let margin = lines
        .iter()
        .find(|line| !line.is_blank_or_comment())
        .map_or(0, Line::depth);
    let (mut entries, mut stray) = (Vec::<Entry<'_>>::new(), None);
    let mut in_example = false;
    let last_closed = lines
        .iter()
        .rfind(|line| line.text.contains("</example>"))
        .map_or(0, |line| line.number);
    for &line in lines {
        let in_prose = entries
            .last()
            .is_some_and(|entry| reader.is_prose(entry.key));
        let starts_entry = |&(key, inline): &(&str, &str)| {
            let spaced = inline.is_empty() || inline.starts_with(char::is_whitespace);
            let plain = all_consuming(word).parse(key).is_ok();
            let is_example = in_example && (line.number <= last_closed || !(reader.firm)(key));
            let ends_previous = if in_prose {
                plain && spaced && !is_example
            } else {
                plain || spaced
            };
            line.depth() <= margin && (ends_previous || (reader.guarded)(key))
        };
        if let Some((key, inline)) = key_line(line.content()).filter(starts_entry) {
            entries.push(Entry {
                key,
                head: line,
                inline,
                continuation: Vec::new(),
            });
            in_example = false;
        } else if let Some(entry) = entries.last_mut() {
            entry.continuation.push(line);
        } else if !line.is_blank_or_comment() {
            stray = stray.or(Some(line));
        }
        let (opened, closed) = (line.text.rfind("<example>"), line.text.rfind("</example>"));
        if opened != closed {
            in_example = opened > closed;
        }
    }
    (entries, stray)
}
