//! Listing, explaining and managing agents.

use std::io::{BufRead, BufReader};

use depute_testkit::{World, assert_has};
use serde_json::{Value, json};

use crate::{DEPUTE, Depute};

fn summary(listing: &Value) -> Vec<String> {
    let line = |entry: &Value| {
        format!(
            "{} {} {} {}",
            entry["name"], entry["scope"], entry["status"], entry["tools"]
        )
        .replace('"', "")
    };
    listing.as_array().unwrap().iter().map(line).collect()
}

#[test]
fn project_beats_global_beats_built_in_and_every_file_has_a_status() {
    let world = World::new();
    world.agent("explore", "tools: [grep, spawn_agent]\ndescription: Mine");
    world.agent("none", "tools: []");
    world.global_agent("explore", "tools: [glob]");
    world.global_agent("general", "tools: null");
    world.write(".bricks/agents/nameless.md", "---\ndescription: d\n---\n");
    world.write(".bricks/agents/README.md", "# Agents");
    let all = "[read_file,write_file,edit_file,bash,glob,grep,git,web_fetch,web_search]";
    let expected = [
        "README project ignored []",
        "explore project active [grep]",
        "nameless project broken []",
        "none project active []",
        "explore global shadowed [glob]",
        &format!("general global active {all}"),
        &format!("general builtin shadowed {all}"),
        "explore builtin shadowed [read_file,glob,grep]",
    ];
    assert_eq!(
        summary(&world.depute(&["list", "--all", "--json"]).exits(0).json()),
        expected
    );
    assert_eq!(
        world.depute(&["list", "--json"]).json()[0]["description"],
        "Mine"
    );
    let shown = [
        "list",
        "list --all",
        "explain explore --session-model anthropic/x --thinking-level xhigh",
    ]
    .map(|line| {
        world
            .depute(&Vec::from_iter(line.split(' ')))
            .exits(0)
            .stdout
    });
    let shown = shown.join("\n");
    let moment = shown
        .lines()
        .find(|line| line.starts_with("Date: "))
        .unwrap();
    // The sandbox differs from machine to machine.
    let sandbox = &shown[shown.find("sandbox   ").unwrap()..shown.find("\nsystem prompt").unwrap()];
    insta::assert_snapshot!(
        shown
            .replace(sandbox, "")
            .replace(world.root.as_str(), "")
            .replace(moment, "DATE AND SYSTEM")
    );
}

#[test]
fn a_global_agent_serves_every_project_and_a_project_agent_only_its_own() {
    let world = World::new();
    world.agent("local", "");
    world.global_agent("shared", "");
    world.write("../other/.git/HEAD", "");
    world.write("../other/src/main.rs", "");
    let code = |folder: &str, agent| {
        world
            .command(DEPUTE, &["explain", agent])
            .current_dir(world.path(folder))
            .output()
            .unwrap()
            .status
            .code()
    };
    assert_eq!(
        [
            code(".bricks/agents", "local"),
            code("../other/src", "shared"),
            code("../other/src", "local")
        ],
        [Some(0), Some(0), Some(2)]
    );
}

#[test]
fn the_home_folder_is_a_project_only_when_named() {
    let world = World::new();
    world.write("~/.git/HEAD", "");
    world.write("~/loose/file", "");
    world.global_agent("shared", "");
    let from = |folder, arguments| {
        depute_testkit::Output::from(
            world
                .command(DEPUTE, arguments)
                .current_dir(world.path(folder))
                .output()
                .unwrap(),
        )
    };
    assert_has!(
        from("~/.", &["explain", "explore"]).exits(2).stderr,
        "--project"
    );
    assert_has!(from("~/.", &["list"]).exits(0).stdout, "shared");
    assert_has!(
        from("~/loose", &["explain", "explore"]).exits(0).stdout,
        "home/loose."
    );
    from("~/.", &["explain", "explore", "--project", "."]).exits(0);
}

#[test]
fn new_edit_and_rm_work_in_both_scopes() {
    for (scope, folder) in [
        ("project", ".bricks/agents"),
        ("global", "~/.bricks-project-desktop/agents"),
    ] {
        let world = World::new()
            .with_env("EDITOR", "false")
            .with_env("VISUAL", "sed -i.bak -e s/low/high/ -e '2,4s/^descr/#/'");
        let file = format!("{folder}/c-janitor.md");
        world
            .depute(&["new", "C# Janitor", "--scope", scope])
            .exits(0);
        assert_has!(
            world.read(&file),
            "name: C# Janitor\n",
            "thinking_level: low\ntools:\n  - read_file"
        );
        assert_has!(
            world
                .depute(&["new", "C# Janitor", "--scope", scope])
                .exits(2)
                .stderr,
            "already exists"
        );
        assert_has!(
            world.depute(&["edit", "C# Janitor"]).exits(0).stdout,
            "0 errors"
        );
        assert_has!(world.read(&file), "thinking_level: high");

        let world = world.with_env("VISUAL", "sed -i.bak s/tools/tolos/");
        assert_has!(
            world
                .depute(&["edit", "C# Janitor", "--scope", scope])
                .exits(1)
                .stdout,
            "did you mean `tools`?"
        );
        world.depute(&["rm", "C# Janitor"]).exits(0);
        assert_eq!(world.path(folder).read_dir().unwrap().count(), 0);
    }
}

#[test]
fn an_edit_never_overwrites_a_change_made_meanwhile_nor_loses_the_text() {
    let world = World::new();
    let world = World::with_env(
        world,
        "EDITOR",
        "echo theirs >> .bricks/agents/a.md; echo mine >>",
    );
    let scratch = world.root.clone();
    let world = world.with_env("TMPDIR", scratch);
    world.agent("a", "");
    let error = world.depute(&["edit", "a"]).exits(2).stderr;
    assert!(world.read(".bricks/agents/a.md").ends_with("theirs\n"));
    assert!(
        world
            .read(error.trim().rsplit_once("is in ").unwrap().1)
            .ends_with("mine\n")
    );
}

#[test]
fn built_ins_and_ambiguous_names_are_left_alone() {
    let world = World::new().with_env("EDITOR", "true");
    for command in ["edit", "rm"] {
        assert_has!(
            world.depute(&[command, "explore"]).exits(2).stderr,
            "built in",
            "override",
            "depute new"
        );
    }
    let (ours, global) = (world.agent("a", ""), world.global_agent("a", ""));
    assert_has!(world.depute(&["rm", "a"]).exits(2).stderr, "--scope");
    world.depute(&["rm", "a", "--scope", "global"]).exits(0);
    assert!(ours.exists() && !global.exists());
}

#[test]
fn list_watch_prints_a_line_for_each_change() {
    let world = World::new();
    let mut watch = world.start(&["list", "--watch", "--json"]);
    let lines = BufReader::new(watch.child().stdout.take().unwrap()).lines();
    let mut firsts =
        lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap()[0]["name"].clone());
    assert_eq!(firsts.next(), Some(json!("general")));
    world.agent("late", "");
    assert!(firsts.any(|name| name == "late"));
}

#[test]
fn list_shows_bash_for_an_agent_with_write_paths_even_in_a_project_that_holds_the_settings() {
    let world = World::new();
    world.global_agent("docs", "tools: Read, Bash\nwrite_paths: [docs]");
    for command in ["list", "check"] {
        let listing = world
            .depute(&[command, "--json", "--project", world.home.as_str()])
            .json();
        assert_eq!(
            listing[0]["tools"],
            serde_json::json!(["read_file", "bash", "git"])
        );
    }
}
