//! Giving an agent a task.

use axum::{
    Form,
    extract::Query,
    http::StatusCode,
    response::{IntoResponse, Redirect, Response},
};
use depute::{Operation, RunHandle, Spawn, host::Detail};
use maud::{Markup, html};
use serde::Deserialize;

use super::{plan, record};
use crate::{
    fault::Fault,
    layout::{self, Section},
    markup::{Page, message, notice},
    place::Place,
    trials::{Task, Trial},
};

#[derive(Deserialize)]
pub(crate) struct Prefill {
    /// The run or child whose task the form starts with.
    again: Option<String>,
}

/// The button that offers the task of the run or child `id` to `agent` again.
pub(super) fn again(place: &Place, agent: &str, id: &str) -> Markup {
    html! {
        a.button href={ (place.link("/try", Some(agent))) "&again=" (id) } { (place.words.word("trial.again")) }
    }
}

pub(crate) async fn form(place: Place, Query(prefill): Query<Prefill>) -> Response {
    place
        .serve(move |place| {
            let task = prefill.again.and_then(|id| earlier_task(place, &id));
            page(place, &task.unwrap_or_default(), &html! {})
        })
        .await
}

/// A trial knows its instructions file too, which a record doesn't.
fn earlier_task(place: &Place, id: &str) -> Option<Task> {
    if let Some(trial) = place.state.trials.get(id) {
        return Some(trial.task);
    }
    let run = record::read(place, id, Detail::Answers).ok()?;
    Some(Task {
        task: run.agent().task.clone(),
        ..Task::default()
    })
}

fn page(place: &Place, task: &Task, notices: &Markup) -> Result<Page, Fault> {
    let words = place.words;
    let agents = place.project().registry().agents();
    let plan = place
        .session()
        .plan_among(&agents, &Spawn::new(place.item(), ""))
        .map_err(|error| place.explain(&error))?;
    let definition = agents
        .find_definition(place.item())
        .ok()
        .map(|(_, agent)| agent);
    let content = html! {
        header {
            div {
                h1 { (words.text("agents.try_one", &[&plan.name])) }
                p.hint { (words.say("task.for_real", &[&place.project().root()])) }
            }
        }
        #notice { (notices) }
        .split {
            form.fields method="post" action=(place.link("/try", Some(place.item()))) {
                label {
                    (words.word("task.task"))
                    textarea name="task" rows="6" required autofocus { "\n" (task.task) }
                }
                label {
                    (words.word("task.file"))
                    input name="instructions_file" value=(task.instructions_file) placeholder=(words.word("task.file_hint"));
                }
                div { button.primary aria-label=(words.word("task.run_label")) { (words.word("task.run")) } }
            }
            section #plan data-live {
                h2 { (words.word("plan.title")) }
                @if let Some(path) = &plan.path { p.hint { (path) } }
                (plan::in_full(place, &plan, definition))
            }
        }
    };
    Ok(layout::page(place, Section::Agents, &plan.name, &content))
}

pub(crate) async fn start(place: Place, Form(mut task): Form<Task>) -> Response {
    task.task = task.task.replace("\r\n", "\n");
    place
        .serve(move |place| match start_trial(place, &task) {
            Ok(id) => Ok(Redirect::to(&place.link("/trial", Some(&id))).into_response()),
            // The form comes back with its task, so that nothing typed is lost.
            Err(fault) => {
                let page = page(place, &task, &notice("bad", message(fault.message)))?;
                Ok((StatusCode::BAD_REQUEST, page).into_response())
            }
        })
        .await
}

/// Returns the trial's id.
fn start_trial(place: &Place, task: &Task) -> Result<String, Fault> {
    place.ensure_current_settings()?;
    let mut spawn = Spawn::new(place.item(), &task.task);
    let instructions_file = task.instructions_file.trim();
    if !instructions_file.is_empty() {
        spawn = spawn.instructions_file(instructions_file);
    }
    let project = place.project();
    let run = RunHandle::in_session(project.clone(), project.session().build());
    let turn = run.start(Operation::spawn(spawn));
    let turn = turn.map_err(|error| record::explain(place, error))?;
    let trial = Trial::new(place.item(), task.clone(), run);
    Ok(place.state.trials.start(trial, turn))
}
