//! The two ways in which a change reaches a reviewer.

use std::fs::File;

use depute_testkit::{Output, Reply, Server, assert_has};
use serde_json::json;

use crate::{DEPUTE, Depute, world};

#[test]
fn a_read_only_reviewer_sees_staged_unstaged_and_new_files_without_a_terminal() {
    let server = Server::scripted([(
        "",
        vec![
            Reply::call("git", json!({"command": "diff"})),
            Reply::echo(),
        ],
    )]);
    let world = world(&server);
    world.agent("reviewer", "tools: Read, Bash");
    let script =
        "git init -q; touch a b; git add -A; git -c user.name=T -c user.email=t@example.com commit -qm One
        echo STAGED > a; git add a; echo UNSTAGED > b; echo NEW > c";
    assert!(
        world
            .command("sh", &["-ec", script])
            .status()
            .unwrap()
            .success()
    );
    for command in [&["spawn", "reviewer"][..], &["run"]] {
        let output = world
            .depute(&[command, &["Review", "--read-only"]].concat())
            .exits(0);
        assert_has!(output.stdout, "+STAGED", "+UNSTAGED", "+NEW");
    }
}

#[test]
fn a_dash_adds_standard_input_and_input_without_one_is_warned_of() {
    let server = Server::sequence(vec![Reply::text("Fine")]);
    let world = world(&server);
    let with_input = |arguments: &[&str], input: &[u8]| {
        let input = File::open(world.write("~/input", input)).unwrap();
        Output::from(
            world
                .command(DEPUTE, arguments)
                .stdin(input)
                .output()
                .unwrap(),
        )
    };
    for command in [&["run"][..], &["spawn", "explore"], &["resume", "last"]] {
        let output = with_input(&[command, &["Review", "-"]].concat(), b"+caf\xe9\n").exits(0);
        assert!(!output.stderr.contains("warning"));
        assert_eq!(
            server.requests().pop().unwrap().user_texts().pop(),
            Some("Review\n\n+caf\u{fffd}\n")
        );
        let unused = with_input(&[command, &["Review"]].concat(), b"+a\n")
            .exits(0)
            .stderr;
        assert_eq!(unused.matches("put `-` after the prompt").count(), 1);
        assert_has!(
            with_input(&[command, &["Review", "-"]].concat(), b"")
                .exits(2)
                .stderr,
            "is empty"
        );
    }
    assert!(
        !with_input(&["run", "-"], b"Review")
            .exits(0)
            .stderr
            .contains("warning")
    );
    assert_has!(
        world.depute(&["run", "two", "words"]).exits(2).stderr,
        "in quotes"
    );
}

#[test]
fn the_first_request_of_explore_stays_small() {
    let server = Server::sequence(vec![Reply::text("Fine")]);
    let world = world(&server);
    world.write("AGENTS.md", "Rule. ".repeat(1000));
    world.write(".git/HEAD", "ref: refs/heads/main");
    world
        .depute(&["spawn", "explore", "Where is the parser?"])
        .exits(0);
    assert!(
        server.requests()[0].text.len() < 2400,
        "{}",
        server.requests()[0].text.len()
    );
}
