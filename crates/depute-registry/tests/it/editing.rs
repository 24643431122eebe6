use depute_registry::{AgentFile, EditError, Scope, template};
use depute_testkit::World;

use crate::registry;

#[test]
fn a_new_file_gets_a_slug_and_keeps_its_name() {
    let world = World::new();
    let registry = registry(&world);
    let names = [
        ("C#/.NET Janitor", "c-net-janitor"),
        ("c net: janitor", "c-net-janitor-2"),
        ("../..", "agent"),
        ("レビュー", "レビュー"),
        ("null", "null"),
    ];
    for (name, slug) in names {
        assert_eq!(
            registry.create(Scope::Project, &template(name)).unwrap(),
            world.path(&format!(".bricks/agents/{slug}.md"))
        );
        assert_eq!(registry.agents().find(name).unwrap().diagnostics, []);
    }
}

#[test]
fn a_name_that_the_scope_has_is_refused() {
    let world = World::new();
    let registry = registry(&world);
    registry.create(Scope::Project, &template("null")).unwrap();
    assert!(matches!(
        registry.create(Scope::Project, &template("null")),
        Err(EditError::Exists(..))
    ));
}

/// Loads an agent whose file is a link to `~/dotfiles/a.md`.
fn linked_agent(world: &World) -> AgentFile {
    world.link(".bricks/agents/a.md", world.agent_in("~/dotfiles", "a", ""));
    registry(world).agents().find("a").unwrap().clone()
}

#[test]
fn saving_writes_the_exact_bytes_and_keeps_a_link() {
    let world = World::new();
    let text = "\u{feff}---\r\nname: a  # mine\r\n---";
    linked_agent(&world).open().unwrap().save(text).unwrap();
    assert!(world.path(".bricks/agents/a.md").is_symlink());
    assert_eq!(world.read("~/dotfiles/a.md"), text);
}

#[test]
fn saving_refuses_a_file_that_has_changed() {
    let world = World::new();
    let agent = linked_agent(&world);
    let mut first = agent.open().unwrap();
    let mut second = agent.open().unwrap();
    first.save("first").unwrap();
    assert!(matches!(second.save("second"), Err(EditError::Conflict(_))));
    assert_eq!(world.read("~/dotfiles/a.md"), "first");
}

#[test]
fn deleting_a_link_leaves_its_target() {
    let world = World::new();
    let agent = linked_agent(&world);
    let text = world.read("~/dotfiles/a.md");
    agent.delete().unwrap();
    assert!(!world.path(".bricks/agents/a.md").is_symlink());
    assert_eq!(world.read("~/dotfiles/a.md"), text);
}

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect()
}

#[test]
fn text_is_saved_in_the_files_own_form() {
    let world = World::new();
    let path = world.write(
        ".bricks/agents/a.md",
        utf16("---\r\nname: a\n---\nOld\r\nEnd"),
    );
    let mut file = registry(&world).agents().find("a").unwrap().open().unwrap();
    file.save_text(&file.text().replace("Old", "New\nlines"))
        .unwrap();
    assert_eq!(
        std::fs::read(path).unwrap(),
        utf16("---\r\nname: a\n---\nNew\r\nlines\r\nEnd")
    );
}

#[test]
fn text_is_not_saved_over_a_file_in_another_encoding() {
    let world = World::new();
    let shift_jis = b"---\nname: a\n---\n\x83\x8c\x83\x72";
    let path = world.write(".bricks/agents/a.md", shift_jis);
    let mut file = registry(&world)
        .agents()
        .named("a")
        .next()
        .unwrap()
        .open()
        .unwrap();
    assert!(matches!(
        file.save_text(&file.text()),
        Err(EditError::Unusable(..))
    ));
    assert_eq!(std::fs::read(path).unwrap(), shift_jis);
}

#[test]
fn a_copy_of_a_copilot_agent_has_the_same_rights() {
    let lists = [
        "['edit', 'search']",
        "edit",
        "\r\n  - edit/*\r\n  - bash(git edit)",
        "[Edit(docs/**), edit/editFiles]",
    ];
    for (tools, folder) in lists
        .into_iter()
        .flat_map(|tools| [(tools, ".github"), (tools, ".claude")])
    {
        let world = World::new();
        world.write(
            &format!("{folder}/agents/a.agent.md"),
            format!("---\ndescription: I edit\ntools: {tools}\n---\nedit"),
        );
        let registry = registry(&world);
        let theirs = registry.agents().find("a").unwrap().clone();
        let path = registry.adopt(&theirs, Scope::Project).unwrap();
        let ours = registry.agents().find("a").unwrap().clone();
        assert_eq!(ours.path, Some(path));
        let theirs = theirs.definition.unwrap();
        let ours = ours.definition.unwrap();
        assert!(ours.restrictions().allows("write_file"), "{tools}");
        assert_eq!(ours.restrictions(), theirs.restrictions());
        assert_eq!(ours.description, theirs.description);
        assert_eq!(ours.instructions, "edit");
    }
}
