//! `--verify` and nesting, with real commands in real private copies.

use depute_testkit::{Reply, Server, assert_has};
use serde_json::json;

use crate::{COMMIT, Depute, world};

const CHECK: &str = "! grep broken file";

fn write(content: &str) -> Reply {
    Reply::call("write_file", json!({"path": "file", "content": content}))
}

#[test]
fn a_change_that_keeps_failing_is_kept_and_not_merged() {
    let server = Server::sequence(vec![write("broken"), Reply::text("I could not finish.")]);
    let world = world(&server);
    let report = world
        .depute(&[
            "spawn",
            "general",
            "Fix",
            "--isolate",
            "--verify",
            CHECK,
            "--json",
        ])
        .exits(1)
        .json();
    assert_eq!(report["status"], "failed");
    assert_eq!(
        report["verification"],
        json!({"command": CHECK, "passed": false, "attempts": 3})
    );
    assert_eq!(report["isolation"]["state"], "kept");
    assert!(!world.path("file").exists());
}

#[test]
fn an_isolated_child_is_verified_in_its_copy_only_if_it_changed_something() {
    let server = Server::scripted([
        (
            "go",
            vec![Reply::spawns("general", ["fix", "idle"]), Reply::echo()],
        ),
        (
            "fix",
            vec![
                write("broken"),
                Reply::text("Done."),
                write("good"),
                Reply::text("Fixed."),
            ],
        ),
        ("idle", vec![Reply::text("Nothing to do.")]),
    ]);
    let world = world(&server);
    let report = world
        .depute(&["run", "go", "--isolate", "--verify", CHECK, "--json"])
        .exits(0)
        .json();
    assert_eq!(report["children"][0]["verification"]["attempts"], 2);
    assert_eq!(report["children"][1].get("verification"), None);
    assert_eq!(report["verification"]["attempts"], 1);
    assert_eq!(world.read("file"), "good");
}

#[test]
fn descendants_work_in_their_ancestors_copy_which_is_merged_once() {
    let server = Server::scripted([
        (
            "lead",
            vec![
                Reply::spawns("general", ["write"]),
                Reply::spawns("explore", ["read"]),
                Reply::echo(),
            ],
        ),
        (
            "write",
            vec![write("by the grandchild"), Reply::text("Done.")],
        ),
        (
            "read",
            vec![
                Reply::call("read_file", json!({"path": "file"})),
                Reply::echo(),
            ],
        ),
    ]);
    let world = world(&server);
    world.agent("lead", "tools: [Agent]\nisolation: worktree");
    world.sh(COMMIT);
    let report = world
        .depute(&[
            "spawn",
            "lead",
            "lead",
            "--max-depth",
            "2",
            "--no-apply",
            "--json",
        ])
        .exits(0)
        .json();
    assert_has!(report["answer"].as_str().unwrap(), "by the grandchild");
    assert!(!world.path("file").exists());
    world.depute(&["apply", "last"]).exits(0);
    assert_eq!(world.read("file"), "by the grandchild");
}

#[test]
fn unmet_names_the_setting_that_lets_an_agent_delegate() {
    let world = depute_testkit::World::new();
    world.agent("lead", "tools: [Read, Task]");
    let unmet = || {
        let agents = world.depute(&["list", "--json"]).json();
        let mut agents = agents.as_array().unwrap().iter();
        agents.find(|agent| agent["name"] == "lead").unwrap()["unmet"].to_string()
    };
    assert_has!(unmet(), "max_depth");
    world.settings("[limits]\nmax_depth = 2");
    assert_eq!(unmet(), "[]");
}
