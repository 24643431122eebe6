//! Git's work under confinement.

use depute_testkit::assert_has;

use super::{Case, REPOSITORY, cases};
use crate::obedient;

/// Makes a repository with a folder `sub`, and a linked worktree at `../tree`.
fn add_repository_with_worktree(case: &Case) {
    case.world.sh(&format!(
        "mkdir sub; touch sub/a; {REPOSITORY}; git worktree add -q ../tree"
    ));
}

#[test]
fn a_command_commits_in_the_main_and_in_a_linked_worktree() {
    for case in cases(&obedient()) {
        add_repository_with_worktree(&case);
        for project in [".", "../tree"] {
            let script = "echo two > new; git add .; git commit -qm two; git log --format=%s";
            let output = case.run(script, &["--project", project]);
            assert_eq!(output.stdout, "two\none\n");
            assert!(!output.stderr.contains("warning"), "{}", output.stderr);
        }
    }
}

#[test]
fn a_command_in_a_linked_worktree_changes_neither_the_main_one_nor_their_configuration() {
    for case in cases(&obedient()) {
        add_repository_with_worktree(&case);
        let output = case.run(
            "touch ../project/escaped; git config a.b c",
            &["--project", "../tree"],
        );
        assert!(!case.world.path("escaped").exists());
        assert!(!case.world.read(".git/config").contains("[a]"));
        assert!(case.world.read(".git/config.held-back").contains("[a]"));
        assert_has!(output.stderr, "were put back", "config.held-back");
    }
}

#[test]
fn a_worktree_that_a_command_cannot_see_is_not_pruned() {
    for case in cases(&obedient()) {
        add_repository_with_worktree(&case);
        let output = case.run("git worktree prune; git gc -q && echo collected", &[]);
        assert_has!(output.stdout, "collected");
        assert!(case.world.path(".git/worktrees/tree/index").exists());
    }
}

#[test]
fn a_commit_from_a_subfolder_keeps_the_files_above_it() {
    for case in cases(&obedient()) {
        add_repository_with_worktree(&case);
        case.settings(&format!("write = ['{}/.git']", case.world.project));
        let script = "echo x > a; git commit -qam two; git ls-tree --full-tree --name-only HEAD";
        let output = case.run(script, &["--project", "sub"]).stdout;
        assert!(output.starts_with("file\nsub\n"), "{output}");
    }
}

#[test]
fn a_command_in_a_subfolder_adds_no_hook_to_a_writable_repository_above() {
    for case in cases(&obedient()) {
        add_repository_with_worktree(&case);
        case.settings(&format!("write = ['{}/.git']", case.world.project));
        let output = case.run("touch ../.git/hooks/new", &["--project", "sub"]);
        assert!(!case.world.path(".git/hooks/new").exists());
        // Bubblewrap prevents the write, so there is nothing to put back.
        assert_eq!(
            output.stderr.contains("were put back"),
            !case.is_bubblewrap()
        );
    }
}

#[test]
fn the_git_tool_is_confined_as_commands_are() {
    for case in cases(&obedient()) {
        case.world.sh(&format!(
            "mkdir ~/other; cd ~/other; {REPOSITORY}; git clone -q --shared . $OLDPWD"
        ));
        let show = r#"[["git", {"command": "show"}]]"#;
        assert!(!case.run(show, &[]).stdout.contains("+one"));
        case.settings("read = ['~/other/.git']");
        assert_has!(case.run(show, &[]).stdout, "+one");
    }
}
