//! Three-way merges of text, line by line.

use std::collections::HashSet;
use std::ops::Range;

use gix_imara_diff::{Diff, InternedInput, sources::byte_lines};

use crate::compare;

/// The size above which callers should merge a text only as a whole, with [`Sides::pick`].
pub const MAX_TEXT_BYTES: usize = 8 << 20;

const START_MARKER: &str = "<<<<<<< project";
const SEPARATOR: &str = "=======";

/// The three versions that a merge combines.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Sides<T> {
    /// The version that both sides started from.
    pub base: T,
    /// The version that is merged into. Conflict markers call it `project`.
    pub ours: T,
    /// The version that is merged in.
    pub theirs: T,
}

impl<T> Sides<T> {
    /// Applies `convert` to each of the three versions.
    pub fn map<U>(self, mut convert: impl FnMut(T) -> U) -> Sides<U> {
        Sides {
            base: convert(self.base),
            ours: convert(self.ours),
            theirs: convert(self.theirs),
        }
    }
}

impl<T: PartialEq> Sides<T> {
    /// Merges the versions as wholes: returns the side that changed, or `None` if both changed in
    /// different ways.
    pub fn pick(self) -> Option<T> {
        if self.ours == self.base {
            Some(self.theirs)
        } else if self.theirs == self.base || self.theirs == self.ours {
            Some(self.ours)
        } else {
            None
        }
    }
}

/// The result of a [`merge`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum MergedText {
    /// The text with the changes of both sides.
    Clean(Vec<u8>),
    /// The text with both sides of each conflict between conflict markers.
    Conflicted(Vec<u8>),
}

/// Merges two texts that were made from the same base. Conflict markers call their side `label`.
pub fn merge(texts: Sides<&[u8]>, label: &str) -> MergedText {
    let lines = texts.map(|text| byte_lines(text).collect::<Vec<_>>());

    // The lines that both sides kept divide the texts into regions, which are merged one by one.
    let mut region_ends = lines_kept_by_both(texts);
    region_ends.push(Sides {
        base: lines.base.len(),
        ours: lines.ours.len(),
        theirs: lines.theirs.len(),
    });

    let mut merged = Vec::new();
    let mut has_conflict = false;
    let mut start = Sides {
        base: 0,
        ours: 0,
        theirs: 0,
    };
    for end in region_ends {
        let region = Sides {
            base: &lines.base[start.base..end.base],
            ours: &lines.ours[start.ours..end.ours],
            theirs: &lines.theirs[start.theirs..end.theirs],
        };
        if let Some(text) = merge_region(region) {
            merged.extend(text);
        } else {
            has_conflict = true;
            merged.extend(mark_conflict(region, label));
        }
        if let Some(kept_line) = lines.base.get(end.base) {
            merged.extend_from_slice(kept_line);
        }
        start = end.map(|index| index + 1);
    }
    if has_conflict {
        MergedText::Conflicted(merged)
    } else {
        MergedText::Clean(merged)
    }
}

/// For each hunk in which `ours` differs from `base`, returns whether `theirs` is like `base` there.
pub fn reverted_hunks(texts: Sides<&[u8]>) -> Vec<bool> {
    let changed_ranges = |side| -> Vec<Range<u32>> {
        let diff = diff_lines(&InternedInput::new(texts.base, side));
        diff.hunks().map(|hunk| hunk.before).collect()
    };
    let their_ranges = changed_ranges(texts.theirs);
    let is_reverted = |ours: &Range<u32>| {
        let touches = |theirs: &Range<u32>| theirs.start <= ours.end && ours.start <= theirs.end;
        !their_ranges.iter().any(touches)
    };
    changed_ranges(texts.ours).iter().map(is_reverted).collect()
}

