use std::{fs, sync::Arc};

use depute_registry::{FileStatus, Folders, Registry, Scope};
use depute_testkit::{World, assert_has};

use crate::registry;

const GLOBAL: &str = "~/.bricks-project-desktop/agents";

fn winner(world: &World, name: &str) -> String {
    registry(world)
        .agents()
        .find(name)
        .map_or_else(|error| error.to_string(), |entry| entry.place().to_owned())
}

#[test]
fn each_folder_gives_way_to_the_one_before() {
    let world = World::new();
    let folders = [
        ".bricks/agents",
        GLOBAL,
        ".claude/agents",
        ".cursor/agents",
        ".gemini/agents",
        ".github/agents",
        ".opencode/agent",
        ".opencode/agents",
        "~/.claude/agents",
        "~/.config/opencode/agent",
        "~/.config/opencode/agents",
        "~/.copilot/agents",
        "~/.cursor/agents",
        "~/.gemini/agents",
    ];
    for path in folders.map(|folder| world.agent_in(folder, "a", "")) {
        assert_eq!(winner(&world, "a"), path);
        fs::remove_file(path).unwrap();
    }
    world.agent_in(".claude/agents", "explore", "");
    world.agent_in(".claude/agents", "general", "tolos: x");
    assert_eq!(
        [winner(&world, "explore"), winner(&world, "general")],
        ["the built-in agent"; 2]
    );
    assert_eq!(
        Registry::new(Folders::new(&world.home, &world.project).import(false))
            .agents()
            .entries()
            .len(),
        2
    );
}

#[test]
fn a_broken_file_blocks_its_name_or_else_its_stem() {
    let world = World::new();
    let _globals =
        ["a", "b", "c", "d", "e", "f", "g", "h"].map(|name| world.global_agent(name, ""));
    world.write(
        ".bricks/agents/other.md",
        "---\nname: a\ntools: [grep]\n\nNever closed",
    );
    world.write(".bricks/agents/b.md", "---\nnmae: b\n---\n");
    world.link(".bricks/agents/c.md", "nowhere");
    world.write(
        ".bricks/agents/latin.md",
        b"---\nname: e\ndescription: caf\xe9\n---\n",
    );
    world.write(
        ".bricks/agents/indented.md",
        "---\nname: f\n description: hi\n---\n",
    );
    world.write(
        ".bricks/agents/g.md",
        "---\nname: g description: hi\ntool: Read\n---\n",
    );
    world.write(".bricks/agents/h.md", b"---\nname: h\xa0\n---\n");
    assert_has!(winner(&world, "e"), "latin.md:3: this file is not UTF-8");
    assert_has!(
        winner(&world, "f"),
        "indented.md:3: `description` is read as part of `name`"
    );
    assert_has!(winner(&world, "g"), "g.md:3: `tool` is not a known key");
    assert_has!(winner(&world, "h"), "h.md:2: this file is not UTF-8");
    assert_has!(
        winner(&world, "a"),
        "other.md:1: the frontmatter is never closed"
    );
    assert_has!(winner(&world, "b"), "b.md:1: this agent has no `name`");
    assert_has!(winner(&world, "c"), "this link leads to nothing");
    assert_eq!(winner(&world, "d"), world.path(&format!("{GLOBAL}/d.md")));
}

#[test]
fn a_native_folder_that_cannot_be_read_blocks_lower_scopes_only() {
    let world = World::new();
    let ours = world.agent("a", "");
    world.write(GLOBAL, "a file, not a folder");
    assert_eq!(winner(&world, "a"), ours);
    assert_has!(
        winner(&world, "explore"),
        "can't be used until",
        ".bricks-project-desktop/agents"
    );

    let world = World::new();
    world.link(".bricks", "nowhere");
    assert_has!(
        winner(&world, "explore"),
        ".bricks: this link leads to nothing"
    );

    let world = World::new();
    world.write(".claude/agents", "a file, not a folder");
    assert_eq!(winner(&world, "explore"), "the built-in agent");
    (0..=20_000).for_each(|number| drop(world.write(&format!(".bricks/agents/{number}"), "")));
    assert_has!(winner(&world, "explore"), "more than 20,000 files");
}

