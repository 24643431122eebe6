//! The recorded runs.

use std::time::SystemTime;

use axum::{Form, response::Response};
use depute::types::{
    Transcript,
    text::{ago, dollars, one_line, quantity},
};
use maud::{Markup, html};

use crate::{
    fault::Fault,
    layout::{self, Section},
    markup::{self, Confirmed, Page, notice},
    state::{Place, name_of},
};

const SHOWN: usize = 100;

pub(crate) async fn list(place: Place) -> Response {
    place.serve(|place| {
        let journal = place.project().journal();
        let ids = journal.ids();
        let is_live = |id: &str| place.state.trials.all().get(id).is_some_and(|trial| trial.report.is_none());
        let content = html! {
            header { div { h1 { "Runs" } p.hint { "In " (name_of(place.project())) ", latest first" } } }
            #runs data-live {
                @if ids.is_empty() { p.empty { "No runs yet. Press " b { "Try it" } " on an agent's card, or use " code { "depute run" } "." } }
                @for id in ids.iter().take(SHOWN).map(|id| id.as_str()) {
                    @match journal.read(id) {
                        Err(error) => (notice("bad", &error.to_string())),
                        Ok(record) => a.run href=(place.link(if is_live(id) { "/trial" } else { "/run" }, Some(id))) {
                            @let report = record.root.report();
                            span { b { (report.agent) } " " (one_line(&record.root.brief.task, 120)) }
                            span.hint { (ago(record.root.span.0)) " · " (dollars(report.usage.cost_usd)) }
                            (markup::status(report.status))
                        },
                    }
                }
                @if ids.len() > SHOWN { p.hint { code { "depute runs" } " lists the older ones." } }
            }
        };
        Ok(layout::page(place, Section::Runs, "Runs", &content))
    }).await
}

pub(crate) async fn show(place: Place) -> Response {
    place.serve(|place| run(place, &html! {})).await
}

pub(crate) async fn undo(place: Place, _: Form<Confirmed>) -> Response {
    place.serve(|place| {
        let undone = place.project().journal().undo(place.item())?;
        let message = html! {
            @for path in &undone.reverted { (notice("good", &format!("Reverted {path}"))) }
            @for it in &undone.left { (notice("bad", &format!("Not reverted: {}: {}", it.path, it.reason))) }
            @if undone.reverted.is_empty() && undone.left.is_empty() { (notice("good", "The files are already as they were.")) }
            @for path in &undone.by_commands {
                (notice("warn", &format!("{path} changed while a command ran, and stays; `depute undo {} --all` reverts it too.", place.item())))
            }
        };
        run(place, &message)
    }).await
}

fn run(place: &Place, message: &Markup) -> Result<Page, Fault> {
    let record = place.project().journal().read(place.item())?;
    let (root, diffs) = (&record.root, record.diffs()?);
    let agents = || std::iter::once(root).chain(&root.children);
    let end = agents().map(|agent| agent.span.1).max().unwrap_or(root.span.1);
    let content = html! {
        header {
            div { h1 { (root.own.agent) " " (markup::status(root.own.status)) } p.hint { "Run " (root.own.id) " · " (ago(root.span.0)) } }
            @if !diffs.is_empty() { (markup::twice(&place.link("/run", Some(root.own.id.as_str())), "Undo", "this run's edits")) }
        }
        #notice { (message) }
        @for warning in &root.report().warnings { (notice("warn", warning)) }
        h2 { "Timeline" }
        p.hint { "Open a row for its transcript. A parent's tokens and cost include its children's." }
        @for agent in agents() { (row(agent, root.span.0, end)) }
        h2 { "Changed files" }
        @if diffs.is_empty() { p.empty { "No file tool changed anything in this run." } }
        @for file in &diffs {
            h3 { code { (file.path) } }
            (markup::diff(&file.diff))
        }
    };
    Ok(layout::page(place, Section::Runs, root.own.id.as_str(), &content))
}

fn row(agent: &Transcript, start: SystemTime, end: SystemTime) -> Markup {
    let since = |moment: SystemTime| moment.duration_since(start).unwrap_or_default().as_secs_f64();
    let (report, from, to, whole) =
        (agent.report(), since(agent.span.0), since(agent.span.1), since(end).max(0.001));
    html! {
        details.child[report.id.lineage().is_some()] {
            summary {
                span { b { (report.agent) @if let Some((_, number)) = report.id.lineage() { " #" (number) } } " " (markup::status(report.status)) }
                svg viewBox="0 0 100 1" preserveAspectRatio="none" aria-hidden="true" {
                    rect x=((from / whole * 100.0).min(99.0)) width=(((to - from) / whole * 100.0).max(1.0)) height="1" {}
                }
                span.hint { (format!("{:.1} s", to - from)) " · " (quantity(report.usage.tokens())) " tokens · " (dollars(report.usage.cost_usd)) }
            }
            p.hint { (report.model) }
            (markup::transcript(&agent.entries()))
            @if let Some(error) = &report.error { (notice("bad", error)) }
            @for kept in agent.own.notices() { (notice("warn", &kept)) }
        }
    }
}
