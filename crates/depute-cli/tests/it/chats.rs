//! `chat`, in a pseudo-terminal and in a pipe.

mod daily_work;

use std::{io::Write, process::Stdio};

use depute_testkit::{
    HOLD_LOCK, Output, Reply, Request, Server, Step, World, assert_has, is_locked, wait_until,
};
use rustix::process::Signal;
use serde_json::json;

use crate::{DEPUTE, Depute, Running, WIRE_MODELS, on_every_wire, terminal::Terminal, world};

/// It does what the latest prompt's first word says with the rest, and then repeats the results.
fn model(request: &Request) -> Reply {
    let Some(Step::User(_)) = request.steps.last() else {
        return Reply::echo().thinking();
    };
    let prompt = request.user_texts().pop().unwrap().lines().last().unwrap();
    match prompt.split_once(' ').unwrap_or((prompt, "")) {
        ("delegate", task) => Reply::spawns("general", [task]),
        ("run", command) => Reply::call("bash", json!({"command": command})),
        ("write", path) => Reply::call("write_file", json!({"path": path, "content": "text\n"})),
        ("fail", _) => Reply::http(400, "no"),
        _ => Reply::text(format!("Heard **{}**.", prompt.to_uppercase())).in_pieces(3),
    }
    .thinking()
}

struct Chat {
    terminal: Terminal,
    process: Running,
    /// How many times it has waited for input.
    prompts: usize,
}

impl Chat {
    fn start(world: &World, flags: &[&str]) -> Self {
        let (terminal, process) = Terminal::run_showing_output(world, &[&["chat"], flags].concat());
        let mut chat = Self {
            terminal,
            process,
            prompts: 0,
        };
        chat.prompt();
        chat
    }

    /// The editor draws an empty prompt once for each input.
    #[track_caller]
    fn prompt(&mut self) {
        self.prompts += 1;
        self.terminal.shows("› \r\x1b[2C", self.prompts);
    }

    /// Types a line, and waits for the next prompt.
    #[track_caller]
    fn say(&mut self, line: &str) {
        self.terminal.press(&format!("{line}\r"));
        self.prompt();
    }

    fn leave(mut self) -> String {
        self.terminal.press("\x04");
        self.process.wait().exits(0);
        self.terminal
            .shows("To come back: depute chat --resume ", 1);
        assert!(self.terminal.is_restored());
        self.terminal.text()
    }
}

fn piped(world: &World, flags: &[&str], input: &str) -> Output {
    let mut chat = Running(Some(
        world
            .command(DEPUTE, &[&["chat"], flags].concat())
            .stdin(Stdio::piped())
            .spawn()
            .unwrap(),
    ));
    chat.child()
        .stdin
        .take()
        .unwrap()
        .write_all(input.as_bytes())
        .unwrap();
    chat.wait()
}

fn last_texts(server: &Server) -> String {
    server.requests().pop().unwrap().user_texts().join("\n")
}

#[test]
fn three_turns_delegate_in_one_run_and_a_pasted_block_is_one_prompt() {
    let server = Server::start(model);
    let world = world(&server);
    let mut chat = Chat::start(&world, &[]);
    ["delegate one", "@explore two", "delegate 三つ目"]
        .into_iter()
        .for_each(|line| chat.say(line));
    assert_has!(
        last_texts(&server),
        "the sub-agent `explore`",
        "Heard **TWO**"
    );
    chat.terminal.press("\x1b[200~first\rsecond\r\x1b[201~");
    chat.say("third");
    assert_has!(last_texts(&server), "first\nsecond\nthird");
    let sent = server.requests().len();
    chat.say("/udno");
    assert_eq!(server.requests().len(), sent);
    assert_has!(
        chat.leave(),
        "Heard TWO.",
        "Heard 三つ目.",
        "general #3",
        "in all, window ",
        "did you mean /undo?"
    );
    let runs = world.depute(&["runs", "--json"]).json();
    let agents = Vec::from_iter(
        runs[0]["children"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| &it["agent"]),
    );
    assert_eq!(
        (runs.as_array().unwrap().len(), json!(agents)),
        (1, json!(["general", "explore", "general"]))
    );

    let mut chat = Chat::start(&world, &[]);
    chat.say("\x10\x10\x10");
    chat.say("@exp\tlook at .bri\x17four");
    assert_has!(
        chat.leave(),
        "Heard 三つ目.",
        "explore #2",
        "Heard LOOK AT FOUR."
    );
}

#[test]
fn what_is_typed_during_a_turn_reaches_the_agent_and_answers_no_question() {
    let server = Server::start(|it| match it.turn() {
        0 => Reply::call(
            "bash",
            json!({"command": "until test -e go; do sleep 0.01; done"}),
        ),
        1 => Reply::call("bash", json!({"command": "echo ran >> log"})),
        2 => Reply::text("Done."),
        _ => model(it),
    });
    let world = world(&server);
    let mut chat = Chat::start(
        &world,
        &["--allow", "bash(test *)", "--allow", "bash(sleep *)"],
    );
    chat.terminal.press("begin\r");
    chat.terminal.shows("bash until", 1);
    chat.terminal.press("y\rye");
    chat.terminal.shows("› ye", 1);
    world.write("go", "");
    chat.terminal.shows("finish this, then answer", 1);
    chat.terminal.press("s\r");
    chat.terminal.shows("answer ›", 1);
    assert!(!world.path("log").exists() && last_texts(&server) == "begin\ny");
    chat.terminal.press("/cost\rlater\r");
    chat.say("a");
    assert_eq!(last_texts(&server), "begin\ny\nyes\nlater");
    chat.say("run echo ran >> log");
    assert_eq!(world.read("log"), "ran\nran\n");
    assert_has!(chat.leave(), "In all: $");
}

