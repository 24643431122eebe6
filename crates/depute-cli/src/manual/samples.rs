//! The manual's commands, agent files and settings must be ones that the code accepts.

use clap::Parser;
use depute::{
    definition::{Origin, Reading},
    settings::Settings,
};

use super::pages;
use crate::args::Cli;

/// The manual's fenced code blocks in this language.
fn code_blocks(language: &str) -> Vec<String> {
    let mut blocks = Vec::new();
    for (_, page) in pages::all() {
        for block in page.split("\n```").skip(1).step_by(2) {
            let (info, code) = block.split_once('\n').unwrap();
            if info.split(' ').next() == Some(language) {
                blocks.push(format!("{code}\n"));
            }
        }
    }
    assert!(!blocks.is_empty(), "the manual has no {language} block");
    blocks
}

#[test]
fn the_manuals_commands_parse() {
    let scripts = code_blocks("sh").concat() + &code_blocks("yaml").concat();
    let scripts = scripts.replace("\\\n", "");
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
