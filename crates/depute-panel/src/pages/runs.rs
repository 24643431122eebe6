//! The list of recorded runs.

use axum::response::Response;
use depute::{Status, text::dollars};
use maud::html;

use super::{trial, undo};
use crate::{
    layout::{self, Section},
    markup::{self, badge, message, notice, shown},
    place::{Place, name_of},
};

const SHOWN: usize = 100;

pub(crate) async fn list(place: Place) -> Response {
    place.serve(|place| {
        let (words, journal) = (place.words, place.project().journal());
        let (ids, versions) = (journal.ids(), journal.versions());
        let live = |id: &str| place.state.trials.all().get(id).filter(|it| it.report.is_none()).map(|it| trial::state(words, it));
        let content = html! {
            header { div { h1 { (words.word("nav.runs")) } p.hint { (words.say("runs.intro", &[&name_of(place.project())])) } } }
            #runs data-live {
                @if ids.is_empty() { p.empty { (words.say("runs.none", &[])) } }
                @for id in ids.iter().take(SHOWN) {
                    @let live = live(id.as_str());
                    @match place.state.summaries.of(&journal, id, versions.get(id).copied()) {
                        Err(error) => (notice("bad", message(error))),
                        Ok(run) => a.run id=(markup::id(id)) href=(place.link(if live.is_some() { "/trial" } else { "/run" }, Some(id.as_str()))) data-going[run.status == Status::Running] {
                            span { b { (shown(&run.agent)) } " " (shown(&run.task)) }
                            span.hint { (words.ago(run.started)) " · " (dollars(run.cost)) }
                            @if run.has_kept { (badge("warn", words.word("runs.kept"))) }
                            @if let Some(undone) = &run.undone { (undo::undone_badge(words, undone, run.changed_files)) }
                            (live.unwrap_or_else(|| markup::status(words, run.status)))
                        },
                    }
                }
                @if ids.len() > SHOWN { p.hint { (words.say("runs.older", &[])) } }
            }
        };
        Ok(layout::page(place, Section::Runs, words.word("nav.runs"), &content))
    }).await
}
