//! The repository that a case runs in.

use depute_cases::Mode;
use depute_testkit::{Reply, Server, assert_has};
use serde_json::json;

use crate::{approving, bash, case, failures, failures_elsewhere, obedient, record, run_in, world};

const PATCH: &str = "--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-old\n+new\n";

#[tokio::test]
async fn a_case_has_its_own_files_and_none_that_is_ignored_or_denied() {
    let server = Server::start(|request| {
        if request.turn() == 0 {
            Reply::call(
                "bash",
                json!({"command": "find . -name .git -prune -o -type f -print | sort | xargs"}),
            )
        } else {
            Reply::echo()
        }
    });
    let world = world(&server);
    world.settings("[permissions]\ndeny = ['read(secret)']");
    for path in ["secret", "ignored", ".bricks/tests/set/doc.md"] {
        world.write(path, "");
    }
    world.write(".gitignore", "ignored\n.bricks/skills");
    let ours = "./.bricks/agents/one.md ./.bricks/agents/two.md ./.bricks/skills/tidy/SKILL.md";
    case(
        &world,
        "own",
        "one\nfiles: set",
        &[&format!("matches: ^{ours} ./doc.md\\n$")],
        "list",
    );
    case(
        &world,
        "whole",
        "one",
        &[&format!("matches: ^{ours} ./.gitignore ./notes\\n$")],
        "list",
    );
    let results = run_in(approving(&world), Mode::Live).await;
    assert_eq!(failures(&results), Vec::<String>::new());
    assert_eq!(results.cases.len(), 2);
}

#[tokio::test]
async fn a_change_is_uncommitted_work_whether_it_is_a_folder_or_a_patch() {
    let server = Server::start(obedient);
    let world = world(&server);
    world.write(".bricks/tests/base/a.py", "old\n");
    world.write(".bricks/tests/work/a.py", "new\n");
    world.write(".bricks/tests/work.patch", PATCH);
    let task = json!([["git", {"command": "log"}], ["git", {"command": "diff"}]]).to_string();
    for (name, change) in [("folder", "work"), ("patch", "work.patch")] {
        let agent = format!("general\nfiles: base\nchange: {change}");
        case(
            &world,
            name,
            &agent,
            &["matches: -old\\n\\+new", "changed_files: []"],
            &task,
        );
    }
    record(&world).await;
    assert!(
        !world
            .read(".bricks/tests/patch.recording.json")
            .contains("varies")
    );
    assert_eq!(failures_elsewhere(&world).await, [""; 0]);

    world.write(".bricks/tests/work/a.py", "newer\n");
    world.write(".bricks/tests/work.patch", PATCH.replace("-old", "-absent"));
    let found = failures_elsewhere(&world).await;
    assert_has!(found[0], "folder stale: `git diff`", "+newer");
    assert_has!(
        found[1],
        "patch failed: the case's `change` can't be applied"
    );
}

#[tokio::test]
async fn a_commit_has_the_same_name_on_every_machine() {
    let server = Server::start(obedient);
    let world = world(&server).with_git_user();
    let task = bash("echo more >> notes && git commit -qam More && git log --format='%H %an'");
    case(
        &world,
        "commits",
        "general",
        &["matches: '[0-9a-f]{40}'"],
        &task,
    );
    record(&world).await;
    assert!(
        !world
            .read(".bricks/tests/commits.recording.json")
            .contains("varies")
    );
    assert_eq!(failures_elsewhere(&world).await, [""; 0]);
}
