//! What a run changed: its diffs, undo and redo, and applying a kept change.

use axum::{Form, response::Response};
use camino::Utf8PathBuf;
use depute::{
    Report, Status,
    journal::{FileDiff, Left, Record, Undo},
    types::{IsolationState, RunId, Transcript},
};
use maud::{Markup, html};
use serde::Deserialize;

use super::{run, transcript};
use crate::{
    fault::Fault,
    language::Language,
    layout::{self, Section},
    markup::{self, badge, message, notice, shown},
    place::Place,
};

/// Beyond so many files or children, the rest are a link away.
const SHOWN: usize = 40;

#[derive(Deserialize)]
pub(crate) struct Order {
    #[serde(rename = "confirmed")]
    _confirmed: bool,
    /// That of the record which the person saw.
    version: Option<u64>,
    #[serde(default)]
    all: bool,
    #[serde(default)]
    markers: bool,
}

pub(super) fn undone_badge(words: Language, is_whole: bool) -> Markup {
    if is_whole { badge("warn", words.word("undo.done")) } else { badge("bad", words.word("undo.partly")) }
}

fn confirmed(
    place: &Place,
    record: &Record,
    (path, id): (&str, &RunId),
    flag: Option<&str>,
    label: &'static str,
) -> Markup {
    let (version, label) = (record.version().to_string(), place.words.word(label));
    let fields =
        Vec::from_iter([("version", version.as_str())].into_iter().chain(flag.map(|name| (name, "true"))));
    markup::twice(&place.link(path, Some(id.as_str())), &fields, label, label)
}

/// The record, unless it has changed since the page that gave the order.
fn as_seen(place: &Place, order: &Order) -> Result<Record, Fault> {
    let record = run::read(place, place.item())?;
    match order.version.is_none_or(|seen| seen == record.version()) {
        true => Ok(record),
        false => Err(Fault::refused(place.words.word("undo.stale"))),
    }
}

pub(super) fn buttons(place: &Place, record: &Record, report: &Report) -> Markup {
    let (id, undone) = (&report.id, record.undone());
    html! {
        @if !report.changed_files.is_empty() && report.status != Status::Running {
            a.button href=(place.link("/undo", Some(id.as_str()))) { (place.words.word("undo.preview")) }
            @match undone {
                Some(_) => (confirmed(place, record, ("/redo", id), None, "undo.redo")),
                None => (confirmed(place, record, ("/run", id), None, "undo.undo")),
            }
        }
    }
}

/// The failures come first.
fn outcome(
    words: Language,
    [failed, done]: [&'static str; 2],
    left: &[Left],
    paths: &[Utf8PathBuf],
) -> Markup {
    html! {
        @if !left.is_empty() { (notice("bad", html! { @for it in left { (words.say(failed, &[&it.path, &it.reason])) br; } })) }
        @if !paths.is_empty() { (notice("good listing", html! { @for path in paths { (words.say(done, &[path])) br; } })) }
    }
}

pub(super) fn undone(place: &Place, record: &Record) -> Markup {
    html! { @if let Some(it) = record.undone() { (outcome(place.words, ["undo.not_reverted", "undo.reverted"], &it.left, &it.reverted)) } }
}

fn by_commands(words: Language, paths: &[Utf8PathBuf]) -> Markup {
    html! { @if !paths.is_empty() { (notice("warn listing", html! { @for path in paths { (words.say("undo.by_command", &[path])) br; } })) } }
}

pub(crate) async fn preview(place: Place) -> Response {
    place.serve(|place| {
        let (words, record, mut with_commands) = (place.words, run::read(place, place.item())?, Undo::default());
        let (id, plain, keys) = (&record.root.own.id, record.foresee_undo(Undo::default())?, ["undo.would_leave", "undo.would_revert"]);
        with_commands.all = true;
        let content = html! {
            header {
                div { h1 { (words.word("undo.preview")) } p.hint { (id) " · " (record.project) } }
                a.button href=(place.link("/run", Some(id.as_str()))) { (words.word("editor.back")) }
            }
            #notice {}
            #foreseen data-live {
                (undone(place, &record))
                (outcome(words, keys, &plain.left, &plain.reverted))
                @if plain.reverted.is_empty() && plain.left.is_empty() { p.empty { (words.word("undo.nothing")) } }
                @else { (confirmed(place, &record, ("/run", id), None, "undo.undo")) }
                @if !plain.by_commands.is_empty() {
                    @let all = record.foresee_undo(with_commands)?;
                    h2 { (words.word("undo.commands")) }
                    p { (words.word("undo.commands_hint")) }
                    (outcome(words, keys, &all.left, &all.reverted))
                    (confirmed(place, &record, ("/run", id), Some("all"), "undo.all"))
                }
            }
        };
        Ok(layout::page(place, Section::Runs, words.word("undo.preview"), &content))
    }).await
}

