//! A run that the panel started: its progress, its questions, and a follow-up.

use std::time::UNIX_EPOCH;

use axum::{
    Form,
    response::{IntoResponse, Redirect, Response},
};
use depute::{
    Operation, RunView, Status,
    host::{AgentView, Choice, Detail, QuestionSubject, QuestionView, RecordedRun, Wait},
    text::of_json,
};
use maud::{Markup, html};
use serde::Deserialize;

use super::{diffs, record, task, transcript, undo};
use crate::{
    fault::Fault,
    language::Language,
    layout::{self, Section},
    markdown,
    markup::{self, badge},
    place::Place,
    trials::{Task, Trial},
};

/// The form of a question, or of the Cancel button.
#[derive(Deserialize)]
pub(crate) struct Reply {
    choice: Button,
    /// The number of the question that was on the page.
    question: Option<usize>,
    #[serde(default)]
    message: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Button {
    Once,
    Always,
    Run,
    Project,
    Save,
    No,
    Cancel,
}

pub(crate) async fn show(place: Place) -> Response {
    place.serve(page).await
}

fn page(place: &Place) -> Result<Response, Fault> {
    let id = place.item();
    let to_record = || Redirect::to(&place.link("/run", Some(id))).into_response();
    let trial = place.state.trials.get(id);
    let Some(trial) = trial.filter(|trial| trial.project == place.project().root()) else {
        return Ok(to_record());
    };
    let live = trial.run.view().read().clone();
    // A run's first moments are not in its record yet.
    let recorded = trial.run.read(Detail::Transcripts).ok();
    let ended_run = recorded.as_ref().filter(|_| trial.ended.is_some());
    if ended_run.is_some_and(|run| was_resumed_elsewhere(&trial, &live, run)) {
        return Ok(to_record());
    }
    let question = place.state.trials.question_to_show(id);
    let content = html! {
        (header(place, &trial, &live))
        #notice {}
        #question data-live aria-live="assertive" {
            @if let Some(question) = &question { (question_form(place, question)) }
        }
        #log data-live { (log(place.words, &trial, &live, recorded.as_ref())) }
        #outcome data-live {
            @if let Some(run) = ended_run { (outcome(place, run)?) }
        }
    };
    Ok(layout::page(place, Section::Runs, &trial.agent, &content).into_response())
}

/// Whether another process has taken the run further, so that only its record is true.
fn was_resumed_elsewhere(trial: &Trial, live: &RunView, recorded: &RecordedRun) -> bool {
    let outcome = |agent: &AgentView| (agent.status, agent.usage.tokens());
    let theirs = recorded.root();
    trial.ended.is_some_and(|ended| theirs.last_active > ended)
        && live.root().map(outcome) != Some(outcome(theirs))
}

pub(super) fn status_badge(words: Language, trial: &Trial) -> Markup {
    if trial.has_question() {
        return badge("warn", words.word("trial.awaiting"));
    }
    let ended_as = trial.run.view().read().root().map(|root| root.status);
    let ended_as = ended_as.filter(|_| trial.ended.is_some());
    markup::status(words, ended_as.unwrap_or(Status::Running))
}

fn header(place: &Place, trial: &Trial, live: &RunView) -> Markup {
    let words = place.words;
    let id = place.item();
    let ended_agent = live.root().filter(|_| trial.ended.is_some());
    let turn = live.turn.as_ref();
    let wait = turn.and_then(|turn| turn.progress(&turn.agent)?.wait.as_ref());
    html! {
        header #state .sticky data-live {
            div {
                h1 { (trial.agent) " " (status_badge(words, trial)) }
                @if let Some(agent) = ended_agent { p.hint { (record::bill(words, agent)) } }
                @if let Some(wait) = wait {
                    p.hint {
                        // An open question says itself what is waited for.
                        @if live.question.is_none() { (wait.cause) " · " }
                        (waited_time(words, wait))
                    }
                }
            }
            @if trial.ended.is_some() {
                a.button href=(place.link("/run", Some(id))) { (words.word("trial.record")) }
                (task::again(place, &trial.agent, id))
            } @else {
                form #cancel method="post" action=(place.link("/trial", Some(id))) {
                    button.danger name="choice" value="cancel" { (words.word("cancel")) }
                }
            }
        }
    }
}

/// The script counts the seconds up from `data-since`.
fn waited_time(words: Language, wait: &Wait) -> Markup {
    let since = wait.since.duration_since(UNIX_EPOCH).unwrap_or_default();
    html! {
        span data-since=(since.as_millis()) {}
        @if let Some(seconds) = wait.seconds { (words.text("trial.wait_of", &[&seconds.ceil()])) }
    }
}

