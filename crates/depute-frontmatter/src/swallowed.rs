//! Finds guarded keys that stand where they would pass for text.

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
    Diagnostic, Reader, Severity, Span,
    entries::{Entry, key_line, word},
    fence::Fenced,
    lines::Line,
};

/// The key of a line that looks like a field, even as an item of a list.
fn written_key<'a>(line: &Line<'a>) -> Option<&'a str> {
    key_line(line.content().trim_start_matches(['-', ' '])).map(|(key, _)| key)
}

/// The first word of a line that looks like a field without its colon: `tools = [a]`, `tools a, b`.
fn colonless_key(content: &str) -> Option<&str> {
    let assigned = (one_of("=[{;："), rest).map(drop);
    let listed = (separated_list0((char(','), space0), word), opt(char(','))).map(drop);
    let parsed = all_consuming(terminated(word, (space0, alt((assigned, listed))))).parse(content);
    parsed.ok().map(|(_, key)| key)
}

fn swallowed(severity: Severity, key: &str, line: &Line<'_>, by: &str) -> Diagnostic {
    Diagnostic::new(severity, format!("`{key}` would be read as part of {by}"))
        .at(Span::whole(line))
}

impl Reader {
    /// An error for a guarded key among the lines of a value that YAML refuses.
    pub(crate) fn swallowed_loosely(&self, entry: &Entry<'_>) -> Option<Diagnostic> {
        let last = entry
            .continuation
            .iter()
            .rfind(|line| !line.is_blank_or_comment())?;
        entry.continuation.iter().find_map(|line| {
            // One word with no value after it is only the end of a wrapped sentence.
            let has_value = |key: &&str| *key != line.content() || line.number != last.number;
            let keys = [
                written_key(line),
                colonless_key(line.content()).filter(has_value),
            ];
            let key = keys.into_iter().flatten().find(|key| (self.guarded)(key))?;
            let colon = if line.text.contains('：') {
                ", with a half-width colon"
            } else {
                ""
            };
            let help = format!(
                "write `{key}:` at the start of its line{colon}, or put the text in quotes"
            );
            Some(swallowed(Severity::Error, key, line, &format!("`{}`", entry.key)).with_help(help))
        })
    }

    /// A warning for a guarded key among the `lines` that YAML reads as the text of `entry`.
    pub(crate) fn swallowed_by_yaml<'a>(
        &self,
        entry: &Entry<'_>,
        value: &Value,
        lines: impl IntoIterator<Item = &'a Line<'a>>,
    ) -> Option<Diagnostic> {
        // Whoever writes a block scalar means all of it as text.
        let is_block = entry.inline.trim_start().starts_with(['|', '>']);
        if is_block || !(value.is_string() || self.is_prose(entry.key)) {
            return None;
        }
        let (key, line) = self.first_guarded(lines)?;
        let help = format!("if it is a field, write `{key}:` unindented and outside any quotes");
        Some(swallowed(Severity::Warning, key, line, &format!("`{}`", entry.key)).with_help(help))
    }

    /// A guarded key between the closing fence and another. Only an odd closing fence makes it an error.
    pub(crate) fn swallowed_by_body(&self, text: &str, fenced: &Fenced<'_>) -> Option<Diagnostic> {
        let (closing, lines) = (fenced.closing?, fenced.cut_off(text));
        let (key, line) = self.first_guarded(&lines)?;
        let severity = if closing.content() == "---" {
            Severity::Warning
        } else {
            Severity::Error
        };
        let help = format!(
            "line {} closes the frontmatter, so remove or indent it",
            closing.number
        );
        Some(swallowed(severity, key, line, "the body").with_help(help))
    }

    fn first_guarded<'a>(
        &self,
        lines: impl IntoIterator<Item = &'a Line<'a>>,
    ) -> Option<(&'a str, &'a Line<'a>)> {
        lines
            .into_iter()
            .find_map(|line| Some((written_key(line).filter(|key| (self.guarded)(key))?, line)))
    }
}
