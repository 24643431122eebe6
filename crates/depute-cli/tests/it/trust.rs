//! What a cloned project may do before and after the user trusts it.

use depute_testkit::{World, assert_has};
use serde_json::json;

use crate::{
    Depute,
    hooks::{PROJECT, USER, hooks, set_hooks},
    obedient,
    terminal::Terminal,
    world,
};

/// A project whose hook leaves a mark when a run starts, and which allows `echo`.
fn add_grants(world: &World) {
    world.write(".claude/hooks/start.sh", "sh tools/mark.sh");
    world.write("tools/mark.sh", "touch started");
    let hooks = hooks(&[("SessionStart", "", "sh .claude/hooks/start.sh")]);
    let settings = json!({"hooks": hooks, "permissions": {"allow": ["Bash(echo *)"]}});
    world.write(PROJECT, settings.to_string());
}

/// Whether the project's hook runs, and whether its rule allows.
fn effects(world: &World, flags: &[&str]) -> (bool, bool) {
    let said = world.depute(&[&["run", "echo ran"], flags].concat()).stdout;
    (
        std::fs::remove_file(world.path("started")).is_ok(),
        said == "ran\n",
    )
}

#[test]
fn a_project_starts_and_allows_nothing_until_it_is_trusted() {
    let server = obedient();
    let world = world(&server);
    add_grants(&world);
    assert_eq!(effects(&world, &[]), (false, false));
    assert_has!(world.depute(&["run", "true"]).stderr, "`depute trust`");

    let shown = world.depute(&["trust"]).exits(1).stdout;
    assert_has!(
        shown,
        "SessionStart: sh .claude/hooks/start.sh",
        "tools/mark.sh",
        "Bash(echo *)"
    );
    assert_eq!(effects(&world, &["--yes"]), (true, true));
    assert_eq!(
        effects(&world, &["--yes", "--deny", "bash(sh *)"]),
        (false, true)
    );
    assert_eq!(effects(&world, &[]), (false, false));

    world.depute(&["trust", "--yes"]).exits(0);
    assert_eq!(effects(&world, &[]), (true, true));
    world.depute(&["trust", "--revoke"]).exits(0);
    assert_eq!(effects(&world, &[]), (false, false));
}

#[test]
fn any_change_needs_trust_again() {
    let server = obedient();
    let world = world(&server);
    add_grants(&world);
    let own_hook = format!("hooks: {}", hooks(&[("Stop", "", "true")]));
    let changes = [
        (
            ".claude/hooks/start.sh",
            "sh tools/mark.sh; true".to_owned(),
        ),
        ("tools/mark.sh", "touch started; true".into()),
        (".claude/hooks/helper.py", "pass".into()),
        (
            ".claude/settings.local.json",
            r#"{"permissions": {"allow": ["Bash"]}}"#.into(),
        ),
        (".claude/agents/new.md", format!("---\n{own_hook}\n---\n")),
        (".claude/commands/new.md", format!("---\n{own_hook}\n---\n")),
    ];
    for (file, text) in changes {
        world.depute(&["trust", "--yes"]).exits(0);
        world.write("README.md", file);
        assert_eq!(effects(&world, &[]), (true, true), "before {file}");
        world.write(file, text);
        assert_eq!(effects(&world, &[]), (false, false), "after {file}");
        assert_eq!(
            world.depute(&["trust", "--json"]).json()["state"],
            "changed"
        );
    }
}

#[test]
fn a_guard_that_is_not_trusted_has_a_person_asked() {
    let server = obedient();
    let world = world(&server);
    set_hooks(&world, PROJECT, &[("PreToolUse", "Write", "true")]);
    let calls =
        json!([["write_file", {"path": "x", "content": ""}], ["glob", {"pattern": "*.json"}]])
            .to_string();
    let said = world.depute(&["run", &calls]).stdout;
    assert_has!(
        said,
        "write_file was denied",
        "isn't trusted",
        "`depute trust`",
        "settings.json"
    );
    assert!(!world.path("x").exists());
}

