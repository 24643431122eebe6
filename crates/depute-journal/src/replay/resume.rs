//! What must be fixed and recorded before a run is resumed.

use camino::{Utf8Path, Utf8PathBuf};
use depute_sandbox::Sandbox;

use super::Replay;
use crate::{
    agent::OpenWrite,
    changes::{Changes, Standing},
    disk::{self, Disk},
    folders::Folders,
    format::{Entry, FORMAT, Line},
    moving::{Move, Mover},
};

impl Replay {
    /// Rolls back each merge whose process died, so that it can be tried again. Returns the lines that record this.
    pub(crate) fn roll_back_merges(&mut self, project: &Sandbox) -> Vec<Line> {
        let mut lines = Vec::new();
        for (id, agent) in &self.agents {
            if agent.merging.is_empty() {
                continue;
            }
            self.roll_back(&agent.merging, project);
            // A new, empty merge marks the one before it as failed.
            let entry = Entry::Merging {
                files: Vec::new(),
                pid: std::process::id(),
            };
            lines.push(Line::new(id, entry));
        }
        for line in &lines {
            self.apply(line.clone());
        }
        lines
    }

    /// Restores the files that are still as these writes made them, and removes the folders made for them.
    fn roll_back(&self, writes: &[OpenWrite], project: &Sandbox) {
        let disk = Disk::new(project, writes.iter().map(|write| &write.path));
        let mut mover = Mover::new(&disk, &self.folder, false);
        let mut folders = Folders::default();
        for write in writes {
            let path = &write.path;
            let Some(changes) = self.files.get(path) else {
                continue;
            };
            let attempt = &changes.attempts[write.attempt];
            folders.add_created_for(path, attempt);
            if disk.state(path).is_ok_and(|current| current == attempt.new) {
                mover.plan(Move {
                    path,
                    changes,
                    from: attempt.new.clone(),
                    to: attempt.old.clone(),
                });
            }
        }
        mover.finish(&folders.reverting_changes(project, |_| true));
    }

    /// The entry that must come before any new line, if the record is in an older format.
    pub(crate) fn upgrade(&self) -> Option<Entry> {
        (self.format < FORMAT).then_some(Entry::Upgraded { format: FORMAT })
    }

    /// The entries that record what has changed while the run was stopped. `files` opens the files of `project`.
    pub(crate) fn entries_before_resume(&self, project: &Utf8Path, files: &Sandbox) -> Vec<Entry> {
        let mut entries = Vec::new();
        if let Some(upgrade) = self.upgrade() {
            entries.push(upgrade);
        }
        if self.places.last().is_some_and(|last| last != project) {
            entries.push(Entry::Moved {
                project: project.into(),
            });
        }
        let paths: Vec<Utf8PathBuf> = self
            .files
            .iter()
            .filter(|(path, changes)| self.is_newly_reverted(path, changes, files))
            .map(|(path, _)| path.clone())
            .collect();
        if !paths.is_empty() {
            entries.push(Entry::Reverted { paths });
        }
        entries
    }

    /// Whether a file has been reverted, and the agents haven't been told.
    fn is_newly_reverted(&self, path: &Utf8Path, changes: &Changes, files: &Sandbox) -> bool {
        match changes.standing {
            // The undo may have run in a copy of the project, and left this file alone.
            Standing::Undone => {
                !disk::state(files, path).is_ok_and(|current| changes.is_as_left(&current))
            }
            // The run's own commands could have reverted the file.
            Standing::Written if self.had_commands => false,
            // The file may have been reverted by hand, or by an undo that wasn't recorded.
            Standing::Written => {
                disk::state(files, path).is_ok_and(|current| changes.went_back_to(&current))
            }
            Standing::KnownReverted => false,
        }
    }
}
