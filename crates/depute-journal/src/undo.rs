//! Takes a run's files back, and forward again.

use std::collections::HashSet;

use camino::Utf8PathBuf;
use depute_sandbox::Sandbox;
use serde::Serialize;

use crate::{
    Record,
    changes::{self, Attempt, Changes, Standing, State, Version, is_like},
    moving::{Aim, Left, move_files, remove_folders},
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
    /// The files whose changes by commands stay, since [all](Undo::all) wasn't asked for.
    pub by_commands: Vec<Utf8PathBuf>,
    /// The project in which they are.
    pub project: Utf8PathBuf,
}

/// What came of taking an undo back.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Redone {
    /// The files that are again as the run left them.
    pub restored: Vec<Utf8PathBuf>,
    /// The files that are not.
    pub left: Vec<Left>,
    /// The project in which they are.
    pub project: Utf8PathBuf,
}

/// Also gives every file that it changed.
pub(crate) fn undo(record: &Record, project: &Sandbox, how: Undo) -> (Undone, Vec<Utf8PathBuf>) {
    if !how.dry_run {
        remove_drafts(record, project);
    }
    let is_meant = |turn: usize| !how.last_turn || turn == record.turn;
    let counts = |attempt: &&Attempt| is_meant(attempt.turn) && (how.all || !attempt.is_by_command());
    let has_lost = |changes: &Changes| changes.lost_in.is_some_and(is_meant);
    let files =
        record.files.iter().filter(|(_, it)| it.made().any(|it| counts(&it)) || (how.all && has_lost(it)));
    let moved = move_files(files, (project, &record.folder), how.dry_run, |changes, now| {
        let was_undone =
            changes.standing != Standing::Written && changes.undone_in.as_ref() == Some(&record.project);
        match how.all && has_lost(changes) {
            // Someone has made the same change again since, and it is theirs.
            false if was_undone && changes.is_as_left(now) => (now.clone(), None),
            true => (
                step_back(record, changes, now, counts).0,
                Some("a command changed it, and what it held was not kept"),
            ),
            false => step_back(record, changes, now, counts),
        }
    });
    if !how.dry_run {
        // A write that never happened may have made its folders too.
        let attempts =
            record.files.iter().flat_map(|(path, it)| it.attempts.iter().map(move |it| (path, it)));
        remove_folders(project, attempts.filter(|(_, it)| it.old.is_none() && counts(it)));
    }
    let stays = |(path, changes): &(&Utf8PathBuf, &Changes)| {
        let is_back = |first: &Attempt| changes::state(project, path).is_ok_and(|now| now == first.old);
        !how.all
            && (has_lost(changes)
                || changes
                    .made()
                    .find(|it| it.is_by_command() && is_meant(it.turn))
                    .is_some_and(|it| !is_back(it)))
    };
    let by_commands = record.files.iter().filter(stays).map(|(path, _)| path.clone()).collect();
    let ((reverted, left), had_commands) = (moved.sorted(), record.had_commands);
    (Undone { reverted, left, had_commands, by_commands, project: record.project.clone() }, moved.touched)
}

/// Steps back through the changes that count, for as long as nobody else's lies between.
fn step_back(record: &Record, changes: &Changes, now: &State, counts: impl Fn(&&Attempt) -> bool) -> Aim {
    // This folder never had what the run did after it went on in another.
    let is_missed = |place: usize| {
        record.places[place] != record.project && record.places[..place].contains(&record.project)
    };
    let (mut state, mut has_stepped) = (now.clone(), false);
    for attempt in changes.made().filter(&counts).rev() {
        if is_like(&state, &attempt.new) {
            (state, has_stepped) = (with_mode(&attempt.old, &state, &attempt.new), true);
        } else if !is_missed(attempt.place) && !attempt.may_be_undone {
            break;
        }
    }
    let shortfall =
        match (changes.made().find(counts).is_none_or(|first| is_like(&first.old, &state)), has_stepped) {
            (true, _) => None,
            (false, false) => Some("it changed after the run wrote it, so it was left alone"),
            (false, true) => {
                Some("something else changed it during the run, so only the edits since were undone")
            }
        };
    (state, shortfall)
}

/// `target`, but a file whose mode is not the `expected` one keeps it, since that is someone else's doing.
fn with_mode(target: &State, now: &State, expected: &State) -> State {
    let [ours, theirs, wanted] = [now, expected, target].map(|state| state.as_ref().and_then(|it| it.mode));
    let is_file = |mode: Option<u32>| mode != Some(depute_types::Content::LINK);
    let keeps = now.is_some() && is_file(ours) && is_file(wanted) && (ours != theirs || wanted.is_none());
    target.clone().map(|it| Version { mode: if keeps { ours } else { wanted }, ..it })
}

/// Also gives every file that it changed.
pub(crate) fn redo(record: &Record, project: &Sandbox) -> (Redone, Vec<Utf8PathBuf>) {
    let files = record.files.iter().filter(|(_, changes)| changes.standing != Standing::Written);
    let moved = move_files(files, (project, &record.folder), false, |changes, now| {
        let (last, mut earlier) =
            (changes.made().next_back(), changes.made().filter(|it| is_like(&it.old, now)));
        match last.zip(earlier.clone().find(|it| it.old == *now).or_else(|| earlier.next())) {
            Some((last, from)) => (with_mode(&last.new, now, &from.old), None),
            None => (
                now.clone(),
                (!changes.is_as_left(now)).then_some("it changed after the undo, so it was left alone"),
            ),
        }
    });
    let (restored, left) = moved.sorted();
    (Redone { restored, left, project: record.project.clone() }, moved.touched)
}

/// Clears away what a killed process left half written, with one look at each folder.
pub(crate) fn remove_drafts(record: &Record, project: &Sandbox) {
    let mut cleared = HashSet::new();
    for (path, changes) in &record.files {
        for pid in changes.attempts.iter().filter(|it| it.succeeded != Some(true)).filter_map(Attempt::writer)
        {
            if cleared.insert((path.parent(), pid)) {
                let _ = project.locate(path).and_then(|file| file.remove_drafts(pid));
            }
        }
    }
}
