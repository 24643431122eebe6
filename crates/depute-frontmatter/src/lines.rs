//! Source lines that remember where they came from.

use nom::{
    IResult, Parser,
    branch::alt,
    bytes::complete::{tag, take_till},
    combinator::eof,
    sequence::terminated,
};

/// One line of a document.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Line<'a> {
    /// The line's number, from 1.
    pub(crate) number: usize,
    /// The byte offset of the line in the document.
    pub(crate) start: usize,
    /// The byte offset of the next line.
    pub(crate) end: usize,
    /// The line without its line end.
    pub(crate) text: &'a str,
}

impl<'a> Line<'a> {
    pub(crate) fn indent(&self) -> &'a str {
        &self.text[..self.text.len() - self.text.trim_start().len()]
    }

    /// The line without the whitespace around it.
    pub(crate) fn content(&self) -> &'a str {
        self.text.trim()
    }

    /// The indentation in columns. Only the order of depths matters, so any tab width will do.
    pub(crate) fn depth(&self) -> usize {
        self.indent()
            .chars()
            .map(|c| if c == '\t' { 4 } else { 1 })
            .sum()
    }

    pub(crate) fn is_blank(&self) -> bool {
        self.content().is_empty()
    }

    pub(crate) fn is_blank_or_comment(&self) -> bool {
        self.is_blank() || self.content().starts_with('#')
    }
}

fn line(input: &str) -> IResult<&str, &str> {
    terminated(
        take_till(|c| c == '\n' || c == '\r'),
        alt((tag("\r\n"), tag("\n"), tag("\r"), eof)),
    )
    .parse(input)
}

/// Splits `text` into lines, and skips a byte order mark.
pub(crate) fn of(text: &str) -> impl Iterator<Item = Line<'_>> {
    let mut rest = text.trim_start_matches('\u{feff}');
    (1..).map_while(move |number| {
        if rest.is_empty() {
            return None;
        }
        let start = text.len() - rest.len();
        let (after, content) = line(rest).ok()?;
        rest = after;
        Some(Line {
            number,
            start,
            end: text.len() - rest.len(),
            text: content,
        })
    })
}
