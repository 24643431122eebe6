//! `depute workflow`, and workflows on the other ways in.

use std::{
    collections::BTreeSet,
    io::{BufRead, BufReader, Write},
    process::Stdio,
    time::Duration,
};

use depute_testkit::{Output, Reply, Server, World, assert_has};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::{COMMIT, DEPUTE, Depute, Running, WIRE_MODELS, obedient, obey, on_every_wire, world};

fn script(name: &str, body: &str) -> String {
    format!("export const meta = {{ name: '{name}', description: 'Does {name}.' }};\n{body}")
}

fn save(world: &World, body: &str) {
    world.write(".bricks/workflows/job.js", script("job", body));
}

/// Runs Depute with `input` on its standard input.
fn fed(world: &World, arguments: &[&str], input: &str) -> Running {
    let mut command = world.command(DEPUTE, arguments);
    let mut running = Running(Some(command.stdin(Stdio::piped()).spawn().unwrap()));
    let stdin = running.child().stdin.as_mut().unwrap();
    stdin.write_all(input.as_bytes()).unwrap();
    running
}

#[test]
fn it_runs_by_name_or_path_and_prints_the_returned_value() {
    let server = obedient();
    let world = world(&server);
    save(
        &world,
        "phase('Only'); log('a \\x1b[2J line'); return typeof args === 'string' ? args : { args };",
    );
    let run = |arguments: &[&str]| world.depute(&[&["workflow"], arguments].concat()).exits(0);

    let output = run(&["job", "--args", "two words"]);
    assert_eq!(output.stdout, "two words\n");
    assert_has!(output.stderr, "[job] phase: Only", " line");
    assert!(!output.stderr.contains('\x1b'));
    assert_eq!(
        run(&[".bricks/workflows/job.js", "--args", "[1]"]).json(),
        json!({"args": [1]})
    );
    assert_eq!(
        run(&["job", "--args", "-1", "--json"]).json()["output"],
        json!({"args": -1})
    );
    assert_eq!(run(&["job", "--quiet"]).stderr, "");
    let piped = fed(
        &world,
        &["workflow", "job", "--args", "-"],
        "\u{feff}{\"a\": 1}\r\n",
    );
    assert_eq!(piped.wait().json(), json!({"args": {"a": 1}}));

    save(&world, "\nthrow new Error('no');");
    assert_has!(
        world.depute(&["workflow", "job"]).exits(1).stderr,
        "job.js:3: Error: no",
        "depute resume"
    );
    assert_has!(world.depute(&["workflow", "jbo"]).exits(2).stderr, "`job`");
}

#[test]
fn they_load_from_each_folder_and_check_names_a_syntax_errors_line() {
    let server = obedient();
    let world = world(&server);
    let plugin = world.path("~/plugin");
    let installed = json!({"version": 2, "plugins": {"kit@market": [{"scope": "user", "installPath": plugin}]}});
    world.write(
        "~/.claude/plugins/installed_plugins.json",
        installed.to_string(),
    );
    world.write(
        "~/.claude/settings.json",
        r#"{"enabledPlugins": {"kit@market": true}}"#,
    );
    for (folder, name) in [
        (".bricks", "own"),
        ("~/.bricks-project-desktop", "global"),
        (".claude", "claude"),
        ("~/.claude", "claude"),
        ("~/plugin", "scan"),
    ] {
        world.write(
            &format!("{folder}/workflows/file.js"),
            script(name, &format!("return '{folder}';")),
        );
    }
    assert_has!(
        world.depute(&["workflow"]).stdout,
        "own",
        "global",
        "Does claude.",
        "kit:scan",
        "4 workflows."
    );
    assert_eq!(world.depute(&["workflow", "claude"]).stdout, ".claude\n");
    assert_eq!(world.depute(&["workflow", "kit:scan"]).stdout, "~/plugin\n");
    world.depute(&["check"]).exits(0);

    world.write(
        ".claude/workflows/broken.js",
        script("broken", "\nconst = 1;"),
    );
    for arguments in [
        &["check"][..],
        &["check", ".claude"],
        &["check", ".claude/workflows/broken.js"],
    ] {
        assert_has!(
            world.depute(arguments).exits(1).stdout,
            ".claude/workflows/broken.js:3",
            "const = 1;",
            "1 error"
        );
    }
    assert_has!(world.depute(&["workflow"]).stdout, "1 broken");
}

