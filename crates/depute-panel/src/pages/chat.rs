//! The page that opens a chat, with the main agent or with one sub-agent.

use axum::{
    Form,
    extract::Query,
    http::StatusCode,
    response::{IntoResponse, Redirect, Response},
};
use depute::{
    Spawn,
    host::{Detail, Opening, TranscriptItem},
    registry::Scope,
};
use maud::{Markup, html};
use serde::Deserialize;

use super::{plan, record, settings};
use crate::{
    active::Outcome,
    fault::Fault,
    jobs::{self, Taken},
    layout::{self, Section},
    markup::{Page, notice, shown},
    place::Place,
};

/// The form that opens a chat.
#[derive(Default, Deserialize)]
pub(crate) struct FirstMessage {
    text: String,
    #[serde(default)]
    model: String,
    #[serde(default)]
    instructions_file: String,
}

#[derive(Deserialize)]
pub(crate) struct Prefill {
    /// The run or child whose first task the form starts with.
    again: Option<String>,
}

pub(crate) async fn form(place: Place, Query(prefill): Query<Prefill>) -> Response {
    place
        .serve(move |place| {
            let message = FirstMessage {
                text: prefill
                    .again
                    .and_then(|id| first_task(place, &id))
                    .unwrap_or_default(),
                ..FirstMessage::default()
            };
            page(place, &message, &html! {})
        })
        .await
}

fn first_task(place: &Place, id: &str) -> Option<String> {
    let run = record::read(place, id, Detail::Transcripts).ok()?;
    match run.agent().transcript.first()? {
        TranscriptItem::Prompt(task) => Some(task.clone()),
        _ => None,
    }
}

/// The sub-agent that the page is about. From the global scope, that is the global one, whatever the project has.
fn spawn(place: &Place) -> Option<Spawn> {
    let mut spawn = Spawn::new(place.item.as_ref()?, "");
    if place.is_global {
        let agents = place.registry().agents();
        spawn.scope = Some(
            agents
                .find(&spawn.agent)
                .map_or(Scope::Global, |file| file.scope),
        );
    }
    Some(spawn)
}

fn page(place: &Place, message: &FirstMessage, notices: &Markup) -> Result<Page, Fault> {
    let words = place.words;
    let session = place.session();
    let agents = place.project().registry().agents();
    let plan = match spawn(place) {
        Some(spawn) => session.plan_among(&agents, &spawn),
        None => session.plan_main(None, None),
    };
    let plan = plan.map_err(|error| place.explain(&error))?;
    let file = agents
        .named(place.item())
        .find(|file| file.path == plan.path);
    let definition = file.and_then(|file| file.definition.as_deref());
    let title = match &place.item {
        Some(_) => words.text("chat.with", &[&plan.name]),
        None => words.word("chat.with_main").into(),
    };
    let content = html! {
        header {
            div {
                h1 { (title) }
                p.hint { (words.say("chat.for_real", &[&place.project().root()])) }
            }
        }
        #notice { (notices) }
        .split {
            (first_message_form(place, message))
            section #plan data-live {
                h2 { (words.word("plan.title")) }
                @if let Some(path) = &plan.path { p.hint { (shown(path)) } }
                (plan::in_full(place, &session, &plan, definition))
            }
        }
    };
    Ok(layout::page(place, Section::Chat, &title, &content))
}

fn first_message_form(place: &Place, message: &FirstMessage) -> Markup {
    let words = place.words;
    html! {
        form #say .fields method="post" action=(place.here()) {
            label {
                (words.word("chat.message"))
                textarea name="text" rows="6" required autofocus { "\n" (message.text) }
            }
            p.hint { (words.say("chat.keys", &[])) }
            label {
                (words.word("chat.model"))
                input name="model" list="models" value=(message.model) placeholder=(words.word("chat.model_hint"));
            }
            (settings::model_list(place))
            @if place.item.is_some() {
                label {
                    (words.word("chat.file"))
                    input name="instructions_file" value=(message.instructions_file)
                        placeholder=(words.word("chat.file_hint"));
                }
            }
            div { button.primary { (words.word("chat.send")) } }
        }
    }
}

pub(crate) async fn start(place: Place, Form(mut message): Form<FirstMessage>) -> Response {
    message.text = message.text.replace("\r\n", "\n");
    place.serve(move |place| open(place, &message)).await
}

fn open(place: &Place, message: &FirstMessage) -> Result<Response, Fault> {
    let if_given = |text: &str| Some(text.trim().to_owned()).filter(|text| !text.is_empty());
    let mut opening = spawn(place).map(Opening::from).unwrap_or_default();
    opening.model = if_given(&message.model);
    opening.instructions_file = if_given(&message.instructions_file).map(Into::into);
    match jobs::start_chat(place, opening, &message.text) {
        Ok((run, taken)) => {
            // A command such as `/auto on` is about this chat, so its answer goes along to the chat's page.
            if let Taken::Answered(response) = taken {
                let text = response.into_text();
                place.state.active.set_outcome(&run, Outcome::Output(text));
            }
            Ok(Redirect::to(&place.link("/run", Some(run.as_str()))).into_response())
        }
        // The form comes back with its text, so that nothing typed is lost.
        Err(fault) => {
            let page = page(
                place,
                message,
                &notice("bad", place.words.relay(fault.message)),
            )?;
            Ok((StatusCode::BAD_REQUEST, page).into_response())
        }
    }
}
