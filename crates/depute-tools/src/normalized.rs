//! Finds and replaces text regardless of line endings.
//!
//! Models write `\n` whatever a file has. So a search sees every `\r\n` as `\n`, and inserted text gets the line ending of
//! the place where it goes.

use memchr::memmem;

/// A file's bytes, and a view of them in which every line ends in `\n`. All offsets are into that view.
pub(crate) struct NormalizedText<'a> {
    original: &'a [u8],
    normalized: Vec<u8>,
    line_breaks: Vec<LineBreak>,
}

struct LineBreak {
    /// The offset of its `\n`.
    offset: usize,
    /// How many `\r` the view lacks, up to and including this line's.
    removed_returns: usize,
}

impl<'a> NormalizedText<'a> {
    pub(crate) fn new(original: &'a [u8]) -> Self {
        let mut normalized = Vec::with_capacity(original.len());
        let mut line_breaks = Vec::new();
        let mut removed_returns = 0;
        for line in original.split_inclusive(|&byte| byte == b'\n') {
            if let Some(content) = line.strip_suffix(b"\r\n") {
                normalized.extend_from_slice(content);
                normalized.push(b'\n');
                removed_returns += 1;
            } else {
                normalized.extend_from_slice(line);
            }
            if line.ends_with(b"\n") {
                line_breaks.push(LineBreak {
                    offset: normalized.len() - 1,
                    removed_returns,
                });
            }
        }
        Self {
            original,
            normalized,
            line_breaks,
        }
    }

    /// The offset of each occurrence of `needle` that doesn't overlap an earlier one.
    ///
    /// A match counts only if `may_start_at` takes its offset. `needle` must not be empty.
    pub(crate) fn find_all(
        &self,
        needle: &str,
        may_start_at: impl Fn(usize) -> bool,
    ) -> Vec<usize> {
        let finder = memmem::Finder::new(needle);
        let mut matches = Vec::new();
        let mut position = 0;
        while let Some(distance) = finder.find(&self.normalized[position..]) {
            let offset = position + distance;
            if may_start_at(offset) {
                matches.push(offset);
                position = offset + needle.len();
            } else {
                position = offset + 1;
            }
        }
        matches
    }

    /// The offset of the first occurrence of `needle` at or after `start`.
    pub(crate) fn find_from(&self, start: usize, needle: &str) -> Option<usize> {
        let distance = memmem::find(&self.normalized[start..], needle.as_bytes())?;
        Some(start + distance)
    }

    /// The number of the line that has this offset, counted from 1.
    pub(crate) fn line_number(&self, offset: usize) -> usize {
        self.breaks_before(offset) + 1
    }

    /// Whether the byte at `offset` may be the second half of a character in an encoding such as Shift JIS.
    ///
    /// There, a byte that is invalid in UTF-8 begins a character, and any byte from `@` up can end it.
    pub(crate) fn may_be_inside_character(&self, offset: usize) -> bool {
        const MAX_UTF8_BYTES: usize = 4;
        let before = &self.normalized[offset.saturating_sub(MAX_UTF8_BYTES)..offset];
        let last_chunk = before.utf8_chunks().last();
        let follows_invalid_byte = last_chunk.is_some_and(|chunk| !chunk.invalid().is_empty());
        follows_invalid_byte && self.normalized[offset] >= b'@'
    }

    /// The original bytes, with `new` in the place of the `old` that starts at each of the ascending `offsets`.
    pub(crate) fn replace(&self, offsets: &[usize], old: &[u8], new: &[u8]) -> Vec<u8> {
        // Only the part that differs is replaced, so that lines which the model gave as context keep their own endings.
        let prefix = common_length(old.iter(), new.iter());
        let suffix = common_length(old[prefix..].iter().rev(), new[prefix..].iter().rev());
        let inserted_with_lf = &new[prefix..new.len() - suffix];
        let inserted_lines: Vec<&[u8]> = inserted_with_lf.split(|&byte| byte == b'\n').collect();
        let inserted_with_crlf = inserted_lines.join(b"\r\n".as_slice());

        let mut edited = Vec::with_capacity(self.original.len());
        let mut copied_up_to = 0;
        for offset in offsets {
            let start = offset + prefix;
            let end = offset + old.len() - suffix;
            edited.extend_from_slice(&self.original[copied_up_to..self.original_offset(start)]);
            if self.uses_crlf_at(start) {
                edited.extend_from_slice(&inserted_with_crlf);
            } else {
                edited.extend_from_slice(inserted_with_lf);
            }
            copied_up_to = self.original_offset(end);
        }
        edited.extend_from_slice(&self.original[copied_up_to..]);
        edited
    }

    fn breaks_before(&self, offset: usize) -> usize {
        self.line_breaks
            .partition_point(|line_break| line_break.offset < offset)
    }

    /// How many `\r` were removed from the first `line_count` lines.
    fn returns_in_first(&self, line_count: usize) -> usize {
        let last_break = self.line_breaks[..line_count].last();
        last_break.map_or(0, |line_break| line_break.removed_returns)
    }

    fn original_offset(&self, offset: usize) -> usize {
        offset + self.returns_in_first(self.breaks_before(offset))
    }

    /// Whether the line at `offset` ends in `\r\n`. A last line without an ending follows the one before it.
    fn uses_crlf_at(&self, offset: usize) -> bool {
        let line = self.line_number(offset).min(self.line_breaks.len());
        self.returns_in_first(line) > self.returns_in_first(line.saturating_sub(1))
    }
}

/// How many bytes two sequences have in common at their start.
fn common_length<'a>(
    first: impl Iterator<Item = &'a u8>,
    second: impl Iterator<Item = &'a u8>,
) -> usize {
    first.zip(second).take_while(|(a, b)| a == b).count()
}
