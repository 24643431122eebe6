//! Trying an agent.

use axum::{
    Form,
    http::StatusCode,
    response::{IntoResponse, Redirect, Response},
};
use depute::{
    Spawn, Status,
    types::{
        Answer, Question,
        text::{dollars, quantity},
    },
};
use maud::{Markup, html};
use serde::Deserialize;

use super::plan;
use crate::{
    fault::Fault,
    layout::{self, Section},
    markup::{self, Page, notice},
    state::Place,
};

#[derive(Default, Deserialize)]
pub(crate) struct Task {
    task: String,
    #[serde(default)]
    instructions_file: String,
}

#[derive(Deserialize)]
pub(crate) struct Reply {
    choice: Choice,
    #[serde(default)]
    question: usize,
    #[serde(default)]
    message: String,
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

pub(crate) async fn form(place: Place) -> Response {
    place.serve(|place| task_form(place, &Task::default(), &html! {})).await
}

fn task_form(place: &Place, task: &Task, message: &Markup) -> Result<Page, Fault> {
    let plan = place.session().plan(&Spawn::new(place.item(), ""))?;
    let content = html! {
        header { div { h1 { "Try " (plan.name) } p.hint { "It runs for real, on the files in " code { (place.project().root()) } "." } } }
        #notice { (message) }
        .split {
            form.fields method="post" action=(place.link("/try", Some(place.item()))) {
                label { "Task" textarea name="task" rows="6" required autofocus { "\n" (task.task) } }
                label { "Instructions file (optional)" input name="instructions_file" value=(task.instructions_file) placeholder="Relative to the project"; }
                div { button.primary aria-label="Run the task" { "Run" } }
            }
            section #plan data-live { h2 { "What it will run with" } (plan::in_full(&plan)) }
        }
    };
    Ok(layout::page(place, Section::Agents, &plan.name, &content))
}

pub(crate) async fn start(place: Place, Form(task): Form<Task>) -> Response {
    place
        .serve(move |place| {
            let (mut spawn, session) = (Spawn::new(place.item(), ""), place.session());
            spawn.instructions_file =
                Some(task.instructions_file.trim()).filter(|path| !path.is_empty()).map(Into::into);
            Ok(
                match session
                    .plan(&spawn)
                    .and_then(|plan| session.start(plan, &task.task.replace("\r\n", "\n")))
                {
                    Ok(run) => Redirect::to(
                        &place.link("/trial", Some(&place.state.trials.start(place.item(), run))),
                    )
                    .into_response(),
                    Err(error) => (
                        StatusCode::BAD_REQUEST,
                        task_form(place, &task, &notice("bad", &error.to_string()))?,
                    )
                        .into_response(),
                },
            )
        })
        .await
}

pub(crate) async fn show(place: Place) -> Response {
    let (trials, here) = (place.state.trials.all(), place.link("/trial", Some(place.item())));
    let Some(trial) = trials.get(place.item()) else {
        return Redirect::to(&place.link("/run", Some(place.item()))).into_response();
    };
    let answer = trial.report.as_ref().map_or(&trial.text, |report| &report.answer);
    let content = html! {
        header #state data-live {
            div {
                h1 { (trial.agent) " " (markup::status(trial.report.as_ref().map_or(Status::Running, |report| report.status))) }
                @if let Some(it) = &trial.report { p.hint { (quantity(it.usage.tokens())) " tokens · " (dollars(it.usage.cost_usd)) " · " (it.model) } }
            }
            @if trial.report.is_none() {
                form method="post" action=(here) { button.danger name="choice" value="cancel" { "Cancel" } }
            } @else {
                a.button href=(place.link("/run", Some(place.item()))) { "Full record" }
                a.button href=(place.link("/try", Some(&trial.agent))) { "Try again" }
            }
        }
        #question data-live aria-live="assertive" { @if let Some((number, question, _)) = &trial.question { (ask(&here, *number, question)) } }
        #log data-live {
            (markup::transcript(&trial.log))
            @if let Some(error) = trial.report.as_ref().and_then(|report| report.error.as_ref()) { (notice("bad", error)) }
            @for kept in trial.report.iter().flat_map(|report| report.notices()) { (notice("warn", &kept)) }
            @if !answer.is_empty() { h2 { "Answer" } pre #answer { (answer) } }
        }
    };
    layout::page(&place, Section::Runs, &trial.agent, &content).into_response()
}

fn ask(action: &str, number: usize, question: &Question) -> Markup {
    html! {
        form.question method="post" action=(action) {
            h2 { (question.agent) " wants to use " code { (question.tool) } }
            p.hint { "Asked because " (question.reason) "." }
            @if let Some(diff) = &question.diff {
                h3 { code { (diff.lines().nth(1).unwrap_or_default().trim_start_matches("+++ b/")) } }
                (markup::diff(diff))
            } @else {
                @for (name, value) in question.arguments.as_object().into_iter().flatten() {
                    h3 { (name) } pre { @if let Some(text) = value.as_str() { (text) } @else { (value) } }
                }
            }
            @for rule in &question.rules { p.hint { "Saving the rule would allow " code { (rule) } " in all your projects." } }
            input type="hidden" name="question" value=(number);
            // "No" comes first, so that Enter in the message never approves.
            .row {
                input name="message" aria-label="A message to go with No" placeholder="Why not? (optional)";
                button name="choice" value="no" { "No" }
                button name="choice" value="always" { "This call, for the whole run" }
                @if !question.rules.is_empty() { button name="choice" value="save" { "Save the rule" } }
                button.primary name="choice" value="once" { "Once" }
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
        trial
            .question
            .take_if(|(number, ..)| *number == reply.question)
            .map(|(.., sender)| sender.send(answer));
    });
    Redirect::to(&place.link("/trial", Some(place.item())))
}
