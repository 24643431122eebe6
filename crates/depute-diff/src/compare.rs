//! Compares two sequences of tokens, usually lines, in bounded time.

use std::collections::HashSet;

use gix_imara_diff::{Algorithm, Diff, InternedInput, Token};

/// Diffing this many differing tokens takes about a second, and the time grows faster than their number.
const MAX_DIFFERING_TOKENS: usize = 100_000;
/// Two blocks of this many tokens are seldom equal by chance.
const BLOCK_LENGTH: usize = 32;

/// Diffs the two sides of `input`.
///
/// If they differ too much for that to be quick, everything between their common prefix and
/// their common suffix is reported as one change.
pub fn compare<T>(input: &InternedInput<T>) -> Diff {
    let old = &input.before;
    let new = &input.after;
    if differs_too_much(old, new) || differs_too_much(new, old) {
        single_change(old, new)
    } else {
        Diff::compute(Algorithm::Myers, input)
    }
}

/// Returns the lengths of the common prefix and the common suffix of two slices. They never overlap.
pub fn common_ends<T: PartialEq>(a: &[T], b: &[T]) -> [usize; 2] {
    let prefix = a.iter().zip(b).take_while(|(a, b)| a == b).count();
    let from_end = a[prefix..].iter().rev().zip(b[prefix..].iter().rev());
    let suffix = from_end.take_while(|(a, b)| a == b).count();
    [prefix, suffix]
}

/// Estimates in linear time whether too much of `side` is missing from `other`.
fn differs_too_much(side: &[Token], other: &[Token]) -> bool {
    if side.len() <= MAX_DIFFERING_TOKENS {
        return false;
    }
    let mut missing_blocks: HashSet<&[Token]> = side.chunks(BLOCK_LENGTH).collect();
    for block in other.windows(BLOCK_LENGTH) {
        missing_blocks.remove(block);
    }
    missing_blocks.len() * BLOCK_LENGTH > MAX_DIFFERING_TOKENS
}

/// Builds a diff whose only hunk is everything between the common prefix and the common suffix.
fn single_change(old: &[Token], new: &[Token]) -> Diff {
    // A `Diff` can't be built by hand, so we diff placeholders that have the wanted shape.
    const COMMON: Token = Token(0);
    const REMOVED: Token = Token(1);
    const ADDED: Token = Token(2);
    const TOKEN_COUNT: u32 = 3;

    let [prefix, suffix] = common_ends(old, new);
    let placeholders = |length: usize, middle: Token| {
        let mut tokens = vec![COMMON; length];
        tokens[prefix..length - suffix].fill(middle);
        tokens
    };
    let old = placeholders(old.len(), REMOVED);
    let new = placeholders(new.len(), ADDED);
    let mut diff = Diff::default();
    diff.compute_with(Algorithm::Myers, &old, &new, TOKEN_COUNT);
    diff
}