#[test]
fn of_twins_the_first_path_wins_and_both_are_warned() {
    let world = World::new();
    let first = world.write(".bricks/agents/a/deep.md", "---\nname: café\n---\n");
    world.write(".bricks/agents/b.md", "---\nname: \" cafe\u{301}\"\n---\n");
    let agents = registry(&world).agents();
    assert_eq!(agents.find("café ").unwrap().place(), first);
    let twins = Vec::from_iter(
        agents
            .named("café")
            .map(|it| (it.status, it.diagnostics[0].message.contains("same name"))),
    );
    assert_eq!(
        twins,
        [(FileStatus::Active, true), (FileStatus::Shadowed, true)]
    );
}

#[test]
fn links_are_followed_and_a_loop_is_reported() {
    let world = World::new();
    world.write("~/shared/helper.agent.md", "---\ntools: [edit]\n---\n");
    world.link(".claude/agents/shared", world.path("~/shared"));
    world.link("~/shared/again", ".");
    let agents = registry(&world).agents();
    assert!(
        agents
            .find_definition("helper")
            .unwrap()
            .1
            .rights
            .allowed
            .contains("write_file")
    );
    assert_has!(agents.named("again").next().unwrap().diagnostics[0], "loop");
}

#[test]
fn only_changed_files_are_read_again() {
    let world = World::new();
    world.agent("same", "");
    world.agent("edited", "description: 1");
    let registry = registry(&world);
    let definition = |name| {
        registry
            .agents()
            .find(name)
            .unwrap()
            .definition
            .clone()
            .unwrap()
    };
    depute_testkit::wait_until(|| Arc::ptr_eq(&definition("same"), &definition("same")));
    let before = definition("same");
    for digit in 2..9 {
        world.agent("edited", &format!("description: {digit}"));
        assert_eq!(definition("edited").description, Some(digit.to_string()));
    }
    assert!(Arc::ptr_eq(&before, &definition("same")));
}

#[test]
fn skills_have_the_precedence_of_agents() {
    let world = World::new();
    let folders = [
        (".bricks/skills", "a"),
        ("~/.bricks-project-desktop/skills", "a b"),
        ("~/bundled", "a b c"),
    ];
    for (folder, names) in folders {
        names.split(' ').for_each(|name| {
            drop(world.write(
                &format!("{folder}/x{name}/SKILL.md"),
                format!("---\nname: {name}\n---\n"),
            ))
        });
    }
    world.write(".bricks/skills/bad/SKILL.md", "---\nname: bad");
    world.write("~/outside/SKILL.md", "---\nname: b\n---\n");
    world.link(".bricks/skills/b", world.path("~/outside"));
    let skills = Registry::new(
        Folders::new(&world.home, &world.project).bundled_skills(world.path("~/bundled")),
    )
    .skills();
    let found = Vec::from_iter(
        skills
            .active
            .iter()
            .map(|skill| (skill.name.as_str(), skill.scope)),
    );
    assert_eq!(
        found,
        [
            ("a", Scope::Project),
            ("b", Scope::Global),
            ("c", Scope::Builtin)
        ]
    );
    let broken: Vec<_> = skills
        .files
        .iter()
        .filter(|file| file.status == FileStatus::Broken)
        .collect();
    assert_eq!(broken.len(), 2);
    assert_has!(broken[0].diagnostics[0], "out of the project");
}

#[test]
fn unchanged_files_give_the_very_same_agents_and_any_change_shows() {
    let world = World::new();
    world.agent("a", "description: one");
    world.link(".bricks/agents/dangling.md", "nowhere");
    let registry = registry(&world);
    let settled = || {
        depute_testkit::wait_until(|| {
            std::sync::Arc::ptr_eq(&registry.agents(), &registry.agents())
        })
    };
    settled();
    world.agent("a", "description: two");
    assert_eq!(
        registry
            .agents()
            .find_definition("a")
            .unwrap()
            .1
            .description
            .as_deref(),
        Some("two")
    );
    settled();
    std::fs::remove_file(world.path(".bricks/agents/a.md")).unwrap();
    assert!(registry.agents().find("a").is_err());
}
