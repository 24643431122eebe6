//! The steps of a [`Mover`] that create and remove folders, and set their modes.

use std::collections::{BTreeMap, HashSet};

use camino::Utf8Path;
use depute_types::ChangedFolder;

use super::{Move, Mover};
use crate::{error::RestoreError, folders};

/// The permissions that a folder's owner needs in order to change its entries.
const OWNER_RWX: u32 = 0o700;

impl Mover<'_> {
    /// Returns `changes` and, for each read-only folder in which a file will be moved, a change to the
    /// mode that it already has. It is then made writable for the move, and read-only again afterwards.
    pub(super) fn with_read_only_parents(
        &self,
        changes: &[ChangedFolder],
        moves: &[Move<'_>],
    ) -> Vec<ChangedFolder> {
        let mut by_path: BTreeMap<_, _> = changes
            .iter()
            .map(|change| (change.path.as_path(), change.clone()))
            .collect();
        let parents: HashSet<_> = moves.iter().filter_map(|file| file.path.parent()).collect();
        for parent in parents {
            let mode = self.folder_mode(parent);
            if mode.is_some_and(|mode| mode & OWNER_RWX != OWNER_RWX) {
                by_path.entry(parent).or_insert(ChangedFolder {
                    path: parent.into(),
                    old: mode,
                    new: mode,
                });
            }
        }
        by_path.into_values().collect()
    }

    /// Creates the folders that should exist, and makes all of them writable for now.
    pub(super) fn prepare_folders(&self, changes: &[ChangedFolder]) {
        if self.dry_run {
            return;
        }
        for change in changes {
            let current = self.folder_mode(&change.path);
            let Some(mode) = current.or(change.new) else {
                continue;
            };
            let writable = mode | OWNER_RWX;
            if current != Some(writable) {
                // `finish_folders` tries again, and reports a failure.
                let _ = self.set_folder(&change.path, writable);
            }
        }
    }

    /// Removes the folders that should not exist, the deepest first. One that isn't empty stays.
    pub(super) fn remove_folders(&self, changes: &[ChangedFolder]) {
        if self.dry_run {
            return;
        }
        for change in changes.iter().rev().filter(|change| change.new.is_none()) {
            if let Ok(entry) = self.disk.project.entry(&change.path) {
                let _ = entry.remove_empty_folder();
            }
        }
    }

    /// Gives each folder its final mode, the deepest first, and reports those that have changed.
    pub(super) fn finish_folders(&mut self, changes: &[ChangedFolder]) {
        for change in changes.iter().rev() {
            match self.finish_folder(change) {
                Ok(true) if change.old != change.new => self.report.folders.push(change.clone()),
                Ok(_) => {}
                Err(error) => self.leave(&change.path, error),
            }
        }
        self.report.folders.reverse();
    }

    /// Returns whether the folder is now as `change` wants it or, in a dry run, would be.
    fn finish_folder(&self, change: &ChangedFolder) -> Result<bool, RestoreError> {
        if self.dry_run {
            return Ok(change.new.is_some() || self.would_be_empty(&change.path));
        }
        if let Some(mode) = change.new {
            self.set_folder(&change.path, mode)?;
            return Ok(true);
        }
        let Some(current) = self.folder_mode(&change.path) else {
            return Ok(true);
        };
        // The folder couldn't be removed, so it gets back the mode that it had.
        if let Some(old) = change.old
            && old != current
        {
            let _ = self.set_folder(&change.path, old);
        }
        Ok(false)
    }

    /// In a dry run, whether the removals so far would have emptied `folder`.
    fn would_be_empty(&self, folder: &Utf8Path) -> bool {
        let entries = self.disk.project.base().join(folder).read_dir_utf8();
        let entry_count = entries.map_or(0, |entries| entries.flatten().count());
        let removed_files = self
            .report
            .files
            .iter()
            .filter(|file| file.is_removal())
            .map(|file| file.path);
        let removed_folders = self
            .report
            .folders
            .iter()
            .filter(|change| change.new.is_none())
            .map(|change| change.path.as_path());
        let removed_count = removed_files
            .chain(removed_folders)
            .filter(|path| path.parent() == Some(folder))
            .count();
        entry_count == removed_count
    }

    /// Returns the mode of the folder at `path`, or `None` if there is none or it can't be reached.
    fn folder_mode(&self, path: &Utf8Path) -> Option<u32> {
        folders::mode(self.disk.project, path).ok().flatten()
    }

    fn set_folder(&self, path: &Utf8Path, mode: u32) -> Result<(), RestoreError> {
        folders::create_with_mode(self.disk.project, path, mode)
    }
}
