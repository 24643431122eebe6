//! Takes the latest undo back.

use camino::Utf8PathBuf;
use depute_sandbox::Sandbox;
use depute_types::ChangedFolder;
use serde::Serialize;

use crate::{
    Record,
    changes::{State, is_like, with_mode},
    disk::Disk,
    folders,
    format::Entry,
    moving::{Left, Move, Mover},
};

/// What came of taking an undo back.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Redone {
    /// The files that are again as they were before that undo.
    pub restored: Vec<Utf8PathBuf>,
    /// The files that are not. The undo stays the latest until they are.
    pub left: Vec<Left>,
    /// The project in which they are.
    pub project: Utf8PathBuf,
    /// The folders that were restored for their own sake: empty ones, and those that had another mode.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub folders: Vec<Utf8PathBuf>,
}

/// What one undo did, less what has been taken back since.
#[derive(Debug, Clone)]
pub(crate) struct PastUndo {
    pub(crate) files: Vec<UndoneFile>,
    pub(crate) folders: Vec<ChangedFolder>,
    /// The folder in which that was, if the record says.
    pub(crate) project: Option<Utf8PathBuf>,
}

#[derive(Debug, Clone)]
pub(crate) struct UndoneFile {
    pub(crate) path: Utf8PathBuf,
    pub(crate) before: State,
    /// What the undo made of it. Before format 4 that wasn't recorded, and these are all that it may have been.
    pub(crate) after: Vec<State>,
    /// Whether an earlier undo had taken back some of the run's changes to it already.
    pub(crate) was_undone: bool,
}

/// The number of the latest undo in the record's project that hasn't been taken back. A folder that is gone may have
/// become that project.
pub(crate) fn latest(record: &Record) -> Option<usize> {
    record.undos.iter().rposition(|undo| {
        let is_here = undo
            .project
            .as_ref()
            .is_none_or(|place| *place == record.project || !place.exists());
        is_here && !(undo.files.is_empty() && undo.folders.is_empty())
    })
}

/// Also gives what the record must say of it, unless there is no undo to take back.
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
    for UndoneFile {
        path,
        before,
        after,
        ..
    } in &undo.files
    {
        let Some(changes) = record.files.get(path) else {
            continue;
        };
        let now = match disk.state(path) {
            Ok(now) => now,
            Err(fault) => {
                mover.moved.leave(path, fault);
                continue;
            }
        };
        let exact = after.iter().find(|state| **state == now);
        match exact.or_else(|| after.iter().find(|state| is_like(state, &now))) {
            Some(expected) => mover.plan(Move {
                path,
                changes,
                to: with_mode(before, &now, expected),
                from: now,
            }),
            None if is_like(&now, before) => {}
            None => mover
                .moved
                .leave(path, "it changed after the undo, so it was left alone"),
        }
    }
    let is_as_left =
        |it: &&ChangedFolder| folders::mode(project, &it.path).is_ok_and(|now| now == it.new);
    let reversed = |it: &ChangedFolder| ChangedFolder {
        path: it.path.clone(),
        old: it.new,
        new: it.old,
    };
    let moved = mover.finish(&Vec::from_iter(
        undo.folders.iter().filter(is_as_left).map(reversed),
    ));

    redone.restored = moved.whole();
    redone.left = moved.left();
    redone.folders = moved.folders_alone();
    let left = redone.left.iter().map(|it| it.path.clone()).collect();
    let entry = Entry::Redone {
        paths: redone.restored.clone(),
        undo: Some(number),
        left,
    };
    (redone, Some(entry))
}
