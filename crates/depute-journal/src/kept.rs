//! An agent's changes that the record keeps for `apply`, and which of them are in the project.
//!
//! They are either the agent's work in private copies, or its commands' changes to control files,
//! which were put back.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_types::{
    Content, Edit, Isolation, IsolationState, KeptChange, KeptCommits, MergedFile, Transcript,
};

use crate::{
    JournalError, blobs,
    format::{StoredCommits, StoredEdit, StoredKept},
};

/// The kept changes of one agent.
#[derive(Debug, Clone, Default)]
pub(crate) struct Kept {
    /// The edits that wait to be applied, and the commits that are not in the project.
    pub(crate) waiting: StoredKept,
    /// Whether the edits are changes to control files that were put back, and not work in a copy.
    pub(crate) is_put_back: bool,
    /// The changes that were merged into the project, in order.
    merged: Vec<MergedChange>,
}

#[derive(Debug, Clone)]
struct MergedChange {
    edits: Vec<StoredEdit>,
    /// The files that the merge wrote.
    written: BTreeSet<Utf8PathBuf>,
    turn: usize,
    /// The number of the undo that reverted it, if one has.
    undone_by: Option<usize>,
}

impl MergedChange {
    fn is_undone(&self) -> bool {
        self.undone_by.is_some()
    }
}

impl Kept {
    /// Returns what `apply` would merge: the edits that wait or, if none do, those that were undone.
    fn applicable_edits(&self) -> Vec<&StoredEdit> {
        if !self.waiting.files.is_empty() {
            return self.waiting.files.iter().collect();
        }
        let undone = self.merged.iter().filter(|change| change.is_undone());
        undone.flat_map(|change| &change.edits).collect()
    }

    /// Adds changes to control files that were put back. Each replaces any earlier one of its file.
    pub(crate) fn add_put_back(&mut self, edits: Vec<StoredEdit>) {
        let paths: BTreeSet<_> = edits.iter().map(|edit| &edit.path).collect();
        self.waiting
            .files
            .retain(|earlier| !paths.contains(&earlier.path));
        self.waiting.files.extend(edits);
        self.is_put_back = true;
    }

    /// Forgets the changes that were undone, for an agent that continues without them.
    pub(crate) fn drop_undone(&mut self) {
        self.merged.retain(|change| !change.is_undone());
    }

    /// Makes the undone changes wait to be applied again, unless other edits are waiting. Returns the
    /// numbers of the undos that had reverted them.
    pub(crate) fn take_up_undone(&mut self) -> Vec<usize> {
        if !self.waiting.files.is_empty() {
            return Vec::new();
        }
        let undos = self
            .merged
            .iter()
            .filter_map(|change| change.undone_by)
            .collect();
        self.waiting.files = self.applicable_edits().into_iter().cloned().collect();
        self.drop_undone();
        undos
    }

    /// Notes that the waiting edits have reached `state`, and returns the outcome for the agent's
    /// report. `written` are the files that a merge of them wrote.
    pub(crate) fn settle(
        &mut self,
        state: IsolationState,
        written: BTreeSet<Utf8PathBuf>,
        turn: usize,
    ) -> Isolation {
        let outcome = self.outcome(state);
        if !outcome.is_waiting() {
            self.waiting.surprise = None;
            self.merged.push(MergedChange {
                edits: mem::take(&mut self.waiting.files),
                written,
                turn,
                undone_by: None,
            });
        }
        outcome
    }

    fn outcome(&self, state: IsolationState) -> Isolation {
        let paths = self
            .applicable_edits()
            .into_iter()
            .map(|edit| edit.path.clone());
        let mut outcome = Isolation::new(state, paths);
        for commits in &self.waiting.commits {
            outcome.commits.extend_from_slice(&commits.refs);
        }
        outcome
    }

    /// Notes that the undo with this `number` reverted `paths`, as far back as `from_turn`.
    pub(crate) fn undo(&mut self, number: usize, paths: &BTreeSet<Utf8PathBuf>, from_turn: usize) {
        for change in &mut self.merged {
            if !change.is_undone() && change.turn >= from_turn && !change.written.is_disjoint(paths)
            {
                change.undone_by = Some(number);
            }
        }
    }

    /// Notes that the undo with this `number` was redone or, for `None`, that all were.
    pub(crate) fn redo(&mut self, number: Option<usize>) {
        for change in &mut self.merged {
            if number.is_none() || change.undone_by == number {
                change.undone_by = None;
            }
        }
    }

    /// Updates the outcome of a merged change after an undo or a redo.
    pub(crate) fn refresh(&self, outcome: &mut Isolation) {
        if outcome.is_waiting() {
            return;
        }
        if self.merged.iter().any(MergedChange::is_undone) {
            *outcome = self.outcome(IsolationState::Undone);
        } else if outcome.state == IsolationState::Undone {
            outcome.state = IsolationState::Applied;
        }
    }

    /// Returns what the merged changes that weren't undone have made of each file. If someone else
    /// changed a file between two of them, only the later ones count.
    fn merged_files(&self) -> BTreeMap<Utf8PathBuf, MergedFile> {
        let digest =
            |version: &Option<(String, u32)>| version.as_ref().map(|(digest, _)| digest.clone());
        let in_effect = self.merged.iter().filter(|change| !change.is_undone());
        let mut files = BTreeMap::<_, MergedFile>::new();
        for edit in in_effect.flat_map(|change| &change.edits) {
            let old = digest(&edit.old);
            let before = match files.remove(&edit.path) {
                Some(earlier) if earlier.after == old => earlier.before,
                _ => old,
            };
            let after = digest(&edit.new);
            files.insert(edit.path.clone(), MergedFile { before, after });
        }
        files
    }

    /// Reads all that a follow-up needs from the run's `folder` into the agent's transcript.
    pub(crate) fn load_into(
        &self,
        agent: &mut Transcript,
        folder: &Utf8Path,
    ) -> Result<(), JournalError> {
        let commits = self
            .waiting
            .commits
            .iter()
            .map(|commits| load_commits(commits, folder));
        agent.kept = KeptChange {
            edits: self.load_edits(folder)?,
            surprise: self.waiting.surprise.clone(),
            commits: commits.collect::<Result<_, _>>()?,
        };
        agent.merged = self.merged_files();
        Ok(())
    }

    /// Reads the edits that `apply` would merge from the run's `folder`.
    pub(crate) fn load_edits(&self, folder: &Utf8Path) -> Result<Vec<Edit>, JournalError> {
        self.applicable_edits()
            .into_iter()
            .map(|edit| load_edit(edit, folder))
            .collect()
    }
}

fn load_edit(stored: &StoredEdit, folder: &Utf8Path) -> Result<Edit, JournalError> {
    let load = |(digest, mode): &(String, u32)| {
        blobs::read(folder, digest).map(|bytes| Content::from((bytes, *mode)))
    };
    let old = stored.old.as_ref().map(load).transpose()?;
    let new = stored.new.as_ref().map(load).transpose()?;
    let mut edit = Edit::new(&stored.path, old, new);
    edit.folders = stored.folders;
    Ok(edit)
}

fn load_commits(stored: &StoredCommits, folder: &Utf8Path) -> Result<KeptCommits, JournalError> {
    let mut large_files = Vec::new();
    for (path, digest) in &stored.large_files {
        large_files.push((path.clone(), blobs::read(folder, digest)?));
    }
    Ok(KeptCommits {
        tree: stored.tree.clone(),
        refs: stored.refs.clone(),
        pack: blobs::read(folder, &stored.pack)?,
        large_files,
    })
}
