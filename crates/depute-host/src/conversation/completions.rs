//! Tab completion for a conversation's input.

use std::collections::HashSet;

use camino::Utf8PathBuf;
use depute_registry::Registry;

use crate::{
    chat_commands::{COMMANDS, Command},
    workflows,
};

/// Something that a person can start with a slash: a chat's own command, a skill or a workflow.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct SlashCommand {
    /// What follows the slash.
    pub name: String,
    /// What it does.
    pub description: String,
    /// How its arguments are written. It is empty if it takes none.
    pub arguments: &'static str,
    /// Whether it leaves the conversation, as `/new` does.
    pub leaves: bool,
}

impl SlashCommand {
    /// All that a chat with these agents and skills takes, each name once. It reads files.
    pub fn all(registry: &Registry) -> Vec<Self> {
        let saved = |name: &str, description: Option<&str>, arguments| Self {
            name: name.into(),
            description: description.unwrap_or_default().into(),
            arguments,
            leaves: false,
        };
        let mut commands = Vec::new();
        for spec in COMMANDS {
            commands.push(Self {
                leaves: matches!(spec.command, Command::New | Command::Quit),
                ..saved(spec.name, Some(spec.description), spec.arguments)
            });
        }
        for skill in &registry.skills().active {
            commands.push(saved(&skill.name, skill.description.as_deref(), "[TASK]"));
        }
        for workflow in workflows::named_in(registry).active() {
            commands.push(saved(
                &workflow.name,
                workflow.description.as_deref(),
                "[ARGS]",
            ));
        }
        // The first to have a name is the one that it starts.
        let mut names = HashSet::new();
        commands.retain(|command| names.insert(command.name.clone()));
        commands
    }
}

/// Completes commands, skills, workflows, agents and paths.
#[derive(Clone)]
pub struct Completions {
    pub(super) registry: Registry,
    pub(super) start_folder: Utf8PathBuf,
}

impl Completions {
    /// Where the last word of `text` starts, and all that could take its place. It reads files.
    pub fn of(&self, text: &str) -> (usize, Vec<String>) {
        let word = text.rsplit(char::is_whitespace).next().unwrap_or_default();
        let start = text.len() - word.len();
        let is_first = text[..start].trim().is_empty();
        let mut candidates = match word.chars().next() {
            Some('/') if is_first && !word[1..].contains('/') => self.slash_names(),
            Some('@') => {
                let paths = self.paths(&word[1..]).into_iter();
                let mut candidates: Vec<_> = paths.map(|path| as_attachment(&path)).collect();
                if is_first {
                    candidates.extend(self.agents());
                }
                candidates
            }
            _ => self.paths(word),
        };
        candidates.retain(|candidate| {
            candidate.starts_with(word) && !candidate.contains(char::is_control)
        });
        candidates.sort();
        candidates.dedup();
        (start, candidates)
    }

    fn slash_names(&self) -> Vec<String> {
        let commands = SlashCommand::all(&self.registry).into_iter();
        commands
            .map(|command| format!("/{} ", command.name))
            .collect()
    }

    fn agents(&self) -> Vec<String> {
        let agents = self.registry.agents();
        agents
            .active()
            .map(|entry| format!("@{} ", entry.name))
            .collect()
    }

    /// The entries of the folder that `word` is in. Hidden ones count only once a dot has been typed.
    fn paths(&self, word: &str) -> Vec<String> {
        let (folder, typed) = word.split_at(word.rfind('/').map_or(0, |slash| slash + 1));
        let Ok(entries) = self.start_folder.join(folder).read_dir_utf8() else {
            return Vec::new();
        };
        entries
            .flatten()
            .filter(|entry| typed.starts_with('.') || !entry.file_name().starts_with('.'))
            .map(|entry| {
                let end = if entry.path().is_dir() { '/' } else { ' ' };
                format!("{folder}{}{end}", entry.file_name())
            })
            .collect()
    }
}

/// A completed path as `@path`. It may end in a space, and any other space in it gets a backslash.
fn as_attachment(path: &str) -> String {
    let (path, end) = path
        .strip_suffix(' ')
        .map_or((path, ""), |path| (path, " "));
    format!("@{}{end}", path.replace(' ', "\\ "))
}
