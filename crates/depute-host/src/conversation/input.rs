//! Works out what a line of input means.

use camino::Utf8Path;
use depute_registry::{Registry, SkillError};
use depute_runtime::{Spawn, StartError};
use depute_text::{closest, cut};

use super::error::ConversationError;
use crate::{
    Operation,
    chat_commands::{COMMANDS, Command, CommandSpec, find_command},
    workflows,
};

impl CommandSpec {
    pub(super) fn usage(&self) -> String {
        format!("/{} {}", self.name, self.arguments)
            .trim_end()
            .into()
    }

    fn accepts(&self, argument: &str) -> bool {
        match self.command {
            Command::Model | Command::Retry => !argument.contains(char::is_whitespace),
            Command::Undo => matches!(argument, "" | UNDO_ALL | UNDO_CONFIRMED),
            Command::Auto => matches!(argument, "" | "on" | "off"),
            Command::Stop => as_path(argument).is_some(),
            _ => argument.is_empty(),
        }
    }
}

pub(super) enum Input<'a> {
    /// Work for the agents.
    Operation(Operation),
    /// A command, and what follows its name.
    Command(Command, &'a str),
    /// The path of a running sub-agent, such as `2.1`, and a message for it.
    Message(&'a str, &'a str),
    /// A shell command of the user's own.
    OwnCommand(&'a str),
}

const UNDO_ALL: &str = "--all";
pub(super) const UNDO_CONFIRMED: &str = "--all --confirm";

/// The path of a sub-agent or a background command, such as `2`, `2.1` or `c1`, if `word` is one.
pub(super) fn as_path(word: &str) -> Option<&str> {
    let path = word.strip_prefix('#').unwrap_or(word);
    let is_number = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let mut parts = path.split('.');
    parts
        .all(|part| is_number(part.strip_prefix('c').unwrap_or(part)))
        .then_some(path)
}

// A Japanese keyboard gives the full-width marks.
const SLASH: [char; 2] = ['/', '／'];
const AT: [char; 2] = ['@', '＠'];

/// Whether a line may be more than a prompt. It doesn't look at the agents, so `@main.rs` counts: it could be a name.
pub(super) fn is_command(line: &str) -> bool {
    let word = line.split_whitespace().next().unwrap_or_default();
    let name = word.strip_prefix(SLASH).or(word.strip_prefix(AT));
    name.is_some_and(|name| !name.contains('/')) || own_command(line.trim()).is_some()
}

/// The script after a `!`. An image in Markdown, and `!!!`, are only text.
fn own_command(line: &str) -> Option<&str> {
    let script = line.strip_prefix(['!', '！'])?;
    (!script.starts_with(['[', '!', '！', '='])).then(|| script.trim())
}

/// Parses a line that has been trimmed.
pub(super) fn parse<'a>(
    line: &'a str,
    registry: &Registry,
) -> Result<Input<'a>, ConversationError> {
    if line.is_empty() {
        return Err(StartError::EmptyTask.into());
    }
    match own_command(line) {
        Some("") => return Err(ConversationError::Usage("!COMMAND".into())),
        Some(script) => return Ok(Input::OwnCommand(script)),
        None => {}
    }
    let (word, rest) = split_first_word(line);
    if let Some(name) = word.strip_prefix(SLASH)
        && !name.contains('/')
    {
        return match find_command(name) {
            Some(spec) if spec.accepts(rest) => Ok(Input::Command(spec.command, rest)),
            Some(spec) => Err(ConversationError::Usage(spec.usage())),
            None => invocation(name, line, registry).map(Input::Operation),
        };
    }
    if let Some(name) = word.strip_prefix(AT)
        && let Some(path) = as_path(name)
        && registry.agents().find_definition(name).is_err()
    {
        return Ok(Input::Message(path, rest));
    }
    let spawn = line
        .strip_prefix(AT)
        .and_then(|addressed| spawn(addressed, registry));
    let prompt = line.to_owned();
    Ok(Input::Operation(match spawn {
        Some(spawn) => Operation::Spawn {
            spawn: Box::new(spawn),
            prompt,
        },
        None => Operation::Prompt(prompt),
    }))
}

fn split_first_word(text: &str) -> (&str, &str) {
    match text.split_once(char::is_whitespace) {
        Some((word, rest)) => (word, rest.trim()),
        None => (text, ""),
    }
}

/// The spawn that the text after an `@` asks for, unless that starts with a path, as in "@src/main.rs is too long".
fn spawn(addressed: &str, registry: &Registry) -> Option<Spawn> {
    // A name may have spaces, so the longest one that fits wins.
    let task_for = |name: &str| {
        let task = addressed.strip_prefix(name)?;
        task.chars()
            .next()
            .is_none_or(char::is_whitespace)
            .then_some(task)
    };
    let agents = registry.agents();
    let known = agents
        .active()
        .filter_map(|entry| Some((&entry.name, task_for(&entry.name)?)))
        .max_by_key(|(name, _)| name.len());
    if let Some((name, task)) = known {
        return Some(Spawn::new(name, task.trim()));
    }
    // Spawning an unknown agent fails with a suggestion.
    let (name, task) = split_first_word(addressed);
    let folders = registry.folders();
    let start = folders.start();
    let exists_in = |folder: &Utf8Path| {
        folders
            .project()
            .is_some_and(|root| root.join(folder).join(name).exists())
    };
    let is_path = name.contains(['/', '.', '"', '\'', '\\'])
        || (!name.is_empty() && (exists_in(start) || exists_in("".into())));
    (!is_path).then(|| Spawn::new(name, task))
}

/// The operation for a `line` that starts with the name of a skill or a workflow.
fn invocation(name: &str, line: &str, registry: &Registry) -> Result<Operation, ConversationError> {
    let skills = registry.skills();
    if !matches!(skills.find_typed(name), Err(SkillError::Unknown { .. })) {
        return Ok(Operation::Skill {
            skill: name.into(),
            prompt: line.into(),
        });
    }
    let workflows = workflows::named_in(registry);
    if workflows.find(name).is_ok() {
        return Ok(Operation::Prompt(line.into()));
    }
    let commands = COMMANDS.iter().map(|spec| spec.name);
    let mut known = commands
        .chain(skills.active.iter().map(|skill| skill.name.as_str()))
        .chain(workflows.active().map(|workflow| workflow.name.as_str()));
    let nearest = closest(name, known.clone())
        .or_else(|| known.find(|known| !name.is_empty() && known.starts_with(name)));
    Err(ConversationError::UnknownCommand {
        name: cut(name, 100).into_owned(),
        nearest: nearest.map(String::from),
    })
}
