use std::{fs, os::unix::fs::PermissionsExt};

use depute_testkit::assert_has;
use serde_json::json;

use crate::{Bench, unnumbered};

#[tokio::test]
async fn a_text_is_paged_and_offsets_reach_every_byte() {
    let mut bench = Bench::new();
    bench.world.write("three", "a\nb\nc\n");
    let page = bench
        .ok(
            "read_file",
            json!({"path": "three", "offset": 2, "limit": 1}),
        )
        .await;
    assert_eq!(page, "2\tb\n\n[Lines 2-2 of 3. Read on with offset=3.]");
    assert_has!(
        bench
            .error("read_file", json!({"path": "three", "offset": 4}))
            .await,
        "are 3 lines"
    );

    bench.context.max_result_bytes = 1000;
    let text = format!("{}{}\nend", "short line\n".repeat(200), "é".repeat(3000));
    bench.world.write("long", &text);
    let (mut whole, mut offset) = (String::new(), Some(1));
    while let Some(from) = offset {
        let page = bench
            .ok("read_file", json!({"path": "long", "offset": from}))
            .await;
        assert!(page.len() <= 1000);
        let (content, note) = page.split_once("\n[Lines").unwrap_or((&page, ""));
        whole.push_str(&unnumbered(content));
        offset = note
            .split_once("offset=")
            .map(|(_, next)| next.trim_end_matches(".]").parse::<u32>().unwrap());
    }
    assert_eq!(whole, text);
    assert_eq!(
        bench
            .ok("read_file", json!({"path": "long", "offset": 202}))
            .await,
        "202\tend"
    );
}

#[tokio::test]
async fn a_folder_is_listed() {
    let bench = Bench::new();
    ["src/b.rs", "src/a/c.rs"]
        .into_iter()
        .for_each(|path| drop(bench.world.write(path, "")));
    assert_eq!(
        bench.ok("read_file", json!({"path": "src"})).await,
        "a/\nb.rs\n"
    );
    assert_has!(
        bench.error("read_file", json!({"path": ".."})).await,
        "outside"
    );
}

#[tokio::test]
async fn an_image_goes_only_to_a_model_that_takes_it() {
    let mut bench = Bench::new();
    bench.world.write("picture", b"\x89PNG\r\n");
    bench
        .world
        .write("huge.gif", [&b"GIF89a"[..], &vec![0; 5_000_000]].concat());
    bench.world.write("program", b"\x7fELF\0\0");
    assert_has!(
        bench.error("read_file", json!({"path": "picture"})).await,
        "takes only text"
    );
    bench.context.takes_images = true;
    let image = bench
        .output("read_file", json!({"path": "picture"}))
        .await
        .unwrap()
        .image
        .unwrap();
    assert_eq!(
        (image.media_type.as_str(), image.base64.as_str()),
        ("image/png", "iVBORw0K")
    );
    assert_has!(
        bench.error("read_file", json!({"path": "huge.gif"})).await,
        "5 MB"
    );
    assert_has!(
        bench.error("read_file", json!({"path": "program"})).await,
        "binary"
    );
}

#[tokio::test]
async fn writing_makes_folders_and_keeps_the_mode() {
    let bench = Bench::new();
    bench
        .ok(
            "write_file",
            json!({"path": "a/b/run.sh", "content": "one"}),
        )
        .await;
    let path = bench.world.path("a/b/run.sh");
    fs::set_permissions(&path, fs::Permissions::from_mode(0o750)).unwrap();
    bench
        .ok("write_file", json!({"path": path, "content": ""}))
        .await;
    assert_eq!(
        (
            bench.world.read("a/b/run.sh").as_str(),
            path.metadata().unwrap().permissions().mode() & 0o777
        ),
        ("", 0o750)
    );
    assert_eq!(
        Vec::from_iter(bench.context.changed_files()),
        ["a/b/run.sh"]
    );
}

