//! Shows a model the text that its `old_string` probably meant, and how the two differ.

use depute_text::cut;

use crate::{output::excerpt_around, page::is_numbered};

/// How many of the lines that resemble the longest wanted line are compared with their neighbours.
const MAX_CANDIDATES: usize = 32;
/// Below this similarity, the nearest text would only mislead.
const MIN_SIMILARITY: f64 = 0.4;
const MAX_LINES_SHOWN: usize = 12;
const MAX_LINE_CHARS: usize = 300;
const MAX_LINES_COMPARED: usize = 200;
/// How much of a wanted line is searched for, to find where in a long line it starts.
const OPENING_BYTES: usize = 12;

/// Tells the model which part of `text` comes closest to `wanted`, which doesn't occur in it.
pub(crate) fn describe(text: &str, wanted: &str) -> String {
    if is_numbered(wanted) {
        return "Leave out the line numbers that read_file shows.".into();
    }
    let lines: Vec<&str> = text.lines().collect();
    let wanted: Vec<&str> = wanted.lines().take(MAX_LINES_COMPARED).collect();
    let Some(start) = nearest_start(&lines, &wanted) else {
        return "Nothing in it is close, so read the file again.".into();
    };
    let found = &lines[start..lines.len().min(start + wanted.len())];
    let mismatch = first_mismatch(found, &wanted);

    let first_shown = mismatch.unwrap_or(0).saturating_sub(MAX_LINES_SHOWN / 2);
    let numbered = found.iter().zip(start + 1..);
    let shown: String = numbered
        .skip(first_shown)
        .take(MAX_LINES_SHOWN)
        .map(|(line, number)| format!("{number}\t{}\n", cut(line, MAX_LINE_CHARS)))
        .collect();
    let difference = match mismatch {
        Some(index) => describe_difference(start + index + 1, found[index], wanted[index]),
        None => "It differs only in where it ends.".into(),
    };
    format!("The nearest text is:\n{shown}{difference}")
}

/// The index of the first line that differs. The wanted text may start and end in the middle of a line.
fn first_mismatch(found: &[&str], wanted: &[&str]) -> Option<usize> {
    (0..found.len()).find(|&index| {
        let is_first = index == 0;
        let is_last = index + 1 == wanted.len();
        let matches = if is_first && is_last {
            found[index].contains(wanted[index])
        } else if is_first {
            found[index].ends_with(wanted[index])
        } else if is_last {
            found[index].starts_with(wanted[index])
        } else {
            found[index] == wanted[index]
        };
        !matches
    })
}

/// A line at which the wanted text might start.
struct Candidate {
    start: usize,
    /// How much the longest wanted line resembles its counterpart.
    anchor_similarity: f64,
    /// The sum of the similarities of all wanted lines.
    total_similarity: f64,
}

/// The index of the line at which the run of lines starts that is most like `wanted`, if any is close.
fn nearest_start(lines: &[&str], wanted: &[&str]) -> Option<usize> {
    // Comparing every run of lines would be slow, so the longest wanted line picks the candidates.
    let anchor_index = (0..wanted.len()).max_by_key(|&index| wanted[index].trim().len())?;
    let anchor = Bigrams::of(wanted[anchor_index]);
    let mut candidates: Vec<Candidate> = lines
        .iter()
        .skip(anchor_index)
        .enumerate()
        .map(|(start, line)| Candidate {
            start,
            anchor_similarity: anchor.similarity(line),
            total_similarity: 0.0,
        })
        .collect();
    candidates.sort_by(|a, b| b.anchor_similarity.total_cmp(&a.anchor_similarity));
    candidates.truncate(MAX_CANDIDATES);

    for (index, wanted_line) in wanted.iter().enumerate() {
        let bigrams = Bigrams::of(wanted_line);
        for candidate in &mut candidates {
            if let Some(line) = lines.get(candidate.start + index) {
                candidate.total_similarity += bigrams.similarity(line);
            }
        }
    }

    // `max_by` takes the last of equals, and the first has the better anchor.
    let best = candidates
        .iter()
        .rev()
        .max_by(|a, b| a.total_similarity.total_cmp(&b.total_similarity))?;
    let mean_similarity = best.total_similarity / wanted.len() as f64;
    (best.anchor_similarity.max(mean_similarity) >= MIN_SIMILARITY).then_some(best.start)
}

fn describe_difference(line_number: usize, found: &str, wanted: &str) -> String {
    let without_whitespace = |line: &str| line.split_whitespace().collect::<String>();
    let only_whitespace = without_whitespace(found).contains(&without_whitespace(wanted));
    let qualifier = if only_whitespace {
        " only in whitespace"
    } else {
        ""
    };

    let byte_pairs = found.bytes().zip(wanted.bytes());
    let common_prefix = byte_pairs.take_while(|(a, b)| a == b).count();
    let offset_in_found = if common_prefix > 0 {
        common_prefix
    } else {
        let opening = &wanted[..wanted.floor_char_boundary(OPENING_BYTES)];
        found.find(opening).unwrap_or(0)
    };
    format!(
        "Line {line_number} differs{qualifier}: the file has {:?} where you wrote {:?}.",
        excerpt_around(found, offset_in_found),
        excerpt_around(wanted, common_prefix),
    )
}

/// The pairs of neighbouring bytes in a line. Two lines are similar as far as they share them.
struct Bigrams {
    /// Indexed by a pair's two bytes.
    is_present: Vec<bool>,
    count: usize,
}

impl Bigrams {
    fn of(line: &str) -> Self {
        let mut is_present = vec![false; 1 << 16];
        let mut count = 0;
        for bigram in bigrams(line) {
            is_present[bigram] = true;
            count += 1;
        }
        Self { is_present, count }
    }

    /// The Dice coefficient with `other`, from 0 to 1.
    fn similarity(&self, other: &str) -> f64 {
        let mut other_count = 0;
        let mut shared = 0;
        for bigram in bigrams(other) {
            other_count += 1;
            shared += usize::from(self.is_present[bigram]);
        }
        if self.count + other_count == 0 {
            return 1.0;
        }
        // A longer line may contain this one, so its length counts only up to twice this one's.
        let other_count = other_count.min(self.count * 2).max(1);
        2.0 * shared.min(self.count) as f64 / (self.count + other_count) as f64
    }
}

fn bigrams(line: &str) -> impl Iterator<Item = usize> {
    let pairs = line.trim().as_bytes().windows(2);
    pairs.map(|pair| usize::from(u16::from_be_bytes([pair[0], pair[1]])))
}
