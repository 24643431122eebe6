//! `grep`, and what it shares with `glob`.

use std::{ffi::OsStr, os::unix::ffi::OsStrExt};

use depute_testkit::assert_has;
use serde_json::{Value, json};

use crate::{Bench, glob::AWKWARD_PATHS};

/// Searches for `needle`, with these further arguments.
async fn find_needle(bench: &Bench, mut arguments: Value) -> String {
    arguments["pattern"] = "needle".into();
    bench.ok("grep", arguments).await
}

/// Searches two small files for `hit` in any case, with these further arguments.
async fn find_hits(mut arguments: Value) -> String {
    let bench = Bench::new();
    bench.world.write("a", "1\nHit\n3\n4\n5\nhit\n7\n");
    bench.world.write("b", "hit\n");
    arguments["pattern"] = "hit".into();
    arguments["ignore_case"] = true.into();
    bench.ok("grep", arguments).await
}

#[tokio::test]
async fn matches_are_given_as_path_line_and_text_in_order() {
    let arguments = json!({"pattern": "^ne+dle$", "include": "*.rs"});
    let found = Bench::with_files_to_search().ok("grep", arguments).await;
    assert_eq!(
        found,
        ".config/d.rs:2:needle\na.rs:2:needle\nb.rs:2:needle\nsrc/c.rs:2:needle\n"
    );
}

#[tokio::test]
async fn one_file_can_be_searched() {
    let arguments = json!({"pattern": "first", "path": "notes.md"});
    let found = Bench::with_files_to_search().ok("grep", arguments).await;
    assert_eq!(found, "notes.md:1:first\n");
}

#[tokio::test]
async fn a_binary_file_that_is_named_is_said_to_be_skipped() {
    let found = find_needle(&Bench::with_files_to_search(), json!({"path": "binary.rs"})).await;
    assert_eq!(found, "[Skipped: binary.rs (it is binary).]\nNo matches.");
}

#[tokio::test]
async fn a_file_that_turns_binary_gives_its_matches_up_to_there() {
    let bench = Bench::new();
    bench.world.write(
        "late.txt",
        format!("needle\n{}\0needle\n", "text\n".repeat(50_000)),
    );
    let found = find_needle(&bench, json!({"path": "late.txt"})).await;
    assert_has!(found, "late.txt:1:", "the rest of it is binary");
}

#[tokio::test]
async fn an_invalid_pattern_is_an_error_with_advice() {
    let error = Bench::new().error("grep", json!({"pattern": "("})).await;
    assert_has!(error, "regular expression: unclosed group. To match");
}

#[tokio::test]
async fn an_include_that_matches_no_file_is_pointed_out() {
    let bench = Bench::new();
    bench.world.write("a.txt", "needle");
    let found = find_needle(&bench, json!({"include": "*.rs,*.txt"})).await;
    assert_has!(found, "no file to search");
}

#[tokio::test]
async fn include_takes_a_path_that_exists_as_it_is_typed() {
    let bench = Bench::with_files_to_search();
    for path in AWKWARD_PATHS {
        bench.world.write(path, "needle");
        let found = find_needle(&bench, json!({"include": path, "files_only": true})).await;
        assert_eq!(found, format!("{path}\n"));
    }
}

#[tokio::test]
async fn a_linked_skill_is_searched_under_the_name_by_which_it_can_be_read() {
    let bench = Bench::new();
    bench.world.write("~/dotfiles/a/SKILL.md", "needle");
    bench
        .world
        .link("~/skills/a", bench.world.path("~/dotfiles/a"));
    let folder = bench.world.path("~/skills/a");
    let found = find_needle(&bench, json!({"path": folder})).await;
    assert_eq!(found, format!("{folder}/SKILL.md:1:needle\n"));
}

#[tokio::test]
async fn context_lines_come_in_separated_groups() {
    assert_eq!(
        find_hits(json!({"context": 1})).await,
        "a-1-1\na:2:Hit\na-3-3\n--\na-5-5\na:6:hit\na-7-7\n--\nb:1:hit\n"
    );
}

#[tokio::test]
async fn files_only_gives_each_path_once() {
    assert_eq!(find_hits(json!({"files_only": true})).await, "a\nb\n");
}

#[tokio::test]
async fn a_limit_that_all_matches_fit_adds_no_note() {
    assert_eq!(
        find_hits(json!({"limit": 3})).await,
        "a:2:Hit\na:6:hit\nb:1:hit\n"
    );
}

