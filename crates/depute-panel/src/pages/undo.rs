//! Whether a run has been undone, and the buttons that change that.

use depute::{Status, host::RecordedRun, journal::Undone};
use maud::{Markup, html};

use super::change_form::{Action, changed_paths, left_files};
use crate::{language::Language, markup::badge, place::Place};

pub(super) fn undone_badge(words: Language, undone: &Undone, changed_files: usize) -> Markup {
    if !undone.left.is_empty() {
        badge("bad", words.word("undo.partly"))
    } else if undone.reverted.len() < changed_files {
        badge("warn", words.word("undo.some"))
    } else {
        badge("warn", words.word("undo.done"))
    }
}

pub(super) fn buttons(place: &Place, run: &RecordedRun) -> Markup {
    let root = run.root();
    let reverted = run.undone().map_or(0, |undone| undone.reverted.len());
    html! {
        @if run.has_changes() && root.status != Status::Running {
            a.button href=(place.link("/undo", Some(root.id.as_str()))) { (place.words.word("undo.preview")) }
            @if run.can_redo() { (Action::Redo.button(place, run, &root.id)) }
            @if reverted < root.changed_files.len() { (Action::Undo.button(place, run, &root.id)) }
        }
    }
}

/// The files that earlier undos have left, and those that they have reverted.
pub(super) fn undone_files(place: &Place, run: &RecordedRun) -> Markup {
    html! {
        @if let Some(undone) = run.undone() {
            (left_files(place.words, "undo.not_reverted", &undone.left))
            (changed_paths(place.words, "undo.reverted", &undone.reverted))
        }
    }
}
