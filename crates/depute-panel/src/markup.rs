//! The parts that pages share. `maud` escapes all text.

use std::hash::{DefaultHasher, Hash, Hasher};

use axum::response::Html;
use depute::{Status, text::revealed};
use maud::{DOCTYPE, Markup, Render, html};

use crate::language::{Language, with_code_spans};

/// A whole HTML document, as a response.
pub(crate) type Page = Html<String>;

/// Wraps `body` in a document that loads the style sheet and the scripts.
pub(crate) fn document(words: Language, title: &str, body: &Markup) -> Page {
    let document = html! {
        (DOCTYPE)
        html lang=(words.tag()) {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · Depute" }
                link rel="stylesheet" href="panel.css";
                script type="module" src="panel.js" {}
            }
            body data-messages=(words.for_scripts()) { (body) }
        }
    };
    Html(document.into_string())
}

/// A highlighted paragraph. Its `tone` is a class of the style sheet: `good`, `warn` or `bad`.
pub(crate) fn notice(tone: &str, content: impl Render) -> Markup {
    let role = if tone == "bad" { "alert" } else { "status" };
    html! { p class={ "notice " (tone) } role=(role) { (content) } }
}

/// Renders a library's message, in which backticks mark code.
pub(crate) fn message(text: impl ToString) -> Markup {
    with_code_spans(&text.to_string(), |part| shown(part))
}

/// Prepares a file's or a model's text for a page: each invisible character becomes a visible escape.
pub(crate) fn shown(text: impl AsRef<str>) -> String {
    revealed(&text.as_ref().replace("\r\n", "\n")).into_owned()
}

/// Derives a stable element id from `identity`, by which the element keeps its place and its focus when the page changes around it.
pub(crate) fn id(identity: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    identity.hash(&mut hasher);
    format!("i{:x}", hasher.finish())
}

/// A small label. Its `tone` is that of a [`notice`], or empty for a neutral one.
pub(crate) fn badge(tone: &str, label: impl Render) -> Markup {
    html! { span class={ "badge " (tone) } { (label) } }
}

/// The badge for a run's status.
pub(crate) fn status(words: Language, status: Status) -> Markup {
    let tone = match status {
        Status::Completed => "good",
        Status::Failed => "bad",
        _ => "warn",
    };
    badge(tone, words.name("status", status))
}

/// A button for what can't be taken back. The script asks for a second click, and only then adds `confirmed`.
///
/// `full_label` is for screen readers, which lack the context of what stands beside the button.
pub(crate) fn confirm_button(
    action: &str,
    fields: &[(&str, &str)],
    label: &str,
    full_label: &str,
) -> Markup {
    html! {
        form id=(id((action, fields))) method="post" action=(action) data-twice data-fixed {
            @for (name, value) in fields { input type="hidden" name=(name) value=(value); }
            button.danger aria-label=(full_label) { (label) }
        }
    }
}

/// The form that [`confirm_button`] sends. Without the field `confirmed`, the request is refused.
#[derive(serde::Deserialize)]
pub(crate) struct Confirmed {
    #[serde(rename = "confirmed")]
    _confirmed: bool,
}

/// Renders a unified diff, without the two lines that name its file.
pub(crate) fn diff(diff: &str) -> Markup {
    html! {
        pre.diff {
            @for line in shown(diff).split_inclusive('\n').skip(2) {
                span
                    .added[line.starts_with('+')]
                    .removed[line.starts_with('-')]
                    .hunk[line.starts_with('@')]
                { (line) }
            }
        }
    }
}
