//! The page that lists an agent's test cases, and runs them.

use std::collections::BTreeMap;

use axum::{
    Form,
    response::{Redirect, Response},
};
use depute::{
    Status,
    cases::{self, CaseError, CaseResult, CaseStatus, Fingerprint, Mode, Options, Suite},
    text::one_line,
};
use maud::{Markup, html};
use serde::Deserialize;

use super::record;
use crate::{
    fault::Fault,
    layout::{self, Section},
    markup::{self, Page, badge, notice, notices_alone, shown},
    place::Place,
    suites::{SuiteKey, SuiteRun},
};

const MAX_TASK_CHARS: usize = 160;

/// The form of the page's buttons.
#[derive(Deserialize)]
pub(crate) struct RunForm {
    choice: Choice,
    /// Recording calls a model and costs money, so it takes a second click.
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

/// The form that saves a run as a test case.
#[derive(Deserialize)]
pub(crate) struct NewCaseForm {
    name: String,
}

pub(crate) async fn show(place: Place) -> Response {
    place.serve(|place| Ok(page(place))).await
}

/// Starts or stops a run of the agent's cases.
pub(crate) async fn run(place: Place, Form(form): Form<RunForm>) -> Response {
    place
        .serve(move |place| {
            match form.choice {
                Choice::Replay => start(place, Mode::Replay)?,
                Choice::Record if form.confirmed => start(place, Mode::Record)?,
                Choice::Record => return Err(Fault::refused(place.words.word("fault.form"))),
                Choice::Cancel => latest_run(place).cancel(),
            }
            Ok(Redirect::to(&place.here()))
        })
        .await
}

/// Saves the run that the request names as a test case, and shows that run again.
pub(crate) async fn save(place: Place, Form(form): Form<NewCaseForm>) -> Response {
    place
        .serve(move |place| save_case(place, form.name.trim()))
        .await
}

fn save_case(place: &Place, name: &str) -> Result<Page, Fault> {
    let record = record::read_own(place)?;
    let path = cases::from_run(place.project(), place.item(), name)?;
    let agent = Some(record.agent().name.as_str());
    let saved = html! {
        (place.words.say("tests.saved", &[&path])) " "
        a href=(place.link("/tests", agent)) { (place.words.word("agents.tests")) }
    };
    Ok(notices_alone(place.words, &notice("good", saved)))
}

fn start(place: &Place, mode: Mode) -> Result<(), Fault> {
    place.ensure_current_settings()?;
    let Some(suite) = load_suite(place)? else {
        return Ok(());
    };
    let mut options = Options::default();
    options.mode = mode;
    options.read_only = place.project().host().options().read_only;
    place.state.suites.start(suite_key(place), suite, options);
    Ok(())
}

fn suite_key(place: &Place) -> SuiteKey {
    SuiteKey {
        project: place.project().root().into(),
        agent: place.item().into(),
    }
}

fn latest_run(place: &Place) -> SuiteRun {
    place.state.suites.latest(&suite_key(place))
}

/// The cases of the agent that the request names, or `None` if the project has no case at all.
fn load_suite(place: &Place) -> Result<Option<Suite>, CaseError> {
    match Suite::load(place.project().clone(), &[]) {
        Ok(suite) => Ok(Some(suite.of_agent(place.item()))),
        Err(CaseError::Request(_)) => Ok(None),
        Err(error) => Err(error),
    }
}

fn page(place: &Place) -> Page {
    let words = place.words;
    let title = match place.item() {
        cases::MAIN_AGENT => words.word("tests.of_main").into(),
        agent => words.text("tests.title", &[&agent]),
    };
    let suite = load_suite(place);
    let tasks: Vec<_> = match &suite {
        Ok(Some(suite)) => suite.tasks().collect(),
        Ok(None) | Err(_) => Vec::new(),
    };
    let latest = latest_run(place);
    let fingerprints = match &suite {
        Ok(Some(suite)) if !latest.results.is_empty() => suite.fingerprints(),
        _ => BTreeMap::new(),
    };
    let content = html! {
        header #head data-live {
            div { h1 { (title) } p.hint { (words.say("tests.intro", &[])) } }
            @if latest.is_running() {
                (cancel_button(place))
            } @else if !tasks.is_empty() {
                (start_buttons(place))
            }
        }
        #notice {}
        #cases data-live data-polled {
            @if let Err(error) = &suite { (notice("bad", words.relay(error))) }
            @if let Some(error) = &latest.error { (notice("bad", words.relay(error))) }
            @if tasks.is_empty() && suite.is_ok() { p.empty { (words.say("tests.none", &[])) } }
            @for (name, task) in &tasks { (case_row(place, &latest, name, task, fingerprints.get(*name))) }
        }
    };
    layout::page(place, Section::Agents, &title, &content)
}

fn cancel_button(place: &Place) -> Markup {
    html! {
        form #cancel method="post" action=(place.here()) {
            button.danger name="choice" value="cancel" { (place.words.word("cancel")) }
        }
    }
}

fn start_buttons(place: &Place) -> Markup {
    let words = place.words;
    let here = place.here();
    let record_label = words.word("tests.record");
    html! {
        (markup::confirm_button(words, &here, &[("choice", "record")], record_label, record_label))
        form #replay method="post" action=(here) {
            button.primary name="choice" value="replay" aria-label=(words.word("tests.run_label")) {
                (words.word("tests.run"))
            }
        }
    }
}

/// `now` is what the case's result would depend on if it ran now.
fn case_row(
    place: &Place,
    latest: &SuiteRun,
    name: &str,
    task: &str,
    now: Option<&Fingerprint>,
) -> Markup {
    let words = place.words;
    let result = latest.results.iter().find(|result| result.name == name);
    let changes = match (now, latest.fingerprints.get(name)) {
        (Some(now), Some(then)) if !latest.is_running() => now.changes_since(then),
        _ => Vec::new(),
    };
    html! {
        .run {
            span { b { (shown(name)) } " " (shown(one_line(task, MAX_TASK_CHARS))) }
            @match result {
                Some(_) if !changes.is_empty() => {
                    (badge("bad", words.name("case", CaseStatus::Stale)))
                    p.hint.failure { (words.say("tests.changed", &[&changes.join(", ")])) }
                }
                Some(result) => {
                    @if let Some(ended) = latest.ended { span.hint { (words.ago(ended)) } }
                    (case_result(place, result))
                }
                None if latest.is_running() => (markup::status(words, Status::Running)),
                None => {}
            }
        }
    }
}

fn case_result(place: &Place, result: &CaseResult) -> Markup {
    let words = place.words;
    let tone = if result.status == CaseStatus::Passed {
        "good"
    } else {
        "bad"
    };
    html! {
        (badge(tone, words.name("case", result.status)))
        @for failure in result.failures() {
            pre.failure { b { (shown(&failure.check)) } "\n" (shown(words.reword(failure.detail.trim()))) }
        }
        @if let Some(run) = &result.run {
            a href=(place.link("/run", Some(run.as_str()))) { (words.word("tests.failed_run")) }
        }
    }
}
