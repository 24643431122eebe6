//! `read_file`.

use depute_testkit::assert_has;
use serde_json::json;

use crate::{Bench, unnumbered};

const PNG: &[u8] = b"\x89PNG\r\n";

/// A bench whose results have at most 1000 bytes, and the text of its file `long`, which has a longer line than that.
fn with_long_file() -> (Bench, String) {
    let mut bench = Bench::new();
    bench.context.max_result_bytes = 1000;
    let text = format!("{}{}\nend", "short line\n".repeat(200), "é".repeat(3000));
    bench.world.write("long", &text);
    (bench, text)
}

#[tokio::test]
async fn a_page_has_numbered_lines_and_says_where_to_read_on() {
    let bench = Bench::new();
    bench.world.write("three", "a\nb\nc\n");
    let page = bench
        .ok(
            "read_file",
            json!({"path": "three", "offset": 2, "limit": 1}),
        )
        .await;
    assert_eq!(page, "2\tb\n\n[Lines 2-2 of 3. Read on with offset=3.]");
}

#[tokio::test]
async fn an_offset_past_the_end_is_refused_with_the_number_of_lines() {
    let bench = Bench::new();
    bench.world.write("three", "a\nb\nc\n");
    let error = bench
        .error("read_file", json!({"path": "three", "offset": 4}))
        .await;
    assert_has!(error, "are 3 lines");
}

#[tokio::test]
async fn following_the_offsets_reaches_every_byte() {
    let (bench, text) = with_long_file();
    let mut whole = String::new();
    let mut next_offset = Some(1_u32);
    while let Some(offset) = next_offset {
        let page = bench
            .ok("read_file", json!({"path": "long", "offset": offset}))
            .await;
        assert!(page.len() <= 1000);
        let (content, note) = page.split_once("\n[Lines").unwrap_or((&page, ""));
        whole.push_str(&unnumbered(content));
        next_offset = note
            .split_once("offset=")
            .map(|(_, next)| next.trim_end_matches(".]").parse().unwrap());
    }
    assert_eq!(whole, text);
}

#[tokio::test]
async fn a_lines_offset_is_its_number_even_after_a_long_line() {
    let (bench, _) = with_long_file();
    let page = bench
        .ok("read_file", json!({"path": "long", "offset": 202}))
        .await;
    assert_eq!(page, "202\tend");
}

#[tokio::test]
async fn a_folder_is_listed() {
    let bench = Bench::new();
    bench.world.write("src/b.rs", "");
    bench.world.write("src/a/c.rs", "");
    assert_eq!(bench.read("src").await.unwrap(), "a/\nb.rs\n");
}

#[tokio::test]
async fn a_missing_file_is_answered_with_a_similar_name() {
    let error = Bench::with_files_to_search()
        .read("note.md")
        .await
        .unwrap_err();
    assert_has!(error, "did you mean `notes.md`");
}

#[tokio::test]
async fn an_image_goes_only_to_a_model_that_takes_it() {
    let mut bench = Bench::new();
    bench.world.write("picture", PNG);
    assert_has!(bench.read("picture").await.unwrap_err(), "takes only text");

    bench.context.takes_images = true;
    let output = bench.output("read_file", json!({"path": "picture"})).await;
    let image = output.unwrap().images.remove(0);
    assert_eq!(image.media_type.as_str(), "image/png");
    assert_eq!(image.base64.as_str(), "iVBORw0K");
}

#[tokio::test]
async fn a_huge_image_is_refused() {
    let mut bench = Bench::new();
    bench.context.takes_images = true;
    bench
        .world
        .write("huge.gif", [&b"GIF89a"[..], &vec![0; 5_000_000]].concat());
    assert_has!(bench.read("huge.gif").await.unwrap_err(), "5 MB");
}

#[tokio::test]
async fn a_binary_file_is_refused() {
    let mut bench = Bench::new();
    bench.context.takes_images = true;
    bench.world.write("program", b"\x7fELF\0\0");
    assert_has!(bench.read("program").await.unwrap_err(), "binary");
}

#[tokio::test]
async fn an_allowed_folder_outside_the_project_is_readable() {
    let bench = Bench::new();
    let skill = bench.world.write("~/skills/a/SKILL.md", "skill");
    assert_eq!(bench.read(skill.as_str()).await.unwrap(), "1\tskill");
}

#[tokio::test]
async fn no_other_file_outside_the_project_or_in_a_denied_folder_is_readable() {
    let bench = Bench::new();
    bench.world.write("private/key", "secret");
    bench
        .world
        .link("out", bench.world.write("~/secret", "secret"));
    for path in ["out", "../home/secret", "private/key"] {
        assert!(bench.read(path).await.is_err(), "{path}");
    }
}

#[tokio::test]
async fn the_parent_and_the_home_folder_are_said_to_be_outside() {
    let bench = Bench::new();
    for path in ["..", "~/notes.txt"] {
        assert_has!(bench.read(path).await.unwrap_err(), "outside");
    }
    assert_eq!(std::fs::read_dir(&bench.world.project).unwrap().count(), 0);
}
