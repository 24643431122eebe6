//! Whether a run has been undone, and the buttons that change that.

use camino::Utf8PathBuf;
use depute::{host::RecordedRun, journal::Undone};
use maud::{Markup, html};

use super::change_form::{Action, changed_paths, left_files};
use crate::{
    language::Language,
    markup::{badge, notice},
    place::Place,
};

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
    let reverted = run.undone().map_or(0, |undone| {
        undone.reverted.len() + undone.partly_reverted.len()
    });
    html! {
        @if run.has_changes() {
            a.button href=(place.link("/undo", Some(root.id.as_str()))) { (place.words.word("undo.preview")) }
            @if run.can_redo() { (Action::Redo.button(place, run, &root.id)) }
            @if reverted < root.changed_files.len() { (Action::Undo.button(place, run, &root.id)) }
        }
    }
}

/// What earlier undos have made of each file, except of those that the page says something newer of.
pub(super) fn undone_files(place: &Place, run: &RecordedRun, except: &[&Utf8PathBuf]) -> Markup {
    let words = place.words;
    let Some(mut undone) = run.undone() else {
        return html! {};
    };
    undone.left.retain(|file| !except.contains(&&file.path));
    undone.reverted.retain(|path| !except.contains(&path));
    undone
        .partly_reverted
        .retain(|path| !except.contains(&path));
    html! {
        (left_files(words, "undo.not_reverted", &undone.left))
        @for path in &undone.partly_reverted { (notice("warn", words.say("undo.partly_reverted", &[path]))) }
        (changed_paths(words, "undo.reverted", &undone.reverted))
    }
}
