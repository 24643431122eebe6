use depute_testkit::{Reply, Server, assert_has};
use serde_json::json;

use crate::{Depute, obedient, world};

const SECRET: &str = "decoy-of-the-project";
const REPOSITORY: &str = "git init -q; git config user.name a; git config user.email a@b";

#[test]
fn a_rule_allows_and_denies_commands_without_a_terminal() {
    let server = obedient();
    let world = world(&server);
    world.sh("git init -q; touch new");
    let allowing = |script| {
        world
            .depute(&["run", script, "--allow", "bash(git status *)"])
            .exits(0)
            .stdout
    };
    assert_eq!(allowing("git status -s"), "?? new\n");
    for script in [
        "git status; touch x",
        "git status $(touch x)",
        "git status > x",
        "git statusx",
    ] {
        assert_has!(allowing(script), "bash was denied: no rule allows");
    }
    for script in ["true && touch x", "A=1 touch x", "sh -c 'touch x'"] {
        let said = world.depute(&[
            "run",
            script,
            "--yes",
            "--full-access",
            "--allow",
            "bash",
            "--deny",
            "bash(touch *)",
        ]);
        assert_has!(
            said.stdout,
            "the rule `bash(touch *)` from --deny denies it"
        );
    }
    assert!(!world.path("x").exists());
}

#[test]
fn allowing_gives_no_tool_and_opens_no_guard() {
    let server = obedient();
    let world = world(&server);
    let calls = json!([["bash", {"command": "true"}], ["write_file", {"path": ".bricks/agents/a.md", "content": ""}]]).to_string();
    let everything = ["--allow", "bash", "--allow", "edit"];
    assert_has!(
        world
            .depute(&[&["spawn", "explore", &calls], &everything[..]].concat())
            .stdout,
        "`bash` is not available"
    );
    assert_has!(
        world
            .depute(&[&["run", &calls], &everything[..]].concat())
            .stdout,
        "[No output.]",
        "Only a person"
    );
    assert_has!(
        world
            .depute(&["run", &calls, "--yes", "--deny", "Bash"])
            .stdout,
        "the rule `Bash` from --deny"
    );
    assert!(
        !server
            .requests()
            .last()
            .unwrap()
            .tool_names()
            .contains(&"bash")
    );
}

#[test]
fn a_denied_file_reaches_the_model_by_no_route() {
    let server = obedient();
    let world = world(&server);
    // Masking would hide what this is to find.
    world.settings("[sandbox]\nmask_secrets = false");
    world.write("AGENTS.md", "Be brief. @.env @soft @hard");
    let files = format!(
        "echo 'KEY={SECRET}' > .env; echo open > notes; git add .; git commit -qm one; echo 'OTHER={SECRET}' >> .env
        ln -s .env soft; ln .env hard; mkdir sub gone; ln -s ../.env sub/AGENTS.md; ln -s .. sub/up
        echo 'REAL={SECRET}' > sub/real; mkdir app; ln -s ../sub/real app/.env"
    );
    world.sh(&format!("{REPOSITORY}; {files}"));
    let paths = [
        ".env",
        "soft",
        "hard",
        "sub/up/.env",
        "sub/../.env",
        "sub/real",
        "app/.env",
    ];
    let mut calls = Vec::new();
    for path in paths {
        calls.extend([
            json!(["read_file", {"path": path}]),
            json!(["grep", {"pattern": "=", "path": path}]),
            json!(["edit_file", {"path": path, "old_string": "KEY=decoy-of-a", "new_string": "x"}]),
            json!(["git", {"command": "blame", "path": path}]),
            json!(["git", {"command": "show", "revision": format!("HEAD:{path}")}]),
            json!(["bash", {"command": format!("cat {path}")}]),
            json!(["spawn_agent", {"agent": "general", "task": "[]", "instructions_file": path}]),
        ]);
    }
    calls.extend([
        json!(["grep", {"pattern": "=|open"}]),
        json!(["read_file", {"path": "sub"}]),
    ]);
    calls.extend(["diff", "show"].map(|command| json!(["git", {"command": command}])));
    calls.push(json!(["bash", {"command": "git log -p"}]));
    let said = world
        .depute(&[
            "run",
            &json!(calls).to_string(),
            "--yes",
            "--deny",
            "read(.env)",
        ])
        .exits(0);
    assert_has!(
        said.stdout,
        "the rule `read(.env)` from --deny",
        "notes:1:open",
        "+open",
        "Left out by a rule"
    );
    assert!(
        server
            .requests()
            .iter()
            .all(|request| !request.text.contains(SECRET)),
        "{}",
        said.stdout
    );

    let said = world.depute(&["run", &json!(calls[..1]).to_string()]);
    assert_has!(said.stdout, SECRET);
}