#[test]
fn bash_gives_the_plain_output_and_is_confined_masked_and_undone() {
    let server = obedient();
    let world = world(&server);
    world.write(".env", "API_TOKEN=decoy-Tok3n-abcdef-123456\n");
    save(
        &world,
        "return [await bash('echo a; echo b >&2; exit 3'), await bash('true'), await bash('cat .e*; echo > made'),
            (await bash('seq 100000')).output.split('\\n').length, (await bash('sleep 9', { timeout: 50 })).code,
            (await bash('touch ~/outside')).code];",
    );
    assert_has!(
        world.depute(&["workflow", "job"]).exits(1).stderr,
        "job.js:2",
        "denied"
    );
    let expected = json!([
        {"code": 3, "output": "a\nb\n"}, {"code": 0, "output": ""},
        {"code": 0, "output": "API_TOKEN=[hidden: API_TOKEN]\n"}, 100_001, 124, 1,
    ]);
    assert_eq!(
        world.depute(&["resume", "last", "--yes"]).exits(0).json(),
        expected
    );
    assert!(world.path("made").exists());
    world.depute(&["undo", "last", "--all"]).exits(0);
    assert!(!world.path("made").exists());
}

#[test]
fn isolated_agents_are_verified_and_merged_and_a_conflict_fails_the_run() {
    let server = obedient();
    let world = world(&server);
    world.write("shared", "old\n");
    save(
        &world,
        "return pipeline(args, (task, _, index) => agent(task, { label: `#${index}`, isolation: 'worktree', verify: 'test ! -e bad' }));",
    );
    world.sh(COMMIT);
    let run = |tasks: Value| {
        world.depute(&[
            "workflow",
            "job",
            "--yes",
            "--json",
            "--args",
            &tasks.to_string(),
        ])
    };

    let report = run(json!(["touch a", "touch b", "touch bad"]))
        .exits(0)
        .json();
    assert_eq!(
        (&report["changed_files"], &report["output"][2]),
        (&json!(["a", "b"]), &Value::Null)
    );
    assert_eq!(report["children"][1]["label"], "#1");
    assert_has!(world.depute(&["runs", "last"]).stdout, "general #2 #1");

    let server =
        Server::start(|request| obey(request).once_live(if request.turn() == 0 { 2 } else { 0 }));
    let world = world.with_anthropic(&server);
    let tasks = json!(["echo one > shared", "echo two > shared"]).to_string();
    let report = world
        .depute(&["workflow", "job", "--yes", "--json", "--args", &tasks])
        .exits(1)
        .json();
    assert_has!(report["error"], "were not merged", "depute apply");
    assert_eq!(report["output"].as_array().unwrap().len(), 2);
}

#[test]
fn a_hook_on_agents_guards_a_scripts_too() {
    let server = obedient();
    let world = world(&server);
    let guard = json!({"matcher": "Task", "hooks": [{"type": "command", "command": "echo not today >&2; exit 2"}]});
    world.write(
        "~/.claude/settings.json",
        json!({"hooks": {"PreToolUse": [guard]}}).to_string(),
    );
    save(&world, "return agent('ls');");
    assert_has!(
        world.depute(&["workflow", "job"]).exits(1).stderr,
        "not today"
    );
    assert!(server.requests().is_empty());
}

