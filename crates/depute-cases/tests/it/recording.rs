//! What a recording holds, and when it is made.

use depute_cases::{CaseStatus, Mode};
use depute_testkit::{Server, World, assert_has};
use serde_json::json;

use crate::{
    bash, case, failures, failures_elsewhere, model, moved, obedient, record, recorded_world, run,
    world, world_with_three_cases,
};

#[tokio::test]
async fn a_case_without_a_recording_is_not_replayed() {
    let server = Server::start(model);
    let results = run(&world_with_three_cases(&server), Mode::Replay, |_| {}).await;
    assert!(
        results
            .cases
            .iter()
            .all(|case| case.status == CaseStatus::Unrecorded)
    );
}

#[tokio::test]
async fn a_recording_holds_no_path_key_or_signature() {
    let server = Server::start(model);
    let world = recorded_world(&server).await;
    let recording = world.read(".bricks/tests/team.recording.json");
    for text in [world.root.as_str(), World::KEY, "/tmp", "sig"] {
        assert!(!recording.contains(text), "{recording}");
    }
}

#[tokio::test]
async fn a_fresh_recording_is_not_made_again() {
    let server = Server::start(model);
    let world = recorded_world(&server).await;
    let sent = server.requests().len();
    assert!(run(&world, Mode::Record, |_| {}).await.passed);
    assert_eq!(server.requests().len(), sent);
}

#[tokio::test]
async fn cases_that_pass_leave_no_change_and_no_record() {
    let server = Server::start(model);
    let world = recorded_world(&server).await;
    assert!(run(&world, Mode::Record, |_| {}).await.passed);
    assert_eq!(world.read("notes"), "Heron\n");
    assert_eq!(
        world
            .path("~/.local/state/depute/runs")
            .read_dir()
            .unwrap()
            .count(),
        0
    );
}

#[tokio::test]
async fn a_replay_holds_no_key_needs_no_provider_and_fails_if_a_call_stops_working() {
    let server = Server::start(model);
    let world = world(&server).with_env("LABKEY", "decoy-of-the-lab");
    world.settings(&format!(
        "[providers.lab]\nbase_url = '{}'\napi_key_env = 'LABKEY'",
        server.url()
    ));
    world.agent("two", "model: lab/big");
    world.write(
        "notes",
        format!("Heron decoy-of-the-lab sk-{}\n", "x".repeat(30)),
    );
    world.write("CLAUDE.md", "See @more.md");
    world.write("more.md", "More.");
    case(&world, "team", "main", &["spawns: two"], "both");
    case(&world, "edit", "one", &["calls: edit_file"], "edit");
    assert!(run(&world, Mode::Record, |_| {}).await.passed);
    let recording = world.read(".bricks/tests/team.recording.json");
    assert!(
        recording.contains("Heron [hidden: PROVIDER_KEY] {{depute:key ")
            && !recording.contains("decoy")
            && !recording.contains("xxxx")
            && recording.contains("file more.md"),
        "{recording}"
    );
    let found = failures(
        &run(&moved(&world), Mode::Replay, |options| {
            options.read_only = true
        })
        .await,
    );
    assert!(
        found.len() == 1
            && found[0].starts_with("edit failed: `edit_file notes` is not as it was recorded"),
        "{found:?}"
    );
}

#[tokio::test]
async fn a_recording_of_format_1_replays() {
    let world = World::new();
    world.restore_fixture("format-3/recording", ".");
    let results = run(&world, Mode::Replay, |_| {}).await;
    assert_eq!(
        Vec::from_iter(results.cases.iter().map(|case| case.status)),
        [CaseStatus::Passed]
    );
}

#[tokio::test]
async fn a_word_that_only_looks_like_a_key_is_hidden_and_still_replays() {
    let server = Server::start(obedient);
    let world = world(&server);
    let class = "sk-circleBounceDelaySlow2";
    world.write("style.css", format!(".{class} {{ top: 0 }}\n"));
    let edit = json!({"path": "style.css", "old_string": format!(".{class} {{ top: 0"), "new_string": format!(".{class} {{ top: 1px")});
    let task = json!([["edit_file", edit]]).to_string();
    let check = format!("command: grep '{class} . top. 1px' style.css");
    case(&world, "css", "general", &[&check], &task);
    record(&world).await;

    assert!(
        !world
            .read(".bricks/tests/css.recording.json")
            .contains(class)
    );
    assert_eq!(failures_elsewhere(&world).await, [""; 0]);
}

#[tokio::test]
async fn output_that_varies_by_itself_is_marked_and_only_its_exit_code_counts() {
    let server = Server::start(obedient);
    let world = world(&server);
    world.write("check.sh", "od -An -N12 -tx1 /dev/urandom\n");
    case(
        &world,
        "dice",
        "general",
        &["calls: bash"],
        &bash("sh check.sh"),
    );
    case(
        &world,
        "steady",
        "general",
        &["calls: bash"],
        &bash("cat notes"),
    );
    record(&world).await;
    assert_has!(
        world.read(".bricks/tests/dice.recording.json"),
        "\"varies\": true"
    );
    assert!(
        !world
            .read(".bricks/tests/steady.recording.json")
            .contains("varies")
    );
    assert_eq!(failures_elsewhere(&world).await, [""; 0]);

    world.write("check.sh", "exit 3\n");
    assert_has!(
        failures_elsewhere(&world).await.concat(),
        "dice stale",
        "exit code 3"
    );
}
