#![allow(missing_docs, clippy::unwrap_used)]

use std::os::unix::fs::PermissionsExt;

use depute_settings::{Credentials, Settings, SettingsFile, Stored};
use depute_testkit::{World, assert_has};

#[test]
fn a_fault_names_its_line_and_its_fix() {
    let cases = [
        (
            "modle = 'a/b'",
            "s.toml:1: `modle` is not a setting; did you mean `model`?",
        ),
        (
            "[limits]\ntimeout = -1",
            "s.toml:2: `timeout`: write a number of seconds",
        ),
        ("[limits]\nmax_turns = 0", "whole number above zero"),
        (
            "[subagents]\nthinking_level = 'hihg'",
            "did you mean `high`?",
        ),
        ("[sandbox]\nfull_access = true", "is not a setting"),
    ];
    for (text, expected) in cases {
        assert_has!(
            Settings::parse(text, "s.toml".into()).unwrap_err(),
            expected
        );
    }
}

#[test]
fn a_missing_file_is_the_defaults_and_one_that_cannot_be_read_is_not() {
    let world = World::new();
    assert_eq!(
        Settings::load(&world.path("none")).unwrap(),
        Settings::default()
    );
    assert!(
        Settings::load(&world.write("marked", "\u{feff}auto_approve = true\r\n"))
            .unwrap()
            .auto_approve
    );
    world.link("dangling", "none");
    for path in [
        world.path("dangling"),
        world.write("latin", b"# caf\xe9"),
        world.project.clone(),
    ] {
        assert_has!(Settings::load(&path).unwrap_err(), path);
    }
}

#[test]
fn a_change_keeps_comments_and_line_ends_and_refuses_what_would_not_load() {
    let world = World::new();
    let mut file = SettingsFile::open(
        &world.write("s", "# Mine\r\nmodel = 'ollama/a' # why\r\nstray = 1\r\n"),
    )
    .unwrap();
    assert!(file.unset("stray").unwrap());
    for (key, value) in [
        ("model", "ollama/b"),
        ("limits.max_turns", "7"),
        ("aliases.gpt-4.1", "4.5"),
        ("auto_approve", "true"),
    ] {
        file.set(key, value).unwrap();
    }
    assert_has!(
        file.set("limits.max_truns", "7").unwrap_err(),
        "did you mean `max_turns`?"
    );
    assert_has!(
        file.set("limits.max_turns", "many").unwrap_err(),
        "whole number"
    );
    file.save().unwrap();
    let expected = "# Mine\nmodel = \"ollama/b\" # why\nauto_approve = true\n\n[limits]\nmax_turns = 7\n\n[aliases]\n\"gpt-4.1\" = \"4.5\"\n";
    assert_eq!(world.read("s"), expected.replace('\n', "\r\n"));
}

#[test]
fn two_changes_made_side_by_side_both_stay() {
    let world = World::new();
    let path = world.write("s", "import = false\n");
    let [mut first, mut second] = [(); 2].map(|()| SettingsFile::open(&path).unwrap());
    first.set("model", "ollama/a").unwrap();
    second.unset("import").unwrap();
    first.save().and_then(|()| second.save()).unwrap();
    assert_eq!(world.read("s"), "model = \"ollama/a\"\n");
}

#[test]
fn credentials_are_private_and_a_damaged_or_newer_file_is_named_without_its_secrets() {
    let world = World::new();
    let file = Credentials::at(world.path("new/credentials.json"));
    assert!(
        !file
            .lock()
            .unwrap()
            .set(
                "lab",
                Some(Stored::Key {
                    key: "decoy".into()
                })
            )
            .unwrap()
    );
    assert_eq!(
        file.path().metadata().unwrap().permissions().mode() & 0o777,
        0o600
    );
    assert!(file.lock().unwrap().set("lab", None).unwrap() && file.load().unwrap().is_empty());

    for (text, expected) in [
        (
            r#"{"version": 1, "providers": {"lab": "decoy"}}"#,
            "damaged",
        ),
        (r#"{"version": 99}"#, "newer"),
    ] {
        world.write("new/credentials.json", text);
        let error = file.load().err().unwrap().to_string();
        assert!(
            error.contains(expected) && !error.contains("decoy"),
            "{error}"
        );
    }
}

#[test]
fn headers_and_key_commands_are_never_shown() {
    let world = World::new();
    for text in [
        "[providers.a]\nheaders = { x-key = 'decoy' } # Kept\napi_key_command = 'echo decoy'",
        "[providers.a.headers]\nx-key = 'decoy' # Kept",
        "providers.a.headers.x-key = 7777 # Kept",
        "providers = { a = { headers = 'x-key: decoy' } } # Kept",
        "[providers.a]\nheaders = ['x-key: decoy'] # Kept\napi_key_command = ['echo', 'decoy']",
        "[providers.a]\napi_key = 'decoy' # Kept\nextra_headers = { x-key = 'decoy' }",
        "headers = { x-key = 'decoy' } # Kept",
        "[mcp.a]\nheader = { x-key = 'decoy' } # Kept\napi_key = 'decoy'",
        "mcp = [{ env = { KEY = 'decoy' } }] # Kept",
    ] {
        let path = world.write("s.toml", text);
        let file = SettingsFile::open(&path).unwrap();
        let shown = format!(
            "{} {:?} {file:?} {:?}",
            file.text_to_show(),
            file.get_to_show(""),
            Settings::load(&path)
        );
        let shown = shown.replace(path.as_str(), "");
        assert!(
            !shown.contains("decoy") && !shown.contains("7777"),
            "{shown}"
        );
        assert_has!(shown, "[hidden]", "# Kept");
        assert_eq!(file.text().trim_end(), text);
    }
}
