//! A chat's input, where that is no terminal.

use std::io::{self, BufRead, Read};

use anyhow::{Result, ensure};

const MAX_LINE_BYTES: u64 = 8 << 20;

pub(super) enum Line {
    Text(String),
    /// A line that isn't UTF-8, or has a zero byte.
    Binary,
    End,
}

/// The next line of standard input that isn't blank.
pub(super) fn next_line() -> Result<Line> {
    loop {
        let mut bytes = Vec::new();
        let mut input = io::stdin().lock().take(MAX_LINE_BYTES + 1);
        if input.read_until(b'\n', &mut bytes)? == 0 {
            return Ok(Line::End);
        }
        ensure!(
            bytes.len() as u64 <= MAX_LINE_BYTES,
            "a line of standard input is longer than the limit of 8 MiB"
        );
        let line = match str::from_utf8(&bytes) {
            Ok(line) if !line.contains('\0') => line.trim_start_matches('\u{feff}').trim(),
            _ => return Ok(Line::Binary),
        };
        if !line.is_empty() {
            return Ok(Line::Text(line.into()));
        }
    }
}
