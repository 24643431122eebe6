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
        let command =
            json!({"command": "trap '' INT TERM; sleep 600 & echo $$ $! > pids.tmp; mv pids.tmp pids; wait"});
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

#[test]
fn a_loop_is_nudged_and_then_ended() {
    let server = Server::sequence(vec![Reply::call("glob", json!({"pattern": "*"}))]);
    assert_eq!(world(&server).depute(&["run", "go", "--json"]).exits(1).json()["status"], "looping");
    let nudged = Vec::from_iter(
        server.requests().iter().map(|request| request.text.contains("same calls three times")),
    );
    assert_eq!(nudged, [false, false, false, true, true]);
}

#[test]
fn ten_windows_of_reading_complete_with_the_task_in_view() {
    // With the true window the summaries come ahead of time; with a wrong one, after the provider's error.
    for (told_window, overflows) in [(8000, false), (1_000_000, true)] {
        let reads = std::sync::atomic::AtomicUsize::new(0);
        let server = Server::start(move |request| match request.text.len() / 4 {
            8001.. => Reply::http(400, json!({"error": {"message": "prompt is too long"}})),
            _ if request.tools.is_empty() => Reply::text("So far: nothing."),
            _ => match reads.fetch_add(1, std::sync::atomic::Ordering::SeqCst) {
                next @ ..100 => Reply::call("read_file", json!({"path": next.to_string()})).thinking(),
                _ => Reply::text(request.task()),
            },
        });
        let world = world(&server);
        world.settings(&format!("providers.anthropic.context_window = {told_window}"));
        (0..100).for_each(|number| drop(world.write(&number.to_string(), "words ".repeat(550))));
        let answer =
            world.depute(&["spawn", "explore", "Find the needle.", "--max-turns", "200"]).exits(0).stdout;
        assert_has!(answer, "Find the needle.", "So far: nothing.");
        assert_eq!(server.requests().iter().any(|request| request.text.len() / 4 > 8000), overflows);
    }
}

#[test]
fn a_parent_reads_all_of_a_long_answer_and_cannot_change_it() {
    let answer = "€uro ".repeat(14_286);
    let long = answer.clone();
    let server = Server::start(move |request| {
        let results = request.results();
        let path =
            results.first().and_then(|result| result.text.split(' ').rfind(|word| word.ends_with(".md")));
        match (request.task(), path, results.last().and_then(|result| result.text.split_once("offset="))) {
            ("child", ..) => Reply::text(&long),
            (_, None, _) => Reply::spawns("explore", ["child"]),
            (_, Some(path), _) if results.len() == 1 => {
                write(path).and_call("read_file", json!({"path": path}))
            }
            (_, Some(path), Some((_, next))) => {
                Reply::call("read_file", json!({"path": path, "offset": next.trim_end_matches(".]")}))
            }
            _ => Reply::text(
                results[2..].iter().filter_map(|page| page.text.split("\n[Lines").next()).collect::<String>(),
            ),
        }
    });
    assert_eq!(world(&server).depute(&["run", "go", "--json"]).exits(0).json()["answer"], answer);
    let last = server.requests().pop().unwrap();
    assert!(answer.len() >= 100_000 && last.results()[0].text.len() < 16_500 && last.results()[1].is_error);
}

#[test]
fn agents_that_write_get_the_projects_instructions() {
    let world = depute_testkit::World::new();
    let prompt = |agent| world.depute(&["explain", agent, "--json"]).json()["system_prompt"].to_string();
    world.write("CLAUDE.md", "Second choice");
    assert_has!(prompt("general"), "Second choice", "never stash");
    world.write("AGENTS.md", "First choice");
    assert!(
        prompt("general").contains("First choice")
            && !prompt("general").contains("Second")
            && !prompt("explore").contains("choice")
    );
}

#[test]
fn commands_queue_behind_their_limit() {
    let command = json!({"command": "mkdir alone && sleep 0.05 && rmdir alone && echo fine"});
    let server = Server::scripted([
        ("go", vec![Reply::spawns("general", ["child"; 6]), Reply::echo()]),
        ("child", vec![Reply::call("bash", command).once_live(6), Reply::echo()]),
    ]);
    assert_eq!(
        world(&server).depute(&["run", "go", "--yes", "--max-commands", "1"]).stdout.matches("fine").count(),
        6
    );
}
