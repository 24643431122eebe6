//! Shows a text one page at a time, and recognises line numbers that a model has copied from such a page.

use std::{collections::HashSet, fmt::Write, ops::Range};

use depute_types::ToolError;
use memchr::{memchr, memchr_iter};

use crate::text_file::split_line_ending;

/// Enough for any line's number and its tab.
const NUMBER_BYTES: usize = 10;

/// What a model is told when it writes a page's line numbers into a file.
pub(crate) const COPIED_NUMBERS: &str = "your lines start with their numbers, as read_file shows them. The numbers are no part of the file";

/// Which part of a text is wanted, and in which form.
pub(crate) struct PageRequest {
    /// The first line's number. `None` and 0 mean 1.
    pub(crate) offset: Option<usize>,
    /// The most lines to show. `None` and 0 mean all.
    pub(crate) limit: Option<usize>,
    pub(crate) max_bytes: usize,
    pub(crate) has_line_numbers: bool,
}

pub(crate) struct Page {
    /// The lines, and a note on how to read on if there are more.
    pub(crate) text: String,
    /// The bytes of the whole text that the page shows.
    pub(crate) range: Range<usize>,
}

impl PageRequest {
    /// The requested page of `text`, which must not be empty.
    pub(crate) fn page_of(&self, text: &str) -> Result<Page, ToolError> {
        let line_count = count_lines(text);
        let offset = self.offset.unwrap_or(1).max(1);
        let limit = self.limit.filter(|&limit| limit > 0).unwrap_or(line_count);
        let mut pieces = Pieces::new(text, line_count, self.max_bytes - NUMBER_BYTES)
            .skip_while(|piece| piece.offset != offset)
            .peekable();
        let Some(&first) = pieces.peek() else {
            return Err(ToolError::new(format!(
                "offset {offset} is past the end: there are {line_count} lines"
            )));
        };

        let mut page = String::new();
        let mut last = first;
        while let Some(piece) = pieces.next_if(|piece| {
            let is_wanted = piece.line_number - first.line_number < limit;
            let fits = page.len() + piece.text.len() + NUMBER_BYTES <= self.max_bytes;
            // The rest of a long line always starts a page of its own.
            let may_follow = piece.start == first.start || piece.starts_line();
            is_wanted && fits && may_follow
        }) {
            self.push_piece(&mut page, piece);
            last = piece;
        }

        if let Some(next) = pieces.next() {
            let cut_note = if next.starts_line() {
                ""
            } else {
                ", and the last goes on"
            };
            let _ = write!(
                page,
                "\n[Lines {}-{} of {line_count}{cut_note}. Read on with offset={}.]",
                first.line_number, last.line_number, next.offset
            );
        }
        Ok(Page {
            text: page,
            range: first.start..last.start + last.text.len(),
        })
    }

    fn push_piece(&self, page: &mut String, piece: Piece<'_>) {
        if self.has_line_numbers {
            let _ = write!(page, "{}\t", piece.line_number);
        }
        let (content, ending) = split_line_ending(piece.text);
        page.push_str(content);
        if !ending.is_empty() {
            page.push('\n');
        }
    }
}

/// Counts the lines of `text`, which must not be empty. A last line without a line end counts too.
fn count_lines(text: &str) -> usize {
    let line_ends = memchr_iter(b'\n', text.as_bytes()).count();
    line_ends + usize::from(!text.ends_with('\n'))
}

/// A line, or as much of a long line as fits a page.
#[derive(Clone, Copy)]
struct Piece<'a> {
    line_number: usize,
    /// The `offset` that asks for this piece.
    ///
    /// For the start of a line, that is the line's number. The further pieces of long lines are numbered on from the text's
    /// last line, so that `offset` alone can reach every byte.
    offset: usize,
    /// The byte of the whole text at which it starts.
    start: usize,
    text: &'a str,
}

impl Piece<'_> {
    fn starts_line(&self) -> bool {
        self.offset == self.line_number
    }
}

/// Splits a text into [`Piece`]s.
struct Pieces<'a> {
    text: &'a str,
    max_bytes: usize,
    position: usize,
    line_number: usize,
    /// The highest offset so far that is not the start of a line.
    last_extra_offset: usize,
}

impl<'a> Pieces<'a> {
    fn new(text: &'a str, line_count: usize, max_bytes: usize) -> Self {
        Self {
            text,
            max_bytes,
            position: 0,
            line_number: 1,
            last_extra_offset: line_count,
        }
    }
}

impl<'a> Iterator for Pieces<'a> {
    type Item = Piece<'a>;

    fn next(&mut self) -> Option<Piece<'a>> {
        let (before, rest) = self.text.split_at(self.position);
        let fitting = &rest[..rest.floor_char_boundary(self.max_bytes)];
        if fitting.is_empty() {
            return None;
        }
        let line_end = memchr(b'\n', fitting.as_bytes());
        let text = line_end.map_or(fitting, |end| &fitting[..=end]);
        let offset = if before.is_empty() || before.ends_with('\n') {
            self.line_number
        } else {
            self.last_extra_offset += 1;
            self.last_extra_offset
        };
        let piece = Piece {
            line_number: self.line_number,
            offset,
            start: self.position,
            text,
        };
        self.position += text.len();
        if text.ends_with('\n') {
            self.line_number += 1;
        }
        Some(piece)
    }
}

/// A line's number and its text, if it has the form that a page gives it.
fn parse_numbered(line: &str) -> Option<(usize, &str)> {
    let (number, text) = line.split_once('\t')?;
    Some((number.trim_start().parse().ok()?, text))
}

/// Whether at least half of the lines of `text` start with a number and a tab, as those of a page do.
pub(crate) fn is_numbered(text: &str) -> bool {
    let numbered_count = text.lines().filter_map(parse_numbered).count();
    !text.is_empty() && numbered_count * 2 >= text.lines().count()
}

/// Whether `text` was copied from a page of `file`, with the line numbers.
pub(crate) fn is_copied_from(text: &str, file: &str) -> bool {
    if !is_numbered(text) || file.is_empty() || is_numbered(file) {
        return false;
    }
    let file_lines: HashSet<&str> = file.lines().collect();
    let mut numbered_lines = text.lines().filter_map(parse_numbered);
    let shares_a_line = numbered_lines.any(|(_, line)| file_lines.contains(line));
    let counts_from_one = text
        .lines()
        .zip(1..)
        .all(|(line, expected)| parse_numbered(line).is_some_and(|(number, _)| number == expected));
    shares_a_line || counts_from_one
}