#[test]
fn a_denied_file_that_only_history_holds_is_removed_from_gits_output() {
    let server = obedient();
    let world = world(&server);
    world.sh(&format!(
        "{REPOSITORY}; echo PORT=3000 > other; echo 'Ada earns 1234' > pay; git add .; git commit -qm a; git rm -q pay; git commit -qm b"
    ));
    let run = |rule| {
        world
            .depute(&[
                "run",
                "git log -p; git show HEAD~:pay; cat other",
                "--yes",
                "--deny",
                rule,
            ])
            .exits(0)
    };
    let said = run("read(pay)").stdout;
    assert!(!said.contains("Ada"), "{said}");
    assert_has!(said, "+PORT=3000", "[hidden by a rule]");
    let run = |rule| {
        world
            .depute(&["run", "cat other", "--yes", "--deny", rule])
            .exits(0)
    };
    world.write("../unseen", "PORT=3000");
    assert_eq!(
        run("read(../unseen)").stdout,
        "PORT=3000\n",
        "what is hidden needs no mask"
    );
}

#[test]
fn claudes_denials_are_honoured_and_nothing_else_of_a_projects() {
    let server = obedient();
    let world = world(&server);
    ["a", "b", "c"]
        .iter()
        .for_each(|name| _ = world.write(name, SECRET));
    let project = r#"{"permissions": {"allow": ["Bash"], "deny": ["Read(/a)", "Skill(x)", "WebSearch(*)", "NotebookEdit"]}}"#;
    world.write(".claude/settings.json", format!("\u{feff}{project}"));
    world.write(
        ".claude/settings.local.json",
        r#"{"permissions": {"deny": ["Read(./b)"]}}"#,
    );
    world.write(
        "~/.claude/settings.json",
        r#"{"permissions": {"deny": ["Read(c)"]}}"#,
    );
    let calls = ["a", "b", "c"].map(|path| json!(["read_file", {"path": path}]));
    let calls = json!([&calls[..], &[json!(["bash", {"command": "true"}])]].concat()).to_string();
    let said = world.depute(&["run", &calls]).exits(0);
    assert_has!(
        said.stdout,
        "`Read(/a)`",
        "settings.local.json",
        "home/.claude/settings.json",
        "nobody to ask"
    );
    assert!(
        !said.stdout.contains(SECRET) && said.stderr.matches("warning").count() == 1,
        "{}",
        said.stderr
    );
    assert_has!(said.stderr, "warning: calls of bash were denied");

    for (broken, fault) in [
        ("{\n\"deny\": 1,\n}", ":3: this is not valid JSON"),
        (
            "{\"permissions\": {\"deny\": [\n\"Read(a\"]}}",
            ":2: the rule",
        ),
    ] {
        world.write(".claude/settings.json", broken);
        assert_has!(
            world.depute(&["run", &calls]).exits(2).stderr,
            format!(".claude/settings.json{fault}"),
            "import = false"
        );
        world.depute(&["list"]).exits(0);
    }
    world.settings("import = false");
    assert_eq!(
        world
            .depute(&["run", &calls])
            .stdout
            .matches(SECRET)
            .count(),
        3
    );
}

#[test]
fn a_rule_that_cannot_be_read_is_an_error_with_its_place() {
    let server = obedient();
    let world = world(&server);
    for rule in [
        "bash(ls",
        "bsh(ls)",
        "Bsh",
        "bash()",
        "",
        "ls -l",
        "read([)",
        "bash(a), read(b)",
        "deploy(x)",
        "read(!a)",
    ] {
        assert_has!(
            world
                .depute(&["run", "true", "--deny", rule])
                .exits(2)
                .stderr,
            "--deny",
            "can't be read"
        );
    }
    world.settings("[permissions]\ndeny = [\n  'read(a)',\n  'raed(b)',\n]");
    assert_has!(
        world.depute(&["run", "true"]).exits(2).stderr,
        "settings.toml:4:",
        "did you mean `read`?"
    );
    world.settings("");
    assert_has!(
        world
            .depute(&["run", "true", "--deny", "deploy"])
            .exits(0)
            .stderr,
        "`deploy` from --deny is about no tool"
    );
}

