//! Drives an undo or a redo: locks the record, moves the files, and notes what was written.

use std::io;

use camino::Utf8PathBuf;
use depute_sandbox::{OwnWrites, Sandbox, Writing};

use super::{Journal, LockedRecord};
use crate::{
    JournalError, Left, Record, Redone, Undo, Undone,
    error::at,
    format::{Entry, Line},
    redo, undo,
    writer::Writer,
};

impl Journal {
    /// Reverts the file tools' edits and the merges of a run and its children.
    pub fn undo(&self, id: &str) -> Result<Undone, JournalError> {
        self.undo_with(id, Undo::default())
    }

    /// Reverts a run's changes as far as `options` say.
    pub fn undo_with(&self, id: &str, options: Undo) -> Result<Undone, JournalError> {
        self.move_files(id, |record, files, append| {
            if options.dry_run {
                let (undone, _) = undo::undo(record, files, options, |_| {});
                return undone;
            }
            let writing = self.own_writes.as_ref().map(OwnWrites::begin);
            let mut is_announced = false;
            let announce = |planned| {
                is_announced = append(Entry::Undoing(planned)).is_ok();
            };
            let (mut undone, stored) = undo::undo(record, files, options, announce);
            note_written(writing, files, &undone.reverted);

            let has_moved = !stored.files.is_empty() || !stored.folders.is_empty();
            let has_outcome = has_moved || stored.has_recovered || !stored.left.is_empty();
            // The next undo of one turn must know that this one has been here, even if it could change nothing.
            let has_passed_a_turn =
                options.last_turn && undo::latest_to_undo(record, files, options).is_some();
            if !is_announced && !has_outcome && !has_passed_a_turn {
                return undone;
            }
            let recorded = append(Entry::Undone(stored));
            // The announcement alone is enough for a redo.
            if let Err(error) = recorded
                && has_moved
                && !is_announced
            {
                undone.left.push(Left {
                    path: ".".into(),
                    reason: format!(
                        "this undo could not be recorded, so no redo can take it back: {error}"
                    ),
                });
            }
            undone
        })
    }

    /// Takes back a run's latest undo. A further call takes back the one before that.
    pub fn redo(&self, id: &str) -> Result<Redone, JournalError> {
        self.move_files(id, |record, files, append| {
            let writing = self.own_writes.as_ref().map(OwnWrites::begin);
            let (redone, entry) = redo::redo(record, files);
            note_written(writing, files, &redone.restored);
            if let Some(entry) = entry {
                // If this fails, a further redo finds the files as it would leave them.
                let _ = append(entry);
            }
            redone
        })
    }

    /// Locks a run's record for an undo or a redo. `work` gets the record, the project's files, and a function that
    /// appends an entry.
    fn move_files<T>(
        &self,
        id: &str,
        work: impl FnOnce(&Record, &Sandbox, &dyn Fn(Entry) -> io::Result<()>) -> T,
    ) -> Result<T, JournalError> {
        let LockedRecord {
            folder,
            file,
            mut replay,
            project,
            files,
        } = self.lock_record(id)?;
        replay.settle(Some(&files));
        let id = replay.root.clone();
        let mut deferred_lines = Vec::new();
        if let Some(upgrade) = replay.upgrade() {
            deferred_lines.push(Line::new(&id, upgrade));
        }
        let writer = Writer::new(file, replay.length, folder.clone(), project.clone())
            .map_err(at(&folder))?;
        let writer = writer.with_deferred_lines(deferred_lines);
        let append = |entry| {
            writer.append_deferred()?;
            writer.append_line(Line::new(&id, entry))
        };
        let record = replay.into_record(project, self.variables.clone())?;
        Ok(work(&record, &files, &append))
    }
}

fn note_written(writing: Option<Writing<'_>>, project: &Sandbox, paths: &[Utf8PathBuf]) {
    if let Some(writing) = writing {
        for path in paths {
            writing.note(&project.base().join(path));
        }
    }
}
