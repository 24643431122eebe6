//! Decides which of a run's changes one undo covers, and how far back each file can go.

use std::collections::{BTreeMap, BTreeSet};

use camino::{Utf8Path, Utf8PathBuf};
use depute_types::LossCause;

use super::{options::Undo, turns};
use crate::{
    Record,
    changes::{Attempt, Changes, Standing},
    disk::Disk,
    losses::RecordedLoss,
    moving::{Move, Mover},
    state::{State, has_same_content, keeping_foreign_mode},
};

/// The part of a record that one undo covers.
pub(super) struct Scope<'a> {
    record: &'a Record,
    disk: &'a Disk<'a>,
    /// Whether the changes by commands are reverted.
    with_commands: bool,
    /// Whether those that were made while only background commands ran are reverted too.
    with_background: bool,
    /// The first turn that is reverted.
    pub(super) from_turn: usize,
    /// The losses in the reverted turns, by path and in order.
    losses: BTreeMap<&'a Utf8Path, Vec<&'a RecordedLoss>>,
}

impl<'a> Scope<'a> {
    pub(super) fn new(record: &'a Record, disk: &'a Disk<'a>, options: Undo) -> Self {
        let from_turn = if options.last_turn {
            turns::latest_to_undo(record, disk.project, options).unwrap_or(record.turn)
        } else {
            0
        };
        let mut losses = BTreeMap::<_, Vec<_>>::new();
        for loss in &record.losses {
            if loss.turn >= from_turn && !loss.is_unwatched() {
                losses.entry(loss.path.as_path()).or_default().push(loss);
            }
        }
        Self {
            record,
            disk,
            with_commands: options.all,
            with_background: options.confirmed,
            from_turn,
            losses,
        }
    }

    /// Whether the undo covers a change that was made in `turn`.
    pub(super) fn includes(&self, turn: usize, is_by_command: bool, is_background: bool) -> bool {
        turn >= self.from_turn
            && (self.with_commands || !is_by_command)
            && (self.with_background || !is_background)
    }

    /// The files that stay until a person confirms, since they changed while only background commands ran.
    pub(super) fn unconfirmed(&self) -> BTreeSet<Utf8PathBuf> {
        let mut paths = BTreeSet::new();
        if !self.with_commands || self.with_background {
            return paths;
        }
        for (path, changes) in &self.record.files {
            let mut made = changes.made();
            let first =
                made.find(|attempt| attempt.is_background() && attempt.turn >= self.from_turn);
            let is_as_before = |first: &Attempt| {
                self.disk
                    .state(path)
                    .is_ok_and(|current| current == first.old)
            };
            if changes.standing == Standing::Written
                && first.is_some_and(|first| !is_as_before(first))
            {
                paths.insert(path.clone());
            }
        }
        paths
    }

