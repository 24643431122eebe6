//! The parts that pages share. `maud` escapes all text.

use std::hash::{DefaultHasher, Hash, Hasher};

use axum::response::Html;
use depute::{
    Status,
    definition::{Diagnostic, Severity},
    diff::LineKind,
    text::{one_line, revealed},
};
use maud::{DOCTYPE, Markup, Render, html};

use crate::language::Language;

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

/// The answer to a form of a page that stays. The script shows these notices there, and fetches that page again.
pub(crate) fn notices_alone(words: Language, notices: &Markup) -> Page {
    document(words, "", &html! { #notice { (notices) } })
}

/// A diagnostic of a card's file, in one short paragraph.
pub(crate) fn short_diagnostic(words: Language, diagnostic: &Diagnostic) -> Markup {
    const MAX_CHARS: usize = 240;
    html! {
        p.problem.bad[diagnostic.is_error()].warn[diagnostic.severity == Severity::Warning] {
            @if let Some(line) = diagnostic.line() { (words.text("editor.line", &[&line])) ": " }
            (words.relay(one_line(&diagnostic.to_string(), MAX_CHARS)))
        }
    }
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
    words: Language,
    action: &str,
    fields: &[(&str, &str)],
    label: &str,
    full_label: &str,
) -> Markup {
    html! {
        form id=(id((action, fields))) method="post" action=(action) data-twice data-fixed {
            @for (name, value) in fields { input type="hidden" name=(name) value=(value); }
            // The style sheet makes room for the other label, so that the button stays where it is for the second click.
            button.danger aria-label=(full_label) data-other-label=(words.word("script.again")) { (label) }
        }
    }
}

/// The form that [`confirm_button`] sends. Without the field `confirmed`, the request is refused.
#[derive(serde::Deserialize)]
pub(crate) struct Confirmed {
    #[serde(rename = "confirmed")]
    _confirmed: bool,
}

/// Renders one or more unified diffs, without the lines of the kinds that are `left_out`.
pub(crate) fn diff(diff: &str, left_out: &[LineKind]) -> Markup {
    let lines = depute::diff::lines(diff).filter(|(kind, _)| !left_out.contains(kind));
    html! {
        pre.diff {
            @for (kind, line) in lines {
                span
                    .added[kind == LineKind::Added]
                    .removed[kind == LineKind::Removed]
                    .hunk[matches!(kind, LineKind::FileHeader | LineKind::HunkHeader)]
                { (shown(line)) }
            }
        }
    }
}
