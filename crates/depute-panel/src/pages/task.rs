//! Giving an agent a task.

use axum::{
    Form,
    extract::Query,
    http::StatusCode,
    response::{IntoResponse, Redirect, Response},
};
use depute::Spawn;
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
pub(crate) struct Start {
    /// The run or child whose task it starts with.
    again: Option<String>,
}

pub(super) fn again(place: &Place, agent: &str, id: &str) -> Markup {
    html! { a.button href={ (place.link("/try", Some(agent))) "&again=" (id) } { (place.words.word("trial.again")) } }
}

pub(crate) async fn form(place: Place, Query(Start { again }): Query<Start>) -> Response {
    let earlier = |place: &Place, id: String| {
        let ours = place
            .state
            .trials
            .all()
            .get(&id)
            .map(|trial| trial.task.clone());
        ours.or_else(|| {
            let record = record::read(place, &id).ok()?;
            Some(Task {
                task: record::agent(&record, &id)?.brief.task.clone(),
                ..Task::default()
            })
        })
    };
    place
        .serve(move |place| {
            page(
                place,
                &again.and_then(|id| earlier(place, id)).unwrap_or_default(),
                &html! {},
            )
        })
        .await
}

fn page(place: &Place, task: &Task, said: &Markup) -> Result<Page, Fault> {
    let (words, agents) = (place.words, place.project().registry().agents());
    let plan = place
        .session()
        .plan_among(&agents, &Spawn::new(place.item(), ""))
        .map_err(|error| place.explain(&error))?;
    let content = html! {
        header { div { h1 { (words.text("agents.try_one", &[&plan.name])) } p.hint { (words.say("task.for_real", &[&place.project().root()])) } } }
        #notice { (said) }
        .split {
            form.fields method="post" action=(place.link("/try", Some(place.item()))) {
                label { (words.word("task.task")) textarea name="task" rows="6" required autofocus { "\n" (task.task) } }
                label { (words.word("task.file")) input name="instructions_file" value=(task.instructions_file) placeholder=(words.word("task.file_hint")); }
                div { button.primary aria-label=(words.word("task.run_label")) { (words.word("task.run")) } }
            }
            section #plan data-live {
                h2 { (words.word("plan.title")) }
                @if let Some(path) = &plan.path { p.hint { (path) } }
                (plan::in_full(place, &plan, agents.find_definition(place.item()).ok().map(|(_, agent)| agent)))
            }
        }
    };
    Ok(layout::page(place, Section::Agents, &plan.name, &content))
}

pub(crate) async fn start(place: Place, Form(mut task): Form<Task>) -> Response {
    task.task = task.task.replace("\r\n", "\n");
    place
        .serve(move |place| {
            let mut spawn = Spawn::new(place.item(), &task.task);
            spawn.instructions_file = Some(task.instructions_file.trim())
                .filter(|path| !path.is_empty())
                .map(Into::into);
            Ok(
                match place.runner().and_then(|it| {
                    it.build()
                        .begin(&spawn)
                        .map_err(|error| place.explain(&error))
                }) {
                    Ok(run) => {
                        let trial = Trial::new(place.item(), place.project().root().into(), task);
                        Redirect::to(&place.link(
                            "/trial",
                            Some(&place.state.trials.start(run, &spawn.task, trial)),
                        ))
                        .into_response()
                    }
                    Err(Fault(_, why)) => (
                        StatusCode::BAD_REQUEST,
                        page(place, &task, &notice("bad", message(why)))?,
                    )
                        .into_response(),
                },
            )
        })
        .await
}
