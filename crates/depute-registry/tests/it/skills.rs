use depute_registry::{FileStatus, Folders, Registry, Scope, SkillError};
use depute_testkit::{World, assert_has};

use crate::{registry, write_skill};

/// A world with one native skill, and skills of other tools in several states.
fn world_with_skills() -> World {
    let world = World::new();
    write_skill(&world, "~/.bricks-project-desktop/skills/a", "");
    write_skill(&world, ".claude/skills/a", "");
    let tdd = "~/.agents/skills/engineering/tdd";
    write_skill(&world, tdd, "disable-model-invocation: true");
    write_skill(&world, &format!("{tdd}/examples/inner"), "");
    world.write(
        "~/.qwen/skills/windows/skill.md",
        "\u{feff}---\r\nname: w\r\n---\r\nOne\r\nTwo\r\n",
    );
    world.write(
        "~/.gemini/skills/latin/SKILL.md",
        b"---\ndescription: caf\xe9\n---\n",
    );
    write_skill(&world, "~/elsewhere/out", "");
    world.link(".cursor/skills/out", world.path("~/elsewhere/out"));
    world.link("~/.cursor/skills/loop", ".");
    world
}

#[test]
fn skills_have_the_precedence_of_agents() {
    let world = World::new();
    for (folder, names) in [
        (".bricks/skills", &["a"][..]),
        ("~/.bricks-project-desktop/skills", &["a", "b"]),
        ("~/bundled", &["a", "b", "c"]),
    ] {
        for name in names {
            write_skill(
                &world,
                &format!("{folder}/x{name}"),
                &format!("name: {name}"),
            );
        }
    }
    let folders = Folders::new(&world.home, &world.project).bundled_skills(world.path("~/bundled"));
    let skills = Registry::new(folders).skills();
    let active: Vec<_> = skills
        .active
        .iter()
        .map(|skill| (skill.name.as_str(), skill.scope))
        .collect();
    assert_eq!(
        active,
        [
            ("a", Scope::Project),
            ("b", Scope::Global),
            ("c", Scope::Builtin)
        ]
    );
}

#[test]
fn a_link_out_of_the_project_is_broken_and_takes_no_name() {
    let world = World::new();
    write_skill(&world, "~/.bricks-project-desktop/skills/b", "");
    write_skill(&world, "~/outside", "name: b");
    world.link(".bricks/skills/b", world.path("~/outside"));
    let skills = registry(&world).skills();
    assert_eq!(skills.files[0].status, FileStatus::Broken);
    assert_has!(skills.files[0].diagnostics[0], "out of the project");
    assert_eq!(skills.find("b", None).unwrap().scope, Scope::Global);
}

#[test]
fn a_broken_skill_blocks_its_folders_name() {
    let world = World::new();
    write_skill(&world, "~/.bricks-project-desktop/skills/bad", "");
    world.write(".bricks/skills/bad/SKILL.md", "---\nname: bad");
    let skills = registry(&world).skills();
    let statuses: Vec<_> = skills.files.iter().map(|file| file.status).collect();
    assert_eq!(statuses, [FileStatus::Broken, FileStatus::Shadowed]);
}

#[test]
fn other_tools_skills_load_in_groups_and_below_every_native_one() {
    let skills = registry(&world_with_skills()).skills();
    let files: Vec<_> = skills
        .files
        .iter()
        .map(|file| format!("{} {}", file.skill.name, file.status))
        .collect();
    assert_eq!(
        files.join(", "),
        "a active, a shadowed, out broken, tdd active, latin broken, w active"
    );
}

#[test]
fn other_tools_skills_are_not_read_while_importing_is_off() {
    let world = world_with_skills();
    let skills = Registry::new(Folders::new(&world.home, &world.project).import(false)).skills();
    let statuses: Vec<_> = skills.files.iter().map(|file| file.status).collect();
    assert_eq!(statuses, [FileStatus::Active]);
}

#[test]
fn a_body_from_windows_has_plain_line_ends() {
    let world = world_with_skills();
    let skills = registry(&world).skills();
    assert_eq!(skills.find("w", None).unwrap().body().unwrap(), "One\nTwo");
}

