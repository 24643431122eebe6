//! What the person who watches a run sees.

use depute_testkit::{Reply, Server, assert_has, wait_until};
use serde_json::json;

use crate::{Depute, terminal::Terminal, world};

const ANSWER: &str = "\n# Title\r\n\n**Bold** \n \n";

#[test]
fn an_answer_is_rendered_on_a_terminal_and_exact_in_a_pipe() {
    let server = Server::sequence(vec![Reply::text(ANSWER)]);
    let world = world(&server).with_env("TERM", "xterm");
    assert_eq!(world.depute(&["run", "go"]).exits(0).stdout, ANSWER);
    let (terminal, run) = Terminal::run_showing_output(&world, &["run", "go"]);
    run.wait().exits(0);
    wait_until(|| terminal.text().contains("tokens,"));
    assert!(terminal.text().contains("\x1b[1mBold\x1b[0m") && !terminal.text().contains("# Title"));
}

#[test]
fn a_cheaper_default_is_told_of_unless_all_is_quiet() {
    let server = Server::scripted([
        (
            "go",
            vec![Reply::spawns("explore", ["child"]), Reply::text("Done")],
        ),
        ("child", vec![Reply::text("Found")]),
    ]);
    let world = world(&server).with_env("TERM", "xterm");
    let progress = world.depute(&["run", "go"]).exits(0).stderr;
    assert_has!(
        progress
            .lines()
            .find(|line| line.contains("[explore #1]"))
            .unwrap(),
        "cheaper",
        "subagents.model"
    );
    let (terminal, run) = Terminal::run(&world, &["run", "go"]);
    run.wait().exits(0);
    wait_until(|| terminal.text().contains("subagents.model"));

    let quiet = world.depute(&["run", "go", "--quiet"]).exits(0);
    assert_eq!((&*quiet.stdout, &*quiet.stderr), ("Done\n", ""));
    world.agent("odd", "model: nothing-like-it");
    let warned = world
        .depute(&["spawn", "odd", "child", "-q"])
        .exits(0)
        .stderr;
    assert!(
        warned.starts_with("warning:") && warned.lines().count() == 1,
        "{warned}"
    );
}

#[test]
fn a_run_that_stops_early_ends_with_a_command_that_finishes_it() {
    let look = Reply::call("glob", json!({"pattern": "*"})).usage(1000, 0, 0);
    let server = Server::sequence(vec![look, Reply::text("Done").usage(10, 0, 0)]);
    let world = world(&server);
    let elsewhere = world.write("../other one/a", "");
    let stopped = world
        .depute(&[
            "run",
            "go",
            "-q",
            "--max-tokens",
            "500",
            "--yes",
            "--project",
            elsewhere.parent().unwrap().as_str(),
        ])
        .exits(1);
    assert_has!(
        stopped.stderr.lines().next().unwrap(),
        "the budget is spent"
    );
    let (_, command) = stopped
        .stderr
        .lines()
        .last()
        .unwrap()
        .split_once(": depute ")
        .unwrap();
    assert!(command.ends_with("--yes --max-tokens 2000"), "{command}");
    let words = shlex::split(command).unwrap();
    let resumed = world
        .depute(&Vec::from_iter(words.iter().map(String::as_str)))
        .exits(0);
    assert!(resumed.stdout == "Done\n" && !resumed.stderr.contains("depute resume"));
}

#[test]
fn a_run_is_shown_on_one_screen_in_full_or_by_child() {
    let write = |number| {
        Reply::call(
            "write_file",
            json!({"path": format!("file-{number}"), "content": "x\n".repeat(50)}),
        )
    };
    let server = Server::start(move |request| match (request.task(), request.turn()) {
        ("go", 0) => Reply::spawns("general", (1..=40).map(|number| number.to_string())),
        ("go", _) => Reply::text(format!("ANSWER\n{}", "More.\n".repeat(500))),
        ("40", _) => Reply::http(400, "No"),
        (number, 0) => write(number.to_owned()),
        (number, _) => Reply::text(format!("Child {number} is done.")),
    });
    let world = world(&server);
    world.depute(&["run", "go"]).exits(0);
    let runs = |arguments: &[&str]| world.depute(&[&["runs"], arguments].concat()).exits(0);
    let brief = runs(&["last"]).stdout;
    assert!(brief.lines().count() <= 40, "{brief}");
    assert_has!(
        brief,
        "general #40  failed",
        "and 32 more",
        "$0.",
        "changed file-1  +50 -0",
        "ANSWER",
        "--full"
    );
    assert_has!(
        runs(&["last", "--full"]).stdout,
        "Child 39 is done.",
        "+++ b/file-39"
    );
    let child = runs(&["last.2"]).stdout;
    assert!(
        child.contains("Child 2 is done.")
            && child.contains("+++ b/file-2\n")
            && !child.contains("file-3")
    );
    assert_eq!(
        runs(&["last", "--json"]).stdout,
        runs(&["last", "--json", "--full"]).stdout
    );
    assert_eq!(
        runs(&["last.2", "--json"]).json()["answer"],
        "Child 2 is done."
    );
    assert_has!(
        world.depute(&["runs", "last.41"]).exits(2).stderr,
        "no child"
    );
}
