//! What a chat shows of the work, and the inputs that spare a person from leaving it.

use std::net::TcpListener;

use depute_testkit::{Reply, Server, Step, assert_has};
use serde_json::json;

use super::{Chat, last_texts, model, piped};
use crate::{Depute, world};

const QUESTION: &str = "[y] once";

impl Chat {
    /// Types a prompt, gives this answer to the chat's question with this number, and waits for the turn's end.
    fn say_and_answer(&mut self, line: &str, question: usize, answer: &str) {
        self.terminal.press(&format!("{line}\r"));
        self.terminal.shows("wants to use", question);
        self.terminal.shows(QUESTION, question);
        self.terminal.press(&format!("{answer}\r"));
        self.prompt();
    }
}

#[test]
fn an_answer_covers_like_commands_for_the_chat_or_for_the_project() {
    let server = Server::start(model);
    let world = world(&server);
    world.write("../other/.bricks/keep", "");
    let mut chat = Chat::start(&world, &[]);
    chat.say_and_answer("run echo one", 1, "c");
    chat.say("run echo two");
    chat.say_and_answer("run git init", 2, "p");
    chat.leave();

    let verdict = |call: &str, project: &str| {
        let line = [
            "explain",
            "main",
            "--call",
            call,
            "--project",
            project,
            "--json",
        ];
        world.depute(&line).json()["call"]["verdict"].take()
    };
    assert_eq!(verdict("bash(echo three)", "."), "ask");
    assert_eq!(verdict("bash(git init -q)", "."), "allow");
    assert_eq!(verdict("bash(git init -q)", "../other"), "ask");
}

#[test]
fn a_person_opens_the_network_or_the_sandbox_for_one_command() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let server = Server::start(move |it| {
        let Some(Step::User(_)) = it.steps.last() else {
            return Reply::text("done");
        };
        let access = it.user_texts().pop().unwrap().trim_start_matches("plain");
        let command = format!("cat ~/private; echo > /dev/tcp/127.0.0.1/{port} && echo REACHED");
        Reply::call("bash", json!({"command": command, "access": access}))
    });
    let world = world(&server);
    world.write("~/private", "PRIVATE\n");
    let last_result = || {
        server
            .requests()
            .pop()
            .unwrap()
            .results()
            .pop()
            .unwrap()
            .text
            .clone()
    };
    let mut chat = Chat::start(&world, &["--yes"]);
    chat.say_and_answer("network", 1, "y");
    assert!(last_result().contains("REACHED") && !last_result().contains("PRIVATE"));
    chat.say_and_answer("full", 2, "y");
    assert_eq!(last_result(), "PRIVATE\nREACHED\n");
    chat.say("plain");
    assert_has!(last_result(), r#"run it again with access: "network""#);
    assert!(!last_result().contains("PRIVATE"));
    chat.leave();
}

#[test]
fn auto_is_switched_in_the_middle_and_lasts_through_new() {
    let server = Server::start(model);
    let world = world(&server);
    piped(
        &world,
        &[],
        "run touch a\n/auto on\nrun touch b\n/new\nrun touch c\n/auto off\nrun touch d\n",
    );
    let left = piped(&world, &["--yes"], "run touch e\n/auto off\nrun touch f\n");
    assert_eq!(world.sh("ls | xargs"), "b c e\n");
    assert!(!left.stderr.lines().last().unwrap().contains("--yes"));
}

#[test]
fn edits_show_their_diffs_commands_their_ends_and_children_their_tasks() {
    let server = Server::start(model);
    let world = world(&server);
    let mut chat = Chat::start(&world, &["--yes"]);
    chat.say("write a.txt");
    chat.say("run seq 1000 1020");
    chat.say("delegate write b.txt");
    let screen = chat.leave();
    let screen = console::strip_ansi_codes(&screen);
    assert_has!(
        screen,
        "  +text",
        "  1016",
        "  1020",
        "general #1 changed b.txt",
        "general #1  write b.txt"
    );
    assert!(!screen.contains("  1015\r"));
}

#[test]
fn undo_goes_back_a_turn_at_a_time_and_redo_comes_forward() {
    let server = Server::start(model);
    let world = world(&server);
    let files_after = |input: &str| {
        piped(&world, &["--yes", "--resume", "last"], input).exits(0);
        world.sh("ls | xargs")
    };
    piped(
        &world,
        &["--yes"],
        "write a\nthanks\nwrite b\nrun touch c\nwrite d\nthanks\n",
    );
    assert_eq!(files_after("/undo\n"), "a b c\n");
    // A turn with only a command's change is named first, and nothing older goes with it.
    assert_eq!(files_after("/undo\n"), "a b c\n");
    assert_eq!(files_after("/undo --all\n"), "a b\n");
    assert_eq!(files_after("/undo\nhello\n"), "a\n");
    assert_eq!(files_after("/redo\nhello\n"), "a b\n");
    assert_has!(last_texts(&server), "took back an undo");
    assert_eq!(files_after("/undo\n/undo\n/undo\n"), "\n");
    assert_eq!(files_after("/redo\n/redo\n/redo\n/redo\n"), "a b c d\n");
}

