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

fn spawn_isolated(world: &depute_testkit::World, check: &str) -> serde_json::Value {
    world
        .depute(&[
            "spawn",
            "general",
            "Fix",
            "--isolate",
            "--yes",
            "--verify",
            check,
            "--json",
        ])
        .json()
}

#[test]
fn a_report_that_the_verification_makes_is_no_part_of_the_change() {
    let server = Server::sequence(vec![
        write("broken"),
        Reply::text("Done."),
        write("good"),
        Reply::text("Fixed."),
    ]);
    let world = world(&server);
    let report = spawn_isolated(&world, &format!("echo $$ $RANDOM > report.xml; {CHECK}"));
    assert_eq!(report["changed_files"], json!(["file"]));
    assert_has!(report["warnings"], "report.xml");
}

#[test]
fn files_that_change_during_a_verification_are_checked_again() {
    let server = Server::sequence(vec![write("good"), Reply::text("Done.")]);
    let world = world(&server);
    let report = spawn_isolated(&world, &format!("{CHECK} && echo broken > file"));
    assert_eq!(report["status"], "failed");
    assert!(!world.path("file").exists());
}

#[test]
fn what_is_merged_is_what_a_passing_verification_began_with() {
    let server = Server::sequence(vec![write("a"), Reply::text("Done.")]);
    let world = world(&server);
    spawn_isolated(&world, "printf b >> file");
    assert_eq!(world.read("file"), "ab");
}

#[test]
fn a_shared_copy_is_kept_if_a_descendant_that_wrote_there_did_not_complete() {
    let server = Server::scripted([
        (
            "lead",
            vec![
                Reply::spawns("worker", ["write"]),
                Reply::text("The worker failed."),
            ],
        ),
        ("write", vec![write("broken"), Reply::text("Done.")]),
    ]);
    let world = world(&server);
    world.agent("lead", "tools: [Agent]");
    world.agent("worker", &format!("verify: '{CHECK}'"));
    let arguments = [
        "spawn",
        "lead",
        "lead",
        "--max-depth",
        "2",
        "--isolate",
        "--yes",
        "--json",
    ];
    let report = world.depute(&arguments).exits(1).json();
    assert_has!(report["isolation"]["reason"], "did not complete");
    assert!(!world.path("file").exists());
}

#[test]
fn an_agent_at_its_own_cap_gets_no_hint_to_resume() {
    let server = Server::sequence(vec![
        write("text").usage(1_000_000, 0, 10),
        Reply::text("Done."),
    ]);
    let world = world(&server);
    world.agent("thrifty", "max_cost: 0.01");
    let output = world.depute(&["spawn", "thrifty", "go"]).exits(1);
    assert_has!(output.stderr, "Raise it in the agent's file");
    assert!(!output.stderr.contains("depute resume"));
}

#[test]
fn a_change_whose_check_was_interrupted_is_checked_and_merged_by_a_resume() {
    let server = Server::sequence(vec![write("fixed"), Reply::text("Done.")]);
    let world = world(&server);
    // The check waits until the test has made this file, which a copy has only if it is made later.
    let check = "echo checking; until [ -e released ]; do sleep 0.05; done";
    let run = world.start(&["spawn", "general", "Fix", "--isolate", "--verify", check]);
    depute_testkit::wait_until(|| {
        let record = world.sh("cat ~/.local/state/depute/runs/*/*.jsonl 2>&- || true");
        record.contains("Done.")
    });
    run.signal(rustix::process::Signal::INT).exits(130);

    world.write("released", "");
    let report = world.depute(&["resume", "last", "--json"]).exits(0).json();
    assert_eq!(report["verification"]["passed"], true);
    assert_eq!(world.read("file"), "fixed");
}
