//! What was said in a run.

use depute::{
    diff::LineKind,
    host::TranscriptItem,
    text::{cut, of_json, one_line},
    types::{Content, Edit},
};
use maud::{Markup, html};
use serde_json::{Map, Value};

use crate::{
    markdown,
    markup::{self, shown},
    place::Place,
};

// Beyond these, the rest of a transcript is a link away.
const MAX_ITEMS: usize = 200;
const MAX_CHARACTERS: usize = 8000;
/// The length of a folded call or note.
const SUMMARY_CHARACTERS: usize = 100;

type Arguments = Map<String, Value>;

/// A conversation. Prompts and replies are shown as they are, and each series of calls is folded into a line.
pub(super) fn of(place: &Place, items: &[TranscriptItem]) -> Markup {
    let (max_items, max_characters) = match place.shows_all {
        true => (usize::MAX, usize::MAX),
        false => (MAX_ITEMS, MAX_CHARACTERS),
    };
    let is_too_long = |item: &TranscriptItem| item.text().chars().nth(max_characters).is_some();
    // The latest items matter most.
    let first_shown = items.len().saturating_sub(max_items);
    let mut position = first_shown;
    let mut parts = Vec::new();
    for series in
        items[first_shown..].chunk_by(|one, next| is_about_call(one) && is_about_call(next))
    {
        parts.push(part(place, series, position, max_characters));
        position += series.len();
    }
    html! {
        @if first_shown > 0 || items.iter().any(is_too_long) { (show_all(place)) }
        .transcript { @for part in parts { (part) } }
    }
}

fn is_about_call(item: &TranscriptItem) -> bool {
    matches!(
        item,
        TranscriptItem::Call { .. } | TranscriptItem::Result { .. }
    )
}

/// One message, or one series of calls. Its `position` in the transcript keeps it unfolded while the page changes.
fn part(
    place: &Place,
    series: &[TranscriptItem],
    position: usize,
    max_characters: usize,
) -> Markup {
    let id = format!("item-{position}");
    html! {
        @match series {
            [TranscriptItem::Prompt(text)] => .prompt id=(id) { (shown(cut(text, max_characters))) },
            [TranscriptItem::Reply(text)] => .reply id=(id) { (markdown::render(&cut(text, max_characters))) },
            [TranscriptItem::Note(text)] => details.step id=(id) {
                summary { (place.words.word("run.note")) " " (shown(one_line(text, SUMMARY_CHARACTERS))) }
                pre { (shown(cut(text, max_characters))) }
            },
            _ => details.step id=(id) {
                summary { (summary(place, series)) }
                @for item in series { div class=(item.role()) { (call_or_result(item, max_characters)) } }
            },
        }
    }
}

/// The last call of a series, with how many it has and how many failed.
fn summary(place: &Place, series: &[TranscriptItem]) -> Markup {
    let words = place.words;
    let mut calls = Vec::new();
    let mut failed = 0;
    for item in series {
        match item {
            TranscriptItem::Call { tool, arguments } => calls.push((tool, arguments)),
            TranscriptItem::Result { is_error: true, .. } => failed += 1,
            _ => {}
        }
    }
    html! {
        @if calls.len() != 1 { (words.text("run.calls", &[&calls.len()])) " " }
        @if let Some((tool, arguments)) = calls.last() {
            @let main = TranscriptItem::main_argument(arguments);
            code { (shown(tool)) " " (shown(one_line(&main, SUMMARY_CHARACTERS))) }
        }
        @if failed > 0 { " " (markup::badge("bad", words.text("run.calls_failed", &[&failed]))) }
    }
}

fn call_or_result(item: &TranscriptItem, max_characters: usize) -> Markup {
    if let TranscriptItem::Call { tool, arguments } = item
        && let Ok(arguments) = serde_json::from_str(arguments)
    {
        return call(tool, arguments, max_characters);
    }
    html! { (shown(cut(&item.text(), max_characters))) }
}

/// The link to the page with nothing left out.
pub(super) fn show_all(place: &Place) -> Markup {
    html! {
        p { a href={ (place.link("/run", Some(place.item()))) "&all=1" } { (place.words.word("run.show_all")) } }
    }
}

/// A call by its arguments, with the texts of an edit as a diff.
fn call(tool: &str, mut arguments: Arguments, max_characters: usize) -> Markup {
    // The lines' numbers would count from the start of the replaced text, and not of the file.
    const HEADERS: [LineKind; 2] = [LineKind::FileHeader, LineKind::HunkHeader];
    let diff = take_diff(tool, &mut arguments);
    html! {
        b { (shown(tool)) }
        @for (name, value) in &arguments {
            " " span.hint { (shown(name)) ": " } (shown(cut(&of_json(value), max_characters)))
        }
        @if let Some(diff) = diff { (markup::diff(&cut(&diff, max_characters), &HEADERS)) }
    }
}

/// Removes the old and new text from the arguments of an edit, and returns their diff.
fn take_diff(tool: &str, arguments: &mut Arguments) -> Option<String> {
    let edit = match tool {
        "edit_file" => Edit::new(
            "",
            take_text(arguments, "old_string"),
            take_text(arguments, "new_string"),
        ),
        "write_file" => Edit::new("", None, take_text(arguments, "content")),
        _ => return None,
    };
    if edit.old.is_none() && edit.new.is_none() {
        return None;
    }
    Some(depute::diff::unified(&edit))
}

/// Removes a text from the arguments, and returns it as a file that ends in one line end.
fn take_text(arguments: &mut Arguments, name: &str) -> Option<Content> {
    let text = format!(
        "{}\n",
        arguments.get(name)?.as_str()?.trim_end_matches('\n')
    );
    arguments.shift_remove(name);
    Some((text.into_bytes(), 0).into())
}
