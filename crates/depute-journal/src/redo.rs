//! Reverts the latest undo.

use camino::Utf8PathBuf;
use depute_sandbox::Sandbox;
use depute_types::ChangedFolder;
use serde::Serialize;

use crate::{
    Record,
    changes::Changes,
    disk::Disk,
    folders,
    format::Entry,
    moving::{Left, Move, Mover},
    past_undo::UndoneFile,
    state::{has_same_content, keeping_foreign_mode},
};

/// The result of a redo.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Redone {
    /// The files that are again as they were before the undo.
    pub restored: Vec<Utf8PathBuf>,
    /// The files that could not be restored. Until they are, the same undo remains the latest.
    pub left: Vec<Left>,
    /// The project that the paths are relative to.
    pub project: Utf8PathBuf,
    /// The restored folders that are empty or had another mode.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub folders: Vec<Utf8PathBuf>,
}

impl Record {
    /// Whether there is an undo to take back.
    pub fn can_redo(&self) -> bool {
        latest(self).is_some()
    }
}

/// Returns the number of the latest undo in the record's project that hasn't been redone.
fn latest(record: &Record) -> Option<usize> {
    // A folder that no longer exists may have been renamed to this project.
    let may_be_this_project = |folder: &Utf8PathBuf| *folder == record.project || !folder.exists();
    record.undos.iter().rposition(|undo| {
        let is_redone = undo.files.is_empty() && undo.folders.is_empty();
        !is_redone && undo.project.as_ref().is_none_or(may_be_this_project)
    })
}

/// Reverts the latest undo. Returns the result and, if there was an undo, the step to record.
pub(crate) fn redo(record: &Record, project: &Sandbox) -> (Redone, Option<Entry>) {
    let mut redone = Redone {
        project: record.project.clone(),
        ..Redone::default()
    };
    let Some(number) = latest(record) else {
        return (redone, None);
    };
    let undo = &record.undos[number];

    let disk = Disk::new(project, undo.files.iter().map(|file| &file.path));
    let mut mover = Mover::new(&disk, &record.folder, false);
    for file in &undo.files {
        if let Some(changes) = record.files.get(&file.path) {
            plan_file(file, changes, &disk, &mut mover);
        }
    }
    let report = mover.finish(&reverse_folder_changes(&undo.folders, project));

    redone.restored = report.restored();
    redone.left = report.left();
    redone.folders = report.notable_folders();
    let entry = Entry::Redone {
        paths: redone.restored.clone(),
        undo: Some(number),
        left: redone.left.iter().map(|left| left.path.clone()).collect(),
    };
    (redone, Some(entry))
}

fn plan_file<'a>(
    file: &'a UndoneFile,
    changes: &'a Changes,
    disk: &Disk<'_>,
    mover: &mut Mover<'a>,
) {
    let path = &file.path;
    let current = match disk.state(path) {
        Ok(current) => current,
        Err(error) => {
            mover.leave(path, error);
            return;
        }
    };
    let exact_match = file.after.iter().find(|state| **state == current);
    let expected = exact_match.or_else(|| {
        file.after
            .iter()
            .find(|state| has_same_content(state, &current))
    });
    if let Some(expected) = expected {
        mover.plan(Move {
            path,
            changes,
            to: keeping_foreign_mode(&file.before, &current, expected),
            from: current,
        });
    } else if !has_same_content(&current, &file.before) {
        mover.leave(path, "it changed after the undo, so it was left alone");
    }
}

/// Reverses an undo's changes of those folders that nobody has changed since.
fn reverse_folder_changes(changes: &[ChangedFolder], project: &Sandbox) -> Vec<ChangedFolder> {
    changes
        .iter()
        .filter(|change| folders::mode(project, &change.path).is_ok_and(|mode| mode == change.new))
        .map(|change| ChangedFolder {
            path: change.path.clone(),
            old: change.new,
            new: change.old,
        })
        .collect()
}
