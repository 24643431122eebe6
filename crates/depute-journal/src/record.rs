//! A run as it is read back from its record.

use std::collections::BTreeMap;

use camino::{Utf8Path, Utf8PathBuf};
use depute_git::Git;
use depute_types::{Edit, RunId, Transcript};
use serde::Serialize;

use crate::{
    JournalError,
    changes::{Attempt, Changes},
    folders::Folders,
    kept::Kept,
    losses::RecordedLoss,
    past_undo::{PastUndo, UndoneTurns},
    repository_event::RepositoryEvent,
    state::DEFAULT_MODE,
    variables::Variables,
};

/// One run, as it was recorded.
#[derive(Debug, Clone)]
pub struct Record {
    /// The run's project.
    pub project: Utf8PathBuf,
    /// The run's first agent, with the children.
    pub root: Transcript,
    pub(crate) folder: Utf8PathBuf,
    /// The project folders that the run has used, in order.
    pub(crate) places: Vec<Utf8PathBuf>,
    pub(crate) had_commands: bool,
    /// How many prompts the run has had after its first.
    pub(crate) turn: usize,
    pub(crate) files: BTreeMap<Utf8PathBuf, Changes>,
    /// The files that an undo had to leave, each with the reason.
    pub(crate) not_undone: BTreeMap<Utf8PathBuf, String>,
    pub(crate) length: u64,
    pub(crate) kept: BTreeMap<RunId, Kept>,
    pub(crate) folders: Folders,
    pub(crate) losses: Vec<RecordedLoss>,
    pub(crate) repositories: Vec<RepositoryEvent>,
    pub(crate) undos: Vec<PastUndo>,
    pub(crate) undone_turns: Vec<UndoneTurns>,
    pub(crate) variables: Variables,
}

/// What a run made of one file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct FileDiff {
    /// The file, relative to the project.
    pub path: Utf8PathBuf,
    /// A unified diff. Where someone else changed the file in between, the hunks from after that follow those from before.
    pub diff: String,
}

/// Stands for the lines of a file that is too large.
const LEFT_OUT: &str = "Too large to show\n";

impl FileDiff {
    /// Whether it only says that the file is too large to show.
    pub fn is_left_out(&self) -> bool {
        self.diff.ends_with(&format!("\n{LEFT_OUT}"))
    }
}

impl From<&Edit> for FileDiff {
    fn from(edit: &Edit) -> Self {
        Self {
            path: edit.path.clone(),
            diff: depute_diff::unified(edit),
        }
    }
}

impl Record {
    /// The diff of each file that the run changed in the project. What commands did to ignored files is left out.
    pub fn diffs(&self) -> Result<Vec<FileDiff>, JournalError> {
        self.files
            .iter()
            .filter_map(|(path, changes)| self.diff(path, changes, |_| true).transpose())
            .collect()
    }

    /// The diff of each file that one of the run's agents changed itself. The [shared](Self::shared_diffs) ones are no agent's.
    pub fn diffs_of(&self, agent: &Transcript) -> Result<Vec<FileDiff>, JournalError> {
        self.diffs_among(agent, |attempt| {
            attempt.by == agent.own.id && !attempt.is_shared()
        })
    }

    /// The diff of each file that changed while several commands ran. Nobody can tell which of them did that.
    pub fn shared_diffs(&self) -> Result<Vec<FileDiff>, JournalError> {
        self.diffs_among(&self.root, Attempt::is_shared)
    }

    /// The diffs of an agent's changed files, over the attempts that `counts` accepts.
    fn diffs_among(
        &self,
        agent: &Transcript,
        counts: impl Fn(&Attempt) -> bool,
    ) -> Result<Vec<FileDiff>, JournalError> {
        agent
            .own
            .changed_files
            .iter()
            .filter_map(|path| self.files.get_key_value(path))
            .filter_map(|(path, changes)| self.diff(path, changes, &counts).transpose())
            .collect()
    }

    /// One file's diff over the attempts that `counts` accepts, unless there are none.
    fn diff(
        &self,
        path: &Utf8Path,
        changes: &Changes,
        counts: impl Fn(&Attempt) -> bool,
    ) -> Result<Option<FileDiff>, JournalError> {
        let stretches = changes.stretches(|attempt| !attempt.is_ignored && counts(attempt));
        if stretches.is_empty() {
            return Ok(None);
        }
        let mut diff = String::new();
        for (first, last) in stretches {
            if first.is_large || last.is_large {
                diff = format!("--- a/{path}\n+++ b/{path}\n{LEFT_OUT}");
                break;
            }
            let edit = self.edit(path, changes, first, last)?;
            if edit.old == edit.new {
                continue;
            }
            // Only the first stretch keeps the two lines that name the file.
            let skipped = if diff.is_empty() { 0 } else { 2 };
            diff.extend(
                depute_diff::unified(&edit)
                    .split_inclusive('\n')
                    .skip(skipped),
            );
        }
        Ok(Some(FileDiff {
            path: path.into(),
            diff,
        }))
    }

    /// The files that the run changed, from before their first change to after their last. What commands did to
    /// ignored files, and to files of over 8 MiB, is left out. The path of a file in an added folder is absolute.
    pub fn edits(&self) -> impl Iterator<Item = Result<Edit, JournalError>> {
        self.files.iter().filter_map(|(path, changes)| {
            let mut shown = changes.made().filter(|attempt| !attempt.is_ignored);
            let first = shown.next()?;
            let last = shown.next_back().unwrap_or(first);
            (!first.is_large && !last.is_large).then(|| self.edit(path, changes, first, last))
        })
    }

    /// A file's change from before the `first` attempt to after the `last`.
    fn edit(
        &self,
        path: &Utf8Path,
        changes: &Changes,
        first: &Attempt,
        last: &Attempt,
    ) -> Result<Edit, JournalError> {
        let old_mode = first.old.as_ref().and_then(|version| version.mode);
        let default_mode = old_mode.unwrap_or(DEFAULT_MODE);
        let old = changes.content(&first.old, default_mode, &self.folder)?;
        let new = changes.content(&last.new, default_mode, &self.folder)?;
        Ok(Edit::new(path, old, new))
    }

    /// Whether the run changed any file, folder or repository, even one that no diff shows.
    pub fn has_changes(&self) -> bool {
        let has_files = self
            .files
            .values()
            .any(|changes| changes.made().next().is_some());
        has_files
            || self.folders.has_commands()
            || !self.losses.is_empty()
            || !self.repositories.is_empty()
    }

    /// A number that grows with everything that is added to the record, an undo too.
    pub fn version(&self) -> u64 {
        self.length
    }

    /// The change of one of its agents that `apply` would take. It is empty if there is none.
    pub fn kept(&self, agent: &RunId) -> Result<Vec<Edit>, JournalError> {
        match self.kept.get(agent) {
            Some(kept) => kept.load_edits(&self.folder),
            None => Ok(Vec::new()),
        }
    }

    /// Puts each kept change in its agent's transcript.
    pub(crate) fn load_kept(&mut self) -> Result<(), JournalError> {
        let mut agents = vec![&mut self.root];
        while let Some(agent) = agents.pop() {
            if let Some(kept) = self.kept.get(&agent.own.id) {
                kept.load_into(agent, &self.folder)?;
            }
            agents.extend(&mut agent.children);
        }
        Ok(())
    }

    pub(crate) fn git(&self) -> Git {
        self.variables.git(&self.project)
    }
}
