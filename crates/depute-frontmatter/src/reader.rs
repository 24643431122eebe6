//! The entry point, and its options.

use std::borrow::Cow;

use crate::{Document, Span, fence, fields, guarded, lines};

/// Reads documents. Its options never change what valid YAML means.
#[derive(Debug, Clone)]
pub struct Reader {
    prose_keys: Vec<String>,
    pub(crate) is_guarded: fn(&str) -> bool,
    pub(crate) ends_unclosed_example: fn(&str) -> bool,
    pub(crate) is_known: fn(&str) -> bool,
}

impl Default for Reader {
    fn default() -> Self {
        Self {
            prose_keys: Vec::new(),
            is_guarded: |_| false,
            ends_unclosed_example: |_| false,
            is_known: |_| false,
        }
    }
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
        self.prose_keys.push(key.into());
        self
    }

    /// Sets the keys that must never be mistaken for text, such as those that restrict something.
    ///
    /// Unindented, such a key ends any prose. Anywhere else in a value it is an error if the value is
    /// not valid YAML, and a warning if YAML reads it as text.
    #[must_use]
    pub fn guarded_keys(self, is_guarded: fn(&str) -> bool) -> Self {
        Self { is_guarded, ..self }
    }

    /// Sets the keys that start a field even within an `<example>` block, if no `</example>` follows them.
    #[must_use]
    pub fn keys_ending_unclosed_examples(self, ends_unclosed_example: fn(&str) -> bool) -> Self {
        Self {
            ends_unclosed_example,
            ..self
        }
    }

    /// Sets the keys that the caller understands. A line that starts with one, but is not a field, gets a warning.
    #[must_use]
    pub fn known_keys(self, is_known: fn(&str) -> bool) -> Self {
        Self { is_known, ..self }
    }

    /// Reads `text`, or returns `None` if it has no frontmatter.
    pub fn read<'a>(&self, text: &'a str) -> Option<Document<'a>> {
        let frontmatter = fence::find(text)?;
        let body = frontmatter.body().unwrap_or_default();
        let body = normalize_body(body, frontmatter.opening.indent());
        let mut document = Document::new(Vec::new(), body, Span::whole(&frontmatter.opening));
        if let Err(error) = fields::read(self, &frontmatter, &mut document) {
            document.errors.push(error);
        }
        match guarded::find_in_body(self, &frontmatter) {
            Some(error) if error.is_error() => document.errors.push(error),
            Some(warning) => document.warnings.push(warning),
            None => {}
        }
        Some(document)
    }

    pub(crate) fn is_prose(&self, key: &str) -> bool {
        self.prose_keys
            .iter()
            .any(|prose_key| prose_key.eq_ignore_ascii_case(key))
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