/// What has been said so far, and then the reply that is arriving or how the turn ended.
fn log(words: Language, trial: &Trial, live: &RunView, recorded: Option<&RecordedRun>) -> Markup {
    let Some(agent) = recorded.map(RecordedRun::agent).or(live.root()) else {
        return html! {};
    };
    // If the record could not be written, only the live view knows why the run ended.
    let ending = live
        .root()
        .filter(|root| root.error.is_some())
        .unwrap_or(agent);
    html! {
        (transcript::brief(words, agent))
        @if trial.ended.is_some() {
            (record::ending(words, ending))
        } @else if let Some(turn) = &live.turn {
            (markdown::render(&turn.reply))
        }
    }
}

/// What the run changed, and the form for a follow-up.
fn outcome(place: &Place, run: &RecordedRun) -> Result<Markup, Fault> {
    let words = place.words;
    Ok(html! {
        (undo::undone_files(place, run))
        (diffs::kept(place, run)?)
        (diffs::changed(place, run)?)
        form #follow .fields method="post" action=(place.link("/follow", Some(place.item()))) {
            label { (words.word("trial.follow")) textarea name="task" rows="3" required {} }
            div { button.primary { (words.word("trial.send")) } }
        }
    })
}

fn question_form(place: &Place, question: &QuestionView) -> Markup {
    let words = place.words;
    let action = place.link("/trial", Some(place.item()));
    // "No" comes first, so that Enter in the message never approves.
    let in_order = [
        Choice::No,
        Choice::ForThisRun,
        Choice::RulesForThisRun,
        Choice::RulesForThisProject,
        Choice::SaveRules,
        Choice::Once,
    ];
    let offered = in_order
        .into_iter()
        .filter(|choice| question.choices.contains(choice));
    html! {
        form.question id={ "question-" (question.number) } method="post" action=(action) data-fixed {
            h2 { (words.say("question.wants", &[&question.agent_name, &question.tool])) }
            p.hint { (words.word("question.because")) " " (markup::message(&question.reason)) }
            @match &question.subject {
                QuestionSubject::Change { path, diff } => {
                    h3 { code { (path) } }
                    (markup::diff(diff))
                }
                QuestionSubject::Call(arguments) => {
                    @for (name, value) in arguments { h3 { (name) } pre { (of_json(value)) } }
                }
            }
            @for rule in &question.rules { p.hint { (words.say("question.rule", &[rule])) } }
            input type="hidden" name="question" value=(question.number);
            .row {
                input name="message" aria-label=(words.word("question.message")) placeholder=(words.word("question.why"));
                @for choice in offered { (button(words, choice)) }
            }
        }
    }
}

fn button(words: Language, choice: Choice) -> Markup {
    html! {
        @match choice {
            Choice::No => button name="choice" value="no" { (words.word("question.no")) },
            Choice::ForThisRun => button name="choice" value="always" { (words.word("question.always")) },
            Choice::RulesForThisRun => button name="choice" value="run" { (words.word("question.run")) },
            Choice::RulesForThisProject => button name="choice" value="project" { (words.word("question.project")) },
            Choice::SaveRules => button name="choice" value="save" { (words.word("question.save")) },
            Choice::Once => button.primary name="choice" value="once" { (words.word("question.once")) },
        }
    }
}

pub(crate) async fn answer(place: Place, Form(reply): Form<Reply>) -> Redirect {
    let id = place.item();
    let trials = &place.state.trials;
    let back = Redirect::to(&place.link("/trial", Some(id)));
    let choice = match reply.choice {
        Button::Once => Choice::Once,
        Button::Always => Choice::ForThisRun,
        Button::Run => Choice::RulesForThisRun,
        Button::Project => Choice::RulesForThisProject,
        Button::Save => Choice::SaveRules,
        Button::No => Choice::No,
        Button::Cancel => {
            if let Some(trial) = trials.all().get(id) {
                trial.run.cancel();
            }
            return back;
        }
    };
    if let Some(number) = reply.question {
        trials.answer(id, number, choice.answer(&reply.message));
    }
    back
}

pub(crate) async fn follow(place: Place, Form(form): Form<Task>) -> Response {
    let prompt = form.task.replace("\r\n", "\n");
    place.serve(move |place| follow_up(place, prompt)).await
}

fn follow_up(place: &Place, prompt: String) -> Result<Redirect, Fault> {
    place.ensure_current_settings()?;
    let trial = trial_to_follow(place)?;
    let turn = trial.run.start(Operation::Prompt(prompt));
    let turn = turn.map_err(|error| record::explain(place, error))?;
    let id = place.state.trials.start(trial, turn);
    Ok(Redirect::to(&place.link("/trial", Some(&id))))
}

/// The page's trial under the settings as they are now, or a new trial of a run that is only in its record.
fn trial_to_follow(place: &Place) -> Result<Trial, Fault> {
    if let Some(mut trial) = place.state.trials.get(place.item())
        && trial.project == place.project().root()
    {
        trial.run = trial.run.with_project(place.project().clone());
        return Ok(trial);
    }
    let run = record::read_own(place)?;
    let root = run.root();
    let task = Task {
        task: root.task.clone(),
        ..Task::default()
    };
    Ok(Trial::new(&root.name, task, record::open(place, &root.id)))
}
