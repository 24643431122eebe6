//! Undoing, redoing and applying a run's changes.

use axum::{Form, response::Response};
use depute::{
    Operation,
    host::{Authors, Detail, RecordedRun},
    journal::{Undo, Undone},
};
use maud::{Markup, html};

use super::{
    change_form::{Action, ChangeForm, changed_paths, left_files},
    diffs, record,
    undo::undone_files,
};
use crate::{
    fault::Fault,
    jobs,
    language::Language,
    layout::{self, Section},
    markup::{Page, notice, notices_alone},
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
            (notice("good", html! { (words.word(tense.recovered)) " " (words.relay(what)) }))
        }
        @for path in &undone.unconfirmed { (notice("warn", words.say("undo.unconfirmed", &[path]))) }
        @for path in &undone.uncovered { (notice("warn", words.say("undo.uncovered", &[path]))) }
        @for sentence in &undone.history { (notice("warn", words.relay(sentence))) }
    }
}

pub(crate) async fn preview(place: Place) -> Response {
    place.serve(preview_page).await
}

fn preview_page(place: &Place) -> Result<Page, Fault> {
    let words = place.words;
    let run = record::read(place, place.item(), Detail::Outline)?;
    let id = &run.root().id;
    let mut plain = run.preview_undo(undo_options(false))?;
    let all = match plain.had_commands {
        true => run.preview_undo(undo_options(true))?,
        false => Undone::default(),
    };
    // A file that a command has changed is listed once, where the undo that reverts it is offered.
    plain
        .left
        .retain(|file| !plain.by_commands.contains(&file.path));
    let foreseen: Vec<_> = [&plain, &all].into_iter().flat_map(files_of).collect();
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
            (undone_files(place, &run, &foreseen))
            (previewed_files(words, &plain))
            @if plain.reverted.is_empty() && plain.left.is_empty() {
                p.empty { (words.word("undo.nothing")) }
            } @else {
                (Action::Undo.button(place, &run, id))
            }
            (preview_with_commands(place, &run, &plain, &all))
        }
    };
    Ok(layout::page(
        place,
        Section::Runs,
        words.word("undo.preview"),
        &content,
    ))
}

fn files_of(undone: &Undone) -> impl Iterator<Item = &camino::Utf8PathBuf> {
    undone
        .reverted
        .iter()
        .chain(undone.left.iter().map(|file| &file.path))
}

fn previewed_files(words: Language, undone: &Undone) -> Markup {
    html! {
        (left_files(words, "undo.would_leave", &undone.left))
        (changed_paths(words, WOULD_HAPPEN.reverted, &undone.reverted))
    }
}

/// What an undo of the commands' changes would do, if that is more than the `plain` one does.
fn preview_with_commands(place: &Place, run: &RecordedRun, plain: &Undone, all: &Undone) -> Markup {
    let words = place.words;
    let does_more =
        !plain.by_commands.is_empty() || !all.folders.is_empty() || !all.history.is_empty();
    html! {
        @if does_more {
            h2 { (words.word("undo.commands")) }
            p { (words.word("undo.commands_hint")) }
            (previewed_files(words, all))
            (beyond_files(words, &WOULD_HAPPEN, all))
            .row {
                (Action::UndoAll.button(place, run, &run.root().id))
                @if !all.unconfirmed.is_empty() { (Action::UndoBackground.button(place, run, &run.root().id)) }
            }
        }
    }
}

pub(crate) async fn undo(place: Place, Form(form): Form<ChangeForm>) -> Response {
    place
        .serve(move |place| {
            let run = jobs::open_idle(place, &form.run_as_seen(place)?.root().id)?;
            let undone = run.undo(Undo {
                confirmed: form.background,
                ..undo_options(form.all || form.background)
            })?;
            Ok(notices_alone(
                place.words,
                &undo_notices(place.words, &undone),
            ))
        })
        .await
}

/// What the run's own page doesn't say of an undo.
fn undo_notices(words: Language, undone: &Undone) -> Markup {
    let did_nothing = undone.reverted.is_empty()
        && undone.left.is_empty()
        && undone.folders.is_empty()
        && undone.recovered.is_empty();
    // The run's page has the state of each file that the undo has touched or left.
    let mut commands_only: Vec<_> = undone.by_commands.iter().collect();
    commands_only.retain(|path| !files_of(undone).any(|listed| listed == *path));
    let by_commands = html! {
        @for path in &commands_only { (words.say("undo.by_command", &[path])) br; }
    };
    html! {
        @if did_nothing { (notice("good", words.word("undo.nothing"))) }
        (beyond_files(words, &HAPPENED, undone))
        @if !commands_only.is_empty() { (notice("warn listing", by_commands)) }
    }
}

pub(crate) async fn redo(place: Place, Form(form): Form<ChangeForm>) -> Response {
    place
        .serve(move |place| {
            let words = place.words;
            let redone = jobs::open_idle(place, &form.run_as_seen(place)?.root().id)?.redo()?;
            let did_nothing =
                redone.left.is_empty() && redone.restored.is_empty() && redone.folders.is_empty();
            let notices = html! {
                (left_files(words, "undo.not_restored", &redone.left))
                (changed_paths(words, "undo.restored", &redone.restored))
                (changed_paths(words, "undo.restored", &redone.folders))
                @if did_nothing { (notice("good", words.word("undo.nothing_to_redo"))) }
            };
            Ok(notices_alone(words, &notices))
        })
        .await
}

/// Applies an agent's kept change, or brings its commits in. Applying may ask a question, so the run's page follows it.
pub(crate) async fn apply(place: Place, Form(form): Form<ChangeForm>) -> Response {
    place
        .serve(move |place| {
            let words = place.words;
            let id = form.run_as_seen(place)?.agent().id.clone();
            let authors = Authors::ThisAgent;
            if !form.branch {
                let markers = form.markers;
                jobs::continue_run(place, &id, Operation::Apply { authors, markers })?;
                return Ok(notices_alone(words, &html! {}));
            }
            place.ensure_current_settings()?;
            let imported = jobs::open_idle(place, &id)?.import_commits(authors, &diffs::branch_for(&id));
            let imported = imported.map_err(|error| place.explain_run(error))?;
            let notices = html! {
                @for name in &imported.names { (notice("good", words.say("kept.imported", &[name]))) }
            };
            Ok(notices_alone(words, &notices))
        })
        .await
}
