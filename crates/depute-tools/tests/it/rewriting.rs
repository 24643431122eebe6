//! No write damages what the model didn't mean to change.

use std::fs;

use depute_testkit::assert_has;
use proptest::prelude::*;

use crate::{Bench, unnumbered};

fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}")
        .encode_utf16()
        .flat_map(to_bytes)
        .collect()
}

/// What came of a [`rewrite`].
#[derive(Debug, PartialEq)]
struct Rewritten {
    /// The file's bytes afterwards.
    bytes: Vec<u8>,
    refusal: Option<String>,
}

impl Rewritten {
    fn accepted(bytes: Vec<u8>) -> Self {
        Self {
            bytes,
            refusal: None,
        }
    }
}

/// Reads a file with these bytes, and writes what `change` makes of its text, as a model would.
async fn rewrite(bytes: &[u8], change: impl Fn(String) -> String) -> Rewritten {
    let bench = Bench::new();
    let path = bench.world.write("a", bytes);
    let page = bench.read("a").await.unwrap_or_default();
    let page = page
        .rsplit_once("\n[This file is not UTF-8")
        .map_or(&*page, |(text, _)| text);
    let text = if page == "[The file is empty.]" {
        String::new()
    } else {
        unnumbered(page)
    };
    let refusal = bench.write("a", &change(text)).await.err();
    Rewritten {
        bytes: fs::read(path).unwrap(),
        refusal,
    }
}

/// Reads a file with these bytes, and writes its text back unchanged.
fn write_back(bytes: &[u8]) -> Rewritten {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap();
    runtime.block_on(rewrite(bytes, |text| text))
}

fn texts() -> impl Strategy<Value = String> {
    let pieces = prop::sample::select(vec![
        "a", "é", "𝄞", "\n", "\r\n", "\r", "\t", " ", "1\t", "\u{feff}", "\u{fffd}",
    ]);
    prop::collection::vec(pieces, 0..24).prop_map(|pieces| pieces.concat())
}

proptest! {
    #[test]
    fn writing_a_files_text_back_changes_no_byte_in_any_encoding(text in texts()) {
        let encodings = [
            text.clone().into_bytes(),
            format!("\u{feff}{text}").into_bytes(),
            utf16(&text, u16::to_le_bytes),
            utf16(&text, u16::to_be_bytes),
        ];
        for bytes in encodings {
            prop_assert_eq!(write_back(&bytes), Rewritten::accepted(bytes));
        }
    }

    #[test]
    fn writing_a_files_text_back_destroys_no_stray_byte(text in texts(), stray in any::<Vec<u8>>()) {
        let bytes = [text.as_bytes(), &stray].concat();
        prop_assert_eq!(write_back(&bytes).bytes, bytes);
    }
}

#[tokio::test]
async fn a_rewrite_keeps_the_encoding_and_the_line_endings() {
    let encoders: [fn(&str) -> Vec<u8>; _] = [
        |text| text.into(),
        |text| format!("\u{feff}{text}").into(),
        |text| utf16(text, u16::to_le_bytes),
    ];
    for encode in encoders {
        for (before, after) in [
            ("one\r\ntwo\r\n", "one\r\n2\r\n2½\r\n"),
            ("a\r\nb\ntwo\r\nc\r\n", "a\r\nb\n2\r\n2½\r\nc\r\n"),
            ("two\nb", "2\n2½\nb"),
        ] {
            for models_ending in ["\n", "\r\n"] {
                let change =
                    |text: String| text.replace("two", "2\n2½").replace('\n', models_ending);
                assert_eq!(
                    rewrite(&encode(before), change).await,
                    Rewritten::accepted(encode(after))
                );
            }
        }
    }
}

#[tokio::test]
async fn a_rewrite_keeps_lone_carriage_returns() {
    assert_eq!(
        rewrite(b"a\rb\r", |_| "a\nc\n".into()).await.bytes,
        b"a\rc\r"
    );
}

#[tokio::test]
async fn a_file_that_is_not_utf8_can_be_edited_but_not_replaced() {
    for first_line in [&b"caf\xe9"[..], b"\x93\xfa\x96\x7b\x8c\xea"] {
        let bench = Bench::new();
        let path = bench.world.write("a", [first_line, b"\none\n"].concat());
        assert_has!(bench.read("a").await.unwrap(), "2\tone", "not UTF-8");
        assert_has!(
            bench.write("a", "x").await.unwrap_err(),
            "not UTF-8",
            "edit_file"
        );
        bench.edit("a", "one", "two").await.unwrap();
        assert_eq!(fs::read(path).unwrap(), [first_line, b"\ntwo\n"].concat());
    }
}

#[tokio::test]
async fn line_numbers_are_not_written_into_a_file() {
    for content in [
        "1\ta\n2\tc\n",
        "1\ta\n2\tb\nnew\n",
        "1\tnew\n1\ta\n2\tb\n",
        "1\t//\n2\ta\n3\tb\n",
        "1\tnew\n",
    ] {
        let rewritten = rewrite(b"a\nb\n", |_| content.into()).await;
        assert_eq!(rewritten.bytes, b"a\nb\n");
        assert_has!(rewritten.refusal.unwrap(), "their numbers");
    }
}

#[tokio::test]
async fn a_file_whose_lines_start_with_numbers_can_be_rewritten() {
    assert_eq!(
        rewrite(b"1\ta\n", |_| "1\ta\n2\tb\n".into()).await.refusal,
        None
    );
}

#[tokio::test]
async fn a_write_that_changes_nothing_says_so() {
    let bench = Bench::new();
    bench.write("a", "a\r\n").await.unwrap();
    assert_has!(
        bench.write("a", "a\n").await.unwrap(),
        "3 bytes",
        "Nothing changed"
    );
}
