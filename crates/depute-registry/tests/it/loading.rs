use std::{fs, sync::Arc};

use depute_registry::{FileStatus, Folders, Registry};
use depute_testkit::{World, assert_has, wait_until};

use crate::registry;

const GLOBAL: &str = "~/.bricks-project-desktop/agents";

/// The place of the file that wins a name, or the error for that name.
fn winner(world: &World, name: &str) -> String {
    registry(world)
        .agents()
        .find(name)
        .map_or_else(|error| error.to_string(), |file| file.place().to_owned())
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
}

#[test]
fn newer_folders_give_way_to_every_older_one() {
    let world = World::new();
    let codex = world.write(".codex/agents/a.toml", "developer_instructions = 'x'");
    let droid = world.agent_in("~/.factory/droids", "a", "");
    let cursor = world.agent_in("~/.cursor/agents", "a", "");
    for path in [cursor, codex, droid] {
        assert_eq!(winner(&world, "a"), path);
        fs::remove_file(path).unwrap();
    }
}

#[test]
fn built_in_agents_win_over_other_tools_files_even_broken_ones() {
    let world = World::new();
    world.agent_in(".claude/agents", "explore", "");
    world.agent_in(".claude/agents", "general", "tolos: x");
    assert_eq!(winner(&world, "explore"), "the built-in agent");
    assert_eq!(winner(&world, "general"), "the built-in agent");
}

#[test]
fn other_tools_files_are_not_read_while_importing_is_off() {
    let world = World::new();
    world.agent_in(".claude/agents", "a", "");
    let folders = Folders::new(&world.home, &world.project).import(false);
    assert_eq!(Registry::new(folders).agents().entries().len(), 2);
}

#[test]
fn markdown_in_codexs_folder_is_no_agent() {
    let world = World::new();
    world.write(".codex/agents/README.md", "---\nname: readme\n---\n");
    assert!(registry(&world).agents().find("readme").is_err());
}

#[test]
fn a_folder_whose_name_only_starts_like_codexs_holds_markdown() {
    let world = World::new();
    world.agent_in("~/.codex/agents-repo/.bricks/agents", "a", "");
    let folders = Folders::new(&world.home, world.path("~/.codex/agents-repo"));
    assert!(Registry::new(folders).agents().find("a").is_ok());
}

#[test]
fn a_broken_file_blocks_its_name_or_else_its_stem() {
    let world = World::new();
    for name in ["a", "b", "c", "d", "e", "f", "g", "h"] {
        world.global_agent(name, "");
    }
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
}

#[test]
fn a_broken_link_above_a_native_folder_blocks_lower_scopes() {
    let world = World::new();
    world.link(".bricks", "nowhere");
    assert_has!(
        winner(&world, "explore"),
        ".bricks: this link leads to nothing"
    );
}

#[test]
fn another_tools_folder_that_cannot_be_read_blocks_nothing() {
    let world = World::new();
    world.write(".claude/agents", "a file, not a folder");
    assert_eq!(winner(&world, "explore"), "the built-in agent");
}

#[test]
fn a_folder_with_too_many_files_blocks_lower_scopes() {
    let world = World::new();
    for number in 0..=20_000 {
        world.write(&format!(".bricks/agents/{number}"), "");
    }
    assert_has!(winner(&world, "explore"), "more than 20,000 files");
}

#[test]
fn of_two_files_with_one_name_the_first_path_wins_and_both_are_warned() {
    let world = World::new();
    let first = world.write(".bricks/agents/a/deep.md", "---\nname: café\n---\n");
    world.write(".bricks/agents/b.md", "---\nname: \" cafe\u{301}\"\n---\n");
    let agents = registry(&world).agents();
    assert_eq!(agents.find("café ").unwrap().place(), first);
    let statuses: Vec<_> = agents.named("café").map(|file| file.status).collect();
    assert_eq!(statuses, [FileStatus::Active, FileStatus::Shadowed]);
    for file in agents.named("café") {
        assert_has!(file.diagnostics[0].message, "same name");
    }
}

#[test]
fn links_are_followed_and_a_loop_is_reported() {
    let world = World::new();
    world.write("~/shared/helper.agent.md", "---\ntools: [edit]\n---\n");
    world.link(".claude/agents/shared", world.path("~/shared"));
    world.link("~/shared/again", ".");
    let agents = registry(&world).agents();
    let (_, helper) = agents.find_definition("helper").unwrap();
    assert!(helper.rights.allowed.contains("write_file"));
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
    wait_until(|| Arc::ptr_eq(&definition("same"), &definition("same")));
    let before = definition("same");
    for digit in 2..9 {
        world.agent("edited", &format!("description: {digit}"));
        assert_eq!(definition("edited").description, Some(digit.to_string()));
    }
    assert!(Arc::ptr_eq(&before, &definition("same")));
}

#[test]
fn unchanged_files_give_the_very_same_agents_and_any_change_shows() {
    let world = World::new();
    world.agent("a", "description: one");
    world.link(".bricks/agents/dangling.md", "nowhere");
    let registry = registry(&world);
    let wait_until_cached = || wait_until(|| Arc::ptr_eq(&registry.agents(), &registry.agents()));

    wait_until_cached();
    world.agent("a", "description: two");
    let agents = registry.agents();
    let (_, agent) = agents.find_definition("a").unwrap();
    assert_eq!(agent.description.as_deref(), Some("two"));

    wait_until_cached();
    fs::remove_file(world.path(".bricks/agents/a.md")).unwrap();
    assert!(registry.agents().find("a").is_err());
}
