//! What commands changed: `changed_files`, `undo --all` and `redo`.

use depute_testkit::{assert_has, tree, wait_until};
use rustix::process::Signal;
use serde_json::json;

use crate::{COMMIT, Depute, delegating, obedient, world};

#[test]
fn undo_all_restores_the_bytes_and_modes_that_commands_changed_and_redo_brings_them_back() {
    let server = obedient();
    for commit in [COMMIT, "true"] {
        let world = world(&server);
        let make = |kind| {
            format!(
                "for it in sed rm mv chmod; do echo {kind} $it > {kind}-$it; done; chmod 640 {kind}-rm"
            )
        };
        world.sh(&format!(
            "{}; {}; mkdir d; echo > d/f; echo '*.log' > .gitignore; {commit}",
            make("tracked"),
            make("dirty")
        ));
        world.sh(&format!(
            "echo more | tee -a dirty-*; {}",
            make("untracked")
        ));
        let before = tree(&world.project);
        let script = "sed -i s/sed/SED/ *-sed; rm -r *-rm d; mkdir -p to/here; mv *-mv to/here; chmod +x *-chmod; ln -s to d; echo > x.log";
        let report = world
            .depute(&["spawn", "general", script, "--yes", "--json"])
            .exits(0)
            .json();
        assert_eq!(
            (
                report["changed_files"].as_array().unwrap().len(),
                &report["warnings"]
            ),
            (17, &json!([])),
            "{report}"
        );
        std::fs::remove_file(world.path("x.log")).unwrap();
        let after = tree(&world.project);
        let shown = world.depute(&["runs", "last", "--full"]).exits(0).stdout;
        assert_has!(
            shown,
            "-dirty sed\n+dirty SED\n more",
            "--- a/untracked-rm\n+++ /dev/null",
            "is mode 755"
        );

        assert_has!(
            world.depute(&["undo", "last"]).exits(0).stdout,
            "undo last --all",
            "tracked-sed"
        );
        assert_has!(
            world
                .depute(&["undo", "last", "--all", "--dry-run"])
                .exits(0)
                .stdout,
            "Would revert dirty-rm"
        );
        assert_eq!(tree(&world.project), after);
        for _ in 0..2 {
            assert_eq!(
                world
                    .depute(&["undo", "last", "--all", "--json"])
                    .exits(0)
                    .json()["reverted"],
                report["changed_files"]
            );
            assert_eq!(tree(&world.project), before);
            world.depute(&["redo", "last"]).exits(0);
            assert_eq!(tree(&world.project), after);
        }
        assert_has!(
            world.depute(&["redo", "last"]).exits(0).stdout,
            "no undo to take back"
        );
    }
}

#[test]
fn a_file_that_both_a_tool_and_a_command_changed_goes_back_in_steps_and_later_work_stays() {
    let server = obedient();
    let world = world(&server);
    world.sh("echo one | tee both > other; truncate -s 257M large");
    let edit = json!(["edit_file", {"path": "both", "old_string": "two", "new_string": "three"}]);
    let calls =
        json!([["bash", {"command": "echo two | tee both other >> large"}], edit]).to_string();
    assert_has!(
        world
            .depute(&["spawn", "general", &calls, "--yes"])
            .exits(0)
            .stderr,
        "`large` can't be undone",
        "256 MiB"
    );
    assert_eq!(
        world.depute(&["undo", "last", "--json"]).exits(0).json()["by_commands"],
        json!(["both", "large", "other"])
    );
    assert_eq!(world.read("both"), "two\n");
    assert_has!(
        world.depute(&["undo", "last", "--all"]).exits(1).stdout,
        "Reverted both",
        "Not reverted: large"
    );
    assert_eq!(world.sh("cat both other; echo typed > other"), "one\none\n");
    assert_has!(
        world.depute(&["redo", "last"]).exits(1).stdout,
        "Restored both",
        "other: it changed after the undo"
    );
    assert_eq!(world.sh("cat both other; echo one > other"), "two\ntyped\n");
    for restored in ["Restored other\n", "Restored both\n"] {
        assert_eq!(world.depute(&["redo", "last"]).exits(0).stdout, restored);
    }
    assert_eq!(world.sh("cat both other"), "three\ntwo\n");
}

