//! Turns a tree's differences into the changes of files and folders that a run's record stores.

use std::collections::{HashMap, HashSet};

use camino::{Utf8Path, Utf8PathBuf};
use depute_types::{
    ChangedFile, ChangedFolder, CommandChanges, Loss, LossCause, SavedBytes, SavedFile,
};

use crate::{
    entry::{Difference, GitRole, SnapshotEntry, Unlisted},
    snapshot::Snapshot,
    stat::{FileId, FileKind},
    store::MAX_TOTAL_BYTES,
};

/// The differences that one comparison found, divided by who made them.
#[derive(Clone, Copy)]
pub(crate) struct Findings<'a> {
    pub(crate) by_commands: &'a [&'a Difference],
    /// The differences that came about after the watching process was killed.
    pub(crate) after_kill: &'a [&'a Difference],
    /// When the first command began, in nanoseconds. No command created a file that is older.
    pub(crate) since: i64,
}

/// Describes what happened to the working tree. Git folders are left to [`crate::repositories`].
pub(crate) fn describe(snapshot: &Snapshot, findings: Findings<'_>) -> CommandChanges {
    let mut builder = ChangesBuilder::new(snapshot, findings);
    for difference in findings.by_commands {
        builder.add_folder(difference);
        builder.add_file(difference);
    }
    for difference in findings.after_kill {
        builder.add_change_after_kill(difference);
    }
    builder.changes
}

struct ChangesBuilder<'a> {
    snapshot: &'a Snapshot,
    /// See [`Findings::since`].
    since: i64,
    /// The files on the old side of the commands' differences.
    old_files: HashSet<FileId>,
    /// The old path of each file whose old content an undo can't restore.
    unrestorable: HashMap<FileId, Utf8PathBuf>,
    /// The files on the new side of the commands' differences.
    new_files: HashMap<FileId, &'a Difference>,
    changes: CommandChanges,
}

impl<'a> ChangesBuilder<'a> {
    fn new(snapshot: &'a Snapshot, findings: Findings<'a>) -> Self {
        let mut old_files = HashSet::new();
        let mut new_files = HashMap::new();
        let mut unrestorable = HashMap::new();
        for &difference in findings.by_commands {
            if let Some(old) = difference.old_file() {
                old_files.insert(old.stat.id());
                if old.saved.is_none() && !difference.is_same_content {
                    unrestorable.insert(old.stat.id(), difference.display_path());
                }
            }
            if let Some(new) = difference.new_file() {
                new_files.insert(new.stat.id(), difference);
            }
        }
        for difference in findings.after_kill {
            if let Some(old) = difference.old_file()
                && !difference.is_same_content
            {
                unrestorable.insert(old.stat.id(), difference.display_path());
            }
        }
        Self {
            snapshot,
            since: findings.since,
            old_files,
            unrestorable,
            new_files,
            changes: CommandChanges::default(),
        }
    }

    fn add_loss(&mut self, difference: &Difference, cause: LossCause) {
        let is_unlisted =
            difference.role() == GitRole::Ignored || matches!(cause, LossCause::Unknown(_));
        self.changes.losses.push(Loss {
            path: difference.display_path(),
            cause,
            is_unlisted,
        });
    }

    fn add_unknown_loss(&mut self, difference: &Difference, reason: &str) {
        self.add_loss(difference, LossCause::Unknown(reason.into()));
    }

    fn add_folder(&mut self, difference: &Difference) {
        let old = difference.old.filter(is_recorded_folder);
        let new = difference.new.filter(is_recorded_folder);
        match why_contents_are_unknown(old, new) {
            Some(Unlisted::TooMany) => self.add_unknown_loss(difference, "it has too many files"),
            Some(_) => self.add_unknown_loss(difference, "it can't be read"),
            None => {}
        }
        let old_mode = old.map(|entry| entry.stat.mode);
        let new_mode = new.map(|entry| entry.stat.mode);
        if old_mode != new_mode
            && let Some(path) = difference.utf8_path()
        {
            self.changes.folders.push(ChangedFolder {
                path: path.into(),
                old: old_mode,
                new: new_mode,
            });
        }
    }

