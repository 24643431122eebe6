//! Takes a run's files back.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use camino::{Utf8Path, Utf8PathBuf};
use depute_sandbox::Sandbox;
use depute_types::LossCause;
use serde::Serialize;

use crate::{
    Record,
    changes::{Attempt, Changes, Standing, State, is_like, with_mode},
    disk::Disk,
    format::StoredUndo,
    history,
    losses::RecordedLoss,
    moving::{Left, Move, Mover},
};

/// How to undo a run.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Undo {
    /// Whether what changed while its commands ran is reverted too. A person may have been typing then.
    pub all: bool,
    /// Whether to say what would happen, and change nothing.
    pub dry_run: bool,
    /// Whether only what changed since the run's latest prompt counts.
    pub last_turn: bool,
}

/// What came of undoing a run.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Undone {
    /// The files that are again as they were before the run, or gone if it made them.
    pub reverted: Vec<Utf8PathBuf>,
    /// The files that are not.
    pub left: Vec<Left>,
    /// Whether the run had commands.
    pub had_commands: bool,
    /// The files and repositories whose changes by commands stay, since [all](Undo::all) wasn't asked for.
    pub by_commands: Vec<Utf8PathBuf>,
    /// The project in which they are.
    pub project: Utf8PathBuf,
    /// The folders that were reverted for their own sake: empty ones, and those that had another mode.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub folders: Vec<Utf8PathBuf>,
    /// The repositories, branches, tags and stashes that were brought back, each in a few words.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub recovered: Vec<String>,
    /// A sentence on each thing that the run added to git's history, which an undo leaves.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<String>,
    /// The folders that have too many files to be followed, so that any change of a command's there stays.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub uncovered: Vec<Utf8PathBuf>,
}

/// The part of a record that one undo is about.
struct Scope<'a> {
    record: &'a Record,
    how: Undo,
    from_turn: usize,
    /// The losses of those turns, by path and in order.
    losses: BTreeMap<&'a Utf8Path, Vec<&'a RecordedLoss>>,
}

/// Also gives what the record must say of it. Before any file moves, `announce` is given what is planned.
pub(crate) fn undo(
    record: &Record,
    project: &Sandbox,
    how: Undo,
    announce: impl FnOnce(StoredUndo),
) -> (Undone, StoredUndo) {
    if !how.dry_run {
        remove_drafts(record, project);
    }
    let scope = Scope::new(record, how);
    let from_turn = scope.from_turn;
    let disk = Disk::new(project, record.files.keys());
    let mut mover = Mover::new(&disk, &record.folder, how.dry_run);

    // History comes first, since a repository that can't be brought back endangers what commands made.
    let history = history::undo(record, project, from_turn, how.all && !how.dry_run);
    if how.all {
        for (folder, reason) in &history.left {
            mover.moved.leave(folder, reason);
            mover.endanger(folder);
        }
        scope.name_losses(&disk, &mut mover);
    }
    for (path, changes) in record
        .files
        .iter()
        .filter(|(_, it)| it.made().any(|it| scope.counts(it)))
    {
        scope.plan_file(path, changes, &disk, &mut mover);
    }
    let folders = record.folders.way_back(project, |it| {
        it.turn >= from_turn && (how.all || !it.is_by_command)
    });
    let place = Some(record.project.clone());
    let planned = StoredUndo {
        files: mover.planned(),
        folders: folders.clone(),
        project: place.clone(),
        ..StoredUndo::default()
    };
    if !how.dry_run && !planned.files.is_empty() {
        announce(planned);
    }
    let moved = mover.finish(&folders);
    let has_recovered = how.all && !history.recovered.is_empty() && history.left.is_empty();

    let mut undone = Undone {
        reverted: moved.whole(),
        left: moved.left(),
        had_commands: record.had_commands,
        by_commands: Vec::new(),
        project: record.project.clone(),
        folders: moved.folders_alone(),
        recovered: Vec::new(),
        history: history.stays,
        uncovered: BTreeSet::from_iter(
            record
                .losses
                .iter()
                .filter(|it| it.is_unwatched())
                .map(RecordedLoss::shown_path),
        )
        .into_iter()
        .collect(),
    };
    if how.all {
        undone.recovered = history.recovered;
    } else {
        undone.by_commands = scope
            .changed_by_commands(&disk)
            .into_iter()
            .chain(history.damaged)
            .collect();
    }
    let entry = StoredUndo {
        files: moved.files.iter().map(Move::stored).collect(),
        folders: moved.folders,
        left: undone
            .left
            .iter()
            .map(|it| (it.path.clone(), it.reason.clone()))
            .collect(),
        project: place,
        from_turn,
        has_recovered,
        paths: Vec::new(),
    };
    (undone, entry)
}

impl<'a> Scope<'a> {
    fn new(record: &'a Record, how: Undo) -> Self {
        let from_turn = if how.last_turn { record.turn } else { 0 };
        let mut losses = BTreeMap::<_, Vec<_>>::new();
        for loss in record
            .losses
            .iter()
            .filter(|loss| loss.turn >= from_turn && !loss.is_unwatched())
        {
            losses.entry(loss.path.as_path()).or_default().push(loss);
        }
        Self {
            record,
            how,
            from_turn,
            losses,
        }
    }

    fn counts(&self, attempt: &Attempt) -> bool {
        attempt.turn >= self.from_turn && (self.how.all || !attempt.is_by_command())
    }

    /// Whether the run made this file itself, so that nothing of the user's was lost with it.
    fn is_runs_own(&self, path: &Utf8Path, losses: &[&RecordedLoss]) -> bool {
        let attempts = self
            .record
            .files
            .get(path)
            .map_or(&[][..], |changes| &changes.attempts);
        let Some(first) = attempts
            .iter()
            .position(|it| it.happened && it.turn >= self.from_turn)
        else {
            return false;
        };
        attempts[first].old.is_none()
            && losses
                .iter()
                .all(|loss| loss.is_of_unsaved_version() && loss.attempts_before > first)
    }

