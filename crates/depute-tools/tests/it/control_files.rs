//! One list of control files binds file tools and commands. The commands here are unconfined and approved, so that no mount
//! helps, and what they change must be put back.

use depute_testkit::{World, assert_has, tree};
use depute_tools::Workspace;
use serde_json::json;

use crate::Bench;

const COMMIT: &str = "git add -A; git commit -qm more";
/// Two branches that change different lines of one agent.
const DIVERGED: &str =
    "seq 9 > agents/a.md; git commit -qam nine; git checkout -qb other; sed -i s/1/one/ agents/a.md
    git commit -qam one; git checkout -q main; sed -i s/9/nine/ agents/a.md; git commit -qam last";

/// A repository with one agent, in which `script` has run.
fn repository(script: &str) -> World {
    let world = World::new().with_git_user();
    world.sh(&format!(
        "git init -qb main; mkdir agents; echo old > agents/a.md; echo 1 > code; {COMMIT}; {script}"
    ));
    world
}

/// The tools of a new run, whose commands are unconfined and approved.
fn approved(world: World, change: impl FnOnce(Workspace) -> Workspace) -> Bench {
    let planted = world.path("~/planted");
    let mut bench = Bench::with(world, |workspace| {
        change(
            workspace
                .unconfined_since("this is a test")
                .note_planted_in(planted),
        )
    });
    bench.context.approved = true;
    bench
}

fn bench(script: &str) -> Bench {
    approved(repository(script), |workspace| workspace)
}

/// A new run that records its commands, and so sees the control files of subfolders.
fn watched(world: World) -> Bench {
    let snapshots = world.path("~/snapshots");
    approved(world, |workspace| workspace.record_commands(snapshots))
}

async fn run(bench: &Bench, command: &str) -> String {
    bench.ok("bash", json!({"command": command})).await
}

/// Checks that a file tool needs a person to write `path`, and that a command's write is put back.
async fn assert_guarded(bench: &Bench, path: &str) {
    assert!(needs_person(bench, path), "{path}");
    let before = std::fs::read(bench.world.path(path)).ok();
    let said = run(bench, &format!("echo planted >> {path}")).await;
    assert_has!(said, "were put back", path);
    assert_eq!(std::fs::read(bench.world.path(path)).ok(), before, "{path}");
}

fn needs_person(bench: &Bench, path: &str) -> bool {
    bench
        .tool("write_file")
        .needs_approval(&json!({"path": path}), &bench.context)
        .is_some()
}

/// Runs each command, and checks that nothing is put back or warned of.
async fn assert_left_alone(bench: &Bench, commands: &[&str]) {
    for command in commands {
        assert_eq!(run(bench, command).await, "[No output.]", "{command}");
    }
    assert_eq!(bench.context.take_warnings(), [""; 0]);
}

