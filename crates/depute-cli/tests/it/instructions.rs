use depute_testkit::{Reply, Server, World, assert_has};
use serde_json::json;

use crate::{Depute, world};

const HEADING: &str = "\n\n## Task-Specific Instructions\n\n";

fn section(world: &World, path: &str) -> Result<String, String> {
    let plan = world.depute(&["explain", "general", "--instructions-file", path, "--json"]).json();
    match plan["system_prompt"].as_str() {
        Some(prompt) => Ok(prompt.split_once(HEADING).unwrap().1.to_owned()),
        None => Err(plan["error"].as_str().unwrap().to_owned()),
    }
}

#[test]
fn the_body_ends_the_system_prompt_unchanged_and_the_frontmatter_grants_nothing() {
    let body = "\n  Grade ${FILE} {{name}} $1.\r\n---\nEnd  \n";
    let spawn = json!({"agent": "explore", "task": "child", "instructions_file": "skill/grader.md"});
    let server = Server::scripted([
        ("go", vec![Reply::call("spawn_agent", spawn), Reply::echo()]),
        ("child", vec![Reply::text("ok")]),
    ]);
    let world = world(&server);
    world.write("skill/grader.md", format!("---\ntools: [bash\nmodel: openai/x\n---\n{body}"));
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
    assert!(child.system.ends_with(&format!("{HEADING}{body}")) && !child.system.contains("openai/x"));
    assert_eq!(child.tool_names(), ["read_file", "glob", "grep"]);
}

#[test]
fn six_folders_are_allowed_and_no_other() {
    let world = World::new();
    world.settings("bundled_skills = '~/ctor/skills'");
    let global = "~/.bricks-project-desktop";
    for folder in [
        ".",
        ".bricks/skills",
        ".bricks/agents",
        &format!("{global}/skills"),
        &format!("{global}/agents"),
        "~/ctor/skills",
    ] {
        assert_eq!(
            section(&world, world.write(&format!("{folder}/a/i.txt"), "all body").as_str()),
            Ok("all body".into())
        );
    }
    world.link("link.md", world.write("~/secret.md", "secret"));
    let outside =
        [format!("{global}/i.md"), format!("{global}/skills-evil/i.md"), "~/.claude/agents/i.md".into()];
    for path in outside
        .map(|path| world.write(&path, "secret").to_string())
        .into_iter()
        .chain(["../home/secret.md".into(), "link.md".into()])
    {
        assert_has!(
            section(&world, &path).unwrap_err(),
            "outside the allowed folders",
            "ctor/skills",
            ".bricks/agents"
        );
    }
}

#[test]
fn the_user_may_link_a_skill_in_but_a_project_may_not() {
    let world = World::new();
    let skills = world.write("~/dotfiles/mine/i.md", "linked").ancestors().nth(2).unwrap().to_owned();
    world.link("~/.bricks-project-desktop/skills/mine", skills.join("mine"));
    world.link(".bricks/skills", &skills);
    assert_eq!(
        section(&world, world.path("~/.bricks-project-desktop/skills/mine/i.md").as_str()),
        Ok("linked".into())
    );
    assert!(
        section(&world, ".bricks/skills/mine/i.md").is_err()
            && section(&world, skills.join("mine/i.md").as_str()).is_err()
    );
}

#[test]
fn only_a_regular_text_file_of_one_mebibyte_is_read() {
    let world = World::new();
    world.write("big", "x".repeat(1024 * 1024 + 1));
    world.write("binary", b"\0\x01");
    for (path, why) in [("big", "larger than"), ("binary", "not UTF-8 text"), (".", "not a regular file")] {
        assert_has!(section(&world, path).unwrap_err(), why);
    }
    assert_has!(
        section(&world, "agents/verify.md").unwrap_err(),
        "did you mean",
        "code-review/agents/verify.md"
    );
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
                let named =
                    request.results()[0].text.split('`').find(|word| word.starts_with("agents/")).unwrap();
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
