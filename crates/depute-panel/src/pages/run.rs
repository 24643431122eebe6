//! One recorded run, or one of its children.

use std::time::SystemTime;

use axum::response::Response;
use depute::{
    Report, Status,
    journal::Record,
    types::{
        Transcript,
        text::{dollars, one_line, quantity},
    },
};
use maud::{Markup, html};

use super::{changes, task, tests, transcript};
use crate::{
    fault::Fault,
    language::Language,
    layout::{self, Section},
    markdown,
    markup::{self, Page, badge, message, notice, shown},
    place::Place,
};

/// A row names so many of its files.
const NAMED_FILES: usize = 4;

/// The id of the run that has this agent.
pub(super) fn root_of(id: &str) -> &str {
    id.split('.').next().unwrap_or(id)
}

/// A page acts only on the project that it names.
pub(super) fn ensure_ours(place: &Place, record: &Record) -> Result<(), Fault> {
    let elsewhere = || Fault::missing(place.words.text("run.elsewhere", &[&record.project]));
    (record.project == place.project().root()).then_some(()).ok_or_else(elsewhere)
}

pub(super) fn read(place: &Place, id: &str) -> Result<Record, Fault> {
    Ok(place.project().journal().read(root_of(id))?)
}

pub(super) fn agent<'a>(record: &'a Record, id: &str) -> Option<&'a Transcript> {
    let number = id.split_once('.').map(|(_, number)| number.parse().ok());
    number.map_or(Some(&record.root), |number| {
        record.root.children.iter().find(|child| child.own.id.lineage().map(|(_, own)| own) == number)
    })
}

pub(super) fn label(report: &Report) -> String {
    shown(
        report
            .id
            .lineage()
            .map_or_else(|| report.agent.clone(), |(_, number)| format!("{} #{number}", report.agent)),
    )
}

pub(super) fn cost(words: Language, report: &Report) -> String {
    words.text("run.cost", &[&quantity(report.usage.tokens()), &dollars(report.usage.cost_usd)])
}

/// The same, with the cache's part and the model.
pub(super) fn bill(words: Language, report: &Report) -> String {
    let cached = report.usage.cached_percent().map(|percent| words.text("run.cached", &[&percent]));
    Vec::from_iter([cost(words, report)].into_iter().chain(cached).chain([report.model.to_string()]))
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

pub(crate) async fn show(place: Place) -> Response {
    place.serve(|place| page(place, &html! {})).await
}

pub(super) fn page(place: &Place, said: &Markup) -> Result<Page, Fault> {
    let (words, record) = (place.words, read(place, place.item())?);
    let agent = agent(&record, place.item()).ok_or_else(|| Fault::missing(words.word("fault.no_page")))?;
    let (report, id, is_root) = (agent.report(), agent.own.id.as_str(), agent.own.id == record.root.own.id);
    let end = agent.children.iter().map(|child| child.span.1).fold(agent.span.1, SystemTime::max);
    let is_one_agent = agent.brief.roster.is_none() && !agent.brief.is_batch;
    let content = html! {
        header #head data-live {
            div data-going[record.root.own.status == Status::Running] {
                h1 {
                    (label(&report)) " " (markup::status(words, report.status))
                    @if let Some(undone) = record.undone() { " " (changes::undone_badge(words, undone.left.is_empty())) }
                }
                p.hint { (id) " · " (words.ago(agent.span.0)) " · " (bill(words, &report)) }
            }
            @if !is_root { a.button href=(place.link("/run", Some(root_of(id)))) { (words.word("run.whole")) } }
            @if is_one_agent { (task::again(place, &report.agent, id)) }
            @if is_root { (changes::buttons(place, &record, &report)) }
        }
        #notice { (said) }
        #record data-live {
            (changes::undone(place, &record))
            @for warning in &report.warnings { (notice("warn", message(warning))) }
            p.task { (shown(one_line(&agent.brief.task, 400))) }
            (ending(words, &report))
            (changes::kept(place, &record, agent)?)
            @if !agent.children.is_empty() {
                h2 { (words.word("run.timeline")) }
                p.hint { (words.word("run.timeline_hint")) }
                #children { @for child in &agent.children { (row(place, child, (agent.span.0, end))) } }
            }
            (changes::diffs(place, &record, agent)?)
            details #transcript open[agent.children.is_empty() || place.shows_all] {
                summary { (words.word("run.transcript")) }
                (transcript::recorded(place, agent))
            }
            @if report.status == Status::Completed && !agent.brief.is_batch { (tests::save_form(place, id)) }
        }
    };
    Ok(layout::page(place, Section::Runs, id, &content))
}

fn row(place: &Place, child: &Transcript, (start, end): (SystemTime, SystemTime)) -> Markup {
    let since = |moment: SystemTime| moment.duration_since(start).unwrap_or_default().as_secs_f64();
    let (words, report, from, to, whole) =
        (place.words, &child.own, since(child.span.0), since(child.span.1), since(end).max(0.001));
    let kept = report.isolation.as_ref().filter(|it| it.is_waiting());
    let files = kept.map_or(&report.changed_files, |it| &it.files);
    html! {
        a.child id=(markup::id(&report.id)) href=(place.link("/run", Some(report.id.as_str()))) {
            span {
                b { (label(report)) } " " (markup::status(words, report.status))
                @if let Some(kept) = kept { " " (badge("warn", words.name("isolation", kept.state))) }
            }
            svg viewBox="0 0 100 1" preserveAspectRatio="none" aria-hidden="true" {
                rect x=(format!("{:.1}", (from / whole * 100.0).min(99.0))) width=(format!("{:.1}", ((to - from) / whole * 100.0).max(1.0))) height="1" {}
            }
            span.hint { (words.text("script.seconds", &[&format!("{:.1}", to - from)])) " · " (cost(words, report)) }
            span.about {
                (shown(one_line(&child.brief.task, 160)))
                @for path in files.iter().take(NAMED_FILES) { " " code { (shown(path)) } }
                @if files.len() > NAMED_FILES { " +" (files.len() - NAMED_FILES) }
            }
        }
    }
}