#[test]
fn explain_gives_the_verdict_the_rule_and_its_source() {
    let server = obedient();
    let world = world(&server);
    let agent = world.agent(
        "reviewer",
        "tools: Read, Bash(git *)\ndisallowedTools: Bash(git reset:*)",
    );
    world.settings("[permissions]\ndeny = ['bash(git push *)']");
    let settings = world.path("~/.config/depute/settings.toml");
    for (call, expected) in [
        (
            "bash(git push origin)",
            json!(["deny", "bash(git push *)", settings]),
        ),
        (
            "bash(git reset --hard)",
            json!(["deny", "bash(git reset:*)", agent]),
        ),
        (
            "bash(git log)",
            json!(["allow", "bash(git log *)", "--allow"]),
        ),
        ("bash(git stash)", json!(["ask", null, null])),
        ("bash(git diff)", json!(["allow", null, null])),
        ("bash(ls)", json!(["ask", "bash", agent])),
        ("Read(a)", json!(["allow", null, null])),
        ("read(/etc/hostname)", json!(["deny", null, null])),
        ("edit(a)", json!(["deny", null, null])),
    ] {
        let flags = [
            "explain",
            "reviewer",
            "--json",
            "--allow",
            "bash(git log *)",
            "--call",
            call,
        ];
        let call = &world.depute(&flags).exits(0).json()["call"];
        assert_eq!(
            json!([call["verdict"], call["rule"], call["source"]]),
            expected
        );
    }
    assert_has!(
        world
            .depute(&["explain", "reviewer", "--call", "bash(git push)"])
            .stdout,
        "call      deny",
        settings
    );
    assert_eq!(
        world.depute(&["list", "--json"]).json()[0]["ask"],
        json!(["bash"])
    );
}

#[test]
fn patterns_and_a_flags_denials_bind_children_and_outlast_a_resume() {
    let calls = ["echo allowed", "touch x", "id"]
        .into_iter()
        .fold(Reply::default(), |reply, command| {
            reply.and_call("bash", json!({"command": command}))
        });
    let server = Server::scripted([
        (
            "go",
            vec![
                Reply::text("First."),
                Reply::spawns("narrow", ["child"]),
                Reply::echo(),
            ],
        ),
        ("child", vec![calls.clone(), Reply::echo()]),
        (
            "late",
            vec![
                Reply::text("First."),
                Reply::text("Second."),
                calls.clone(),
                Reply::echo(),
            ],
        ),
        ("alone", vec![Reply::text("First."), calls, Reply::echo()]),
    ]);
    let world = world(&server);
    world.agent("narrow", "tools: Bash(echo *), Bash(touch *)");
    for start in [&["run", "go"][..], &["spawn", "narrow", "alone"]] {
        world
            .depute(&[start, &["--deny", "bash(touch *)"]].concat())
            .exits(0);
        let said = world
            .depute(&["resume", "last", "more", "--yes"])
            .exits(0)
            .stdout;
        assert_has!(
            said,
            "allowed\n",
            "`bash(touch *)` from --deny",
            "the agent's file says to ask"
        );
    }
    world.depute(&["spawn", "general", "late"]).exits(0);
    world
        .depute(&["resume", "last", "more", "--deny", "bash(touch *)"])
        .exits(0);
    assert_has!(
        world.depute(&["resume", "last", "more", "--yes"]).stdout,
        "`bash(touch *)` from --deny"
    );
    world.write("rows", r#"{"agent": "narrow", "task": "child"}"#);
    assert_has!(
        world
            .depute(&["batch", "rows", "--yes", "--deny", "bash(touch *)"])
            .stdout,
        "from --deny"
    );
    assert!(!world.path("x").exists());
}

#[test]
fn the_main_agents_spawns_can_be_explained() {
    let world = world(&obedient());
    let verdict = |more: &[&str]| {
        let command = [
            &["explain", "main", "--call", "agent(general)", "--json"],
            more,
        ]
        .concat();
        world.depute(&command).exits(0).json()["call"]["verdict"].clone()
    };
    assert_eq!(
        [verdict(&[]), verdict(&["--deny", "agent(general)"])],
        ["allow", "deny"]
    );
    let plan = world
        .depute(&["explain", "main", "--model", "anthropic/other", "--json"])
        .exits(0)
        .json();
    assert_eq!(plan["model"]["value"], "anthropic/other");
}
