//! No write damages what the model didn't mean to change.

use std::fs;

use depute_testkit::assert_has;
use proptest::prelude::*;
use serde_json::json;

use crate::{Bench, unnumbered};

fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}")
        .encode_utf16()
        .flat_map(unit)
        .collect()
}

/// Reads the file, and writes what `change` makes of its text. Gives the file's bytes, and any refusal.
async fn rewrite(bytes: &[u8], change: impl Fn(String) -> String) -> (Vec<u8>, Option<String>) {
    let bench = Bench::new();
    let path = bench.world.write("a", bytes);
    let page = bench
        .output("read_file", json!({"path": "a"}))
        .await
        .map(|page| page.text)
        .unwrap_or_default();
    let page = page
        .rsplit_once("\n[This file is not UTF-8")
        .map_or(&*page, |(text, _)| text);
    let text = if page == "[The file is empty.]" {
        String::new()
    } else {
        unnumbered(page)
    };
    let refusal = bench
        .output("write_file", json!({"path": "a", "content": change(text)}))
        .await
        .err();
    (fs::read(path).unwrap(), refusal)
}

fn texts() -> impl Strategy<Value = String> {
    let pieces = prop::sample::select(vec![
        "a", "é", "𝄞", "\n", "\r\n", "\r", "\t", " ", "1\t", "\u{feff}", "\u{fffd}",
    ]);
    prop::collection::vec(pieces, 0..24).prop_map(|pieces| pieces.concat())
}

proptest! {
    #[test]
    fn reading_a_file_and_writing_its_text_back_changes_no_byte(text in texts(), stray in any::<Vec<u8>>()) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        for bytes in [text.clone().into_bytes(), format!("\u{feff}{text}").into_bytes(), utf16(&text, u16::to_le_bytes), utf16(&text, u16::to_be_bytes)] {
            prop_assert_eq!(runtime.block_on(rewrite(&bytes, |same| same)), (bytes, None));
        }
        let bytes = [text.as_bytes(), &stray].concat();
        prop_assert_eq!(runtime.block_on(rewrite(&bytes, |same| same)).0, bytes);
    }
}

#[tokio::test]
async fn a_rewrite_keeps_the_encoding_and_the_line_ends() {
    let forms: [fn(&str) -> Vec<u8>; _] = [
        |text| text.into(),
        |text| format!("\u{feff}{text}").into(),
        |text| utf16(text, u16::to_le_bytes),
    ];
    for form in forms {
        for (before, after) in [
            ("one\r\ntwo\r\n", "one\r\n2\r\n2½\r\n"),
            ("a\r\nb\ntwo\r\nc\r\n", "a\r\nb\n2\r\n2½\r\nc\r\n"),
            ("two\nb", "2\n2½\nb"),
        ] {
            for line_end in ["\n", "\r\n"] {
                let change = |text: String| text.replace("two", "2\n2½").replace('\n', line_end);
                assert_eq!(rewrite(&form(before), change).await, (form(after), None));
            }
        }
    }
}

#[tokio::test]
async fn a_file_that_is_not_utf8_is_said_to_be_so_and_only_edited() {
    for other in [&b"caf\xe9"[..], b"\x93\xfa\x96\x7b\x8c\xea"] {
        let bench = Bench::new();
        let path = bench.world.write("a", [other, b"\none\n"].concat());
        assert_has!(
            bench.ok("read_file", json!({"path": "a"})).await,
            "2\tone",
            "not UTF-8"
        );
        assert_has!(
            bench
                .error("write_file", json!({"path": "a", "content": "x"}))
                .await,
            "not UTF-8",
            "edit_file"
        );
        bench
            .ok(
                "edit_file",
                json!({"path": "a", "old_string": "one", "new_string": "two"}),
            )
            .await;
        assert_eq!(fs::read(path).unwrap(), [other, b"\ntwo\n"].concat());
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
        let (bytes, refusal) = rewrite(b"a\nb\n", |_| content.into()).await;
        assert_eq!(bytes, b"a\nb\n");
        assert_has!(refusal.unwrap(), "their numbers");
    }
    assert_eq!(rewrite(b"1\ta\n", |_| "1\ta\n2\tb\n".into()).await.1, None);
}

#[tokio::test]
async fn a_write_that_changes_nothing_says_so() {
    let bench = Bench::new();
    bench
        .ok("write_file", json!({"path": "a", "content": "a\r\n"}))
        .await;
    assert_has!(
        bench
            .ok("write_file", json!({"path": "a", "content": "a\n"}))
            .await,
        "3 bytes",
        "Nothing changed"
    );
    assert_eq!(rewrite(b"a\rb\r", |_| "a\nc\n".into()).await.0, b"a\rc\r");
}

#[tokio::test]
async fn no_tool_takes_an_argument_that_it_lacks() {
    let bench = Bench::new();
    for tool in &bench.tools {
        let (spec, arguments) = (tool.spec(), json!({"append": true}));
        let error = bench.error(&spec.name, arguments).await;
        spec.parameters["properties"]
            .as_object()
            .unwrap()
            .keys()
            .for_each(|name| assert_has!(error, "`append`", name));
    }
}

#[tokio::test]
async fn a_path_that_only_a_shell_could_read_makes_no_folder() {
    let bench = Bench::new();
    for path in [
        "~/notes.txt",
        "~",
        "~root/a",
        "$HOME/a",
        "${HOME}/a",
        "%TEMP%\\a",
        "C:\\a",
        "file:///tmp/a",
    ] {
        assert_has!(
            bench
                .error("write_file", json!({"path": path, "content": ""}))
                .await,
            "outside the project"
        );
    }
    for path in ["folder/", "a\n", " a"] {
        bench
            .error("write_file", json!({"path": path, "content": ""}))
            .await;
    }
    assert_has!(
        bench
            .error("read_file", json!({"path": "~/notes.txt"}))
            .await,
        "outside"
    );
    assert_eq!(fs::read_dir(&bench.world.project).unwrap().count(), 0);
    for path in ["~backup", "$id.tsx", "./$folder/a", "$folder/b"] {
        bench
            .ok("write_file", json!({"path": path, "content": ""}))
            .await;
    }
}
