use depute_testkit::{Reply, Server, assert_has, is_running, wait_until};
use rustix::process::Signal;
use serde_json::json;

use crate::{Depute, world};

fn write(path: &str) -> Reply {
    Reply::call("write_file", json!({"path": path, "content": "x"}))
}

#[test]
fn after_its_turns_an_agent_gets_one_more_in_which_no_call_runs() {
    let last = Reply::text("Half done.").and_call("write_file", json!({"path": "late", "content": ""}));
    let server = Server::scripted([("go", vec![write("1"), write("2"), last])]);
    let world = world(&server);
    world.agent("greedy", "max_turns: 999");
    let report = world.depute(&["spawn", "greedy", "go", "--max-turns", "2", "--json"]).exits(1).json();
    assert_eq!((&report["status"], &report["answer"]), (&json!("turn_limit"), &json!("Half done.")));
    assert_eq!((&report["changed_files"], server.requests().len()), (&json!(["1", "2"]), 3));
    assert_has!(report["error"], "--max-turns");
}

#[test]
fn the_main_agent_has_no_turn_limit() {
    let server = Server::scripted([("go", vec![write("1"), write("2"), write("3"), Reply::text("done")])]);
    world(&server).depute(&["run", "go", "--max-turns", "1"]).exits(0);
}

#[test]
fn a_child_that_times_out_is_a_result_and_time_queued_does_not_count() {
    let server = Server::scripted([
        ("go", vec![Reply::spawns("brief", ["slow", "quick"]), Reply::echo()]),
        ("slow", vec![Reply::never()]),
        ("quick", vec![Reply::text("ok")]),
    ]);
    let world = world(&server);
    world.agent("brief", "timeout: 2");
    let report = world.depute(&["run", "go", "--max-parallel", "1", "--json"]).exits(0).json();
    assert_eq!([0, 1].map(|child| &report["children"][child]["status"]), ["timeout", "completed"]);
}

#[test]
fn an_empty_reply_is_asked_for_once_more() {
    let status = |replies| {
        let server = Server::sequence(replies);
        (world(&server).depute(&["run", "go", "--json"]).json()["status"].clone(), server.requests().len())
    };
    assert_eq!(status(vec![Reply::text(" "), Reply::text("here")]), (json!("completed"), 2));
    assert_eq!(status(vec![Reply::text("")]), (json!("failed"), 2));
}

#[test]
fn a_cut_off_reply_is_never_whole_and_its_calls_do_not_run() {
    let server =
        Server::sequence(vec![write("a").cut_off(), Reply::text("Half").cut_off(), Reply::text("Whole")]);
    let first = world(&server);
    assert_eq!(first.depute(&["run", "go"]).exits(0).stdout, "Whole\n");
    assert!(!first.path("a").exists());

    let server = Server::sequence(vec![Reply::text("Half").cut_off()]);
    assert_has!(world(&server).depute(&["run", "go"]).exits(1).stderr, "cut off");
}

#[test]
fn a_signal_ends_the_whole_tree() {
    for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
        let command = json!({"command": "sleep 600 & echo $$ $! > pids.tmp; mv pids.tmp pids; wait"});
        let server = Server::scripted([
            ("go", vec![Reply::spawns("general", ["command", "request", "queued"])]),
            ("command", vec![Reply::call("bash", command).once_live(2)]),
            ("request", vec![Reply::never()]),
        ]);
        let world = world(&server);
        let run = world.start(&["run", "go", "--yes", "--json", "--max-parallel", "2"]);
        wait_until(|| world.path("pids").exists());
        let report = run.signal(signal).exits(130).json();
        assert_eq!(
            [&report, &report["children"][0], &report["children"][2]].map(|run| &run["status"]),
            ["cancelled"; 3]
        );
        assert!(server.requests_for("queued").is_empty());
        wait_until(|| !world.read("pids").split_whitespace().any(is_running));
    }
}

#[test]
fn bad_input_stops_before_the_first_request() {
    let server = Server::sequence(vec![Reply::text("unused")]);
    let cases: [(&str, &[&str], &str); 11] = [
        ("", &["spawn", "explroe", "t"], "did you mean `explore`?"),
        ("", &["spawn", "explore", " "], "the task is empty"),
        ("", &["spawn", "explore", "t", "--instructions-file", "none.md"], "`none.md` does not exist"),
        ("", &["spawn", "explore", "t", "--model", "openrouter/x"], "OPENROUTER_API_KEY"),
        ("", &["run", "t", "--model", "antropic/x"], "did you mean `anthropic`?"),
        ("", &["run", "t", "--project", "nowhere"], "`nowhere` can't be opened"),
        ("", &["run", "t", "--max-turns", "0"], "--max-turns"),
        ("modle = 'a/b'", &["run", "t"], "settings.toml:1: `modle` is not a setting; did you mean `model`?"),
        ("[limits]\ntimeout = -1", &["run", "t"], "settings.toml:2: `timeout`: write a number of seconds"),
        ("[subagents]\nthinking_level = 'hihg'", &["run", "t"], "did you mean `high`?"),
        ("[providers.lab]\nwire = 'chat'", &["run", "t"], "needs a `base_url`"),
    ];
    for (settings, arguments, expected) in cases {
        let world = world(&server);
        world.settings(settings);
        assert_has!(world.depute(arguments).exits(2).stderr, expected);
        assert_has!(world.depute(&[arguments, &["--json"]].concat()).exits(2).json()["error"], expected);
    }
    assert_has!(
        depute_testkit::World::new().depute(&["run", "t"]).exits(2).stderr,
        "ANTHROPIC_API_KEY",
        "ollama/"
    );
    assert!(server.requests().is_empty());
}
