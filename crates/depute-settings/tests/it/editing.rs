use depute_settings::{Settings, SettingsFile};
use depute_testkit::{World, assert_has};

#[test]
fn an_edit_keeps_comments_and_line_endings() {
    let world = World::new();
    let path = world.write("s", "# Mine\r\nmodel = 'ollama/a' # why\r\nstray = 1\r\n");
    let mut file = SettingsFile::open(&path).unwrap();

    assert!(file.unset("stray").unwrap());
    file.set("model", "ollama/b").unwrap();
    file.set("limits.max_turns", "7").unwrap();
    file.set("aliases.gpt-4.1", "4.5").unwrap();
    file.set("auto_approve", "true").unwrap();
    file.save().unwrap();

    let expected = r#"# Mine
model = "ollama/b" # why
auto_approve = true

[limits]
max_turns = 7

[aliases]
"gpt-4.1" = "4.5"
"#;
    assert_eq!(world.read("s"), expected.replace('\n', "\r\n"));
}

#[test]
fn an_edit_that_would_not_load_is_refused_and_changes_nothing() {
    let world = World::new();
    let text = "[limits]\nmax_turns = 7\n";
    let mut file = SettingsFile::open(&world.write("s", text)).unwrap();

    let unknown_key = file.set("limits.max_truns", "7").unwrap_err();
    assert_has!(unknown_key, "did you mean `max_turns`?");
    let bad_value = file.set("limits.max_turns", "many").unwrap_err();
    assert_has!(bad_value, "whole number");

    file.save().unwrap();
    assert_eq!(world.read("s"), text);
}

#[test]
fn reading_tells_an_unset_key_from_an_unknown_one() {
    let file = SettingsFile::open(&World::new().path("none")).unwrap();
    assert_eq!(file.get("limits.max_turns"), Ok(None));
    assert_has!(
        file.get("limits.max_truns").unwrap_err(),
        "is not a setting"
    );
}

#[test]
fn concurrent_edits_are_both_kept() {
    let world = World::new();
    let path = world.write("s", "import = false\n");
    let mut first = SettingsFile::open(&path).unwrap();
    let mut second = SettingsFile::open(&path).unwrap();

    first.set("model", "ollama/a").unwrap();
    second.unset("import").unwrap();
    first.save().unwrap();
    second.save().unwrap();

    assert_eq!(world.read("s"), "model = \"ollama/a\"\n");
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
            file.redacted_text(),
            file.get_redacted(""),
            Settings::load(&path)
        );
        // The scratch folder's random name could hold the digits.
        let shown = shown.replace(path.as_str(), "");
        assert!(!shown.contains("decoy"), "{shown}");
        assert!(!shown.contains("7777"), "{shown}");
        assert_has!(shown, "[hidden]", "# Kept");
        assert_eq!(file.text().trim_end(), text);
    }
}

#[test]
fn a_removal_keeps_the_comments_above_it() {
    let world = World::new();
    let text = "# Mine\nmodel = 'ollama/a'\n\n[permissions]\n# deny = ['bash']\n\n[mcp.a]\ncommand = 'a'\n";
    let mut file = SettingsFile::open(&world.write("s", text)).unwrap();
    assert!(file.unset("model").unwrap());
    assert!(file.unset("mcp.a").unwrap());
    assert_eq!(
        file.text().trim_end(),
        "# Mine\n\n[permissions]\n# deny = ['bash']"
    );
}