#[test]
fn commands_that_ran_at_once_are_credited_to_the_run() {
    let server = delegating();
    let world = world(&server);
    let meet = |own, other| {
        format!("echo > {own}.met; until test -e {other}.met; do sleep 0.01; done; echo > {own}")
    };
    world.write(".gitignore", "*.met");
    let report = world
        .depute(&[
            "run",
            &[meet("a", "b"), meet("b", "a")].join("\n"),
            "--yes",
            "--json",
        ])
        .exits(0)
        .json();
    for report in [report, world.depute(&["runs", "last", "--json"]).json()] {
        assert_eq!(report["changed_files"], json!(["a", "b"]));
        assert_eq!(
            [0, 1].map(|child| &report["children"][child]["changed_files"]),
            [&json!([]); 2]
        );
    }
}

#[test]
fn a_childs_diff_has_only_its_own_edits_and_an_undo_shows_with_its_failures_first() {
    let server = delegating();
    let world = world(&server);
    world.write("shared", "a\nb\nc\n");
    let edit = |old: &str| {
        let edit = json!(["edit_file", {"path": "shared", "old_string": old, "new_string": old.to_uppercase()}]);
        json!([edit, ["write_file", {"path": old, "content": "new"}]]).to_string()
    };
    let id = world
        .depute(&["run", &[edit("a"), edit("b")].join("\n"), "--json"])
        .exits(0)
        .json()["id"]
        .take();
    let id = id.as_str().unwrap();
    let changed = |id: &str| {
        let diffs = world.depute(&["runs", id, "--json"]).exits(0).json()["diffs"].take();
        let shared = diffs
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["path"] == "shared")
            .unwrap();
        String::from_iter(
            shared["diff"]
                .as_str()
                .unwrap()
                .lines()
                .skip(2)
                .filter(|it| it.starts_with('+')),
        )
    };
    assert_eq!(
        [format!("{id}.1"), format!("{id}.2"), id.into()].map(|it| changed(&it)),
        ["+A", "+B", "+A+B"]
    );

    world.write("shared", "A\nB\ntyped\n");
    world.depute(&["undo", id]).exits(1);
    let shown = world.depute(&["runs", id]).exits(0).stdout;
    assert!(
        shown
            .lines()
            .nth(1)
            .unwrap()
            .starts_with("Not reverted: shared"),
        "{shown}"
    );
    assert_has!(shown, "An undo reverted 2 files.");
}

#[test]
fn a_command_that_was_running_at_a_kill_is_undone_and_the_next_run_clears_what_was_left() {
    let server = obedient();
    let world = world(&server);
    let temporary = world.write("~/tmp/other", "").parent().unwrap().to_owned();
    let world = world.with_env("TMPDIR", temporary);
    world.write("draft", "mine");
    let run = world.start(&[
        "spawn",
        "general",
        "rm draft; touch started; sleep 5",
        "--yes",
    ]);
    wait_until(|| {
        world
            .sh("cat ~/.local/state/depute/snapshots/*/lifeline || true")
            .contains("/started")
    });
    run.signal(Signal::KILL);
    let id = world.sh("ls ~/.local/state/depute/runs");

    world
        .depute(&["spawn", "general", "true", "--yes"])
        .exits(0);
    assert_eq!(
        world.sh("find ~/tmp ~/.local/state/depute/snapshots -mindepth 1 -exec basename {} ';'"),
        "other\n"
    );
    world.depute(&["undo", id.trim(), "--all"]).exits(0);
    assert_eq!(world.sh("ls; cat draft"), "draft\nmine");
}

#[test]
fn undo_says_what_it_brings_back_of_history_and_what_stays() {
    let server = obedient();
    let world = world(&server).with_git_user();
    world.sh(&format!("echo 1 > a; {COMMIT}; git branch spare"));
    let script =
        "git update-ref -d refs/heads/spare; git commit -q --allow-empty -m Theirs; mkdir empty";
    world
        .depute(&["spawn", "general", script, "--yes"])
        .exits(0);
    assert_has!(
        world.depute(&["undo", "last"]).exits(0).stdout,
        "--all` reverts these too:\n  .git"
    );
    assert_has!(
        world
            .depute(&["undo", "last", "--all", "--dry-run"])
            .exits(0)
            .stdout,
        "Would bring back the branch `spare`"
    );
    assert_eq!(world.sh("git branch"), "* main\n");
    let said = world.depute(&["undo", "last", "--all"]).exits(0).stdout;
    assert_has!(
        said,
        "Reverted the folder empty",
        "Brought back the branch `spare`",
        "`main` stays",
        "Theirs"
    );
    assert_eq!(
        world.sh("git branch; git log --format=%s; ls"),
        "* main\n  spare\nTheirs\nfirst\na\n"
    );
}
