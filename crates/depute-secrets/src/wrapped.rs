//! Joins the lines of wrapped Base64, since a line's end can cut an encoded secret in two.

use std::ops::Range;

/// Programs wrap at 60, 64 or 76 characters. A much shorter line ends a block.
const MIN_LINE_BYTES: usize = 32;

/// Consecutive lines of Base64 in some text.
#[derive(Default)]
pub(crate) struct WrappedBlock {
    /// The Base64 of all its lines, without what lies between them.
    pub(crate) joined: String,
    lines: Vec<Line>,
}

struct Line {
    /// Where its Base64 lies in the joined text.
    in_joined: Range<usize>,
    /// Where its Base64 starts in the original text.
    start_in_text: usize,
}

impl WrappedBlock {
    /// The places in the original text that make up this range of the joined one.
    pub(crate) fn ranges_in_text(&self, range: Range<usize>) -> Vec<Range<usize>> {
        let first = self
            .lines
            .partition_point(|line| line.in_joined.end <= range.start);
        let mut ranges = Vec::new();
        for line in &self.lines[first..] {
            if line.in_joined.start >= range.end {
                break;
            }
            let shift = line.start_in_text - line.in_joined.start;
            let start = range.start.max(line.in_joined.start);
            let end = range.end.min(line.in_joined.end);
            ranges.push(start + shift..end + shift);
        }
        ranges
    }

    fn push(&mut self, base64: &str, start_in_text: usize) {
        let start = self.joined.len();
        self.joined.push_str(base64);
        self.lines.push(Line {
            in_joined: start..self.joined.len(),
            start_in_text,
        });
    }
}

/// The blocks of two lines or more in `text`. A tool may have put a number or a name before each line.
pub(crate) fn wrapped_blocks(text: &str) -> Vec<WrappedBlock> {
    let mut blocks = Vec::new();
    let mut block = WrappedBlock::default();
    let mut line_start = 0;
    for line in text.split_inclusive('\n') {
        let content = line.trim_end();
        let prefix = content.trim_end_matches(is_base64_char);
        let base64 = &content[prefix.len()..];
        let is_full = base64.len() >= MIN_LINE_BYTES;
        let is_in_block = !block.lines.is_empty();
        if is_full || (is_in_block && !base64.is_empty()) {
            block.push(base64, line_start + prefix.len());
        }
        if is_in_block && !is_full {
            blocks.push(std::mem::take(&mut block));
        }
        line_start += line.len();
    }
    blocks.push(block);
    blocks.retain(|block| block.lines.len() > 1);
    blocks
}

fn is_base64_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '+' | '/' | '=')
}
