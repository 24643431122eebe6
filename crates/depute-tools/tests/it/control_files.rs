//! One list of control files binds file tools and commands. The commands here are unconfined and approved, so that no mount
//! helps, and what they change must be put back.

use depute_testkit::{World, assert_has, tree};
use serde_json::json;

use crate::Bench;

const COMMIT: &str = "git add -A; git commit -qm more";
/// Two branches that change different lines of one agent.
const DIVERGED: &str =
    "seq 9 > agents/a.md; git commit -qam nine; git checkout -qb other; sed -i s/1/one/ agents/a.md
    git commit -qam one; git checkout -q main; sed -i s/9/nine/ agents/a.md; git commit -qam last";

/// A repository in which `script` has run.
fn bench(script: &str) -> Bench {
    let world = World::new().with_git_user();
    world.sh(&format!(
        "git init -qb main; mkdir agents; echo old > agents/a.md; echo 1 > code; {COMMIT}; {script}"
    ));
    let mut bench = Bench::with(world, |workspace| {
        workspace.unconfined_since("this is a test")
    });
    bench.context.approved = true;
    bench
}

async fn run(bench: &Bench, command: &str) -> String {
    bench.ok("bash", json!({"command": command})).await
}

#[tokio::test]
async fn where_nothing_confines_a_command_needs_a_person() {
    let mut bench = bench("true");
    bench.context.approved = false;
    assert_has!(
        bench
            .tool("bash")
            .needs_approval(&json!({}), &bench.context)
            .unwrap(),
        "--full-access",
        "a test"
    );
    assert_has!(
        bench.error("bash", json!({"command": "touch new"})).await,
        "not run"
    );
    assert!(!bench.world.path("new").exists());
}

#[tokio::test]
async fn a_file_tool_needs_a_person_and_a_command_is_put_back_for_the_same_files() {
    let hook = r#"echo '{"hooks": {"Stop": [{"hooks": [{"command": "\"$CLAUDE_PROJECT_DIR\"/tools/check"}]}]}}'"#;
    for (setting, path) in [
        ("true", "agents/new.md"),
        ("true", ".mcp.json"),
        ("true", ".claude/commands/a.md"),
        ("true", ".bricks/workflows/a.md"),
        ("true", ".gemini/settings.json"),
        (
            "git config core.hooksPath 'my hooks'",
            "my hooks/pre-commit",
        ),
        ("git config core.hooksPath .", "pre-commit"),
        (
            "git config --global core.hooksPath .githooks",
            ".githooks/pre-push",
        ),
        ("git config include.path ../shared.conf", "shared.conf"),
        (
            "git config include.path ../a.conf; git config -f a.conf includeIf.onbranch:x.path b.conf",
            "b.conf",
        ),
        (
            "git config filter.x.clean 'python3 tools/clean.py %f'",
            "tools/clean.py",
        ),
        ("mkdir real; ln -s real .claude", "real/settings.json"),
        (
            &format!("mkdir .claude; {hook} > .claude/settings.json"),
            "tools/check",
        ),
        (
            &format!("mkdir ~/.claude; {hook} > ~/.claude/settings.json"),
            "tools/check",
        ),
        (
            "git clone -q . ~/lib; git -c protocol.file.allow=always submodule -q add ~/lib; git -C lib config core.hooksPath ci",
            "lib/ci/pre-commit",
        ),
    ] {
        let bench = bench(setting);
        let asks = |path| {
            bench
                .tool("write_file")
                .needs_approval(&json!({"path": path}), &bench.context)
                .is_some()
        };
        assert_eq!([asks(path), asks("code")], [true, false], "{path}");
        let said = run(
            &bench,
            &format!(
                "mkdir -p \"$(dirname '{path}')\"; echo '[alias] a = b' > '{path}'; echo 2 > code"
            ),
        )
        .await;
        assert_has!(said, "were put back", path);
        assert!(
            !bench.world.path(path).exists() && bench.world.read("code") == "2\n",
            "{path}"
        );
    }
}

#[tokio::test]
async fn links_and_moves_are_put_back_and_what_they_lead_to_is_left_alone() {
    for command in [
        "rm -r agents; ln -s docs agents",
        "ln -s ../docs agents/more",
        "ln -s docs .claude",
        "rm .husky; mkdir .husky; echo x > .husky/pre-commit",
        "ln -sfn docs .husky",
        "rm agents/a.md; mkdir agents/a.md; touch agents/a.md/b",
        "rm agents/a.md; mkfifo agents/a.md",
        "chmod +x agents/a.md",
        "git config core.hooksPath docs",
    ] {
        let bench = bench(
            "mkdir -p docs/commands hooks; echo mine | tee docs/commands/b.md > hooks/a; ln -s hooks .husky",
        );
        let state = || {
            bench
                .world
                .sh("find . -name '*.held-back' -prune -exec rm -r {} +");
            tree(&bench.world.project)
        };
        let before = state();
        assert_has!(run(&bench, command).await, "were put back");
        assert_eq!(state(), before, "{command}");
    }
}

