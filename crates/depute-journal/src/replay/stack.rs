//! Replays undos, redos and merges, which form one stack.

use std::collections::BTreeSet;

use camino::Utf8PathBuf;
use depute_types::{Isolation, IsolationState, News, RunId};

use super::Replay;
use crate::{
    changes::Standing,
    format::{StoredEdit, StoredUndo},
    past_undo::{PastUndo, UndoneFile, UndoneTurns},
    state::Version,
};

impl Replay {
    /// Notes an undo that is about to run. If its result is never recorded, a redo can still revert whatever it
    /// did.
    pub(super) fn begin_undo(&mut self, undo: StoredUndo) {
        let files = undo.files.into_iter().map(undone_file).collect();
        self.undos.push(PastUndo {
            files,
            folders: undo.folders,
            project: undo.project,
        });
        self.is_undoing = true;
    }

    /// Notes what an undo did.
    pub(super) fn undo(&mut self, undo: StoredUndo) -> Option<()> {
        if undo.has_recovered {
            for event in &mut self.repositories {
                if event.turn >= undo.from_turn {
                    event.is_undone = true;
                }
            }
        }

        let mut files: Vec<_> = undo.files.into_iter().map(undone_file).collect();
        for path in undo.paths {
            files.push(self.infer_undone_file(path)?);
        }
        for undone in &mut files {
            self.not_undone.remove(&undone.path);
            let file = self.files.get_mut(&undone.path)?;
            undone.was_undone = file.standing != Standing::Written;
            file.standing = Standing::Undone;
            file.undone_in.clone_from(&undo.project);
            for attempt in &mut file.attempts {
                attempt.may_be_undone = true;
            }
        }
        self.not_undone.extend(undo.left);

        let number = self.undos.len();
        self.undone_turns.push(UndoneTurns {
            undo: number,
            turns: undo.from_turn..self.turn + 1,
            with_commands: undo.with_commands,
            with_background: undo.with_background,
        });
        let paths: BTreeSet<_> = files.iter().map(|file| file.path.clone()).collect();
        for agent in self.agents.values_mut() {
            agent.kept.undo(number, &paths, undo.from_turn);
        }
        self.undos.push(PastUndo {
            files,
            folders: undo.folders,
            project: undo.project,
        });
        self.refresh_outcomes();
        Some(())
    }

    /// Works out what an undo may have done to a file. Formats before 4 record only its path.
    fn infer_undone_file(&self, path: Utf8PathBuf) -> Option<UndoneFile> {
        let mut before = None;
        let mut after = Vec::new();
        for attempt in &self.files.get(&path)?.attempts {
            if attempt.succeeded != Some(false) {
                before.clone_from(&attempt.new);
                after.push(attempt.old.clone());
            }
        }
        Some(UndoneFile {
            path,
            before,
            after,
            was_undone: false,
        })
    }

    /// Notes that the undo with this `number` was redone, except for the files that were `left`. Without a number,
    /// all undos were.
    pub(super) fn redo(
        &mut self,
        paths: &[Utf8PathBuf],
        number: Option<usize>,
        left: &[Utf8PathBuf],
    ) -> Option<()> {
        self.not_undone.clear();
        self.undone_turns
            .retain(|past| number.is_some_and(|number| past.undo < number));
        let mut known_reverted = Vec::new();
        for path in paths {
            let file = self.files.get_mut(path)?;
            if file.standing == Standing::KnownReverted {
                known_reverted.push(path.clone());
            }
            file.standing = Standing::Written;
        }
        if !known_reverted.is_empty() {
            let root = self.agents.get_mut(&self.root)?;
            root.transcript.news.push(News::Restored(known_reverted));
        }
        let undos = match number {
            Some(number) => std::slice::from_mut(self.undos.get_mut(number)?),
            None => &mut self.undos[..],
        };
        let left: BTreeSet<_> = left.iter().collect();
        for undo in undos {
            undo.folders.clear();
            let redone = undo.files.extract_if(.., |file| !left.contains(&file.path));
            for file in redone {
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

    /// Notes that an agent's kept change has reached `state`, and returns the outcome for its report.
    pub(super) fn settle_change(&mut self, id: &RunId, state: IsolationState) -> Option<Isolation> {
        let is_applied = state == IsolationState::Applied;
        let agent = self.agents.get_mut(id)?;
        let written: BTreeSet<_> = agent
            .merging
            .iter()
            .map(|write| write.path.clone())
            .collect();
        if !agent.transcript.is_in_copy {
            let undo_numbers = agent.kept.take_up_undone();
            if is_applied {
                for number in undo_numbers {
                    remove_reapplied(self.undos.get_mut(number)?, &written);
                }
            }
        }
        let outcome = agent.kept.settle(state, written, self.turn);
        self.end_merge(id, is_applied)?;
        Some(outcome)
    }

    /// Puts the outcome of an agent's work in a private copy in its report. Changes that were put back have none.
    pub(super) fn report_outcome(&mut self, id: &RunId, outcome: Isolation) -> Option<()> {
        let agent = self.agents.get_mut(id)?;
        if !agent.kept.is_put_back {
            agent.transcript.own.isolation = Some(outcome);
            agent.transcript.is_in_copy = false;
        }
        Some(())
    }
}

/// Removes the files that a merge has `written` again from an undo, with their folders, so that a redo skips them.
fn remove_reapplied(undo: &mut PastUndo, written: &BTreeSet<Utf8PathBuf>) {
    undo.files.retain(|file| !written.contains(&file.path));
    undo.folders
        .retain(|folder| !written.iter().any(|path| path.starts_with(&folder.path)));
}

fn undone_file(edit: StoredEdit) -> UndoneFile {
    UndoneFile {
        path: edit.path,
        before: Version::stored(edit.old),
        after: vec![Version::stored(edit.new)],
        was_undone: false,
    }
}