#[tokio::test]
async fn a_lower_limit_says_that_more_matches_follow() {
    let lines = find_hits(json!({"limit": 1, "context": 1})).await;
    assert!(
        lines.starts_with("a-1-1\na:2:Hit\na-3-3\n[More matches follow"),
        "{lines}"
    );
    let files = find_hits(json!({"limit": 1, "files_only": true})).await;
    assert!(
        files.starts_with("a\n[More matches follow, in 2 files"),
        "{files}"
    );
}

#[tokio::test]
async fn a_match_far_into_a_line_is_shown_with_the_text_around_it() {
    let bench = Bench::new();
    let filler = "é".repeat(5000);
    bench
        .world
        .write("a", format!("{filler}before needle after{filler}"));
    let found = find_needle(&bench, json!({})).await;
    assert!(found.starts_with("a:1:…é") && found.len() < 450, "{found}");
    assert_has!(found, "before needle after");
}

#[tokio::test]
async fn a_long_result_is_cut_and_says_how_to_get_the_rest() {
    let mut bench = Bench::new();
    bench.context.max_result_bytes = 1000;
    for number in 0..300 {
        bench.world.write(&format!("file-{number}"), "needle");
    }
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
async fn files_that_cannot_be_searched_are_named() {
    let bench = Bench::new();
    let latin1_name = OsStr::from_bytes(b"caf\xe9.txt");
    std::fs::write(
        bench.world.project.as_std_path().join(latin1_name),
        "needle",
    )
    .unwrap();
    bench.world.write("huge.txt", "x".repeat(65 << 20));
    let found = find_needle(&bench, json!({})).await;
    assert_has!(found, "its name is not UTF-8", "huge.txt (a line is longer");
}

#[tokio::test]
async fn a_pipe_in_the_place_of_an_ignore_file_hangs_no_search() {
    let bench = Bench::new();
    bench.world.write("sub/deep/a.txt", "needle");
    for pipe in ["sub/.gitignore", ".gitignore"] {
        bench.world.sh(&format!("mkfifo {pipe}"));
        let matches = find_needle(&bench, json!({})).await;
        assert_has!(matches, "sub/deep/a.txt:1:needle", ".gitignore (it is no");
        let files = bench
            .ok("glob", json!({"pattern": "*.txt", "path": "sub/deep"}))
            .await;
        assert_has!(files, "sub/deep/a.txt\n", "Skipped");
    }
}

#[tokio::test]
async fn a_denied_folder_is_not_searched_in_any_letter_case() {
    let bench = Bench::new();
    bench.world.write("open/a", "needle");
    bench.world.write("PRIVATE/b", "needle");
    let found = bench.ok("grep", json!({"pattern": "needle"})).await;
    assert!(found.contains("open/a"), "{found}");
    assert!(!found.contains("PRIVATE"), "{found}");
}

#[tokio::test]
async fn a_named_folder_is_searched_even_if_a_rule_ignores_all_that_is_in_it() {
    let bench = Bench::new();
    bench.world.sh("git init --quiet");
    bench.world.write(".gitignore", "dist/**\n!dist/.gitkeep\n");
    bench.world.write("dist/.gitkeep", "");
    bench.world.write(".venv/.gitignore", "*\n");
    for (folder, file) in [("dist", "dist/a"), (".venv/lib", ".venv/lib/b")] {
        bench.world.write(file, "needle\n");
        let found = find_needle(&bench, json!({"path": folder})).await;
        assert_eq!(found.trim(), format!("{file}:1:needle"));
    }
}

#[tokio::test]
async fn outside_a_repository_a_subfolder_obeys_the_projects_ignore_files_and_none_above() {
    let bench = Bench::new();
    bench.world.write("../.gitignore", "*.txt\n");
    bench.world.write(".gitignore", "*.log\n");
    for file in ["sub/a.txt", "sub/b.log", "sub/c", "other/d"] {
        bench.world.write(file, "needle\n");
    }
    let found = find_needle(&bench, json!({"path": "sub"})).await;
    assert_eq!(found.trim(), "sub/a.txt:1:needle\nsub/c:1:needle");
}

#[tokio::test]
async fn outside_a_repository_a_named_ignored_folder_keeps_its_own_rules() {
    let bench = Bench::new();
    bench.world.write(".gitignore", "vendor/\n");
    bench.world.write("vendor/.gitignore", "build/\n");
    bench.world.write("vendor/a", "needle\n");
    bench.world.write("vendor/build/b", "needle\n");
    let found = find_needle(&bench, json!({"path": "vendor"})).await;
    assert_eq!(found.trim(), "vendor/a:1:needle");
}
