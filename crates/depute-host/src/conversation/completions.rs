use camino::Utf8PathBuf;
use depute_registry::Registry;

use super::input::COMMANDS;

/// Completes commands, skills, agents and paths.
#[derive(Clone)]
pub struct Completions {
    pub(super) registry: Registry,
    pub(super) project: Utf8PathBuf,
}

impl Completions {
    /// Where the last word of `text` starts, and all that could take its place. It reads files.
    pub fn of(&self, text: &str) -> (usize, Vec<String>) {
        let start = text.len()
            - text
                .rsplit(char::is_whitespace)
                .next()
                .unwrap_or_default()
                .len();
        let (word, is_first) = (&text[start..], text[..start].trim().is_empty());
        let mut all = match word.chars().next() {
            Some('/') if is_first && !word[1..].contains('/') => {
                let (commands, skills) = (
                    COMMANDS.iter().map(|(_, name, ..)| *name),
                    self.registry.skills().active,
                );
                commands
                    .chain(skills.iter().map(|it| it.name.as_str()))
                    .map(|name| format!("/{name} "))
                    .collect()
            }
            Some('@') if is_first => self
                .registry
                .agents()
                .active()
                .map(|entry| format!("@{} ", entry.name))
                .collect(),
            _ => self.paths(word),
        };
        all.retain(|it| it.starts_with(word) && !it.contains(char::is_control));
        all.sort();
        all.dedup();
        (start, all)
    }

    fn paths(&self, word: &str) -> Vec<String> {
        let (folder, name) = word.split_at(word.rfind('/').map_or(0, |slash| slash + 1));
        let entries = self
            .project
            .join(folder)
            .read_dir_utf8()
            .into_iter()
            .flatten()
            .flatten();
        let shown = entries.filter(|it| name.starts_with('.') || !it.file_name().starts_with('.'));
        shown
            .map(|it| {
                format!(
                    "{folder}{}{}",
                    it.file_name(),
                    if it.path().is_dir() { "/" } else { " " }
                )
            })
            .collect()
    }
}
