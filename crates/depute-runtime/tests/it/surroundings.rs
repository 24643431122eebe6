//! What an agent is told of its project, and what the main agent is told of the others.

use std::sync::Arc;

use depute_runtime::Spawn;
use depute_testkit::{Reply, ScriptedModel, assert_has};
use serde_json::json;

use crate::lab::{Lab, main};

fn prompt(lab: &Lab, agent: &str) -> String {
    lab.builder()
        .build()
        .plan(&Spawn::new(agent, ""))
        .unwrap()
        .system_prompt
        .clone()
}

fn read(path: &str) -> Reply {
    Reply::call("read_file", json!({"path": path}))
}

#[test]
fn every_agent_but_explore_gets_the_projects_instructions_unless_it_says_no() {
    let lab = Lab::sequence([]);
    lab.world.agent("reader", "tools: read_file");
    lab.world.agent("loner", "project_instructions: false");
    lab.world.write("CLAUDE.md", "Second choice");
    lab.world.write("AGENTS.md", " \n");
    assert_has!(prompt(&lab, "general"), "Second choice", "never stash");
    lab.world.write("AGENTS.md", b"First choice, caf\xe9\0");
    let has = |agent| prompt(&lab, agent).contains("First choice");
    assert_eq!(
        ["general", "reader", "explore", "loner"].map(has),
        [true, true, false, false]
    );
    assert_has!(prompt(&lab, "general"), "Second choice");
    std::fs::remove_file(lab.world.path("CLAUDE.md")).unwrap();
    lab.world.write("AGENTS.md", "Long. ".repeat(400_000));
    assert!(
        prompt(&lab, "reader").len() < 33_000
            && prompt(&lab, "reader").ends_with("[Read AGENTS.md for the rest.]")
    );
}

#[test]
fn imports_are_followed_once_and_only_inside_the_project() {
    let lab = Lab::sequence([]);
    let world = &lab.world;
    let secret = world.write("~/secret.md", "SECRET");
    world.link("link.md", &secret);
    for path in ["code.md", "fenced.md", "example.com", ".git/config"] {
        world.write(path, "SECRET");
    }
    let text = format!(
        "See @docs/style.md. `@code.md` me@example.com @nobody @link.md @{secret} @../home/secret.md @.git/config\n```\n@fenced.md\n```"
    );
    world.write("CLAUDE.md", text);
    world.write("docs/style.md", "STYLE @names.md @../CLAUDE.md @style.md");
    world.write("docs/names.md", "NAMES");
    world.agent("limited", "disallowedTools: Read(docs/**)");
    assert!(prompt(&lab, "limited").contains("See ") && !prompt(&lab, "limited").contains("STYLE"));
    let prompt = prompt(&lab, "general");
    assert_eq!(
        ["See ", "STYLE", "NAMES", "SECRET"].map(|text| prompt.matches(text).count()),
        [1, 1, 1, 0]
    );
}

#[tokio::test(start_paused = true)]
async fn a_folders_instructions_come_once_with_the_first_result_from_beneath_it() {
    let replies = vec![
        read("top.txt"),
        read("app/none.txt"),
        read("app/deep/a.txt").and_call("read_file", json!({"path": "./app/b.txt"})),
        Reply::call("glob", json!({"pattern": "*", "path": "lib"})),
        Reply::text("Done"),
        read("app/b.txt"),
        Reply::text("Done"),
    ];
    let lab = Lab::scripted([("", replies)]);
    let files = [
        ("app/AGENTS.md", "APP"),
        ("app/deep/CLAUDE.md", "DEEP"),
        ("lib/CLAUDE.md", "LIB @../AGENTS.md"),
        ("AGENTS.md", "APP at the top"),
    ];
    for (path, text) in files
        .into_iter()
        .chain(["top.txt", "app/deep/a.txt", "app/b.txt"].map(|path| (path, "text")))
    {
        lab.world.write(path, text);
    }
    let told = || {
        let words = |text: &str| {
            Vec::from_iter(
                text.split_whitespace()
                    .filter(|word| ["APP", "DEEP", "LIB"].contains(word)),
            )
            .join(" ")
        };
        Vec::from_iter(
            lab.model
                .last()
                .results()
                .iter()
                .map(|result| words(&result.text)),
        )
    };
    lab.spawn("general", "Look").await;
    lab.resume(Some("Again")).await;
    assert_eq!(told(), ["", "", "APP DEEP", "", "LIB", ""]);
    lab.spawn("explore", "Look").await;
    lab.resume(Some("Again")).await;
    assert_eq!(told().concat(), "");
}

