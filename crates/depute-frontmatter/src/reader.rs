//! The entry point, and its options.

use std::borrow::Cow;

use crate::{Document, Span, fence, fields, guarded, key_rules::KeyRules, lines};

/// Reads documents. Its options never change what valid YAML means.
#[derive(Debug, Clone, Default)]
pub struct Reader {
    rules: KeyRules,
}

impl Reader {
    /// Creates a reader that treats no key specially.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets this key's text run on over several lines, until the next unindented `key:` line outside an
    /// `<example>` block.
    #[must_use]
    pub fn prose_key(mut self, key: impl Into<String>) -> Self {
        self.rules.prose_keys.push(key.into());
        self
    }

    /// Sets the keys that must never be mistaken for text, such as those that restrict something.
    ///
    /// Unindented, such a key ends any prose. Anywhere else in a value it is an error if the value is
    /// not valid YAML, and a warning if YAML reads it as text.
    #[must_use]
    pub fn guarded_keys(mut self, is_guarded: fn(&str) -> bool) -> Self {
        self.rules.is_guarded = is_guarded;
        self
    }

    /// Sets the keys that start a field even within an `<example>` block, if no `</example>` follows them.
    #[must_use]
    pub fn keys_ending_unclosed_examples(
        mut self,
        ends_unclosed_example: fn(&str) -> bool,
    ) -> Self {
        self.rules.ends_unclosed_example = ends_unclosed_example;
        self
    }

    /// Sets the keys that the caller understands. A line that starts with one, but is not a field, gets a warning.
    #[must_use]
    pub fn known_keys(mut self, is_known: fn(&str) -> bool) -> Self {
        self.rules.is_known = is_known;
        self
    }

    /// Reads `text`, or returns `None` if it has no frontmatter.
    pub fn read<'a>(&self, text: &'a str) -> Option<Document<'a>> {
        let frontmatter = fence::find(text)?;
        let body = frontmatter.body().unwrap_or_default();
        let body = normalize_body(body, frontmatter.opening.indent());
        let mut document = Document::new(Vec::new(), body, Span::whole(&frontmatter.opening));
        if let Err(error) = fields::read(&self.rules, &frontmatter, &mut document) {
            document.errors.push(error);
        }
        match guarded::find_in_body(&self.rules, &frontmatter) {
            Some(error) if error.is_error() => document.errors.push(error),
            Some(warning) => document.warnings.push(warning),
            None => {}
        }
        Some(document)
    }
}

/// Removes the indentation of the whole file from each line, and makes each line end `\n`.
fn normalize_body<'a>(body: &'a str, indent: &str) -> Cow<'a, str> {
    if indent.is_empty() && !body.contains('\r') {
        return body.into();
    }
    let mut normalized = String::with_capacity(body.len());
    for line in lines::of(body) {
        normalized.push_str(line.text.strip_prefix(indent).unwrap_or(line.text));
        normalized.push('\n');
    }
    normalized.into()
}
