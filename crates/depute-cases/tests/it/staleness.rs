//! What makes a recording stale, and what doesn't.

use depute_cases::{CaseStatus, Mode};
use depute_runtime::Spawn;
use depute_testkit::{Server, World, assert_has};
use proptest::prelude::*;
use serde_json::json;

use crate::{
    approving, bash, case, failures, failures_elsewhere, model, moved, obedient, record,
    recorded_world, run, run_in, world,
};

#[tokio::test]
async fn a_recording_replays_anywhere_and_is_stale_only_by_what_its_author_changes() {
    let server = Server::start(model);
    let world = recorded_world(&server).await;
    let changes = [
        ("unread", "", "anything", &[][..], ""),
        (".bricks/agents/two.md", "\n", "\r\n", &[], ""),
        (
            ".bricks/agents/two.md",
            "From",
            "Out of",
            &["second", "team"],
            "agent two",
        ),
        (
            ".bricks/skills/tidy/SKILL.md",
            "tidy",
            "neat",
            &["first/edit", "team"],
            "skill tidy",
        ),
        (
            "notes",
            "Heron",
            "Heron!",
            &["first/edit", "second", "team"],
            "is not as it was recorded, and now gives:",
        ),
        (
            "AGENTS.md",
            "",
            "Be brief.",
            &["first/edit", "second", "team"],
            "the project's instructions",
        ),
        (
            ".bricks/tests/second.md",
            "\nread",
            "\nread it",
            &["second"],
            "the task",
        ),
        (
            ".bricks/tests/first/edit.md",
            "of it",
            "of that",
            &["first/edit"],
            "the statement",
        ),
    ];
    for (path, old, new, stale, named) in changes {
        let other = moved(&world);
        other.write(
            path,
            std::fs::read_to_string(other.path(path))
                .unwrap_or_default()
                .replace(old, new),
        );
        let found = failures(&run(&other, Mode::Replay, |_| {}).await);
        assert_eq!(found.len(), stale.len(), "{path}: {found:?}");
        for (failure, name) in found.iter().zip(stale) {
            assert_has!(
                failure,
                format!("{name} stale: "),
                named,
                format!("--record {name}")
            );
        }
    }
}

#[tokio::test]
async fn a_new_match_makes_a_clean_search_stale_and_is_shown() {
    let server = Server::start(obedient);
    let world = world(&server);
    let task = json!([["grep", {"pattern": "eval"}]]).to_string();
    case(&world, "clean", "general", &["contains: No matches"], &task);
    record(&world).await;

    world.write("new.py", "eval(input())\n");
    assert_has!(
        failures_elsewhere(&world).await.concat(),
        "clean stale: `grep eval`",
        "new.py:1:eval(input())"
    );
}

#[tokio::test]
async fn times_scratch_paths_and_the_order_of_lines_are_no_differences() {
    let server = Server::start(obedient);
    let world = world(&server);
    let script = |lines: &str| world.write("check.sh", format!("pwd; mktemp; date\n{lines}\n"));
    script("echo a ok; echo b ok; echo 2 passed in 0.31s on 2026-01-02");
    case(
        &world,
        "suite",
        "general",
        &["calls: bash"],
        &bash("sh check.sh"),
    );
    record(&world).await;
    assert!(
        !world
            .read(".bricks/tests/suite.recording.json")
            .contains("varies")
    );

    script("echo b ok; echo a ok; echo 2 passed in 12.5s on 2027-11-30");
    assert_eq!(failures_elsewhere(&world).await, [""; 0]);
    script("echo a ok; echo b ok; echo 3 passed in 0.31s on 2026-01-02");
    assert_has!(
        failures_elsewhere(&world).await.concat(),
        "suite stale: `bash sh check.sh`",
        "3 passed"
    );
}

const SOURCES: [&str; 6] = [
    "src/read.py",
    "src/partly_read.py",
    "src/counted.py",
    "src/other.py",
    "lib/printed.py",
    "lib/other.py",
];

/// Makes the calls of `task` in the project itself, and gives their results as the model got them.
async fn results_of(task: &str, world: &World, server: &Server) -> Vec<String> {
    let session = approving(world).session().build();
    session.spawn(&Spawn::new("general", task)).await.unwrap();
    let request = server.requests().pop().unwrap();
    request
        .results()
        .iter()
        .map(|result| result.text.clone())
        .collect()
}

/// Whether some result differs after `path` has got this `text`, and whether the recorded case is then stale.
async fn differs_and_is_stale(path: &str, text: &str) -> (bool, bool) {
    let server = Server::start(obedient);
    let world = world(&server);
    for source in SOURCES {
        world.write(source, "one\ntwo\nthree\n");
    }
    let task = json!([
        ["read_file", {"path": "src/read.py"}],
        ["read_file", {"path": "src/partly_read.py", "limit": 1}],
        ["grep", {"pattern": "eval"}],
        ["glob", {"pattern": "lib/*.py"}],
        ["bash", {"command": "wc -l src/counted.py; tail -n 1 lib/printed.py"}],
    ])
    .to_string();
    case(&world, "audit", "general", &["calls: grep"], &task);
    record(&world).await;

    let before = results_of(&task, &world, &server).await;
    world.write(path, text);
    let after = results_of(&task, &world, &server).await;
    let status = run_in(approving(&world), Mode::Replay).await.cases[0].status;
    assert!(matches!(status, CaseStatus::Passed | CaseStatus::Stale));
    (before != after, status == CaseStatus::Stale)
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(40))]

    #[test]
    fn a_case_is_stale_exactly_when_the_result_of_some_call_differs(
        path in prop::sample::select([&SOURCES[..], &["src/new.py", "lib/new.py"]].concat()),
        first in prop::sample::select(&["one", "uno"][..]),
        middle in prop::collection::vec(prop::sample::select(&["two", "dos", "eval(x)", "[a note]", ""][..]), 0..3),
        last in prop::sample::select(&["three", "tres"][..]),
    ) {
        let text = [&[first][..], &middle, &[last, ""]].concat().join("\n");
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let (differs, is_stale) = runtime.block_on(differs_and_is_stale(path, &text));
        prop_assert_eq!(is_stale, differs);
    }
}
