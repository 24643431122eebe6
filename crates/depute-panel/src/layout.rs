//! The frame around every page, and the parts that pages share. `maud` escapes all text.

use axum::{
    http::StatusCode,
    response::{Html, IntoResponse, Response},
};
use depute::Status;
use maud::{DOCTYPE, Markup, html};

use crate::state::{Place, link, name_of};

pub(crate) type Page = Html<String>;

/// Why a request was not done.
#[derive(Debug)]
pub(crate) struct Fault(pub(crate) StatusCode, pub(crate) String);

impl Fault {
    pub(crate) fn missing(message: &str) -> Self {
        Self(StatusCode::NOT_FOUND, message.into())
    }
}

impl<E: std::error::Error> From<E> for Fault {
    fn from(error: E) -> Self {
        Self(StatusCode::BAD_REQUEST, error.to_string())
    }
}

impl IntoResponse for Fault {
    fn into_response(self) -> Response {
        let content = html! { main { h1 { "That didn't work" } #notice { (notice("bad", &self.1)) } a href="/agents" { "Back to the agents" } } };
        (self.0, document("Error", &content)).into_response()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Section {
    Agents,
    Runs,
    Settings,
}

fn document(title: &str, body: &Markup) -> Page {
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

/// Elements with `data-live` in `content` are fetched again whenever the section's subject changes.
pub(crate) fn page(place: &Place, section: Section, title: &str, content: &Markup) -> Page {
    let sections = [
        (Section::Agents, "/agents", "Sub-Agents"),
        (Section::Runs, "/runs", "Runs"),
        (Section::Settings, "/settings", "Settings"),
    ];
    let scoped = if section == Section::Runs { "/runs" } else { "/agents" };
    let projects = place
        .opened
        .projects
        .iter()
        .enumerate()
        .map(|(index, project)| (Some(index), name_of(project), project.root().as_str()));
    let global = (section != Section::Runs).then_some((None, "Global", "Serves every project"));
    let current = if section == Section::Runs { place.index.or(Some(0)) } else { place.index };
    let body = html! {
        a.skip href="#main" { "Skip to the content" }
        aside {
            .brand { "Depute" }
            nav.toolbar aria-label="Sections" {
                @for (it, path, label) in sections { a href=(place.link(path, None)) aria-current=[(it == section).then_some("page")] { (label) } }
            }
            nav.scopes aria-label="Scopes" {
                h2 { "Scope" }
                @for (index, name, hint) in global.into_iter().chain(projects) {
                    a href=(link(scoped, index, None)) title=(hint) aria-current=[(index == current && section != Section::Settings).then_some("true")] { (name) }
                }
            }
            p #offline role="status" hidden { "Not connected. Trying again…" }
        }
        main #main data-topic=(if section == Section::Runs { "runs" } else { "agents" }) { (content) }
    };
    document(title, &body)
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
