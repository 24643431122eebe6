//! Replays undos, redos and merges, which form one stack.

use std::collections::BTreeSet;

use camino::Utf8PathBuf;
use depute_types::{Isolation, IsolationState, RunId};

use super::Replay;
use crate::{
    changes::Standing,
    format::{StoredEdit, StoredUndo},
    redo::{PastUndo, UndoneFile},
    state::Version,
};

impl Replay {
    /// If no line follows that says what came of it, a redo can still take back whatever it did.
    pub(super) fn begin_undo(&mut self, undo: StoredUndo) {
        let files = undo.files.into_iter().map(undone_file).collect();
        self.undos.push(PastUndo {
            files,
            folders: undo.folders,
            project: undo.project,
        });
        self.is_undoing = true;
    }

    pub(super) fn undo(&mut self, undo: StoredUndo) -> Option<()> {
        let StoredUndo {
            files: edits,
            folders,
            left,
            project,
            from_turn,
            has_recovered,
            paths,
        } = undo;
        for event in self
            .repositories
            .iter_mut()
            .filter(|event| has_recovered && event.turn >= from_turn)
        {
            event.is_undone = true;
        }
        let mut files = Vec::from_iter(edits.into_iter().map(undone_file));
        // Before format 4, the record doesn't say between which versions a file was moved.
        for path in paths {
            let attempts = self
                .files
                .get(&path)?
                .attempts
                .iter()
                .filter(|it| it.succeeded != Some(false));
            let before = attempts
                .clone()
                .next_back()
                .and_then(|last| last.new.clone());
            let after = attempts.map(|attempt| attempt.old.clone()).collect();
            files.push(UndoneFile {
                path,
                before,
                after,
                was_undone: false,
            });
        }
        for undone in &mut files {
            self.not_undone.remove(&undone.path);
            let file = self.files.get_mut(&undone.path)?;
            undone.was_undone = file.standing != Standing::Written;
            file.standing = Standing::Undone;
            file.undone_in.clone_from(&project);
            for attempt in &mut file.attempts {
                attempt.may_be_undone = true;
            }
        }
        self.not_undone.extend(left);

        let paths = BTreeSet::from_iter(files.iter().map(|file| file.path.clone()));
        for agent in self.agents.values_mut() {
            agent.kept.undo(self.undos.len(), &paths, from_turn);
        }
        self.undos.push(PastUndo {
            files,
            folders,
            project,
        });
        self.refresh_outcomes();
        Some(())
    }

    /// The undo of this `number` was taken back, but for the files that were `left`. Without a number, all undos were.
    pub(super) fn redo(
        &mut self,
        paths: &[Utf8PathBuf],
        number: Option<usize>,
        left: &[Utf8PathBuf],
    ) -> Option<()> {
        self.not_undone.clear();
        for path in paths {
            self.files.get_mut(path)?.standing = Standing::Written;
        }
        let undos = match number {
            Some(number) => std::slice::from_mut(self.undos.get_mut(number)?),
            None => &mut self.undos[..],
        };
        let left = BTreeSet::from_iter(left);
        for undo in undos {
            undo.folders.clear();
            for file in undo.files.extract_if(.., |file| !left.contains(&file.path)) {
                if number.is_some() {
                    let standing = if file.was_undone {
                        Standing::Undone
                    } else {
                        Standing::Written
                    };
                    self.files.get_mut(&file.path)?.standing = standing;
                }
            }
        }
        if left.is_empty() {
            for agent in self.agents.values_mut() {
                agent.kept.redo(number);
            }
            self.refresh_outcomes();
        }
        Some(())
    }

    fn refresh_outcomes(&mut self) {
        for agent in self.agents.values_mut() {
            if let Some(outcome) = &mut agent.transcript.own.isolation {
                agent.kept.refresh(outcome);
            }
        }
    }

    /// An agent's kept change has come to this state.
    pub(super) fn settle_change(&mut self, id: &RunId, state: IsolationState) -> Option<Isolation> {
        let is_applied = state == IsolationState::Applied;
        let agent = self.agents.get_mut(id)?;
        let written = BTreeSet::from_iter(agent.merging.iter().map(|(path, _)| path.clone()));
        let undos = if agent.transcript.is_in_copy {
            Vec::new()
        } else {
            agent.kept.take_up_undone()
        };
        // Applying a change again leaves nothing of its undo for a redo.
        for number in undos.into_iter().filter(|_| is_applied) {
            let undo = self.undos.get_mut(number)?;
            undo.files.retain(|file| !written.contains(&file.path));
            undo.folders
                .retain(|folder| !written.iter().any(|path| path.starts_with(&folder.path)));
        }
        let outcome = agent.kept.settle(state, written, self.turn);
        self.end_merge(id, is_applied)?;
        Some(outcome)
    }
}

fn undone_file(edit: StoredEdit) -> UndoneFile {
    let (before, after) = (Version::stored(edit.old), vec![Version::stored(edit.new)]);
    UndoneFile {
        path: edit.path,
        before,
        after,
        was_undone: false,
    }
}
