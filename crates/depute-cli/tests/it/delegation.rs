use std::{io::Write, process::Stdio};

use depute_testkit::{Output, Reply, Server, World, assert_has};
use serde_json::json;

use crate::{DEPUTE, Depute, world};

fn delegating(agent: &str, child: Vec<Reply>) -> Server {
    Server::scripted([
        ("go", vec![Reply::spawns(agent, ["child"]), Reply::echo()]),
        ("child", child),
    ])
}

#[test]
fn the_parent_gets_the_childs_answer_and_none_of_its_reads() {
    let server = delegating(
        "explore",
        vec![
            Reply::call("read_file", json!({"path": "notes"})),
            Reply::text("It is Heron."),
        ],
    );
    let world = world(&server);
    world.write("notes", "raw notes");
    let output = world.depute(&["run", "go"]).exits(0);
    let id = world.depute(&["runs", "last.1", "--json"]).json()["id"].take();
    assert_eq!(
        output.stdout,
        format!(
            "It is Heron.\n\n[status: completed]\n[Made 1 call]\n[id: {}]\n",
            id.as_str().unwrap()
        )
    );
    assert_has!(
        output.stderr,
        "[main] spawn_agent explore: child",
        "[explore #1] read_file notes"
    );

    let (parent, child) = (server.requests_for("go"), server.requests_for("child"));
    assert_eq!(
        parent[0].tool_names(),
        [
            "read_file",
            "write_file",
            "edit_file",
            "bash",
            "glob",
            "grep",
            "git",
            "stop",
            "spawn_agent",
            "run_workflow"
        ]
    );
    assert_eq!(
        (child[0].tool_names(), child[0].user_texts()),
        (vec!["read_file", "glob", "grep"], vec!["child"])
    );
    assert_has!(
        child[0].system,
        "To finish, reply in plain text with no tool call. Only that reply goes back",
        world.project
    );
    assert!(child[0].text.len() < 3000, "{}", child[0].text.len());
    assert!(child[1].text.contains("raw notes") && !parent[1].text.contains("raw notes"));
}

#[test]
fn commands_inherit_no_key() {
    let server = Server::scripted([(
        "go",
        vec![
            Reply::call("bash", json!({"command": "env"})),
            Reply::echo(),
        ],
    )]);
    let world = world(&server)
        .with_env("COPY", World::KEY)
        .with_env("LAB", "lab-key")
        .with_env("PLAIN", "kept");
    world.settings("[providers.lab]\nbase_url = 'http://lab.invalid'\napi_key_env = 'LAB'");
    let variables = world.depute(&["run", "go", "--yes"]).exits(0).stdout;
    assert!(
        variables.contains("PLAIN=kept") && !variables.contains("-key"),
        "{variables}"
    );
}

#[test]
fn a_prompt_can_come_from_standard_input_and_an_answer_stays_text() {
    let server = Server::scripted([("piped", vec![Reply::text("\u{1b}]0;title\u{7}\u{9b}ok")])]);
    let world = world(&server);
    let mut child = world
        .command(DEPUTE, &["run", "-"])
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    child
        .stdin
        .take()
        .unwrap()
        .write_all("\u{feff}piped".as_bytes())
        .unwrap();
    assert_eq!(
        Output::from(child.wait_with_output().unwrap()).stdout,
        "\\u{1b}]0;title\\u{7}\\u{9b}ok\n"
    );
    let output = world.depute(&["run", "piped", "--json"]);
    assert!(output.stdout.is_ascii() && output.json()["answer"] == "\u{1b}]0;title\u{7}\u{9b}ok");
}

#[test]
fn with_few_file_descriptors_work_queues_and_nothing_fails() {
    let calls = Reply::call("grep", json!({"pattern": "text"}))
        .and_call("bash", json!({"command": "cat file"}))
        .after_ms(10);
    let server = Server::scripted([
        (
            "go",
            vec![Reply::spawns("general", ["child"; 100]), Reply::echo()],
        ),
        ("child", vec![calls, Reply::echo()]),
    ]);
    let world = world(&server);
    world.write("file", "text");
    let limited = [
        "-c",
        "ulimit -n 80; exec \"$0\" run go --yes --max-parallel 100",
        DEPUTE,
    ];
    let output = Output::from(world.command("bash", &limited).output().unwrap()).exits(0);
    assert_eq!(
        output
            .stdout
            .matches("file:1:text\n\ntext\n\n[status: completed]")
            .count(),
        100
    );
    assert!(!output.stderr.contains("open files"), "{}", output.stderr);
}
