//! Reverts a run's changes.

mod options;
mod scope;
mod turns;

use std::collections::{BTreeSet, HashMap, HashSet};

use camino::{Utf8Path, Utf8PathBuf};
use depute_sandbox::Sandbox;
use serde::Serialize;

pub use self::options::Undo;
use self::scope::Scope;
pub(crate) use self::turns::latest_to_undo;
use crate::{
    JournalError, Record,
    changes::{Attempt, Standing},
    disk::{self, Disk},
    format::StoredUndo,
    history,
    losses::RecordedLoss,
    moving::{Left, Move, Mover},
    repository_event::RepositoryEvent,
    state::has_same_content,
};

/// The result of undoing a run.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Undone {
    /// The files that are again as they were before the run, or gone if it created them.
    pub reverted: Vec<Utf8PathBuf>,
    /// The files that have lost the run's later changes, and still have earlier ones. Only [`Record::undone`] lists any.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub partly_reverted: Vec<Utf8PathBuf>,
    /// The files that could not be reverted.
    pub left: Vec<Left>,
    /// Whether the run had commands.
    pub had_commands: bool,
    /// The files and repositories whose changes by commands stay, because [`Undo::all`] wasn't set.
    pub by_commands: Vec<Utf8PathBuf>,
    /// The files and repositories that changed while only background commands ran. They stay, because
    /// [`Undo::confirmed`] wasn't set.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unconfirmed: Vec<Utf8PathBuf>,
    /// The project that the paths are relative to.
    pub project: Utf8PathBuf,
    /// The reverted folders that are empty or had another mode.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub folders: Vec<Utf8PathBuf>,
    /// The repositories, branches, tags and stashes that were restored, each in a few words.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub recovered: Vec<String>,
    /// A sentence on each thing that the run added to git's history, which an undo leaves.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<String>,
    /// The folders that have too many files to be watched. Whatever commands changed there stays.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub uncovered: Vec<Utf8PathBuf>,
}

impl Record {
    /// What has been undone of the run and not redone, if anything, with the files that an undo had to leave.
    pub fn undone(&self) -> Option<Undone> {
        let mut undone = Undone {
            had_commands: self.had_commands,
            project: self.project.clone(),
            ..Undone::default()
        };
        // A later undo of a file replaces an earlier one.
        let undone_files = self.undos.iter().flat_map(|undo| &undo.files);
        let states_after: HashMap<_, _> =
            undone_files.map(|file| (&file.path, &file.after)).collect();
        for (path, changes) in &self.files {
            if changes.standing == Standing::Written || self.not_undone.contains_key(path) {
                continue;
            }
            let original = changes.made().next().map(|first| &first.old);
            let is_partial =
                original
                    .zip(states_after.get(path))
                    .is_some_and(|(original, after)| {
                        !after.iter().any(|state| has_same_content(state, original))
                    });
            if is_partial {
                undone.partly_reverted.push(path.clone());
            } else {
                undone.reverted.push(path.clone());
            }
        }
        for (path, reason) in &self.not_undone {
            undone.left.push(Left {
                path: path.clone(),
                reason: reason.clone(),
            });
        }
        let is_untouched = undone.reverted.is_empty()
            && undone.partly_reverted.is_empty()
            && undone.left.is_empty();
        (!is_untouched).then_some(undone)
    }

    /// What an undo would do now. Unlike a [dry run](Undo::dry_run), it doesn't lock the record.
    pub fn foresee_undo(&self, options: Undo) -> Result<Undone, JournalError> {
        let project = disk::open_project(&self.project)?;
        let options = Undo {
            dry_run: true,
            ..options
        };
        let (undone, _) = undo(self, &project, options, |_| {});
        Ok(undone)
    }
}

