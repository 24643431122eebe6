//! The result of reading a document.

use std::borrow::Cow;

use serde_json::Value;

use crate::{Diagnostic, Span, loose, raw_field::RawField, yaml};

/// One top-level field.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Field {
    /// The key, as written.
    pub key: String,
    /// The position of the key.
    pub key_span: Span,
    /// The value, or why it can't be read. The caller decides whether that makes the document unusable.
    pub value: Result<Value, Diagnostic>,
    /// The value as it was written, for a field that wants text and got `1.10` or `[draft]`.
    pub text: String,
    value_spans: Vec<Span>,
}

impl Field {
    /// Creates a field that was parsed in some other way, such as from TOML. Only its key has a position.
    pub fn new(key: &str, key_span: Span, value: Value) -> Self {
        Self {
            key: key.into(),
            key_span,
            text: yaml::to_text(&value),
            value: Ok(value),
            value_spans: Vec::new(),
        }
    }

    pub(crate) fn from_raw(raw: &RawField<'_>, value: Result<Value, Diagnostic>) -> Self {
        Self {
            key: raw.key.to_owned(),
            key_span: raw.key_span(),
            value,
            text: loose::prose(raw),
            value_spans: raw.value_spans(),
        }
    }

    /// The position of the value's first line, or of the key if the value has none.
    pub fn value_span(&self) -> Span {
        self.value_spans.first().unwrap_or(&self.key_span).clone()
    }

    /// The position of `part` within the value. If it isn't found, this is the [`value_span`](Self::value_span).
    pub fn span_of(&self, part: &str) -> Span {
        if part.is_empty() {
            return self.value_span();
        }
        let found = self.value_spans.iter().find_map(|span| span.find(part));
        found.unwrap_or_else(|| self.value_span())
    }
}

/// A document that has frontmatter.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Document<'a> {
    /// The fields in order. A key that is written twice is here twice.
    pub fields: Vec<Field>,
    /// What follows the frontmatter, with `\n` line ends and without the indentation of the whole file.
    pub body: Cow<'a, str>,
    /// Warnings about what was read although it isn't valid YAML, and about keys that became text.
    pub warnings: Vec<Diagnostic>,
    /// Errors by which fields may be missing. If there are any, [`fields`](Self::fields) is only a guess.
    pub errors: Vec<Diagnostic>,
    /// The opening fence, at which a diagnostic about a missing field can point.
    pub fence: Span,
}

impl<'a> Document<'a> {
    /// Creates a document without diagnostics, such as one that was parsed from TOML.
    pub fn new(fields: Vec<Field>, body: impl Into<Cow<'a, str>>, fence: Span) -> Self {
        Self {
            fields,
            body: body.into(),
            warnings: Vec::new(),
            errors: Vec::new(),
            fence,
        }
    }
}