#[test]
fn the_main_agent_runs_one_on_every_wire() {
    let server = Server::start(|request| match (request.task(), request.turn()) {
        ("go", 0) => Reply::call(
            "run_workflow",
            json!({"name": "job", "args": {"task": "look"}}),
        ),
        ("go", _) => Reply::echo(),
        _ => Reply::text("seen"),
    });
    let (world, settings) = on_every_wire(&server);
    world.settings(&settings);
    save(&world, "return agent(args.task, { model: 'haiku' });");
    for model in WIRE_MODELS {
        assert_has!(
            world
                .depute(&["run", "go", "--model", model])
                .exits(0)
                .stdout,
            "seen"
        );
    }
}

#[test]
fn a_chat_starts_one_by_its_name_and_an_mcp_client_by_a_tool() {
    let server =
        Server::start(|request| Reply::text(format!("heard {}", request.user_texts().join(" | "))));
    let world = world(&server);
    save(&world, "await agent('detail'); return `value of ${args}`;");
    let chat = fed(&world, &["chat"], "/job the text\nand then\n")
        .wait()
        .exits(0);
    assert!(
        chat.stdout.starts_with("value of the text\n"),
        "{}",
        chat.stdout
    );
    let told = server.requests().pop().unwrap().text;
    assert!(told.contains("value of the text") && !told.contains("detail"));

    let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
    let call = json!({"name": "run_workflow", "arguments": {"name": "job", "args": "a client"}});
    let messages = [
        json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}),
        json!({"jsonrpc": "2.0", "method": "notifications/initialized"}),
        json!({"jsonrpc": "2.0", "id": 2, "method": "tools/list"}),
        json!({"jsonrpc": "2.0", "id": 3, "method": "tools/call", "params": call}),
    ];
    let mut mcp = fed(
        &world,
        &["mcp"],
        &messages.map(|message| format!("{message}\n")).concat(),
    );
    let replies = BufReader::new(mcp.child().stdout.take().unwrap()).lines();
    let replies: String = replies.take(3).map(Result::unwrap).collect();
    assert_has!(replies, "- job: Does job.", "value of a client");
}

#[test]
fn a_batchs_rows_take_a_model_a_label_and_a_verification() {
    let server = Server::sequence(vec![Reply::text("done")]);
    let world = world(&server);
    let rows = [
        json!({"agent": "general", "task": "true", "model": "opus", "label": "first", "verify": "true"}),
        json!({"agent": "general", "task": "true", "verify": "false"}),
    ];
    world.write("rows", format!("{}\n{}\n", rows[0], rows[1]));
    let results = world
        .depute(&["batch", "rows", "--yes", "--max-parallel", "1"])
        .exits(1)
        .json_lines();
    assert_has!(results[0]["model"], "opus");
    assert_eq!(
        (&results[0]["label"], &results[0]["verification"]["passed"]),
        (&json!("first"), &json!(true))
    );
    assert_has!(results[1]["error"], "`false` failed");
}

#[test]
fn the_manuals_workflow_runs_without_an_approval() {
    let server = Server::start(|request| match request.task() {
        "Find the bugs in new.py. Give each with its line." => {
            Reply::text(r#"{"findings": ["real", "imagined"]}"#)
        }
        task if task.starts_with("Is this") => {
            Reply::text(json!({"real": task.ends_with("real")}).to_string())
        }
        _ => Reply::http(400, "no"),
    });
    let world = world(&server).with_git_user();
    let manual = std::fs::read_to_string(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../docs/workflows.md"
    ))
    .unwrap();
    let script = manual.split("```js\n").nth(1).unwrap().split("```").next();
    world.write(".bricks/workflows/review.js", script.unwrap());
    world.sh(&format!(
        "{COMMIT}; git tag base; touch new.py other.py; git add .; git commit -qm more"
    ));
    assert_eq!(
        world
            .depute(&["workflow", "review", "--args", "base"])
            .exits(0)
            .json(),
        json!({"bugs": ["new.py: real"], "unreviewed": ["other.py"]})
    );
}

