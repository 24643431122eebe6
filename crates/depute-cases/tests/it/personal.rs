//! A case sees nothing of the home folder that it runs under.

use depute_cases::Mode;
use depute_testkit::{Server, assert_has};
use serde_json::json;

use crate::{bash, case, failures, failures_elsewhere, obedient, record, run, world};

#[tokio::test]
async fn personal_instructions_hooks_and_agents_reach_no_case() {
    let server = Server::start(obedient);
    let world = world(&server);
    world.write("~/.claude/CLAUDE.md", "Personal instructions.");
    world.write("CLAUDE.local.md", "Personal notes.");
    world.write("src/CLAUDE.local.md", "Personal notes on a folder.");
    world.write("src/notes", "Heron\n");
    world.global_agent("mine", "description: Personal agent.");
    let hook =
        json!([{"hooks": [{"type": "command", "command": "echo Personal hook >&2; exit 2"}]}]);
    world.write(
        "~/.claude/settings.json",
        json!({"hooks": {"PreToolUse": hook}}).to_string(),
    );
    let task = json!([["read_file", {"path": "src/notes"}]]).to_string();
    case(&world, "reads", "main", &["contains: Heron"], &task);
    record(&world).await;

    assert!(
        server
            .requests()
            .iter()
            .all(|request| !request.text.contains("Personal"))
    );
    assert_eq!(failures_elsewhere(&world).await, [""; 0]);
}

#[tokio::test]
async fn personal_approvals_do_not_count_and_personal_denials_do() {
    let server = Server::start(obedient);
    let world = world(&server);
    world.settings(
        "auto_approve = true\n[permissions]\nallow = ['bash(touch *)']\ndeny = ['read(notes)']",
    );
    world.write(
        "~/.claude/settings.json",
        json!({"permissions": {"allow": ["Bash"]}}).to_string(),
    );
    let task = json!([["read_file", {"path": "notes"}]]).to_string();
    case(&world, "reads", "general", &["contains: Heron"], &task);
    case(
        &world,
        "touches",
        "general",
        &["changed_files: [made]"],
        &bash("touch made"),
    );

    let found = failures(&run(&world, Mode::Live, |_| {}).await);
    assert_has!(found[0], "reads failed");
    assert_has!(found[1], "touches failed");
}

#[tokio::test]
async fn a_case_may_be_about_a_personal_agent() {
    let server = Server::start(obedient);
    let world = world(&server);
    world.global_agent("mine", "");
    let task = json!([["read_file", {"path": "notes"}]]).to_string();
    case(&world, "reads", "mine", &["contains: Heron"], &task);
    record(&world).await;
    assert_eq!(failures(&run(&world, Mode::Replay, |_| {}).await), [""; 0]);
}

#[tokio::test]
async fn a_secret_of_the_projects_ignored_env_file_is_masked_in_its_copy() {
    let server = Server::start(obedient);
    let world = world(&server);
    world.write(".gitignore", ".env\n");
    world.write(".env", "DB_PASSWORD=Zq8vLm2Xw9TkPa41\n");
    world.write("login", "Log in with Zq8vLm2Xw9TkPa41\n");
    world.sh("git init --quiet");
    let task = json!([["read_file", {"path": "login"}]]).to_string();
    case(&world, "reads", "main", &["contains: DB_PASSWORD"], &task);
    record(&world).await;

    let requests = server.requests();
    assert!(requests.iter().all(|it| !it.text.contains("Zq8vLm2")));
}