#[tokio::test]
async fn an_edit_changes_one_match_and_no_other_byte() {
    let bench = Bench::new();
    type Bytes = &'static [u8];
    let cases: [(Bytes, _, _, Result<Bytes, _>); _] = [
        (
            b"\xef\xbb\xbfa\r\nb\r\nc",
            "a\nb",
            "x\ny\nz",
            Ok(b"\xef\xbb\xbfx\r\ny\r\nz\r\nc"),
        ),
        (b"a\r\nb\r\n", "a\r\nb", "a\r\nx", Ok(b"a\r\nx\r\n")),
        (b"a\r\nb\r\nc", "c", "c\nd", Ok(b"a\r\nb\r\nc\r\nd")),
        (b"a\r\nb\r\n", "a\n", "", Ok(b"b\r\n")),
        (b"a\nb\r\nc\n", "a\nb\nc", "a\nB\nc", Ok(b"a\nB\r\nc\n")),
        (b"caf\xe9 one", "one", "two", Ok(b"caf\xe9 two")),
        (b"aaa", "aa", "b", Err("more than once")),
        (b"abc", "x", "y", Err("isn't in it")),
        (b"abc", "", "y", Err("is empty")),
    ];
    for (before, old, new, expected) in cases {
        let path = bench.world.write("file", before);
        let outcome = bench
            .output(
                "edit_file",
                json!({"path": "file", "old_string": old, "new_string": new}),
            )
            .await;
        assert_eq!(
            fs::read(path).unwrap(),
            expected.unwrap_or(before),
            "{old:?}"
        );
        assert_has!(
            outcome.map_or_else(|error| error, |output| output.text),
            expected.err().unwrap_or("Edited")
        );
    }
}

#[tokio::test]
async fn file_tools_stay_where_they_belong() {
    let bench = Bench::new();
    let world = &bench.world;
    let skill = world.write("~/skills/a/SKILL.md", "skill");
    world.write("private/key", "secret");
    world.write(".git/config", "git");
    world.link("out", world.write("~/secret", "secret"));
    world.link("dangling", world.path("~/new"));
    world.link("hooks", ".git/hooks");

    assert_eq!(
        bench.ok("read_file", json!({"path": skill})).await,
        "1\tskill"
    );
    for path in ["out", "../home/secret", "private/key"] {
        assert!(
            bench
                .output("read_file", json!({"path": path}))
                .await
                .is_err(),
            "{path}"
        );
    }
    let refused = [
        (skill.as_str(), "outside the project"),
        ("dangling", "outside the project"),
        ("private/new", "private"),
        (".git/config", ".git"),
        ("sub/.GIT/x", ".git"),
        ("hooks/pre-commit", ".git"),
    ];
    for (path, why) in refused {
        assert_has!(
            bench
                .error("write_file", json!({"path": path, "content": "x"}))
                .await,
            why
        );
    }
    assert!(bench.context.changed_files().is_empty() && !world.path("~/new").exists());
}

#[tokio::test]
async fn writing_in_a_guarded_folder_needs_approval_by_any_route() {
    let mut bench = Bench::new();
    bench.world.link("innocent", "agents");
    bench.world.link("agents/linked.md", "../docs/real.md");
    for path in [
        "agents/a.md",
        "innocent/a.md",
        "docs/../agents/a.md",
        "agents/linked.md",
        "docs/real.md",
    ] {
        let arguments = json!({"path": path, "content": "x"});
        assert!(
            bench
                .tool("write_file")
                .needs_approval(&arguments, &bench.context)
                .is_some(),
            "{path}"
        );
        assert_has!(
            bench.error("write_file", arguments).await,
            "wasn't approved"
        );
    }
    assert_eq!(
        bench
            .tool("edit_file")
            .needs_approval(&json!({"path": "agents.md"}), &bench.context),
        None
    );
    bench.context.approved = true;
    bench
        .ok("write_file", json!({"path": "agents/a.md", "content": "x"}))
        .await;
}

#[tokio::test]
async fn write_paths_bind_the_file_tools_after_links() {
    let mut bench = Bench::new();
    bench.context.write_paths = Some(vec!["docs".into()]);
    bench.world.link("docs/out", "../src");
    bench
        .ok("write_file", json!({"path": "docs/a/b", "content": ""}))
        .await;
    for path in ["src/a", "docs-evil/a", "docs/../a", "docs/out/a"] {
        assert_has!(
            bench
                .error("write_file", json!({"path": path, "content": ""}))
                .await,
            "`write_paths` are [`docs`]"
        );
    }
}
