//! Compares two runs of lines in bounded time.

use std::collections::HashSet;

use gix_imara_diff::{Algorithm, Diff, InternedInput, Token};

/// Matching so many unlike lines takes about a second, and more take ever longer each.
const MAX_UNLIKE: usize = 100_000;
/// So many lines in a row are seldom alike by chance.
const RUN: usize = 32;

/// Where too much differs, all between the common start and the common end is one change.
pub fn compare<T>(input: &InternedInput<T>) -> Diff {
    let (old, new) = (&input.before[..], &input.after[..]);
    if !is_too_unlike(old, new) && !is_too_unlike(new, old) {
        return Diff::compute(Algorithm::Myers, input);
    }
    let [start, end] = common_ends(old, new);
    let blanked = |side: &[Token], middle: u32| {
        let mut tokens = vec![Token(0); side.len()];
        tokens[start..side.len() - end].fill(Token(middle));
        tokens
    };
    let mut diff = Diff::default();
    diff.compute_with(Algorithm::Myers, &blanked(old, 1), &blanked(new, 2), 3);
    diff
}

/// How many items the two share at their starts, and how many of the rest at their ends.
pub fn common_ends<T: PartialEq>(a: &[T], b: &[T]) -> [usize; 2] {
    let start = a.iter().zip(b).take_while(|(a, b)| a == b).count();
    [
        start,
        a[start..]
            .iter()
            .rev()
            .zip(b[start..].iter().rev())
            .take_while(|(a, b)| a == b)
            .count(),
    ]
}

fn is_too_unlike(side: &[Token], other: &[Token]) -> bool {
    side.len() > MAX_UNLIKE && {
        let mut missing = HashSet::<&[Token]>::from_iter(side.chunks(RUN));
        other.windows(RUN).for_each(|run| _ = missing.remove(run));
        missing.len() * RUN > MAX_UNLIKE
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hunks(new_line: impl Fn(u64) -> u64) -> Vec<(u32, u32)> {
        let mut input = InternedInput::default();
        input.update_before(0..200_000);
        input.update_after((0..200_000).map(new_line));
        compare(&input)
            .hunks()
            .map(|hunk| (hunk.before.start, hunk.before.end))
            .collect()
    }

    #[test]
    fn a_long_text_keeps_its_small_changes_apart_and_a_rewritten_one_is_one_change() {
        assert_eq!(
            hunks(|line| if line % 100_000 == 5 { 0 } else { line }),
            [(5, 6), (100_005, 100_006)]
        );
        let shuffled = |line| {
            if (10..199_990).contains(&line) {
                line * 7919 % 199_999
            } else {
                line
            }
        };
        assert_eq!(hunks(shuffled), [(10, 199_990)]);
    }
}
