//! The checks of control files hold for very many files, and for folders that can't be listed. Nothing is put
//! back here, so each change is a warning.

use std::{
    fs,
    time::{Duration, SystemTime},
};

use depute_testkit::{World, assert_has};
use serde_json::json;

use crate::Bench;

const FILES_PER_FOLDER: usize = 1000;

/// Makes so many files in numbered subfolders. They are hard links, which are much quicker to make.
fn fill(bench: &Bench, folder: &str, files: usize) {
    for subfolder in 0..files.div_ceil(FILES_PER_FOLDER) {
        let first = bench.world.write(&format!("{folder}/{subfolder}/0"), "");
        for name in 1..FILES_PER_FOLDER.min(files - subfolder * FILES_PER_FOLDER) {
            fs::hard_link(&first, first.with_file_name(name.to_string())).unwrap();
        }
    }
}

/// A project whose guarded folder `skills` has so many files.
fn with_skills(files: usize) -> Bench {
    let world = World::new();
    let folder = world.path("skills");
    let bench = Bench::with(world, |workspace| workspace.guard([folder]));
    fill(&bench, "skills/big", files);
    bench
}

fn objection_to_write(bench: &Bench, path: &str) -> Option<String> {
    let arguments = json!({"path": path, "content": ""});
    bench
        .tool("write_file")
        .needs_approval(&arguments, &bench.context)
}

/// Runs a command, and gives its warnings.
async fn warnings_of(bench: &Bench, command: &str) -> Vec<String> {
    bench.ok("bash", json!({"command": command})).await;
    bench.context.take_warnings()
}

#[tokio::test]
async fn many_files_hide_no_guarded_place_from_a_file_tool() {
    let bench = with_skills(50_100);
    bench.world.link("skills/big/7/link", "../../../docs/early");
    assert!(objection_to_write(&bench, "agents/a.md").is_some());
    assert!(objection_to_write(&bench, "docs/early").is_some());
    assert_eq!(objection_to_write(&bench, "docs/late"), None);
    bench
        .ok("write_file", json!({"path": "plain", "content": ""}))
        .await;

    warnings_of(&bench, "ln -s ../../../docs/late skills/big/9/link").await;
    assert!(objection_to_write(&bench, "docs/late").is_some());
}

#[tokio::test]
async fn many_files_hide_no_change_by_a_command() {
    let bench = with_skills(50_100);
    assert_eq!(warnings_of(&bench, "cat skills/big/3/3").await, [""; 0]);
    let command = "ln -s ../../../docs/late skills/big/9/link; mkdir agents; touch agents/a.md";
    assert_has!(
        warnings_of(&bench, command).await.join("\n"),
        "agents/a.md changed"
    );

    warnings_of(&bench, "echo more > skills/big/new").await;
    let warnings = warnings_of(&bench, "echo more >> skills/big/new").await;
    assert_has!(warnings[0], "skills/big/new changed");
}

/// Has a command make a folder of agents that can't be checked, and gives its warnings.
async fn make_unlistable_folder(bench: &Bench) -> Vec<String> {
    // Nobody can list a folder whose path is this long, not even root.
    let name = "d".repeat(200);
    let command =
        format!("mkdir agents; cd agents; for _ in $(seq 30); do mkdir {name}; cd {name}; done");
    warnings_of(bench, &command).await
}

#[tokio::test]
async fn a_check_that_cannot_be_finished_after_a_command_is_warned_of() {
    let warnings = make_unlistable_folder(&Bench::new()).await;
    assert_has!(warnings[0], "may have changed", "can't be checked");
}

#[tokio::test]
async fn a_check_that_cannot_be_finished_refuses_a_write() {
    let bench = Bench::new();
    make_unlistable_folder(&bench).await;
    assert_has!(
        objection_to_write(&bench, "plain").unwrap(),
        "can't be checked"
    );
    let refusal = bench
        .error("write_file", json!({"path": "plain", "content": ""}))
        .await;
    assert_has!(refusal, "can't be checked");
    assert!(!bench.world.path("plain").exists());
}

#[tokio::test]
async fn a_check_that_cannot_be_finished_refuses_a_command() {
    let bench = Bench::new();
    make_unlistable_folder(&bench).await;
    let objection = bench
        .tool("bash")
        .needs_approval(&json!({}), &bench.context);
    assert_has!(objection.unwrap(), "can't be checked");
    let refusal = bench.error("bash", json!({"command": "touch plain"})).await;
    assert_has!(refusal, "not run", "can't be checked");
    assert!(!bench.world.path("plain").exists());
}

#[tokio::test]
async fn an_approved_command_can_remove_what_cannot_be_checked() {
    let mut bench = Bench::new();
    make_unlistable_folder(&bench).await;
    bench.context.approved = true;
    warnings_of(&bench, "rm -r agents").await;
    assert_eq!(objection_to_write(&bench, "plain"), None);
}

#[tokio::test]
async fn a_flood_of_changes_hides_no_hook_and_no_agent() {
    let flood = "mkdir -p agents .git/hooks; touch .git/hooks/{z{1..30},pre-commit} agents/a.md";
    assert_has!(
        warnings_of(&Bench::new(), flood).await.join("\n"),
        "pre-commit changed",
        "a.md changed",
        "11 more files changed in"
    );
}

#[tokio::test]
async fn a_write_through_a_hard_link_to_a_hook_an_agent_or_a_skill_is_warned_of() {
    let bench = with_skills(600);
    fill(&bench, "agents/many", 600);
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
        let command = format!("ln {path} second; echo more >> second; rm second");
        assert_has!(
            warnings_of(&bench, &command).await.concat(),
            format!("{path} changed")
        );
    }
}

#[tokio::test]
async fn a_command_that_is_stopped_is_still_checked() {
    let bench = Bench::new();
    let command = "mkdir -p .git/hooks; touch .git/hooks/pre-commit; sleep 600";
    let run = bench.error("bash", json!({"command": command}));
    let stop = async {
        while !bench.world.path(".git/hooks/pre-commit").exists() {
            tokio::task::yield_now().await;
        }
        bench.context.cancel.cancel();
    };
    let (error, ()) = tokio::join!(run, stop);
    assert_has!(error, "the agent was stopped");
    assert_has!(bench.context.take_warnings()[0], "pre-commit changed");
}

#[test]
fn after_a_command_that_was_never_seen_to_end_the_changes_since_its_start_are_warned_of() {
    let bench = Bench::new();
    let before_the_change = SystemTime::now();
    bench.world.write(".git/hooks/pre-commit", "");
    let after_the_change = SystemTime::now() + Duration::from_secs(1);

    bench
        .tool("bash")
        .recover(before_the_change, &bench.context);
    assert_has!(bench.context.take_warnings()[0], "pre-commit changed");
    bench.tool("bash").recover(after_the_change, &bench.context);
    assert_eq!(bench.context.take_warnings(), [""; 0]);
}
