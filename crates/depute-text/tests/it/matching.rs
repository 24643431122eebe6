use depute_text::{closest, json_in, suggest, wildcard_matches};
use serde_json::json;

#[test]
fn the_closest_word_ignores_case_and_swapped_letters() {
    assert_eq!(closest("TOLOS", ["model", "tools"]), Some("tools"));
}

#[test]
fn a_distant_word_is_not_close() {
    assert_eq!(closest("colour", ["model", "tools"]), None);
}

#[test]
fn without_a_close_word_the_first_twenty_are_suggested() {
    assert_eq!(suggest("colour", []), "there are none to choose from");
    assert_eq!(suggest("colour", ["a", "b"]), "choose from `a`, `b`");
    assert_eq!(
        suggest("colour", ["a"; 21]),
        format!("choose from {}…", "`a`, ".repeat(20))
    );
}

#[test]
fn a_star_matches_any_text() {
    for (pattern, text) in [("*", ""), ("a", "a"), ("a*", "abc"), ("a*b*c", "a-b-b-c")] {
        assert!(wildcard_matches(pattern, text), "{pattern} {text}");
    }
}

#[test]
fn the_literal_parts_of_a_pattern_match_in_order_and_do_not_overlap() {
    for (pattern, text) in [("a", "ab"), ("a*a", "a"), ("*b*a*", "ab"), ("?", "a")] {
        assert!(!wildcard_matches(pattern, text), "{pattern} {text}");
    }
}

#[test]
fn json_is_found_with_or_without_a_fence() {
    for answer in ["[1]", "Here:\n```json\n[1]\n```\nDone."] {
        assert_eq!(json_in(answer).unwrap(), json!([1]));
    }
}

#[test]
fn an_answer_without_json_is_an_error() {
    for answer in ["no", "```\nno\n```", "```\n[1]"] {
        assert!(json_in(answer).is_err(), "{answer}");
    }
}
