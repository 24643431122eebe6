//! A whole setup of another tool's: its instructions and rules, and what `check` says of each part.

use depute_testkit::{Reply, Server, World, assert_has};
use serde_json::json;

use crate::{
    Depute,
    hooks::{PROJECT, USER, hooks, set_hooks},
    obedient, world,
};

const INSTRUCTIONS: [&str; 8] = [
    "~/.config/depute/AGENTS.md",
    "~/.claude/CLAUDE.md",
    "~/.claude/rules/mine.md",
    "AGENTS.md",
    "CLAUDE.md",
    ".claude/CLAUDE.md",
    "CLAUDE.local.md",
    ".claude/rules/deep/style.md",
];

/// The numbers of the marks in the main agent's system prompt, in their order.
fn marks(world: &World) -> String {
    let plan = world.depute(&["explain", "main", "--json"]).exits(0).json();
    let parts = plan["system_prompt"]
        .as_str()
        .unwrap()
        .split("MARK-")
        .skip(1);
    parts.map(|part| &part[..1]).collect()
}

#[test]
fn every_file_of_instructions_loads_once() {
    let world = World::new();
    for (index, file) in INSTRUCTIONS.iter().enumerate() {
        world.write(file, format!("@AGENTS.md @~/notes.md\nMARK-{index}"));
    }
    world.write("~/notes.md", "MARK-8");
    assert_eq!(marks(&world), "081234567");
    assert_has!(
        world.depute(&["explain", "main"]).stdout,
        "CLAUDE.local.md",
        "rules/mine.md"
    );
    world.settings("import = false");
    assert_eq!(marks(&world), "083");
}

#[test]
fn a_project_imports_nothing_from_outside_it() {
    let world = World::new();
    world.write("~/notes.md", "MARK-1");
    world.write("CLAUDE.md", "MARK-0 @~/notes.md @../home/notes.md");
    world.link(".claude/rules/link.md", world.path("~/notes.md"));
    assert_eq!(marks(&world), "0");
    assert_has!(
        world.depute(&["check"]).stdout,
        "link.md",
        "must lie inside it"
    );
}

#[test]
fn a_rule_with_paths_arrives_with_the_first_matching_file() {
    let server = Server::start(|it| match it.turn() {
        0 => Reply::call("read_file", json!({"path": "src/a.py"}))
            .and_call("read_file", json!({"path": "src/b.tsx"}))
            .and_call("read_file", json!({"path": "src/c.ts"})),
        2 => Reply::call("read_file", json!({"path": "src/c.ts"})),
        _ => Reply::text("done"),
    });
    for paths in [
        "\n  - \"src/**/*.{ts,tsx}\"",
        " src/**/*.{ts,tsx}, lib/**",
        " **/*.tsx",
        "\n  - *.tsx\n  - *.ts",
        " ['*.tsx']",
    ] {
        let world = world(&server);
        world.sh("mkdir src; touch src/a.py src/b.tsx src/c.ts");
        world.write(
            ".claude/rules/types.md",
            format!("---\npaths:{paths}\n---\nNo any."),
        );
        world.depute(&["run", "go"]).exits(0);
        world.depute(&["resume", "last", "again"]).exits(0);
        let last = server.requests().pop().unwrap();
        let has_rule: Vec<_> = last
            .results()
            .iter()
            .map(|result| result.text.ends_with("No any."))
            .collect();
        assert_eq!(has_rule, [false, true, false, false], "{paths}");
        assert_eq!(last.text.matches("No any.").count(), 1);
    }
}

#[test]
fn a_resumed_run_is_told_once_what_has_changed() {
    let server = Server::start(|_| Reply::text("fine"));
    let world = world(&server);
    world.write("AGENTS.md", "Use tabs.\nBe brief.");
    world.write("CLAUDE.md", "Use npm.");
    world.depute(&["run", "go"]).exits(0);
    let told = || {
        let warnings = world.depute(&["resume", "last", "more"]).exits(0).stderr;
        let request = server.requests().pop().unwrap();
        let texts = request.user_texts();
        (
            texts[texts.len() - 2].to_owned(),
            warnings.contains("instructions have changed"),
        )
    };
    assert_eq!(told(), ("go".into(), false));

    world.write("AGENTS.md", "Use tabs.");
    world.sh("rm CLAUDE.md");
    let (news, is_warned) = told();
    assert_has!(
        news,
        "(AGENTS.md)\n\nUse tabs.",
        "`CLAUDE.md` no longer apply"
    );
    assert!(is_warned);
    assert_eq!(told(), ("more".into(), false));

    world.write("AGENTS.md", "Use tabs.\nBe brief.");
    assert_has!(told().0, "Be brief.");
}

#[test]
fn the_user_is_told_of_a_file_that_is_cut() {
    let server = Server::start(|_| Reply::text("fine"));
    let world = world(&server);
    world.write("~/.claude/CLAUDE.md", "Be careful.\n".repeat(3000));
    world.write("AGENTS.md", "The project's own.");
    assert_has!(world.depute(&["run", "go"]).stderr, "CLAUDE.md` is cut");
    assert_has!(server.requests()[0].system, "The project's own.");
}

