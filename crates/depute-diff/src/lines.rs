//! Tells the lines of a unified diff apart, for a viewer that colours them.

use crate::excerpts::ranges;

/// What one line of a unified diff is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LineKind {
    /// One of the two lines that name a file.
    FileHeader,
    /// The `@@` line before a hunk.
    HunkHeader,
    /// A line that only the new text has.
    Added,
    /// A line that only the old text has.
    Removed,
    /// An unchanged line, or a note such as a change of mode.
    Other,
}

/// Each line of one or more diffs, with its line end and its kind.
///
/// A removed `-- a` looks like a file's header, so a hunk's lines are counted as its own header gives them.
pub fn lines(diff: &str) -> impl Iterator<Item = (LineKind, &str)> {
    // An unchanged line counts twice, since both texts have it.
    let mut lines_left: u64 = 0;
    diff.split_inclusive('\n').map(move |line| {
        if lines_left > 0 {
            let (kind, count) = match line.chars().next() {
                Some('+') => (LineKind::Added, 1),
                Some('-') => (LineKind::Removed, 1),
                Some(' ') => (LineKind::Other, 2),
                _ => (LineKind::Other, 0),
            };
            lines_left = lines_left.saturating_sub(count);
            (kind, line)
        } else if let Some([old, new]) = ranges(line) {
            lines_left = u64::from(old.length) + u64::from(new.length);
            (LineKind::HunkHeader, line)
        } else if line.starts_with("--- ") || line.starts_with("+++ ") {
            (LineKind::FileHeader, line)
        } else {
            (LineKind::Other, line)
        }
    })
}

/// The path of the first file in a diff from [`unified`](crate::unified), be that file new, changed or removed.
pub fn first_path(diff: &str) -> &str {
    let mut header = diff.lines();
    let old = header.next().and_then(|line| line.strip_prefix("--- a/"));
    let new = header.next().and_then(|line| line.strip_prefix("+++ b/"));
    new.or(old).unwrap_or_default()
}
