//! The list of recorded runs.

use axum::response::Response;
use depute::{Status, text::dollars, types::RunId};
use maud::{Markup, html};

use super::undo;
use crate::{
    layout::{self, Section},
    markup::{self, Page, badge, notice, shown},
    place::{Place, name_of},
    summary::Summary,
};

const MAX_RUNS: usize = 100;

pub(crate) async fn list(place: Place) -> Response {
    place.serve(|place| Ok(page(place))).await
}

fn page(place: &Place) -> Page {
    let words = place.words;
    let project = place.project();
    let journal = project.journal();
    let ids = journal.ids();
    let versions = journal.versions();
    let content = html! {
        header {
            div {
                h1 { (words.word("nav.runs")) }
                p.hint { (words.say("runs.intro", &[&name_of(project)])) }
            }
        }
        #runs data-live {
            @if ids.is_empty() { p.empty { (words.say("runs.none", &[])) } }
            @for id in ids.iter().take(MAX_RUNS) {
                @match place.state.summaries.of(project, id, versions.get(id).copied()) {
                    Ok(run) => (row(place, id, &run)),
                    Err(error) => (notice("bad", words.relay(error))),
                }
            }
            @if ids.len() > MAX_RUNS { p.hint { (words.say("runs.older", &[])) } }
        }
    };
    layout::page(place, Section::Runs, words.word("nav.runs"), &content)
}

fn row(place: &Place, id: &RunId, run: &Summary) -> Markup {
    let words = place.words;
    let active = place.active(id);
    let has_job = active.as_ref().is_some_and(|active| active.job.is_some());
    let has_question = active.is_some_and(|active| active.question().is_some());
    let status = if has_job { Status::Running } else { run.status };
    html! {
        a.run id=(markup::id(id)) href=(place.link("/run", Some(id.as_str()))) data-going[status == Status::Running] {
            span { b { (shown(&run.agent)) } " " (shown(&run.task)) }
            span.hint { (words.ago(run.started)) " · " (dollars(run.cost)) }
            @if run.has_kept { (badge("warn", words.word("runs.kept"))) }
            @if let Some(undone) = &run.undone { (undo::undone_badge(words, undone, run.changed_files)) }
            @if has_question { (badge("warn", words.word("run.awaiting"))) } @else { (markup::status(words, status)) }
        }
    }
}
