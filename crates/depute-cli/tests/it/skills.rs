use depute_testkit::{Reply, Server, World, assert_has};
use serde_json::json;

use crate::{Depute, obedient, world};

fn skill(world: &World, name: &str, fields: &str) -> String {
    let text = format!(
        "---\ndescription: {}\n{fields}\n---\nBody of {name}.",
        "Long words. ".repeat(30)
    );
    world
        .write(&format!("~/.claude/skills/group/{name}/SKILL.md"), text)
        .into()
}

#[test]
fn the_main_agent_finds_and_reads_the_last_of_a_thousand_skills_within_a_bounded_prompt() {
    let server = Server::start(|it| match it.turn() {
        0 => Reply::call("find_skill", json!({"query": "skill-999"})),
        1 => {
            let found = it.text.rsplit("skill-999 (").next().unwrap();
            Reply::call("read_file", json!({"path": found.split(')').next()}))
        }
        _ => Reply::echo(),
    });
    let world = world(&server);
    world.depute(&["run", "go"]);
    let without = server.requests().remove(0);
    assert!(!without.tool_names().contains(&"find_skill"));
    (0..1000).for_each(|number| drop(skill(&world, &format!("skill-{number}"), "")));
    assert_has!(
        world.depute(&["run", "go"]).exits(0).stdout,
        "Body of skill-999."
    );
    let with = server
        .requests()
        .into_iter()
        .rfind(|it| it.turn() == 0)
        .unwrap();
    assert!(!with.text.contains("skill-999") && with.text.len() < without.text.len() + 20_000);
    world.depute(&["resume", "last", "on"]);
    assert!(
        server
            .requests()
            .pop()
            .unwrap()
            .tool_names()
            .contains(&"find_skill")
    );
}

#[test]
fn skills_join_a_prompt_by_a_file_or_by_a_persons_choice() {
    let server = Server::start(|_| Reply::text("done"));
    let world = world(&server);
    skill(&world, "tdd", "allowed-tools: Bash");
    skill(&world, "deploy", "disable-model-invocation: true");
    world.agent("a", "tools: Read\nskills: tdd, deploy, tdx");
    world.write("task.md", "The task's own.");
    let sent = |line: &[&str]| {
        (
            world.depute(line).exits(0).stderr,
            server.requests().pop().unwrap(),
        )
    };
    let (warnings, request) = sent(&["spawn", "a", "go", "--instructions-file", "task.md"]);
    assert_has!(
        warnings,
        "`deploy` is withheld from models, as by `disable-model-invocation`",
        "did you mean `tdd`?"
    );
    assert_has!(
        request.text,
        "skills/group/tdd.",
        r"Body of tdd.\n\n## Task-Specific Instructions"
    );
    assert!(request.tool_names() == ["read_file"] && !request.text.contains("deploy"));
    assert!(!sent(&["run", "go"]).1.text.contains("deploy"));
    assert_has!(
        sent(&["run", "go", "--skill", "deploy"]).1.text,
        "Body of deploy."
    );
    assert_has!(
        sent(&["spawn", "a", "go", "--skill", "deploy"]).1.text,
        "Body of deploy."
    );
    assert!(
        !sent(&["spawn", "a", "go", "--deny", "read(~/.claude/**)"])
            .1
            .text
            .contains("Body of")
    );
    assert_has!(
        world
            .depute(&["run", "go", "--skill", "deplo"])
            .exits(2)
            .stderr,
        "did you mean `deploy`?"
    );
}

#[test]
fn tools_and_commands_read_another_tools_skill_but_it_is_no_instructions_file() {
    let server = obedient();
    let world = world(&server);
    let path = skill(&world, "tdd", "");
    let calls =
        json!([["read_file", {"path": path}], ["bash", {"command": format!("cat {path}")}]])
            .to_string();
    let said = world
        .depute(&["spawn", "general", &calls, "--yes"])
        .exits(0)
        .stdout;
    assert_eq!(said.matches("Body of tdd.").count(), 2);
    assert_has!(
        world
            .depute(&["spawn", "general", "go", "--instructions-file", &path])
            .exits(2)
            .stderr,
        "`ln -s`"
    );
    world.settings("import = false");
    assert!(
        !world
            .depute(&["spawn", "general", &calls, "--yes"])
            .stdout
            .contains("Body of tdd.")
    );
}

#[test]
fn skills_are_listed_and_checked_and_gaps_are_summed_up_by_cause() {
    let world = World::new();
    let path = skill(&world, "tdd", "");
    world.write(
        ".claude/skills/bad/SKILL.md",
        "---\nname: bad\n\nNever closed",
    );
    ["a", "b"].iter().for_each(|name| {
        drop(world.agent(
            name,
            &format!("skills: [tdd, gone]\ntools: Read, mcp__{name}"),
        ))
    });
    let listed = world.depute(&["skills", "--json"]).exits(0).json();
    assert_eq!(
        [&listed[0]["name"], &listed[2]["path"], &listed[2]["status"]],
        [&json!("code-review"), &json!(path), &json!("active")]
    );
    assert_has!(
        world.depute(&["skills", "--all"]).stdout,
        "bad",
        "broken",
        "3 active skills"
    );
    assert_eq!(
        world.depute(&["list", "--json"]).json()[0]["unmet"][1]["what"],
        "the skill `gone`"
    );
    assert_has!(
        world.depute(&["check", &path]).exits(0).stdout,
        "1 file: 0 errors"
    );
    assert_has!(
        world.depute(&["check"]).exits(1).stdout,
        ".claude/skills/bad/SKILL.md",
        "2 files without the skill `gone`: install",
        "2 files without the server `a`, the server `b`: set up"
    );
}

#[test]
fn a_link_that_keeps_a_skill_from_agents_is_named() {
    let world = World::new();
    world.link("~/.claude/skills/gone", "/no/such/folder");
    world.link(
        "~/.claude/skills/single/SKILL.md",
        world.write("~/dotfiles/one.md", "Body"),
    );
    let said = world.depute(&["check"]).exits(1).stdout;
    assert_has!(
        said,
        "this link leads to nothing",
        "link the skill's whole folder"
    );
}

#[test]
fn a_missing_folder_for_the_bundled_skills_is_told_of() {
    let world = World::new();
    assert_eq!(world.depute(&["skills"]).stderr, "");
    world.settings("bundled_skills = '~/gone'");
    for command in ["skills", "check"] {
        assert_has!(
            world.depute(&[command]).exits(0).stderr,
            "gone is no folder",
            "`bundled_skills`"
        );
    }
}
