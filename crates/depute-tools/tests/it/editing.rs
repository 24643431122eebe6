use std::fs;

use depute_testkit::assert_has;
use serde_json::json;

use crate::Bench;

const CODE: &str = "use std::fs;\n\nfn total(prices: &[u32]) -> u32 {\n\tlet sum = prices.iter().sum();\n\tsum\n}\n";

#[tokio::test]
async fn replace_all_changes_every_match_and_without_it_their_lines_are_told() {
    let bench = Bench::new();
    bench.world.write("a", "x\r\nb\nx x\n");
    let mut edit = json!({"path": "a", "old_string": "x", "new_string": "y\nz"});
    assert_has!(
        bench.error("edit_file", edit.clone()).await,
        "3 times, at lines 1, 3",
        "replace_all"
    );
    edit["replace_all"] = true.into();
    assert_has!(bench.ok("edit_file", edit).await, "3 places");
    assert_eq!(bench.world.read("a"), "y\r\nz\r\nb\ny\nz y\nz\n");
}

#[tokio::test]
async fn without_a_match_the_nearest_text_is_shown_and_how_it_differs() {
    let bench = Bench::new();
    bench.world.write("a", CODE);
    for (old, told) in [
        (
            "-> u32 {\n    let sum = prices.iter().sum();",
            [
                "3\tfn total",
                r#"Line 4 differs only in whitespace: the file has "\tlet"#,
            ],
        ),
        (
            "let sum = price.iter().sum();",
            ["4\t\tlet sum = prices", "Line 4 differs: "],
        ),
        (
            "4\t\tlet sum = prices.iter().sum();",
            ["isn't in it", "line numbers"],
        ),
        ("QWERTY", ["isn't in it", "Nothing in it is close"]),
    ] {
        let error = bench
            .error(
                "edit_file",
                json!({"path": "a", "old_string": old, "new_string": ""}),
            )
            .await;
        assert_has!(error, told[0], told[1]);
    }
}

#[tokio::test]
async fn utf16_is_edited_as_utf16() {
    let utf16 = |text: &str| Vec::from_iter(text.encode_utf16().flat_map(u16::to_be_bytes));
    let bench = Bench::new();
    let path = bench.world.write("a", utf16("\u{feff}one\r\né"));
    bench
        .ok(
            "edit_file",
            json!({"path": "a", "old_string": "one\né", "new_string": "two\n\nè"}),
        )
        .await;
    assert_eq!(fs::read(path).unwrap(), utf16("\u{feff}two\r\n\r\nè"));
}

#[tokio::test]
async fn an_edit_that_would_do_damage_or_nothing_is_refused() {
    let cases: [(&[u8], _, _, _); _] = [
        (b"\x95\x5c a\\b", "\\", "/", "second byte"),
        (b"caf\xe9 x", "caf\u{fffd}", "tea", "one side"),
        (b"\xff\xfe\0\0h\0\0\0", "h", "jj", "binary"),
        (b"a\n", "a\n", "a\r\n", "the same"),
        (b"a\nb\n", "b", "2\tb\n3\tc", "their numbers"),
    ];
    for (bytes, old, new, cause) in cases {
        let bench = Bench::new();
        let path = bench.world.write("a", bytes);
        let edit = json!({"path": "a", "old_string": old, "new_string": new, "replace_all": true});
        assert_has!(bench.error("edit_file", edit).await, cause);
        assert_eq!(fs::read(path).unwrap(), bytes);
    }
}

#[tokio::test]
async fn a_word_after_a_stray_byte_is_edited() {
    let bench = Bench::new();
    let path = bench.world.write("a", b"\xabHello\xbb");
    bench
        .ok(
            "edit_file",
            json!({"path": "a", "old_string": "Hello", "new_string": "Bonjour"}),
        )
        .await;
    assert_eq!(fs::read(path).unwrap(), b"\xabBonjour\xbb");
}
