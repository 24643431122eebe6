//! Turns a file's bytes into text.

use std::borrow::Cow;

use crate::{Diagnostic, Span};

/// Decodes UTF-8, or UTF-16 that has a byte order mark.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Diagnostic> {
    match decode_lossy(bytes) {
        (text, None) => Ok(text),
        (_, Some(error)) => Err(error),
    }
}

/// Decodes as [`decode`] does, but replaces malformed bytes with `�`, and returns the text beside any error.
pub fn decode_lossy(bytes: &[u8]) -> (Cow<'_, str>, Option<Diagnostic>) {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    // Zero bytes are valid UTF-8, but mean a binary file, or UTF-16 without its mark.
    let mut first_bad = text.find('\0');
    if first_bad.is_none() && is_malformed {
        first_bad = text.find(char::REPLACEMENT_CHARACTER);
    }
    let error = first_bad.map(|offset| {
        Diagnostic::error("this file is not UTF-8 text")
            .at(Span::new(&text, offset..offset))
            .with_help("save it as UTF-8")
    });
    (text, error)
}