/// Undoes a run, and returns the result and the step to record.
///
/// Before it changes any file, it passes its plan to `announce`. If that is recorded, even an undo
/// that is killed halfway can be redone.
pub(crate) fn undo(
    record: &Record,
    project: &Sandbox,
    options: Undo,
    announce: impl FnOnce(StoredUndo),
) -> (Undone, StoredUndo) {
    if !options.dry_run {
        remove_drafts(record, project);
    }
    let disk = Disk::new(project, record.files.keys());
    let scope = Scope::new(record, &disk, options);
    let mut mover = Mover::new(&disk, &record.folder, options.dry_run);

    // Repositories come first: if one can't be restored, a file that a command created may hold its
    // only copy. Without `all`, we only find out which ones are damaged.
    let history = history::undo(
        record,
        project,
        |event| scope.includes(event.turn, false, event.is_background),
        options.dry_run || !options.all,
    );
    let mut unconfirmed_repositories = BTreeSet::new();
    if options.all && !options.confirmed {
        let counts = |event: &RepositoryEvent| event.is_background && event.turn >= scope.from_turn;
        unconfirmed_repositories = history::undo(record, project, counts, true).damaged;
    }
    if options.all {
        for (folder, reason) in &history.failures {
            mover.leave(folder, reason);
            mover.last_copies.spare_all_created_files(folder);
        }
        scope.report_losses(&mut mover);
    }
    let mut unconfirmed = scope.unconfirmed();
    scope.plan_files(&unconfirmed, &mut mover);
    let folders = record.folders.reverting_changes(project, |event| {
        scope.includes(event.turn, event.is_by_command, event.is_background)
    });

    let planned_files = mover.planned();
    if !options.dry_run && !planned_files.is_empty() {
        announce(StoredUndo {
            files: planned_files,
            folders: folders.clone(),
            project: Some(record.project.clone()),
            ..StoredUndo::default()
        });
    }
    let report = mover.finish(&folders);

    let mut undone = Undone {
        reverted: report.restored(),
        left: report.left(),
        had_commands: record.had_commands,
        project: record.project.clone(),
        folders: report.notable_folders(),
        history: history.additions,
        uncovered: unwatched_folders(record),
        ..Undone::default()
    };
    if options.all {
        undone.recovered = history.recovered;
        unconfirmed.extend(unconfirmed_repositories.iter().cloned());
        undone.unconfirmed.extend(unconfirmed);
    } else {
        undone.by_commands.extend(scope.changed_by_commands());
        undone.by_commands.extend(history.damaged);
    }
    let stored = StoredUndo {
        files: report.files.iter().map(Move::to_stored).collect(),
        folders: report.folders,
        left: undone
            .left
            .iter()
            .map(|left| (left.path.clone(), left.reason.clone()))
            .collect(),
        project: Some(record.project.clone()),
        from_turn: scope.from_turn,
        with_commands: options.all,
        with_background: options.confirmed,
        has_recovered: !undone.recovered.is_empty()
            && history.failures.is_empty()
            && unconfirmed_repositories.is_empty(),
        ..StoredUndo::default()
    };
    (undone, stored)
}

fn unwatched_folders(record: &Record) -> Vec<Utf8PathBuf> {
    let unwatched = record.losses.iter().filter(|loss| loss.is_unwatched());
    let folders: BTreeSet<_> = unwatched.map(RecordedLoss::display_path).collect();
    folders.into_iter().map(Utf8Path::to_owned).collect()
}

/// Removes the half-written files that a killed process left in the project.
pub(crate) fn remove_drafts(record: &Record, project: &Sandbox) {
    // One call removes all of a process's drafts in a folder.
    let mut cleared = HashSet::new();
    for (path, changes) in &record.files {
        let unfinished = changes
            .attempts
            .iter()
            .filter(|attempt| attempt.succeeded != Some(true));
        for pid in unfinished.filter_map(Attempt::writer_pid) {
            if cleared.insert((path.parent(), pid))
                && let Ok(file) = project.locate(path)
            {
                let _ = file.remove_drafts(pid);
            }
        }
    }
}
