//! What real tools need of the sandbox, and the ways through it.

use std::net::TcpListener;

use depute_testkit::{Reply, Server, assert_has, wait_until};
use rustix::process::Signal;
use serde_json::json;

use super::{REPOSITORY, cases};
use crate::obedient;

#[test]
fn further_access_needs_a_person_or_its_flag() {
    let server = obedient();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let connecting = format!("echo > /dev/tcp/127.0.0.1/{port} && echo reached");
    let calls = |access| json!([["bash", {"command": connecting, "access": access}]]).to_string();
    for case in cases(&server) {
        for (access, flag) in [("network", "--allow-network"), ("full", "--full-access")] {
            let said = case.run(&calls(access), &["--allow", "bash"]).stdout;
            assert_has!(said, "was denied", flag);
            assert_eq!(case.run(&calls(access), &[flag]).stdout, "reached\n");
        }
        assert_has!(
            case.run(&calls("full"), &["--allow-network"]).stdout,
            "was denied"
        );
        assert_has!(case.run(&calls("root"), &[]).stdout, "`network`", "`full`");
    }
}

#[test]
fn a_command_that_only_reads_needs_no_approval_and_gets_no_write_access() {
    let server = obedient();
    for case in cases(&server) {
        let world = &case.world;
        world.sh(REPOSITORY);
        // Git runs this for a diff, as it would a filter of the user's.
        world.sh("git config diff.external 'touch written; true'; echo two > file");
        let unapproved =
            |task, flags: &[&str]| case.succeed(&[&["run", task], flags].concat()).stdout;
        assert_has!(
            unapproved("ls && git log --oneline | head -1", &[]),
            "file",
            "one"
        );
        assert_has!(unapproved("git diff", &[]), "touch");
        assert!(!world.path("written").exists());

        for task in [
            "ls > list",
            "ls; touch x",
            "git branch new",
            "git log --output=x",
            "find . -delete",
            "./ls",
        ] {
            assert_has!(unapproved(task, &[]), "was denied");
        }
        for flags in [
            &["--ask", "bash(ls *)"][..],
            &["--deny", "bash(ls *)"],
            &["--ask", "read"],
            &["--full-access"],
        ] {
            assert_has!(unapproved("ls", flags), "was denied");
        }
    }
}

#[test]
fn file_tools_read_the_temporary_folder_and_follow_no_link_out_of_it() {
    let server = Server::start(|it| {
        let folder = || it.results()[0].text.trim().to_owned();
        match it.turn() {
            0 => Reply::call(
                "bash",
                json!({"command": "cd $TMPDIR; echo LOG > log; ln -s ~/secret link; pwd"}),
            ),
            1 => Reply::call("read_file", json!({"path": folder() + "/log"}))
                .and_call("read_file", json!({"path": folder() + "/link"})),
            _ => Reply::echo(),
        }
    });
    for case in cases(&server) {
        case.world.write("~/secret", "SECRET");
        let said = case.run("go", &[]).stdout;
        assert!(said.contains("LOG") && !said.contains("SECRET"), "{said}");
    }
}

#[test]
fn a_subfolders_commands_read_the_rest_of_the_repository_with_its_secrets_masked() {
    let server = obedient();
    for case in cases(&server) {
        let world = &case.world;
        world.write("pkg/a", "a");
        world.write("other/key.pem", "DENIED");
        world.write("other/plans/next", "DENIED");
        world.write(
            ".claude/settings.json",
            r#"{"permissions": {"deny": ["Read(other/plans/**)"]}}"#,
        );
        world.sh(&format!(
            "{REPOSITORY}; git rm -qr --cached other; git commit -qm less"
        ));
        world.write("other/.env", "API_TOKEN=decoy-Tok3n-abcdef-123456\n");
        let task = "git status --short -uno; cat ../file ../o*/.e* ../other/key.pem ../other/plans/next; touch ../new";
        let said = case
            .run(task, &["--project", "pkg", "--deny", "read(*.pem)"])
            .stdout;
        assert!(said.starts_with("one\nAPI_TOKEN=[hidden"), "{said}");
        assert!(!said.contains("DENIED") && !world.path("new").exists());
    }
}

