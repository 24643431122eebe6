//! Keeps results within the bytes that a model can bear.

use std::{borrow::Cow, collections::VecDeque};

use depute_types::ToolContext;

/// What follows their number where a stream's middle is left out.
pub(crate) const CUT_NOTE: &str =
    "bytes left out; to see them, send the output to a file or filter it";

/// The room for content, leaving some for a closing note.
pub(crate) fn room(context: &ToolContext) -> usize {
    context.max_result_bytes.saturating_sub(200).max(100)
}

/// A line, or of a long one the part around the byte `at`.
pub(crate) fn around(line: &str, at: usize) -> Cow<'_, str> {
    const BEFORE: usize = 150;
    const WIDTH: usize = 400;
    if line.len() <= WIDTH {
        return line.into();
    }
    let start = line.floor_char_boundary(at.saturating_sub(BEFORE).min(line.len() - WIDTH));
    let end = line.floor_char_boundary(start + WIDTH + 3);
    let mark = |is_cut| if is_cut { "…" } else { "" };
    format!(
        "{}{}{}",
        mark(start > 0),
        &line[start..end],
        mark(end < line.len())
    )
    .into()
}

/// Whole lines, up to a size.
pub(crate) struct Lines {
    pub(crate) text: String,
    room: usize,
    pub(crate) full: bool,
}

impl Lines {
    /// So many bytes of the result are `taken` already.
    pub(crate) fn new(context: &ToolContext, taken: usize) -> Self {
        Self {
            text: String::new(),
            room: room(context).saturating_sub(taken),
            full: false,
        }
    }

    /// Whether the line fitted.
    pub(crate) fn push(&mut self, line: &str) -> bool {
        self.full |= self.text.len() + line.len() >= self.room;
        if !self.full {
            self.text.extend([line, "\n"]);
        }
        !self.full
    }
}

/// The first and the last bytes of a stream of any length.
pub(crate) struct HeadAndTail {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    half: usize,
    dropped: usize,
}

impl HeadAndTail {
    pub(crate) fn new(room: usize) -> Self {
        Self {
            head: Vec::new(),
            tail: VecDeque::new(),
            half: room / 2,
            dropped: 0,
        }
    }

    pub(crate) fn push(&mut self, bytes: &[u8]) {
        let (head, tail) = bytes.split_at(bytes.len().min(self.half - self.head.len()));
        self.head.extend(head);
        self.tail.extend(tail);
        let excess = self.tail.len().saturating_sub(self.half);
        self.tail.drain(..excess);
        self.dropped += excess;
    }

    pub(crate) fn into_text(mut self) -> String {
        if self.dropped > 0 {
            let note = format!("\n[{} {CUT_NOTE}]\n", self.dropped);
            self.head.extend(note.bytes());
        }
        self.head.extend(self.tail);
        // One byte for each run of bad ones, so that the text is no longer than the bytes were.
        self.head
            .utf8_chunks()
            .flat_map(|chunk| {
                [
                    chunk.valid(),
                    if chunk.invalid().is_empty() { "" } else { "?" },
                ]
            })
            .collect()
    }
}
