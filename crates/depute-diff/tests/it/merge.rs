use depute_diff::merge::{MergedText, Sides, conflicting_hunks, merge, reverted_hunks};

const LABEL: &str = "child";

/// Builds a text in which each letter is a line, and `<`, `=` and `>` are conflict markers.
fn text(letters: &str) -> Vec<u8> {
    let line = |letter| match letter {
        '<' => "<<<<<<< project\n".into(),
        '=' => "=======\n".into(),
        '>' => ">>>>>>> child\n".into(),
        _ => format!("{letter}\n"),
    };
    letters.chars().map(line).collect::<String>().into_bytes()
}

fn merged(base: &str, ours: &str, theirs: &str) -> MergedText {
    let sides = Sides {
        base: &text(base)[..],
        ours: &text(ours),
        theirs: &text(theirs),
    };
    merge(sides, LABEL)
}

fn clean(letters: &str) -> MergedText {
    MergedText::Clean(text(letters))
}

fn conflicted(letters: &str) -> MergedText {
    MergedText::Conflicted(text(letters))
}

#[test]
fn changes_to_different_lines_are_combined() {
    assert_eq!(merged("abc", "Xbc", "abY"), clean("XbY"));
    assert_eq!(merged("abc", "bc", "abcY"), clean("bcY"));
}

#[test]
fn changes_to_neighbouring_lines_are_combined() {
    assert_eq!(merged("abc", "Xbc", "aYc"), clean("XYc"));
}

#[test]
fn a_change_that_both_sides_made_is_taken_once() {
    assert_eq!(merged("abcd", "aXcd", "aXcY"), clean("aXcY"));
}

#[test]
fn a_removal_among_equal_lines_does_not_conflict_with_a_change_beside_them() {
    assert_eq!(merged("aaab", "aab", "Yaaab"), clean("Yaab"));
}

#[test]
fn different_changes_to_one_line_conflict() {
    assert_eq!(merged("abc", "aXc", "aYc"), conflicted("a<X=Y>c"));
    assert_eq!(merged("abc", "ac", "aYc"), conflicted("a<=Y>c"));
}

#[test]
fn different_insertions_at_one_place_conflict() {
    assert_eq!(merged("ab", "aXb", "aYb"), conflicted("a<X=Y>b"));
    assert_eq!(merged("", "X", "Y"), conflicted("<X=Y>"));
}

#[test]
fn a_conflict_leaves_the_rest_of_the_text_merged() {
    assert_eq!(merged("abcd", "XbcV", "aYcW"), conflicted("XYc<V=W>"));
}

#[test]
fn markers_get_lines_of_their_own_with_the_line_ending_of_the_text() {
    let sides = Sides::<&[u8]> {
        base: b"a\r\nb",
        ours: b"X\r\nV",
        theirs: b"Y\r\nW",
    };
    let expected = b"<<<<<<< project\r\nX\r\nV\r\n=======\r\nY\r\nW\r\n>>>>>>> child\r\n";
    assert_eq!(merge(sides, LABEL), MergedText::Conflicted(expected.into()));
}

#[test]
fn pick_takes_the_side_that_changed_unless_they_disagree() {
    let pick = |base, ours, theirs| Sides { base, ours, theirs }.pick();
    assert_eq!(pick(0, 0, 2), Some(2));
    assert_eq!(pick(0, 1, 0), Some(1));
    assert_eq!(pick(0, 1, 1), Some(1));
    assert_eq!(pick(0, 1, 2), None);
}

#[test]
fn conflicting_hunks_are_numbered_by_the_lines_of_our_side() {
    assert_eq!(
        conflicting_hunks(&text("a<X=YZ>b<V=W>c"), LABEL),
        "At line 2:\n<<<<<<< project\nX\n=======\nY\nZ\n>>>>>>> child\n\
         At line 4:\n<<<<<<< project\nV\n=======\nW\n>>>>>>> child\n"
    );
}

#[test]
fn a_separator_outside_a_conflict_is_an_ordinary_line() {
    assert_eq!(conflicting_hunks(&text("a=b"), LABEL), "");
}

#[test]
fn a_hunk_of_ours_is_reverted_where_theirs_is_like_the_base() {
    let sides = Sides {
        base: &text("abcde")[..],
        ours: &text("XbcdY"),
        theirs: &text("abcdZ"),
    };
    assert_eq!(reverted_hunks(sides), [true, false]);
}

#[test]
fn a_line_that_one_side_moved_and_the_other_removed_is_a_conflict() {
    assert!(matches!(
        merged("ab", "bc", "ac"),
        MergedText::Conflicted(_)
    ));
}