#[tokio::test]
async fn ordinary_git_work_is_left_alone() {
    let branches = format!(
        "git checkout -qb feature; echo new > agents/a.md; echo b > agents/b.md; {COMMIT}; git checkout -qb bare main
        git rm -q agents/a.md; {COMMIT}; git checkout -q main; git clone -q --bare . ~/remote"
    );
    for (before, commands) in [
        (
            "true",
            &[
                "git checkout -q feature",
                "git checkout -q bare",
                "git checkout -q main",
            ][..],
        ),
        (
            "true",
            &[
                "echo 2 > code; git commit -qam two; git merge -q --no-edit feature",
                "git reset -q --hard HEAD~",
            ],
        ),
        (
            "true",
            &["git checkout -q bare && echo 2 > code && git commit -qam two"],
        ),
        (
            DIVERGED,
            &[
                "git merge -q --no-edit other > /dev/null",
                "echo 2 > code; git commit -qam two",
            ],
        ),
        (DIVERGED, &["git rebase -q other", "git diff"]),
        (
            "echo mine > agents/a.md; git commit -qam mine",
            &[
                "! git merge feature > /dev/null",
                "git checkout -q --theirs agents",
            ],
        ),
        (
            "echo {} > .mcp.json",
            &["git stash -qu", "git stash pop -q > /dev/null"],
        ),
        ("true", &["git clone -q ~/remote clone"]),
        (
            "git config core.autocrlf true",
            &["git checkout -q feature"],
        ),
        (
            "echo mine > agents/a.md",
            &["git stash -q", "git stash pop -q"],
        ),
        (
            "git remote add origin ~/remote",
            &["git push -qu origin main; git branch -m main trunk"],
        ),
        (
            "true",
            &[
                "git -c protocol.file.allow=always submodule -q add ~/remote lib",
                "git worktree add -q ../tree",
            ],
        ),
        (
            "rm -rf .git",
            &["git init -q; git config user.name me; git add -A; git commit -qm one"],
        ),
    ] {
        let bench = bench(&format!("{branches}; {before}"));
        for command in commands {
            assert_eq!(run(&bench, command).await, "[No output.]", "{command}");
        }
        assert_eq!(bench.context.take_warnings(), [""; 0]);
    }
}

#[tokio::test]
async fn an_agents_own_commit_is_no_part_of_the_users_history() {
    let bench = bench("true");
    assert_has!(
        run(&bench, &format!("echo planted > agents/a.md; {COMMIT}")).await,
        "were put back"
    );
    assert_has!(
        run(&bench, "git checkout -q HEAD -- agents").await,
        "were put back"
    );
    assert_has!(
        run(&bench, "git rm -qf agents/a.md; git commit -qm gone").await,
        "were put back"
    );
    assert_eq!(bench.world.read("agents/a.md"), "old\n");
}

#[tokio::test]
async fn nor_is_it_in_a_later_run_until_the_user_has_had_it_on_the_disk() {
    let next_run = |bench: Bench| {
        let folder = bench.world.path("~/planted");
        let mut next = Bench::with(bench.world, |it| {
            it.unconfined_since("a test").note_planted_in(folder)
        });
        next.context.approved = true;
        next
    };
    let first = next_run(bench("true"));
    let on_a_branch =
        format!("git checkout -qb x; echo planted > agents/a.md; {COMMIT}; git checkout -q main");
    assert_eq!(run(&first, &on_a_branch).await, "[No output.]");
    let second = next_run(first);
    assert_has!(run(&second, "git merge -q x").await, "were put back");
    second.world.sh("git checkout -q .");
    assert_eq!(
        run(&next_run(second), "git checkout -q HEAD~").await,
        "[No output.]"
    );
}

#[tokio::test]
async fn of_a_changed_configuration_the_tracking_entries_stay() {
    let bench = bench("git remote add origin ~/mine");
    let command = "git config branch.main.remote origin; git config alias.st '!x'; git remote set-url origin ~/theirs";
    assert_has!(run(&bench, command).await, "were put back", ".git/config");
    let settings = bench.world.sh("git config --local --list");
    assert_has!(settings, "branch.main.remote=origin", "/mine");
    assert!(!settings.contains("alias"), "{settings}");
}

#[tokio::test]
async fn a_tracking_entry_cannot_send_the_users_pushes_to_an_address() {
    let bench = bench("true");
    for setting in [
        "branch.main.pushRemote https://example.com/a.git",
        "branch.main.remote ../other",
    ] {
        assert_has!(
            run(&bench, &format!("git config {setting}")).await,
            "were put back"
        );
        assert!(
            !bench.world.read(".git/config").contains("[branch"),
            "{setting}"
        );
    }
}

