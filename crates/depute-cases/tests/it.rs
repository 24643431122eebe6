//! Suites that are run, recorded and replayed against a scripted model.

#![allow(clippy::unwrap_used)]

use depute_cases::{CaseStatus, Mode, Options, Results, Suite, from_run};
use depute_host::{Environment, Host, Project};
use depute_runtime::Spawn;
use depute_testkit::{Reply, Request, Server, World, assert_has};
use serde_json::json;

/// The main agent has `one` and `two` each read `notes` by its full path, and they say what they found. A judge believes
/// what is called true.
fn model(request: &Request) -> Reply {
    let root = request
        .system
        .split("The project is at ")
        .nth(1)
        .unwrap()
        .split(". Give")
        .next()
        .unwrap();
    let spawn = |reply: Reply, agent| {
        reply.and_call("spawn_agent", json!({"agent": agent, "task": "read"}))
    };
    match (request.task(), request.turn()) {
        (task, _) if task.contains("statement\":\"garbled") => Reply::text("Yes!"),
        (task, _) if task.contains("statement") => {
            Reply::text(json!({"why": "So it is.", "passed": task.contains(":\"true")}).to_string())
        }
        ("both", 0) => ["one", "two"].into_iter().fold(Reply::default(), spawn),
        ("read", 0) => {
            Reply::call("read_file", json!({"path": format!("{root}/notes")})).thinking()
        }
        ("edit", 0) => Reply::call(
            "edit_file",
            json!({"path": "notes", "old_string": "Heron", "new_string": "Egret"}),
        ),
        ("edit", _) => Reply::text("```json\n{\"edits\": 1}\n```"),
        ("fail", _) => Reply::http(400, "no"),
        _ if request.model.contains("haiku-5") => Reply::text("No idea."),
        _ => Reply::echo(),
    }
}

fn world(server: &Server) -> World {
    let world = World::new().with_anthropic(server);
    world.agent("one", "skills: [tidy]");
    world.agent("two", "tools: [read_file]");
    world.write(
        ".bricks/skills/tidy/SKILL.md",
        "---\ndescription: d\n---\nBe tidy.",
    );
    world.write("notes", "Heron\n");
    world
}

fn case(world: &World, name: &str, agent: &str, checks: &[&str], task: &str) {
    let checks = checks
        .iter()
        .map(|check| format!("  - {check}\n"))
        .collect::<String>();
    world.write(
        &format!(".bricks/tests/{name}.md"),
        format!("---\nagent: {agent}\nexpect:\n{checks}---\n{task}\n"),
    );
}

fn project(world: &World) -> Project {
    Host::load(Environment::new(world.variables()).unwrap())
        .unwrap()
        .project(&world.project)
        .unwrap()
}

async fn run(world: &World, mode: Mode, change: impl FnOnce(&mut Options)) -> Results {
    let mut options = Options::default();
    options.mode = mode;
    change(&mut options);
    Suite::load(project(world), &[])
        .unwrap()
        .run(options, |_| {})
        .await
        .unwrap()
}

/// Each case that didn't pass, with what was found.
fn failures(results: &Results) -> Vec<String> {
    let failures = results.cases.iter().flat_map(|case| {
        case.failures()
            .map(move |check| format!("{} {}: {}", case.name, case.status, check.detail))
    });
    failures.collect()
}

/// The project at another path, with another home, and no key or server.
fn moved(world: &World) -> World {
    let other = World::new();
    assert!(
        other
            .command("cp", &["-R", &format!("{}/.", world.project), "."])
            .status()
            .unwrap()
            .success()
    );
    other
}

fn world_with_three_cases(server: &Server) -> World {
    let world = world(server);
    case(
        &world,
        "team",
        "main",
        &["spawns: two", "contains: Heron", "calls: read(notes)"],
        "both",
    );
    case(
        &world,
        "first/edit",
        "one",
        &[
            "changed_files: [notes]",
            "output: {edits: 1}",
            "judge: true of it",
        ],
        "edit",
    );
    case(
        &world,
        "second",
        "two",
        &[
            "matches: H.r+on",
            "max_cost: 1",
            "max_turns: 2",
            "never_calls: bash",
        ],
        "read",
    );
    world
}

async fn recorded_world(server: &Server) -> World {
    let world = world_with_three_cases(server);
    assert_eq!(failures(&run(&world, Mode::Record, |_| {}).await), [""; 0]);
    world
}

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
            "file notes",
        ),
        (
            "AGENTS.md",
            "",
            "Be brief.",
            &["first/edit", "second", "team"],
            "file AGENTS.md",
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
                format!("{name} stale: this has changed since: {named}"),
                format!("--record {name}")
            );
        }
    }
}

#[tokio::test]
async fn each_kind_of_check_can_fail_and_a_failure_is_not_saved() {
    let server = Server::start(model);
    let world = world(&server);
    world.settings("[permissions]\nallow = ['bash(grep *)']");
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
    let results = run(&world, Mode::Record, |_| {}).await;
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

#[test]
fn no_case_passes_by_a_typo() {
    let failures = [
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
    ];
    for (fields, failure) in failures {
        let world = World::new();
        world.agent("one", "");
        world.write(".bricks/tests/a.md", format!("---\n{fields}\n---\nTask"));
        assert_has!(
            Suite::load(project(&world), &[]).err().unwrap(),
            "tests/a.md:",
            failure
        );
    }
}

#[tokio::test]
async fn a_case_has_its_own_files_and_none_that_is_ignored_or_denied() {
    let server = Server::start(|request| {
        if request.turn() == 0 {
            Reply::call("bash", json!({"command": "find . -type f | sort | xargs"}))
        } else {
            Reply::echo()
        }
    });
    let world = world(&server);
    world.settings("auto_approve = true\n[permissions]\ndeny = ['read(secret)']");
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
    let results = run(&world, Mode::Live, |_| {}).await;
    assert_eq!(failures(&results), Vec::<String>::new());
    assert_eq!(results.cases.len(), 2);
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
        recording.contains("Heron {{depute:key}} {{depute:key}}")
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
        found.len() == 1 && found[0].starts_with("edit failed: a call of edit_file worked when"),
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
