//! Prepares the error of a failed request for showing.

use std::{cmp::Reverse, error::Error};

/// Anything shorter may be a word such as `true`, and redacting it would garble the error.
const MIN_SECRET_BYTES: usize = 6;
/// The characters that separate the parts of a header's value, as in a cookie or in JSON.
const SEPARATORS: &str = " ;,=:\"\\{}[]";

/// The innermost error in the chain of `error`'s sources.
pub fn root_cause<'a>(error: &'a (dyn Error + 'static)) -> &'a dyn Error {
    let mut cause = error;
    while let Some(source) = cause.source() {
        cause = source;
    }
    cause
}

/// Replaces the key and the header values in `message` with `[key]`.
///
/// Servers echo what they were sent: whole, as JSON, or one part of a cookie or of `Bearer abc`. So
/// each part of a header's value is redacted too.
pub fn redact_secrets<'a>(
    message: &str,
    key: Option<&'a str>,
    header_values: impl IntoIterator<Item = &'a str>,
) -> String {
    let mut secrets = Vec::new();
    for value in header_values {
        secrets.extend(value.split(|c| SEPARATORS.contains(c)));
        secrets.push(value);
    }
    secrets.extend(key);
    secrets.retain(|part| part.len() >= MIN_SECRET_BYTES && *part != "Bearer");
    // Longest first, or a secret that contains another would be left in part.
    secrets.sort_by_key(|secret| Reverse(secret.len()));

    let mut redacted = message.to_owned();
    for secret in secrets {
        redacted = redacted.replace(secret, "[key]");
    }
    match key {
        Some(key) if key.len() < MIN_SECRET_BYTES => without_word(&redacted, key),
        _ => redacted,
    }
}

/// Redacts a short key, such as the dummy `x`, only where it is no part of a longer word.
fn without_word(message: &str, key: &str) -> String {
    let ends_a_word = |c: char| !c.is_alphanumeric() && c != '_' && !key.contains(c);
    let mut redacted = String::new();
    for piece in message.split_inclusive(ends_a_word) {
        match piece.strip_prefix(key) {
            Some(rest) if !key.is_empty() && rest.chars().all(ends_a_word) => {
                redacted.extend(["[key]", rest]);
            }
            _ => redacted.push_str(piece),
        }
    }
    redacted
}
