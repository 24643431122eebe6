//! A further task for a child that has finished.

use depute_testkit::{Reply, Request, Server, assert_has, wait_until};
use rustix::process::Signal;
use serde_json::json;

use crate::{Depute, world};

/// The id of the run's child of this number, from the first result.
fn id(request: &Request, number: usize) -> String {
    let first = request.results()[0].text.split("[id: ").nth(1).unwrap();
    format!("{}.{number}", first.split('.').next().unwrap())
}

fn follow_up(reply: Reply, id: &str) -> Reply {
    reply.and_call(
        "spawn_agent",
        json!({"agent": "general", "task": "And now?", "resume": id}),
    )
}

#[test]
fn a_child_goes_on_with_its_own_history_and_restrictions_and_no_other_id_is_taken() {
    let server = Server::start(|it| match (it.task(), it.turn()) {
        ("go", 0) => Reply::spawns("explore", ["child"]),
        ("go", 1) => [id(it, 1), id(it, 1), id(it, 9), "other.1".into()]
            .iter()
            .fold(Reply::default(), |reply, id| follow_up(reply, id)),
        ("child", 0) => Reply::call("read_file", json!({"path": "file"})).thinking(),
        ("child", 2) => Reply::call("write_file", json!({"path": "made", "content": ""})),
        ("child", 4) => Reply::text("Still the same."),
        _ => Reply::echo(),
    });
    let world = world(&server);
    world.write("file", "sample");
    let run = world.depute(&["run", "go", "--json"]).exits(0);
    let (report, child) = (run.json(), server.requests_for("child"));
    assert_eq!(
        (&child[2].system, &child[2].tools, &child[2].model),
        (&child[1].system, &child[1].tools, &child[1].model)
    );
    assert!(
        child[2].steps.starts_with(&child[1].steps)
            && child[2].user_texts()[..2] == ["child", "And now?"]
    );
    // The second call found the child running, and so became a message.
    assert_eq!(
        child.last().unwrap().user_texts(),
        ["child", "And now?", "And now?"]
    );
    assert_eq!(run.stderr.matches("] read_file").count(), 1);
    let results = Vec::from_iter(
        server
            .requests()
            .pop()
            .unwrap()
            .last_results()
            .into_iter()
            .map(|it| (it.is_error, it.text.clone())),
    );
    let expected = [
        (false, "`write_file` is not available"),
        (false, "still running"),
        (true, "has that id"),
        (true, "has that id"),
    ];
    assert!(
        results
            .iter()
            .zip(expected)
            .all(|(it, (is_error, text))| it.0 == is_error && it.1.contains(text)),
        "{results:?}"
    );
    assert_eq!(
        (
            report["children"].as_array().unwrap().len(),
            world.path("made").exists()
        ),
        (1, false)
    );
    assert_eq!(
        report["usage"],
        world.depute(&["runs", "last", "--json"]).json()["usage"]
    );

    let again = world
        .depute(&["resume", "last.1", "Once more", "--json"])
        .exits(0)
        .json();
    assert_eq!(again["id"], report["children"][0]["id"]);
    assert_eq!(
        server.requests().pop().unwrap().user_texts(),
        ["child", "And now?", "And now?", "Once more"]
    );
    assert_has!(
        world.depute(&["resume", "last.2", "More"]).exits(2).stderr,
        "has no child `2`"
    );
}

#[test]
fn a_follow_up_that_is_killed_goes_on_in_a_copy_with_its_earlier_work() {
    let bash = |command: &str| Reply::call("bash", json!({"command": command}));
    let is_first = std::sync::atomic::AtomicBool::new(true);
    let server = Server::start(move |it| match (it.task(), it.turn()) {
        ("go", 0) => Reply::spawns("general", ["child"]),
        ("go", 1) => follow_up(Reply::default(), &id(it, 1)),
        ("child", 0) => bash("echo one > a"),
        ("child", 2) if is_first.swap(false, std::sync::atomic::Ordering::SeqCst) => Reply::never(),
        ("child", 2) => bash("cp a b"),
        _ => Reply::echo(),
    });
    let world = world(&server);
    let run = world.start(&["run", "go", "--no-apply", "--yes"]);
    wait_until(|| server.requests_for("child").len() == 3);
    run.signal(Signal::KILL);
    assert_has!(
        world.depute(&["resume", "last", "--yes"]).exits(0).stdout,
        "the change to `a`, `b` was not applied"
    );
    let told = server
        .requests_for("child")
        .pop()
        .unwrap()
        .user_texts()
        .join("|");
    assert!(
        told.starts_with("child|") && told.ends_with("|And now?"),
        "{told}"
    );
    assert_eq!(
        told.matches("with your earlier change merged in").count(),
        1
    );
    world.depute(&["apply", "last"]).exits(0);
    assert_eq!(world.read("b"), "one\n");
}

#[test]
fn read_only_stays_once_a_resume_has_added_it() {
    let server = Server::start(|_| Reply::text("Done."));
    let world = world(&server);
    world.depute(&["run", "go"]).exits(0);
    world
        .depute(&["resume", "last", "more", "--read-only"])
        .exits(0);
    world.depute(&["resume", "last", "again"]).exits(0);
    let can_write = |it: &Request| it.tool_names().contains(&"write_file");
    let offers: Vec<_> = server.requests().iter().map(can_write).collect();
    assert_eq!(offers, [true, false, false]);
}

#[test]
fn a_follow_up_leaves_the_file_of_an_earlier_long_answer_alone() {
    let server = Server::start(|it| match (it.task(), it.turn()) {
        ("go", 0) => Reply::spawns("explore", ["child"]),
        ("go", 1) => follow_up(Reply::default(), &id(it, 1)),
        ("go", _) => Reply::text("Done."),
        (_, turn) => Reply::text(format!("answer-{turn} ").repeat(10_000)),
    });
    let world = world(&server);
    world.depute(&["run", "go"]).exits(0);
    let last = server.requests().pop().unwrap();
    assert_eq!(last.results().len(), 2);
    for (turn, result) in last.results().iter().enumerate() {
        let file = result.text.split(' ').find(|word| word.ends_with(".md"));
        assert!(
            world
                .read(file.unwrap())
                .starts_with(&format!("answer-{turn}"))
        );
    }
}
