//! Holds the manual's commands, agent files and settings to what the code takes.

use std::{fs, path::Path};

use clap::Parser;
use depute::{
    definition::{Origin, Reading},
    settings::Settings,
};

use crate::args::Cli;

fn blocks(language: &str) -> Vec<String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let pages = fs::read_dir(root.join("docs"))
        .unwrap()
        .map(|page| page.unwrap().path())
        .chain([root.join("README.md")]);
    let text: String = pages
        .filter(|page| page.extension().unwrap() == "md")
        .map(|page| fs::read_to_string(page).unwrap())
        .collect();
    let found = Vec::from_iter(
        text.split(&format!("```{language}\n"))
            .skip(1)
            .map(|rest| rest.split("```").next().unwrap().to_owned()),
    );
    assert!(!found.is_empty(), "the manual has no {language} block");
    found
}

#[test]
fn its_commands_parse() {
    let scripts = [blocks("sh"), blocks("yaml")].concat().concat();
    let commands = Vec::from_iter(scripts.lines().filter_map(|line| {
        line.trim()
            .trim_start_matches("- run: ")
            .strip_prefix("depute ")
    }));
    assert!(commands.len() > 15);
    for command in commands {
        let words = shlex::split(command)
            .unwrap()
            .into_iter()
            .take_while(|word| !word.starts_with('>'));
        let parsed = Cli::try_parse_from(std::iter::once("depute".to_owned()).chain(words));
        assert_eq!(
            parsed.err().map(|error| error.to_string()),
            None,
            "{command}"
        );
    }
}

#[test]
fn its_agent_files_and_settings_load_without_a_word() {
    for file in blocks("markdown") {
        assert_eq!(
            Reading::of(&file, Origin::native()).diagnostics,
            [],
            "{file}"
        );
    }
    for settings in blocks("toml") {
        Settings::parse(&settings, "the manual".into()).unwrap();
    }
}
