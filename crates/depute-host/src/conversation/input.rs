//! What a line of a person's means.

use depute_registry::Registry;
use depute_text::{closest, cut};

use super::ConversationError;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Command {
    Agents,
    Model,
    Cost,
    Diff,
    Undo,
    Compact,
    New,
    Help,
    Quit,
}

/// Each with its name, what may follow that, and what it does.
pub(super) const COMMANDS: &[(Command, &str, &str, &str)] = &[
    (Command::Agents, "agents", "", "list the agents"),
    (
        Command::Model,
        "model",
        "[MODEL]",
        "show or change the model",
    ),
    (Command::Cost, "cost", "", "show what has been spent"),
    (Command::Diff, "diff", "", "show what has changed"),
    (
        Command::Undo,
        "undo",
        "[--all]",
        "revert the last turn's edits",
    ),
    (Command::Compact, "compact", "", "summarise the history"),
    (Command::New, "new", "", "begin again"),
    (Command::Help, "help", "", "show this"),
    (Command::Quit, "quit", "", "leave"),
];

pub(super) enum Input<'a> {
    Prompt,
    /// With what follows its name.
    Command(Command, &'a str),
    Skill(&'a str),
    /// An agent and its task.
    Spawn(String, &'a str),
}

/// A Japanese keyboard gives the full-width marks.
const SLASH: [char; 2] = ['/', '／'];
const AT: [char; 2] = ['@', '＠'];

/// Without a look at the agents, so `@main.rs` counts too: it may be one's name.
pub(super) fn is_command(line: &str) -> bool {
    let word = line.split_whitespace().next().unwrap_or_default();
    word.strip_prefix(SLASH)
        .or(word.strip_prefix(AT))
        .is_some_and(|name| !name.contains('/'))
}

pub(super) fn read<'a>(line: &'a str, registry: &Registry) -> Result<Input<'a>, ConversationError> {
    let (word, rest) = line
        .split_once(char::is_whitespace)
        .map_or((line, ""), |(word, rest)| (word, rest.trim()));
    if let Some(name) = word.strip_prefix(SLASH).filter(|name| !name.contains('/')) {
        return command_or_skill(name, rest, registry);
    }
    let Some(addressed) = line.strip_prefix(AT) else {
        return Ok(Input::Prompt);
    };
    // A name may have spaces.
    let task_of = |name: &str| {
        addressed
            .strip_prefix(name)
            .filter(|task| task.chars().next().is_none_or(char::is_whitespace))
    };
    let agents = registry.agents();
    let named = agents
        .active()
        .filter_map(|entry| Some((&entry.name, task_of(&entry.name)?)));
    Ok(match named.max_by_key(|(name, _)| name.len()) {
        Some((name, task)) => Input::Spawn(name.clone(), task.trim()),
        // As in "@src/main.rs is too long".
        None if word.contains(['/', '.']) => Input::Prompt,
        None => Input::Spawn(word.chars().skip(1).collect(), rest),
    })
}

fn command_or_skill<'a>(
    name: &'a str,
    rest: &'a str,
    registry: &Registry,
) -> Result<Input<'a>, ConversationError> {
    let usual = if name == "exit" { "quit" } else { name };
    if let Some(&(command, name, arguments, _)) = COMMANDS
        .iter()
        .find(|(_, known, ..)| known.eq_ignore_ascii_case(usual))
    {
        let fits = rest.is_empty()
            || (command == Command::Model && !rest.contains(char::is_whitespace))
            || arguments.trim_matches(['[', ']']) == rest;
        let usage = || {
            ConversationError::Input(format!(
                "write just `{}`",
                format!("/{name} {arguments}").trim_end()
            ))
        };
        return fits
            .then_some(Input::Command(command, rest))
            .ok_or_else(usage);
    }
    let skills = registry.skills();
    if skills
        .files
        .iter()
        .any(|file| file.skill.name.eq_ignore_ascii_case(name))
    {
        return Ok(Input::Skill(name));
    }
    let known = || {
        COMMANDS
            .iter()
            .map(|(_, name, ..)| *name)
            .chain(skills.active.iter().map(|it| it.name.as_str()))
    };
    let near = closest(name, known())
        .or_else(|| known().find(|it| !name.is_empty() && it.starts_with(name)));
    let hint = near.map_or("/help lists the commands".into(), |near| {
        format!("did you mean /{near}?")
    });
    Err(ConversationError::Input(format!(
        "there is no command or skill `/{}`, and nothing was sent; {hint}",
        cut(name, 100)
    )))
}
