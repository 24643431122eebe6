//! Where an instructions file may lie.

use depute_runtime::Spawn;
use depute_testkit::{World, assert_has};

use crate::project;

fn section(world: &World, path: &str) -> Result<String, String> {
    let plan = project(world)
        .session()
        .build()
        .plan(&Spawn::new("general", "").instructions_file(path));
    let prompt = plan
        .map_err(|error| error.to_string())?
        .system_prompt
        .clone();
    Ok(prompt
        .split_once("\n\n## Task-Specific Instructions\n\n")
        .unwrap()
        .1
        .to_owned())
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
            section(
                &world,
                world
                    .write(&format!("{folder}/a/i.txt"), "all body")
                    .as_str()
            ),
            Ok("all body".into())
        );
    }
    world.link("link.md", world.write("~/secret.md", "secret"));
    let outside = [
        format!("{global}/i.md"),
        format!("{global}/skills-evil/i.md"),
        "~/.claude/agents/i.md".into(),
    ];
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
    let skills = world
        .write("~/dotfiles/mine/i.md", "linked")
        .ancestors()
        .nth(2)
        .unwrap()
        .to_owned();
    world.link("~/.bricks-project-desktop/skills/mine", skills.join("mine"));
    world.link(".bricks/skills", &skills);
    assert_eq!(
        section(
            &world,
            world
                .path("~/.bricks-project-desktop/skills/mine/i.md")
                .as_str()
        ),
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
    for (path, why) in [
        ("big", "larger than"),
        ("binary", "not UTF-8 text"),
        (".", "not a regular file"),
    ] {
        assert_has!(section(&world, path).unwrap_err(), why);
    }
    assert_has!(
        section(&world, "agents/verify.md").unwrap_err(),
        "did you mean",
        "code-review/agents/verify.md"
    );
}
