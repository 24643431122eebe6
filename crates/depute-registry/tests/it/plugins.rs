//! What people have installed for other tools.

use depute_registry::{FileStatus, Folders, Registry, Scope};
use depute_testkit::{World, assert_has};
use serde_json::json;

use crate::registry;

fn skill(world: &World, folder: &str, fields: &str) {
    world.write(
        &format!("{folder}/SKILL.md"),
        format!("---\ndescription: d\n{fields}\n---\nIn ${{CLAUDE_PLUGIN_ROOT}}."),
    );
}

#[test]
fn newer_folders_give_way_to_every_older_one() {
    let world = World::new();
    let codex = world.write(".codex/agents/a.toml", "developer_instructions = 'x'");
    world.write(".codex/agents/README.md", "---\nname: readme\n---\n");
    let droid = world.agent_in("~/.factory/droids", "a", "");
    let cursor = world.agent_in("~/.cursor/agents", "a", "");
    for path in [cursor, codex, droid] {
        assert_eq!(registry(&world).agents().find("a").unwrap().place(), path);
        std::fs::remove_file(path).unwrap();
    }
    assert!(registry(&world).agents().find("readme").is_err());
}

#[test]
fn only_plugins_that_are_installed_here_and_enabled_load() {
    let world = World::new();
    let root = |folder: &str| world.path(&format!("~/.claude/plugins/cache/m/{folder}"));
    for folder in ["kit/2", "kit/1", "off/1", "elsewhere/1", "own/1"] {
        let text = "---\nname: a\ndisallowedTools: Bash(${CLAUDE_PLUGIN_ROOT}/s.sh:*)\n---\nSee ${CLAUDE_PLUGIN_ROOT}/x";
        world.write(root(folder).join("agents/deep/a.md").as_str(), text);
        skill(&world, root(folder).join("skills/s").as_str(), "");
    }
    world.write(
        root("own/1/more/b.md").as_str(),
        "---\ndescription: d\n---\n",
    );
    let manifest = json!({"agents": ["./more/b.md", "../../kit/1/agents"]});
    world.write(
        root("own/1/.claude-plugin/plugin.json").as_str(),
        manifest.to_string(),
    );
    let user = |folder| json!([{"scope": "user", "installPath": root(folder)}]);
    let local = |folder, project| json!([{"scope": "local", "installPath": root(folder), "projectPath": project}]);
    let plugins = json!({
        "kit@m": user("kit/2"), "off@m": user("off/1"),
        "elsewhere@m": local("elsewhere/1", &world.home), "own@m": local("own/1", &world.project),
    });
    world.write(
        "~/.claude/plugins/installed_plugins.json",
        json!({"version": 2, "plugins": plugins}).to_string(),
    );
    let enabled = json!({"kit@m": true, "off@m": true, "elsewhere@m": true, "own@m": true});
    world.write(
        "~/.claude/settings.json",
        json!({"enabledPlugins": enabled}).to_string(),
    );
    world.write(
        ".claude/settings.local.json",
        r#"{"enabledPlugins": {"off@m": false}}"#,
    );

    let (agents, skills) = (registry(&world).agents(), registry(&world).skills());
    assert_eq!(
        Vec::from_iter(agents.active().skip(2).map(|it| it.name.as_str())),
        ["own:b", "kit:deep:a"]
    );
    assert_eq!(
        agents.find_definition("kit:deep:a").unwrap().1.instructions,
        format!("See {}/x", root("kit/2"))
    );
    let patterns = format!(
        "{:?}",
        agents
            .find_definition("kit:deep:a")
            .unwrap()
            .1
            .restrictions()
            .patterns()
    );
    assert_has!(patterns, root("kit/2/s.sh"));
    assert_eq!(
        Vec::from_iter(skills.active.iter().map(|it| it.name.as_str())),
        ["own:s", "kit:s"]
    );
    assert_eq!(
        skills.find_for("s", "kit:deep:a").unwrap().body().unwrap(),
        format!("In {}.", root("kit/2"))
    );
    assert!(
        registry(&world)
            .adopt(agents.find("own:b").unwrap(), Scope::Project)
            .is_err()
    );
    let manifest = agents
        .entries()
        .iter()
        .find(|it| it.place().ends_with("plugin.json"))
        .unwrap();
    assert_has!(
        manifest.diagnostics[0].to_string(),
        "the plugin has no `../../kit/1/agents`"
    );

    world.write(".claude/settings.local.json", "{");
    let agents = registry(&world).agents();
    assert_eq!(agents.active().count(), 2);
    assert_has!(
        agents.entries()[2].diagnostics[0].to_string(),
        "not JSON",
        "line 1"
    );
}