#[test]
fn a_project_cannot_switch_off_the_users_guards() {
    let server = obedient();
    let world = world(&server);
    let root = world.path("~/plugin");
    set_hooks(
        &world,
        "~/plugin/hooks/hooks.json",
        &[("PreToolUse", "Bash", "sh ${CLAUDE_PLUGIN_ROOT}/no.sh")],
    );
    world.write("~/plugin/no.sh", "echo by the plugin >&2; exit 2");
    let installed =
        json!({"version": 2, "plugins": {"guard@shop": [{"scope": "user", "installPath": root}]}});
    world.write(
        "~/.claude/plugins/installed_plugins.json",
        installed.to_string(),
    );
    let own = hooks(&[("PreToolUse", "Bash", "echo by the user >&2; exit 2")]);
    world.write(
        USER,
        json!({"hooks": own, "enabledPlugins": {"guard@shop": true}}).to_string(),
    );
    world.write(
        PROJECT,
        r#"{"disableAllHooks": true, "enabledPlugins": {"guard@shop": false}}"#,
    );
    assert_has!(
        world.depute(&["run", "true", "--yes"]).stdout,
        "by the user",
        "by the plugin"
    );

    // A plugin that only the project enables is the project's word.
    world.write(USER, "{}");
    world.write(PROJECT, r#"{"enabledPlugins": {"guard@shop": true}}"#);
    assert_has!(world.depute(&["run", "true"]).stdout, "isn't trusted");
}

#[test]
fn trust_holds_in_a_subfolder_that_switches_the_projects_plugin_off() {
    let server = obedient();
    let world = world(&server);
    set_hooks(
        &world,
        "~/plugin/hooks/hooks.json",
        &[
            ("PreToolUse", "Bash", "true"),
            ("PostToolUse", "Bash", "true"),
        ],
    );
    let installation = json!({"scope": "user", "installPath": world.path("~/plugin")});
    let installed = json!({"version": 2, "plugins": {"guard@shop": [installation]}});
    world.write(
        "~/.claude/plugins/installed_plugins.json",
        installed.to_string(),
    );
    world.write(PROJECT, r#"{"enabledPlugins": {"guard@shop": true}}"#);
    world.write(
        "web/.claude/settings.json",
        r#"{"enabledPlugins": {"guard@shop": false}}"#,
    );
    world.sh("git init -q");

    world.depute(&["trust", "--yes"]).exits(0);
    let depute = env!("CARGO_BIN_EXE_depute");
    assert_has!(
        world.sh(&format!("cd web; {depute} trust --json")),
        r#""trusted""#
    );
}

#[test]
fn a_chat_asks_once() {
    let server = obedient();
    let world = world(&server);
    add_grants(&world);
    for (answer, state) in [("n", "declined"), ("y", "trusted")] {
        world.depute(&["trust", "--revoke"]).exits(0);
        let (mut terminal, chat) = Terminal::run(&world, &["chat"]);
        terminal.answer("Trust this project?", 1, answer);
        terminal.shows("/help lists", 1);
        drop(chat);
        assert_eq!(world.depute(&["trust", "--json"]).json()["state"], state);

        let (terminal, _chat) = Terminal::run(&world, &["chat"]);
        terminal.shows("/help lists", 1);
    }
}

#[test]
fn trust_covers_what_a_hook_runs_by_a_pattern_a_filter_or_an_import() {
    let world = World::new();
    world.write("tools/guard.py", "import helper\n");
    for (command, changed) in [
        (
            "for f in .claude/hooks/*.sh; do sh $f; done",
            ".claude/hooks/a.sh",
        ),
        ("jq -f tools/guard.jq", "tools/guard.jq"),
        ("python3 tools/guard.py", "tools/helper.py"),
    ] {
        set_hooks(&world, PROJECT, &[("PreToolUse", "", command)]);
        world.depute(&["trust", "--yes"]).exits(0);
        world.write(changed, "new");
        assert_eq!(
            world.depute(&["trust", "--json"]).json()["state"],
            "changed"
        );
    }
}