    fn add_file(&mut self, difference: &Difference) {
        let is_in_working_tree = |entry: &&SnapshotEntry| !entry.role.is_in_git_folder();
        let old = difference.old_file().filter(is_in_working_tree);
        let new = difference.new_file().filter(is_in_working_tree);
        if !difference.changes_a_file() || (old.is_none() && new.is_none()) {
            return;
        }
        let Some(path) = difference.utf8_path() else {
            // The record can't hold such a path, so the change can't be undone.
            if old.is_some_and(|old| old.stat.born.is_none_or(|born| born < self.since)) {
                self.add_unknown_loss(difference, "its name isn't UTF-8");
            } else if new.is_some() {
                self.add_loss(difference, LossCause::Grown);
            }
            return;
        };

        let only_copy = new.and_then(|new| self.why_it_may_be_the_only_copy(path, new));
        match (old, new) {
            (Some(old), _) if old.saved.is_none() => {
                self.add_loss(difference, self.fate_of_unsaved_file(difference, old));
            }
            (None, Some(new)) if is_too_large_to_digest(new) => {
                if only_copy.is_none() {
                    self.add_loss(difference, LossCause::Grown);
                }
            }
            _ => {
                let saved = |entry| self.snapshot.saved_file(entry);
                self.changes.files.push(ChangedFile {
                    path: path.into(),
                    old: old.and_then(saved),
                    new: new.map(|new| saved(new).unwrap_or_else(|| only_in_project(new))),
                    is_ignored: difference.role() == GitRole::Ignored,
                });
            }
        }
        if let Some(cause) = only_copy {
            self.add_loss(difference, cause);
        }
    }

    fn add_change_after_kill(&mut self, difference: &Difference) {
        if !difference.changes_a_file() || difference.role().is_in_git_folder() {
            return;
        }
        self.changes.losses.push(Loss {
            path: difference.display_path(),
            cause: LossCause::ChangedLater,
            is_unlisted: true,
        });
        // A command may have written the file before someone else did, so its old version must
        // outlive the snapshot.
        if let Some(path) = difference.utf8_path()
            && let Some(old) = difference.old_file()
            && let Some(saved) = self.snapshot.saved_file(old)
        {
            self.changes.files.push(ChangedFile {
                path: path.into(),
                old: Some(saved),
                new: difference.new_file().map(only_in_project),
                is_ignored: true,
            });
        }
    }

    /// Returns why the file that is now at `path` may be the only copy of its content, if it may.
    fn why_it_may_be_the_only_copy(
        &self,
        path: &Utf8Path,
        new: &SnapshotEntry,
    ) -> Option<LossCause> {
        let id = new.stat.id();
        if let Some(origin) = self.unrestorable.get(&id)
            && origin != path
        {
            return Some(LossCause::MovedFrom(origin.clone()));
        }
        let predates_commands = new.stat.born.is_some_and(|born| born < self.since);
        let has_one_name = new.stat.links == 1;
        let came_from_outside = predates_commands && has_one_name && !self.old_files.contains(&id);
        came_from_outside.then_some(LossCause::MovedIn)
    }

    /// Returns what became of a changed file whose `old` content the snapshot doesn't have.
    fn fate_of_unsaved_file(&self, difference: &Difference, old: &SnapshotEntry) -> LossCause {
        let Some(destination) = self.new_files.get(&old.stat.id()) else {
            return LossCause::Destroyed;
        };
        let Some(new) = destination.new_file() else {
            return LossCause::Destroyed;
        };
        let has_moved = destination.path != difference.path;
        let looks_unchanged = new.stat.looks_unchanged(&old.stat);
        if has_moved && looks_unchanged {
            LossCause::MovedTo(destination.display_path())
        } else if !has_moved && (looks_unchanged || new.stat.size > old.stat.size) {
            LossCause::Grown
        } else {
            LossCause::Destroyed
        }
    }
}

/// Whether `entry` is a folder whose changes belong in the record.
fn is_recorded_folder(entry: &SnapshotEntry) -> bool {
    entry.stat.kind == FileKind::Folder
        && !entry.role.is_in_git_folder()
        && !matches!(entry.unlisted, Some(Unlisted::Rebuilt(_)))
}

/// Returns why we can't tell what this change of a folder did to the files in it, if we can't.
fn why_contents_are_unknown(
    old: Option<SnapshotEntry>,
    new: Option<SnapshotEntry>,
) -> Option<Unlisted> {
    let was_unlisted = old.and_then(|entry| entry.unlisted);
    let is_unlisted = new.and_then(|entry| entry.unlisted);
    let is_same_folder = old.map(|entry| entry.stat.id()) == new.map(|entry| entry.stat.id());
    if is_same_folder && was_unlisted.is_some() {
        return None;
    }
    was_unlisted.or(is_unlisted)
}

/// Describes a file of which the snapshot has no copy.
fn only_in_project(entry: &SnapshotEntry) -> SavedFile {
    SavedFile {
        mode: entry.stat.mode,
        bytes: SavedBytes::InProject,
    }
}

/// An undo removes a new file only if its digest shows that nobody has changed it since, so it
/// can't remove one that would take too long to read.
fn is_too_large_to_digest(entry: &SnapshotEntry) -> bool {
    entry.stat.size > MAX_TOTAL_BYTES
}
