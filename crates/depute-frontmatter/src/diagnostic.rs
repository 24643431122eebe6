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

/// A stretch of one source line. It keeps the line, so that it can be shown without the file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Span {
    line: usize,
    source: String,
    columns: Range<usize>,
}

impl Span {
    /// `bytes` of `text`, cut at the end of the line on which they start.
    #[doc(hidden)]
    pub fn new(text: &str, bytes: Range<usize>) -> Self {
        let line = lines::of(text)
            .take_while(|line| line.start <= bytes.start)
            .last()
            .unwrap_or_default();
        Self::within(
            &line,
            bytes.start.saturating_sub(line.start)..bytes.end.saturating_sub(line.start),
        )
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

    /// All of a line but its indentation.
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

    /// The bytes of [`source`](Self::source) that are meant.
    pub fn columns(&self) -> Range<usize> {
        self.columns.clone()
    }

    pub(crate) fn find(&self, needle: &str) -> Option<Self> {
        let start = self.columns.start + self.source.get(self.columns())?.find(needle)?;
        Some(Self {
            columns: start..start + needle.len(),
            ..self.clone()
        })
    }
}

/// Something to say about a document: the cause, the place and the fix.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Diagnostic {
    /// How much it matters.
    pub severity: Severity,
    /// The cause.
    pub message: String,
    /// The fix.
    pub help: Option<String>,
    /// The place, unless it is the whole file.
    pub span: Option<Box<Span>>,
}

impl Diagnostic {
    /// A diagnostic about the whole file.
    pub fn new(severity: Severity, message: impl Into<String>) -> Self {
        Self {
            severity,
            message: message.into(),
            help: None,
            span: None,
        }
    }

    /// An [error](Severity::Error).
    pub fn error(message: impl Into<String>) -> Self {
        Self::new(Severity::Error, message)
    }

    /// A [warning](Severity::Warning).
    pub fn warning(message: impl Into<String>) -> Self {
        Self::new(Severity::Warning, message)
    }

    /// Points it at a place.
    #[must_use]
    pub fn at(self, span: Span) -> Self {
        Self {
            span: Some(Box::new(span)),
            ..self
        }
    }

    /// Says how to fix it.
    #[must_use]
    pub fn with_help(self, help: impl Into<String>) -> Self {
        Self {
            help: Some(help.into()),
            ..self
        }
    }

    /// The number of the line that it points at.
    pub fn line(&self) -> Option<usize> {
        self.span.as_deref().map(Span::line)
    }

    /// Whether the document can't be used.
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

/// The cause and then the fix.
impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.help.iter().try_for_each(|help| write!(f, "; {help}"))
    }
}

impl std::error::Error for Diagnostic {}

/// `{severity, line, message}`, where the message includes the fix.
impl Serialize for Diagnostic {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("Diagnostic", 3)?;
        fields.serialize_field("severity", &self.severity)?;
        fields.serialize_field("line", &self.line())?;
        fields.serialize_field("message", &self.to_string())?;
        fields.end()
    }
}
