//! Shows a model the text that its `old_string` probably meant, and how the two differ.

use depute_text::cut;

use crate::{output::around, page::is_numbered};

/// Of the lines most like the longest wanted one, so many are compared with their neighbours.
const CANDIDATES: usize = 32;
/// Below this likeness, the nearest text would only mislead.
const FAR: f64 = 0.4;
const MAX_LINES: usize = 12;
const MAX_LINE_CHARS: usize = 300;
const MAX_LINES_COMPARED: usize = 200;

/// Which pairs of neighbouring bytes a line has. Two lines are alike as far as they share them.
struct Pairs {
    present: Vec<bool>,
    count: usize,
}

fn pairs(line: &str) -> impl Iterator<Item = usize> {
    line.trim()
        .as_bytes()
        .windows(2)
        .map(|pair| usize::from(pair[0]) << 8 | usize::from(pair[1]))
}

impl Pairs {
    fn of(line: &str) -> Self {
        let mut present = vec![false; 1 << 16];
        let count = pairs(line).map(|pair| present[pair] = true).count();
        Self { present, count }
    }

    /// From 0 to 1. A longer line may hold ours as a part, so its length counts only so far.
    fn likeness(&self, line: &str) -> f64 {
        let (all, shared) = pairs(line).fold((0, 0), |(all, shared), pair| {
            (all + 1, shared + usize::from(self.present[pair]))
        });
        match self.count + all {
            0 => 1.0,
            _ => {
                2.0 * shared.min(self.count) as f64
                    / (self.count + all.min(self.count * 2).max(1)) as f64
            }
        }
    }
}

pub(crate) fn describe(text: &str, wanted: &str) -> String {
    if is_numbered(wanted) {
        return "Leave out the line numbers that read_file shows.".into();
    }
    let (lines, wanted) = (
        Vec::from_iter(text.lines()),
        Vec::from_iter(wanted.lines().take(MAX_LINES_COMPARED)),
    );
    let Some(start) = nearest(&lines, &wanted) else {
        return "Nothing in it is close, so read the file again.".into();
    };
    let found = &lines[start..lines.len().min(start + wanted.len())];
    // The text may start and end in the middle of a line.
    let fits = |index: usize| match (index == 0, index + 1 == wanted.len()) {
        (true, true) => found[index].contains(wanted[index]),
        (true, false) => found[index].ends_with(wanted[index]),
        (false, true) => found[index].starts_with(wanted[index]),
        (false, false) => found[index] == wanted[index],
    };
    let odd = (0..found.len()).find(|&index| !fits(index));
    let shown = found
        .iter()
        .zip(start + 1..)
        .skip(odd.unwrap_or(0).saturating_sub(MAX_LINES / 2))
        .take(MAX_LINES);
    let shown = String::from_iter(
        shown.map(|(line, number)| format!("{number}\t{}\n", cut(line, MAX_LINE_CHARS))),
    );
    let how = odd.map_or("It differs only in where it ends.".into(), |odd| {
        difference(start + odd + 1, found[odd], wanted[odd])
    });
    format!("The nearest text is:\n{shown}{how}")
}

/// The index of the line at which the likest run of lines starts.
fn nearest(lines: &[&str], wanted: &[&str]) -> Option<usize> {
    let (anchor_at, anchor) = wanted
        .iter()
        .enumerate()
        .max_by_key(|(_, line)| line.trim().len())?;
    let anchor = Pairs::of(anchor);
    let mut starts = Vec::from_iter(
        lines
            .iter()
            .skip(anchor_at)
            .map(|line| anchor.likeness(line))
            .enumerate(),
    );
    starts.sort_by(|a, b| b.1.total_cmp(&a.1));
    starts.truncate(CANDIDATES);
    let mut sums = vec![0.0; starts.len()];
    for (index, line) in wanted.iter().enumerate() {
        let pairs = Pairs::of(line);
        for (sum, (start, _)) in sums.iter_mut().zip(&starts) {
            *sum += lines
                .get(start + index)
                .map_or(0.0, |line| pairs.likeness(line));
        }
    }
    let (sum, &(start, by_anchor)) = sums
        .into_iter()
        .zip(&starts)
        .rev()
        .max_by(|a, b| a.0.total_cmp(&b.0))?;
    (by_anchor.max(sum / wanted.len() as f64) >= FAR).then_some(start)
}

fn difference(number: usize, found: &str, wanted: &str) -> String {
    let is_spacing = found
        .split_whitespace()
        .collect::<String>()
        .contains(&wanted.split_whitespace().collect::<String>());
    let same = found
        .bytes()
        .zip(wanted.bytes())
        .take_while(|(ours, theirs)| ours == theirs)
        .count();
    let opening = &wanted[..wanted.floor_char_boundary(12)];
    let in_file = if same > 0 {
        same
    } else {
        found.find(opening).unwrap_or(0)
    };
    format!(
        "Line {number} differs{}: the file has {:?} where you wrote {:?}.",
        if is_spacing {
            " only in whitespace"
        } else {
            ""
        },
        around(found, in_file),
        around(wanted, same),
    )
}
