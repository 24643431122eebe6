//! The folders that a run made, removed or gave another mode.

use std::{
    collections::BTreeMap,
    os::unix::fs::{MetadataExt, PermissionsExt},
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_sandbox::Sandbox;
use depute_types::ChangedFolder;

use crate::changes::{Attempt, Fault};

/// What happened to each folder, in order.
#[derive(Debug, Clone, Default)]
pub(crate) struct Folders(BTreeMap<Utf8PathBuf, Vec<Event>>);

#[derive(Debug, Clone)]
pub(crate) struct Event {
    pub(crate) turn: usize,
    pub(crate) is_by_command: bool,
    /// The mode that the folder had, if it was there.
    old: Option<u32>,
    new: Outcome,
}

#[derive(Debug, Clone, Copy)]
enum Outcome {
    /// It was made for a file, with whatever mode.
    Made,
    /// It has this mode, or is gone.
    Known(Option<u32>),
}

impl Folders {
    pub(crate) fn add_commands(&mut self, change: ChangedFolder, turn: usize) {
        let event = Event {
            turn,
            is_by_command: true,
            old: change.old,
            new: Outcome::Known(change.new),
        };
        self.0.entry(change.path).or_default().push(event);
    }

    /// Whether a command changed any.
    pub(crate) fn has_commands(&self) -> bool {
        self.0.values().flatten().any(|event| event.is_by_command)
    }

    /// Adds the folders that were made for the file at `path`. Even a write that failed may have made them.
    pub(crate) fn add_those_of(&mut self, path: &Utf8Path, attempt: &Attempt) {
        for folder in made_for(path, attempt) {
            let event = Event {
                turn: attempt.turn,
                is_by_command: attempt.is_by_command(),
                old: None,
                new: Outcome::Made,
            };
            self.0.entry(folder.into()).or_default().push(event);
        }
    }

    /// How each folder must change to be as it was before the events that count. One that someone else has removed,
    /// made or given a mode since is passed over.
    pub(crate) fn way_back(
        &self,
        project: &Sandbox,
        counts: impl Fn(&Event) -> bool,
    ) -> Vec<ChangedFolder> {
        let mut changes = Vec::new();
        for (path, events) in &self.0 {
            let mut counted = events.iter().filter(|event| counts(event));
            let Some(first) = counted.next() else {
                continue;
            };
            let last = counted.next_back().unwrap_or(first);
            let Ok(now) = mode(project, path) else {
                continue;
            };
            let is_as_left = match last.new {
                Outcome::Made => true,
                Outcome::Known(expected) => now == expected,
            };
            // An empty folder that the run made goes, whatever its mode.
            if now != first.old && (is_as_left || first.old.is_none()) {
                changes.push(ChangedFolder {
                    path: path.clone(),
                    old: now,
                    new: first.old,
                });
            }
        }
        changes
    }
}

/// The folders that were made for the file at `path`, the deepest first.
pub(crate) fn made_for<'a>(
    path: &'a Utf8Path,
    attempt: &Attempt,
) -> impl Iterator<Item = &'a Utf8Path> + use<'a> {
    let count = if attempt.old.is_none() {
        attempt.folders
    } else {
        0
    };
    path.ancestors()
        .skip(1)
        .take(count)
        .filter(|folder| *folder != "")
}

/// That of the folder at this path, if there is one. The project's root has the empty path.
pub(crate) fn mode(project: &Sandbox, path: &Utf8Path) -> Result<Option<u32>, Fault> {
    if path == "" {
        return Ok(Some(project.base().metadata()?.mode() & 0o7777));
    }
    Ok(project.entry(path)?.folder_mode()?)
}

/// Makes the folder unless it is there, and gives it this mode.
pub(crate) fn set(project: &Sandbox, path: &Utf8Path, mode: u32) -> Result<(), Fault> {
    if path == "" {
        return Ok(std::fs::set_permissions(
            project.base(),
            std::fs::Permissions::from_mode(mode),
        )?);
    }
    Ok(project.entry(path)?.set_folder(mode)?)
}
