//! Suites that are run, recorded and replayed against a scripted model.

#![allow(clippy::unwrap_used)]

mod checks;
mod from_run;
mod history;
mod order;
mod personal;
mod recording;
mod staleness;

use depute_cases::{Mode, Options, Results, Suite};
use depute_host::{Environment, Host, Project, RunOptions};
use depute_testkit::{Reply, Request, Server, World};
use serde_json::{Value, json};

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

/// A model whose task is a list of `[tool, arguments]`. It makes those calls in turn, and then repeats the last result.
fn obedient(request: &Request) -> Reply {
    let calls: Vec<(String, Value)> = serde_json::from_str(request.task()).unwrap();
    match calls.into_iter().nth(request.turn()) {
        Some((tool, arguments)) => Reply::call(&tool, arguments),
        None => Reply::echo(),
    }
}

/// The task on which the [`obedient`] model runs one command.
fn bash(command: &str) -> String {
    json!([["bash", {"command": command}]]).to_string()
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
    project_with(world, |_| {})
}

fn project_with(world: &World, change: impl FnOnce(&mut RunOptions)) -> Project {
    let mut options = RunOptions::default();
    change(&mut options);
    let host = Host::load(Environment::new(world.variables()).unwrap()).unwrap();
    host.with_options(options).project(&world.project).unwrap()
}

/// The project as under `--yes`.
fn approving(world: &World) -> Project {
    project_with(world, |options| options.auto_approve = true)
}

async fn run_in(project: Project, mode: Mode) -> Results {
    let mut options = Options::default();
    options.mode = mode;
    let suite = Suite::load(project, &[]).unwrap();
    suite.run(options, |_| {}).await.unwrap()
}

/// Records every case as under `--yes`. All must pass.
async fn record(world: &World) {
    assert_eq!(
        failures(&run_in(approving(world), Mode::Record).await),
        [""; 0]
    );
}

/// What fails in a replay under `--yes`, on another machine.
async fn failures_elsewhere(world: &World) -> Vec<String> {
    failures(&run_in(approving(&moved(world)), Mode::Replay).await)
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
