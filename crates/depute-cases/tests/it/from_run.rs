//! Cases that are made of real runs.

use depute_cases::{Mode, from_run};
use depute_runtime::Spawn;
use depute_testkit::{Server, World, assert_has};
use depute_types::Isolate;
use serde_json::json;

use crate::{
    approving, bash, failures, failures_elsewhere, model, moved, obedient, project, run, world,
};

/// A repository in which `notes` has changed since the last commit.
fn world_with_uncommitted_work(server: &Server) -> World {
    let world = world(server).with_git_user();
    world.write("unrelated", "Crane\n");
    world.sh("git init -q; git add .; git commit -qm First; echo Egret > notes");
    world
}

async fn spawn(world: &World, task: &str) {
    let session = approving(world).session().build();
    session.spawn(&Spawn::new("general", task)).await.unwrap();
}

#[tokio::test]
async fn a_real_run_becomes_a_case_that_starts_where_the_run_did() {
    let server = Server::start(model);
    let world = world(&server);
    let session = project(&world).session().build();
    session.spawn(&Spawn::new("one", "edit")).await.unwrap();
    from_run(&project(&world), "last", "made/edit").unwrap();
    assert_eq!(world.read(".bricks/tests/made/edit.files/notes"), "Heron\n");
    let team = session.run("both").await.unwrap();
    from_run(&project(&world), team.id.as_str(), "team").unwrap();
    from_run(&project(&world), team.children[1].id.as_str(), "child").unwrap();
    assert_has!(
        world.read(".bricks/tests/team.md"),
        "- spawns: \"one\"",
        "- calls: \"read_file\""
    );
    assert!(
        ["team", "../out"]
            .iter()
            .all(|name| from_run(&project(&world), "last", name).is_err())
    );
    let later = std::time::SystemTime::now() + std::time::Duration::from_secs(5);
    std::fs::File::open(world.path(".bricks/agents/two.md"))
        .unwrap()
        .set_modified(later)
        .unwrap();
    assert_has!(
        from_run(&project(&world), team.id.as_str(), "late").unwrap_err(),
        "two.md has changed"
    );
    let results = run(&moved(&world), Mode::Replay, |_| {}).await;
    assert_eq!(failures(&results), Vec::<String>::new());
    assert_eq!(results.cases.len(), 3);
}

#[tokio::test]
async fn a_review_keeps_its_diff_whenever_the_user_commits() {
    let server = Server::start(obedient);
    let world = world_with_uncommitted_work(&server);
    spawn(&world, &json!([["git", {"command": "diff"}]]).to_string()).await;
    from_run(&project(&world), "last", "before").unwrap();
    world.sh("git commit -qam Second");
    from_run(&project(&world), "last", "after").unwrap();

    for name in ["before", "after"] {
        assert_eq!(
            world.read(&format!(".bricks/tests/{name}.files/notes")),
            "Heron\n"
        );
        assert_has!(world.read(&format!(".bricks/tests/{name}.patch")), "+Egret");
        assert!(
            !world
                .path(&format!(".bricks/tests/{name}.files/unrelated"))
                .exists()
        );
    }
    world.write("notes", "Stork\n");
    assert_eq!(failures_elsewhere(&world).await, [""; 0]);
}

#[tokio::test]
async fn a_run_that_does_not_replay_makes_no_case() {
    let server = Server::start(obedient);
    let world = world_with_uncommitted_work(&server);
    world.write(".gitignore", "ignored\n");
    world.write("ignored", "Only here.\n");
    spawn(&world, &bash("cat ignored")).await;

    let error = from_run(&project(&world), "last", "case").unwrap_err();
    assert_has!(error, "nothing is saved", "`bash cat ignored`");
    assert_eq!(world.path(".bricks/tests").read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn a_case_of_an_isolated_run_checks_its_change() {
    let server = Server::start(obedient);
    let world = world_with_uncommitted_work(&server);
    let session = approving(&world)
        .session()
        .isolate(Isolate::AndApply)
        .build();
    let task = bash("echo Stork >> notes");
    session.spawn(&Spawn::new("general", &task)).await.unwrap();

    from_run(&project(&world), "last", "isolated").unwrap();
    let path = ".bricks/tests/isolated.md";
    assert_has!(
        world.read(path),
        "isolate: true",
        "changed_files: [\"notes\"]"
    );
    world.write(
        path,
        world
            .read(path)
            .replace("expect:", "expect:\n  - command: grep Stork notes"),
    );
    assert_eq!(failures_elsewhere(&world).await, [""; 0]);
}

#[tokio::test]
async fn a_fixture_has_no_secret_and_nothing_that_the_user_ignores() {
    let server = Server::start(obedient);
    let world = world_with_uncommitted_work(&server);
    world.write("~/.config/git/ignore", "diary\n.env\n");
    world.write("diary", "Private.\n");
    world.write(".env", "DB_PASSWORD=decoy0decoy0decoy0\n");
    world.write(
        "notes",
        format!("key = {}\npassword = decoy0decoy0decoy0\n", World::KEY),
    );
    world.sh("git switch -qc feature");
    let task = json!([["git", {"command": "status"}], ["git", {"command": "diff"}], ["bash", {"command": "cat unrel*"}]]);
    spawn(&world, &task.to_string()).await;

    from_run(&project(&world), "last", "review").unwrap();
    let made = world.sh("find .bricks/tests -type f | xargs cat");
    assert_has!(made, "Crane", "+password = ");
    for text in [World::KEY, "decoy0", "Private."] {
        assert!(!made.contains(text), "{made}");
    }
    world.sh("git checkout -q notes; rm .env");
    assert_eq!(failures_elsewhere(&world).await, [""; 0]);
}

#[tokio::test]
async fn a_refusal_names_the_call_that_no_fixture_satisfies() {
    let server = Server::start(obedient);
    let world = world_with_uncommitted_work(&server);
    let task = json!([["git", {"command": "diff"}], ["git", {"command": "log"}]]);
    spawn(&world, &task.to_string()).await;
    assert_has!(
        from_run(&project(&world), "last", "case").unwrap_err(),
        "`git log`"
    );
}

#[tokio::test]
async fn a_review_of_staged_work_finds_it_staged() {
    let server = Server::start(obedient);
    let world = world_with_uncommitted_work(&server);
    world.sh("git add notes");
    spawn(
        &world,
        &json!([["git", {"command": "diff", "staged": true}]]).to_string(),
    )
    .await;
    from_run(&project(&world), "last", "review").unwrap();
    world.sh("git commit -qm Second");

    assert_has!(world.read(".bricks/tests/review.md"), "staged: true");
    assert_eq!(failures_elsewhere(&world).await, [""; 0]);
}
