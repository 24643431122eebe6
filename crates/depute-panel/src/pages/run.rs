//! One recorded run, or one of its children.

use std::time::SystemTime;

use axum::response::Response;
use depute::{
    RunView, Status,
    host::{AgentKind, AgentView, Detail, RecordedRun},
    text::one_line,
};
use maud::{Markup, html};

use super::{diffs, record, task, transcript, undo};
use crate::{
    fault::Fault,
    layout::{self, Section},
    markup::{self, Page, badge, message, notice, shown},
    place::Place,
};

/// A child's row names so many of its files.
const NAMED_FILES: usize = 4;

pub(crate) async fn show(place: Place) -> Response {
    place.serve(|place| page(place, &html! {})).await
}

/// The page of the run or child that `place` names, with these `notices` on what was just done.
pub(super) fn page(place: &Place, notices: &Markup) -> Result<Page, Fault> {
    let words = place.words;
    let run = record::read(place, place.item(), Detail::Transcripts)?;
    let agent = run.agent();
    let can_be_a_test = agent.status == Status::Completed && agent.kind.has_model();
    let content = html! {
        (header(place, &run))
        #notice { (notices) }
        #record data-live {
            (undo::undone_files(place, &run))
            @for warning in &agent.warnings { (notice("warn", message(warning))) }
            p.task { (shown(one_line(&agent.task, 400))) }
            (record::ending(words, agent))
            (diffs::kept(place, &run)?)
            @if !agent.children.is_empty() { (timeline(place, run.view(), agent)) }
            (diffs::changed(place, &run)?)
            details #transcript open[agent.children.is_empty() || place.shows_all] {
                summary { (words.word("run.transcript")) }
                (transcript::full(place, agent))
            }
            @if can_be_a_test { (test_form(place, agent.id.as_str())) }
        }
    };
    Ok(layout::page(
        place,
        Section::Runs,
        agent.id.as_str(),
        &content,
    ))
}

fn header(place: &Place, run: &RecordedRun) -> Markup {
    let words = place.words;
    let agent = run.agent();
    let is_root = agent.parent.is_none();
    let undone = run.undone().filter(|_| is_root);
    html! {
        header #head data-live {
            div data-version=(run.version()) data-going[run.root().status == Status::Running] {
                h1 {
                    (record::label(agent)) " " (markup::status(words, agent.status))
                    @if let Some(undone) = undone { " " (undo::undone_badge(words, &undone, agent.changed_files.len())) }
                }
                p.hint { (agent.id) " · " (words.ago(agent.started)) " · " (record::bill(words, agent)) }
            }
            @if !is_root {
                a.button href=(place.link("/run", Some(run.root().id.as_str()))) { (words.word("run.whole")) }
            }
            @if agent.kind == AgentKind::SubAgent { (task::again(place, &agent.name, agent.id.as_str())) }
            @if is_root { (undo::buttons(place, run)) }
        }
    }
}

/// The time from a parent's start to the last thing that it or a child did.
struct TimeSpan {
    start: SystemTime,
    end: SystemTime,
}

impl TimeSpan {
    fn seconds_until(&self, moment: SystemTime) -> f64 {
        let time = moment.duration_since(self.start);
        time.unwrap_or_default().as_secs_f64()
    }

    fn percent_of_whole(&self, seconds: f64) -> f64 {
        seconds / self.seconds_until(self.end).max(0.001) * 100.0
    }
}

fn timeline(place: &Place, view: &RunView, parent: &AgentView) -> Markup {
    let ends = view.children(parent).map(|child| child.last_active);
    let span = TimeSpan {
        start: parent.started,
        end: ends.fold(parent.last_active, SystemTime::max),
    };
    html! {
        h2 { (place.words.word("run.timeline")) }
        p.hint { (place.words.word("run.timeline_hint")) }
        #children { @for child in view.children(parent) { (row(place, child, &span)) } }
    }
}

fn row(place: &Place, child: &AgentView, span: &TimeSpan) -> Markup {
    let words = place.words;
    let from = span.seconds_until(child.started);
    let seconds = span.seconds_until(child.last_active) - from;
    // Even the briefest bar, at the very end, can be seen.
    let left = span.percent_of_whole(from).min(99.0);
    let width = span.percent_of_whole(seconds).max(1.0);
    let kept = child
        .isolation
        .as_ref()
        .filter(|isolation| isolation.is_waiting());
    let files = kept.map_or(&child.changed_files, |kept| &kept.files);
    html! {
        a.child id=(markup::id(&child.id)) href=(place.link("/run", Some(child.id.as_str()))) {
            span {
                b { (record::label(child)) } " " (markup::status(words, child.status))
                @if let Some(kept) = kept { " " (badge("warn", words.name("isolation", kept.state))) }
            }
            svg viewBox="0 0 100 1" preserveAspectRatio="none" aria-hidden="true" {
                rect x=(format!("{left:.1}")) width=(format!("{width:.1}")) height="1" {}
            }
            span.hint {
                (words.text("script.seconds", &[&format!("{seconds:.1}")])) " · " (record::cost(words, child))
            }
            span.about {
                (shown(one_line(&child.task, 160)))
                @for path in files.iter().take(NAMED_FILES) { " " code { (shown(path)) } }
                @if files.len() > NAMED_FILES { " +" (files.len() - NAMED_FILES) }
            }
        }
    }
}

fn test_form(place: &Place, id: &str) -> Markup {
    let name = place.words.word("tests.name");
    html! {
        form #save-test .row method="post" action=(place.link("/case", Some(id))) {
            input name="name" required aria-label=(name) placeholder=(name);
            button { (place.words.word("tests.save")) }
        }
    }
}