#[tokio::test(start_paused = true)]
async fn all_the_children_of_a_run_get_the_same_date_system_and_branch() {
    let head = Arc::new(std::sync::OnceLock::<camino::Utf8PathBuf>::new());
    let switched = head.clone();
    let lab = Lab::new(ScriptedModel::start(move |request| {
        match (request.task(), request.turn()) {
            ("go", 0 | 1) => Reply::spawns("explore", [format!("child {}", request.turn())]),
            _ => {
                std::fs::write(switched.get().unwrap(), "ref: refs/heads/later\n").unwrap();
                Reply::text("Done")
            }
        }
    }));
    head.set(lab.world.write(".git/HEAD", "ref: refs/heads/fix/one\n"))
        .unwrap();
    let session = lab.builder().build();
    lab.finish(main(&session)).await;
    lab.finish(main(&session)).await;
    let prompts = Vec::from_iter(
        lab.model
            .requests_for("child")
            .into_iter()
            .map(|request| request.system),
    );
    assert_has!(
        prompts[0],
        "Date: 20",
        std::env::consts::OS,
        "Git branch: fix/one."
    );
    assert_eq!(prompts[0], prompts[1]);
    assert_has!(prompts[2], "Git branch: later.");
}

#[test]
fn the_main_agent_is_told_what_each_agent_can_do() {
    let lab = Lab::sequence([]);
    lab.world
        .agent("editor", "description: Edits.\ntools: Read, Edit");
    lab.world.agent("thinker", "tools: []");
    let roster = |read_only| {
        lab.builder()
            .read_only(read_only)
            .build()
            .spawn_tool()
            .description
    };
    assert_has!(
        roster(false),
        "- editor: Edits. [read, write]",
        "- thinker: [no tools]",
        "quick. [read]",
        "[read, write, run commands]"
    );
    assert!(!roster(true).contains("[read, "));
}

#[tokio::test(start_paused = true)]
async fn a_start_on_a_cheaper_default_says_so() {
    let lab = Lab::scripted([
        (
            "go",
            vec![
                Reply::spawns("explore", ["a"])
                    .and_call("spawn_agent", json!({"agent": "chosen", "task": "b"})),
                Reply::text("Done"),
            ],
        ),
        ("", vec![Reply::text("Done")]),
    ]);
    lab.world.agent("chosen", "model: haiku");
    lab.run().await;
    let marked = lab.take_events().into_iter().filter(|event| {
        matches!(
            event.kind,
            depute_types::EventKind::Started {
                cheaper_default: true,
                ..
            }
        )
    });
    assert_eq!(Vec::from_iter(marked.map(|event| event.agent)), ["explore"]);
}

#[tokio::test(start_paused = true)]
async fn an_argument_that_a_tool_lacks_is_refused_and_a_switch_may_be_a_word() {
    let calls = Reply::call(
        "write_file",
        json!({"path": "new", "content": "x", "append": true}),
    )
    .and_call("grep", json!({"pattern": "TEXT", "ignore_case": "True"}))
    .and_call("read_file", json!({}));
    let lab = Lab::sequence([calls, Reply::echo()]);
    lab.world.write("a", "text");
    assert_has!(
        lab.run().await.answer,
        "no argument `append`; its arguments are `path`, `content`",
        "a:1:text",
        "`path` is missing"
    );
    assert!(!lab.world.path("new").exists());
}

#[tokio::test(start_paused = true)]
async fn a_failed_edit_quotes_no_file_to_an_agent_that_may_not_read() {
    let edit = Reply::call(
        "edit_file",
        json!({"path": "a", "old_string": "password = ?", "new_string": ""}),
    );
    let lab = Lab::scripted([("", vec![edit, Reply::echo()])]);
    lab.world.write("a", "password = decoy");
    lab.world.agent("blind", "tools: edit_file");
    assert_has!(lab.spawn("general", "Edit").await.answer, "decoy");
    assert!(!lab.spawn("blind", "Edit").await.answer.contains("decoy"));
}
