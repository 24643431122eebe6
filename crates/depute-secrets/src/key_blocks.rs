//! Finds the bodies of private keys.
//!
//! A tool may have put a number or a name before each line, or shown only one end of the block. So
//! this looks for runs of Base64 that lie near a header or a footer.

use std::ops::Range;

/// A body's lines have 64 or 70 characters, all but its last.
const MIN_LINE_BYTES: usize = 40;
/// How much may lie between two lines of a body: a prefix, or the headers of an encrypted key.
const MAX_GAP_BYTES: usize = 200;
const DASHES: &str = "-----";
const PRIVATE_KEY: &str = "PRIVATE KEY";
/// What may follow a line of a body: a line's end, plain or escaped, or the footer.
const LINE_ENDS: &[&str] = &["\n", "\r", "\\n", "\\r", " -----"];

/// The byte range of each line of each private key's body, in order.
pub(crate) fn private_key_lines(text: &str) -> Vec<Range<usize>> {
    if !text.contains(PRIVATE_KEY) {
        return Vec::new();
    }
    let runs = base64_runs(text);
    let full_lines: Vec<Range<usize>> = runs
        .iter()
        .filter(|run| run.len() >= MIN_LINE_BYTES)
        .cloned()
        .collect();
    let blocks = full_lines.chunk_by(|line, next| {
        let gap = &text[line.end..next.start];
        gap.len() <= MAX_GAP_BYTES && !gap.contains(DASHES)
    });

    let mut lines = Vec::new();
    for block in blocks {
        let start = block[0].start;
        let end = block[block.len() - 1].end;
        let footer = footer_after(text, end);
        if footer.is_some() || has_header_before(text, start) {
            lines.extend_from_slice(block);
        }
        if let Some(footer) = footer
            && let Some(last_line) = short_last_line(text, &runs, end..footer)
        {
            lines.push(last_line);
        }
    }
    lines
}

fn has_header_before(text: &str, start: usize) -> bool {
    let before = &text[text.floor_char_boundary(start.saturating_sub(MAX_GAP_BYTES))..start];
    let label = before.rsplit(DASHES).nth(1).unwrap_or_default();
    label.starts_with("BEGIN") && label.contains(PRIVATE_KEY)
}

/// The offset of the private key's footer that follows closely on `end`.
fn footer_after(text: &str, end: usize) -> Option<usize> {
    let after = &text[end..text.floor_char_boundary(end + MAX_GAP_BYTES)];
    let mut pieces = after.split(DASHES);
    let gap = pieces.next()?;
    let label = pieces.next()?;
    (label.starts_with("END") && label.contains(PRIVATE_KEY)).then_some(end + gap.len())
}

/// The last of the `runs` in `gap` that ends a line.
fn short_last_line(text: &str, runs: &[Range<usize>], gap: Range<usize>) -> Option<Range<usize>> {
    let first = runs.partition_point(|run| run.start < gap.start);
    runs[first..]
        .iter()
        .take_while(|run| run.end <= gap.end)
        .filter(|run| {
            LINE_ENDS
                .iter()
                .any(|line_end| text[run.end..].starts_with(line_end))
        })
        .last()
        .cloned()
}

fn base64_runs(text: &str) -> Vec<Range<usize>> {
    let mut runs: Vec<Range<usize>> = Vec::new();
    let mut follows_backslash = false;
    for (at, byte) in text.bytes().enumerate() {
        let is_base64 = byte.is_ascii_alphanumeric() || b"+/=".contains(&byte);
        // The letter of an escape such as `\n` is no part of what follows.
        if is_base64 && !follows_backslash {
            match runs.last_mut() {
                Some(run) if run.end == at => run.end += 1,
                _ => runs.push(at..at + 1),
            }
        }
        follows_backslash = byte == b'\\';
    }
    runs
}
