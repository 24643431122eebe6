use std::borrow::Cow;

use depute_text::revealed;

#[track_caller]
fn assert_unchanged(texts: &[&str]) {
    for text in texts {
        assert!(matches!(revealed(text), Cow::Borrowed(_)), "{text:?}");
    }
}

#[track_caller]
fn assert_escaped_in_a_word(characters: impl IntoIterator<Item = char>) {
    for character in characters {
        let expected = format!("r{}m", character.escape_default());
        assert_eq!(revealed(&format!("r{character}m")), expected);
    }
}

#[test]
fn visible_text_with_line_feeds_and_tabs_is_unchanged() {
    assert_unchanged(&[
        "",
        "a\tb\n",
        "cafe\u{301}",
        "日本語 한글",
        "a\u{a0}b",
        "\\u{1}",
    ]);
}

#[test]
fn controls_separators_and_annotation_marks_are_escaped() {
    assert_escaped_in_a_word("\0\r\u{1b}\u{7f}\u{85}\u{2028}\u{2029}\u{fff9}\u{fffb}".chars());
}

#[test]
fn every_default_ignorable_character_is_escaped() {
    assert_escaped_in_a_word("\u{ad}\u{34f}\u{61c}\u{3164}\u{feff}\u{ffa0}".chars());
    for range in [
        '\u{115f}'..='\u{1160}',
        '\u{17b4}'..='\u{17b5}',
        '\u{180b}'..='\u{180f}',
        '\u{200b}'..='\u{200f}',
        '\u{202a}'..='\u{202e}',
        '\u{2060}'..='\u{206f}',
        '\u{fe00}'..='\u{fe0f}',
        '\u{fff0}'..='\u{fff8}',
        '\u{1bca0}'..='\u{1bca3}',
        '\u{1d173}'..='\u{1d17a}',
        '\u{e0000}'..='\u{e0fff}',
    ] {
        assert_escaped_in_a_word(range);
    }
}

#[test]
fn emoji_keep_their_joiners_and_selectors() {
    assert_unchanged(&[
        "❤\u{fe0f}",
        "❤\u{fe0e}",
        "1\u{fe0f}\u{20e3}",
        "👨\u{200d}👩\u{200d}👧",
        "👩🏽\u{200d}💻",
        "🏳\u{fe0f}\u{200d}🌈",
        "🏃\u{200d}♀\u{fe0f}",
    ]);
}

#[test]
fn scripts_keep_their_joiners() {
    assert_unchanged(&[
        "می\u{200c}خواهم",
        "ب\u{650}\u{200c}ه",
        "CPU\u{200c}ها",
        "क्\u{200d}ष",
        "ශ්\u{200d}රී",
        "അവന്\u{200d} ",
    ]);
}

#[test]
fn scripts_keep_their_variation_selectors() {
    assert_unchanged(&[
        "葛\u{e0100}城",
        "漢\u{fe00}",
        "က\u{fe00}",
        "ᠠ\u{180b}\u{200d}",
    ]);
}

#[test]
fn only_the_first_of_several_selectors_stays() {
    assert_eq!(revealed("葛\u{e0100}\u{e0101}"), "葛\u{e0100}\\u{e0101}");
    assert_eq!(revealed("葛\u{fe00}\u{e0100}"), "葛\u{fe00}\\u{e0100}");
    assert_eq!(revealed("❤\u{fe0f}\u{fe0f}"), "❤\u{fe0f}\\u{fe0f}");
    assert_eq!(revealed("ᠠ\u{180b}\u{180c}"), "ᠠ\u{180b}\\u{180c}");
}

#[test]
fn only_the_first_of_several_joiners_stays() {
    assert_eq!(revealed("ب\u{200c}\u{200d}ه"), "ب\u{200c}\\u{200d}ه");
}

#[test]
fn a_selector_after_a_character_that_takes_none_of_its_kind_is_escaped() {
    assert_eq!(revealed("😀\u{e0100}"), "😀\\u{e0100}");
    assert_eq!(revealed("葛\u{fe0f}"), "葛\\u{fe0f}");
    assert_eq!(revealed("1\u{fe0f}2"), "1\\u{fe0f}2");
    assert_eq!(revealed("\u{fe0f}"), "\\u{fe0f}");
}

#[test]
fn a_joiner_that_joins_nothing_is_escaped() {
    assert_eq!(revealed("😀\u{200d}a"), "😀\\u{200d}a");
    assert_eq!(revealed("😀\u{200c}😀"), "😀\\u{200c}😀");
    assert_eq!(revealed("1\u{200d}2"), "1\\u{200d}2");
    assert_eq!(revealed("é\u{200d}"), "é\\u{200d}");
}
