//! The commands that a chat has of its own.

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Command {
    Agents,
    Tasks,
    Stop,
    Model,
    Retry,
    Cost,
    Diff,
    Undo,
    Redo,
    Auto,
    Apply,
    Compact,
    New,
    Help,
    Quit,
}

pub(crate) struct CommandSpec {
    pub(crate) command: Command,
    pub(crate) name: &'static str,
    /// What may follow the name, as `/help` shows it.
    pub(crate) arguments: &'static str,
    pub(crate) description: &'static str,
}

const fn spec(
    command: Command,
    name: &'static str,
    arguments: &'static str,
    description: &'static str,
) -> CommandSpec {
    CommandSpec {
        command,
        name,
        arguments,
        description,
    }
}

pub(crate) const COMMANDS: &[CommandSpec] = &[
    spec(Command::Agents, "agents", "", "list the agents"),
    spec(
        Command::Tasks,
        "tasks",
        "",
        "list the sub-agents and commands that are running",
    ),
    spec(Command::Stop, "stop", "N", "stop one of those"),
    spec(
        Command::Model,
        "model",
        "[MODEL]",
        "show or change the model",
    ),
    spec(
        Command::Retry,
        "retry",
        "[MODEL]",
        "go on with a turn that failed or was stopped",
    ),
    spec(Command::Cost, "cost", "", "show what has been spent"),
    spec(Command::Diff, "diff", "", "show what has changed"),
    spec(
        Command::Undo,
        "undo",
        "[--all]",
        "revert the last turn that changed files; repeat it to go further back",
    ),
    spec(Command::Redo, "redo", "", "take back the last /undo"),
    spec(
        Command::Auto,
        "auto",
        "[on|off]",
        "show or switch whether commands run without asking",
    ),
    spec(
        Command::Apply,
        "apply",
        "",
        "take the changes that were kept or put back",
    ),
    spec(Command::Compact, "compact", "", "summarise the history"),
    spec(Command::New, "new", "", "begin again"),
    spec(Command::Help, "help", "", "show this"),
    spec(Command::Quit, "quit", "", "leave"),
];

pub(crate) fn find_command(name: &str) -> Option<&'static CommandSpec> {
    let name = if name == "exit" { "quit" } else { name };
    COMMANDS
        .iter()
        .find(|spec| spec.name.eq_ignore_ascii_case(name))
}
