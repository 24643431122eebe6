//! The first page of the help, which groups the commands by what a person wants to do.

use clap::Command;

/// Each group's title and commands.
pub(crate) const GROUPS: &[(&str, &[&str])] = &[
    (
        "Get work done",
        &["run", "chat", "spawn", "workflow", "batch"],
    ),
    ("Steer a run from another terminal", &["send", "stop"]),
    (
        "Look back, go on or take back",
        &["runs", "usage", "resume", "apply", "undo", "redo"],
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
            "trust",
            "config",
            "completions",
        ],
    ),
    ("Serve another program", &["acp", "mcp"]),
];

/// Makes the help of `command` list its subcommands in groups.
pub(super) fn with_grouped_help(command: Command) -> Command {
    let header = command.get_styles().get_header();
    let literal = command.get_styles().get_literal();

    let mut template = String::from("{about}\n\n{usage-heading} {usage}\n\n");
    for (title, names) in GROUPS {
        template.push_str(&format!("{header}{title}:{header:#}\n"));
        for name in *names {
            let about = command.find_subcommand(name).and_then(Command::get_about);
            let about = about.cloned().unwrap_or_default();
            template.push_str(&format!("  {literal}{name:11}{literal:#}  {about}\n"));
        }
        template.push('\n');
    }
    template.push_str(&format!("{header}Options:{header:#}\n"));
    template.push_str("{options}{after-help}");
    command.help_template(template)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::args::Cli;

    #[test]
    fn each_command_is_in_one_group() {
        let command = Cli::command();
        let mut visible: Vec<_> = command
            .get_subcommands()
            .filter(|subcommand| !subcommand.is_hide_set())
            .map(Command::get_name)
            .collect();
        let mut grouped: Vec<_> = GROUPS
            .iter()
            .flat_map(|(_, names)| *names)
            .copied()
            .collect();
        visible.sort();
        grouped.sort();
        assert_eq!(grouped, visible);
    }

    #[test]
    fn the_help_lists_a_command_under_its_group() {
        let help = with_grouped_help(Cli::command()).render_help().to_string();
        assert!(help.contains("Set up:\n  login        Store a provider's key"));
    }
}
