use depute_testkit::{HOLD_LOCK, Reply, Server, assert_has, is_locked, wait_until};
use rustix::process::Signal;
use serde_json::json;

use crate::{Depute, world};

#[test]
fn a_signal_ends_the_whole_tree() {
    for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
        let command = json!({"command": format!("trap '' INT TERM; {HOLD_LOCK}; sleep 600 & touch started; wait")});
        let server = Server::scripted([
            (
                "go",
                vec![Reply::spawns("general", ["command", "request", "queued"])],
            ),
            ("command", vec![Reply::call("bash", command).once_live(2)]),
            ("request", vec![Reply::never()]),
        ]);
        let world = world(&server);
        let run = world.start(&["run", "go", "--yes", "--json", "--max-parallel", "2"]);
        wait_until(|| world.path("started").exists());
        assert!(is_locked(&world.path("lock")));
        let report = run.signal(signal).exits(130).json();
        assert_eq!(
            [&report, &report["children"][0], &report["children"][2]].map(|run| &run["status"]),
            ["cancelled"; 3]
        );
        assert!(server.requests_for("queued").is_empty());
        wait_until(|| !is_locked(&world.path("lock")));
    }
}

#[test]
fn bad_input_stops_before_the_first_request() {
    let server = Server::sequence(vec![Reply::text("unused")]);
    let cases: [(&str, &[&str], &str); 9] = [
        ("", &["spawn", "explroe", "t"], "did you mean `explore`?"),
        ("", &["spawn", "explore", " "], "the task is empty"),
        (
            "",
            &["spawn", "explore", "t", "--instructions-file", "none.md"],
            "`none.md` does not exist",
        ),
        (
            "",
            &["spawn", "explore", "t", "--model", "openrouter/x"],
            "OPENROUTER_API_KEY",
        ),
        (
            "",
            &["run", "t", "--model", "antropic/x"],
            "did you mean `anthropic`?",
        ),
        (
            "",
            &["run", "t", "--project", "nowhere"],
            "`nowhere` can't be opened",
        ),
        ("", &["run", "t", "--max-turns", "0"], "--max-turns"),
        (
            "modle = 'a/b'",
            &["run", "t"],
            "settings.toml:1: `modle` is not a setting; did you mean `model`?",
        ),
        (
            "[providers.lab]\nwire = 'chat'",
            &["run", "t"],
            "needs a `base_url`",
        ),
    ];
    for (settings, arguments, expected) in cases {
        let world = world(&server);
        world.settings(settings);
        assert_has!(world.depute(arguments).exits(2).stderr, expected);
        assert_has!(
            world
                .depute(&[arguments, &["--json"]].concat())
                .exits(2)
                .json()["error"],
            expected
        );
    }
    assert_has!(
        depute_testkit::World::new()
            .depute(&["run", "t"])
            .exits(2)
            .stderr,
        "ANTHROPIC_API_KEY",
        "ollama/"
    );
    assert!(server.requests().is_empty());
}
