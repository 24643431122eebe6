use depute_testkit::{Reply, Server, assert_has};
use serde_json::json;

use crate::{Depute, world};

const HEADING: &str = "\n\n## Task-Specific Instructions\n\n";

#[test]
fn the_body_ends_the_system_prompt_unchanged_and_the_frontmatter_grants_nothing() {
    let body = "\n  Grade ${FILE} {{name}} $1.\r\n---\nEnd  \n";
    let spawn =
        json!({"agent": "explore", "task": "child", "instructions_file": "skill/grader.md"});
    let server = Server::scripted([
        ("go", vec![Reply::call("spawn_agent", spawn), Reply::echo()]),
        ("child", vec![Reply::text("ok")]),
    ]);
    let world = world(&server);
    world.write(
        "skill/grader.md",
        format!("---\ntools: [bash\nmodel: openai/x\n---\n{body}"),
    );
    world.write(".git/HEAD", "");
    assert!(
        world
            .command(crate::DEPUTE, &["run", "go"])
            .current_dir(world.path("skill"))
            .output()
            .unwrap()
            .status
            .success()
    );
    let child = &server.requests_for("child")[0];
    assert!(
        child.system.ends_with(&format!("{HEADING}{body}")) && !child.system.contains("openai/x")
    );
    assert_eq!(child.tool_names(), ["read_file", "glob", "grep"]);
}

#[test]
fn the_main_agent_reads_the_bundled_skill_and_drives_general_with_it() {
    let server = Server::start(|request| {
        let skill = request
            .system
            .split_once("- code-review (")
            .and_then(|(_, rest)| rest.split_once(')'))
            .map(|(path, _)| path);
        match (skill, request.turn()) {
            (Some(path), 0) => Reply::call("read_file", json!({"path": path})),
            (Some(path), 1) => {
                let named = request.results()[0]
                    .text
                    .split('`')
                    .find(|word| word.starts_with("agents/"))
                    .unwrap();
                let file = path.replace("SKILL.md", named);
                Reply::call(
                    "spawn_agent",
                    json!({"agent": "general", "task": "review", "instructions_file": file}),
                )
            }
            (Some(_), _) => Reply::echo(),
            (None, _) => Reply::text(request.system.split_once(HEADING).unwrap().1),
        }
    });
    assert_has!(
        world(&server).depute(&["run", "go"]).exits(0).stdout,
        "Review the change in your task for correctness",
        "completed"
    );
}