#[test]
fn a_persons_own_command_is_shared_with_the_next_prompt_and_is_not_undone() {
    let server = Server::start(|_| Reply::text("Seen."));
    let world = world(&server);
    world.write("~/outside", "OUTSIDE\n");
    world.write(".env", "API_TOKEN=decoy-Tok3n-abcdef-123456\n");
    let input = "!cat ~/outside .env; touch mine; exit 3\n![a picture](a.png)\n/undo --all\n";
    assert_has!(piped(&world, &[], input).exits(0).stdout, "OUTSIDE");
    assert_eq!(server.requests().len(), 1);
    assert_has!(
        last_texts(&server),
        "![a picture]",
        "OUTSIDE",
        "API_TOKEN=[hidden",
        "exit code 3"
    );
    assert!(world.path("mine").exists());
}

#[test]
fn an_earlier_secret_is_masked_in_a_persons_own_command() {
    let server = Server::start(|_| Reply::text("Seen."));
    let world = world(&server);
    world.write(".env", "API_TOKEN=earlier-0123456789\n");
    world.sh(&format!("{}; rm .env", crate::COMMIT));
    piped(&world, &[], "!git show HEAD:.env\nLook\n").exits(0);
    assert_has!(last_texts(&server), "API_TOKEN=[hidden");
}

#[test]
fn a_path_after_an_at_sign_attaches_its_file_unless_a_rule_denies_that() {
    let server = Server::start(|_| Reply::text("Seen."));
    let world = world(&server);
    for (path, text) in [
        ("Makefile", "MAKE"),
        ("src/a b.rs", "SPACED"),
        ("notes.md", "NOTES"),
        ("secret", "SECRET"),
    ] {
        world.write(path, text);
    }
    let input = "@Makefile builds @src/a\\ b.rs, says @notes.md. See @secret, me@notes.md and @types/node\n";
    let output = piped(&world, &["--deny", "read(secret)"], input).exits(0);
    assert_has!(output.stderr, "`secret` was not attached");
    let sent = last_texts(&server);
    assert_eq!(
        ["MAKE", "SPACED", "NOTES", "SECRET"].map(|text| sent.matches(text).count()),
        [1, 1, 1, 0]
    );

    world.depute(&["run", "A diff may hold @notes.md"]).exits(0);
    assert!(!last_texts(&server).contains("NOTES"));
}

#[test]
fn the_main_agents_first_request_is_small_and_names_the_limits_and_the_folder() {
    let server = Server::start(|_| Reply::text("Seen."));
    let world = world(&server);
    world.write("apps/AGENTS.md", "APPS-RULE");
    world.write("apps/web/CLAUDE.md", "WEB-RULE");
    world.sh("git init -q");
    let mut command = world.command(crate::DEPUTE, &["run", "hello"]);
    command
        .current_dir(world.path("apps/web"))
        .output()
        .unwrap();
    let request = server.requests().pop().unwrap().text;
    assert_has!(
        request,
        "started in `apps/web`",
        "APPS-RULE",
        "WEB-RULE",
        "no network",
        "Don't commit"
    );
    assert!(request.len() < 7000, "{}", request.len());
}

#[test]
fn an_undo_that_was_refused_can_be_tried_again_and_goes_no_further_back() {
    let server = Server::start(model);
    let world = world(&server);
    let undo = || piped(&world, &["--resume", "last"], "/undo\n").stdout;
    let turns = "write a\nwrite b\nthanks\n";
    piped(&world, &["--yes"], turns);
    world.write("b", "mine");
    assert_has!(undo(), "Not reverted: b");
    world.write("b", "text\n");
    assert_eq!(undo(), "Reverted b\n");
    assert_eq!(undo(), "Reverted a\n");
}

#[test]
fn attachments_and_own_commands_count_from_where_the_user_started() {
    let server = Server::start(|_| Reply::text("Seen."));
    let world = world(&server);
    for (path, text) in [
        ("a", "OF-ROOT"),
        ("pkg/a", "OF-PACKAGE"),
        ("b", "ONLY-ROOT"),
        ("pkg/1\u{202f}PM", "SHOT"),
    ] {
        world.write(path, text);
    }
    world.sh("git init -q");
    let input = world.write("~/input", "!basename $PWD\n@a and @b:3 and @\"1 PM\"\n");
    let mut command = world.command(crate::DEPUTE, &["chat"]);
    command
        .current_dir(world.path("pkg"))
        .stdin(std::fs::File::open(input).unwrap())
        .output()
        .unwrap();
    let sent = last_texts(&server);
    assert_has!(sent, "OF-PACKAGE", "ONLY-ROOT", "SHOT", "$PWD\npkg\n");
    assert!(!sent.contains("OF-ROOT"));
}
