use std::ops::Range;

use depute_diff::{common_ends, compare};
use gix_imara_diff::InternedInput;

/// Passes each of 200,000 numbered lines through `edit`, and returns the ranges that changed.
fn changed_ranges(edit: impl Fn(u64) -> u64) -> Vec<Range<u32>> {
    let mut input = InternedInput::default();
    input.update_before(0..200_000);
    input.update_after((0..200_000).map(edit));
    compare(&input).hunks().map(|hunk| hunk.before).collect()
}

#[test]
fn small_changes_to_a_long_text_stay_apart() {
    let ranges = changed_ranges(|line| if line % 100_000 == 5 { 0 } else { line });
    assert_eq!(ranges, [5..6, 100_005..100_006]);
}

#[test]
fn a_long_text_that_was_rewritten_is_one_change() {
    let middle = 10..199_990;
    let ranges = changed_ranges(|line| {
        if middle.contains(&(line as u32)) {
            line * 7919 % 199_999
        } else {
            line
        }
    });
    assert_eq!(ranges, [middle]);
}

#[test]
fn common_ends_are_the_prefix_and_the_suffix() {
    assert_eq!(common_ends(b"abXc", b"abYYc"), [2, 1]);
    assert_eq!(common_ends(b"", b"a"), [0, 0]);
}

#[test]
fn common_ends_never_overlap() {
    assert_eq!(common_ends(b"aa", b"aaa"), [2, 0]);
}
