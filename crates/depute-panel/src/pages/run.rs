//! One recorded run, or one of its children.

use std::time::SystemTime;

use axum::response::Response;
use depute::{Status, text::one_line, types::Transcript};
use maud::{Markup, html};

use super::{
    diffs,
    record::{agent, bill, cost, ending, label, read, root_of},
    task, transcript, undo,
};
use crate::{
    fault::Fault,
    layout::{self, Section},
    markup::{self, Page, badge, message, notice, shown},
    place::Place,
};

/// A row names so many of its files.
const NAMED_FILES: usize = 4;

pub(crate) async fn show(place: Place) -> Response {
    place.serve(|place| page(place, &html! {})).await
}

pub(super) fn page(place: &Place, said: &Markup) -> Result<Page, Fault> {
    let (words, record) = (place.words, read(place, place.item())?);
    let agent =
        agent(&record, place.item()).ok_or_else(|| Fault::missing(words.word("fault.no_page")))?;
    let (report, id, is_root) = (
        agent.report(),
        agent.own.id.as_str(),
        agent.own.id == record.root.own.id,
    );
    let end = agent
        .children
        .iter()
        .map(|child| child.span.1)
        .fold(agent.span.1, SystemTime::max);
    let is_one_agent = !agent.brief.is_main() && !agent.brief.is_batch();
    let content = html! {
        header #head data-live {
            div data-version=(record.version()) data-going[record.root.own.status == Status::Running] {
                h1 {
                    (label(&report)) " " (markup::status(words, report.status))
                    @if let Some(undone) = record.undone().filter(|_| is_root) { " " (undo::undone_badge(words, &undone, report.changed_files.len())) }
                }
                p.hint { (id) " · " (words.ago(agent.span.0)) " · " (bill(words, &report)) }
            }
            @if !is_root { a.button href=(place.link("/run", Some(root_of(id)))) { (words.word("run.whole")) } }
            @if is_one_agent { (task::again(place, &report.agent, id)) }
            @if is_root { (undo::buttons(place, &record, &report)) }
        }
        #notice { (said) }
        #record data-live {
            (undo::undone(place, &record))
            @for warning in &report.warnings { (notice("warn", message(warning))) }
            p.task { (shown(one_line(&agent.brief.task, 400))) }
            (ending(words, &report))
            (diffs::kept(place, &record, agent)?)
            @if !agent.children.is_empty() {
                h2 { (words.word("run.timeline")) }
                p.hint { (words.word("run.timeline_hint")) }
                #children { @for child in &agent.children { (row(place, child, (agent.span.0, end))) } }
            }
            (diffs::diffs(place, &record, agent)?)
            details #transcript open[agent.children.is_empty() || place.shows_all] {
                summary { (words.word("run.transcript")) }
                (transcript::recorded(place, agent))
            }
            @if report.status == Status::Completed && !agent.brief.is_batch() { (test_form(place, id)) }
        }
    };
    Ok(layout::page(place, Section::Runs, id, &content))
}

fn row(place: &Place, child: &Transcript, (start, end): (SystemTime, SystemTime)) -> Markup {
    let since = |moment: SystemTime| {
        moment
            .duration_since(start)
            .unwrap_or_default()
            .as_secs_f64()
    };
    let (words, report, from, to, whole) = (
        place.words,
        &child.own,
        since(child.span.0),
        since(child.span.1),
        since(end).max(0.001),
    );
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

fn test_form(place: &Place, id: &str) -> Markup {
    html! {
        form #save-test .row method="post" action=(place.link("/case", Some(id))) {
            input name="name" required aria-label=(place.words.word("tests.name")) placeholder=(place.words.word("tests.name"));
            button { (place.words.word("tests.save")) }
        }
    }
}