pub(crate) async fn undo(place: Place, Form(order): Form<Order>) -> Response {
    place
        .serve(move |place| {
            let (record, mut how) = (as_seen(place, &order)?, Undo::default());
            // A request that is sent again would take a later run's edits for this one's.
            if order.version.is_none() && !order.all && record.undone().is_some_and(|it| it.left.is_empty()) {
                return run::page(place, &html! {});
            }
            how.all = order.all;
            let undone = place.project().journal().undo_with(record.root.own.id.as_str(), how)?;
            let is_idle = undone.reverted.is_empty() && undone.left.is_empty();
            let said = html! {
                @if is_idle { (notice("good", place.words.word("undo.nothing"))) }
                (by_commands(place.words, &undone.by_commands))
            };
            run::page(place, &said)
        })
        .await
}

pub(crate) async fn redo(place: Place, Form(order): Form<Order>) -> Response {
    place.serve(move |place| {
        let redone = place.project().journal().redo(as_seen(place, &order)?.root.own.id.as_str())?;
        let said = html! {
            (outcome(place.words, ["undo.not_restored", "undo.restored"], &redone.left, &redone.restored))
            @if redone.left.is_empty() && redone.restored.is_empty() { (notice("good", place.words.word("undo.nothing_to_redo"))) }
        };
        run::page(&place.at("/run"), &said)
    }).await
}

pub(crate) async fn apply(place: Place, Form(order): Form<Order>) -> Response {
    place.serve(move |place| {
        let (words, runner, seen) = (place.words, place.runner()?, as_seen(place, &order)?);
        run::ensure_ours(place, &seen)?;
        let agent = run::agent(&seen, place.item()).ok_or_else(|| Fault::missing(words.word("fault.no_page")))?;
        let (record, recorder) = place.project().journal().reopen(seen.root.own.id.as_str())?;
        let applying = runner.apply(record.root, recorder, Some(&agent.own.id), order.markers)?;
        let report = tokio::runtime::Handle::current().block_on(applying.finish());
        let conflicts = report.isolation.as_ref().map_or(&[][..], |it| &it.conflicts);
        let (marked, clean): (Vec<_>, Vec<_>) = report.changed_files.iter().cloned().partition(|it| conflicts.contains(it));
        let said = html! {
            @if let Some(error) = &report.error { (notice("bad", html! { (words.word("kept.failed")) " " (message(error)) })) }
            @for path in &marked { (notice("warn", words.say("kept.marked", &[path]))) }
            (outcome(words, ["kept.failed", "kept.applied"], &[], &clean))
        };
        run::page(&place.at("/run"), &said)
    }).await
}

fn file(diff: &FileDiff) -> Markup {
    html! { h4 { code { (shown(&diff.path)) } } (markup::diff(&diff.diff)) }
}

fn author(place: &Place, agent: &Transcript) -> Markup {
    html! { a href=(place.link("/run", Some(agent.own.id.as_str()))) { (run::label(&agent.own)) } }
}

fn most(place: &Place) -> usize {
    if place.shows_all { usize::MAX } else { SHOWN }
}

/// The changes of an agent and its children that have yet to be applied.
pub(super) fn kept(place: &Place, record: &Record, agent: &Transcript) -> Result<Markup, Fault> {
    let (words, agents) = (place.words, std::iter::once(agent).chain(&agent.children));
    let waiting = Vec::from_iter(
        agents.filter_map(|it| Some((it, it.own.isolation.as_ref().filter(|it| it.is_waiting())?))),
    );
    Ok(html! {
        @for (agent, isolation) in waiting.iter().take(most(place)) {
            section.kept id=(markup::id(("kept", &agent.own.id))) {
                h2 { (words.word("kept.title")) " " (author(place, agent)) }
                @for path in &isolation.conflicts { p.problem.bad { (words.say("kept.conflict", &[path])) } }
                @if let Some(reason) = &isolation.reason { p.problem.warn { (message(reason)) } }
                @for edit in record.kept(&agent.own.id)? { (file(&(&edit).into())) }
                .row {
                    (confirmed(place, record, ("/apply", &agent.own.id), None, "kept.apply"))
                    @if isolation.state == IsolationState::Conflict { (confirmed(place, record, ("/apply", &agent.own.id), Some("markers"), "kept.markers")) }
                }
            }
        }
        @if waiting.len() > most(place) { (transcript::show_all(place)) }
    })
}

/// What an agent and its children changed, each under its author.
pub(super) fn diffs(place: &Place, record: &Record, agent: &Transcript) -> Result<Markup, Fault> {
    let authors = Vec::from_iter(
        std::iter::once(agent).chain(&agent.children).filter(|it| !it.own.changed_files.is_empty()),
    );
    let (mut room, mut parts) = (most(place), Vec::new());
    for it in &authors {
        if room == 0 {
            break;
        }
        let diffs = record.diffs_of(it)?;
        parts.push(html! {
            @if !agent.children.is_empty() { h3 { (author(place, it)) } }
            @for diff in diffs.iter().take(room) { (file(diff)) }
        });
        room = room.saturating_sub(diffs.len());
    }
    Ok(html! {
        @if !authors.is_empty() { h2 { (place.words.word("run.changed")) } }
        @for part in parts { (part) }
        @if room == 0 { (transcript::show_all(place)) }
    })
}
