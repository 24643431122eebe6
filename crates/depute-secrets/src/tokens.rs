//! Finds the tokens of well-known services in any text, by their shapes alone.

use std::{collections::HashSet, ops::Range, sync::LazyLock};

use aho_corasick::AhoCorasick;

use crate::values::{KEY_PREFIXES, looks_random};

/// How much must follow a prefix.
const MIN_BODY_BYTES: usize = 16;
/// The same, after a prefix with which names in code start too.
const MIN_UNBROKEN_BODY_BYTES: usize = 30;
const AWS_BODY_BYTES: usize = 16;
/// A body such as `0000…` or `abab…` is a placeholder.
const MIN_DISTINCT_CHARACTERS: usize = 6;
/// What a placeholder contains, in lower case or in upper case.
const PLACEHOLDER_MARKERS: &[&str] = &[
    "example",
    "placeholder",
    "changeme",
    "redacted",
    "your",
    "xxxxx",
];

static PREFIX_SEARCHER: LazyLock<Option<AhoCorasick>> =
    LazyLock::new(|| AhoCorasick::new(KEY_PREFIXES).ok());

/// The byte ranges of the tokens in `text`, which may be code or prose.
pub(crate) fn tokens_in(text: &str) -> Vec<Range<usize>> {
    let Some(searcher) = &*PREFIX_SEARCHER else {
        return Vec::new();
    };
    let mut tokens = Vec::new();
    // Each word is looked at once, however many prefixes it holds.
    let mut examined_until = 0;
    for hit in searcher.find_iter(text) {
        if hit.start() < examined_until || !is_before_a_word(&text[..hit.start()]) {
            continue;
        }
        let prefix = &text[hit.range()];
        let body = leading_body(prefix, &text[hit.end()..]);
        examined_until = hit.end() + body.len();
        if has_shape_of_token(prefix, body) && !is_placeholder_body(body) {
            tokens.push(hit.start()..examined_until);
        }
    }
    tokens
}

/// Whether a new word can start after `text`. The end of an escape such as `\n` or `%3D` is no part
/// of a word.
fn is_before_a_word(text: &str) -> bool {
    match text.as_bytes() {
        [] | [.., b'\\', _] | [.., b'%', _, _] => true,
        [.., last] => !last.is_ascii_alphanumeric() && *last != b'_',
    }
}

/// The start of `text` that could belong to a token with this prefix.
fn leading_body<'a>(prefix: &str, text: &'a str) -> &'a str {
    let separators = match prefix {
        "AKIA" | "hf_" | "npm_" => "",
        "eyJ" | "SG." => "_-.",
        _ => "_-",
    };
    let end = text.find(|c: char| !c.is_ascii_alphanumeric() && !separators.contains(c));
    text[..end.unwrap_or(text.len())].trim_end_matches('.')
}

fn has_shape_of_token(prefix: &str, body: &str) -> bool {
    let dots = body.matches('.').count();
    match prefix {
        "AKIA" => body.len() == AWS_BODY_BYTES && !body.contains(char::is_lowercase),
        "hf_" | "npm_" => body.len() >= MIN_UNBROKEN_BODY_BYTES && looks_generated(body),
        // Any JSON in Base64 starts so, but only a web token has three parts.
        "eyJ" => dots >= 2 && looks_generated(body),
        "SG." => dots == 1 && looks_generated(body),
        _ => looks_generated(body),
    }
}

/// Whether `body` is long and random, and no name such as `ecdsa-sha2-nistp256`.
fn looks_generated(body: &str) -> bool {
    let has_both_cases = body.contains(char::is_uppercase) && body.contains(char::is_lowercase);
    let has_long_word = body
        .split(['_', '-', '.'])
        .any(|word| word.len() >= MIN_BODY_BYTES);
    body.len() >= MIN_BODY_BYTES && looks_random(body) && (has_both_cases || has_long_word)
}

fn is_placeholder_body(body: &str) -> bool {
    let has_marker = PLACEHOLDER_MARKERS
        .iter()
        .any(|marker| body.contains(marker) || body.contains(&marker.to_ascii_uppercase()));
    let characters: HashSet<char> = body.chars().collect();
    has_marker || characters.len() < MIN_DISTINCT_CHARACTERS
}