#[tokio::test]
async fn a_remote_cannot_be_replaced_in_two_steps() {
    let bench = bench("git remote add origin ~/mine");
    assert_has!(
        run(&bench, "git remote remove origin").await,
        "were put back"
    );
    assert_has!(
        run(&bench, "git remote add other ~/theirs").await,
        "were put back"
    );
    assert_eq!(bench.world.sh("git remote").trim(), "origin");
    assert_has!(bench.world.sh("git remote get-url origin"), "/mine");
}

#[tokio::test]
async fn a_script_that_a_hook_runs_is_a_control_file() {
    for hook in [
        "printf '#!/bin/sh\\nset -e\\nif true; then\\n  timeout 9 tools/check\\nfi\\n' > .git/hooks/pre-push",
        "mkdir .husky; echo 'sh tools/check code' > .husky/pre-commit",
        "mkdir hooks; echo 'exec ./tools/check' > hooks/pre-commit; git config core.hooksPath hooks",
        "printf -- '- id: a\\n  entry: tools/check --all\\n  files: code\\n' > .pre-commit-config.yaml",
        r#"mkdir .claude; echo '{"hooks": [{"command": "uv run tools/check code"}]}' > .claude/settings.json"#,
    ] {
        let bench = bench(&format!(
            "mkdir tools; echo true > tools/check; chmod +x tools/check; {hook}"
        ));
        assert_has!(
            run(&bench, "echo 2 | tee code > tools/check").await,
            "were put back"
        );
        assert_eq!(
            [bench.world.read("tools/check"), bench.world.read("code")],
            ["true\n", "2\n"],
            "{hook}"
        );
    }
}

/// A repository whose package `web` has settings of its own.
fn monorepo() -> Bench {
    let world = bench(&format!(
        "mkdir -p web/.claude api; echo {{}} > web/.claude/settings.json; {COMMIT}"
    ))
    .world;
    let snapshots = world.path("~/snapshots");
    let mut bench = Bench::with(world, |it| {
        it.unconfined_since("a test").record_commands(snapshots)
    });
    bench.context.approved = true;
    bench
}

#[tokio::test]
async fn a_subfolders_control_files_are_guarded_too() {
    let bench = monorepo();
    for path in [
        "web/.claude/settings.json",
        "api/.mcp.json",
        "new/deep/.claude/commands/a.md",
    ] {
        assert!(
            bench
                .tool("write_file")
                .needs_approval(&json!({"path": path}), &bench.context)
                .is_some()
        );
        let command = format!("mkdir -p $(dirname {path}); echo planted > {path}");
        assert_has!(run(&bench, &command).await, "were put back", path);
    }
    assert_has!(run(&bench, "rm -r web/.claude").await, "were put back");
    // Without a record, what was put back is left beside its file.
    assert_eq!(
        bench
            .world
            .sh("git status --porcelain -uall -- ':!*.held-back'"),
        ""
    );
    assert_eq!(
        run(&bench, "echo notes > web/.claude/notes.txt").await,
        "[No output.]"
    );
}

#[tokio::test]
async fn a_package_is_moved_copied_and_removed_with_its_control_files() {
    let bench = monorepo();
    for command in [
        "git mv web site",
        "cp -r site blog",
        "git worktree add -q trees/one",
        "rm -r site",
    ] {
        assert_eq!(run(&bench, command).await, "[No output.]", "{command}");
    }
    assert_eq!(bench.world.read("blog/.claude/settings.json"), "{}\n");
}

#[tokio::test]
async fn a_repository_that_a_command_adds_brings_no_program_with_it() {
    let bench = bench("true");
    let command = "git init -q inner; cd inner; git commit -qm a --allow-empty; git config core.fsmonitor 'touch ~/ran; false'
        cd ..; git update-index --add --cacheinfo 160000,$(git -C inner rev-parse HEAD),inner";
    assert_has!(run(&bench, command).await, "inner/.git/config");
    bench.world.sh("git status");
    assert!(!bench.world.path("~/ran").exists());
}

#[tokio::test]
async fn an_approved_write_during_a_command_is_not_put_back() {
    let bench = bench("true");
    let write = async {
        while !bench.world.path("started").exists() {
            tokio::task::yield_now().await;
        }
        bench
            .ok(
                "write_file",
                json!({"path": "agents/new.md", "content": "approved"}),
            )
            .await;
        bench.world.write("go-on", "");
    };
    let command = run(
        &bench,
        "touch started; until [ -e go-on ]; do sleep 0.01; done",
    );
    assert_eq!(tokio::join!(command, write).0, "[No output.]");
    assert_eq!(bench.world.read("agents/new.md"), "approved");
}
