use std::collections::BTreeMap;

use camino::{Utf8Path, Utf8PathBuf};
use depute_git::Git;
use depute_sandbox::Sandbox;
use depute_types::{Edit, RunId, Transcript};
use serde::Serialize;

use crate::{
    JournalError, Left, Undo, Undone,
    changes::{Attempt, Changes, Standing, USUAL_MODE},
    folders::Folders,
    history::RepositoryEvent,
    journal::Variables,
    kept::Kept,
    losses::RecordedLoss,
    redo::{self, PastUndo},
    undo,
};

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
    /// The files that an undo left, each with why.
    pub(crate) not_undone: BTreeMap<Utf8PathBuf, String>,
    pub(crate) length: u64,
    pub(crate) kept: BTreeMap<RunId, Kept>,
    pub(crate) folders: Folders,
    pub(crate) losses: Vec<RecordedLoss>,
    pub(crate) repositories: Vec<RepositoryEvent>,
    pub(crate) undos: Vec<PastUndo>,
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
            .filter_map(|(path, it)| self.diff(path, it, |_| true).transpose())
            .collect()
    }

    /// The same for just what one of its agents did itself.
    pub fn diffs_of(&self, agent: &Transcript) -> Result<Vec<FileDiff>, JournalError> {
        let files = agent
            .own
            .changed_files
            .iter()
            .filter_map(|path| self.files.get_key_value(path));
        files
            .filter_map(|(path, it)| self.diff(path, it, |it| it.by == agent.own.id).transpose())
            .collect()
    }

    fn diff(
        &self,
        path: &Utf8Path,
        changes: &Changes,
        counts: impl Fn(&Attempt) -> bool,
    ) -> Result<Option<FileDiff>, JournalError> {
        let mut all = None;
        for stretch in changes.stretches(|it| !it.is_ignored && counts(it)) {
            if stretch.0.is_large || stretch.1.is_large {
                let diff = format!("--- a/{path}\n+++ b/{path}\nToo large to show\n");
                return Ok(Some(FileDiff {
                    path: path.into(),
                    diff,
                }));
            }
            let (edit, diff) = (
                self.edit(path, changes, stretch)?,
                all.get_or_insert_with(String::new),
            );
            // The names alone would say nothing, and they are said once.
            if edit.old != edit.new {
                diff.extend(
                    depute_diff::unified(&edit)
                        .split_inclusive('\n')
                        .skip(if diff.is_empty() { 0 } else { 2 }),
                );
            }
        }
        Ok(all.map(|diff| FileDiff {
            path: path.into(),
            diff,
        }))
    }

    /// The files that the run changed, from before their first change to after their last. What commands did to
    /// ignored files, and to files of over 8 MiB, is left out.
    pub fn edits(&self) -> impl Iterator<Item = Result<Edit, JournalError>> {
        self.files.iter().filter_map(|(path, changes)| {
            let mut shown = changes.made().filter(|it| !it.is_ignored);
            let first = shown.next()?;
            let last = shown.next_back().unwrap_or(first);
            (!first.is_large && !last.is_large).then(|| self.edit(path, changes, (first, last)))
        })
    }

    fn edit(
        &self,
        path: &Utf8Path,
        changes: &Changes,
        (first, last): (&Attempt, &Attempt),
    ) -> Result<Edit, JournalError> {
        let usual = first
            .old
            .as_ref()
            .and_then(|it| it.mode)
            .unwrap_or(USUAL_MODE);
        let [old, new] =
            [&first.old, &last.new].map(|state| changes.content(state, usual, &self.folder));
        Ok(Edit::new(path, old?, new?))
    }

    /// What has been undone of it and not redone, if anything, with the files that an undo had to leave.
    pub fn undone(&self) -> Option<Undone> {
        let is_back = |(path, changes): &(&Utf8PathBuf, &Changes)| {
            changes.standing != Standing::Written && !self.not_undone.contains_key(*path)
        };
        let left = |(path, reason): (&Utf8PathBuf, &String)| Left {
            path: path.clone(),
            reason: reason.clone(),
        };
        let undone = Undone {
            reverted: self
                .files
                .iter()
                .filter(is_back)
                .map(|(path, _)| path.clone())
                .collect(),
            left: self.not_undone.iter().map(left).collect(),
            had_commands: self.had_commands,
            project: self.project.clone(),
            ..Undone::default()
        };
        (!undone.reverted.is_empty() || !undone.left.is_empty()).then_some(undone)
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

    /// Whether there is an undo to take back.
    pub fn can_redo(&self) -> bool {
        redo::latest(self).is_some()
    }

    /// What an undo would do now. Unlike a [dry run](Undo::dry_run), it keeps nobody from the run meanwhile.
    pub fn foresee_undo(&self, how: Undo) -> Result<Undone, JournalError> {
        Ok(undo::undo(
            self,
            &Sandbox::new(&self.project)?,
            Undo {
                dry_run: true,
                ..how
            },
            drop,
        )
        .0)
    }

    /// It grows with all that is recorded, an undo too.
    #[doc(hidden)]
    pub fn version(&self) -> u64 {
        self.length
    }

    /// The change of one of its agents that `apply` would take. It is empty if there is none.
    pub fn kept(&self, agent: &RunId) -> Result<Vec<Edit>, JournalError> {
        self.kept
            .get(agent)
            .map_or(Ok(Vec::new()), |kept| kept.load_edits(&self.folder))
    }

    /// Puts each kept change in its agent's transcript.
    pub(crate) fn load_kept(&mut self) -> Result<(), JournalError> {
        let load = |agent: &mut Transcript| match self.kept.get(&agent.own.id) {
            Some(kept) => kept.load_into(agent, &self.folder),
            None => Ok(()),
        };
        self.root.children.iter_mut().try_for_each(load)?;
        load(&mut self.root)
    }

    pub(crate) fn git(&self) -> Git {
        self.variables.git(&self.project)
    }
}
