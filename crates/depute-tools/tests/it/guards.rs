//! The folders that steer agents and git.

use std::{fs, time::SystemTime};

use depute_testkit::{World, assert_has};
use serde_json::json;

use crate::Bench;

/// Hard links, since they are much quicker to make than files.
fn fill(bench: &Bench, folder: &str, files: usize) {
    for batch in 0..files.div_ceil(1000) {
        let first = bench.world.write(&format!("{folder}/{batch}/0"), "");
        (1..1000.min(files - batch * 1000)).for_each(|name| {
            fs::hard_link(&first, first.with_file_name(name.to_string())).unwrap()
        });
    }
}

fn also_guarding(folder: &str) -> Bench {
    let world = World::new();
    let folder = world.path(folder);
    Bench::with(world, |workspace| workspace.guard([folder]))
}

fn asks(bench: &Bench, path: &str) -> Option<String> {
    bench
        .tool("write_file")
        .needs_approval(&json!({"path": path, "content": ""}), &bench.context)
}

#[tokio::test]
async fn many_files_hide_no_guarded_place_and_no_change() {
    let bench = also_guarding("skills");
    fill(&bench, "skills/big", 50_100);
    bench.world.link("skills/big/7/link", "../../../docs/early");
    assert_eq!(
        ["agents/a.md", "docs/early", "docs/late"].map(|path| asks(&bench, path).is_some()),
        [true, true, false]
    );
    bench
        .ok("write_file", json!({"path": "plain", "content": ""}))
        .await;

    bench
        .ok("bash", json!({"command": "cat skills/big/3/3"}))
        .await;
    assert_eq!(bench.context.take_warnings(), [""; 0]);
    let command = "ln -s ../../../docs/late skills/big/9/link; mkdir agents; touch agents/a.md";
    bench.ok("bash", json!({"command": command})).await;
    assert_has!(
        bench.context.take_warnings().join("\n"),
        "agents/a.md changed"
    );
    assert!(asks(&bench, "docs/late").is_some());

    bench
        .ok("bash", json!({"command": "echo more > skills/big/new"}))
        .await;
    bench.context.take_warnings();
    bench
        .ok("bash", json!({"command": "echo more >> skills/big/new"}))
        .await;
    assert_has!(bench.context.take_warnings()[0], "skills/big/new changed");
}

#[tokio::test]
async fn a_check_that_cannot_be_finished_refuses() {
    let mut bench = Bench::new();
    // Nobody can list a folder whose path is this long, not even root.
    let bury = format!(
        "mkdir agents; cd agents; for _ in $(seq 30); do mkdir {0}; cd {0}; done",
        "d".repeat(200)
    );
    bench.ok("bash", json!({"command": bury})).await;
    assert_has!(
        bench.context.take_warnings()[0],
        "may have changed",
        "can't be checked"
    );

    assert_has!(asks(&bench, "plain").unwrap(), "can't be checked");
    assert_has!(
        bench
            .tool("bash")
            .needs_approval(&json!({}), &bench.context)
            .unwrap(),
        "can't be checked"
    );
    assert_has!(
        bench
            .error("write_file", json!({"path": "plain", "content": ""}))
            .await,
        "can't be checked"
    );
    assert_has!(
        bench.error("bash", json!({"command": "touch plain"})).await,
        "not run",
        "can't be checked"
    );
    assert!(!bench.world.path("plain").exists());
    bench.context.approved = true;
    bench.ok("bash", json!({"command": "rm -r agents"})).await;
    assert_eq!(asks(&bench, "plain"), None);
}

#[tokio::test]
async fn a_flood_of_changes_hides_no_hook_and_no_agent() {
    let bench = Bench::new();
    let flood = "mkdir -p agents .git/hooks; touch .git/hooks/{z{1..30},pre-commit} agents/a.md";
    bench.ok("bash", json!({"command": flood})).await;
    assert_has!(
        bench.context.take_warnings().join("\n"),
        "pre-commit changed",
        "a.md changed",
        "11 more files changed in"
    );
}

#[tokio::test]
async fn every_way_to_plant_a_hook_an_agent_or_a_skill_is_warned_of() {
    let bench = also_guarding("skills");
    ["skills/big", "agents/many"]
        .into_iter()
        .for_each(|folder| fill(&bench, folder, 600));
    bench
        .world
        .write(".git/config", "[core]\n\thooksPath = .husky\n");
    bench.world.write(".git/modules/lib/sub/HEAD", "");
    for path in [
        "skills/big/SKILL.md",
        "agents/a.md",
        ".husky/pre-push",
        ".git/commondir",
        ".git/modules/lib/sub/hooks/x",
    ] {
        bench.world.write(path, "");
        bench
            .ok(
                "bash",
                json!({"command": format!("ln {path} second; echo more >> second; rm second")}),
            )
            .await;
        assert_has!(
            bench.context.take_warnings().concat(),
            format!("{path} changed")
        );
    }
}

#[tokio::test]
async fn a_command_that_is_stopped_or_never_seen_to_end_is_still_checked() {
    let (bench, started) = (Bench::new(), SystemTime::now());
    let command = bench.error(
        "bash",
        json!({"command": "mkdir -p .git/hooks; touch .git/hooks/pre-commit; sleep 600"}),
    );
    let stop = async {
        while !bench.world.path(".git/hooks/pre-commit").exists() {
            tokio::task::yield_now().await;
        }
        bench.context.cancel.cancel();
    };
    assert_has!(tokio::join!(command, stop).0, "the agent was stopped");
    assert_has!(bench.context.take_warnings()[0], "pre-commit changed");

    bench.tool("bash").recover(started, &bench.context);
    assert_has!(bench.context.take_warnings()[0], "pre-commit changed");
    bench.tool("bash").recover(
        SystemTime::now() + std::time::Duration::from_secs(1),
        &bench.context,
    );
    assert_eq!(bench.context.take_warnings(), [""; 0]);
}