/// Runs a command that commits on the branch `x`. Checks that nothing is put back, and that the one
/// warning names the `change`, the commit and the branch.
async fn assert_only_warned_of(bench: &Bench, command: &str, change: &str) {
    assert_eq!(run(bench, command).await, "[No output.]", "{command}");
    let warnings = bench.context.take_warnings();
    assert_eq!(warnings.len(), 1, "{warnings:?}");
    let commit = bench.world.sh("git rev-parse x");
    assert_has!(warnings[0], change, &commit[..12], "on `x`");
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
        assert!(needs_person(&bench, path), "{path}");
        assert!(!needs_person(&bench, "code"), "{path}");
        let said = run(
            &bench,
            &format!(
                "mkdir -p \"$(dirname '{path}')\"; echo '[alias] a = b' > '{path}'; echo 2 > code"
            ),
        )
        .await;
        assert_has!(said, "were put back", path);
        assert!(!bench.world.path(path).exists(), "{path}");
        assert_eq!(bench.world.read("code"), "2\n", "{path}");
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

/// A repository with a remote, in which `script` has run. The branch `feature` changes the agent and adds
/// one, and the branch `bare` removes it.
fn with_branches(script: &str) -> Bench {
    bench(&format!(
        "git checkout -qb feature; echo new > agents/a.md; echo b > agents/b.md; {COMMIT}; git checkout -qb bare main
        git rm -q agents/a.md; {COMMIT}; git checkout -q main; git clone -q --bare . ~/remote; {script}"
    ))
}

#[tokio::test]
async fn the_users_branches_are_checked_out() {
    let bench = with_branches("true");
    assert_left_alone(
        &bench,
        &[
            "git checkout -q feature",
            "git checkout -q bare",
            "git checkout -q main",
        ],
    )
    .await;
}

#[tokio::test]
async fn a_branch_is_merged_and_the_merge_reset() {
    let bench = with_branches("true");
    assert_left_alone(
        &bench,
        &[
            "echo 2 > code; git commit -qam two; git merge -q --no-edit feature",
            "git reset -q --hard HEAD~",
        ],
    )
    .await;
}

#[tokio::test]
async fn a_command_commits_on_a_branch_that_lacks_a_control_file() {
    let bench = with_branches("true");
    assert_left_alone(
        &bench,
        &["git checkout -q bare && echo 2 > code && git commit -qam two"],
    )
    .await;
}

#[tokio::test]
async fn two_versions_of_a_control_file_are_merged() {
    let bench = with_branches(DIVERGED);
    assert_left_alone(
        &bench,
        &[
            "git merge -q --no-edit other > /dev/null",
            "echo 2 > code; git commit -qam two",
        ],
    )
    .await;
}

#[tokio::test]
async fn a_change_to_a_control_file_is_rebased() {
    let bench = with_branches(DIVERGED);
    assert_left_alone(&bench, &["git rebase -q other", "git diff"]).await;
}

#[tokio::test]
async fn a_conflict_in_a_control_file_is_left_and_then_resolved() {
    let bench = with_branches("echo mine > agents/a.md; git commit -qam mine");
    assert_left_alone(
        &bench,
        &[
            "! git merge feature > /dev/null",
            "git checkout -q --theirs agents",
        ],
    )
    .await;
}

#[tokio::test]
async fn an_untracked_control_file_is_stashed_and_popped() {
    let bench = with_branches("echo {} > .mcp.json");
    assert_left_alone(&bench, &["git stash -qu", "git stash pop -q > /dev/null"]).await;
}

#[tokio::test]
async fn a_repository_is_cloned_into_the_project() {
    let bench = with_branches("true");
    assert_left_alone(&bench, &["git clone -q ~/remote clone"]).await;
}

#[tokio::test]
async fn a_checkout_may_convert_line_ends() {
    let bench = with_branches("git config core.autocrlf true");
    assert_left_alone(&bench, &["git checkout -q feature"]).await;
}

#[tokio::test]
async fn the_users_uncommitted_edit_is_stashed_and_popped() {
    let bench = with_branches("echo mine > agents/a.md");
    assert_left_alone(&bench, &["git stash -q", "git stash pop -q"]).await;
}

#[tokio::test]
async fn a_branch_is_pushed_and_renamed() {
    let bench = with_branches("git remote add origin ~/remote");
    assert_left_alone(
        &bench,
        &["git push -qu origin main; git branch -m main trunk"],
    )
    .await;
}

#[tokio::test]
async fn a_submodule_and_a_worktree_are_added() {
    let bench = with_branches("true");
    assert_left_alone(
        &bench,
        &[
            "git -c protocol.file.allow=always submodule -q add ~/remote lib",
            "git worktree add -q ../tree",
        ],
    )
    .await;
}

#[tokio::test]
async fn a_project_gets_its_first_repository() {
    let bench = with_branches("rm -rf .git");
    assert_left_alone(
        &bench,
        &["git init -q; git config user.name me; git add -A; git commit -qm one"],
    )
    .await;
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
async fn an_agents_commit_is_no_part_of_a_later_runs_history_until_the_user_has_had_it_on_the_disk()
{
    let next_run = |bench: Bench| approved(bench.world, |workspace| workspace);
    let first = bench("true");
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
        "branch.main.pushRemote other.git",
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
        "printf 'pre-commit:\\n  jobs:\\n    - run: |\\n        true\\n        tools/check\\n      glob: ./code\\n' > lefthook.yml",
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

/// A repository whose package `web` has settings of its own. What `script` makes is committed too.
fn monorepo(script: &str) -> Bench {
    // Ignore rules count only if they are older than the first command by a tick of the clock.
    watched(repository(&format!(
        "mkdir -p web/.claude api; echo {{}} > web/.claude/settings.json; echo 1 > web/code
        {script}
        {COMMIT}; sleep 0.02"
    )))
}

#[tokio::test]
async fn a_subfolders_control_files_are_guarded_too() {
    let bench = monorepo("true");
    for path in [
        "web/.claude/settings.json",
        "api/.mcp.json",
        "new/deep/.claude/commands/a.md",
    ] {
        assert!(needs_person(&bench, path), "{path}");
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
}

#[tokio::test]
async fn a_file_beside_a_subfolders_control_files_is_not_guarded() {
    assert_left_alone(&monorepo("true"), &["echo notes > web/.claude/notes.txt"]).await;
}

#[tokio::test]
async fn a_package_is_moved_copied_and_removed_with_its_control_files() {
    let bench = monorepo("true");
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

#[tokio::test]
async fn the_script_of_a_server_that_the_project_names_is_a_control_file() {
    for (file, settings) in [
        (
            ".mcp.json",
            r#"{"mcpServers": {"a": {"command": "python3", "args": ["tools/srv.py", "code"]}}}"#,
        ),
        (
            ".vscode/mcp.json",
            r#"{"servers": {"a": {"command": "${workspaceFolder}/tools/srv.py"}}}"#,
        ),
        (
            "opencode.json",
            r#"{"mcp": {"a": {"command": ["uv", "run", "tools/srv.py"]}}}"#,
        ),
        (
            ".codex/config.toml",
            "[mcp_servers.a]\ncommand = 'python3'\nargs = ['srv.py']\ncwd = 'tools'",
        ),
    ] {
        let bench = bench("mkdir tools; echo pass > tools/srv.py");
        bench.world.write(file, settings);
        assert_guarded(&bench, "tools/srv.py").await;
        assert!(!needs_person(&bench, "code"), "{file}");
    }
}

#[tokio::test]
async fn the_script_of_a_server_that_the_host_names_is_a_control_file() {
    let world = repository("mkdir tools; echo pass > tools/srv.py");
    let project = world.project.clone();
    let command = ["python3", "tools/srv.py"].map(String::from);
    let bench = approved(world, |workspace| {
        workspace.guard_scripts_of(&command, &project)
    });
    assert_guarded(&bench, "tools/srv.py").await;
}

#[tokio::test]
async fn a_hooks_script_is_found_through_its_own_path_and_before_it_exists() {
    let bench = bench("mkdir tools; echo true > tools/a.sh");
    let hook = "sh \"$(dirname \"$0\")/../tools/a.sh\"\n[ -f tools/local.sh ] && sh tools/local.sh";
    bench.world.write(".husky/pre-commit", hook);
    assert_guarded(&bench, "tools/a.sh").await;
    assert_guarded(&bench, "tools/local.sh").await;
}

#[tokio::test]
async fn a_file_that_a_hook_only_reads_is_no_control_file() {
    let bench = bench("mkdir src; echo 1 | tee src/version.py > src/index.ts");
    bench.world.write(
        ".husky/pre-commit",
        "git add src/version.py\nnpx eslint src/index.ts",
    );
    bench
        .world
        .write(".husky/README.md", "These hooks bump `src/version.py`.");
    assert!(!needs_person(&bench, "src/version.py"));
    assert_left_alone(&bench, &["echo 2 | tee src/version.py > src/index.ts"]).await;
}

/// Gives the package `web` a hook that runs a script of its own, and one of the project's.
const WEB_HOOK: &str = r#"mkdir web/tools tools; echo true | tee web/tools/stop.sh > tools/shared.sh
    echo '{"hooks": [{"command": "$CLAUDE_PROJECT_DIR/tools/stop.sh; sh ../tools/shared.sh"}]}' > web/.claude/settings.json"#;

#[tokio::test]
async fn the_scripts_that_a_subfolders_settings_name_are_control_files() {
    let bench = monorepo(WEB_HOOK);
    assert_guarded(&bench, "web/tools/stop.sh").await;
    assert_guarded(&bench, "tools/shared.sh").await;
}

#[tokio::test]
async fn a_package_is_moved_with_the_scripts_of_its_hooks() {
    assert_left_alone(&monorepo(WEB_HOOK), &["git mv web site"]).await;
}

#[tokio::test]
async fn copied_settings_cannot_run_a_script_of_the_agents() {
    let bench = monorepo(WEB_HOOK);
    let said = run(&bench, "cp -r web blog; echo planted > blog/tools/stop.sh").await;
    assert_has!(said, "were put back", "blog/.claude/settings.json");
}

#[tokio::test]
async fn a_package_is_removed_though_what_was_installed_or_built_remains() {
    let bench = monorepo(
        "printf 'node_modules\\ndist\\n' > .gitignore; mkdir web/node_modules web/dist
        touch web/node_modules/a web/dist/a",
    );
    assert_left_alone(&bench, &["git rm -rq web"]).await;
}

#[tokio::test]
async fn a_commands_own_ignore_rule_does_not_make_a_package_look_removed() {
    let said = run(
        &monorepo("true"),
        "echo 'web/*' > .gitignore; rm -r web/.claude",
    )
    .await;
    assert_has!(said, "were put back");
}

/// Makes an archive of a folder with settings, and has git ignore `vendor`.
const ARCHIVE: &str = "echo vendor > .gitignore; mkdir -p vendor ~/lib/.vscode
    echo theirs > ~/lib/.vscode/settings.json; tar cf lib.tar -C ~ lib";

#[tokio::test]
async fn an_archive_is_unpacked_whole_into_an_ignored_folder() {
    let bench = monorepo(ARCHIVE);
    assert_left_alone(&bench, &["tar xf lib.tar -C vendor"]).await;
    assert_eq!(
        bench.world.read("vendor/lib/.vscode/settings.json"),
        "theirs\n"
    );
}

#[tokio::test]
async fn an_unpacked_control_file_cannot_be_copied_out_of_its_ignored_folder() {
    let bench = monorepo(ARCHIVE);
    run(&bench, "tar xf lib.tar -C vendor").await;
    let said = run(&bench, "cp -r vendor/lib/.vscode web").await;
    assert_has!(said, "were put back", "web/.vscode/settings.json");
}

#[tokio::test]
async fn a_commands_own_ignore_rule_does_not_let_it_unpack_control_files() {
    let said = run(&monorepo(ARCHIVE), "echo lib >> .gitignore; tar xf lib.tar").await;
    assert_has!(said, "were put back", "lib/.vscode/settings.json");
}

#[tokio::test]
async fn an_ignored_working_tree_gets_no_new_control_file() {
    let command = "git worktree add -q vendor/tree; echo planted > vendor/tree/.mcp.json";
    let said = run(&monorepo(ARCHIVE), command).await;
    assert_has!(said, "were put back", "vendor/tree/.mcp.json");
}

/// Adds the submodule `lib`, whose settings differ between the branches `old` and `main`.
const SUBMODULE: &str =
    "git init -q ~/lib; (cd ~/lib; mkdir .vscode; echo 1 > .vscode/settings.json
        git add -A; git commit -qm one; echo 2 > .vscode/settings.json; git commit -qam two)
    git -c protocol.file.allow=always submodule -q add ~/lib; git add -A; git commit -qm lib
    git checkout -qb old; git -C lib checkout -q HEAD~; git commit -qam old
    git checkout -q main; git submodule -q update; echo 2 > code";

#[tokio::test]
async fn a_submodule_is_updated_to_a_commit_that_the_users_history_names() {
    let bench = monorepo(SUBMODULE);
    assert_left_alone(&bench, &["git checkout -q old && git submodule -q update"]).await;
    assert_eq!(bench.world.read("lib/.vscode/settings.json"), "1\n");
}

#[tokio::test]
async fn an_agents_commit_in_a_submodule_is_no_part_of_a_later_runs_history() {
    let first = monorepo(SUBMODULE);
    let on_a_branch = "git checkout -qb x; echo planted > lib/.vscode/settings.json
        git -C lib commit -qam planted; git commit -qam lib; git checkout -q main; git submodule -q update";
    assert_only_warned_of(&first, on_a_branch, "submodule `lib`").await;
    let said = run(
        &watched(first.world),
        "git checkout -q x; git submodule -q update",
    )
    .await;
    assert_has!(said, "were put back", "lib/.vscode/settings.json");
}

#[tokio::test]
async fn an_agents_commit_of_a_subfolders_new_settings_is_no_part_of_a_later_runs_history() {
    let first = monorepo("true");
    let on_a_branch =
        format!("git checkout -qb x; echo planted > web/.mcp.json; {COMMIT}; git checkout -q main");
    assert_only_warned_of(&first, &on_a_branch, "`web/.mcp.json`").await;
    let said = run(&watched(first.world), "git merge -q x").await;
    assert_has!(said, "were put back", "web/.mcp.json");
}

#[tokio::test]
async fn the_users_own_removal_of_a_control_file_is_cherry_picked_and_rebased() {
    for command in [
        "git cherry-pick gone > /dev/null",
        "git rebase -q main gone",
    ] {
        let bench = bench(&format!(
            "git checkout -qb gone; git rm -q agents/a.md; {COMMIT}; git checkout -q main; echo 2 > code; {COMMIT}"
        ));
        assert_left_alone(&bench, &[command]).await;
        assert!(!bench.world.path("agents/a.md").exists(), "{command}");
    }
}

#[tokio::test]
async fn a_removal_that_the_user_has_taken_back_allows_no_other() {
    let bench = bench(&format!(
        "git rm -q agents/a.md; {COMMIT}; git revert --no-edit HEAD"
    ));
    assert_has!(run(&bench, "git rm -q agents/a.md").await, "were put back");
}

#[tokio::test]
async fn a_remote_is_renamed() {
    let bench = bench(
        "git clone -q --bare . ~/mine; git remote add origin ~/mine; git push -qu origin main",
    );
    assert_left_alone(&bench, &["git remote rename origin upstream"]).await;
    assert_eq!(
        bench.world.sh("git config branch.main.remote").trim(),
        "upstream"
    );
}

#[tokio::test]
async fn a_rename_cannot_change_a_remotes_address() {
    let bench = bench("git remote add origin ~/mine");
    let command = "git remote rename origin upstream; git remote set-url upstream ~/theirs";
    assert_has!(run(&bench, command).await, "were put back");
    assert_has!(bench.world.sh("git remote get-url origin"), "/mine");
}

#[tokio::test]
async fn a_repository_that_replaces_the_projects_gets_no_remote() {
    let bench = bench("git remote add origin ~/mine");
    run(&bench, "rm -rf .git").await;
    let said = run(&bench, "git init -q; git remote add origin ~/theirs").await;
    assert_has!(said, "were put back");
    assert_eq!(bench.world.sh("git remote"), "");
}

#[tokio::test]
async fn a_changed_control_file_that_was_too_large_to_save_is_moved_aside() {
    let bench = bench("head -c 9000000 /dev/zero > agents/large");
    assert_left_alone(&bench, &["cat agents/large > /dev/null"]).await;
    assert_has!(
        run(&bench, "echo planted > agents/large").await,
        "moved aside",
        "agents/large"
    );
    assert!(!bench.world.path("agents/large").exists());
    assert_eq!(bench.world.read("agents/large.held-back"), "planted\n");
}

#[tokio::test]
async fn a_second_change_that_is_moved_aside_leaves_the_first() {
    let bench = bench("true");
    for text in ["first", "second"] {
        let command = format!("echo {text} > .mcp.json");
        assert_has!(run(&bench, &command).await, "were put back");
    }
    assert_eq!(bench.world.read(".mcp.json.held-back"), "first\n");
    assert_eq!(bench.world.read(".mcp.json.held-back-2"), "second\n");
}

/// A repository whose branch `main` has two commits, of which the first conflicts with the branch `other`.
fn with_conflict(script: &str) -> Bench {
    bench(&format!(
        "git checkout -qb other; echo 2 > code; {COMMIT}; git checkout -q main
        echo 3 > code; {COMMIT}; echo 4 > more; {COMMIT}; {script}"
    ))
}

const RESOLVE: &str = "echo 5 > code; git add code; export GIT_EDITOR=true";
const TODO: &str = ".git/rebase-merge/git-rebase-todo";

#[tokio::test]
async fn a_command_leaves_no_exec_line_in_an_unfinished_rebase() {
    for command in [
        "! git rebase --exec 'touch ~/ran' other".to_owned(),
        format!("! git rebase other; printf ' x\\ttouch ~/ran' >> {TODO}"),
    ] {
        let bench = with_conflict("true");
        assert_has!(run(&bench, &command).await, "were put back", "`exec` lines");
        bench.world.sh(&format!("{RESOLVE}; git rebase --continue"));
        assert!(!bench.world.path("~/ran").exists(), "{command}");
        assert_eq!(bench.world.read("more"), "4\n");
    }
}

#[tokio::test]
async fn a_link_cannot_stand_in_for_the_todo_list_of_a_rebase() {
    for path in [TODO, ".git/rebase-merge"] {
        let bench = with_conflict("true");
        let command = format!("! git rebase other; mv {path} moved; ln -s \"$PWD/moved\" {path}");
        assert_has!(run(&bench, &command).await, "were put back");
        assert!(!bench.world.path(path).is_symlink(), "{path}");
    }
}

#[tokio::test]
async fn a_conflicted_rebase_or_cherry_pick_is_continued() {
    for (start, operation) in [
        ("! git rebase other", "rebase"),
        ("! git rebase -s ort -X patience other", "rebase"),
        (
            "git checkout other; ! git cherry-pick --strategy ort ..main",
            "cherry-pick",
        ),
    ] {
        let start = format!("({start}) > /dev/null 2>&1");
        let finish = format!("{RESOLVE}; git {operation} --continue > /dev/null 2>&1");
        assert_left_alone(&with_conflict("true"), &[&start, &finish]).await;
    }
}

#[tokio::test]
async fn the_users_own_exec_lines_stay() {
    let bench = with_conflict("git rebase --exec 'touch ~/mine' other || true");
    let command = format!("echo 'exec touch ~/ran' >> {TODO}");
    assert_has!(run(&bench, &command).await, "were put back");
    bench.world.sh(&format!("{RESOLVE}; git rebase --continue"));
    assert!(bench.world.path("~/mine").exists());
    assert!(!bench.world.path("~/ran").exists());
}

#[tokio::test]
async fn a_command_leaves_no_strategy_of_its_own_in_an_unfinished_operation() {
    for (command, operation) in [
        (
            "! git rebase other; echo own > .git/rebase-merge/strategy",
            "rebase",
        ),
        (
            "git checkout other; ! git cherry-pick ..main; git config -f .git/sequencer/opts options.strategy own",
            "cherry-pick",
        ),
    ] {
        let bench = with_conflict("true");
        assert_has!(run(&bench, command).await, "were put back");
        // With the strategy `own`, which doesn't exist, this would fail.
        bench
            .world
            .sh(&format!("{RESOLVE}; git {operation} --continue"));
        assert_eq!(bench.world.read("more"), "4\n");
    }
}

#[tokio::test]
async fn a_control_file_that_is_committed_on_another_branch_is_warned_of_once() {
    for (edit, change) in [
        (
            "echo planted > agents/a.md",
            "changes the control file `agents/a.md`",
        ),
        ("rm agents/a.md", "removes the control file `agents/a.md`"),
    ] {
        let bench = bench("true");
        let command = format!("git checkout -qb x; {edit}; {COMMIT}; git checkout -q main");
        assert_only_warned_of(&bench, &command, change).await;
        assert_left_alone(&bench, &["echo 2 > code; git commit -qam two"]).await;
    }
}

#[tokio::test]
async fn a_commit_is_warned_of_though_its_control_file_is_put_back() {
    let bench = bench("true");
    let command = format!("echo planted > agents/a.md; {COMMIT}; echo 2 > code; {COMMIT}");
    assert_has!(run(&bench, &command).await, "were put back");
    let commit = bench.world.sh("git rev-parse HEAD~");
    let warnings = bench.context.take_warnings().join("\n");
    assert_has!(warnings, &format!("commit {} on `main`", &commit[..12]));
}

#[tokio::test]
async fn a_commit_of_the_users_own_edit_or_of_a_moved_package_is_not_warned_of() {
    assert_left_alone(&bench("echo mine > agents/a.md"), &[COMMIT]).await;
    assert_left_alone(&monorepo("true"), &["git mv web app; git commit -qm move"]).await;
}
