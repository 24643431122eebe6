use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::SeqCst},
};

use depute_testkit::{Reply, Server, assert_has, wait_until};
use rustix::process::Signal;
use serde_json::json;

use crate::{Depute, world};

#[test]
fn each_row_is_a_line_and_its_failure_or_disobedience_spoils_nothing_else() {
    let write = Reply::call("write_file", json!({"path": "file", "content": ""}));
    let server = Server::scripted([
        ("write", vec![write, Reply::echo()]),
        ("fail", vec![Reply::http(400, "no")]),
    ]);
    let world = world(&server);
    world.write("rows", "\u{feff}{\"agent\":\"explore\",\"task\":\"write\",\"id\":7}\r\n\r\n{\"agent\":\"explore\",\"task\":\"fail\"}");
    let output = world
        .depute(&[
            "batch",
            "rows",
            "--yes",
            "--max-spawns",
            "0",
            "--max-parallel",
            "1",
        ])
        .exits(1);
    let rows = output.json_lines();
    let seen = Vec::from_iter(
        rows.iter()
            .map(|row| json!([row["line"], row["row_id"], row["status"]])),
    );
    assert_eq!(
        seen,
        [json!([1, 7, "completed"]), json!([3, null, "failed"])]
    );
    assert!(
        rows[0]["answer"].to_string().contains("not available") && !world.path("file").exists()
    );
    assert_eq!(
        rows[0]["id"],
        format!("{}.1", output.stderr.lines().next().unwrap())
    );
    assert_has!(output.stderr, "2 rows: 1 completed, 1 failed", "$0.0");
}

#[test]
fn a_killed_batch_goes_on_without_paying_for_finished_rows() {
    let hangs = Arc::new(AtomicBool::new(true));
    let hanging = hangs.clone();
    let server = Server::start(move |it| {
        if it.task() == "3" && hanging.load(SeqCst) {
            Reply::never()
        } else {
            Reply::text("ok")
        }
    });
    let world = world(&server);
    world.write(
        "rows",
        String::from_iter(
            (1..=5).map(|task| format!("{{\"agent\":\"explore\",\"task\":\"{task}\"}}\n")),
        ),
    );
    let batch = world.start(&["batch", "rows", "--max-parallel", "1"]);
    wait_until(|| server.requests().len() == 3);
    let killed = batch.signal(Signal::KILL);
    let id = killed.stderr.lines().next().unwrap();
    hangs.store(false, SeqCst);
    assert_has!(
        world.depute(&["resume", id]).exits(2).stderr,
        "batch --resume"
    );
    let resumed = world
        .depute(&["batch", "--resume", id, "--max-parallel", "1"])
        .exits(0);
    let lines = killed
        .json_lines()
        .into_iter()
        .chain(resumed.json_lines())
        .map(|row| row["line"].clone());
    assert_eq!(
        (Vec::from_iter(lines), server.requests().len()),
        ([1, 2, 3, 4, 5].map(Into::into).into(), 6)
    );
    assert_eq!(world.depute(&["batch", "--resume", id]).exits(0).stdout, "");
}
