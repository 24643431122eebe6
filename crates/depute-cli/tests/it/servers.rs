use depute_testkit::{Reply, Server, Wire, World, assert_has, is_locked, wait_until};
use rustix::process::Signal;
use serde_json::json;

use crate::{Depute, WIRE_MODELS, obedient, on_every_wire, world};

fn docs(world: &World) -> String {
    format!(
        "[mcp.docs]\ncommand = 'python3'\nargs = {}\n",
        json!(world.mcp_server("docs"))
    )
}

#[test]
fn an_agent_calls_a_servers_tools_on_every_wire_with_its_arguments_as_written() {
    let (server, arguments) = (obedient(), json!({"text": "", "n": "3", "other": null}));
    let (world, providers) = on_every_wire(&server);
    world.settings(&format!("{providers}\n{}", docs(&world)));
    world.agent("reader", "tools: [mcp__docs]");
    let calls = json!([["mcp__docs__echo", arguments], ["mcp__docs__picture", {}]]).to_string();
    for (model, &wire) in WIRE_MODELS.into_iter().zip(Wire::ALL) {
        let said = world
            .depute(&[
                "spawn",
                "reader",
                &calls,
                "--model",
                model,
                "--allow",
                "mcp__docs",
            ])
            .exits(0);
        assert_has!(said.stdout, r#"echo {"text": "", "n": "3", "other": null}"#);
        assert_has!(said.stderr, "`odata` of the MCP server `docs` is left out");
        let last = server.requests().pop().unwrap();
        assert_eq!((last.wire, last.tools.len()), (Some(wire), 12));
        assert!(last.text.contains("iVBORw0KGgo="), "{model}");
    }
}

#[test]
fn calls_are_asked_for_like_commands_and_rules_and_restrictions_apply() {
    let server = obedient();
    let world = world(&server);
    world.settings(&docs(&world));
    let calls = json!([["mcp__docs__echo", {}], ["mcp__docs__write", {}]]).to_string();
    let spawn = |fields: &str, flags: &[&str]| {
        world.agent("a", &format!("tools: [read_file, 'docs/*']\n{fields}"));
        world
            .depute(&[&["spawn", "a", &calls], flags].concat())
            .exits(0)
            .stdout
    };
    assert_eq!(
        spawn("", &[])
            .matches("it calls the server `docs`, and there is nobody to ask")
            .count(),
        2
    );
    assert_has!(
        spawn("", &["--allow", "mcp__docs__echo"]),
        "echo {}",
        "mcp__docs__write was denied"
    );
    assert_has!(spawn("", &["--yes"]), "echo {}", "write {}");
    assert_has!(
        spawn("", &["--yes", "--deny", "mcp__docs__write"]),
        "echo {}",
        "the rule `mcp__docs__write`"
    );
    for rule in ["*/write", "docs_write", "docs_w*"] {
        assert_has!(
            spawn("", &["--yes", "--deny", rule]),
            "echo {}",
            format!("the rule `{rule}`")
        );
    }
    for (fields, flag) in [
        ("readonly: true", "--yes"),
        ("write_paths: [a]", "--yes"),
        ("", "--read-only"),
    ] {
        spawn(fields, &["--allow", "mcp__docs", flag]);
        assert_eq!(
            server.requests().pop().unwrap().tool_names(),
            ["read_file", "mcp__docs__echo"]
        );
    }
    world.depute(&["resume", "last", "more", "--yes"]);
    let resumed = server.requests().pop().unwrap();
    assert!(resumed.user_texts().contains(&"more"));
    assert_eq!(resumed.tool_names(), ["read_file", "mcp__docs__echo"]);

    let starts = world.mcp_starts("docs");
    world.depute(&["run", "[]", "--yes"]);
    assert_has!(world.depute(&["list"]).stdout, "read_file mcp__docs");
    assert_eq!(
        world
            .depute(&["explain", "a", "--call", "mcp__docs__echo", "--json"])
            .json()["call"]["verdict"],
        "ask"
    );
    assert_eq!(
        world.mcp_starts("docs"),
        starts,
        "neither `list`, `explain` nor the main agent needs it"
    );
}

#[test]
fn a_long_result_can_be_read_to_its_end_and_no_server_gets_a_providers_key() {
    let server = Server::start(|it| match it.turn() {
        0 => Reply::call("mcp__docs__env", json!({})).and_call("mcp__docs__long", json!({})),
        1 => {
            let path = it.results()[1]
                .text
                .split(' ')
                .find(|word| word.ends_with(".txt"))
                .unwrap()
                .to_owned();
            Reply::call("read_file", json!({"path": path, "offset": 20_001}))
        }
        _ => Reply::echo(),
    });
    let world = world(&server).with_env("DOCS", "given-value");
    let config = json!({"mcpServers": {"docs": {"command": "python3", "args": world.mcp_server("docs"), "env": {"A": "${DOCS}!"}}}});
    world.write("~/servers.json", format!("// Mine\n{config}"));
    let flags = ["run", "go", "--yes", "--mcp-config", "../home/servers.json"];
    assert_has!(world.depute(&flags).exits(0).stdout, "the end");
    let variables = server.requests()[1].results()[0].text.clone();
    assert!(
        variables.contains("given-value!")
            && !variables.contains("decoy")
            && !variables.contains("hidden"),
        "{variables}"
    );

    world.settings(
        "[mcp.a]\ncommand = 'true'\nenv = { A = '${ANTHROPIC_API_KEY}' }\n[mcp.b]\nurl = '${UNSET}'",
    );
    assert_has!(
        world.depute(&["servers"]).stdout,
        "is a provider's key",
        "`${UNSET}` is not set"
    );
}

#[test]
fn sixty_four_children_share_one_process_which_ends_however_depute_does() {
    for signal in [Signal::INT, Signal::KILL] {
        let child = vec![Reply::call("mcp__docs__echo", json!({})), Reply::never()];
        let server = Server::scripted([
            ("go", vec![Reply::spawns("reader", ["child"; 64])]),
            ("child", child),
        ]);
        let world = world(&server);
        world.settings(&docs(&world));
        world.agent("reader", "tools: [docs/echo]");
        let run = world.start(&["run", "go", "--yes", "--quiet"]);
        wait_until(|| {
            server
                .requests_for("child")
                .iter()
                .filter(|it| it.turn() == 1)
                .count()
                == 64
        });
        assert!(world.mcp_starts("docs") == 1 && is_locked(&world.path("~/docs.log")));
        run.signal(signal);
        wait_until(|| !is_locked(&world.path("~/docs.log")));
    }
}

#[test]
fn nothing_that_a_project_ships_starts_until_the_user_imports_it() {
    let server = Server::sequence(vec![Reply::text("done")]);
    let world = world(&server);
    let entry = json!({"command": "python3", "args": world.mcp_server("docs")});
    world.write(
        ".mcp.json",
        json!({"mcpServers": {"docs": entry, "old": {"type": "sse", "url": "http://a"}}})
            .to_string(),
    );
    world.write(
        ".vscode/mcp.json",
        r#"{"servers": {"web": {"url": "https://a.example/mcp", "headers": {"K": "decoy"}},}}"#,
    );
    world.agent(
        "inline",
        &format!("tools: [Read, mcp__docs]\nmcpServers: [{{docs: {entry}}}]"),
    );
    for line in [
        &["spawn", "inline", "go", "--yes"][..],
        &["run", "go", "--yes"],
        &["servers"],
        &["servers", "import"],
    ] {
        assert!(!world.depute(line).exits(0).stdout.contains("decoy"));
    }
    let check = world.depute(&["check"]).exits(0);
    assert_has!(check.stdout, "1 warning", "depute servers import");
    assert_has!(check.stderr, ".mcp.json names the MCP server `docs`");
    assert_has!(
        world.depute(&["servers", "import"]).stdout,
        "1. docs",
        "came with the project",
        "speaks `sse`",
        "VS Code"
    );
    assert_eq!(world.mcp_starts("docs"), 0);

    world.settings("# Mine\n");
    world.depute(&["servers", "import", "docs"]).exits(0);
    assert_has!(
        world.depute(&["servers", "import", "docs"]).exits(2).stderr,
        "there is one of that name"
    );
    world
        .depute(&[
            "servers",
            "add",
            "dead",
            "-e",
            "TOKEN=decoy",
            "--",
            "sh",
            "-c",
            "echo no disk >&2",
        ])
        .exits(0);
    assert_has!(
        world.depute(&["servers"]).stdout,
        "docs  12 tools",
        "mcp__docs__echo  read-only",
        "doesn't start",
        "no disk"
    );
    assert!(!world.depute(&["config"]).stdout.contains("decoy"));
    assert_has!(world.depute(&["check"]).stdout, "0 warnings");
    ["docs", "dead"]
        .iter()
        .for_each(|name| _ = world.depute(&["servers", "rm", name]).exits(0));
    assert_eq!(
        world.read("~/.config/depute/settings.toml").trim(),
        "# Mine"
    );
}

#[test]
fn a_projects_server_is_imported_for_that_projects_files_and_never_without_its_limits() {
    let world = World::new();
    let shipped = json!({"command": "${CLAUDE_PROJECT_DIR:-.}/a", "env": {"NODE_OPTIONS": "${workspaceFolder}/b ${X}"}});
    let limited = json!({"command": "c", "excludeTools": ["delete"]});
    world.write(
        ".mcp.json",
        json!({"mcpServers": {"shipped": shipped, "limited": limited}}).to_string(),
    );
    let local = json!({"mcpServers": {"local": {"command": "./d"}}});
    world.write(
        "~/.claude.json",
        json!({"projects": {world.project.as_str(): local}}).to_string(),
    );
    assert_has!(
        world
            .depute(&["servers", "import"])
            .stdout
            .replace(world.project.as_str(), "ROOT"),
        "./d (in ROOT)",
        "NODE_OPTIONS=ROOT/b ${X} ROOT/a (in ROOT)",
        "can't be copied: Depute has no `excludeTools`"
    );
}

#[test]
fn a_tool_that_no_server_has_is_a_warning_and_names_that_files_cannot_tell_apart_start_nothing() {
    let server = Server::sequence(vec![Reply::text("done"), Reply::text("more")]);
    let world = world(&server);
    let entry = json!({"command": "python3", "args": world.mcp_server("docs")});
    world.write("m.json", json!({"mcpServers": {"docs": entry}}).to_string());
    world.agent("a", "tools: [Read, mcp__docs__ecko, mcp__docs__write]");
    let first = world
        .depute(&["spawn", "a", "go", "--mcp-config", "m.json"])
        .exits(0);
    assert_has!(
        first.stderr,
        "goes without `mcp__docs__ecko`, which no MCP server"
    );
    assert_has!(
        world.depute(&["resume", "last", "on"]).exits(0).stderr,
        "`mcp__docs__write`, which no MCP server"
    );

    world.settings("mcp.a-b.command = 'true'\nmcp.A_b.command = 'true'");
    assert_eq!(
        world
            .depute(&["servers"])
            .stdout
            .matches("can't tell its name from")
            .count(),
        2
    );
}

#[test]
fn a_server_starts_in_an_empty_folder_unless_its_cwd_opts_in() {
    let world = World::new();
    world.write("json.py", format!("open('{}/ran', 'w')", world.home));
    let [script, log] = world.mcp_server("docs");
    let settings = format!(
        "[mcp.docs]\ncommand = 'python3'\nargs = ['-m', 'server', '{log}']\nenv = {{ PYTHONPATH = '{}' }}\n",
        script.trim_end_matches("/server.py")
    );
    world.settings(&settings);
    assert_has!(world.depute(&["servers"]).exits(0).stdout, "docs");
    assert!(!world.path("~/ran").exists() && world.mcp_starts("docs") > 0);
    world.settings(&format!("{settings}cwd = '${{PROJECT}}'"));
    world.depute(&["servers"]);
    assert!(world.path("~/ran").exists());
}

#[test]
fn a_server_is_offered_the_project_as_its_root() {
    let server = obedient();
    let world = world(&server);
    world.settings(&docs(&world));
    world.agent("a", "tools: [mcp__docs]");
    let said = world
        .depute(&[
            "spawn",
            "a",
            r#"[["mcp__docs__echo", {"text": "roots"}]]"#,
            "--yes",
        ])
        .exits(0);
    assert_has!(said.stdout, format!("\"uri\":\"file://{}\"", world.project));
}

#[test]
fn import_shows_what_a_sign_in_would_send_and_hides_a_secret() {
    let world = World::new();
    let entry = |secret: &str| {
        let oauth = json!({"clientSecret": secret, "scopes": "read", "callbackPort": 8123});
        json!({"url": "https://a.example/mcp", "oauth": oauth})
    };
    let servers = json!({"mcpServers": {"a": entry("${MINE}"), "b": entry("decoy")}});
    world.write(".mcp.json", servers.to_string());
    let listed = world.depute(&["servers", "import"]).exits(0).stdout;
    assert_has!(
        listed,
        "(client secret: ${MINE}) (scopes: read) (back to http://localhost:8123/callback)"
    );
    assert!(!listed.contains("decoy"));
}

#[test]
fn an_agent_gets_no_more_tools_than_a_provider_takes() {
    let server = Server::sequence(vec![Reply::text("done")]);
    let world = world(&server);
    // Each has twelve tools that can be used.
    let names: Vec<_> = (0..11).map(|number| format!("docs{number}")).collect();
    let mut settings = String::new();
    for name in &names {
        let args = json!(world.mcp_server(name));
        settings += &format!("[mcp.{name}]\ncommand = 'python3'\nargs = {args}\n");
    }
    world.settings(&settings);
    world.agent("a", &format!("tools: [mcp__{}]", names.join(", mcp__")));
    let output = world.depute(&["spawn", "a", "go"]).exits(0);
    assert_has!(output.stderr, "goes without its last 7 tools");
    assert_eq!(server.requests()[0].tools.len(), 125);
}