/// Extracts the conflicts from a [`MergedText::Conflicted`] that was made with this `label`.
///
/// Each comes with its markers, after a line that says where our side has it.
pub fn conflicting_hunks(conflicted: &[u8], label: &str) -> String {
    #[derive(PartialEq)]
    enum Section {
        Common,
        Ours,
        Theirs,
    }

    let end_marker = end_marker(label);
    let mut hunks = String::new();
    let mut section = Section::Common;
    let mut our_line_number = 1;
    for line in String::from_utf8_lossy(conflicted).lines() {
        if line == START_MARKER && section == Section::Common {
            hunks.push_str(&format!("At line {our_line_number}:\n"));
            section = Section::Ours;
        } else if line == SEPARATOR && section != Section::Common {
            section = Section::Theirs;
        } else if section != Section::Theirs {
            our_line_number += 1;
        }
        if section != Section::Common {
            hunks.push_str(line);
            hunks.push('\n');
        }
        if line == end_marker {
            section = Section::Common;
        }
    }
    hunks
}

/// Returns the line that ends each conflict in a [`merge`] with this `label`.
pub fn end_marker(label: &str) -> String {
    format!(">>>>>>> {label}")
}

fn diff_lines(input: &InternedInput<&[u8]>) -> Diff {
    let mut diff = compare(input);
    // This gives a change among equal lines the same position, whichever side made it.
    diff.postprocess_no_heuristic(input);
    diff
}

/// Returns the index in each text of every line that both sides kept.
fn lines_kept_by_both(texts: Sides<&[u8]>) -> Vec<Sides<usize>> {
    let in_ours = new_indices(texts.base, texts.ours);
    let in_theirs = new_indices(texts.base, texts.theirs);
    let mut kept = Vec::new();
    for (base, indices) in in_ours.into_iter().zip(in_theirs).enumerate() {
        if let (Some(ours), Some(theirs)) = indices {
            kept.push(Sides { base, ours, theirs });
        }
    }
    kept
}

/// For each line of `base`, returns its index in `side`, or `None` if `side` removed it.
fn new_indices(base: &[u8], side: &[u8]) -> Vec<Option<usize>> {
    let input = InternedInput::new(base, side);
    let diff = diff_lines(&input);
    let mut kept = (0..input.after.len()).filter(|&index| !diff.is_added(index as u32));
    (0..input.before.len())
        .map(|index| {
            if diff.is_removed(index as u32) {
                None
            } else {
                kept.next()
            }
        })
        .collect()
}

/// Merges the lines of one region, or returns `None` if they conflict.
fn merge_region(region: Sides<&[&[u8]]>) -> Option<Vec<u8>> {
    if let Some(lines) = region.pick() {
        return Some(lines.concat());
    }
    // Changes to neighbouring lines don't conflict, provided that no line has moved.
    let length = region.base.len();
    if region.ours.len() != length || region.theirs.len() != length {
        return None;
    }
    if has_moved_a_line(region.base, region.ours) || has_moved_a_line(region.base, region.theirs) {
        return None;
    }
    let mut merged = Vec::new();
    for index in 0..length {
        let line = region.map(|lines| lines[index]).pick()?;
        merged.extend_from_slice(line);
    }
    Some(merged)
}

/// Whether `side` has one of the lines of `base` in another's place. Both have the same length.
fn has_moved_a_line(base: &[&[u8]], side: &[&[u8]]) -> bool {
    let old_lines: HashSet<_> = base.iter().collect();
    let mut pairs = base.iter().zip(side);
    pairs.any(|(old, new)| old != new && old_lines.contains(new))
}

/// Writes both sides of a region between conflict markers, which get the region's line ending.
fn mark_conflict(region: Sides<&[&[u8]]>, label: &str) -> Vec<u8> {
    let mut lines = region.ours.iter().chain(region.theirs);
    let has_crlf = lines.any(|line| line.ends_with(b"\r\n"));
    let line_ending = if has_crlf { "\r\n" } else { "\n" };
    let push_marker = |text: &mut Vec<u8>, marker: &str| {
        if !text.is_empty() && !text.ends_with(b"\n") {
            text.extend(line_ending.bytes());
        }
        text.extend(marker.bytes());
        text.extend(line_ending.bytes());
    };

    let mut text = Vec::new();
    push_marker(&mut text, START_MARKER);
    text.extend(region.ours.concat());
    push_marker(&mut text, SEPARATOR);
    text.extend(region.theirs.concat());
    push_marker(&mut text, &end_marker(label));
    text
}
