//! Groups the lines of the frontmatter into fields, without parsing their values.

use nom::{
    IResult, Parser,
    branch::alt,
    bytes::complete::{is_not, take_while1},
    character::complete::{char, space0},
    combinator::all_consuming,
    sequence::{delimited, terminated},
};

use crate::{Span, key_rules::KeyRules, lines::Line};

/// The key under which [`RawField::to_yaml`] puts a value, since the field's own key may not be valid YAML.
pub(crate) const YAML_KEY: &str = "value";

/// An agent's description often has dialogue between these tags, whose lines look like fields.
pub(crate) const EXAMPLE_START: &str = "<example>";
pub(crate) const EXAMPLE_END: &str = "</example>";

/// A `key:` line, and the lines that continue it.
pub(crate) struct RawField<'a> {
    pub(crate) key: &'a str,
    pub(crate) key_line: Line<'a>,
    /// What follows the colon on the key's line.
    pub(crate) inline: &'a str,
    pub(crate) continuation: Vec<Line<'a>>,
}

impl<'a> RawField<'a> {
    /// Reads a line that has the form `key: value`.
    fn starting_at(line: Line<'a>) -> Option<Self> {
        let (key, inline) = split_key(line.content())?;
        Some(Self {
            key,
            key_line: line,
            inline,
            continuation: Vec::new(),
        })
    }

    pub(crate) fn lines(&self) -> impl Iterator<Item = &Line<'a>> {
        std::iter::once(&self.key_line).chain(&self.continuation)
    }

    /// The continuation lines that are neither blank nor comments.
    pub(crate) fn content_lines(&self) -> impl Iterator<Item = &Line<'a>> {
        self.continuation
            .iter()
            .filter(|line| !line.is_blank_or_comment())
    }

    pub(crate) fn is_block_scalar(&self) -> bool {
        self.inline.trim_start().starts_with(['|', '>'])
    }

    pub(crate) fn key_span(&self) -> Span {
        let whole = Span::whole(&self.key_line);
        whole.find(self.key).unwrap_or(whole)
    }

    /// One span for each line that has a part of the value.
    pub(crate) fn value_spans(&self) -> Vec<Span> {
        let mut spans = Vec::new();
        let inline = self.inline.trim_start();
        if !inline.is_empty() {
            let end = self.key_line.text.trim_end().len();
            spans.push(Span::within(&self.key_line, end - inline.len()..end));
        }
        spans.extend(self.content_lines().map(Span::whole));
        spans
    }

    /// The field as a YAML document of its own, with a space after its colon, and indented with spaces.
    pub(crate) fn to_yaml(&self) -> String {
        let mut yaml = format!("{YAML_KEY}: {}\n", self.inline.trim_start());
        for line in &self.continuation {
            let indent = line.depth().saturating_sub(self.key_line.depth());
            yaml.extend(std::iter::repeat_n(' ', indent));
            yaml.push_str(line.text.trim_start());
            yaml.push('\n');
        }
        yaml
    }

    fn has_plain_key(&self) -> bool {
        all_consuming(word).parse(self.key).is_ok()
    }

    fn has_space_after_colon(&self) -> bool {
        self.inline.is_empty() || self.inline.starts_with(char::is_whitespace)
    }
}

/// Returns the fields, and the first line that belongs to none of them.
pub(crate) fn group<'a>(
    lines: &[Line<'a>],
    rules: &KeyRules,
) -> (Vec<RawField<'a>>, Option<Line<'a>>) {
    let margin = lines
        .iter()
        .find(|line| !line.is_blank_or_comment())
        .map_or(0, Line::depth);
    let last_example_end = lines
        .iter()
        .rfind(|line| line.text.contains(EXAMPLE_END))
        .map_or(0, |line| line.number);

    let mut fields: Vec<RawField<'a>> = Vec::new();
    let mut stray_line = None;
    let mut in_example = false;
    for &line in lines {
        let is_real_field = |candidate: &RawField<'_>| {
            if line.depth() > margin {
                return false;
            }
            let in_prose = fields.last().is_some_and(|field| rules.is_prose(field.key));
            let looks_like_field = if in_prose {
                let is_unclosed = line.number > last_example_end;
                let ends_example = is_unclosed && (rules.ends_unclosed_example)(candidate.key);
                candidate.has_plain_key()
                    && candidate.has_space_after_colon()
                    && (!in_example || ends_example)
            } else {
                candidate.has_plain_key() || candidate.has_space_after_colon()
            };
            looks_like_field || (rules.is_guarded)(candidate.key)
        };
        if let Some(field) = RawField::starting_at(line).filter(is_real_field) {
            fields.push(field);
            in_example = false;
        } else if let Some(field) = fields.last_mut() {
            field.continuation.push(line);
        } else if stray_line.is_none() && !line.is_blank_or_comment() {
            stray_line = Some(line);
        }
        in_example = is_in_example_after(line.text, in_example);
    }
    (fields, stray_line)
}

/// Whether an example is open after this line, given whether one was open before it.
fn is_in_example_after(line: &str, was_in_example: bool) -> bool {
    match (line.rfind(EXAMPLE_START), line.rfind(EXAMPLE_END)) {
        (None, None) => was_in_example,
        (start, end) => start > end,
    }
}

/// Splits `key: value` at its colon. A list item or a comment has no key.
pub(crate) fn split_key(content: &str) -> Option<(&str, &str)> {
    if content.starts_with("- ") || content.starts_with('#') {
        return None;
    }
    let bare = is_not(":").map(str::trim_end);
    let (inline, key) = terminated(alt((quoted, bare)), (space0, char(':')))
        .parse(content)
        .ok()?;
    Some((key, inline))
}

/// Parses text in single or double quotes, without escapes.
pub(crate) fn quoted(input: &str) -> IResult<&str, &str> {
    alt((
        delimited(char('"'), is_not("\""), char('"')),
        delimited(char('\''), is_not("'"), char('\'')),
    ))
    .parse(input)
}

/// Parses letters, digits, `_` and `-`.
pub(crate) fn word(input: &str) -> IResult<&str, &str> {
    take_while1(|c: char| c.is_alphanumeric() || matches!(c, '_' | '-')).parse(input)
}
