//! Files that a `read` rule denies are hidden from commands, without confusing git.

use depute_testkit::assert_has;
use rustix::process::geteuid;
use serde_json::json;

use super::{Case, NOBODY, REPOSITORY, cases};
use crate::obedient;

/// What `rev` prints of a file that holds `decoy-secret`. Only hiding the file stops that.
const REVERSED_SECRET: &str = "terces";

/// Commits `.env.example`, with a time that git trusts, and `keys/a`.
fn commit_denied_files(case: &Case) {
    case.world.sh(&format!(
        "mkdir keys; echo decoy > keys/a
        echo decoy > .env.example; touch -d '1 hour ago' .env.example
        {REPOSITORY}"
    ));
}

#[test]
fn a_denied_file_in_a_read_only_folder_is_hidden() {
    for case in cases(&obedient()) {
        case.world.write("~/data/key", "decoy-secret");
        case.world.write("~/data/open", "open\n");
        case.settings("read = ['~/data']");
        let output = case
            .run(
                "cat ~/data/open; rev ~/data/key",
                &["--deny", "read(~/data/key)"],
            )
            .stdout;
        assert!(output.starts_with("open\n"), "{output}");
        assert!(!output.contains(REVERSED_SECRET), "{output}");
    }
}

#[test]
fn a_denied_file_in_the_project_is_hidden_or_else_its_lines_are_removed() {
    let calls = json!([
        ["bash", {"command": "rev config/key soft hard; cat hard"}],
        ["bash", {"command": "mv config moved; ln moved/key new; rev */key new"}],
    ]);
    for case in cases(&obedient()) {
        case.world.write("config/key", "decoy-secret");
        case.world.sh("ln -s config/key soft; ln config/key hard");
        let output = case
            .run(&calls.to_string(), &["--deny", "read(config/key)"])
            .stdout;
        let is_exposed = !case.is_bubblewrap();
        assert!(!output.contains("decoy"), "{output}");
        assert_eq!(output.contains(REVERSED_SECRET), is_exposed, "{output}");
        assert_eq!(
            output.contains("[hidden by a rule]"),
            is_exposed,
            "{output}"
        );
    }
}

#[test]
fn git_stashes_and_commits_beside_a_hidden_file_that_it_tracks() {
    for case in cases(&obedient()).filter(Case::is_bubblewrap) {
        commit_denied_files(&case);
        let script = "echo two > file; git stash -q; git stash pop -q; git commit -qam two; git show --format= --stat";
        let output = case.run(script, &["--deny", "read(.env.*)"]).stdout;
        assert!(
            output.starts_with(" file | 2 +-\n 1 file changed"),
            "{output}"
        );
    }
}

#[test]
fn git_takes_no_hidden_file_for_deleted() {
    for case in cases(&obedient()).filter(Case::is_bubblewrap) {
        commit_denied_files(&case);
        let flags = ["--deny", "read(keys/**)", "--deny", "read(.env.*)"];
        let output = case
            .run("git status -s; cat .env.example keys/a", &flags)
            .stdout;
        assert!(
            !output.contains(" D ") && !output.contains("decoy"),
            "{output}"
        );
        assert_has!(output, "A rule of the user's denied it");
    }
}

#[test]
fn a_commit_never_deletes_a_denied_folder_even_in_another_users_project() {
    for case in cases(&obedient()) {
        case.world.sh(&format!(
            "mkdir keys; echo decoy-line > keys/a; {REPOSITORY}"
        ));
        if case.user.is_none() && geteuid().is_root() {
            case.world.sh(&format!("chown -R {NOBODY} ."));
        }
        let script = "echo two > file; git commit -qam two; cat keys/a";
        let output = case.run(script, &["--deny", "read(keys/**)"]).stdout;
        assert!(!output.contains("decoy"), "{output}");
        let committed = case
            .world
            .sh("git ls-tree -r --name-only HEAD; git log -1 --format=%s");
        assert_eq!(committed, "file\nkeys/a\ntwo\n");
    }
}

#[test]
fn git_checks_out_another_version_of_a_denied_file_whose_lines_stay_withheld() {
    for case in cases(&obedient()) {
        commit_denied_files(&case);
        case.world.sh(
            "git checkout -qb other; echo decoy-two | tee keys/a > .env.example
            git commit -qam two; git checkout -q -",
        );
        let flags = ["--deny", "read(keys/**)", "--deny", "read(.env.*)"];
        let script = "cat keys/a; git checkout -q other; cat .env.example keys/a";
        let output = case.run(script, &flags).stdout;
        assert!(!output.contains("decoy"), "{output}");
        assert_eq!(case.world.read("keys/a"), "decoy-two\n");
        assert_eq!(case.world.read(".env.example"), "decoy-two\n");

        case.run("echo three > file; git commit -qam three", &flags);
        let state = case.world.sh("git status -s; git log -1 --format=%s");
        assert_eq!(state, "three\n");
    }
}

#[test]
fn content_that_git_lacks_stays_hidden_from_a_checkout() {
    for case in cases(&obedient()).filter(Case::is_bubblewrap) {
        commit_denied_files(&case);
        for path in [".env.example", ".env.local", "keys/new"] {
            case.world.write(path, "decoy-secret");
        }
        let flags = ["--deny", "read(keys/**)", "--deny", "read(.env.*)"];
        let script = "git checkout -qb other; rev .env.example .env.local keys/new";
        let output = case.run(script, &flags).stdout;
        assert!(!output.contains(REVERSED_SECRET), "{output}");
    }
}