#[test]
fn a_failed_lookup_says_why() {
    let skills = registry(&world_with_skills()).skills();
    assert_has!(skills.find("latin", None).unwrap_err(), "not UTF-8");
    assert_has!(skills.find("tdx", None).unwrap_err(), "did you mean `tdd`?");
}

#[test]
fn a_hidden_skill_is_found_for_a_person_but_not_for_an_agent() {
    let skills = registry(&world_with_skills()).skills();
    assert!(skills.find("tdd", None).is_ok());
    assert!(matches!(
        skills.find_for("tdd", "agent"),
        Err(SkillError::NotOffered { .. })
    ));
}

#[test]
fn a_skill_beneath_a_hidden_folder_is_not_loaded() {
    let world = World::new();
    write_skill(&world, ".bricks/skills/.disabled/old", "");
    assert_eq!(registry(&world).skills().files, []);
}

#[test]
fn a_mistyped_line_still_hides_a_skill() {
    let world = World::new();
    write_skill(&world, ".claude/skills/a", "disable-model-invocation:true");
    write_skill(
        &world,
        ".claude/skills/b",
        "  disable-model-invocation: true",
    );
    world.write(
        ".claude/skills/c/SKILL.md",
        "# Note\n---\ndisable-model-invocation: true\n---\n",
    );
    let skills = registry(&world).skills();
    assert_eq!(skills.files.len(), 3);
    assert!(
        skills.active.iter().all(|skill| !skill.offered),
        "{skills:?}"
    );
}

#[test]
fn a_file_with_txt_in_its_name_is_reported() {
    let world = World::new();
    world.write(".claude/skills/d/SKILL.md.txt", "");
    assert_has!(
        registry(&world).skills().find("d", None).unwrap_err(),
        "rename it to SKILL.md"
    );
}

#[test]
fn a_skills_folder_that_cannot_be_listed_is_reported() {
    let world = World::new();
    world.write(".bricks/agents/.keep", "");
    world.link(".bricks/skills", "skills");
    let skills = registry(&world).skills();
    assert_eq!(skills.files[0].status, FileStatus::Broken);
    assert_has!(skills.files[0].diagnostics[0], "its folder can't be listed");
}

#[test]
fn other_tools_settings_withhold_skills_from_models() {
    let world = World::new();
    for name in [
        "off", "manual", "named", "denied", "asked", "implicit", "open",
    ] {
        write_skill(&world, &format!("~/.codex/skills/{name}"), "");
    }
    world.write(
        "~/.codex/skills/implicit/agents/openai.yaml",
        "policy:\n  allow_implicit_invocation: false # true",
    );
    world.write(
        "~/.codex/skills/open/agents/openai.yaml",
        "policy:\n  allow_implicit_invocation: true",
    );
    world.write(
        "~/.claude/settings.json",
        r#"{"skillOverrides": {"off": "off", "manual": "user-invocable-only", "named": "name-only"},
            "permissions": {"deny": ["Skill(denied:*)"], "ask": ["Skill(ask* *)"]}}"#,
    );
    world.write(
        ".claude/settings.json",
        r#"{"skillOverrides": {"off": "on"}}"#,
    );
    let mut skills = registry(&world).skills().active;
    assert_eq!(skills.len(), 7);
    skills.retain(|skill| skill.offered);
    let offered: Vec<_> = skills.iter().map(|skill| &skill.name).collect();
    assert_eq!(offered, ["named", "open"]);
}

#[test]
fn a_command_gives_way_to_a_skill_but_not_to_a_bundled_one() {
    let world = World::new();
    write_skill(&world, "~/.claude/skills/a", "");
    write_skill(&world, "~/bundled/b", "");
    for name in ["a", "b"] {
        world.write(&format!(".claude/commands/{name}.md"), "# Does it\n\nNow.");
    }
    world.link(".claude/commands/out.md", world.write("~/private", "mine"));
    let folders = Folders::new(&world.home, &world.project).bundled_skills(world.path("~/bundled"));
    let skills = Registry::new(folders).skills();
    assert!(!skills.find_typed("a").unwrap().is_command);
    let command = skills.find_typed("B").unwrap();
    assert!(command.is_command && !command.offered);
    assert_eq!(command.description.as_deref(), Some("Does it"));
    assert_has!(
        skills.find_typed("out").unwrap_err(),
        "leads out of the project"
    );
}
