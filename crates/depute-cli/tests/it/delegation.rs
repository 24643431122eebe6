use std::{
    io::Write,
    process::Stdio,
    sync::{Arc, OnceLock},
};

use depute_testkit::{Output, Reply, Server, World, assert_has};
use serde_json::json;

use crate::{DEPUTE, Depute, world};

fn delegating(agent: &str, child: Vec<Reply>) -> Server {
    Server::scripted([("go", vec![Reply::spawns(agent, ["child"]), Reply::echo()]), ("child", child)])
}

fn write(path: &str) -> Reply {
    Reply::call("write_file", json!({"path": path, "content": "x"}))
}

#[test]
fn the_parent_gets_the_childs_answer_and_none_of_its_reads() {
    let server = delegating(
        "explore",
        vec![Reply::call("read_file", json!({"path": "notes"})), Reply::text("It is Heron.")],
    );
    let world = world(&server);
    world.write("notes", "raw notes");
    let output = world.depute(&["run", "go"]).exits(0);
    assert_eq!(output.stdout, "It is Heron.\n\n[status: completed]\n");
    assert_has!(output.stderr, "[main] spawn_agent explore: child", "[explore #1] read_file notes");

    let (parent, child) = (server.requests_for("go"), server.requests_for("child"));
    assert_eq!(
        parent[0].tool_names(),
        ["read_file", "write_file", "edit_file", "bash", "glob", "grep", "spawn_agent"]
    );
    assert_eq!(
        (child[0].tool_names(), child[0].user_texts()),
        (vec!["read_file", "glob", "grep"], vec!["child"])
    );
    assert_has!(child[0].system, "Only your last message goes back", world.project);
    assert!(child[0].text.len() < 3000, "{}", child[0].text.len());
    assert!(child[1].text.contains("raw notes") && !parent[1].text.contains("raw notes"));
}

#[test]
fn a_disobedient_explore_changes_nothing_even_under_yes() {
    let calls = write("written")
        .and_call("bash", json!({"command": "touch touched"}))
        .and_call("spawn_agent", json!({"agent": "general", "task": "grandchild"}));
    let server = delegating("explore", vec![calls, Reply::echo()]);
    let world = world(&server);
    for command in [&["run", "go", "--yes"][..], &["spawn", "explore", "child", "--yes"]] {
        assert_eq!(world.depute(command).exits(0).stdout.matches("is not available to you").count(), 3);
    }
    assert_eq!((world.project.read_dir().unwrap().count(), server.requests_for("grandchild").len()), (0, 0));
}

#[test]
fn read_only_binds_the_parent_and_every_child() {
    let server = Server::scripted([
        ("go", vec![write("a"), Reply::spawns("general", ["child"]), Reply::echo()]),
        ("child", vec![write("b").and_call("bash", json!({"command": "touch c"})), Reply::echo()]),
    ]);
    let world = world(&server);
    world.depute(&["run", "go", "--yes", "--read-only"]).exits(0);
    assert_eq!(world.project.read_dir().unwrap().count(), 0);
    assert_eq!(server.requests()[0].tool_names(), ["read_file", "glob", "grep", "spawn_agent"]);
}

#[test]
fn a_bad_call_is_an_error_result_and_the_run_goes_on() {
    let calls = Reply::call("read_file", json!({"path": "a", "offset": "1", "limit": null}))
        .and_call("glob", json!({"pattern": "a", "path": ""}))
        .and_call("fly", "{}")
        .and_call("read_file", "{\"path\": ")
        .and_call("read_file", json!({"file_path": "a"}))
        .and_call("read_file", json!({"path": "../home/.config/depute/settings.toml"}))
        .and_call("spawn_agent", json!({"agent": "explor", "task": "t", "instructions_file": ""}));
    let server = Server::scripted([("go", vec![calls, Reply::text("done")])]);
    let world = world(&server);
    world.write("a", "text");
    world.depute(&["run", "go"]).exits(0);
    let expected = [
        "text",
        "a\n",
        "not available",
        "not a valid JSON object",
        "`path` is missing",
        "outside",
        "did you mean `explore`?",
    ];
    for (index, (result, expected)) in server.requests()[1].results().into_iter().zip(expected).enumerate() {
        assert_has!(result.text, expected);
        assert_eq!(result.is_error, index >= 2);
    }
}

