//! Tab completion for a conversation's input.

use camino::Utf8PathBuf;
use depute_registry::Registry;

use crate::{chat_commands::COMMANDS, workflows};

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
        let skills = self.registry.skills().active;
        let workflows = workflows::named_in(&self.registry);
        let commands = COMMANDS.iter().map(|spec| spec.name);
        commands
            .chain(skills.iter().map(|skill| skill.name.as_str()))
            .chain(workflows.active().map(|workflow| workflow.name.as_str()))
            .map(|name| format!("/{name} "))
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
