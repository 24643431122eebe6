//! Precedence: which entry each name means.

use std::collections::HashMap;

use depute_definition::{Definition, Diagnostic, Severity, name_key};
use depute_text as text;

use crate::{AgentFile, FileStatus};

/// Why a name gives no agent.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LookupError {
    /// No file has it.
    #[error("there is no agent named `{name}`; {hint}")]
    #[non_exhaustive]
    Unknown {
        /// The name asked for.
        name: String,
        /// What may have been meant.
        hint: String,
    },
    /// A broken file or an unreadable folder holds it.
    #[error("the agent `{name}` can't be used until this is mended: {fault}")]
    #[non_exhaustive]
    Blocked {
        /// The name asked for.
        name: String,
        /// The place, the cause and the fix.
        fault: String,
    },
}

/// Every agent file at one moment.
#[derive(Debug, Clone, PartialEq)]
pub struct Agents {
    entries: Vec<AgentFile>,
    /// For each name, the entry that has it or blocks it.
    holders: HashMap<String, usize>,
}

impl Agents {
    /// Settles precedence. The order of `entries` plays no part.
    pub(crate) fn settle(mut entries: Vec<AgentFile>) -> Self {
        entries.sort_by(|a, b| (a.rank(), a.place()).cmp(&(b.rank(), b.place())));
        let barrier = entries
            .iter()
            .position(|entry| entry.hides_files && entry.imported_from.is_none());
        let mut holders = HashMap::new();
        let mut first_in_rank = HashMap::new();
        for index in 0..entries.len() {
            let entry = &entries[index];
            if entry.status == FileStatus::Ignored || entry.hides_files {
                continue;
            }
            let (key, rank) = (name_key(&entry.name), entry.rank());
            let barrier = barrier.filter(|&barrier| entries[barrier].rank() < rank);
            let holder = *holders
                .entry(key.clone())
                .or_insert(barrier.unwrap_or(index));
            if let Some(stem) = entry.also_blocks() {
                holders
                    .entry(name_key(stem))
                    .or_insert(barrier.unwrap_or(index));
            }
            let twin = *first_in_rank.entry((key, rank)).or_insert(index);
            if twin != index {
                warn_of_twin(&mut entries, twin, index);
                warn_of_twin(&mut entries, index, twin);
            }
            if holder != index && entries[index].status == FileStatus::Active {
                let note = match &entries[holder] {
                    broken if broken.status == FileStatus::Broken => {
                        format!("blocked by {}", broken.fault())
                    }
                    winner => format!("shadowed by {}", winner.place()),
                };
                entries[index].status = FileStatus::Shadowed;
                entries[index]
                    .diagnostics
                    .push(Diagnostic::new(Severity::Note, note));
            }
        }
        Self { entries, holders }
    }

    /// Every entry, in order of precedence.
    pub fn entries(&self) -> &[AgentFile] {
        &self.entries
    }

    /// The active entries, in order of precedence.
    pub fn active(&self) -> impl Iterator<Item = &AgentFile> {
        self.entries
            .iter()
            .filter(|entry| entry.status == FileStatus::Active)
    }

    /// The active entry of this name.
    pub fn find(&self, name: &str) -> Result<&AgentFile, LookupError> {
        self.find_definition(name).map(|(entry, _)| entry)
    }

    /// The active entry of this name, and its agent.
    pub fn find_definition(&self, name: &str) -> Result<(&AgentFile, &Definition), LookupError> {
        let holder = self
            .holders
            .get(&name_key(name))
            .map(|&index| &self.entries[index]);
        match holder.or_else(|| self.entries.iter().find(|entry| entry.hides_files)) {
            Some(
                entry @ AgentFile {
                    status: FileStatus::Active,
                    definition: Some(agent),
                    ..
                },
            ) => Ok((entry, agent)),
            Some(entry) if holder.is_some() || entry.imported_from.is_none() => {
                Err(LookupError::Blocked {
                    name: name.to_owned(),
                    fault: entry.fault(),
                })
            }
            _ => {
                let hint = match self.named(name).next() {
                    Some(ignored) => ignored.fault(),
                    None => text::suggest(name, self.active().map(|entry| entry.name.as_str())),
                };
                Err(LookupError::Unknown {
                    name: text::cut(name, 200).into(),
                    hint,
                })
            }
        }
    }

    /// Every entry of this name, whatever its status, in order of precedence.
    pub fn named(&self, name: &str) -> impl Iterator<Item = &AgentFile> {
        let key = name_key(name);
        self.entries
            .iter()
            .filter(move |entry| !entry.hides_files && name_key(&entry.name) == key)
    }
}

fn warn_of_twin(entries: &mut [AgentFile], index: usize, twin: usize) {
    let message = format!(
        "{} has the same name, `{}`",
        entries[twin].place(),
        entries[twin].name
    );
    let warning =
        Diagnostic::warning(message).with_help("the path that sorts first wins, so rename one");
    entries[index].diagnostics.push(warning);
}

#[cfg(test)]
mod tests {
    use depute_definition::{Origin, Reading};
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;
    use crate::{Scope, folders::Source};

    fn entries() -> impl Strategy<Value = Vec<AgentFile>> {
        let file = ("[ab]", any::<[bool; 3]>());
        prop::collection::vec(file, 0..8).prop_map(|files| {
            let entry =
                |(number, (name, [global, imported, broken])): (usize, (String, [bool; 3]))| {
                    let scope = if global {
                        Scope::Global
                    } else {
                        Scope::Project
                    };
                    let source = Source {
                        imported_from: imported.then_some("Cursor"),
                        tier: imported.into(),
                        ..Source::native("/".into(), scope)
                    };
                    let text = format!(
                        "---\nname: {name}\n{}---\n",
                        if broken { "tool: x\n" } else { "" }
                    );
                    AgentFile::new(
                        &source,
                        Some(format!("/{number}.md").as_ref()),
                        Reading::of(&text, Origin::native()),
                    )
                };
            files.into_iter().enumerate().map(entry).collect()
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn precedence_does_not_depend_on_the_order_of_finding(
            (found, shuffled) in entries().prop_flat_map(|found| (Just(found.clone()), Just(found).prop_shuffle()))
        ) {
            prop_assert_eq!(Agents::settle(found), Agents::settle(shuffled));
        }
    }
}
