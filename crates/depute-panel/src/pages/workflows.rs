//! The project's workflows, each with a form that starts it.

use axum::{
    Form,
    response::{Redirect, Response},
};
use depute::{
    Operation,
    registry::FileStatus,
    runtime::{ScriptSource, Workflow, WorkflowRequest},
};
use maud::{Markup, html};
use serde::Deserialize;

use crate::{
    jobs,
    layout::{self, Section},
    markup::{self, Page, badge, shown},
    place::{Place, name_of},
};

#[derive(Deserialize)]
pub(crate) struct StartForm {
    #[serde(default)]
    args: String,
}

pub(crate) async fn list(place: Place) -> Response {
    place.serve(|place| Ok(page(place))).await
}

/// Starts the workflow that the request names, and leads to its run.
pub(crate) async fn start(place: Place, Form(form): Form<StartForm>) -> Response {
    place
        .serve(move |place| {
            // A request can name only a workflow that is listed, and never a path.
            let source = ScriptSource::Name(place.item().into());
            let args = WorkflowRequest::parse_args(&form.args.replace("\r\n", "\n"));
            let request = WorkflowRequest::new(source, args);
            let run = jobs::start_run(place, Operation::Workflow(Box::new(request)))?;
            Ok(Redirect::to(&place.link("/run", Some(run.as_str()))))
        })
        .await
}

fn page(place: &Place) -> Page {
    let words = place.words;
    let project = place.project();
    let workflows = project.host().workflows(project.registry()).files;
    let title = words.word("nav.workflows");
    let content = html! {
        header { div { h1 { (title) } p.hint { (words.say("workflows.intro", &[&name_of(project)])) } } }
        #notice {}
        #workflows data-live data-polled {
            @if workflows.is_empty() { p.empty { (words.say("workflows.none", &[])) } }
            .cards { @for workflow in &workflows { (card(place, workflow)) } }
        }
    };
    layout::page(place, Section::Workflows, title, &content)
}

fn card(place: &Place, workflow: &Workflow) -> Markup {
    let words = place.words;
    let name = &workflow.name;
    let is_active = workflow.status == FileStatus::Active;
    html! {
        article.card.dim[!is_active] id=(markup::id(&workflow.path)) {
            h2 title=(workflow.path) { (shown(name)) }
            p.badges {
                (badge("", words.name("scope", workflow.scope)))
                @if !is_active { (badge("warn", words.name("file", workflow.status))) }
            }
            @if let Some(description) = &workflow.description { p { (shown(description)) } }
            @for diagnostic in &workflow.diagnostics { (markup::short_diagnostic(words, diagnostic)) }
            @if is_active {
                form.start id=(markup::id(("start", name))) method="post" action=(place.link("/workflows", Some(name))) {
                    textarea name="args" rows="2" aria-label=(words.word("workflows.args"))
                        placeholder=(words.word("workflows.args")) {}
                    button.primary aria-label=(words.text("workflows.start_one", &[name])) {
                        (words.word("workflows.start"))
                    }
                }
            }
        }
    }
}
