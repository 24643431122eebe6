//! Encodes any path as a string, so that it can be a key in a snapshot's JSON manifest.

use std::{
    ffi::OsString,
    os::unix::ffi::OsStringExt,
    path::{Path, PathBuf},
};

/// Precedes the two hexadecimal digits of a byte that isn't UTF-8. No path contains this character.
const ESCAPE: char = '\0';

pub(crate) fn encode(path: &Path) -> String {
    let mut key = String::new();
    for chunk in path.as_os_str().as_encoded_bytes().utf8_chunks() {
        key.push_str(chunk.valid());
        for byte in chunk.invalid() {
            key.push_str(&format!("{ESCAPE}{byte:02x}"));
        }
    }
    key
}

pub(crate) fn decode(key: &str) -> PathBuf {
    let mut pieces = key.split(ESCAPE);
    let mut bytes = Vec::from(pieces.next().unwrap_or_default());
    for (digits, rest) in pieces.filter_map(|piece| piece.split_at_checked(2)) {
        if let Ok(byte) = u8::from_str_radix(digits, 16) {
            bytes.push(byte);
        }
        bytes.extend(rest.bytes());
    }
    OsString::from_vec(bytes).into()
}

/// Formats a path for people, with `\xNN` for each byte that isn't UTF-8.
pub(crate) fn display(path: &Path) -> String {
    encode(path).replace(ESCAPE, "\\x")
}
