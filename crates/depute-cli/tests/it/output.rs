//! Readers that are slow, have stopped or have no room.

use std::io::Read;

use depute_testkit::{Reply, Server, World, wait_until};
use rustix::process::{Pid, Signal, kill_process};

use crate::{DEPUTE, Depute, Running, world};

const ROW: &str = "{\"agent\": \"explore\", \"task\": \"go\"}\n";

/// Each answer is longer than a pipe holds.
fn verbose() -> (Server, World) {
    let server = Server::sequence(vec![Reply::text("word ".repeat(40_000))]);
    let world = world(&server);
    world.write("rows", ROW.repeat(3));
    (server, world)
}

fn has_recorded_an_answer(world: &World) -> bool {
    world
        .depute(&["runs", "--json"])
        .stdout
        .contains("\"completed\"")
}

#[test]
fn a_signal_ends_a_command_whose_reader_has_stopped() {
    for line in [
        "run go",
        "run go --json",
        "run go --events",
        "batch rows",
        "batch rows --events",
    ] {
        let (_server, world) = verbose();
        let (_unread, pipe) = std::io::pipe().unwrap();
        let mut command = world.command(DEPUTE, &Vec::from_iter(line.split(' ')));
        let mut run = Running(Some(
            command
                .stdout(pipe.try_clone().unwrap())
                .stderr(pipe)
                .spawn()
                .unwrap(),
        ));
        wait_until(|| has_recorded_an_answer(&world));
        kill_process(Pid::from_child(run.child()), Signal::TERM).unwrap();
        wait_until(|| run.child().try_wait().unwrap().is_some());
        assert_eq!(run.child().wait().unwrap().code(), Some(130), "{line}");
    }
}

#[test]
fn a_reader_that_is_late_holds_up_no_agent_and_loses_no_event() {
    let (_server, world) = verbose();
    let run = world.start(&["run", "go", "--events"]);
    wait_until(|| has_recorded_an_answer(&world));
    let events = run.wait().exits(0).json_lines();
    let kinds = Vec::from_iter(events.iter().map(|event| event["type"].as_str().unwrap()));
    assert_eq!(
        kinds,
        ["started", "request", "text", "text", "usage", "finished"]
    );
}

#[test]
fn a_row_that_was_recorded_and_not_printed_is_printed_by_the_resume() {
    let (server, world) = verbose();
    let mut batch = world.start(&["batch", "rows", "--max-parallel", "1"]);
    batch
        .child()
        .stdout
        .as_mut()
        .unwrap()
        .read_exact(&mut [0])
        .unwrap();
    batch.child().kill().unwrap();
    batch.child().wait().unwrap();
    let rows = world
        .depute(&["batch", "--resume", "last", "--max-parallel", "1"])
        .exits(0)
        .json_lines();
    assert_eq!(
        (
            Vec::from_iter(rows.iter().map(|row| row["line"].as_u64().unwrap())),
            server.requests().len()
        ),
        (vec![1, 2, 3], 3)
    );
    assert_eq!(rows[0]["answer"], rows[1]["answer"]);
}

#[cfg(target_os = "linux")]
#[test]
fn every_command_says_so_when_its_output_has_no_room() {
    use std::{io::Write, process::Stdio};

    use depute_testkit::{Output, assert_has};

    let (_server, world) = verbose();
    let lines = "run go, run go --events, spawn explore go --json, resume last, runs, runs last, undo last, batch rows, \
        batch --resume last, batch rows --events, explain explore, list, list --watch, check, new a, rm a, models, config, \
        logout openai, completions bash, panel --no-open, mcp, --help, --version";
    for line in lines.split(", ") {
        let mut command = world.command(DEPUTE, &Vec::from_iter(line.split(' ')));
        let full = std::fs::File::options()
            .write(true)
            .open("/dev/full")
            .unwrap();
        let mut run = Running(Some(
            command.stdin(Stdio::piped()).stdout(full).spawn().unwrap(),
        ));
        let _ = run.child().stdin.as_mut().unwrap().write_all(b"not JSON\n");
        let _input = run.child().stdin.take();
        let Output { code, stderr, .. } = run.wait();
        assert_eq!((line, code), (line, 1), "{stderr}");
        assert_has!(stderr, "standard output can't be written: No space left");
    }
}
