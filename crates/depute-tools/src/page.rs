//! One page of a text, with its lines numbered.

use std::{collections::HashSet, fmt::Write, ops::Range};

use depute_types::ToolError;

use crate::text_file::split_end;

/// Enough for any line's number and its tab.
const NUMBER_BYTES: usize = 10;

pub(crate) const COPIED_NUMBERS: &str = "your lines start with their numbers, as read_file shows them. The numbers are no part of the file";

pub(crate) struct Page {
    pub(crate) text: String,
    /// Which bytes of the whole it shows.
    pub(crate) part: Range<usize>,
}

/// A line, or as much of one as fits a page.
struct Piece<'a> {
    number: usize,
    /// The `offset` that asks for it. The later pieces of long lines are counted on from the last line, so that a
    /// line's offset is its number, and yet `offset` alone reaches every byte.
    offset: usize,
    start: usize,
    text: &'a str,
}

fn pieces(text: &str, lines: usize, room: usize) -> impl Iterator<Item = Piece<'_>> {
    let (mut start, mut number, mut later) = (0, 1, lines);
    std::iter::from_fn(move || {
        let rest = Some(&text[start..]).filter(|rest| !rest.is_empty())?;
        let fitting = &rest[..rest.floor_char_boundary(room)];
        let piece = fitting.split_inclusive('\n').next()?;
        let is_later = start > 0 && !text[..start].ends_with('\n');
        later += usize::from(is_later);
        let found = Piece {
            number,
            offset: if is_later { later } else { number },
            start,
            text: piece,
        };
        (start, number) = (
            start + piece.len(),
            number + usize::from(piece.ends_with('\n')),
        );
        Some(found)
    })
}

/// `text` is not empty.
pub(crate) fn page(
    text: &str,
    offset: Option<usize>,
    limit: Option<usize>,
    room: usize,
    numbered: bool,
) -> Result<Page, ToolError> {
    let (total, offset) = (
        text.split_inclusive('\n').count(),
        offset.unwrap_or(1).max(1),
    );
    let mut pieces = pieces(text, total, room - NUMBER_BYTES)
        .skip_while(|piece| piece.offset != offset)
        .peekable();
    let past_the_end = || {
        ToolError::new(format!(
            "offset {offset} is past the end: there are {total} lines"
        ))
    };
    let &Piece {
        number: first,
        start,
        ..
    } = pieces.peek().ok_or_else(past_the_end)?;
    let (mut page, mut last) = (
        Page {
            text: String::new(),
            part: start..start,
        },
        first,
    );
    let limit = limit.filter(|&limit| limit > 0).unwrap_or(total);
    while let Some(piece) = pieces.next_if(|piece| {
        piece.number - first < limit
            && page.text.len() + piece.text.len() + NUMBER_BYTES <= room
            && (piece.start == start || piece.offset == piece.number)
    }) {
        if numbered {
            let _ = write!(page.text, "{}\t", piece.number);
        }
        let (content, end) = split_end(piece.text);
        page.text
            .extend([content, if end.is_empty() { "" } else { "\n" }]);
        (page.part.end, last) = (piece.start + piece.text.len(), piece.number);
    }
    if let Some(Piece { number, offset, .. }) = pieces.next() {
        let more = if number == last {
            ", and the last goes on"
        } else {
            ""
        };
        let _ = write!(
            page.text,
            "\n[Lines {first}-{last} of {total}{more}. Read on with offset={offset}.]"
        );
    }
    Ok(page)
}

/// A line's number and its text, if it has the form that a page gives it.
fn numbered(line: &str) -> Option<(usize, &str)> {
    line.split_once('\t')
        .and_then(|(number, text)| Some((number.trim_start().parse().ok()?, text)))
}

/// Whether at least half of the lines of `text` start as a page's do.
pub(crate) fn is_numbered(text: &str) -> bool {
    !text.is_empty() && text.lines().filter_map(numbered).count() * 2 >= text.lines().count()
}

/// Whether `text` was copied from a page of `file`, numbers and all.
pub(crate) fn is_copied_from(text: &str, file: &str) -> bool {
    let has_its_lines = || {
        let lines: HashSet<_> = file.lines().collect();
        text.lines()
            .filter_map(numbered)
            .any(|(_, line)| lines.contains(line))
    };
    let is_a_whole_page = || {
        text.lines()
            .zip(1..)
            .all(|(line, at)| numbered(line).is_some_and(|(number, _)| number == at))
    };
    is_numbered(text)
        && !file.is_empty()
        && !is_numbered(file)
        && (has_its_lines() || is_a_whole_page())
}
