//! `check`, and files that are bad on purpose.

use depute_testkit::{World, assert_has};

use crate::Depute;

#[test]
fn diagnostics_show_the_line_the_cause_and_the_fix() {
    let world = World::new();
    let files = [
        ("a-typo", "tolos: [grep]"),
        ("b-denial", "disallowedTools: Write, Bsh"),
        ("c-twice", "tools: Read\nallowed-tools: Bash"),
        ("d-level", "thinking_level: hihg"),
        (
            "e-colon",
            "description: Use when: tests fail\ntools:\n  - Read\n  - TodoWrite",
        ),
        ("f-indent", "description: Reviews\n  tools: []"),
        ("g-bracket", "tools: [Read"),
        ("h-control", "description: \u{1b}[31m: red\nsandbox: {}"),
    ];
    files
        .into_iter()
        .for_each(|(name, fields)| drop(world.agent(name, fields)));
    world.write(".bricks/agents/i-unclosed.md", "---\nname: unclosed\n");
    insta::assert_snapshot!(world.depute(&["check"]).exits(1).stdout);

    let checked = world
        .depute(&["check", ".bricks/agents/e-colon.md", "--json"])
        .exits(0)
        .json();
    assert_eq!(
        (
            &checked[0]["diagnostics"][1]["severity"],
            &checked[0]["diagnostics"][1]["line"]
        ),
        (&"warning".into(), &6.into())
    );
    assert_has!(
        world.depute(&["check", "nowhere"]).exits(2).stderr,
        "does not exist"
    );
}

#[test]
fn check_reads_a_file_anywhere_by_its_folders_rules() {
    let world = World::new();
    world.write(
        "../other/.claude/agents/a.md",
        "---\ndescription: nameless\n---\n",
    );
    world.write("../drafts/a.md", "---\ndescription: nameless\n---\n");
    world.depute(&["check", "../other"]).exits(0);
    world.depute(&["check", "../drafts"]).exits(1);
}

#[test]
fn hostile_files_are_refused_and_their_neighbours_load() {
    let world = World::new();
    world.agent("good", "description: \"\\e[2J\\x9b\"");
    world.write(
        ".bricks/agents/\u{1b}[2J.md",
        "---\nname: \"\\e[2J\"\ntools: \"\\e[2J\"\n---\n",
    );
    std::fs::File::create(world.path(".bricks/agents/huge.md"))
        .unwrap()
        .set_len(1 << 30)
        .unwrap();
    assert!(
        world
            .command("mkfifo", &[".bricks/agents/pipe.md"])
            .status()
            .unwrap()
            .success()
    );
    world.link(".bricks/agents/loop.md", "loop.md");
    world.write(".bricks/agents/binary.md", b"---\n\0\xff");
    world.agent("nested", &format!("x: {}", "[".repeat(32_000)));
    world.agent(
        "bomb",
        &format!(
            "a: &a {}\nb: [{}]",
            "x".repeat(30_000),
            "*a,".repeat(10_000)
        ),
    );

    let listing = world.depute(&["list", "--all", "--json"]).exits(0).json();
    let entry = |name: &str| {
        listing
            .as_array()
            .unwrap()
            .iter()
            .find(|entry| entry["name"] == name)
            .unwrap()
    };
    let reasons = [
        ("huge", "1 MiB"),
        ("pipe", "regular"),
        ("loop", "loop"),
        ("binary", "UTF-8"),
        ("nested", "brackets"),
        ("bomb", "aliases"),
    ];
    for (name, reason) in reasons {
        assert_eq!(entry(name)["status"], "broken");
        assert_has!(entry(name)["diagnostics"][0]["message"], reason);
    }
    assert_eq!(entry("good")["status"], "active");
    for arguments in [
        &["list"][..],
        &["list", "--all"],
        &["list", "--json"],
        &["check"],
        &["explain", "good"],
        &["explain", "x"],
    ] {
        let output = world.depute(arguments);
        assert!(
            !(output.stdout + &output.stderr).contains(['\u{1b}', '\u{9b}']),
            "{arguments:?}"
        );
    }
}
