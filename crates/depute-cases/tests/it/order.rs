//! Runs of several agents replay in the order that they once had, although a replay waits for no model.

use std::sync::atomic::{AtomicBool, Ordering};

use depute_testkit::{Reply, Request, Server, assert_has};
use serde_json::json;

use crate::{case, failures_elsewhere, record, world};

/// A model on which `slow` writes a file only after `quick` has looked for it.
fn slow_and_quick() -> impl Fn(&Request) -> Reply {
    let has_looked = AtomicBool::new(false);
    move |request| {
        let in_background = |task| json!({"agent": "general", "task": task, "background": true});
        let has_written = request
            .results()
            .iter()
            .any(|result| result.text.starts_with("Wrote"));
        match (request.task(), request.turn()) {
            ("lead", 0) => Reply::call("spawn_agent", in_background("slow"))
                .and_call("spawn_agent", in_background("quick")),
            ("lead", _) => Reply::text("Both have ended."),
            ("slow", _) if has_written => Reply::echo(),
            ("slow", _) if has_looked.load(Ordering::SeqCst) => {
                Reply::call("write_file", json!({"path": "late", "content": "x"}))
            }
            ("slow", turn) => {
                Reply::call("glob", json!({"pattern": format!("absent-{turn}")})).after_ms(500)
            }
            (_, 0) => Reply::call("bash", json!({"command": "sleep 0.2"})),
            (_, 1) => Reply::call("glob", json!({"pattern": "*"})),
            _ => {
                has_looked.store(true, Ordering::SeqCst);
                Reply::echo()
            }
        }
    }
}

#[tokio::test]
async fn background_children_take_their_steps_as_recorded() {
    let server = Server::start(slow_and_quick());
    let world = world(&server);
    case(&world, "race", "main", &["changed_files: [late]"], "lead");
    record(&world).await;
    assert!(
        !world
            .read(".bricks/tests/race.recording.json")
            .contains("varies")
    );
    for _ in 0..3 {
        assert_eq!(failures_elsewhere(&world).await, [""; 0]);
    }
}

#[tokio::test]
async fn a_workflow_replays_with_its_commands_and_is_stale_once_its_script_changes() {
    let server = Server::start(slow_and_quick());
    let world = world(&server);
    let script = r#"export const meta = { name: "race", description: "Races." };
        const answers = await parallel(args.map((task) => () => agent(task)));
        return { seen: answers[1], listed: (await bash("ls")).output };"#;
    world.write(".bricks/workflows/race.js", script);
    let checks = "expect:\n  - contains: late\n  - spawns: general";
    world.write(
        ".bricks/tests/race.md",
        format!("---\nworkflow: race\n{checks}\n---\n[\"slow\", \"quick\"]"),
    );
    record(&world).await;
    assert!(
        !world
            .read(".bricks/tests/race.recording.json")
            .contains("varies")
    );
    assert_eq!(failures_elsewhere(&world).await, [""; 0]);

    world.write(
        ".bricks/workflows/race.js",
        script.replace("Races.", "Runs."),
    );
    assert_has!(
        failures_elsewhere(&world).await.concat(),
        "race stale",
        "race.js"
    );
}

#[tokio::test]
async fn a_verification_and_a_hook_send_the_agent_back_as_they_did() {
    let server = Server::start(|request| {
        let make = |path| Reply::call("write_file", json!({"path": path, "content": "x"}));
        match (request.task(), request.turn()) {
            ("lead", 0) => Reply::call("spawn_agent", json!({"agent": "hooked", "task": "work"})),
            ("work", 1 | 3) if request.user_texts().last().unwrap().contains("hook wants") => {
                make("for-hook")
            }
            ("work", 1 | 3) => make("for-verify"),
            _ => Reply::text("The work is done."),
        }
    });
    let world = world(&server);
    world.agent(
        "hooked",
        "verify: sh verify.sh\nhooks:\n  Stop:\n    - hooks:\n        - {type: command, command: sh hook.sh}",
    );
    let hook = "test -f for-hook || { echo the hook wants a file >&2; exit 2; }";
    let verification = "test -f for-verify || { echo a file is missing; exit 1; }";
    world.write("hook.sh", hook);
    world.write("verify.sh", verification);
    case(
        &world,
        "back",
        "main",
        &["changed_files: [for-hook, for-verify]"],
        "lead",
    );
    record(&world).await;
    assert_eq!(failures_elsewhere(&world).await, [""; 0]);

    world.write("hook.sh", hook.replace("a file", "two files"));
    assert_has!(
        failures_elsewhere(&world).await.concat(),
        "back stale",
        "two files"
    );
    world.write("hook.sh", hook);
    world.write("verify.sh", verification.replace("a file", "something"));
    assert_has!(
        failures_elsewhere(&world).await.concat(),
        "back stale",
        "something is missing"
    );
}
