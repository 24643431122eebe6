//! The parts that pages share. `maud` escapes all text.

use axum::response::Html;
use depute::Status;
use maud::{DOCTYPE, Markup, html};

pub(crate) type Page = Html<String>;

pub(crate) fn document(title: &str, body: &Markup) -> Page {
    let document = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · Depute" }
                link rel="stylesheet" href="/panel.css";
                script src="/panel.js" defer {}
            }
            body { (body) }
        }
    };
    Html(document.into_string())
}

pub(crate) fn notice(tone: &str, text: &str) -> Markup {
    html! { p class={ "notice " (tone) } role=(if tone == "bad" { "alert" } else { "status" }) { (message(text)) } }
}

/// One of our messages, whose backticks mark code.
pub(crate) fn message(text: impl ToString) -> Markup {
    html! { @for (index, part) in text.to_string().split('`').enumerate() { @if index % 2 == 1 { code { (part) } } @else { (part) } } }
}

pub(crate) fn status(status: Status) -> Markup {
    let tone = match status {
        Status::Completed => "good",
        Status::Failed => "bad",
        _ => "warn",
    };
    html! { span class={ "badge " (tone) } { (status) } }
}

pub(crate) fn transcript(entries: &[(&str, String)]) -> Markup {
    html! { dl.transcript { @for (role, text) in entries { div class=(role) { dt { (role) } dd { (text) } } } } }
}

/// A button for what can't be taken back. The script asks for a second click, and only then enables `confirmed`.
pub(crate) fn twice(action: &str, label: &str, what: &str) -> Markup {
    html! {
        form method="post" action=(action) data-twice {
            input type="hidden" name="confirmed" value="true" disabled;
            button.danger aria-label={ (label) " " (what) } { (label) }
        }
    }
}

/// The form that [`twice`] sends. Without its field, the request is refused.
#[derive(serde::Deserialize)]
pub(crate) struct Confirmed {
    #[serde(rename = "confirmed")]
    _confirmed: bool,
}

/// A unified diff, less the two lines that name its file.
pub(crate) fn diff(diff: &str) -> Markup {
    html! {
        pre.diff { @for line in diff.split_inclusive('\n').skip(2) { span.added[line.starts_with('+')].removed[line.starts_with('-')] { (line) } } }
    }
}
