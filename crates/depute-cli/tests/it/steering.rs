//! A person's messages and stops for children that are running: from another process, and in a chat.

use std::{io::Write, process::Stdio};

use depute_testkit::{HOLD_LOCK, Reply, Request, Server, Step, assert_has, is_locked, wait_until};
use rustix::process::Signal;
use serde_json::json;

use crate::{DEPUTE, Depute, Running, terminal::Terminal, world};

/// On `start`, the main agent starts two background children. A child works until it is sent a message, which it repeats.
fn model(request: &Request) -> Reply {
    let last_text = request.user_texts().pop().unwrap().to_owned();
    if request.task().starts_with("job") {
        return match request.user_texts().len() {
            1 => Reply::call("glob", json!({"pattern": request.turn().to_string()})).after_ms(100),
            _ => Reply::text(format!("child heard {last_text}")),
        };
    }
    let spawn = |task| json!({"agent": "explore", "task": task, "background": true});
    match (request.steps.last(), last_text.as_str()) {
        (Some(Step::Result(_)), _) => Reply::text("started"),
        (_, "start") => {
            Reply::call("spawn_agent", spawn("job one")).and_call("spawn_agent", spawn("job two"))
        }
        (_, "serve") => {
            let command = format!("{HOLD_LOCK}; touch serving; sleep 600");
            Reply::call("bash", json!({"command": command, "background": true}))
        }
        _ => Reply::text(format!("main heard {last_text}")),
    }
}

const MANY_TURNS: [&str; 2] = ["--max-turns", "5000"];

fn await_children(server: &Server) {
    wait_until(|| {
        !server.requests_for("job one").is_empty() && !server.requests_for("job two").is_empty()
    });
}

#[test]
fn send_and_stop_reach_a_child_from_another_process() {
    let server = Server::start(model);
    let world = world(&server);
    let run = world.start(&[&["run", "start", "--json"], &MANY_TURNS[..]].concat());
    await_children(&server);

    world.depute(&["stop", "last.2"]).exits(0);
    assert_has!(
        world.depute(&["send", "last.2", "Hello?"]).exits(2).stderr,
        "is not running",
        "depute resume"
    );
    assert_has!(
        world.depute(&["stop", "last.7"]).exits(2).stderr,
        "has no child `7`"
    );
    world.depute(&["send", "last.1", "Wrap up."]).exits(0);

    let report = run.wait().exits(0).json();
    assert_eq!(report["children"][0]["answer"], "child heard Wrap up.");
    assert_eq!(report["children"][1]["error"], "the user stopped it");
    assert_has!(
        world.depute(&["runs", "last"]).stdout,
        "explore #2 (background)"
    );
}

#[test]
fn nothing_is_running_after_a_kill() {
    let server = Server::start(model);
    let world = world(&server);
    let run = world.start(&["run", "start"]);
    await_children(&server);
    run.signal(Signal::KILL);
    assert_has!(
        world.depute(&["stop", "last.1"]).exits(2).stderr,
        "is not running"
    );
}

#[test]
fn a_chat_on_a_terminal_stays_usable_while_children_run() {
    let server = Server::start(model);
    let world = world(&server);
    let (mut terminal, chat) =
        Terminal::run_showing_output(&world, &[&["chat", "start"], &MANY_TURNS[..]].concat());
    terminal.shows("type a prompt", 1);
    for (line, shown) in [
        ("something else", "main heard something else"),
        ("/tasks", "#2 explore: job two"),
        ("/cost", "Of that, sub-agents"),
        ("@explore job three", "explore #3"),
        ("/stop 2", "the user stopped it"),
        ("@9 hello", "#9 is not running"),
        ("@1 use the new API", "child heard use the new API"),
    ] {
        terminal.press(&format!("{line}\r"));
        terminal.shows(shown, 1);
    }
    terminal.press("/quit\r");
    chat.wait().exits(0);
}

fn piped_chat(world: &depute_testkit::World) -> Running {
    let mut command = world.command(DEPUTE, &[&["chat", "--yes"], &MANY_TURNS[..]].concat());
    Running(Some(command.stdin(Stdio::piped()).spawn().unwrap()))
}

fn type_into(chat: &mut Running, lines: &str) {
    let input = chat.child().stdin.as_mut().unwrap();
    input.write_all(lines.as_bytes()).unwrap();
}

#[test]
fn a_piped_chat_takes_each_line_once_the_one_before_is_answered() {
    let server = Server::start(model);
    let world = world(&server);
    let mut chat = piped_chat(&world);
    type_into(
        &mut chat,
        "start\nfirst\nsecond\n/tasks\n/stop 2\n@1 enough\n",
    );
    let output = chat.wait().exits(0).stdout;
    assert!(
        output.starts_with("started\nmain heard first\nmain heard second\n#1 explore: job one"),
        "{output}"
    );
    assert_has!(output, "child heard enough", "the user stopped it");
}

#[test]
fn a_chats_background_command_outlasts_its_turn_and_ends_with_the_chat() {
    let server = Server::start(model);
    let world = world(&server);
    let mut chat = piped_chat(&world);
    type_into(&mut chat, "serve\n");
    wait_until(|| world.path("serving").exists());
    type_into(&mut chat, "still there?\n/tasks\n/undo\n");
    wait_until(|| server.requests().len() == 3);
    assert!(is_locked(&world.path("lock")));
    assert_eq!(server.requests()[2].user_texts(), ["serve", "still there?"]);

    let output = chat.wait();
    assert_has!(output.stdout, "#c1 command: exec 9");
    assert_has!(output.stderr, "stop it first, with `/stop c1`");
    wait_until(|| !is_locked(&world.path("lock")));
}

#[test]
fn an_idle_chat_says_at_once_what_it_put_back_and_apply_takes_that() {
    let server = Server::start(model);
    let world = world(&server);
    let (mut terminal, chat) = Terminal::run_showing_output(&world, &["chat", "serve", "--yes"]);
    terminal.shows("in all", 1);
    world.write(".mcp.json", "{}");
    terminal.shows("`/apply`", 1);
    assert!(!world.path(".mcp.json").exists());
    assert_has!(
        world.depute(&["runs", "last", "--json"]).json()["warnings"],
        ".mcp.json"
    );

    terminal.press("/stop c1\r");
    terminal.shows("Stopped #c1", 1);
    terminal.press("/apply\r");
    terminal.shows("[y] once", 1);
    // A key that comes at once is taken for one that was typed before the question.
    std::thread::sleep(std::time::Duration::from_secs(1));
    terminal.press("y\r");
    wait_until(|| world.path(".mcp.json").exists());
    terminal.press("/quit\r");
    chat.wait().exits(0);
}

#[test]
fn a_message_that_came_too_late_stays_a_message_whatever_it_begins_with() {
    let is_sent = std::sync::Arc::new(std::sync::atomic::AtomicBool::new(false));
    let server = Server::start({
        let is_sent = is_sent.clone();
        move |it| {
            if it.text.contains("touch ran") {
                return Reply::text("Heard.");
            }
            if is_sent.load(std::sync::atomic::Ordering::SeqCst) {
                return Reply::http(400, "no");
            }
            Reply::http(500, "later")
        }
    });
    let world = world(&server);
    let chat = world.start(&["chat", "start"]);
    depute_testkit::wait_until(|| !server.requests().is_empty());
    world.depute(&["send", "last", "!touch ran"]).exits(0);
    is_sent.store(true, std::sync::atomic::Ordering::SeqCst);
    assert_has!(chat.wait().stdout, "Heard.");
    assert!(!world.path("ran").exists());
}
