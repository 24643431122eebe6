//! Tests that the manual's commands, agent files and settings are ones that the code accepts.

use std::{fs, path::Path};

use clap::Parser;
use depute::{
    definition::{Origin, Reading},
    settings::Settings,
};

use crate::args::Cli;

/// The text of the README and of every page under `docs/`.
fn manual() -> String {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let mut text = fs::read_to_string(root.join("README.md")).unwrap();
    for entry in fs::read_dir(root.join("docs")).unwrap() {
        let path = entry.unwrap().path();
        if path.extension().is_some_and(|extension| extension == "md") {
            text.push_str(&fs::read_to_string(path).unwrap());
        }
    }
    text
}

/// The manual's fenced code blocks in this language.
fn code_blocks(language: &str) -> Vec<String> {
    let blocks: Vec<_> = manual()
        .split(&format!("```{language}\n"))
        .skip(1)
        .map(|rest| rest.split("```").next().unwrap().to_owned())
        .collect();
    assert!(!blocks.is_empty(), "the manual has no {language} block");
    blocks
}

#[test]
fn the_manuals_commands_parse() {
    let scripts = code_blocks("sh").concat() + &code_blocks("yaml").concat();
    let commands: Vec<_> = scripts
        .lines()
        .map(|line| line.trim().trim_start_matches("- run: "))
        .filter(|line| line.starts_with("depute "))
        .collect();
    assert!(commands.len() > 15);
    for command in commands {
        let words = shlex::split(command).unwrap();
        let before_redirection = words.iter().take_while(|word| !word.starts_with('>'));
        let error = Cli::try_parse_from(before_redirection).err();
        assert_eq!(error.map(|error| error.to_string()), None, "{command}");
    }
}

#[test]
fn the_manuals_agent_files_load_without_diagnostics() {
    for file in code_blocks("markdown") {
        let reading = Reading::of(&file, Origin::native());
        assert_eq!(reading.diagnostics, [], "{file}");
    }
}

#[test]
fn the_manuals_settings_load() {
    for settings in code_blocks("toml") {
        Settings::parse(&settings, "the manual".into()).unwrap();
    }
}