    /// Whether the run made this file and removed it again.
    fn has_left_no_trace(
        &self,
        path: &Utf8Path,
        losses: &[&RecordedLoss],
        disk: &Disk<'_>,
    ) -> bool {
        self.is_runs_own(path, losses) && disk.state(path).is_ok_and(|now| now.is_none())
    }

    fn name_losses(&self, disk: &Disk<'_>, mover: &mut Mover<'_>) {
        for (path, losses) in self
            .losses
            .iter()
            .filter(|(path, it)| !self.has_left_no_trace(path, it, disk))
        {
            for loss in losses {
                mover.moved.leave(
                    &loss.shown_path(),
                    loss.reason() + &self.where_it_was_kept(loss),
                );
                if loss.cause.endangers_new_files() && !self.is_runs_own(path, losses) {
                    mover.endanger(&loss.shown_path());
                }
            }
        }
    }

    /// For a file that changed after a kill, where a person finds the version from before the command.
    fn where_it_was_kept(&self, loss: &RecordedLoss) -> String {
        let attempts = self
            .record
            .files
            .get(&loss.path)
            .map_or(&[][..], |it| &it.attempts[..loss.attempts_before]);
        let old = attempts
            .last()
            .and_then(|it| it.old.as_ref())
            .filter(|_| loss.cause == LossCause::ChangedLater);
        let file = old
            .map(|version| self.record.folder.join(&version.digest))
            .filter(|file| file.exists());
        file.map(|file| format!("; its earlier version is in {file}"))
            .unwrap_or_default()
    }

    fn plan_file(
        &self,
        path: &'a Utf8Path,
        changes: &'a Changes,
        disk: &Disk<'_>,
        mover: &mut Mover<'a>,
    ) {
        let original = changes
            .made()
            .find(|it| self.counts(it))
            .and_then(|first| first.old.clone());
        let now = match disk.state(path) {
            Ok(now) => now,
            Err(fault) => {
                mover.miss(path, &original);
                return mover.moved.leave(path, fault);
            }
        };
        let was_undone = changes.standing != Standing::Written
            && changes.undone_in.as_ref() == Some(&self.record.project);
        if was_undone && changes.is_as_left(&now) {
            // Someone has made the same change again since, and it is theirs.
            return;
        }
        let reached = self.step_back(path, changes, &now);
        if !is_like(reached.as_ref().unwrap_or(&now), &original) {
            let reason = match reached {
                None => "it changed after the run wrote it, so it was left alone",
                Some(_) => {
                    "something else changed it during the run, so only the edits since were undone"
                }
            };
            mover.moved.leave(path, reason);
            mover.miss(path, &original);
            // Something else has taken the name of a file that a command removed, perhaps after packing it.
            let removals = changes
                .made()
                .filter(|it| self.counts(it) && it.new.is_none() && original.is_some());
            if let Some(command) = removals.filter_map(Attempt::command).next() {
                mover.endanger_up_to(command, path);
            }
        }
        if let Some(to) = reached {
            mover.plan(Move {
                path,
                changes,
                from: now,
                to,
            });
        }
    }

    /// Steps back through the changes that count, for as long as no loss and nobody else's change lies between.
    /// Gives `None` if it can't take a single step.
    fn step_back(&self, path: &Utf8Path, changes: &Changes, now: &State) -> Option<State> {
        let Record {
            places, project, ..
        } = self.record;
        // This folder never had what the run did after it went on in another.
        let is_missed =
            |place: usize| places[place] != *project && places[..place].contains(project);
        let last_loss = self
            .losses
            .get(path)
            .and_then(|losses| losses.last())
            .filter(|_| self.how.all);
        let since_loss = &changes.attempts[last_loss.map_or(0, |loss| loss.attempts_before)..];

        let mut reached = None;
        for attempt in since_loss
            .iter()
            .rev()
            .filter(|it| it.happened && self.counts(it))
        {
            let state = reached.as_ref().unwrap_or(now);
            if is_like(state, &attempt.new) {
                reached = Some(with_mode(&attempt.old, state, &attempt.new));
            } else if !is_missed(attempt.place) && !attempt.may_be_undone {
                break;
            }
        }
        reached
    }

    /// The paths that commands changed, and that are not as they were before that.
    fn changed_by_commands(&self, disk: &Disk<'_>) -> BTreeSet<Utf8PathBuf> {
        let mut paths = BTreeSet::new();
        for (path, changes) in &self.record.files {
            let first = changes
                .made()
                .find(|it| it.is_by_command() && it.turn >= self.from_turn);
            if first.is_some_and(|first| !disk.state(path).is_ok_and(|now| now == first.old)) {
                paths.insert(path.clone());
            }
        }
        let losses = self
            .losses
            .iter()
            .filter(|(path, losses)| !self.has_left_no_trace(path, losses, disk));
        paths.extend(
            losses
                .flat_map(|(_, losses)| losses)
                .map(|loss| loss.shown_path()),
        );
        paths
    }
}

/// Clears away what a killed process left half written, with one look at each folder.
pub(crate) fn remove_drafts(record: &Record, project: &Sandbox) {
    let mut cleared = HashSet::new();
    for (path, changes) in &record.files {
        for pid in changes
            .attempts
            .iter()
            .filter(|it| it.succeeded != Some(true))
            .filter_map(Attempt::writer)
        {
            if cleared.insert((path.parent(), pid)) {
                let _ = project
                    .locate(path)
                    .and_then(|file| file.remove_drafts(pid));
            }
        }
    }
}