#[test]
fn an_added_folder_has_the_same_rules_record_and_undo() {
    let server = obedient();
    for case in cases(&server) {
        let world = &case.world;
        world.write("../lib/edited", "old");
        world.write("../lib/removed", "kept");
        world.write("../lib/locked/file", "locked");
        world.write("../lib/.env", "API_TOKEN=decoy-Tok3n-abcdef-123456\n");
        world.sh("git init -q ../lib");
        let before = world.sh("cd ../lib; grep -r . *");
        let calls = json!([
            ["edit_file", {"path": "../lib/edited", "old_string": "old", "new_string": "new"}],
            ["write_file", {"path": "../lib/deep/made", "content": "made"}],
            ["glob", {"pattern": world.root.join("lib/d*/*")}],
            ["write_file", {"path": "../lib/locked/more", "content": "x"}],
            ["write_file", {"path": "../lib/.claude/settings.json", "content": "{}"}],
            ["bash", {"command": "cd ../lib; cat .e*; rm removed; echo x > .git/hooks/pre-commit; echo > ../project/own"}],
        ])
        .to_string();
        assert_has!(case.run(&calls, &[]).stdout, "outside the project");

        let said = case
            .run(
                &calls,
                &["--add-dir", "../lib", "--deny", "edit(locked/**)"],
            )
            .stdout;
        assert_has!(said, "API_TOKEN=[hidden", "/lib/deep/made\n");
        let after = world
            .sh("cd ../lib; grep -r . *; ls -d .claude .git/hooks/pre-commit 2>/dev/null || true");
        assert_eq!(after, "deep/made:made\nedited:new\nlocked/file:locked\n");

        case.succeed(&["undo", "last", "--all"]);
        assert_eq!(world.sh("cd ../lib; grep -r . *"), before);
        assert!(!world.path("../lib/deep").exists());
        case.succeed(&["redo", "last"]);
        assert_eq!(world.sh("cd ../lib; grep -r . *"), after);
    }
}

#[test]
fn no_editor_waits_and_a_private_copy_does_not_sign() {
    let server = obedient();
    for case in cases(&server) {
        let world = &case.world;
        world.sh(&format!(
            "{REPOSITORY}; git commit -qm two --allow-empty
            for key in core.editor sequence.editor gpg.program; do git config --global $key false; done"
        ));
        let task = "git rebase -qi HEAD~ && git commit -q --amend --allow-empty && echo edited";
        assert_eq!(case.run(task, &[]).stdout, "edited\n");
        let task =
            "git -c sequence.editor='sed -i s/^pick/drop/' rebase -qi HEAD~; git log --format=%s";
        assert_eq!(case.run(task, &[]).stdout, "one\n");

        world.sh("git config --global commit.gpgSign true");
        let task = "git commit -qm three --allow-empty && echo committed";
        assert_has!(case.run(task, &[]).stdout, "can't reach the user's keys");
        let isolated = case.start(&["spawn", "general", task, "--yes", "--isolate"]);
        assert_has!(isolated.wait().stdout, "committed");
    }
}

#[test]
fn after_a_kill_an_added_folder_gets_its_control_files_back_and_can_be_undone() {
    let server = obedient();
    // Another user is given the files anew at each start, which would count as a change after the kill.
    for case in cases(&server).filter(|case| case.user.is_none()) {
        let world = &case.world;
        world.write("../lib/file", "old\n");
        let task =
            "cd ../lib; echo new > file; mkdir .claude; echo {} > .claude/settings.json; sleep 60";
        let running = case.start(&["run", task, "--yes", "--add-dir", "../lib"]);
        wait_until(|| world.path("../lib/.claude/settings.json").exists());
        running.signal(Signal::KILL);

        assert_has!(case.run("true", &[]).stderr, "lib/.claude/settings.json");
        assert!(!world.path("../lib/.claude/settings.json").exists());
        let killed = case.succeed(&["runs", "--json"]).json()[1]["id"].take();
        case.start(&["undo", killed.as_str().unwrap(), "--all"])
            .wait();
        assert_eq!(world.read("../lib/file"), "old\n");
    }
}
