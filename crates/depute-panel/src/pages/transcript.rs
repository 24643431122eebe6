//! What was said in a run.

use depute::{
    text::{cut, of_json},
    types::{Edit, Transcript},
};
use maud::{Markup, html};
use serde_json::Value;

use crate::{
    language::Language,
    markdown,
    markup::{self, shown},
    place::Place,
};

/// Beyond these, the rest is a link away.
const MAX_ENTRIES: usize = 200;
const MAX_CHARACTERS: usize = 8000;

fn entry(words: Language, role: &str, content: &Markup) -> Markup {
    html! { div class=(role) { dt { (words.name("role", role)) } dd { (content) } } }
}

fn plain(role: &str, text: &str) -> Markup {
    if role == "agent" {
        markdown::render(text)
    } else {
        html! { (shown(text)) }
    }
}

pub(super) fn log(words: Language, entries: &[(&str, String)]) -> Markup {
    html! { dl.transcript { @for (role, text) in entries { (entry(words, role, &plain(role, text))) } } }
}

pub(super) fn recorded(place: &Place, agent: &Transcript) -> Markup {
    let (most, longest) = if place.shows_all {
        (usize::MAX, usize::MAX)
    } else {
        (MAX_ENTRIES, MAX_CHARACTERS)
    };
    let entries = agent.entries();
    let content = |role: &str, text: &str| {
        (role == "call")
            .then(|| call(text, longest))
            .flatten()
            .unwrap_or_else(|| plain(role, &cut(text, longest)))
    };
    html! {
        dl.transcript { @for (role, text) in entries.iter().take(most) { (entry(place.words, role, &content(role, text))) } }
        @if entries.len() > most || entries.iter().any(|(_, text)| text.chars().nth(longest).is_some()) { (show_all(place)) }
    }
}

pub(super) fn show_all(place: &Place) -> Markup {
    html! { p { a href={ (place.link("/run", Some(place.item()))) "&all=1" } { (place.words.word("run.show_all")) } } }
}

/// An edit as a diff, and any other call by its arguments. `None` unless they are an object.
fn call(text: &str, longest: usize) -> Option<Markup> {
    let (tool, arguments) = text.split_once(' ')?;
    let Value::Object(mut arguments) = serde_json::from_str(arguments).ok()? else {
        return None;
    };
    let mut side = |name| {
        let text = arguments
            .get(name)?
            .as_str()?
            .trim_end_matches('\n')
            .to_owned()
            + "\n";
        arguments
            .shift_remove(name)
            .map(|_| (text.into_bytes(), 0).into())
    };
    let (old, new) = match tool {
        "edit_file" => (side("old_string"), side("new_string")),
        "write_file" => (None, side("content")),
        _ => (None, None),
    };
    let edit =
        (old.is_some() || new.is_some()).then(|| depute::diff::unified(&Edit::new("", old, new)));
    // The lines' numbers would count from the start of the replaced text, and not of the file.
    let diff = edit.map(|it| {
        String::from_iter(
            it.split_inclusive('\n')
                .filter(|line| !line.starts_with("@@")),
        )
    });
    Some(html! {
        b { (shown(tool)) }
        @for (name, value) in &arguments {
            " " span.hint { (shown(name)) ": " } (shown(cut(&of_json(value), longest)))
        }
        @if let Some(diff) = diff { (markup::diff(&cut(&diff, longest))) }
    })
}
