//! Finds a recorded agent, and says how it ended.

use std::sync::Arc;

use camino::Utf8Path;
use depute::{
    Report, Status,
    journal::{JournalError, Record},
    text::{dollars, quantity},
    types::{Recorder, RunId, Transcript},
};
use maud::{Markup, html};

use crate::{
    fault::Fault,
    language::Language,
    markdown,
    markup::{message, notice, shown},
    place::Place,
};

/// The id of the run that has this agent.
pub(super) fn root_of(id: &str) -> &str {
    RunId::split(id).0
}

/// A page acts only on the project that it names.
pub(super) fn ensure_ours(place: &Place, record: &Record) -> Result<(), Fault> {
    (record.project == place.project().root())
        .then_some(())
        .ok_or_else(|| elsewhere(place, &record.project))
}

/// Takes over a run of the page's project.
pub(super) fn reopen(place: &Place, id: &str) -> Result<(Record, Arc<dyn Recorder>), Fault> {
    place
        .project()
        .journal()
        .other_projects(depute::journal::OtherProjects::Refuse)
        .reopen(id)
        .map_err(|error| match error {
            JournalError::Elsewhere(project) => elsewhere(place, &project),
            other => other.into(),
        })
}

fn elsewhere(place: &Place, project: &Utf8Path) -> Fault {
    Fault::missing(place.words.text("run.elsewhere", &[&project]))
}

pub(super) fn read(place: &Place, id: &str) -> Result<Record, Fault> {
    Ok(place.project().journal().read(root_of(id))?)
}

pub(super) fn agent<'a>(record: &'a Record, id: &str) -> Option<&'a Transcript> {
    RunId::split(id)
        .1
        .map_or(Some(&record.root), |number| record.root.child(number).ok())
}

pub(super) fn label(report: &Report) -> String {
    shown(report.id.lineage().map_or_else(
        || report.agent.clone(),
        |(_, number)| format!("{} #{number}", report.agent),
    ))
}

pub(super) fn cost(words: Language, report: &Report) -> String {
    words.text(
        "run.cost",
        &[
            &quantity(report.usage.tokens()),
            &dollars(report.usage.cost_usd),
        ],
    )
}

/// The same, with the cache's part and the model.
pub(super) fn bill(words: Language, report: &Report) -> String {
    let cached = report
        .usage
        .cached_percent()
        .map(|percent| words.text("run.cached", &[&percent]));
    Vec::from_iter(
        [cost(words, report)]
            .into_iter()
            .chain(cached)
            .chain([report.model.to_string()]),
    )
    .join(" · ")
}

/// Its answer, or why it has none.
pub(super) fn ending(words: Language, report: &Report) -> Markup {
    html! {
        @if let Some(error) = &report.error { (notice("bad", message(error))) }
        @if report.status == Status::Completed && !report.answer.is_empty() {
            h2 { (words.word("run.answer")) }
            #answer { @match &report.output {
                Some(output) => pre { (shown(format!("{output:#}"))) },
                None => (markdown::render(&report.answer)),
            } }
        }
    }
}