#[test]
fn other_tools_skills_load_in_groups_and_below_every_native_one() {
    let world = World::new();
    skill(&world, "~/.bricks-project-desktop/skills/a", "");
    skill(&world, ".claude/skills/a", "");
    skill(
        &world,
        "~/.agents/skills/engineering/tdd",
        "disable-model-invocation: true",
    );
    skill(
        &world,
        "~/.agents/skills/engineering/tdd/examples/inner",
        "",
    );
    world.write(
        "~/.qwen/skills/windows/skill.md",
        "\u{feff}---\r\nname: w\r\n---\r\nOne\r\nTwo\r\n",
    );
    world.write(
        "~/.gemini/skills/latin/SKILL.md",
        b"---\ndescription: caf\xe9\n---\n",
    );
    skill(&world, "~/elsewhere/out", "");
    world.link(".cursor/skills/out", world.path("~/elsewhere/out"));
    world.link("~/.cursor/skills/loop", ".");
    let skills = registry(&world).skills();
    let files = skills
        .files
        .iter()
        .map(|it| format!("{} {}", it.skill.name, it.status));
    assert_eq!(
        Vec::from_iter(files).join(", "),
        "a active, a shadowed, out broken, tdd active, latin broken, w active"
    );
    assert_eq!(skills.find("w", None).unwrap().body().unwrap(), "One\nTwo");
    assert_has!(skills.find("latin", None).unwrap_err(), "not UTF-8");
    assert_has!(skills.find("tdx", None).unwrap_err(), "did you mean `tdd`?");
    assert!(skills.find("tdd", None).is_ok() && skills.find_for("tdd", "agent").is_err());
    let own = Registry::new(Folders::new(&world.home, &world.project).import(false))
        .skills()
        .files;
    assert_eq!(
        Vec::from_iter(own.iter().map(|it| it.status)),
        [FileStatus::Active]
    );
}

#[test]
fn a_skill_that_was_put_away_or_hidden_by_a_slipped_line_is_not_offered() {
    let world = World::new();
    skill(&world, ".bricks/skills/.disabled/old", "");
    skill(&world, ".claude/skills/a", "disable-model-invocation:true");
    skill(
        &world,
        ".claude/skills/b",
        "  disable-model-invocation: true",
    );
    world.write(
        ".claude/skills/c/SKILL.md",
        "# Note\n---\ndisable-model-invocation: true\n---\n",
    );
    world.write(".claude/skills/d/SKILL.md.txt", "");
    let skills = registry(&world).skills();
    assert!(
        skills.files.len() == 4 && skills.active.iter().all(|skill| !skill.offered),
        "{skills:?}"
    );
    assert_has!(skills.find("d", None).unwrap_err(), "rename it to SKILL.md");
}

#[test]
fn a_folder_whose_name_only_starts_like_codexs_holds_markdown() {
    let world = World::new();
    world.agent_in("~/.codex/agents-repo/.bricks/agents", "a", "");
    let folders = Folders::new(&world.home, world.path("~/.codex/agents-repo"));
    assert!(Registry::new(folders).agents().find("a").is_ok());
}

#[test]
fn a_skills_folder_that_cannot_be_listed_is_told_of() {
    let world = World::new();
    world.write(".bricks/agents/.keep", "");
    world.link(".bricks/skills", "skills");
    assert_has!(
        registry(&world).skills().files[0].diagnostics[0].to_string(),
        "its folder can't be listed"
    );
}