#[test]
fn file_tools_cannot_touch_the_settings_even_inside_the_project() {
    let path = ".config/depute/settings.toml";
    let server = Server::scripted([(
        "go",
        vec![write(path).and_call("read_file", json!({"path": path})), Reply::echo()],
    )]);
    let world = world(&server);
    world.settings("");
    assert_eq!(
        world.depute(&["run", "go", "--project", world.home.as_str()]).stdout.matches("off limits").count(),
        2
    );
}

#[test]
fn commands_inherit_no_key() {
    let server =
        Server::scripted([("go", vec![Reply::call("bash", json!({"command": "env"})), Reply::echo()])]);
    let world =
        world(&server).with_env("COPY", World::KEY).with_env("LAB", "lab-key").with_env("PLAIN", "kept");
    world.settings("[providers.lab]\nbase_url = 'http://lab.invalid'\napi_key_env = 'LAB'");
    let variables = world.depute(&["run", "go", "--yes"]).exits(0).stdout;
    assert!(variables.contains("PLAIN=kept") && !variables.contains("-key"), "{variables}");
}

#[test]
fn spawns_run_side_by_side_within_their_limits() {
    let fan_out = |flags: &[&str], live: usize| {
        let tasks = (0..12).map(|number| format!("child {number}"));
        let child = vec![Reply::text("ok").once_live(live).after_ms(20)];
        let server = Server::scripted([
            ("go", vec![Reply::spawns("explore", tasks), Reply::echo()]),
            ("child", child),
        ]);
        let report = world(&server).depute(&[&["run", "go", "--json"], flags].concat()).exits(0).json();
        (
            server.peak(),
            report["children"].as_array().unwrap().len(),
            report["answer"].to_string().matches("--max-spawns").count(),
        )
    };
    assert_eq!(fan_out(&[], 12), (12, 12, 0));
    assert_eq!(fan_out(&["--max-parallel", "1"], 1), (1, 12, 0));
    assert_eq!(fan_out(&["--max-parallel", "3", "--max-spawns", "5"], 3), (3, 5, 7));
}

#[test]
fn the_report_sums_its_children_and_one_failure_spoils_only_itself() {
    let server = Server::scripted([
        (
            "go",
            vec![
                Reply::spawns("general", ["fine", "bad"]).usage(1000, 0, 100),
                Reply::text("over").usage(2000, 1000, 10),
            ],
        ),
        (
            "fine",
            vec![
                write("z").and_call("write_file", json!({"path": "./a/b", "content": ""})).usage(100, 0, 10),
                Reply::text("wrote").usage(200, 0, 20),
            ],
        ),
        ("bad", vec![Reply::http(400, "no")]),
    ]);
    let report = world(&server).depute(&["run", "go", "--json"]).exits(0).json();
    let usage = &report["usage"];
    assert_eq!((&usage["input_tokens"], &usage["output_tokens"]), (&json!(3300), &json!(140)));
    // Sonnet: 2,000 at $2, 1,000 cached at $0.10, 110 at $10. Haiku: 300 at $1, 30 at $5.
    assert!((usage["cost_usd"].as_f64().unwrap() - 0.005_65).abs() < 1e-12);
    assert_eq!((&report["agent"], &report["changed_files"]), (&json!("main"), &json!(["a/b", "z"])));
    assert_eq!([0, 1].map(|child| &report["children"][child]["status"]), ["completed", "failed"]);
    let last = server.requests_for("go").pop().unwrap();
    assert_eq!(last.results()[0].text, "wrote\n\n[status: completed; changed files (2): a/b, z]");
    assert!(last.results()[1].is_error);
}