/// Its later prompts depend on the order in which earlier results arrive.
const THREE_PHASES: &str = "
    phase('Find');
    const items = (await agent('list', { agentType: 'explore' })).split(' ');
    phase('Fix');
    const arrived = [];
    await pipeline(items,
        (item) => agent(`write ${item}`, { label: item }),
        async (_, item) => arrived.push(await agent(`check ${item}`, { agentType: 'explore' })));
    phase('Sum up');
    const files = await bash('cat out/*');
    const summary = await agent(`summarise ${arrived}`, { agentType: 'explore' });
    return [files.output, summary, arrived.sort()];";

fn three_phase_model() -> Server {
    Server::start(|request| {
        let (verb, item) = request
            .task()
            .split_once(' ')
            .unwrap_or((request.task(), ""));
        let has_written = request
            .last_results()
            .iter()
            .any(|result| !result.text.contains("interrupted"));
        let reply = match verb {
            "list" => Reply::text("a b c d e f"),
            "write" if !has_written => Reply::call(
                "write_file",
                json!({"path": format!("out/{item}"), "content": item}),
            ),
            "summarise" => Reply::text("summary"),
            _ => Reply::text(request.task()),
        };
        reply.after_ms(fastrand::u64(0..20))
    })
}

/// Each agent's task, with the number of replies that the record has for it.
fn recorded_replies(world: &World) -> BTreeSet<(String, usize)> {
    let text = world.sh("cat ~/.local/state/depute/runs/*/journal.jsonl 2>/dev/null || true");
    let lines: Vec<Value> = text
        .lines()
        .filter_map(|line| serde_json::from_str(line).ok())
        .collect();
    let of_kind = |kind: &'static str| lines.iter().filter(move |line| line["type"] == kind);
    let replies_of = |start: &Value| {
        of_kind("replied")
            .filter(|reply| reply["run"] == start["run"])
            .count()
    };
    of_kind("started")
        .map(|start| {
            (
                start["task"].as_str().unwrap().to_owned(),
                replies_of(start),
            )
        })
        .collect()
}

/// `DEPUTE_KILLS=100` makes this the full trial.
#[test]
fn a_killed_workflow_resumes_to_the_same_result_and_repeats_no_finished_request() {
    let output_of = |output: Output| output.exits(0).json();
    let mut expected = None;
    let mut longest = Duration::ZERO;
    let mut killed = 0;
    while killed < std::env::var("DEPUTE_KILLS").map_or(8, |count| count.parse().unwrap()) {
        let server = three_phase_model();
        let world = world(&server);
        save(&world, THREE_PHASES);
        let began = std::time::Instant::now();
        let running = world.start(&["workflow", "job", "--yes"]);
        let Some(expected) = &expected else {
            expected = Some(output_of(running.wait()));
            longest = began.elapsed();
            continue;
        };
        std::thread::sleep(longest.mul_f64(fastrand::f64()));
        let has_ended = !running.signal(Signal::KILL).stdout.is_empty();
        let finished = recorded_replies(&world);
        if has_ended || finished.is_empty() {
            continue;
        }
        killed += 1;

        // A server of its own, so that no request of the killed process counts.
        let server = three_phase_model();
        let world = world.with_anthropic(&server);
        assert_eq!(
            &output_of(world.depute(&["resume", "last", "--yes"])),
            expected
        );
        for request in server.requests() {
            let verb_is = |task: &str| {
                task.starts_with("summarise") && request.task().starts_with("summarise")
            };
            let earlier = finished
                .iter()
                .find(|(task, _)| task == request.task() || verb_is(task));
            assert!(
                earlier.is_none_or(|(_, replies)| request.turn() >= *replies),
                "{} was repeated",
                request.task()
            );
        }
        // The search, two agents for each of six items, and the summary.
        assert_eq!(
            world.depute(&["runs", "last", "--json"]).json()["children"]
                .as_array()
                .unwrap()
                .len(),
            14
        );
    }
}
