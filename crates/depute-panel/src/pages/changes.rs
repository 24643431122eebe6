//! Undoing, redoing and applying a run's changes.

use axum::{Form, response::Response};
use camino::Utf8PathBuf;
use depute::journal::{Undo, Undone};
use maud::{Markup, html};

use super::{
    diffs,
    order::{Order, as_seen, confirmed, outcome},
    record, run,
    undo::undone,
};
use crate::{
    fault::Fault,
    language::Language,
    layout::{self, Section},
    markup::{message, notice},
    place::Place,
};

fn by_commands(words: Language, paths: &[Utf8PathBuf]) -> Markup {
    html! { @if !paths.is_empty() { (notice("warn listing", html! { @for path in paths { (words.say("undo.by_command", &[path])) br; } })) } }
}

/// What an undo says of folders and of git's history. `keys` are the words for one that is reverted, and brought back.
fn beyond_files(
    words: Language,
    [folder, recovered]: [&'static str; 2],
    undone: &Undone,
) -> Markup {
    html! {
        (outcome(words, [folder, folder], &[], &undone.folders))
        @for what in &undone.recovered { (notice("good", html! { (words.word(recovered)) " " (message(what)) })) }
        @for path in &undone.uncovered { (notice("warn", words.say("undo.uncovered", &[path]))) }
        @for sentence in &undone.history { (notice("warn", message(sentence))) }
    }
}

pub(crate) async fn preview(place: Place) -> Response {
    place.serve(|place| {
        let (words, record, mut with_commands) = (place.words, record::read(place, place.item())?, Undo::default());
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
                @let all = if plain.had_commands { record.foresee_undo(with_commands)? } else { Undone::default() };
                @if !plain.by_commands.is_empty() || !all.folders.is_empty() || !all.history.is_empty() {
                    h2 { (words.word("undo.commands")) }
                    p { (words.word("undo.commands_hint")) }
                    (outcome(words, keys, &all.left, &all.reverted))
                    (beyond_files(words, ["undo.would_revert", "undo.would_recover"], &all))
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
            how.all = order.all;
            let undone = place
                .project()
                .journal()
                .undo_with(record.root.own.id.as_str(), how)?;
            let is_idle = undone.reverted.is_empty()
                && undone.left.is_empty()
                && undone.folders.is_empty()
                && undone.recovered.is_empty();
            let said = html! {
                @if is_idle { (notice("good", place.words.word("undo.nothing"))) }
                (beyond_files(place.words, ["undo.reverted", "undo.recovered"], &undone))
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
            (outcome(place.words, ["undo.not_restored", "undo.restored"], &[], &redone.folders))
            @if redone.left.is_empty() && redone.restored.is_empty() && redone.folders.is_empty() { (notice("good", place.words.word("undo.nothing_to_redo"))) }
        };
        run::page(&place.at("/run"), &said)
    }).await
}

pub(crate) async fn apply(place: Place, Form(order): Form<Order>) -> Response {
    place.serve(move |place| {
        let (words, runner, seen) = (place.words, place.runner()?, as_seen(place, &order)?);
        let agent = record::agent(&seen, place.item()).ok_or_else(|| Fault::missing(words.word("fault.no_page")))?;
        let (record, recorder) = record::reopen(place, seen.root.own.id.as_str())?;
        if order.branch {
            let names = runner.import_commits(&record.root, &*recorder, Some(&agent.own.id), &diffs::branch_for(&agent.own.id))?;
            drop(recorder);
            let said = html! { @for name in &names { (notice("good", words.say("kept.imported", &[name]))) } };
            return run::page(&place.at("/run"), &said);
        }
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
