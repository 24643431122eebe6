//! Turns what a command wrote for a terminal into what that terminal would be left showing.

use std::{borrow::Cow, sync::LazyLock};

use regex::bytes::Regex;

const ESCAPE: u8 = 0x1b;
/// A line that is longer is passed on in parts.
const MAX_LINE_BYTES: usize = 64 << 10;

/// Styles and cursor movements; titles and links; the choice of a character set.
static ESCAPE_SEQUENCE: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"(?-u)\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(\x07|\x1b\\)|[()][0-9AB])").ok()
});

/// `output` without colour codes, and with only the last state of each progress bar.
pub(crate) fn plain(output: &[u8]) -> Cow<'_, [u8]> {
    if memchr::memchr2(ESCAPE, b'\r', output).is_none() {
        return output.into();
    }
    let mut kept = Vec::with_capacity(output.len());
    for line in output.split_inclusive(|&byte| byte == b'\n') {
        if line.contains(&ESCAPE) {
            // Only a program that draws for a terminal writes such codes.
            kept.extend_from_slice(last_state(&without_escapes(line)));
        } else if is_progress_bar(line) {
            kept.extend_from_slice(last_state(line));
        } else {
            kept.extend_from_slice(line);
        }
    }
    kept.into()
}

fn without_escapes(line: &[u8]) -> Vec<u8> {
    let Some(sequence) = &*ESCAPE_SEQUENCE else {
        return line.into();
    };
    let replacement = |found: &regex::bytes::Captures<'_>| -> &[u8] {
        match &found[0] {
            // A move to the first column is a carriage return.
            b"\x1b[G" | b"\x1b[0G" | b"\x1b[1G" => b"\r",
            _ => b"",
        }
    };
    sequence.replace_all(line, replacement).into_owned()
}

/// Whether the carriage returns in a line draw it again. Data has them too, as when `awk` reorders a file from Windows.
///
/// A bar returns before it draws, or its states show percentages after the same words, or several of them differ only in their figures.
fn is_progress_bar(line: &[u8]) -> bool {
    let letters =
        |state: &[u8]| Vec::from_iter(state.iter().copied().filter(u8::is_ascii_alphabetic));
    let label = |state: &[u8]| Some(letters(&state[..memchr::memchr(b'%', state)?]));
    let states = line.trim_ascii_end().split(|&byte| byte == b'\r');
    match states.take(3).collect::<Vec<_>>()[..] {
        [[], _, ..] => true,
        [first, second, ..] if label(first).is_some() && label(first) == label(second) => true,
        [first, second, _] => !letters(first).is_empty() && letters(first) == letters(second),
        _ => false,
    }
}

/// What follows the last carriage return after which the line has any text. One at the line's end overwrites nothing.
fn last_state(line: &[u8]) -> &[u8] {
    let last_text = line.iter().rposition(|byte| !b"\r\n".contains(byte));
    let last_return = memchr::memrchr(b'\r', &line[..last_text.unwrap_or(0)]);
    &line[last_return.map_or(0, |index| index + 1)..]
}

/// Makes a stream [`plain`], a line at a time.
#[derive(Default)]
pub(crate) struct PlainStream {
    unfinished_line: Vec<u8>,
}

impl PlainStream {
    /// Gives `write` the lines that `bytes` complete.
    pub(crate) fn push(&mut self, bytes: &[u8], mut write: impl FnMut(&[u8])) {
        let line = &mut self.unfinished_line;
        let after_lines = memchr::memrchr(b'\n', bytes).map_or(0, |index| index + 1);
        if after_lines > 0 {
            line.extend_from_slice(&bytes[..after_lines]);
            write(&plain(line));
            line.clear();
        }
        line.extend_from_slice(&bytes[after_lines..]);
        if line.len() > MAX_LINE_BYTES {
            *line = plain(line).into_owned();
            // What is left of a progress bar is short, and may be drawn over yet.
            if line.len() > MAX_LINE_BYTES / 2 {
                write(line);
                line.clear();
            } else {
                line.insert(0, b'\r');
            }
        }
    }

    /// Gives `write` the last line, if that has no end.
    pub(crate) fn finish(self, mut write: impl FnMut(&[u8])) {
        write(&plain(&self.unfinished_line));
    }
}
