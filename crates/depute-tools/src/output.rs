//! Keeps results within the size that a model is given.

use std::{borrow::Cow, collections::VecDeque};

use depute_types::ToolContext;

/// The note that follows the number of bytes where the middle of a command's output is left out.
pub(crate) const CUT_NOTE: &str =
    "bytes left out; to see them, send the output to a file or filter it";
const CLOSING_NOTE_BYTES: usize = 200;
const MIN_CONTENT_BYTES: usize = 100;

/// How many bytes of content a result may have, beside a closing note.
pub(crate) fn content_limit(context: &ToolContext) -> usize {
    context
        .max_result_bytes
        .saturating_sub(CLOSING_NOTE_BYTES)
        .max(MIN_CONTENT_BYTES)
}

/// A short line as it is, or the part of a long one around the byte at `offset`.
pub(crate) fn excerpt_around(line: &str, offset: usize) -> Cow<'_, str> {
    const BYTES_BEFORE: usize = 150;
    const WIDTH: usize = 400;
    /// Rounding the start down to a character may lose this much at the end.
    const ROUNDING: usize = 3;

    if line.len() <= WIDTH {
        return line.into();
    }
    let start =
        line.floor_char_boundary(offset.saturating_sub(BYTES_BEFORE).min(line.len() - WIDTH));
    let end = line.floor_char_boundary(start + WIDTH + ROUNDING);
    let opening = if start > 0 { "…" } else { "" };
    let closing = if end < line.len() { "…" } else { "" };
    format!("{opening}{}{closing}", &line[start..end]).into()
}

/// Collects whole lines until one doesn't fit.
pub(crate) struct LineBuffer {
    pub(crate) text: String,
    /// Whether a line has been refused. Every later one is refused too.
    pub(crate) is_full: bool,
    max_bytes: usize,
}

impl LineBuffer {
    /// A buffer for a result of which `reserved` bytes are needed for something else.
    pub(crate) fn new(context: &ToolContext, reserved: usize) -> Self {
        Self {
            text: String::new(),
            is_full: false,
            max_bytes: content_limit(context).saturating_sub(reserved),
        }
    }

    /// Adds a line if it fits, and returns whether it did.
    pub(crate) fn push(&mut self, line: &str) -> bool {
        if self.is_full || self.text.len() + line.len() >= self.max_bytes {
            self.is_full = true;
            return false;
        }
        self.text.push_str(line);
        self.text.push('\n');
        true
    }
}

/// Keeps the first and the last bytes of a stream of any length.
pub(crate) struct HeadAndTail {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    /// The most bytes that the head may have, and the tail too.
    max_each: usize,
    dropped_bytes: usize,
}

impl HeadAndTail {
    pub(crate) fn new(max_bytes: usize) -> Self {
        Self {
            head: Vec::new(),
            tail: VecDeque::new(),
            max_each: max_bytes / 2,
            dropped_bytes: 0,
        }
    }

    pub(crate) fn push(&mut self, bytes: &[u8]) {
        let free_in_head = self.max_each - self.head.len();
        let (for_head, for_tail) = bytes.split_at(bytes.len().min(free_in_head));
        self.head.extend(for_head);
        self.tail.extend(for_tail);
        let excess = self.tail.len().saturating_sub(self.max_each);
        self.tail.drain(..excess);
        self.dropped_bytes += excess;
    }

    /// The head and the tail as text, with a note between them if anything was dropped.
    pub(crate) fn into_text(self) -> String {
        let mut bytes = self.head;
        if self.dropped_bytes > 0 {
            bytes.extend(format!("\n[{} {CUT_NOTE}]\n", self.dropped_bytes).bytes());
        }
        bytes.extend(self.tail);

        let mut text = String::with_capacity(bytes.len());
        for chunk in bytes.utf8_chunks() {
            text.push_str(chunk.valid());
            if !chunk.invalid().is_empty() {
                // U+FFFD has three bytes, and could make the text longer than the limit.
                text.push('?');
            }
        }
        text
    }
}