#[test]
fn ctrl_c_ends_the_turn_and_its_childs_command_and_nothing_of_it_runs_again() {
    let server = Server::start(model);
    let world = world(&server);
    let mut chat = Chat::start(&world, &["--yes"]);
    chat.terminal.press(&format!(
        "delegate run {HOLD_LOCK}; echo >> began; sleep 600\r"
    ));
    wait_until(|| world.path("began").exists());
    chat.terminal.press("\x03");
    chat.prompt();
    wait_until(|| !is_locked(&world.path("lock")));
    chat.say("still there");
    assert_has!(last_texts(&server), "were stopped, and `resume` can go on");
    assert_has!(chat.leave(), "cancelled", "Heard STILL THERE.");
    assert_eq!(world.read("began"), "\n");
}

#[test]
fn undo_takes_back_only_the_last_turn_and_a_killed_chat_goes_on_with_another_wire() {
    let server = Server::start(model);
    let (world, settings) = on_every_wire(&server);
    world.settings(&settings);
    let mut chat = Chat::start(&world, &["--model", "anthropic/claude-sonnet-5-5"]);
    ["write a", "delegate write b", "/undo", "/diff"]
        .into_iter()
        .for_each(|line| chat.say(line));
    assert!(world.path("a").exists() && !world.path("b").exists());
    // The mock tells models apart by the lengths of their ids.
    for model in [WIRE_MODELS[3], "lab/another", WIRE_MODELS[1]] {
        chat.say(&format!("/model {model}"));
        chat.say("delegate hello");
        assert!(model.ends_with(&server.requests().pop().unwrap().model));
    }
    assert_has!(last_texts(&server), "undone in these files (1): b");
    assert_has!(chat.terminal.text(), "Reverted b", "+++ b/a");
    chat.process.signal(Signal::KILL);

    let mut chat = Chat::start(&world, &["--resume", "last"]);
    chat.say("again");
    assert_has!(last_texts(&server), "write a", "again");
    assert_eq!(
        server.requests().pop().unwrap().wire,
        Some(depute_testkit::Wire::ALL[1])
    );
    chat.process.signal(Signal::TERM).exits(130);
    assert!(chat.terminal.is_restored());
    world.depute(&["undo", "last"]).exits(0);
    assert!(!world.path("a").exists());
}

#[test]
fn a_failed_turn_is_retried_on_another_model_without_a_further_prompt() {
    let server = Server::start(|request| match request.model.contains("haiku") {
        true => Reply::text(request.user_texts().join("|")),
        false => Reply::http(400, "no"),
    });
    let input = "Count\n/retry anthropic/claude-haiku-5-5\n";
    assert_eq!(
        piped(&world(&server), &[], input).exits(1).stdout,
        "Count\n"
    );
}

#[test]
fn in_a_pipe_each_line_is_a_turn_and_a_failure_ends_only_its_own() {
    let server = Server::start(model);
    let world = world(&server);
    world.write(
        ".bricks/skills/tidy/SKILL.md",
        "---\ndescription: d\n---\nKeep it short.",
    );
    assert_eq!(
        piped(&world, &[], "\u{feff}one\r\n\r\ntwo").exits(0).stdout,
        "Heard **ONE**.\nHeard **TWO**.\n"
    );
    assert_eq!(
        piped(&world, &["--resume", "last"], "fail\n/tidy up\n")
            .exits(1)
            .stdout,
        "Heard **KEEP IT SHORT.**.\n"
    );
    piped(&world, &["--resume", "last"], "/compact\nthree\n").exits(0);
    assert!(
        server.requests().pop().unwrap().turn() == 0 && last_texts(&server).contains("summarised")
    );
    piped(&world, &["--agent", "explore"], "four\n/new\nwrite five\n").exits(0);
    assert!(last_texts(&server) == "write five" && !world.path("five").exists());
    piped(&world, &["--deny", "edit(six)"], "five\n").exits(0);
    assert_has!(
        piped(&world, &["--resume", "last"], "/new\nwrite six\n").stdout,
        "was denied"
    );
    let undone = piped(
        &world,
        &[],
        "write a\n/undo\n/diff\n@general write a\nwell\n",
    )
    .exits(0);
    assert!(
        undone.stdout.contains("No file has changed")
            && last_texts(&server).matches("were undone").count() == 1
    );
    assert_has!(
        piped(&world, &["--no-apply"], "@general write b\n").stderr,
        "depute apply"
    );
    let spent = piped(&world, &["--max-tokens", "1"], "six\nseven\n/model\n").exits(1);
    assert_has!(spent.stderr + &spent.stdout, "budget", "The model is ");
}

#[test]
fn a_changed_agent_is_news_in_one_turn_only() {
    let server = Server::start(model);
    let world = world(&server);
    let mut chat = Chat::start(&world, &[]);
    chat.say("write one");
    world.agent("late", "");
    ["write two", "write three"]
        .into_iter()
        .for_each(|line| chat.say(line));
    chat.leave();
    let last = server.requests().pop().unwrap();
    assert_eq!(
        last.user_texts()
            .iter()
            .filter(|it| it.contains("spawn_agent have changed"))
            .count(),
        1
    );
}