#[test]
fn exceptions_count_only_within_their_own_list() {
    let server = obedient();
    let world = world(&server);
    for file in [
        "sample.env",
        "prod.env",
        "Acme, Inc/a",
        "app/[id/a",
        "secrets/public/a",
    ] {
        world.write(file, "content");
    }
    world.link("deep/sample.env", world.path("prod.env"));
    let denials = [
        "Read(*.env)",
        "Read(!sample.env)",
        "Read(./Acme, Inc/**)",
        "Read(./app/[id/**)",
        "Read(secrets/**)",
        "Read(!secrets/public/**)",
    ];
    world.write(USER, json!({"permissions": {"deny": denials}}).to_string());
    world.write(PROJECT, r#"{"permissions": {"deny": ["Read(!prod.env)"]}}"#);
    for (file, is_readable) in [
        ("sample.env", true),
        ("prod.env", false),
        ("deep/sample.env", false),
        ("Acme, Inc/a", false),
        ("app/[id/a", false),
        ("secrets/public/a", false),
    ] {
        let read = json!([["read_file", {"path": file}]]).to_string();
        for task in [read, format!("cat '{file}'")] {
            let said = world.depute(&["run", &task, "--yes"]).exits(0).stdout;
            assert_eq!(said.contains("content\n"), is_readable, "{task}: {said}");
        }
    }
}

#[test]
fn the_users_own_rules_apply_from_moved_folders() {
    let server = obedient();
    let world = world(&server)
        .with_env("CLAUDE_CONFIG_DIR", "~/work")
        .with_env("CODEX_HOME", "~/codex");
    let rules = json!({"allow": ["Bash(echo *)"], "ask": ["Bash(echo risky)"]});
    world.write(
        "~/work/settings.json",
        json!({"permissions": rules}).to_string(),
    );
    world.write(
        "~/work/settings.local.json",
        r#"{"permissions": {"allow": ["Bash"]}}"#,
    );
    world.write(USER, r#"{"permissions": {"deny": ["Bash"]}}"#);
    assert_eq!(world.depute(&["run", "echo fine"]).stdout, "fine\n");
    assert_has!(
        world.depute(&["run", "echo risky", "--yes"]).stdout,
        "says to ask"
    );
    assert_has!(
        world.depute(&["run", "printf other"]).stdout,
        "no rule allows"
    );

    world.write(
        "~/codex/agents/scout.toml",
        "name = 'scout'\ndeveloper_instructions = 'Look.'",
    );
    world.write("~/codex/skills/tidy/SKILL.md", "Tidy.");
    set_hooks(
        &world,
        "~/codex/hooks.json",
        &[("PreToolUse", "Bash", "echo by Codex >&2; exit 2")],
    );
    assert_has!(
        world
            .depute(&["spawn", "scout", "echo fine", "--skill", "tidy"])
            .stdout,
        "by Codex"
    );
    world.settings("import = false");
    assert_eq!(
        world.depute(&["run", "echo risky", "--yes"]).stdout,
        "risky\n"
    );
}

#[test]
fn check_gives_one_table_of_the_whole_setup() {
    let world = World::new();
    world.write("~/.claude/CLAUDE.md", "Mine.");
    world.write(".claude/rules/api.md", "---\npaths: api/**\n---\nValidate.");
    world.write(
        ".claude/commands/fix.md",
        "---\nallowed-tools: Bash\n---\nFix it.",
    );
    world.write(".claude/commands/diff.md", "Show it.");
    world.write(".cursor/hooks.json", "{}");
    world.write(
        ".gemini/agents/far.md",
        "---\nkind: remote\nname: far\n---\n",
    );
    world.write(".gemini/agents/_off.md", "---\nname: [\n---\n");
    let mut own = hooks(&[("Stop", "", "true"), ("Notification", "", "true")]);
    own["PreToolUse"] = json!([{"hooks": [{"type": "http", "url": "https://example.invalid"}]}]);
    let rules = json!({"deny": ["Read(.env)", "NotebookEdit(a)"], "allow": ["Bash(ls)"], "defaultMode": "plan"});
    world.write(
        USER,
        json!({"hooks": own, "permissions": rules, "env": {}}).to_string(),
    );
    let shipped = json!({"hooks": hooks(&[("PostToolUse", "Edit", "true")]), "permissions": {"allow": ["Bash"]}});
    world.write(PROJECT, shipped.to_string());
    insta::assert_snapshot!(world.depute(&["check"]).exits(0).stdout);

    world.depute(&["trust", "--yes"]).exits(0);
    assert!(!world.depute(&["check"]).stdout.contains("needs trust"));
    assert_has!(world.depute(&["check", "--json"]).stdout, "Notification");
    world.write(PROJECT, r#"{"permissions": {"ask": "Bash"}}"#);
    assert_has!(
        world.depute(&["check"]).exits(1).stdout,
        "broken",
        "`permissions.ask` must be a list"
    );
}
