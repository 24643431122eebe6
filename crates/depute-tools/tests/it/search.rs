use std::{ffi::OsStr, os::unix::ffi::OsStrExt};

use depute_testkit::assert_has;
use serde_json::json;

use crate::Bench;

fn tree() -> Bench {
    let bench = Bench::new();
    let files = "b.rs a.rs src/c.rs .config/d.rs notes.md target/e.rs node_modules/f.rs dist/g.rs .git/h.rs private/i.rs ~/j.rs";
    files
        .split(' ')
        .for_each(|path| drop(bench.world.write(path, "first\r\nneedle\r\n")));
    bench.world.write(".gitignore", "target/\n");
    bench.world.write("binary.rs", b"needle\0");
    bench.world.link("home", &bench.world.home);
    bench.world.link("out.rs", bench.world.path("~/j.rs"));
    bench
}

#[tokio::test]
async fn glob_sorts_and_skips_unless_the_folder_is_named() {
    let bench = tree();
    assert_eq!(
        bench.ok("glob", json!({"pattern": "**/*.rs"})).await,
        ".config/d.rs\na.rs\nb.rs\nbinary.rs\nsrc/c.rs\n"
    );
    assert_eq!(
        bench.ok("glob", json!({"pattern": "./?.{rs,md}"})).await,
        "a.rs\nb.rs\n"
    );
    for (folder, file) in [
        ("target", "target/e.rs\n"),
        ("dist", "dist/g.rs\n"),
        ("node_modules", "node_modules/f.rs\n"),
    ] {
        assert_eq!(
            bench
                .ok("glob", json!({"pattern": "*.rs", "path": folder}))
                .await,
            file
        );
    }
    assert_has!(
        bench
            .error("glob", json!({"pattern": "*", "path": "home"}))
            .await,
        "outside"
    );
    assert_has!(
        bench.error("glob", json!({"pattern": "[a"})).await,
        "unclosed"
    );
}

#[tokio::test]
async fn grep_gives_path_line_and_text_in_order() {
    let bench = tree();
    let found = bench
        .ok("grep", json!({"pattern": "^ne+dle$", "include": "*.rs"}))
        .await;
    assert_eq!(
        found,
        ".config/d.rs:2:needle\na.rs:2:needle\nb.rs:2:needle\nsrc/c.rs:2:needle\n"
    );
    assert_eq!(
        bench
            .ok("grep", json!({"pattern": "first", "path": "notes.md"}))
            .await,
        "notes.md:1:first\n"
    );
    assert_eq!(
        bench
            .ok("grep", json!({"pattern": "needle", "path": "binary.rs"}))
            .await,
        "[Skipped: binary.rs (it is binary).]\nNo matches."
    );
    assert_has!(
        bench.error("grep", json!({"pattern": "("})).await,
        "regular expression: unclosed group. To match"
    );
}

#[tokio::test]
async fn a_linked_skill_is_searched_under_the_name_by_which_it_can_be_read() {
    let bench = Bench::new();
    bench.world.link(
        "~/skills/a",
        bench
            .world
            .write("~/dotfiles/a/SKILL.md", "needle")
            .parent()
            .unwrap(),
    );
    let folder = bench.world.path("~/skills/a");
    assert_eq!(
        bench
            .ok("grep", json!({"pattern": "needle", "path": folder}))
            .await,
        format!("{folder}/SKILL.md:1:needle\n")
    );
}

#[tokio::test]
async fn a_long_result_is_cut_and_says_how_to_get_the_rest() {
    let mut bench = Bench::new();
    bench.context.max_result_bytes = 1000;
    (0..300).for_each(|number| drop(bench.world.write(&format!("file-{number}"), "needle")));
    for (tool, pattern, note) in [
        ("glob", "*", "of 300 files"),
        ("grep", "needle", "in 300 files"),
    ] {
        let result = bench.ok(tool, json!({"pattern": pattern})).await;
        assert!(result.len() <= 1000 && result.starts_with("file-0"));
        assert_has!(result, note, "arrow the pattern");
    }
}

