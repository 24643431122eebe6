//! Whether a run stands, and the buttons that change that.

use depute::{
    Report, Status,
    journal::{Record, Undone},
};
use maud::{Markup, html};

use super::order::{confirmed, outcome};
use crate::{language::Language, markup::badge, place::Place};

pub(super) fn undone_badge(words: Language, undone: &Undone, changed_files: usize) -> Markup {
    match undone.left.is_empty() {
        true if undone.reverted.len() >= changed_files => badge("warn", words.word("undo.done")),
        true => badge("warn", words.word("undo.some")),
        false => badge("bad", words.word("undo.partly")),
    }
}

pub(super) fn buttons(place: &Place, record: &Record, report: &Report) -> Markup {
    let (id, reverted) = (
        &report.id,
        record.undone().map_or(0, |it| it.reverted.len()),
    );
    html! {
        @if record.has_changes() && report.status != Status::Running {
            a.button href=(place.link("/undo", Some(id.as_str()))) { (place.words.word("undo.preview")) }
            @if record.can_redo() { (confirmed(place, record, ("/redo", id), None, "undo.redo")) }
            @if reverted < report.changed_files.len() { (confirmed(place, record, ("/run", id), None, "undo.undo")) }
        }
    }
}

pub(super) fn undone(place: &Place, record: &Record) -> Markup {
    html! { @if let Some(it) = record.undone() { (outcome(place.words, ["undo.not_reverted", "undo.reverted"], &it.left, &it.reverted)) } }
}
