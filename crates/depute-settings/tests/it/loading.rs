use depute_settings::Settings;
use depute_testkit::{World, assert_has};

fn parse_error(text: &str) -> String {
    let error = Settings::parse(text, "s.toml".into()).unwrap_err();
    error.to_string()
}

#[test]
fn an_error_names_its_line_and_its_fix() {
    for (text, expected) in [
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
    ] {
        assert_has!(parse_error(text), expected);
    }
}

#[test]
fn only_a_dotted_key_is_told_to_use_quotes() {
    for (line, is_dotted) in [("gpt-4.1 = 'x'", true), ("gpt = { a = '4.1' }", false)] {
        let error = parse_error(&format!("[aliases]\n{line}\n"));
        assert!(error.starts_with("s.toml:2:"), "{error}");
        assert_eq!(error.contains("in quotes"), is_dotted, "{error}");
    }
}

#[test]
fn a_missing_file_gives_the_defaults() {
    let settings = Settings::load(&World::new().path("none")).unwrap();
    assert_eq!(settings, Settings::default());
}

#[test]
fn a_file_may_have_a_byte_order_mark_and_windows_line_endings() {
    let world = World::new();
    let path = world.write("marked", "\u{feff}auto_approve = true\r\n");
    assert!(Settings::load(&path).unwrap().auto_approve);
}

#[test]
fn a_file_that_cannot_be_read_is_an_error_that_names_it() {
    let world = World::new();
    world.link("dangling", "none");
    for path in [
        world.path("dangling"),
        world.write("latin", b"# caf\xe9"),
        world.project.clone(),
    ] {
        assert_has!(Settings::load(&path).unwrap_err(), path);
    }
}