    /// Returns those of `attempts` that happened, and that the undo covers.
    fn covered<'b>(&self, attempts: &'b [Attempt]) -> impl DoubleEndedIterator<Item = &'b Attempt> {
        attempts.iter().filter(|attempt| {
            attempt.happened
                && self.includes(
                    attempt.turn,
                    attempt.is_by_command(),
                    attempt.is_background(),
                )
        })
    }

    /// Plans how to revert each file that the undo covers, except the `unconfirmed` ones.
    pub(super) fn plan_files(&self, unconfirmed: &BTreeSet<Utf8PathBuf>, mover: &mut Mover<'a>) {
        for (path, changes) in &self.record.files {
            if unconfirmed.contains(path) {
                // If the file stays removed, one that a command made may be its only copy.
                if let Some(first) = changes.made().next() {
                    mover.last_copies.spare_copies_of(path, &first.old);
                }
            } else if let Some(first) = self.covered(&changes.attempts).next() {
                self.plan_file(path, changes, &first.old, mover);
            }
        }
    }

    /// Whether a file is exactly as the latest undo of it left it.
    fn is_as_undone(&self, path: &Utf8Path, current: &State) -> bool {
        let mut undone = self.record.undos.iter().rev().flat_map(|undo| &undo.files);
        let latest = undone.find(|file| file.path == path);
        latest.is_some_and(|file| matches!(&file.after[..], [after] if after == current))
    }

    /// Plans to bring a file as close to its `original` state as is safe.
    fn plan_file(
        &self,
        path: &'a Utf8Path,
        changes: &'a Changes,
        original: &State,
        mover: &mut Mover<'a>,
    ) {
        let current = match self.disk.state(path) {
            Ok(current) => current,
            Err(error) => {
                mover.last_copies.spare_copies_of(path, original);
                mover.leave(path, error);
                return;
            }
        };
        let was_undone_here = changes.standing != Standing::Written
            && changes.undone_in.as_ref() == Some(&self.record.project);
        if was_undone_here && changes.is_as_left(&current) && !self.is_as_undone(path, &current) {
            // Someone has made the same change again since the last undo, so it is theirs.
            return;
        }

        let target = self.earliest_reachable_state(path, changes, &current);
        if was_undone_here && target.is_none() && self.is_before_covered(changes, &current) {
            // An earlier undo has gone further back than this one would.
            return;
        }
        if !has_same_content(target.as_ref().unwrap_or(&current), original) {
            let reason = match target {
                None => turns::CHANGED_AFTERWARDS,
                Some(_) => {
                    "something else changed it during the run, so only the edits since were undone"
                }
            };
            mover.leave(path, reason);
            mover.last_copies.spare_copies_of(path, original);
            // If a command removed the file, it may have packed it into another first.
            let removals = self
                .covered(&changes.attempts)
                .filter(|attempt| attempt.new.is_none());
            if original.is_some()
                && let Some(command) = removals.filter_map(Attempt::command_number).next()
            {
                mover.last_copies.spare_files_created_until(command, path);
            }
        }
        if let Some(target) = target {
            mover.plan(Move {
                path,
                changes,
                from: current,
                to: target,
            });
        }
    }

    /// Whether `current` is a state that the file had before the first change that the undo covers.
    fn is_before_covered(&self, changes: &Changes, current: &State) -> bool {
        let is_covered = |attempt: &Attempt| {
            self.includes(
                attempt.turn,
                attempt.is_by_command(),
                attempt.is_background(),
            )
        };
        let mut earlier = changes.made().take_while(|attempt| !is_covered(attempt));
        earlier.any(|attempt| has_same_content(&attempt.old, current))
    }

    /// Steps back from `current` through the covered changes, until it meets a loss or someone else's
    /// change. Returns `None` if it can't take a single step.
    fn earliest_reachable_state(
        &self,
        path: &Utf8Path,
        changes: &Changes,
        current: &State,
    ) -> Option<State> {
        let mut attempts = changes.attempts.as_slice();
        if self.with_commands
            && let Some(last_loss) = self.losses.get(path).and_then(|losses| losses.last())
        {
            attempts = &attempts[last_loss.attempts_before..];
        }
        let mut reached = None;
        for attempt in self.covered(attempts).rev() {
            let state = reached.as_ref().unwrap_or(current);
            if has_same_content(state, &attempt.new) {
                reached = Some(keeping_foreign_mode(&attempt.old, state, &attempt.new));
            } else if !self.was_made_after_leaving(attempt) && !attempt.may_be_undone {
                break;
            }
        }
        reached
    }

    /// Whether the run made a change after it had moved from this project folder to another. This
    /// folder then never had the change.
    fn was_made_after_leaving(&self, attempt: &Attempt) -> bool {
        let Record {
            places, project, ..
        } = self.record;
        places[attempt.place] != *project && places[..attempt.place].contains(project)
    }

    /// Reports each loss as left, and spares the files that may hold what was lost.
    pub(super) fn report_losses(&self, mover: &mut Mover<'_>) {
        for (path, losses) in &self.losses {
            if self.was_temporary(path, losses) {
                continue;
            }
            for loss in losses {
                let mut reason = loss.reason();
                if let Some(file) = self.version_before_kill(loss) {
                    reason.push_str(&format!("; its earlier version is in {file}"));
                }
                mover.leave(loss.display_path(), reason);
                if loss.cause.endangers_new_files() && !self.was_created_by_run(path, losses) {
                    mover
                        .last_copies
                        .spare_all_created_files(loss.display_path());
                }
            }
        }
    }

    /// For a file that changed after a kill, returns where its version from before the command is stored.
    fn version_before_kill(&self, loss: &RecordedLoss) -> Option<Utf8PathBuf> {
        if loss.cause != LossCause::ChangedLater {
            return None;
        }
        let changes = self.record.files.get(&loss.path)?;
        let attempt = changes.attempts[..loss.attempts_before].last()?;
        let file = self.record.folder.join(&attempt.old.as_ref()?.digest);
        file.exists().then_some(file)
    }

    /// Whether the run created this file before its `losses`, so that they lost nothing of the user's.
    fn was_created_by_run(&self, path: &Utf8Path, losses: &[&RecordedLoss]) -> bool {
        let Some(Changes { attempts, .. }) = self.record.files.get(path) else {
            return false;
        };
        let is_in_reverted_turn =
            |attempt: &Attempt| attempt.happened && attempt.turn >= self.from_turn;
        let Some(first) = attempts.iter().position(is_in_reverted_turn) else {
            return false;
        };
        attempts[first].old.is_none()
            && losses
                .iter()
                .all(|loss| loss.is_of_unsaved_version() && loss.attempts_before > first)
    }

    /// Whether the run created this file, and it is gone again.
    fn was_temporary(&self, path: &Utf8Path, losses: &[&RecordedLoss]) -> bool {
        self.was_created_by_run(path, losses) && matches!(self.disk.state(path), Ok(None))
    }

    /// Returns the paths that commands changed, and that are not as they were before that.
    pub(super) fn changed_by_commands(&self) -> BTreeSet<Utf8PathBuf> {
        let mut paths = BTreeSet::new();
        for (path, changes) in &self.record.files {
            let first = changes
                .made()
                .find(|attempt| attempt.is_by_command() && attempt.turn >= self.from_turn);
            if let Some(first) = first
                && !self
                    .disk
                    .state(path)
                    .is_ok_and(|current| current == first.old)
            {
                paths.insert(path.clone());
            }
        }
        for (path, losses) in &self.losses {
            if !self.was_temporary(path, losses) {
                paths.extend(losses.iter().map(|loss| loss.display_path().to_owned()));
            }
        }
        paths
    }
}
