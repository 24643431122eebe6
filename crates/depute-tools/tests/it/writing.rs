//! Where the file tools may write.

use std::{collections::BTreeSet, fs, os::unix::fs::PermissionsExt};

use depute_testkit::assert_has;
use serde_json::json;

use crate::Bench;

#[tokio::test]
async fn writing_makes_the_missing_folders() {
    let bench = Bench::new();
    bench.write("a/b/run.sh", "one").await.unwrap();
    assert_eq!(bench.world.read("a/b/run.sh"), "one");
}

#[tokio::test]
async fn replacing_a_file_keeps_its_mode() {
    let bench = Bench::new();
    bench.write("run.sh", "one").await.unwrap();
    let path = bench.world.path("run.sh");
    fs::set_permissions(&path, fs::Permissions::from_mode(0o750)).unwrap();
    bench.write("run.sh", "").await.unwrap();
    assert_eq!(bench.world.read("run.sh"), "");
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o750);
}

#[tokio::test]
async fn a_changed_file_is_noted_once_by_its_path_in_the_project() {
    let bench = Bench::new();
    bench.write("a/b", "one").await.unwrap();
    bench
        .write(bench.world.path("a/b").as_str(), "")
        .await
        .unwrap();
    assert_eq!(
        bench.context.changed_files(),
        BTreeSet::from(["a/b".into()])
    );
}

#[tokio::test]
async fn nothing_is_written_outside_the_project_in_a_denied_folder_or_in_git() {
    let bench = Bench::new();
    let world = &bench.world;
    let skill = world.write("~/skills/a/SKILL.md", "skill");
    world.write("private/key", "secret");
    world.write(".git/config", "git");
    world.link("dangling", world.path("~/new"));
    world.link("hooks", ".git/hooks");
    for (path, reason) in [
        (skill.as_str(), "outside the project"),
        ("dangling", "outside the project"),
        ("private/new", "private"),
        (".git/config", ".git"),
        ("sub/.GIT/x", ".git"),
        ("hooks/pre-commit", ".git"),
    ] {
        assert_has!(bench.write(path, "x").await.unwrap_err(), reason);
    }
    assert!(bench.context.changed_files().is_empty());
    assert!(!world.path("~/new").exists());
}

#[tokio::test]
async fn writing_in_a_guarded_folder_needs_approval_by_any_route() {
    let bench = Bench::new();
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
        let reason = bench
            .tool("write_file")
            .needs_approval(&arguments, &bench.context);
        assert!(reason.is_some(), "{path}");
        assert_has!(
            bench.error("write_file", arguments).await,
            "wasn't approved"
        );
    }
}

#[test]
fn a_name_that_only_starts_like_a_guarded_folder_needs_no_approval() {
    let bench = Bench::new();
    let arguments = json!({"path": "agents.md"});
    assert_eq!(
        bench
            .tool("edit_file")
            .needs_approval(&arguments, &bench.context),
        None
    );
}

#[tokio::test]
async fn an_approved_call_writes_in_a_guarded_folder() {
    let mut bench = Bench::new();
    bench.context.approved = true;
    bench.write("agents/a.md", "x").await.unwrap();
}

#[tokio::test]
async fn write_paths_are_checked_after_links_are_resolved() {
    let mut bench = Bench::new();
    bench.context.write_paths = Some(vec!["docs".into()]);
    bench.world.link("docs/out", "../src");
    bench.write("docs/a/b", "").await.unwrap();
    for path in ["src/a", "docs-evil/a", "docs/../a", "docs/out/a"] {
        assert_has!(
            bench.write(path, "").await.unwrap_err(),
            "`write_paths` are [`docs`]"
        );
    }
}

#[tokio::test]
async fn a_path_that_only_a_shell_could_expand_makes_no_folder() {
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
            bench.write(path, "").await.unwrap_err(),
            "outside the project"
        );
    }
    assert_eq!(fs::read_dir(&bench.world.project).unwrap().count(), 0);
}

#[tokio::test]
async fn a_malformed_path_makes_no_file() {
    let bench = Bench::new();
    for path in ["folder/", "a\n", " a"] {
        bench.write(path, "").await.unwrap_err();
    }
    assert_eq!(fs::read_dir(&bench.world.project).unwrap().count(), 0);
}

#[tokio::test]
async fn a_real_name_may_start_with_a_tilde_or_a_dollar() {
    let bench = Bench::new();
    // The last is allowed because the one before it has made the folder.
    for path in ["~backup", "$id.tsx", "./$folder/a", "$folder/b"] {
        bench.write(path, "").await.unwrap();
    }
}
