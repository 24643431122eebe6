//! Decides which turn an undo of one turn goes back to.

use depute_sandbox::Sandbox;

use super::options::Undo;
use crate::{Record, disk, past_undo::UndoneTurns, state::has_same_content};

/// Why an undo leaves a file that somebody else has changed.
pub(super) const CHANGED_AFTERWARDS: &str =
    "it changed after the run wrote it, so it was left alone";

/// The latest turn with a change that no undo has dealt with.
///
/// A turn in which only commands changed files counts even for an undo that leaves their changes. That undo says so, and
/// only the next one goes further back.
pub(crate) fn latest_to_undo(record: &Record, project: &Sandbox, options: Undo) -> Option<usize> {
    let is_open = |turn: usize, is_by_command: bool, is_background: bool| {
        let goes_further = |past: &UndoneTurns| {
            (is_by_command && options.all && !past.with_commands)
                || (is_background && options.confirmed && !past.with_background)
        };
        let past_undos = record.undone_turns.iter();
        past_undos
            .filter(|past| past.turns.contains(&turn))
            .all(goes_further)
    };
    let mut turns = Vec::new();
    for (path, changes) in &record.files {
        let made: Vec<_> = changes.made().collect();
        for of_turn in made.chunk_by(|earlier, later| earlier.turn == later.turn) {
            let (first, last) = (of_turn[0], of_turn[of_turn.len() - 1]);
            // A test run's caches are no reason to stop at a turn.
            let mut counted = of_turn
                .iter()
                .filter(|attempt| options.all || !attempt.is_ignored);
            let has_open_change =
                counted.any(|it| is_open(it.turn, it.is_by_command(), it.is_background()));
            // The user may have taken back the edit of their own that was in an undo's way.
            let can_be_retried = || {
                record
                    .not_undone
                    .get(path)
                    .is_some_and(|reason| reason == CHANGED_AFTERWARDS)
                    && disk::state(project, path)
                        .is_ok_and(|current| has_same_content(&current, &last.new))
            };
            if first.old != last.new && (has_open_change || can_be_retried()) {
                turns.push(last.turn);
            }
        }
    }
    let losses = record.losses.iter().filter(|loss| !loss.is_unwatched());
    let mut of_commands: Vec<_> = losses.map(|loss| loss.turn).collect();
    of_commands.extend(record.repositories.iter().map(|event| event.turn));
    if options.all {
        of_commands.extend(record.folders.turns_of_commands());
    }
    turns.extend(
        of_commands
            .into_iter()
            .filter(|&turn| is_open(turn, true, false)),
    );
    turns.into_iter().max()
}
