//! Undoing, redoing and applying a run's changes.

use axum::{Form, response::Response};
use depute::{
    Operation, RunHandle,
    host::{Authors, Detail, RecordedRun, RunError},
    journal::{Undo, Undone},
    types::RunId,
};
use maud::{Markup, html};

use super::{
    change_form::{Action, ChangeForm, changed_paths, left_files},
    diffs, record, run,
    undo::undone_files,
};
use crate::{
    fault::Fault,
    language::Language,
    layout::{self, Section},
    markup::{Page, message, notice},
    place::Place,
};

/// The keys of the messages about an undo, which either has happened or would.
struct Tense {
    reverted: &'static str,
    recovered: &'static str,
}

const HAPPENED: Tense = Tense {
    reverted: "undo.reverted",
    recovered: "undo.recovered",
};
const WOULD_HAPPEN: Tense = Tense {
    reverted: "undo.would_revert",
    recovered: "undo.would_recover",
};

fn undo_options(with_commands: bool) -> Undo {
    Undo {
        all: with_commands,
        ..Undo::default()
    }
}

/// What an undo says of folders and of git's history.
fn beyond_files(words: Language, tense: &Tense, undone: &Undone) -> Markup {
    html! {
        (changed_paths(words, tense.reverted, &undone.folders))
        @for what in &undone.recovered {
            (notice("good", html! { (words.word(tense.recovered)) " " (message(what)) }))
        }
        @for path in &undone.unconfirmed { (notice("warn", words.say("undo.unconfirmed", &[path]))) }
        @for path in &undone.uncovered { (notice("warn", words.say("undo.uncovered", &[path]))) }
        @for sentence in &undone.history { (notice("warn", message(sentence))) }
    }
}

pub(crate) async fn preview(place: Place) -> Response {
    place.serve(preview_page).await
}

fn preview_page(place: &Place) -> Result<Page, Fault> {
    let words = place.words;
    let run = record::read(place, place.item(), Detail::Outline)?;
    let id = &run.root().id;
    let plain = run.preview_undo(undo_options(false))?;
    let content = html! {
        header {
            div {
                h1 { (words.word("undo.preview")) }
                p.hint { (id) " · " (run.view().project) }
            }
            a.button href=(place.link("/run", Some(id.as_str()))) { (words.word("editor.back")) }
        }
        #notice {}
        #foreseen data-live {
            (undone_files(place, &run))
            (previewed_files(words, &plain))
            @if plain.reverted.is_empty() && plain.left.is_empty() {
                p.empty { (words.word("undo.nothing")) }
            } @else {
                (Action::Undo.button(place, &run, id))
            }
            (preview_with_commands(place, &run, &plain)?)
        }
    };
    Ok(layout::page(
        place,
        Section::Runs,
        words.word("undo.preview"),
        &content,
    ))
}

fn previewed_files(words: Language, undone: &Undone) -> Markup {
    html! {
        (left_files(words, "undo.would_leave", &undone.left))
        (changed_paths(words, WOULD_HAPPEN.reverted, &undone.reverted))
    }
}

/// What an undo of the commands' changes would do, if that is more than the `plain` one does.
fn preview_with_commands(
    place: &Place,
    run: &RecordedRun,
    plain: &Undone,
) -> Result<Markup, Fault> {
    let words = place.words;
    let all = if plain.had_commands {
        run.preview_undo(undo_options(true))?
    } else {
        Undone::default()
    };
    let does_more =
        !plain.by_commands.is_empty() || !all.folders.is_empty() || !all.history.is_empty();
    Ok(html! {
        @if does_more {
            h2 { (words.word("undo.commands")) }
            p { (words.word("undo.commands_hint")) }
            (previewed_files(words, &all))
            (beyond_files(words, &WOULD_HAPPEN, &all))
            (Action::UndoAll.button(place, run, &run.root().id))
        }
    })
}

pub(crate) async fn undo(place: Place, Form(form): Form<ChangeForm>) -> Response {
    place
        .serve(move |place| {
            let run = record::open(place, &form.run_as_seen(place)?.root().id);
            let undone = run.undo(undo_options(form.all))?;
            run::page(place, &undo_notices(place.words, &undone))
        })
        .await
}

/// What the run's own page doesn't say of an undo.
fn undo_notices(words: Language, undone: &Undone) -> Markup {
    let did_nothing = undone.reverted.is_empty()
        && undone.left.is_empty()
        && undone.folders.is_empty()
        && undone.recovered.is_empty();
    let by_commands = html! {
        @for path in &undone.by_commands { (words.say("undo.by_command", &[path])) br; }
    };
    html! {
        @if did_nothing { (notice("good", words.word("undo.nothing"))) }
        (beyond_files(words, &HAPPENED, undone))
        @if !undone.by_commands.is_empty() { (notice("warn listing", by_commands)) }
    }
}

pub(crate) async fn redo(place: Place, Form(form): Form<ChangeForm>) -> Response {
    place
        .serve(move |place| {
            let words = place.words;
            let redone = record::open(place, &form.run_as_seen(place)?.root().id).redo()?;
            let did_nothing =
                redone.left.is_empty() && redone.restored.is_empty() && redone.folders.is_empty();
            let notices = html! {
                (left_files(words, "undo.not_restored", &redone.left))
                (changed_paths(words, "undo.restored", &redone.restored))
                (changed_paths(words, "undo.restored", &redone.folders))
                @if did_nothing { (notice("good", words.word("undo.nothing_to_redo"))) }
            };
            run::page(&place.at("/run"), &notices)
        })
        .await
}

pub(crate) async fn apply(place: Place, Form(form): Form<ChangeForm>) -> Response {
    place
        .serve(move |place| {
            place.ensure_current_settings()?;
            let id = form.run_as_seen(place)?.agent().id.clone();
            let agent = record::open(place, &id);
            let notices = if form.branch {
                import_commits(place.words, &agent, &id)
            } else {
                apply_change(place.words, &agent, form.markers)
            };
            let notices = notices.map_err(|error| record::explain(place, error))?;
            run::page(&place.at("/run"), &notices)
        })
        .await
}

fn import_commits(words: Language, agent: &RunHandle, id: &RunId) -> Result<Markup, RunError> {
    let imported = agent.import_commits(Authors::ThisAgent, &diffs::branch_for(id))?;
    Ok(html! {
        @for name in &imported.names { (notice("good", words.say("kept.imported", &[name]))) }
    })
}

fn apply_change(words: Language, agent: &RunHandle, markers: bool) -> Result<Markup, RunError> {
    let turn = agent.start(Operation::Apply {
        authors: Authors::ThisAgent,
        markers,
    })?;
    let report = tokio::runtime::Handle::current().block_on(turn.finish());
    let conflicts = report
        .isolation
        .map(|isolation| isolation.conflicts)
        .unwrap_or_default();
    let (marked, clean): (Vec<_>, Vec<_>) = report
        .changed_files
        .into_iter()
        .partition(|path| conflicts.contains(path));
    Ok(html! {
        @if let Some(error) = &report.error {
            (notice("bad", html! { (words.word("kept.failed")) " " (message(error)) }))
        }
        @for path in &marked { (notice("warn", words.say("kept.marked", &[path]))) }
        (changed_paths(words, "kept.applied", &clean))
    })
}