#[tokio::test]
async fn a_path_that_exists_is_found_as_it_is_typed() {
    let bench = tree();
    let paths = [
        "app/[id]/page.tsx",
        "app/[[...slug]]/(shop)/a.tsx",
        "{{name}}/a{b.txt",
        "a\\b?.txt",
        "dist/g.rs",
        "target/e.rs",
    ];
    for path in paths {
        bench.world.write(path, "needle");
        assert_eq!(
            bench.ok("glob", json!({"pattern": path})).await,
            format!("{path}\n")
        );
        assert_eq!(
            bench
                .ok(
                    "grep",
                    json!({"pattern": "needle", "include": path, "files_only": true})
                )
                .await,
            format!("{path}\n")
        );
    }
    for pattern in ["app/[id]/*.{tsx,ts}", "**/[id]/**"] {
        assert_eq!(
            bench.ok("glob", json!({"pattern": pattern})).await,
            "app/[id]/page.tsx\n"
        );
    }
    assert_eq!(
        bench.ok("glob", json!({"pattern": "c.rs"})).await,
        "src/c.rs\n"
    );
    assert_has!(
        bench.error("read_file", json!({"path": "note.md"})).await,
        "did you mean `notes.md`"
    );
    assert_has!(bench.ok("glob", json!({"pattern": "src"})).await, "src/**");
    bench.world.link("linked", "src");
    for pattern in ["linked/*", "app/../src/*"] {
        assert_eq!(
            bench.ok("glob", json!({"pattern": pattern})).await,
            "src/c.rs\n"
        );
    }
    for pattern in ["private/i.rs", "private/*", "out.rs"] {
        assert_has!(
            bench.ok("glob", json!({"pattern": pattern})).await,
            "No files match"
        );
    }
    for pattern in ["home/j.rs", "../home/*", "~/*"] {
        assert_has!(
            bench.error("glob", json!({"pattern": pattern})).await,
            "outside"
        );
    }
}

#[tokio::test]
async fn grep_takes_case_context_files_and_a_limit() {
    let bench = Bench::new();
    bench.world.write("a", "1\nHit\n3\n4\n5\nhit\n7\n");
    bench.world.write("b", "hit\n");
    let grep = async |mut arguments: serde_json::Value| {
        (arguments["pattern"], arguments["ignore_case"]) = ("hit".into(), true.into());
        bench.ok("grep", arguments).await
    };
    assert_eq!(
        grep(json!({"context": 1})).await,
        "a-1-1\na:2:Hit\na-3-3\n--\na-5-5\na:6:hit\na-7-7\n--\nb:1:hit\n"
    );
    assert_eq!(grep(json!({"files_only": true})).await, "a\nb\n");
    assert_eq!(
        grep(json!({"limit": 3})).await,
        "a:2:Hit\na:6:hit\nb:1:hit\n"
    );
    assert!(
        grep(json!({"limit": 1, "context": 1}))
            .await
            .starts_with("a-1-1\na:2:Hit\na-3-3\n[More matches follow")
    );
    assert!(
        grep(json!({"limit": 1, "files_only": true}))
            .await
            .starts_with("a\n[More matches follow, in 2 files")
    );
}

#[tokio::test]
async fn a_match_far_into_a_line_is_shown_with_the_text_around_it() {
    let bench = Bench::new();
    bench.world.write(
        "a",
        format!(
            "{}before needle after{}",
            "é".repeat(5000),
            "é".repeat(5000)
        ),
    );
    let found = bench.ok("grep", json!({"pattern": "needle"})).await;
    assert!(
        found.starts_with("a:1:…é") && found.contains("before needle after") && found.len() < 450,
        "{found}"
    );
}

#[tokio::test]
async fn what_is_skipped_is_said_and_nothing_hangs() {
    let bench = Bench::new();
    std::fs::write(
        bench
            .world
            .project
            .as_std_path()
            .join(OsStr::from_bytes(b"caf\xe9.txt")),
        "needle",
    )
    .unwrap();
    bench.world.write("huge.txt", "x".repeat(65 << 20));
    bench.world.write("sub/deep/a.txt", "needle");
    bench.world.write(
        "late.txt",
        format!("needle\n{}\0needle\n", "text\n".repeat(50_000)),
    );
    assert_has!(
        bench
            .ok("grep", json!({"pattern": "needle", "path": "late.txt"}))
            .await,
        "late.txt:1:",
        "the rest of it is binary"
    );
    assert_has!(
        bench
            .ok(
                "grep",
                json!({"pattern": "needle", "include": "*.rs,*.txt"})
            )
            .await,
        "no file to search"
    );
    for pipe in ["sub/.gitignore", ".gitignore"] {
        assert!(
            bench
                .world
                .command("mkfifo", &[pipe])
                .status()
                .unwrap()
                .success()
        );
        let found = bench.ok("grep", json!({"pattern": "needle"})).await;
        assert_has!(
            found,
            "sub/deep/a.txt:1:needle",
            "its name is not UTF-8",
            "huge.txt (a line is longer",
            ".gitignore (it is no"
        );
        assert_has!(
            bench
                .ok("glob", json!({"pattern": "*.txt", "path": "sub/deep"}))
                .await,
            "sub/deep/a.txt\n",
            "Skipped"
        );
    }
}
