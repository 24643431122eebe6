#![doc = include_str!("../README.md")]

mod diagnostic;
mod entries;
mod fence;
mod lines;
mod loose;
mod misplaced;
mod reader;
mod swallowed;
mod yaml;

use std::borrow::Cow;

pub use diagnostic::{Diagnostic, Severity, Span};
pub use fence::body;
pub use reader::{Document, Field, Reader};

/// Turns a file's bytes into text: UTF-8, or UTF-16 with a byte order mark.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Diagnostic> {
    let (text, fault) = decode_lossy(bytes);
    fault.map_or(Ok(text), Err)
}

/// As [`decode`], but the text comes with its fault, for a caller that wants a hint of what was meant.
pub fn decode_lossy(bytes: &[u8]) -> (Cow<'_, str>, Option<Diagnostic>) {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    let fault = text
        .find('\0')
        .or_else(|| text.find('\u{fffd}').filter(|_| malformed));
    let fault = fault.map(|at| {
        Diagnostic::error("this file is not UTF-8 text")
            .at(Span::new(&text, at..at))
            .with_help("save it as UTF-8")
    });
    (text, fault)
}
