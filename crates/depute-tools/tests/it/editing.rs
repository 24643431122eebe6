//! `edit_file`.

use std::fs;

use depute_testkit::assert_has;
use serde_json::json;

use crate::Bench;

const CODE: &str = "use std::fs;\n\nfn total(prices: &[u32]) -> u32 {\n\tlet sum = prices.iter().sum();\n\tsum\n}\n";

/// The bytes of a file after a successful edit.
async fn edited(before: &[u8], old: &str, new: &str) -> Vec<u8> {
    let bench = Bench::new();
    let path = bench.world.write("a", before);
    assert_has!(bench.edit("a", old, new).await.unwrap(), "Edited");
    fs::read(path).unwrap()
}

/// The error of an edit, which must leave the file as it was.
async fn refusal(before: &[u8], old: &str, new: &str, replace_all: bool) -> String {
    let bench = Bench::new();
    let path = bench.world.write("a", before);
    let arguments =
        json!({"path": "a", "old_string": old, "new_string": new, "replace_all": replace_all});
    let error = bench.error("edit_file", arguments).await;
    assert_eq!(fs::read(path).unwrap(), before);
    error
}

#[tokio::test]
async fn an_edit_keeps_the_byte_order_mark() {
    let after = edited(b"\xef\xbb\xbfa\r\nb\r\nc", "a\nb", "x\ny\nz").await;
    assert_eq!(after, b"\xef\xbb\xbfx\r\ny\r\nz\r\nc");
}

#[tokio::test]
async fn an_edit_follows_the_files_line_endings() {
    assert_eq!(
        edited(b"a\r\nb\r\n", "a\r\nb", "a\r\nx").await,
        b"a\r\nx\r\n"
    );
    assert_eq!(
        edited(b"a\r\nb\r\nc", "c", "c\nd").await,
        b"a\r\nb\r\nc\r\nd"
    );
    assert_eq!(edited(b"a\r\nb\r\n", "a\n", "").await, b"b\r\n");
    assert_eq!(
        edited(b"a\nb\r\nc\n", "a\nb\nc", "a\nB\nc").await,
        b"a\nB\r\nc\n"
    );
}

#[tokio::test]
async fn an_edit_keeps_bytes_that_are_not_utf8() {
    assert_eq!(edited(b"caf\xe9 one", "one", "two").await, b"caf\xe9 two");
    assert_eq!(
        edited(b"\xabHello\xbb", "Hello", "Bonjour").await,
        b"\xabBonjour\xbb"
    );
}

#[tokio::test]
async fn utf16_is_edited_as_utf16() {
    let utf16 =
        |text: &str| -> Vec<u8> { text.encode_utf16().flat_map(u16::to_be_bytes).collect() };
    let after = edited(&utf16("\u{feff}one\r\né"), "one\né", "two\n\nè").await;
    assert_eq!(after, utf16("\u{feff}two\r\n\r\nè"));
}

#[tokio::test]
async fn an_edit_needs_exactly_one_match() {
    assert_has!(refusal(b"aaa", "aa", "b", false).await, "more than once");
    assert_has!(refusal(b"abc", "x", "y", false).await, "isn't in it");
    assert_has!(refusal(b"abc", "", "y", false).await, "is empty");
}

#[tokio::test]
async fn several_matches_are_refused_with_their_lines() {
    let error = refusal(b"x\r\nb\nx x\n", "x", "y\nz", false).await;
    assert_has!(error, "3 times, at lines 1, 3", "replace_all");
}

#[tokio::test]
async fn replace_all_changes_every_match() {
    let bench = Bench::new();
    bench.world.write("a", "x\r\nb\nx x\n");
    let arguments =
        json!({"path": "a", "old_string": "x", "new_string": "y\nz", "replace_all": true});
    assert_has!(bench.ok("edit_file", arguments).await, "3 places");
    assert_eq!(bench.world.read("a"), "y\r\nz\r\nb\ny\nz y\nz\n");
}

#[tokio::test]
async fn without_a_match_the_nearest_text_is_shown_and_how_it_differs() {
    let error_for = async |old| refusal(CODE.as_bytes(), old, "", false).await;
    assert_has!(
        error_for("-> u32 {\n    let sum = prices.iter().sum();").await,
        "3\tfn total",
        r#"Line 4 differs only in whitespace: the file has "\tlet"#
    );
    assert_has!(
        error_for("let sum = price.iter().sum();").await,
        "4\t\tlet sum = prices",
        "Line 4 differs: "
    );
    assert_has!(
        error_for("4\t\tlet sum = prices.iter().sum();").await,
        "isn't in it",
        "line numbers"
    );
    assert_has!(
        error_for("QWERTY").await,
        "isn't in it",
        "Nothing in it is close"
    );
}

#[tokio::test]
async fn an_edit_that_would_do_damage_is_refused() {
    assert_has!(
        refusal(b"\x95\x5c a\\b", "\\", "/", true).await,
        "second byte"
    );
    assert_has!(
        refusal(b"caf\xe9 x", "caf\u{fffd}", "tea", true).await,
        "one side"
    );
    assert_has!(
        refusal(b"\xff\xfe\0\0h\0\0\0", "h", "jj", true).await,
        "binary"
    );
    assert_has!(
        refusal(b"a\nb\n", "b", "2\tb\n3\tc", true).await,
        "their numbers"
    );
}

#[tokio::test]
async fn an_edit_of_line_endings_alone_is_refused() {
    assert_has!(refusal(b"a\n", "a\n", "a\r\n", true).await, "the same");
}

#[tokio::test]
async fn a_guess_at_a_file_that_was_never_read_is_told_to_read_it() {
    let bench = Bench::new();
    bench.world.write("a", CODE);
    let guess = json!({"path": "a", "old_string": "s", "new_string": "len"});
    let advice = "You haven't read this file";
    assert_has!(bench.error("edit_file", guess.clone()).await, advice);

    bench.call("read_file", json!({"path": "a"})).await.unwrap();
    assert!(!bench.error("edit_file", guess).await.contains(advice));
}
