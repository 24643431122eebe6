//! The folders that a run created, removed or gave another mode.

use std::{
    collections::BTreeMap,
    fs::{self, Permissions},
    os::unix::fs::{MetadataExt, PermissionsExt},
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_sandbox::Sandbox;
use depute_types::ChangedFolder;

use crate::{changes::Attempt, error::RestoreError};

/// What happened to each folder, in order.
#[derive(Debug, Clone, Default)]
pub(crate) struct Folders(BTreeMap<Utf8PathBuf, Vec<FolderEvent>>);

#[derive(Debug, Clone)]
pub(crate) struct FolderEvent {
    pub(crate) turn: usize,
    pub(crate) is_by_command: bool,
    /// Whether only background commands were running.
    pub(crate) is_background: bool,
    /// The mode that the folder had, or `None` if it didn't exist.
    old_mode: Option<u32>,
    new_mode: NewMode,
}

#[derive(Debug, Clone, Copy)]
enum NewMode {
    /// The folder was created for a file, and its mode wasn't recorded.
    Unknown,
    /// The folder got this mode or, for `None`, was removed.
    Known(Option<u32>),
}

impl Folders {
    /// Adds a command's change of a folder.
    pub(crate) fn add_commands(&mut self, change: ChangedFolder, turn: usize, is_background: bool) {
        self.0.entry(change.path).or_default().push(FolderEvent {
            turn,
            is_by_command: true,
            is_background,
            old_mode: change.old,
            new_mode: NewMode::Known(change.new),
        });
    }

    /// Whether a command changed any folder.
    pub(crate) fn has_commands(&self) -> bool {
        self.0.values().flatten().any(|event| event.is_by_command)
    }

    /// The turn of each change that a command made to a folder.
    pub(crate) fn turns_of_commands(&self) -> impl Iterator<Item = usize> {
        let events = self.0.values().flatten();
        events
            .filter(|event| event.is_by_command)
            .map(|event| event.turn)
    }

    /// Adds the folders that were created for a new file at `path`. Even a write that failed may
    /// have created them.
    pub(crate) fn add_created_for(&mut self, path: &Utf8Path, attempt: &Attempt) {
        if attempt.old.is_some() {
            return;
        }
        let created = path.ancestors().skip(1).take(attempt.folders);
        for folder in created.filter(|folder| *folder != "") {
            self.0.entry(folder.into()).or_default().push(FolderEvent {
                turn: attempt.turn,
                is_by_command: attempt.is_by_command(),
                is_background: attempt.is_background(),
                old_mode: None,
                new_mode: NewMode::Unknown,
            });
        }
    }

    /// Returns the changes, sorted by path, that revert the events that `counts` accepts.
    ///
    /// It skips a folder that someone else has since removed, created or given another mode.
    pub(crate) fn reverting_changes(
        &self,
        project: &Sandbox,
        counts: impl Fn(&FolderEvent) -> bool,
    ) -> Vec<ChangedFolder> {
        let mut changes = Vec::new();
        for (path, events) in &self.0 {
            let mut counted = events.iter().filter(|event| counts(event));
            let Some(first) = counted.next() else {
                continue;
            };
            let last = counted.next_back().unwrap_or(first);
            let Ok(current) = mode(project, path) else {
                continue;
            };
            let is_as_left = match last.new_mode {
                NewMode::Unknown => true,
                NewMode::Known(expected) => current == expected,
            };
            // A folder that the run created is removed, if it is empty, whatever its mode.
            let is_created_by_run = first.old_mode.is_none();
            if current != first.old_mode && (is_as_left || is_created_by_run) {
                changes.push(ChangedFolder {
                    path: path.clone(),
                    old: current,
                    new: first.old_mode,
                });
            }
        }
        changes
    }
}

/// Returns the mode of the folder at `path`, if there is one. The project's root has the empty path.
pub(crate) fn mode(project: &Sandbox, path: &Utf8Path) -> Result<Option<u32>, RestoreError> {
    if path == "" {
        return Ok(Some(project.base().metadata()?.mode() & 0o7777));
    }
    Ok(project.entry(path)?.folder_mode()?)
}

/// Creates the folder at `path` if it is missing, and sets its mode.
pub(crate) fn create_with_mode(
    project: &Sandbox,
    path: &Utf8Path,
    mode: u32,
) -> Result<(), RestoreError> {
    if path == "" {
        return Ok(fs::set_permissions(
            project.base(),
            Permissions::from_mode(mode),
        )?);
    }
    Ok(project.entry(path)?.set_folder(mode)?)
}
