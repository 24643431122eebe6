use std::time::{Duration, SystemTime};

use depute_text::{ago, count, cut, dollars, of_json, one_line, quantity, quoted};
use serde_json::json;

#[test]
fn cut_counts_characters_and_marks_what_it_drops() {
    assert_eq!(cut("été", 3), "été");
    assert_eq!(cut("été", 2), "ét…");
}

#[test]
fn one_line_collapses_whitespace_before_it_cuts() {
    assert_eq!(one_line(" a\n\n b\tc ", 5), "a b c");
    assert_eq!(one_line("a\n\nb cd", 5), "a b c…");
}

#[test]
fn items_are_quoted_and_joined() {
    assert_eq!(quoted(["a", "b"]), "`a`, `b`");
}

#[test]
fn a_json_string_is_shown_without_its_quotes() {
    assert_eq!(of_json(&json!("a")), "a");
    assert_eq!(of_json(&json!(["a"])), r#"["a"]"#);
}

#[test]
fn only_one_is_singular() {
    assert_eq!(
        [0, 1, 2].map(|number| count(number, "run")),
        ["0 runs", "1 run", "2 runs"]
    );
}

#[test]
fn a_quantity_changes_its_unit_before_it_would_round_to_a_thousand() {
    assert_eq!(
        [999, 1000, 999_949, 999_950].map(quantity),
        ["999", "1.0k", "999.9k", "1.0M"]
    );
}

#[test]
fn a_cost_below_a_dollar_has_four_decimals() {
    assert_eq!(
        [Some(0.0123), Some(1.5), None].map(dollars),
        ["$0.0123", "$1.50", "$?"]
    );
}

#[test]
fn an_age_is_in_its_largest_whole_unit() {
    let age = |seconds| ago(SystemTime::now() - Duration::from_secs(seconds));
    assert_eq!(
        [60, 3600, 200_000].map(age),
        ["1 min ago", "1 h ago", "2 d ago"]
    );
}

#[test]
fn a_moment_in_the_future_has_no_age() {
    assert_eq!(
        ago(SystemTime::now() + Duration::from_secs(3600)),
        "0 s ago"
    );
}
