//! Each limit and guard reaches the run. What it then does is tested in the runtime.

use depute_testkit::{Reply, Server, assert_has};
use serde_json::json;

use crate::{Depute, world};

#[test]
fn each_flag_binds_the_run() {
    let server = Server::start(|request| match (request.task(), request.turn()) {
        ("go" | "share", 0) => {
            let task = if request.task() == "go" {
                "child"
            } else {
                "command"
            };
            Reply::spawns("general", [task; 2]).usage(10, 0, 10)
        }
        ("child", _) => Reply::text("Paid for.").after_ms(20).usage(100, 0, 100),
        ("command", 0) => Reply::call(
            "bash",
            json!({"command": "mkdir alone && sleep 0.05 && rmdir alone"}),
        )
        .once_live(2),
        ("look", turn) => Reply::call("glob", json!({"pattern": turn.to_string()})),
        ("write", 0) => Reply::call("write_file", json!({"path": "file", "content": ""})),
        ("hang", _) => Reply::never(),
        _ => Reply::echo(),
    });
    let world = world(&server);
    world.write("schema.json", "\u{feff}{\"required\": [\"count\"]}\r\n");
    let cases = [
        ("run go --max-parallel 1", 0, "queued behind --max-parallel"),
        ("run go --max-spawns 1", 0, "all of its 1 spawns"),
        ("run go --max-tokens 300", 1, "## general #2\n\nPaid for."),
        (
            "resume last --max-tokens 9000",
            0,
            "Paid for.\n\n[status: completed]",
        ),
        ("run look --max-cost 0.0001", 1, "higher --max-cost"),
        (
            "run share --yes --max-commands 1",
            0,
            "[No output.]\n\n[status: completed]\n[Made 1 call]\n[No output.]",
        ),
        ("spawn general look --max-turns 2", 1, "all of its 2 turns"),
        ("spawn general hang --timeout 0.1", 1, "after 0.1 s"),
        ("run write --read-only", 0, "not available"),
        (
            "run child --output-schema schema.json",
            1,
            "doesn't fit the schema",
        ),
    ];
    for (line, code, expected) in cases {
        let output = world.depute(&Vec::from_iter(line.split(' '))).exits(code);
        let answer = String::from_iter(
            output
                .stdout
                .split_inclusive('\n')
                .filter(|line| !line.starts_with("[id: ")),
        );
        assert_has!(answer + &output.stderr, expected);
    }
}
