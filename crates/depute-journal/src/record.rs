use std::collections::BTreeMap;

use camino::Utf8PathBuf;
use depute_types::{Edit, RunId, Transcript};
use serde::Serialize;

use crate::{JournalError, changes::Changes, format::StoredEdit};

/// One run, as it was recorded.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Record {
    /// Its project.
    pub project: Utf8PathBuf,
    /// Its first agent, with the children.
    pub root: Transcript,
    pub(crate) folder: Utf8PathBuf,
    /// The folders in which it ran, in order.
    pub(crate) places: Vec<Utf8PathBuf>,
    pub(crate) had_commands: bool,
    /// How many further prompts it has had.
    pub(crate) turn: usize,
    pub(crate) files: BTreeMap<Utf8PathBuf, Changes>,
    pub(crate) kept: BTreeMap<RunId, Vec<StoredEdit>>,
}

/// What a run made of one file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct FileDiff {
    /// The file, relative to the project.
    pub path: Utf8PathBuf,
    /// A unified diff, from before its first change to after its last.
    pub diff: String,
}

impl From<&Edit> for FileDiff {
    fn from(edit: &Edit) -> Self {
        Self { path: edit.path.clone(), diff: edit.diff() }
    }
}

impl Record {
    /// The diff of each file that the run changed in the project, unless its content wasn't kept.
    pub fn diffs(&self) -> Result<Vec<FileDiff>, JournalError> {
        // The names alone would say nothing.
        let diff = |edit: Edit| {
            if edit.old == edit.new {
                FileDiff { path: edit.path, diff: String::new() }
            } else {
                (&edit).into()
            }
        };
        self.edits().map(|edit| edit.map(diff)).collect()
    }

    /// The same files, from before their first change to after their last.
    pub fn edits(&self) -> impl Iterator<Item = Result<Edit, JournalError>> {
        self.files.iter().filter_map(|(path, changes)| {
            let (first, last) = changes.made().next().zip(changes.made().next_back())?;
            let usual = first.old.as_ref().and_then(|it| it.mode).unwrap_or(0o644);
            let [old, new] = [&first.old, &last.new].map(|state| changes.content(state, usual, &self.folder));
            Some(old.and_then(|old| Ok(Edit::new(path, old, new?))))
        })
    }

    /// The change of one of its agents that has yet to be applied. It is empty if there is none.
    pub fn kept(&self, agent: &RunId) -> Result<Vec<Edit>, JournalError> {
        self.kept.get(agent).into_iter().flatten().map(|edit| edit.load(&self.folder)).collect()
    }

    /// Puts each kept change in its agent's transcript.
    pub(crate) fn load_kept(&mut self) -> Result<(), JournalError> {
        for index in 0..self.root.children.len() {
            self.root.children[index].kept = self.kept(&self.root.children[index].own.id)?;
        }
        self.root.kept = self.kept(&self.root.own.id)?;
        Ok(())
    }
}
