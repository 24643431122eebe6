//! Errors and warnings, with their positions in the source.

use std::{fmt, ops::Range};

use serde::{Serialize, ser::SerializeStruct};

use crate::lines::{self, Line};

/// How much a diagnostic matters.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    /// The document can't be used.
    Error,
    /// The document can be used, but its author should look.
    Warning,
    /// Nothing is wrong.
    Note,
}

/// A part of one source line. It keeps the line, so that it can be shown without the file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Span {
    line: usize,
    source: String,
    columns: Range<usize>,
}

impl Span {
    /// The span of a range of bytes in `text`. It is cut at the end of the line on which it starts.
    pub fn new(text: &str, bytes: Range<usize>) -> Self {
        let line = lines::of(text)
            .take_while(|line| line.start <= bytes.start)
            .last()
            .unwrap_or_default();
        let start = bytes.start.saturating_sub(line.start);
        let end = bytes.end.saturating_sub(line.start);
        Self::within(&line, start..end)
    }

    pub(crate) fn within(line: &Line<'_>, columns: Range<usize>) -> Self {
        let clamp = |column| line.text.floor_char_boundary(column);
        let columns = clamp(columns.start)..clamp(columns.end);
        Self {
            line: line.number.max(1),
            source: line.text.to_owned(),
            columns,
        }
    }

    /// The span of a whole line, without its indentation.
    pub(crate) fn whole(line: &Line<'_>) -> Self {
        Self::within(line, line.indent().len()..line.text.len())
    }

    /// The line's number, from 1.
    pub fn line(&self) -> usize {
        self.line
    }

    /// The line's text.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// The range of bytes within [`source`](Self::source).
    pub fn columns(&self) -> Range<usize> {
        self.columns.clone()
    }

    /// The span of the first `needle` within this span.
    pub(crate) fn find(&self, needle: &str) -> Option<Self> {
        let start = self.columns.start + self.source.get(self.columns())?.find(needle)?;
        Some(Self {
            columns: start..start + needle.len(),
            ..self.clone()
        })
    }
}

/// An error, a warning or a note about a document. It displays as its message and then its help.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Diagnostic {
    /// How much the diagnostic matters.
    pub severity: Severity,
    /// What is wrong.
    pub message: String,
    /// How to fix it.
    pub help: Option<String>,
    /// The position, or `None` for a diagnostic about the whole file.
    pub span: Option<Box<Span>>,
}

impl Diagnostic {
    /// Creates a diagnostic about the whole file.
    pub fn new(severity: Severity, message: impl Into<String>) -> Self {
        Self {
            severity,
            message: message.into(),
            help: None,
            span: None,
        }
    }

    /// Creates an [error](Severity::Error).
    pub fn error(message: impl Into<String>) -> Self {
        Self::new(Severity::Error, message)
    }

    /// The error for an `item` of the list `key` that lacks its dash, or the space after that.
    pub fn malformed_item(key: &str, item: &str) -> Self {
        Self::error(format!(
            "this item of `{key}` needs a dash and then a space"
        ))
        .with_help(format!("write `- {item}`, indented as the other items are"))
    }

    /// Creates a [warning](Severity::Warning).
    pub fn warning(message: impl Into<String>) -> Self {
        Self::new(Severity::Warning, message)
    }

    /// Sets the position.
    #[must_use]
    pub fn at(self, span: Span) -> Self {
        Self {
            span: Some(Box::new(span)),
            ..self
        }
    }

    /// Sets the advice on how to fix the problem.
    #[must_use]
    pub fn with_help(self, help: impl Into<String>) -> Self {
        Self {
            help: Some(help.into()),
            ..self
        }
    }

    /// Sets the severity.
    #[must_use]
    pub fn with_severity(self, severity: Severity) -> Self {
        Self { severity, ..self }
    }

    /// The number of the line that the diagnostic points at.
    pub fn line(&self) -> Option<usize> {
        self.span.as_deref().map(Span::line)
    }

    /// Whether this is an [error](Severity::Error).
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        if let Some(help) = &self.help {
            write!(f, "; {help}")?;
        }
        Ok(())
    }
}

impl std::error::Error for Diagnostic {}

/// Serializes as `{severity, line, message}`, where the message includes the help.
impl Serialize for Diagnostic {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("Diagnostic", 3)?;
        fields.serialize_field("severity", &self.severity)?;
        fields.serialize_field("line", &self.line())?;
        fields.serialize_field("message", &self.to_string())?;
        fields.end()
    }
}
