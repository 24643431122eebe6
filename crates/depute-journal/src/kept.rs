//! What one agent did in private copies or had put back, and how much of that is in the project.

use std::collections::{BTreeMap, BTreeSet};

use camino::{Utf8Path, Utf8PathBuf};
use depute_types::{
    Edit, Isolation, IsolationState, KeptChange, KeptCommits, MergedFile, Transcript,
};

use crate::{
    JournalError, blobs,
    format::{StoredCommits, StoredEdit, StoredKept},
};

#[derive(Debug, Clone, Default)]
pub(crate) struct Kept {
    /// The edits that wait to be applied, and the commits that are not in the project.
    pub(crate) waiting: StoredKept,
    /// Whether its edits are changes to control files that were put back, and it has no copy.
    pub(crate) is_put_back: bool,
    /// Its changes that were merged, in order.
    merged: Vec<Merged>,
}

#[derive(Debug, Clone)]
struct Merged {
    edits: Vec<StoredEdit>,
    /// The files that the merge wrote.
    written: BTreeSet<Utf8PathBuf>,
    turn: usize,
    /// The number of the undo that took it back, if one has.
    undone_by: Option<usize>,
}

impl Kept {
    /// What `apply` would merge: the edits that wait, or else those that were undone.
    pub(crate) fn edits(&self) -> impl Iterator<Item = &StoredEdit> {
        let undone = self
            .merged
            .iter()
            .filter(|it| it.undone_by.is_some() && self.waiting.files.is_empty());
        self.waiting
            .files
            .iter()
            .chain(undone.flat_map(|it| &it.edits))
    }

    /// Of each file, the latest version that was put back waits.
    pub(crate) fn add_put_back(&mut self, edits: Vec<StoredEdit>) {
        let paths = BTreeSet::from_iter(edits.iter().map(|edit| &edit.path));
        self.waiting
            .files
            .retain(|earlier| !paths.contains(&earlier.path));
        self.waiting.files.extend(edits);
        self.is_put_back = true;
    }

    /// The agent goes on without the changes that were undone.
    pub(crate) fn drop_undone(&mut self) {
        self.merged.retain(|it| it.undone_by.is_none());
    }

    /// Has the changes that were undone wait again, unless others do. Gives the numbers of their undos.
    pub(crate) fn take_up_undone(&mut self) -> Vec<usize> {
        if !self.waiting.files.is_empty() {
            return Vec::new();
        }
        let undos = self.merged.iter().filter_map(|it| it.undone_by).collect();
        self.waiting.files = self.edits().cloned().collect();
        self.drop_undone();
        undos
    }

    /// Notes what came of the edits that wait. If they were merged, that was by writing these files.
    pub(crate) fn settle(
        &mut self,
        state: IsolationState,
        written: BTreeSet<Utf8PathBuf>,
        turn: usize,
    ) -> Isolation {
        let outcome = self.outcome(state);
        if !outcome.is_waiting() {
            let edits = std::mem::take(&mut self.waiting.files);
            self.waiting.surprise = None;
            self.merged.push(Merged {
                edits,
                written,
                turn,
                undone_by: None,
            });
        }
        outcome
    }

    fn outcome(&self, state: IsolationState) -> Isolation {
        let mut outcome = Isolation::new(state, self.edits().map(|edit| edit.path.clone()));
        outcome.commits = self
            .waiting
            .commits
            .iter()
            .flat_map(|it| it.refs.iter().cloned())
            .collect();
        outcome
    }

    /// Notes that the undo of this `number` changed these files, as far back as `from_turn`.
    pub(crate) fn undo(&mut self, number: usize, paths: &BTreeSet<Utf8PathBuf>, from_turn: usize) {
        for merged in self
            .merged
            .iter_mut()
            .filter(|it| it.turn >= from_turn && !it.written.is_disjoint(paths))
        {
            merged.undone_by.get_or_insert(number);
        }
    }

    /// Notes that the undo of this `number` was taken back, or else all were.
    pub(crate) fn redo(&mut self, number: Option<usize>) {
        for merged in &mut self.merged {
            merged
                .undone_by
                .take_if(|undo| number.is_none_or(|number| number == *undo));
        }
    }

    /// Brings the outcome of a change that was merged up to date with the undos.
    pub(crate) fn refresh(&self, outcome: &mut Isolation) {
        if outcome.is_waiting() {
            return;
        }
        if self.merged.iter().any(|it| it.undone_by.is_some()) {
            *outcome = self.outcome(IsolationState::Undone);
        } else if outcome.state == IsolationState::Undone {
            outcome.state = IsolationState::Applied;
        }
    }

    /// What its changes that stand have made of each file. One that someone else changed in between counts from then.
    fn merged_files(&self) -> BTreeMap<Utf8PathBuf, MergedFile> {
        let mut files = BTreeMap::<_, MergedFile>::new();
        for edit in self
            .merged
            .iter()
            .filter(|it| it.undone_by.is_none())
            .flat_map(|it| &it.edits)
        {
            let [old, after] =
                [&edit.old, &edit.new].map(|it| it.as_ref().map(|(digest, _)| digest.clone()));
            let earlier = files
                .remove(&edit.path)
                .filter(|earlier| earlier.after == old);
            files.insert(
                edit.path.clone(),
                MergedFile {
                    before: earlier.map_or(old, |it| it.before),
                    after,
                },
            );
        }
        files
    }

    /// Puts all that a follow-up needs in the agent's transcript.
    pub(crate) fn load_into(
        &self,
        agent: &mut Transcript,
        folder: &Utf8Path,
    ) -> Result<(), JournalError> {
        agent.kept = self.load(folder)?;
        agent.merged = self.merged_files();
        Ok(())
    }

    /// The [edits](Self::edits), from the run's folder.
    pub(crate) fn load_edits(&self, folder: &Utf8Path) -> Result<Vec<Edit>, JournalError> {
        self.edits().map(|edit| edit.load(folder)).collect()
    }

    fn load(&self, folder: &Utf8Path) -> Result<KeptChange, JournalError> {
        let commits = self
            .waiting
            .commits
            .iter()
            .map(|commits| load_commits(commits, folder));
        Ok(KeptChange {
            edits: self.load_edits(folder)?,
            surprise: self.waiting.surprise.clone(),
            commits: commits.collect::<Result<_, _>>()?,
        })
    }
}

fn load_commits(stored: &StoredCommits, folder: &Utf8Path) -> Result<KeptCommits, JournalError> {
    let mut large_files = Vec::new();
    for (path, digest) in &stored.large_files {
        large_files.push((path.clone(), blobs::read(folder, digest)?));
    }
    let pack = blobs::read(folder, &stored.pack)?;
    Ok(KeptCommits {
        tree: stored.tree.clone(),
        refs: stored.refs.clone(),
        pack,
        large_files,
    })
}
