//! Checks, the judge, and files that are no valid case.

use depute_cases::{CaseStatus, Mode, Options};
use depute_testkit::{Reply, Server, World, assert_has};
use serde_json::json;

use crate::{
    approving, bash, case, failures, model, obedient, project, project_with, recorded_world, run,
    run_in, world,
};

#[tokio::test]
async fn each_kind_of_check_can_fail_and_a_failure_is_not_saved() {
    let server = Server::start(model);
    let world = world(&server);
    let checks = [
        ("contains: Heron", "the answer is: ```json"),
        ("not_contains: edits", "edits"),
        ("matches: ^edits", "edits"),
        ("output: {edits: 2}", "edits"),
        ("calls: edit(src/**)", "`edit_file`"),
        ("never_calls: edit(notes)", "it called edit_file"),
        ("spawns: two", "none"),
        ("calls: read(notes)", "`edit_file`"),
        ("contains: 1.0", "edits"),
        ("changed_files: []", "`notes`"),
        ("command: grep Heron notes", "exit code 1"),
        ("command: touch unapproved", "--yes"),
        ("max_cost: 0", "it cost $"),
        ("max_turns: 1", "2 turns"),
        ("judge: false of it", "So it is."),
        ("judge: garbled", "can't be read"),
    ];
    case(
        &world,
        "all",
        "one",
        &[
            &checks.map(|(check, _)| check)[..],
            &["command: grep Egret notes"],
        ]
        .concat(),
        "edit",
    );
    case(&world, "broken", "one", &["not_contains: x"], "fail");
    let allowing_grep = project_with(&world, |options| {
        options.rules.allow = vec!["bash(grep *)".parse().unwrap()]
    });
    let results = run_in(allowing_grep, Mode::Record).await;
    let found = failures(&results);
    assert_eq!(found.len(), checks.len() + 1, "{found:#?}");
    let details = checks
        .map(|(_, detail)| detail)
        .into_iter()
        .chain(["ended as failed"]);
    for (failure, detail) in found.iter().zip(details) {
        assert_has!(failure, detail);
    }
    assert!(!results.passed && !world.path(".bricks/tests/all.recording.json").exists());
    assert_has!(
        server.requests_for("{\"statement\":\"false")[0].task(),
        "-Heron\\n+Egret"
    );
    assert!(
        project(&world)
            .journal()
            .read(results.cases[0].run.as_ref().unwrap().as_str())
            .is_ok()
    );
    assert_has!(
        results.junit(),
        "tests=\"2\" failures=\"2\"",
        "{&#34;edits&#34;: 1}"
    );
}

#[tokio::test]
async fn no_case_passes_by_a_typo() {
    let typos = [
        (
            "agent: one\nexpects:\n  - contains: a",
            "3: `expects` is not a key",
        ),
        (
            "agent: one\nexpect:\n  - contains: a\n  - contain: b",
            "5: `contain` is not a check; did you mean `contains`?",
        ),
        ("agent: one\nexpect: []", "3: `expect` must list"),
        ("agent: one\nexpect:", "3: `expect` must list"),
        (
            "agent: one\nexpect:\n  - contains:b",
            "4: `expect` must list",
        ),
        (
            "agent: one\nexpect:\n  - not_contains:",
            "4: `not_contains` takes one text",
        ),
        (
            "agent: one\nexpect:\n  - never_calls: bsah",
            "4: the rule `bsah` can't be read",
        ),
        (
            "agent: one\nexpect:\n  - never_calls: deploy",
            "4: `deploy` is about no tool",
        ),
        ("agent: one\nexpect:\n  - matches: (a", "4: regex"),
        (
            "agent: one\nexpect:\n  - contains: issue #12",
            "4: what follows ` #`",
        ),
        (
            "agent: one\nexpect:\n  - never_calls: spawn_agent(nobody)",
            "4: ",
        ),
        ("agent: uno\nexpect:\n  - contains: a", "2: "),
        (
            "agent: one\nfiles: ../../..\nexpect:\n  - contains: a",
            "3: `files` names no folder in the project",
        ),
        ("agent: one", "has no `expect`"),
        (
            "agent: one\nchange: absent\nexpect:\n  - contains: a",
            "3: `change` names no folder or patch",
        ),
        (
            "agent: one\nworkflow: w\nexpect:\n  - contains: a",
            "its workflow chooses the agents",
        ),
    ];
    for (fields, failure) in typos {
        let world = World::new();
        world.agent("one", "");
        world.write(".bricks/tests/a.md", format!("---\n{fields}\n---\nTask"));
        let found = failures(&run(&world, Mode::Replay, |_| {}).await);
        assert_has!(found.concat(), "a failed: ", "tests/a.md:", failure);
    }
}

#[tokio::test]
async fn models_are_compared_under_one_budget() {
    let server = Server::start(model);
    let world = world(&server);
    case(&world, "a", "two", &["contains: Heron"], "read");
    let models = [
        "anthropic/claude-opus-5-5",
        "anthropic/claude-haiku-5-5",
        "anthropic/claude-sonnet-5-5",
    ];
    let compare = |options: &mut Options| {
        options.models = models.map(String::from).into();
        options.trials = 3.try_into().ok();
    };
    let results = run(&world, Mode::Live, compare).await;
    assert_eq!(
        results
            .models()
            .iter()
            .map(|totals| (totals.passes, totals.trials))
            .collect::<Vec<_>>(),
        [(3, 3), (0, 3), (3, 3)]
    );
    assert_has!(
        results.advice(),
        "passed everything is anthropic/claude-sonnet-5-5",
        "too few to tell"
    );
    world.settings("[limits]\nmax_tokens = 1");
    let sent = server.requests().len();
    assert!(!run(&world, Mode::Live, compare).await.passed && server.requests().len() == sent + 1);
}

#[tokio::test]
async fn a_broken_case_fails_alone() {
    let server = Server::start(model);
    let world = recorded_world(&server).await;
    world.write(".bricks/tests/broken.md", "No frontmatter.");
    let results = run(&world, Mode::Replay, |_| {}).await;
    let passed = results
        .cases
        .iter()
        .filter(|case| case.status == CaseStatus::Passed);
    assert_eq!(passed.count(), 3);
    assert_has!(
        failures(&results).concat(),
        "broken failed: ",
        "no frontmatter"
    );
}

#[tokio::test]
async fn a_judge_sees_the_whole_diff_or_the_check_fails() {
    let server = Server::start(|request| match request.tools.is_empty() {
        true => Reply::text(
            json!({"why": "I read it.", "passed": !request.task().contains("+eval(")}).to_string(),
        ),
        false => obedient(request),
    });
    let world = world(&server);
    for (name, lines) in [("long", 5_000), ("too-long", 400_000)] {
        let command =
            format!("seq -f 'line %g of a lock file' {lines} > a.lock; echo 'eval(x)' > z.py");
        case(
            &world,
            name,
            "general",
            &["judge: It adds no such call."],
            &bash(&command),
        );
    }
    let found = failures(&run_in(approving(&world), Mode::Record).await);
    assert_has!(found[0], "long failed: I read it.");
    assert_has!(found[1], "too-long failed: ", "judge");
}

#[tokio::test]
async fn a_hash_within_the_quotes_of_an_output_check_is_no_comment() {
    let server = Server::start(|_| depute_testkit::Reply::text("Done."));
    let world = world(&server);
    let check = r#"output: {title: "issue #12"}"#;
    case(&world, "titles", "main", &[check], "Go.");
    let failures = failures(&run(&world, Mode::Live, |_| {}).await).concat();
    assert!(!failures.contains("comment"), "{failures}");
}
