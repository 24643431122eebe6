//! Precedence: which file each name means.

use std::collections::HashMap;

use depute_definition::{Definition, Diagnostic, Severity, name_key};
use depute_text::{cut, suggest};

use crate::{AgentFile, FileStatus, Scope};

/// Why a name gives no agent.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LookupError {
    /// No file has the name.
    #[error("there is no agent named `{name}`; {hint}")]
    #[non_exhaustive]
    Unknown {
        /// The name asked for.
        name: String,
        /// What may have been meant.
        hint: String,
    },
    /// A broken file has the name, or a folder that can't be read may have it.
    #[error("the agent `{name}` can't be used until this is mended: {fault}")]
    #[non_exhaustive]
    Blocked {
        /// The name asked for.
        name: String,
        /// The path of the file or folder, what is wrong with it, and how to fix it.
        fault: String,
    },
}

/// Every agent file at one moment.
#[derive(Debug, Clone, PartialEq)]
pub struct Agents {
    /// In order of precedence.
    files: Vec<AgentFile>,
    /// For each name's key, the index of the file that wins the name or blocks it.
    winners: HashMap<String, usize>,
}

impl Agents {
    /// Decides which file wins each name. The order of `files` plays no part.
    pub(crate) fn resolve(mut files: Vec<AgentFile>) -> Self {
        files.sort_by(|first, second| first.precedence().cmp(&second.precedence()));
        // One of Depute's own folders that can't be listed may hold any name, so it blocks all below it.
        let unlisted = files
            .iter()
            .position(|file| file.is_unlisted_folder && file.imported_from.is_none());

        let mut winners = HashMap::new();
        let mut first_of_name_and_rank = HashMap::new();
        for index in 0..files.len() {
            let file = &files[index];
            if file.status == FileStatus::Ignored || file.is_unlisted_folder {
                continue;
            }
            let key = name_key(&file.name);
            let claimant = match unlisted {
                Some(folder) if files[folder].rank() < file.rank() => folder,
                _ => index,
            };
            let winner = *winners.entry(key.clone()).or_insert(claimant);
            if let Some(name) = file.alternative_name() {
                winners.entry(name_key(name)).or_insert(claimant);
            }
            let first = *first_of_name_and_rank
                .entry((key, file.rank()))
                .or_insert(index);
            if first != index {
                warn_of_duplicate(&mut files, first, index);
                warn_of_duplicate(&mut files, index, first);
            }
            if winner != index && files[index].status == FileStatus::Active {
                let note = shadowing_note(&files[winner]);
                files[index].status = FileStatus::Shadowed;
                files[index].diagnostics.push(note);
            }
        }
        Self { files, winners }
    }

    /// Every file, in order of precedence.
    pub fn entries(&self) -> &[AgentFile] {
        &self.files
    }

    /// The active files, in order of precedence.
    pub fn active(&self) -> impl Iterator<Item = &AgentFile> {
        self.files
            .iter()
            .filter(|file| file.status == FileStatus::Active)
    }

    /// Finds the active file with this name.
    pub fn find(&self, name: &str) -> Result<&AgentFile, LookupError> {
        self.find_definition(name).map(|(file, _)| file)
    }

    /// Finds the active file with this name, and its agent.
    pub fn find_definition(&self, name: &str) -> Result<(&AgentFile, &Definition), LookupError> {
        let Some(&index) = self.winners.get(&name_key(name)) else {
            return Err(self.not_found(name));
        };
        let file = &self.files[index];
        match &file.definition {
            Some(agent) if file.status == FileStatus::Active => Ok((file, agent)),
            _ => Err(LookupError::blocked(name, file)),
        }
    }

    /// Finds the file that has this name first within `scope`, even if another scope's shadows it.
    pub fn find_in_scope(
        &self,
        name: &str,
        scope: Scope,
    ) -> Result<(&AgentFile, &Definition), LookupError> {
        let mut files = self
            .named(name)
            .filter(|file| file.status != FileStatus::Ignored);
        let Some(file) = files.find(|file| file.scope == scope) else {
            return Err(self.not_found(name));
        };
        match &file.definition {
            Some(agent) => Ok((file, agent)),
            None => Err(LookupError::blocked(name, file)),
        }
    }

    /// Every file with this name, whatever its status, in order of precedence.
    pub fn named(&self, name: &str) -> impl Iterator<Item = &AgentFile> {
        let key = name_key(name);
        self.files
            .iter()
            .filter(move |file| !file.is_unlisted_folder && name_key(&file.name) == key)
    }

    /// The error for a name that no file wins.
    fn not_found(&self, name: &str) -> LookupError {
        let unlisted = self
            .files
            .iter()
            .find(|file| file.is_unlisted_folder && file.imported_from.is_none());
        if let Some(folder) = unlisted {
            return LookupError::blocked(name, folder);
        }
        let hint = match self.named(name).next() {
            Some(ignored) => ignored.describe_problem(),
            None => suggest(name, self.active().map(|file| file.name.as_str())),
        };
        LookupError::Unknown {
            name: cut(name, 200).into(),
            hint,
        }
    }
}

impl LookupError {
    fn blocked(name: &str, by: &AgentFile) -> Self {
        Self::Blocked {
            name: name.to_owned(),
            fault: by.describe_problem(),
        }
    }
}

fn shadowing_note(winner: &AgentFile) -> Diagnostic {
    let message = match winner.status {
        FileStatus::Broken => format!("blocked by {}", winner.describe_problem()),
        _ => format!("shadowed by {}", winner.place()),
    };
    Diagnostic::new(Severity::Note, message)
}

/// Warns the file at `index` that the one at `other` has the same name and rank.
fn warn_of_duplicate(files: &mut [AgentFile], index: usize, other: usize) {
    let other = &files[other];
    let warning = Diagnostic::warning(format!(
        "{} has the same name, `{}`",
        other.place(),
        other.name
    ))
    .with_help("the path that sorts first wins, so rename one");
    files[index].diagnostics.push(warning);
}

#[cfg(test)]
mod tests {
    use camino::Utf8PathBuf;
    use depute_definition::{Origin, Reading};
    use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};

    use super::*;
    use crate::{Scope, other_tools::AGENT_FOLDERS, source::Source};

    prop_compose! {
        fn source()(
            scope in select(vec![Scope::Project, Scope::Global]),
            is_imported in any::<bool>(),
        ) -> Source {
            if is_imported {
                Source::imported("/".into(), scope, &AGENT_FOLDERS[0])
            } else {
                Source::native("/".into(), scope)
            }
        }
    }

    prop_compose! {
        fn reading()(name in "[ab]", is_broken in any::<bool>()) -> Reading {
            let typo = if is_broken { "tool: x\n" } else { "" };
            Reading::of(&format!("---\nname: {name}\n{typo}---\n"), Origin::native())
        }
    }

    /// Some files, and the same files in another order.
    fn files_twice() -> impl Strategy<Value = (Vec<AgentFile>, Vec<AgentFile>)> {
        vec((source(), reading()), 0..8).prop_flat_map(|contents| {
            let mut files = Vec::new();
            for (number, (source, reading)) in contents.into_iter().enumerate() {
                let path = Utf8PathBuf::from(format!("/{number}.md"));
                files.push(AgentFile::new(&source, Some(&path), reading));
            }
            (Just(files.clone()), Just(files).prop_shuffle())
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn precedence_does_not_depend_on_the_order_of_finding((files, shuffled) in files_twice()) {
            prop_assert_eq!(Agents::resolve(files), Agents::resolve(shuffled));
        }
    }
}
