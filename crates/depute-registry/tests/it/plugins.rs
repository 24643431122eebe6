use camino::Utf8PathBuf;
use depute_registry::{Folders, Scope};
use depute_testkit::{World, assert_has};
use depute_types::Owner;
use serde_json::json;

use crate::{registry, write_skill};

const BUILT_IN_AGENTS: usize = 2;

fn root(world: &World, copy: &str) -> Utf8PathBuf {
    world.path(&format!("~/.claude/plugins/cache/m/{copy}"))
}

/// A home folder with four plugins, each of which has an agent `deep/a` and a skill `s`:
///
/// - `kit` is installed for the user in version 2, and version 1 is left over.
/// - `off` is installed for the user, and this project disables it.
/// - `elsewhere` is installed for another project.
/// - `own` is installed for this project. Its manifest names an agent `b`, and a folder outside it.
fn world_with_plugins() -> World {
    let world = World::new();
    let agent = "---\nname: a\ndisallowedTools: Bash(${CLAUDE_PLUGIN_ROOT}/s.sh:*)\n---\n\
        See ${CLAUDE_PLUGIN_ROOT}/x";
    for copy in ["kit/2", "kit/1", "off/1", "elsewhere/1", "own/1"] {
        world.write(root(&world, copy).join("agents/deep/a.md").as_str(), agent);
        write_skill(&world, root(&world, copy).join("skills/s").as_str(), "");
    }
    let own = root(&world, "own/1");
    let manifest = json!({"agents": ["./more/b.md", "../../kit/1/agents"]});
    world.write(own.join("more/b.md").as_str(), "---\ndescription: d\n---\n");
    world.write(
        own.join(".claude-plugin/plugin.json").as_str(),
        manifest.to_string(),
    );

    let for_user = |copy| json!([{"scope": "user", "installPath": root(&world, copy)}]);
    let for_project = |copy, project| json!([{"scope": "local", "installPath": root(&world, copy), "projectPath": project}]);
    let installed = json!({"version": 2, "plugins": {
        "kit@m": for_user("kit/2"),
        "off@m": for_user("off/1"),
        "elsewhere@m": for_project("elsewhere/1", &world.home),
        "own@m": for_project("own/1", &world.project),
    }});
    world.write(
        "~/.claude/plugins/installed_plugins.json",
        installed.to_string(),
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
    world
}

#[test]
fn only_plugins_that_are_installed_here_and_enabled_load() {
    let world = world_with_plugins();
    let agents = registry(&world).agents();
    let agent_names: Vec<_> = agents
        .active()
        .skip(BUILT_IN_AGENTS)
        .map(|file| &file.name)
        .collect();
    assert_eq!(agent_names, ["own:b", "kit:deep:a"]);
    let skills = registry(&world).skills();
    let skill_names: Vec<_> = skills.active.iter().map(|skill| &skill.name).collect();
    assert_eq!(skill_names, ["own:s", "kit:s"]);
}

#[test]
fn the_plugins_root_is_expanded_in_an_agents_body_and_patterns() {
    let world = world_with_plugins();
    let kit = root(&world, "kit/2");
    let agents = registry(&world).agents();
    let (_, agent) = agents.find_definition("kit:deep:a").unwrap();
    assert_eq!(agent.instructions, format!("See {kit}/x"));
    assert_has!(
        agent.restrictions().patterns()[0].entries[0].calls,
        kit.join("s.sh")
    );
}

#[test]
fn a_plugins_agent_gets_that_plugins_skill_with_its_root_expanded() {
    let world = world_with_plugins();
    let skills = registry(&world).skills();
    let body = skills.find_for("s", "kit:deep:a").unwrap().body().unwrap();
    assert_eq!(body, format!("In {}.", root(&world, "kit/2")));
}

#[test]
fn a_plugins_agent_cannot_be_adopted() {
    let world = world_with_plugins();
    let registry = registry(&world);
    let agents = registry.agents();
    assert!(
        registry
            .adopt(agents.find("own:b").unwrap(), Scope::Project)
            .is_err()
    );
}

#[test]
fn a_manifests_path_outside_its_plugin_is_reported() {
    let world = world_with_plugins();
    let agents = registry(&world).agents();
    let manifest = agents
        .entries()
        .iter()
        .find(|file| file.place().ends_with("plugin.json"))
        .unwrap();
    assert_has!(
        manifest.diagnostics[0],
        "the plugin has no `../../kit/1/agents`"
    );
}

#[test]
fn settings_that_cannot_be_read_keep_every_plugin_out() {
    let world = world_with_plugins();
    world.write(".claude/settings.local.json", "{");
    let agents = registry(&world).agents();
    assert_eq!(agents.active().count(), BUILT_IN_AGENTS);
    assert_has!(
        agents.entries()[BUILT_IN_AGENTS].diagnostics[0],
        "not JSON",
        "line 1"
    );
}

#[test]
fn a_plugin_brings_commands_and_may_be_one_skill() {
    let world = world_with_plugins();
    let kit = root(&world, "kit/2");
    world.write(kit.join("commands/ship.md").as_str(), "Ship it.");
    world.write(kit.join("SKILL.md").as_str(), "The whole kit.");
    let skills = registry(&world).skills();
    assert_eq!(skills.find_typed("ship").unwrap().name, "kit:ship");
    assert_eq!(
        skills.find("kit:kit", None).unwrap().body().unwrap(),
        "The whole kit."
    );
    assert!(skills.files.iter().all(|file| file.diagnostics.is_empty()));
}

#[test]
fn a_subfolder_that_switches_the_projects_plugin_off_leaves_its_guards() {
    let world = world_with_plugins();
    let switch_kit = |file: &str, is_on: bool| {
        let settings = json!({"enabledPlugins": {"kit@m": is_on}});
        world.write(file, settings.to_string());
    };
    let hooks = || {
        let folders = Folders::new(&world.home, &world.project).started_in(world.path("web/app"));
        folders.plugin_hooks()
    };
    world.write("~/.claude/settings.json", "{}");
    switch_kit(".claude/settings.json", true);
    switch_kit("web/.claude/settings.json", false);
    let kept = hooks();
    assert!(!kept.is_empty());
    for hooks in kept {
        assert!(hooks.only_guards);
        assert_eq!(hooks.source.owner, Owner::Project);
    }

    switch_kit(".claude/settings.local.json", false);
    assert_eq!(hooks(), []);

    world.sh("rm -r .claude");
    switch_kit("web/.claude/settings.json", true);
    switch_kit("web/app/.claude/settings.json", false);
    assert!(!hooks().is_empty());
}
