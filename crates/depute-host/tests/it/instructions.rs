//! Where an instructions file may lie.

use depute_runtime::{Spawn, StartError};
use depute_testkit::{World, assert_has};

use crate::project;

const GLOBAL: &str = "~/.bricks-project-desktop";

/// The instructions that an agent's prompt gets from the file at `path`.
fn instructions(world: &World, path: impl AsRef<str>) -> Result<String, Box<StartError>> {
    let spawn = Spawn::new("general", "").instructions_file(path.as_ref());
    let plan = project(world).session().build().plan(&spawn)?;
    let (_, section) = plan
        .system_prompt
        .split_once("\n\n## Task-Specific Instructions\n\n")
        .unwrap();
    Ok(section.to_owned())
}

fn world_with_own_bundled_skills() -> World {
    let world = World::new();
    world.settings("bundled_skills = '~/ctor/skills'");
    world
}

#[test]
fn the_project_and_the_folders_of_agents_and_skills_are_allowed() {
    let world = world_with_own_bundled_skills();
    for folder in [
        ".",
        ".bricks/skills",
        ".bricks/agents",
        &format!("{GLOBAL}/skills"),
        &format!("{GLOBAL}/agents"),
        "~/ctor/skills",
    ] {
        let path = world.write(&format!("{folder}/a/i.txt"), "all body");
        assert_eq!(instructions(&world, path).unwrap(), "all body");
    }
}

#[test]
fn any_other_folder_is_refused() {
    let world = world_with_own_bundled_skills();
    world.link("link.md", world.write("~/secret.md", "secret"));
    for path in [
        world.write(&format!("{GLOBAL}/i.md"), "secret"),
        world.write(&format!("{GLOBAL}/skills-evil/i.md"), "secret"),
        world.write("~/.claude/agents/i.md", "secret"),
        "../home/secret.md".into(),
        "link.md".into(),
    ] {
        assert_has!(
            instructions(&world, path).unwrap_err(),
            "outside the allowed folders",
            "ctor/skills",
            ".bricks/agents"
        );
    }
}

#[test]
fn the_user_may_link_a_skill_in_but_a_project_may_not() {
    let world = World::new();
    let target = world.write("~/dotfiles/mine/i.md", "linked");
    world.link(
        &format!("{GLOBAL}/skills/mine"),
        world.path("~/dotfiles/mine"),
    );
    world.link(".bricks/skills", world.path("~/dotfiles"));

    let through_users_link = world.path(&format!("{GLOBAL}/skills/mine/i.md"));
    assert_eq!(instructions(&world, through_users_link).unwrap(), "linked");
    assert!(instructions(&world, ".bricks/skills/mine/i.md").is_err());
    assert!(instructions(&world, target).is_err());
}

#[test]
fn only_a_regular_text_file_of_one_mebibyte_is_read() {
    let world = World::new();
    world.write("big", "x".repeat(1024 * 1024 + 1));
    world.write("binary", b"\0\x01");
    for (path, cause) in [
        ("big", "larger than"),
        ("binary", "not UTF-8 text"),
        (".", "not a regular file"),
    ] {
        assert_has!(instructions(&world, path).unwrap_err(), cause);
    }
}

#[test]
fn a_missing_file_gets_a_suggestion_from_the_skills() {
    assert_has!(
        instructions(&World::new(), "agents/verify.md").unwrap_err(),
        "did you mean",
        "code-review/agents/verify.md"
    );
}
