//! Merges the lines of one text.

use std::{array::from_fn, ops::Range};

use gix_imara_diff::{InternedInput, sources::byte_lines};

/// A longer text is merged only as a whole.
pub const MAX_TEXT_BYTES: usize = 8 << 20;
const OURS: &str = "<<<<<<< project";

/// The side that changed, unless both did and differ.
pub fn pick<T: PartialEq>(base: T, ours: T, theirs: T) -> Option<T> {
    if ours == base {
        Some(theirs)
    } else {
        (theirs == base || theirs == ours).then_some(ours)
    }
}

/// Of the base, ours and theirs: the merged text, or else the one with both sides between markers. `label`
/// names their side.
pub fn merge(texts: [&[u8]; 3], label: &str) -> Result<Vec<u8>, Vec<u8>> {
    let lines = texts.map(|text| Vec::from_iter(byte_lines(text)));
    let (mut merged, mut is_clean, mut from) = (Vec::new(), true, [0; 3]);
    for to in untouched(texts)
        .into_iter()
        .chain([lines.each_ref().map(Vec::len)])
    {
        let sides @ [_, ours, theirs] = from_fn(|side| &lines[side][from[side]..to[side]]);
        match resolved(sides) {
            Some(text) => merged.extend(text),
            None => {
                is_clean = false;
                merged.extend(marked(ours, theirs, label));
            }
        }
        merged.extend(lines[0].get(to[0]).copied().unwrap_or_default());
        from = to.map(|line| line + 1);
    }
    if is_clean { Ok(merged) } else { Err(merged) }
}

/// Each line that both sides kept, by its place in the three texts.
fn untouched([base, ours, theirs]: [&[u8]; 3]) -> Vec<[usize; 3]> {
    let places = places(base, ours).into_iter().zip(places(base, theirs));
    places
        .enumerate()
        .filter_map(|(line, (ours, theirs))| Some([line, ours?, theirs?]))
        .collect()
}

/// For each line of `base`, where `side` has it.
fn places(base: &[u8], side: &[u8]) -> Vec<Option<usize>> {
    let input = InternedInput::new(base, side);
    let mut diff = crate::compare(&input);
    // A change among equal lines then has one place, whichever side made it.
    diff.postprocess_no_heuristic(&input);
    let mut kept = (0..input.after.len()).filter(|line| !diff.is_added(*line as u32));
    (0..input.before.len())
        .map(|line| {
            if diff.is_removed(line as u32) {
                None
            } else {
                kept.next()
            }
        })
        .collect()
}

/// For each place where `ours` differs from `base`, whether `theirs` is as `base` there.
pub fn reverted_hunks([base, ours, theirs]: [&[u8]; 3]) -> Vec<bool> {
    let changed_lines = |side| {
        let input = InternedInput::new(base, side);
        let mut diff = crate::compare(&input);
        diff.postprocess_no_heuristic(&input);
        Vec::from_iter(diff.hunks().map(|hunk| hunk.before))
    };
    let theirs = changed_lines(theirs);
    let is_reverted = |ours: &Range<u32>| {
        !theirs
            .iter()
            .any(|it| it.start <= ours.end && ours.start <= it.end)
    };
    changed_lines(ours).iter().map(is_reverted).collect()
}

fn resolved([base, ours, theirs]: [&[&[u8]]; 3]) -> Option<Vec<u8>> {
    if let Some(lines) = pick(base, ours, theirs) {
        return Some(lines.concat());
    }
    // Changes that only touch are no conflict where each line has kept its place.
    if base.len() != ours.len() || base.len() != theirs.len() {
        return None;
    }
    let lines = (0..base.len()).map(|line| pick(base[line], ours[line], theirs[line]));
    Some(lines.collect::<Option<Vec<_>>>()?.concat())
}

fn marked(ours: &[&[u8]], theirs: &[&[u8]], label: &str) -> Vec<u8> {
    let end = if ours
        .iter()
        .chain(theirs)
        .any(|line| line.ends_with(b"\r\n"))
    {
        "\r\n"
    } else {
        "\n"
    };
    let mut text = format!("{OURS}{end}").into_bytes();
    for (lines, marker) in [
        (ours, format!("======={end}")),
        (theirs, format!(">>>>>>> {label}{end}")),
    ] {
        text.extend(lines.concat());
        if !text.ends_with(b"\n") {
            text.extend(end.bytes());
        }
        text.extend(marker.bytes());
    }
    text
}

/// The parts of a [merged](merge) text that lie between markers, each with the line at which the project has it.
pub fn conflicting_hunks(marked: &[u8], label: &str) -> String {
    let last_marker = format!(">>>>>>> {label}");
    let mut hunks = String::new();
    let (mut is_inside, mut is_projects, mut number) = (false, true, 1);
    for line in String::from_utf8_lossy(marked).lines() {
        match line {
            OURS if !is_inside => {
                hunks.push_str(&format!("At line {number}:\n"));
                is_inside = true;
            }
            "=======" if is_inside => is_projects = false,
            _ => number += usize::from(is_projects),
        }
        if is_inside {
            hunks.extend([line, "\n"]);
        }
        if line == last_marker {
            (is_inside, is_projects) = (false, true);
        }
    }
    hunks
}

#[cfg(test)]
mod tests {
    use super::merge;

    /// Each letter is a line, and `<`, `=` and `>` are the markers.
    fn text(letters: &str) -> Vec<u8> {
        let line = |letter| match letter {
            '<' => "<<<<<<< project\n".into(),
            '=' => "=======\n".into(),
            '>' => ">>>>>>> child\n".into(),
            _ => format!("{letter}\n"),
        };
        String::from_iter(letters.chars().map(line)).into_bytes()
    }

    #[test]
    fn only_lines_that_both_sides_changed_conflict() {
        for (base, ours, theirs, merged) in [
            ("abc", "Xbc", "abY", "XbY"),
            ("abc", "Xbc", "aYc", "XYc"),
            ("abc", "bc", "abcY", "bcY"),
            ("abcd", "aXcd", "aXcY", "aXcY"),
            ("aaab", "aab", "Yaaab", "Yaab"),
            ("abc", "aXc", "aYc", "a<X=Y>c"),
            ("abc", "ac", "aYc", "a<=Y>c"),
            ("ab", "aXb", "aYb", "a<X=Y>b"),
            ("", "X", "Y", "<X=Y>"),
            ("abcd", "XbcV", "aYcW", "XYc<V=W>"),
        ] {
            let expected = if merged.contains('<') {
                Err(text(merged))
            } else {
                Ok(text(merged))
            };
            assert_eq!(
                merge([&text(base), &text(ours), &text(theirs)], "child"),
                expected,
                "{merged}"
            );
        }
    }

    #[test]
    fn markers_stand_on_lines_of_their_own_with_the_texts_ending() {
        let marked = merge([b"a\r\nb", b"X\r\nV", b"Y\r\nW"], "child").unwrap_err();
        assert_eq!(
            marked,
            b"<<<<<<< project\r\nX\r\nV\r\n=======\r\nY\r\nW\r\n>>>>>>> child\r\n"
        );
    }
}
