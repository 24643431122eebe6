//! Finds the bodies of private keys. A tool may have put a number or a name before each line, or shown only one end of the
//! block, so it looks for the runs of Base64 that lie near a header or a footer.

use std::ops::Range;

/// A body's lines have 64 or 70 characters, all but its last.
const MIN_LINE_BYTES: usize = 40;
/// What may lie between two of them: a prefix, or the headers of an encrypted key.
const MAX_GAP_BYTES: usize = 200;
const DASHES: &str = "-----";

/// The lines of each body, in order.
pub(crate) fn bodies_in(text: &str) -> Vec<Range<usize>> {
    if !text.contains("PRIVATE KEY") {
        return Vec::new();
    }
    let runs = runs_in(text);
    let long = Vec::from_iter(
        runs.iter()
            .filter(|run| run.len() >= MIN_LINE_BYTES)
            .cloned(),
    );
    let gap = |one: &Range<usize>, next: &Range<usize>| &text[one.end..next.start];
    let blocks = long.chunk_by(|one, next| {
        gap(one, next).len() <= MAX_GAP_BYTES && !gap(one, next).contains(DASHES)
    });
    let mut bodies = Vec::new();
    for block in blocks {
        let (start, end) = (block[0].start, block[block.len() - 1].end);
        let before = &text[text.floor_char_boundary(start.saturating_sub(MAX_GAP_BYTES))..start];
        let after = &text[end..text.floor_char_boundary(end + MAX_GAP_BYTES)];
        let is_private =
            |label: &str, word| label.starts_with(word) && label.contains("PRIVATE KEY");
        let has_header = before
            .rsplit(DASHES)
            .nth(1)
            .is_some_and(|label| is_private(label, "BEGIN"));
        let has_footer = after
            .split(DASHES)
            .nth(1)
            .is_some_and(|label| is_private(label, "END"));
        if has_header || has_footer {
            bodies.extend_from_slice(block);
        }
        if let Some(footer) = after.find(DASHES).filter(|_| has_footer) {
            bodies.extend(short_last_line(text, &runs, end..end + footer));
        }
    }
    bodies
}

/// The last run in `between` that ends a line.
fn short_last_line(
    text: &str,
    runs: &[Range<usize>],
    between: Range<usize>,
) -> Option<Range<usize>> {
    let ends_a_line = |run: &&Range<usize>| {
        ["\n", "\r", "\\n", "\\r", " -----"]
            .iter()
            .any(|it| text[run.end..].starts_with(it))
    };
    let first = runs.partition_point(|run| run.start < between.start);
    runs[first..]
        .iter()
        .take_while(|run| run.end <= between.end)
        .filter(ends_a_line)
        .last()
        .cloned()
}

fn runs_in(text: &str) -> Vec<Range<usize>> {
    let bytes = text.as_bytes();
    // The letter of an escape such as `\n` is no part of what follows.
    let is_inside = |at: usize| {
        (bytes[at].is_ascii_alphanumeric() || b"+/=".contains(&bytes[at]))
            && (at == 0 || bytes[at - 1] != b'\\')
    };
    let mut runs = Vec::<Range<usize>>::new();
    for at in (0..bytes.len()).filter(|&at| is_inside(at)) {
        match runs.last_mut() {
            Some(run) if run.end == at => run.end += 1,
            _ => runs.push(at..at + 1),
        }
    }
    runs
}
