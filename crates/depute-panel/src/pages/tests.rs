//! An agent's test cases.

use axum::{
    Form,
    response::{Redirect, Response},
};
use depute::{
    cases::{self, CaseError, CaseResult, CaseStatus, Mode, Options, Suite},
    text::one_line,
};
use maud::{Markup, html};
use serde::Deserialize;

use super::{record, run};
use crate::{
    fault::Fault,
    layout::{self, Section},
    markup::{self, badge, message, notice, shown},
    place::Place,
    suites::Subject,
};

#[derive(Deserialize)]
pub(crate) struct Order {
    choice: Choice,
    #[serde(default)]
    confirmed: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Choice {
    Replay,
    Record,
    Cancel,
}

#[derive(Deserialize)]
pub(crate) struct Named {
    name: String,
}

fn subject(place: &Place) -> Subject {
    (place.project().root().into(), place.item().into())
}

/// `None` where the project has no case at all.
fn suite(place: &Place) -> Result<Option<Suite>, CaseError> {
    match Suite::load(place.project().clone(), &[]) {
        Err(CaseError::Request(_)) => Ok(None),
        loaded => Ok(Some(loaded?.of_agent(place.item()))),
    }
}

pub(crate) async fn show(place: Place) -> Response {
    place.serve(|place| {
        let (words, here, title) = (place.words, place.here(), place.words.text("tests.title", &[&place.item()]));
        let (suite, latest) = (suite(place), place.state.suites.latest(&subject(place)));
        let tasks = Vec::from_iter(suite.iter().flatten().flat_map(Suite::tasks));
        let content = html! {
            header #head data-live {
                div { h1 { (title) } p.hint { (words.say("tests.intro", &[])) } }
                @if latest.cancel.is_some() {
                    form #cancel method="post" action=(here) { button.danger name="choice" value="cancel" { (words.word("cancel")) } }
                } @else if !tasks.is_empty() {
                    (markup::twice(&here, &[("choice", "record")], words.word("tests.record"), words.word("tests.record")))
                    form #replay method="post" action=(here) { button.primary name="choice" value="replay" aria-label=(words.word("tests.run_label")) { (words.word("task.run")) } }
                }
            }
            #notice {}
            #cases data-live {
                @for fault in suite.as_ref().err().map(ToString::to_string).iter().chain(&latest.fault) { (notice("bad", message(fault))) }
                @if tasks.is_empty() && suite.is_ok() { p.empty { (words.say("tests.none", &[])) } }
                @for (name, task) in &tasks {
                    .run {
                        span { b { (shown(name)) } " " (shown(one_line(task, 160))) }
                        @match latest.results.iter().find(|it| it.name == *name) {
                            Some(case) => (result(place, case)),
                            None => @if latest.cancel.is_some() { (markup::status(words, depute::Status::Running)) },
                        }
                    }
                }
            }
        };
        Ok(layout::page(place, Section::Agents, &title, &content))
    }).await
}

fn result(place: &Place, case: &CaseResult) -> Markup {
    html! {
        (badge(if case.status == CaseStatus::Passed { "good" } else { "bad" }, place.words.name("case", case.status)))
        @for check in case.failures() { pre.failure { b { (shown(&check.check)) } "\n" (shown(check.detail.trim())) } }
        @if let Some(run) = &case.run { a href=(place.link("/run", Some(run.as_str()))) { (place.words.word("run.transcript")) } }
    }
}

pub(crate) async fn run(place: Place, Form(order): Form<Order>) -> Response {
    place
        .serve(move |place| {
            let (back, mut options) = (Redirect::to(&place.here()), Options::default());
            options.read_only = place.project().host().options().read_only;
            options.mode = match order.choice {
                Choice::Replay => Mode::Replay,
                Choice::Record if order.confirmed => Mode::Record,
                Choice::Record => return Err(Fault::refused(place.words.word("fault.form"))),
                Choice::Cancel => {
                    place
                        .state
                        .suites
                        .latest(&subject(place))
                        .cancel
                        .inspect(|it| it.cancel());
                    return Ok(back);
                }
            };
            place.ensure_current_settings()?;
            suite(place)?.into_iter().for_each(|suite| {
                place
                    .state
                    .suites
                    .start(subject(place), suite, options.clone())
            });
            Ok(back)
        })
        .await
}

pub(crate) async fn save(place: Place, Form(Named { name }): Form<Named>) -> Response {
    place.serve(move |place| {
        let record = record::read_own(place)?;
        let path = cases::from_run(place.project(), place.item(), name.trim())?;
        let agent = Some(record.agent().name.as_str());
        let said = html! { (place.words.say("tests.saved", &[&path])) " " a href=(place.link("/tests", agent)) { (place.words.word("agents.tests")) } };
        run::page(&place.at("/run"), &notice("good", said))
    }).await
}
