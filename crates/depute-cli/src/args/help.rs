//! The first page of the help, which groups the commands by what a person wants to do.

use clap::{Command, CommandFactory, FromArgMatches, Parser};

use super::Cli;

const GROUPS: &[(&str, &[&str])] = &[
    ("Get work done", &["run", "chat", "spawn", "batch"]),
    (
        "Look back, go on or take back",
        &["runs", "resume", "apply", "undo", "redo"],
    ),
    (
        "Write and try agents",
        &[
            "panel", "list", "new", "edit", "rm", "check", "explain", "test", "skills",
        ],
    ),
    (
        "Set up",
        &[
            "login",
            "logout",
            "models",
            "servers",
            "config",
            "completions",
        ],
    ),
    ("Serve another program", &["mcp"]),
];

fn grouped() -> Command {
    let command = Cli::command();
    let (header, literal) = (
        command.get_styles().get_header(),
        command.get_styles().get_literal(),
    );
    let row = |name: &&str| {
        let about = command
            .find_subcommand(name)
            .and_then(Command::get_about)
            .cloned()
            .unwrap_or_default();
        format!("  {literal}{name:11}{literal:#}  {about}\n")
    };
    let group = |(title, names): &(&str, &[&str])| {
        format!(
            "{header}{title}:{header:#}\n{}\n",
            String::from_iter(names.iter().map(row))
        )
    };
    let groups = String::from_iter(GROUPS.iter().map(group));
    let template = format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{groups}{header}Options:{header:#}\n{{options}}{{after-help}}"
    );
    command.help_template(template)
}

/// The arguments. Only a command line that is answered with help or an error pays for the groups.
pub(crate) fn parse() -> Result<Cli, clap::Error> {
    Cli::try_parse().or_else(|_| Cli::from_arg_matches(&grouped().try_get_matches()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_command_is_in_one_group() {
        let command = Cli::command();
        let mut all = Vec::from_iter(
            command
                .get_subcommands()
                .filter(|it| !it.is_hide_set())
                .map(Command::get_name),
        );
        let mut listed = Vec::from_iter(GROUPS.iter().flat_map(|(_, names)| names.iter().copied()));
        all.sort();
        listed.sort();
        assert_eq!(listed, all);
        assert!(
            grouped()
                .render_help()
                .to_string()
                .contains("Set up:\n  login        Store a provider's key")
        );
    }
}
