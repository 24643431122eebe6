//! Generates the page of commands and flags from their definitions.

use clap::{Arg, Command, CommandFactory};

use super::pages::{self, row};
use crate::args::{Cli, GROUPS};

const INTRODUCTION: &str = "# Commands and flags

`depute COMMAND --help` prints the same. [Running](running.md) explains approvals, limits and exit codes.
";
const GUARDS: &str = "Guards and limits";

#[test]
fn the_page_of_commands_is_current() {
    let mut depute = Cli::command();
    depute.build();
    let mut page = String::from(INTRODUCTION);
    for (title, names) in GROUPS {
        page += &format!("\n## {title}\n");
        for name in *names {
            page += &section(depute.find_subcommand(name).unwrap(), "depute");
        }
    }

    page += &format!("\n## {GUARDS}\n\nEvery command that runs agents takes these.\n");
    let run = depute.find_subcommand("run").unwrap();
    page += &table(run.get_arguments().filter(|argument| is_guard(argument)));
    page += "\n## Flags of every command\n";
    page += &table(
        depute
            .get_arguments()
            .filter(|argument| argument.is_global_set()),
    );
    pages::assert_current("commands.md", &page);
}

/// The section about a command, and those about its own subcommands.
fn section(command: &Command, parent: &str) -> String {
    let name = format!("{parent} {}", command.get_name());
    let mut text = format!("\n### {name}\n\n{}.", command.get_about().unwrap());
    if command.get_arguments().any(is_guard) {
        text += " It takes the [guards and limits](#guards-and-limits).";
    }
    text.push('\n');
    let is_own = |argument: &&Arg| {
        !argument.is_global_set() && !is_guard(argument) && argument.get_id() != "help"
    };
    text += &table(command.get_arguments().filter(is_own));
    for subcommand in command.get_subcommands() {
        if subcommand.get_name() != "help" {
            text += &section(subcommand, &name);
        }
    }
    text
}

fn is_guard(argument: &Arg) -> bool {
    argument.get_help_heading() == Some(GUARDS)
}

/// A table of the arguments that aren't hidden, or nothing if there are none.
fn table<'a>(arguments: impl Iterator<Item = &'a Arg>) -> String {
    let mut rows = String::new();
    for argument in arguments.filter(|argument| !argument.is_hide_set()) {
        rows += &row(&[&spelling(argument), &meaning(argument)]);
    }
    if rows.is_empty() {
        return rows;
    }
    format!("\n| Argument | Meaning |\n|---|---|\n{rows}")
}

fn spelling(argument: &Arg) -> String {
    match argument.get_short() {
        Some(short) => format!("`-{short}`, `{argument}`"),
        None => format!("`{argument}`"),
    }
}

fn meaning(argument: &Arg) -> String {
    // The help quotes a sample as a shell needs it, and Markdown would take its asterisks for emphasis.
    let mut text = argument.get_help().unwrap().to_string().replace('*', "\\*");
    if argument.get_action().takes_values() {
        let choices = argument.get_possible_values();
        let names: Vec<_> = choices.iter().map(|choice| choice.get_name()).collect();
        if !names.is_empty() {
            text += &format!(": {}", names.join(", "));
        }
        if let [default] = argument.get_default_values() {
            text += &format!(" [default: {}]", default.display());
        }
    }
    text
}
