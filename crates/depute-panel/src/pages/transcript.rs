//! What was said in a run.

use depute::{
    Status,
    host::{AgentView, TranscriptItem},
    text::{cut, of_json, one_line},
    types::{Content, Edit},
};
use maud::{Markup, html};
use serde_json::{Map, Value};

use crate::{
    language::Language,
    markdown,
    markup::{self, shown},
    place::Place,
};

// Beyond these, the rest of a full transcript is a link away.
const MAX_ITEMS: usize = 200;
const MAX_CHARACTERS: usize = 8000;
/// The length of a call or a result in a brief transcript.
const BRIEF_CHARACTERS: usize = 200;

type Arguments = Map<String, Value>;

fn row(words: Language, role: &str, content: &Markup) -> Markup {
    html! { div class=(role) { dt { (words.name("role", role)) } dd { (content) } } }
}

/// A transcript with one line for each call and result, followed by the agent's warnings. It leaves out a last reply
/// that is still shown as it arrives, or as the answer.
pub(super) fn brief(words: Language, agent: &AgentView) -> Markup {
    let items = match (agent.transcript.as_slice(), agent.status) {
        ([earlier @ .., TranscriptItem::Reply(_)], Status::Running | Status::Completed) => earlier,
        (all, _) => all,
    };
    html! {
        dl.transcript {
            @for item in items { (row(words, &item.role().to_string(), &brief_item(item))) }
            @for warning in &agent.warnings { (row(words, "warning", &html! { (shown(warning)) })) }
        }
    }
}

fn brief_item(item: &TranscriptItem) -> Markup {
    match item {
        TranscriptItem::Prompt(text) => html! { (shown(text)) },
        TranscriptItem::Reply(text) => markdown::render(text),
        TranscriptItem::Call { tool, arguments } => {
            let parsed: Arguments = serde_json::from_str(arguments).unwrap_or_default();
            let main = parsed.values().find_map(Value::as_str).unwrap_or(arguments);
            html! { (shown(tool)) " " (shown(one_line(main, BRIEF_CHARACTERS))) }
        }
        TranscriptItem::Result { text, .. } => html! { (shown(one_line(text, BRIEF_CHARACTERS))) },
    }
}

/// A transcript with every call's arguments and its result.
pub(super) fn full(place: &Place, agent: &AgentView) -> Markup {
    let max_items = if place.shows_all {
        usize::MAX
    } else {
        MAX_ITEMS
    };
    let max_characters = if place.shows_all {
        usize::MAX
    } else {
        MAX_CHARACTERS
    };
    let items = &agent.transcript;
    let is_too_long = |item: &TranscriptItem| item.text().chars().nth(max_characters).is_some();
    html! {
        dl.transcript {
            @for item in items.iter().take(max_items) {
                (row(place.words, &item.role().to_string(), &full_item(item, max_characters)))
            }
        }
        @if items.len() > max_items || items.iter().any(is_too_long) { (show_all(place)) }
    }
}

fn full_item(item: &TranscriptItem, max_characters: usize) -> Markup {
    if let TranscriptItem::Call { tool, arguments } = item
        && let Ok(arguments) = serde_json::from_str(arguments)
    {
        return call(tool, arguments, max_characters);
    }
    let text = item.text();
    let text = cut(&text, max_characters);
    match item {
        TranscriptItem::Reply(_) => markdown::render(&text),
        _ => html! { (shown(text)) },
    }
}

/// The link to the page with nothing left out.
pub(super) fn show_all(place: &Place) -> Markup {
    html! {
        p { a href={ (place.link("/run", Some(place.item()))) "&all=1" } { (place.words.word("run.show_all")) } }
    }
}

/// A call by its arguments, with the texts of an edit as a diff.
fn call(tool: &str, mut arguments: Arguments, max_characters: usize) -> Markup {
    let diff = take_diff(tool, &mut arguments);
    html! {
        b { (shown(tool)) }
        @for (name, value) in &arguments {
            " " span.hint { (shown(name)) ": " } (shown(cut(&of_json(value), max_characters)))
        }
        @if let Some(diff) = diff { (markup::diff(&cut(&diff, max_characters))) }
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
    // The lines' numbers would count from the start of the replaced text, and not of the file.
    let diff = depute::diff::unified(&edit);
    let lines = diff.split_inclusive('\n');
    Some(lines.filter(|line| !line.starts_with("@@")).collect())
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
