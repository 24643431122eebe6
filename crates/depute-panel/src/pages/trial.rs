//! A run that the panel started: its progress, its questions, and a follow-up.

use std::time::{Instant, UNIX_EPOCH};

use axum::{
    Form,
    response::{IntoResponse, Redirect, Response},
};
use depute::{Status, journal::Record, text::of_json, types::Answer};
use maud::{Markup, html};
use serde::Deserialize;

use super::{diffs, record, task, transcript, undo};
use crate::{
    language::Language,
    layout::{self, Section},
    markdown,
    markup::{self, badge},
    place::Place,
    trials::{Open, Task, Trial},
};

#[derive(Deserialize)]
pub(crate) struct Reply {
    choice: Choice,
    #[serde(default)]
    question: usize,
    #[serde(default)]
    message: String,
    /// A page sends it, and a program that answers needs no time to read.
    #[serde(default)]
    by_hand: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Choice {
    Once,
    Always,
    Save,
    No,
    Cancel,
}

pub(crate) async fn show(place: Place) -> Response {
    place
        .serve(|place| {
            let (words, id, mut trials) = (place.words, place.item(), place.state.trials.all());
            let Some(trial) = trials.get_mut(id).filter(|trial| trial.project == place.project().root())
            else {
                return Ok(Redirect::to(&place.link("/run", Some(id))).into_response());
            };
            trial.question.iter_mut().for_each(|open| _ = open.shown.get_or_insert_with(Instant::now));
            let (agent, progress) = (trial.agent.clone(), progress(place, trial));
            let ended = trial.ended.zip(trial.report.as_ref().map(|it| (it.status, it.usage.tokens())));
            drop(trials);
            let record = ended.and_then(|_| record::read(place, id).ok());
            let went_on = |(Record { root, .. }, (at, outcome)): (&Record, _)| {
                root.span.1 > at && (root.own.status, root.own.usage.tokens()) != outcome
            };
            // In another process, so only the record is true.
            if record.as_ref().zip(ended).is_some_and(went_on) {
                return Ok(Redirect::to(&place.link("/run", Some(id))).into_response());
            }
            let content = html! {
                (progress)
                #outcome data-live { @if let Some(record) = &record {
                    (undo::undone(place, record))
                    (diffs::kept(place, record, &record.root)?)
                    (diffs::diffs(place, record, &record.root)?)
                    form #follow .fields method="post" action=(place.link("/follow", Some(id))) {
                        label { (words.word("trial.follow")) textarea name="task" rows="3" required {} }
                        div { button.primary { (words.word("trial.send")) } }
                    }
                } }
            };
            Ok(layout::page(place, Section::Runs, &agent, &content).into_response())
        })
        .await
}

pub(super) fn state(words: Language, trial: &Trial) -> Markup {
    match (&trial.report, &trial.question) {
        (Some(report), _) => markup::status(words, report.status),
        (None, Some(_)) => badge("warn", words.word("trial.awaiting")),
        (None, None) => markup::status(words, Status::Running),
    }
}

fn progress(place: &Place, trial: &Trial) -> Markup {
    let (words, id, here) = (
        place.words,
        place.item(),
        place.link("/trial", Some(place.item())),
    );
    html! {
        header #state .sticky data-live {
            div {
                h1 { (trial.agent) " " (state(words, trial)) }
                @if let Some(report) = &trial.report { p.hint { (record::bill(words, report)) } }
                @if let Some((cause, since, seconds)) = &trial.wait {
                    p.hint {
                        @if trial.question.is_none() { (cause) " · " }
                        span data-since=(since.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis()) {}
                        @if let Some(seconds) = seconds { (words.text("trial.wait_of", &[&seconds.ceil()])) }
                    }
                }
            }
            @if trial.report.is_none() {
                form #cancel method="post" action=(here) { button.danger name="choice" value="cancel" { (words.word("cancel")) } }
            } @else {
                a.button href=(place.link("/run", Some(id))) { (words.word("trial.record")) }
                (task::again(place, &trial.agent, id))
            }
        }
        #notice {}
        #question data-live aria-live="assertive" { @if let Some(open) = &trial.question { (ask(words, &here, open)) } }
        #log data-live {
            (transcript::log(words, &trial.log))
            @match &trial.report {
                Some(report) => (record::ending(words, report)),
                None => (markdown::render(&trial.text)),
            }
        }
    }
}

fn ask(
    words: Language,
    action: &str,
    Open {
        number, question, ..
    }: &Open,
) -> Markup {
    html! {
        form.question id={ "question-" (number) } method="post" action=(action) data-fixed {
            h2 { (words.say("question.wants", &[&question.agent, &question.tool])) }
            p.hint { (words.word("question.because")) " " (markup::message(&question.reason)) }
            @if let Some(diff) = &question.diff {
                h3 { code { (diff.lines().nth(1).unwrap_or_default().trim_start_matches("+++ b/")) } }
                (markup::diff(diff))
            } @else {
                @for (name, value) in question.arguments.as_object().into_iter().flatten() {
                    h3 { (name) } pre { (of_json(value)) }
                }
            }
            @for rule in &question.rules { p.hint { (words.say("question.rule", &[rule])) } }
            input type="hidden" name="question" value=(number);
            input type="hidden" name="by_hand" value="true";
            // "No" comes first, so that Enter in the message never approves.
            .row {
                input name="message" aria-label=(words.word("question.message")) placeholder=(words.word("question.why"));
                button name="choice" value="no" { (words.word("question.no")) }
                button name="choice" value="always" { (words.word("question.always")) }
                @if !question.rules.is_empty() { button name="choice" value="save" { (words.word("question.save")) } }
                button.primary name="choice" value="once" { (words.word("question.once")) }
            }
        }
    }
}

pub(crate) async fn answer(place: Place, Form(reply): Form<Reply>) -> Redirect {
    place.state.trials.update(place.item(), |trial| {
        let answer = match reply.choice {
            Choice::Once => Answer::Once,
            Choice::Always => Answer::ForThisRun,
            Choice::Save => Answer::SaveRules,
            Choice::No => Answer::No(reply.message),
            Choice::Cancel => return trial.cancel.cancel(),
        };
        let is_answered = |open: &mut Open| {
            open.number == reply.question && (!reply.by_hand || open.could_have_been_read())
        };
        trial
            .question
            .take_if(is_answered)
            .map(|open| open.reply.send(answer));
    });
    Redirect::to(&place.link("/trial", Some(place.item())))
}

pub(crate) async fn follow(place: Place, Form(Task { task, .. }): Form<Task>) -> Response {
    place
        .serve(move |place| {
            let (runner, prompt) = (place.runner()?, task.replace("\r\n", "\n"));
            let (record, recorder) = record::reopen(place, place.item())?;
            let first = Task {
                task: record.root.brief.task.clone(),
                ..Task::default()
            };
            let trial = Trial::new(&record.root.own.agent, record.project, first);
            let run = runner
                .resume(record.root, recorder, Some(&prompt))
                .map_err(|error| place.explain(&error))?;
            Ok(Redirect::to(&place.link(
                "/trial",
                Some(&place.state.trials.start(run, &prompt, trial)),
            )))
        })
        .await
}
