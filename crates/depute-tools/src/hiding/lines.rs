//! The form in which lines are compared: their letters and digits alone, so that no colour, separator, indentation or
//! line ending makes a difference. "Letters" stands for both.

use std::io::{BufRead, BufReader, Read};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// A line with fewer letters, such as a lone brace, occurs everywhere and reveals nothing.
pub(super) const MIN_LETTERS: usize = 4;
/// A longer line is read in pieces.
const MAX_LINE_BYTES: u64 = 1 << 20;

/// A short hash that is the same in every process, so that it can be stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Fingerprint(u64);

impl Fingerprint {
    pub(super) fn of(bytes: impl AsRef<[u8]>) -> Self {
        let mut start = [0; 8];
        start.copy_from_slice(&Sha256::digest(bytes)[..8]);
        Self(u64::from_le_bytes(start))
    }
}

/// The letters and digits of `text`.
pub(super) fn letters(text: &str) -> String {
    text.chars().filter(|c| c.is_alphanumeric()).collect()
}

/// The [`letters`] of each line of `content` that has enough of them. An error ends the content.
pub(super) fn significant_lines(content: impl Read) -> impl Iterator<Item = String> {
    let mut content = BufReader::new(content);
    let mut line = Vec::new();
    let all_lines = std::iter::from_fn(move || {
        line.clear();
        let mut limited = content.by_ref().take(MAX_LINE_BYTES);
        let length = limited.read_until(b'\n', &mut line).ok()?;
        (length > 0).then(|| letters(&String::from_utf8_lossy(&line)))
    });
    all_lines.filter(|letters| letters.len() >= MIN_LETTERS)
}
