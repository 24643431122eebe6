//! Takes what a person does on a run's page to its agents: a message, a retry, a stop or a cancellation.

use axum::{
    Form,
    response::{IntoResponse, Redirect, Response},
};
use depute::{
    Operation, Status,
    host::{self, RecordedRun, Steering},
    types::RunId,
};
use maud::html;
use serde::Deserialize;

use super::record;
use crate::{
    fault::Fault,
    jobs::{self, Taken},
    markup::{notice, notices_alone, shown},
    place::Place,
};

#[derive(Deserialize)]
pub(crate) struct MessageForm {
    text: String,
}

#[derive(Deserialize)]
pub(crate) struct RetryForm {
    /// The model to go on with. If this is empty, it stays.
    #[serde(default)]
    model: String,
}

pub(crate) async fn say(place: Place, Form(form): Form<MessageForm>) -> Response {
    let text = form.text.replace("\r\n", "\n");
    place
        .serve(move |place| Ok(respond(place, send(place, &text)?)))
        .await
}

fn send(place: &Place, text: &str) -> Result<Taken, Fault> {
    let id = RunId::new(place.item());
    match record::read_own(place) {
        Ok(run) if run.agent().parent.is_some() => jobs::say_to_child(place, run.agent(), text),
        Ok(run) => say_in_run(place, &run, text),
        // A chat has no record before its first turn.
        Err(_) if place.active(&id).is_some() => jobs::say_to_root(place, &id, None, text),
        Err(fault) => Err(fault),
    }
}

fn say_in_run(place: &Place, run: &RecordedRun, text: &str) -> Result<Taken, Fault> {
    jobs::say_to_root(place, &run.root().id, Some(run.root().status), text)
}

fn respond(place: &Place, taken: Taken) -> Response {
    let words = place.words;
    let notices = match taken {
        Taken::Followed => html! {},
        Taken::Joined => notice("good", words.word("chat.joined")),
        Taken::Answered(host::Response::End) => {
            return Redirect::to(&place.link("/chat", None)).into_response();
        }
        Taken::Answered(response) => html! { pre.output { (shown(response.into_text())) } },
    };
    notices_alone(words, &notices).into_response()
}

pub(crate) async fn retry(place: Place, Form(form): Form<RetryForm>) -> Response {
    place
        .serve(move |place| Ok(respond(place, go_on(place, form.model.trim())?)))
        .await
}

fn go_on(place: &Place, model: &str) -> Result<Taken, Fault> {
    let run = record::read_own(place)?;
    let agent = run.agent();
    if matches!(agent.status, Status::Running | Status::Completed) {
        return Err(Fault::refused(place.words.word("run.stale")));
    }
    if agent.parent.is_some() || !agent.kind.has_model() {
        jobs::continue_run(place, &agent.id, Operation::Resume)?;
        return Ok(Taken::Followed);
    }
    let active = place.active(&agent.id);
    let Some(unsent) = active.as_ref().and_then(|active| active.unsent()) else {
        return say_in_run(place, &run, &format!("/retry {model}"));
    };
    if !model.is_empty() {
        say_in_run(place, &run, &format!("/model {model}"))?;
    }
    say_in_run(place, &run, unsent)
}

/// Stops the agent or background command that the request names. For a run's first agent, that cancels the turn.
pub(crate) async fn stop(place: Place) -> Response {
    place
        .serve(|place| {
            let id = RunId::new(place.item());
            match place.active(&id).and_then(|active| active.job) {
                Some(job) => job.cancel(),
                None => {
                    record::read_own_run(place, id.root().as_str())?;
                    jobs::steer(place, &id, Steering::Stop)?;
                }
            }
            Ok(respond(place, Taken::Followed))
        })
        .await
}