#[test]
fn each_spawn_sees_the_files_as_they_are_and_changes_are_appended() {
    let file = Arc::new(OnceLock::<camino::Utf8PathBuf>::new());
    let edited = file.clone();
    let server = Server::start(move |request| match (request.task(), request.turn()) {
        ("go", 0 | 1) => Reply::spawns("mine", ["child"]).thinking(),
        ("child", 0) => {
            std::fs::write(edited.get().unwrap(), "---\nname: mine\ndescription: Second\n---\nVersion two.")
                .unwrap();
            Reply::call("glob", json!({"pattern": "*"}))
        }
        _ => Reply::text("done"),
    });
    let world = world(&server);
    file.set(world.agent("mine", "description: First")).unwrap();
    world.depute(&["run", "go"]).exits(0);

    let is_new =
        Vec::from_iter(server.requests_for("child").iter().map(|it| it.system.starts_with("Version two.")));
    assert_eq!(is_new, [false, false, true, true]);
    let parent = server.requests_for("go");
    assert!(parent.iter().all(|request| request.tools == parent[0].tools));
    assert_eq!(
        parent[2].user_texts()[1..],
        ["The agents for spawn_agent have changed.\nNew or changed:\n- mine: Second"]
    );
}

#[test]
fn the_roster_is_bounded_and_leaves_out_what_a_model_may_not_spawn() {
    let calls = Reply::spawns("manual", ["child"])
        .and_call("spawn_agent", json!({"agent": "webby", "task": "child"}));
    let server = Server::scripted([("go", vec![calls, Reply::echo()]), ("child", vec![Reply::text("ok")])]);
    let world = world(&server);
    (0..100).for_each(|number| {
        drop(world.agent(&format!("a{number:02}"), &format!("description: {}", "long ".repeat(200))))
    });
    world.agent("manual", "disable-model-invocation: true");
    world.agent("webby", "tools: [WebFetch, Gerp]");
    assert_has!(world.depute(&["run", "go"]).stdout, "not offered to models", "did you mean `grep`?");

    let roster = server.requests()[0].tools.pop().unwrap().1;
    assert!(roster.len() <= 16_000 && roster.lines().all(|line| line.len() < 420));
    assert!(roster.ends_with("\n- a99") && !roster.contains("manual") && !roster.contains("webby"));
    assert_has!(roster, "- explore: Reads", "- a00: long");
    world.depute(&["spawn", "manual", "child"]).exits(0);
    world.depute(&["spawn", "webby", "child"]).exits(2);
}

#[test]
fn a_prompt_can_come_from_standard_input_and_an_answer_stays_text() {
    let server = Server::scripted([("piped", vec![Reply::text("\u{1b}]0;title\u{7}\u{9b}ok")])]);
    let world = world(&server);
    let mut child = world.command(DEPUTE, &["run", "-"]).stdin(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all("\u{feff}piped".as_bytes()).unwrap();
    assert_eq!(Output::from(child.wait_with_output().unwrap()).stdout, "\\u{1b}]0;title\\u{7}\\u{9b}ok\n");
    let output = world.depute(&["run", "piped", "--json"]);
    assert!(output.stdout.is_ascii() && output.json()["answer"] == "\u{1b}]0;title\u{7}\u{9b}ok");
}

#[test]
fn with_few_file_descriptors_work_queues_and_nothing_fails() {
    let calls = Reply::call("grep", json!({"pattern": "text"}))
        .and_call("bash", json!({"command": "cat file"}))
        .after_ms(10);
    let server = Server::scripted([
        ("go", vec![Reply::spawns("general", ["child"; 100]), Reply::echo()]),
        ("child", vec![calls, Reply::echo()]),
    ]);
    let world = world(&server);
    world.write("file", "text");
    let limited = ["-c", "ulimit -n 80; exec \"$0\" run go --yes --max-parallel 100", DEPUTE];
    let output = Output::from(world.command("bash", &limited).output().unwrap()).exits(0);
    assert_eq!(output.stdout.matches("file:1:text\n\ntext\n\n[status: completed]").count(), 100);
    assert!(!output.stderr.contains("open files"), "{}", output.stderr);
}
