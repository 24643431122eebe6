//! The list of agents, with a card for each file.

use std::sync::Arc;

use axum::{
    Form,
    response::{Redirect, Response},
};
use depute::{
    Plan, Session, Spawn,
    cases::MAIN_AGENT,
    host::Listing,
    registry::{AgentFile, Agents, FileStatus},
    text::one_line,
};
use maud::{Markup, html};

use super::plan;
use crate::{
    language::Language,
    layout::{self, Section},
    markup::{self, Confirmed, Page, badge, notice, shown},
    place::{Place, name_of},
};

const MAX_NAME_CHARS: usize = 100;
const MAX_TEXT_CHARS: usize = 240;
const MAX_DIAGNOSTICS: usize = 3;

pub(crate) async fn list(place: Place) -> Response {
    place.serve(|place| Ok(page(place))).await
}

/// Deletes an agent's file.
pub(crate) async fn delete(place: Place, _: Form<Confirmed>) -> Response {
    place
        .serve(|place| {
            let entry = place.entry()?;
            place.own_write(|| entry.delete().map(|()| place.item().into()))?;
            Ok(Redirect::to(&place.link("/agents", None)))
        })
        .await
}

/// Copies an imported agent into the current scope, and opens the copy in the editor.
pub(crate) async fn copy(place: Place) -> Response {
    place
        .serve(|place| {
            let entry = place.entry()?;
            let path = place.own_write(|| place.registry().adopt(&entry, place.scope()))?;
            Ok(Redirect::to(&place.link("/edit", Some(path.as_str()))))
        })
        .await
}

fn page(place: &Place) -> Page {
    let words = place.words;
    let agents = place.registry().agents();
    let entries: Vec<_> = agents
        .entries()
        .iter()
        .filter(|entry| has_card(entry))
        .collect();
    let ignored = agents.entries().len() - entries.len();
    let scope_is_empty = entries.iter().all(|entry| entry.scope != place.scope());
    let folder = place
        .registry()
        .folders()
        .agents(place.scope())
        .unwrap_or_default();
    let content = html! {
        header {
            div { h1 { (place.title()) } p.hint { (folder) } }
            input #filter type="search"
                placeholder=(words.word("agents.filter"))
                aria-label=(words.word("agents.filter_label"));
            @if !place.is_global {
                a.button href=(place.link("/tests", Some(MAIN_AGENT))) { (words.word("tests.of_main")) }
            }
            a.button.primary href=(place.link("/edit", None)) { (words.word("agents.new")) }
        }
        #notice {}
        #cards data-live {
            @if place.project().host().session_model().is_none() {
                (notice("warn", words.say("plan.set_a_model", &[])))
            }
            @if scope_is_empty { p.empty { (words.word("agents.none")) } }
            #grid .cards { (cards(place, &entries)) }
            @if ignored > 0 { p.hint { (words.say("agents.ignored", &[&ignored])) } }
        }
        p #no-match .empty hidden { (words.word("agents.no_match")) }
    };
    layout::page(place, Section::Agents, place.title(), &content)
}

/// A file that is no agent gets a card only in Depute's own folders, where it may just have lost its opening `---`.
fn has_card(entry: &AgentFile) -> bool {
    entry.status != FileStatus::Ignored || entry.imported_from.is_none()
}

/// An open project, in which a global agent may be overridden.
struct ProjectAgents<'a> {
    name: &'a str,
    agents: Arc<Agents>,
}

fn cards(place: &Place, entries: &[&AgentFile]) -> Markup {
    let session = place.session();
    let listings = Listing::all(
        session.guards(),
        entries.iter().copied(),
        session.tools(),
        place.registry(),
        session.model_policy(),
    );
    let mut projects = Vec::new();
    if place.is_global {
        for project in &place.opened.projects {
            projects.push(ProjectAgents {
                name: name_of(project),
                agents: project.registry().agents(),
            });
        }
    }
    html! {
        @for (entry, listing) in entries.iter().zip(&listings) {
            (card(place, &session, entry, listing, &projects))
        }
    }
}

fn card(
    place: &Place,
    session: &Session,
    entry: &AgentFile,
    listing: &Listing,
    projects: &[ProjectAgents<'_>],
) -> Markup {
    let words = place.words;
    let path = entry.path.as_ref().map(|path| path.as_str());
    let agent = entry.definition.as_ref();
    let planned = agent.map(|agent| session.plan_definition(agent, &Spawn::default()));
    let plan = planned.as_ref().and_then(|result| result.as_ref().ok());
    let model = plan.and_then(|plan| plan.model.value.as_ref());
    let model_error = model.and_then(|model| place.project().host().why_unusable(model));
    html! {
        article.card.dim[is_unused(entry)]
            id=(markup::id(path.unwrap_or(&entry.name)))
            data-name=(entry.name)
            data-search=(search_text(entry, listing, plan))
        {
            h2 title=[path] { (shown(one_line(&entry.name, MAX_NAME_CHARS))) }
            p.badges {
                (entry_badges(words, entry))
                @if model_error.is_some() { (badge("bad", words.word("agents.cannot_run"))) }
                @if let Some(name) = file_name(entry) { span.hint { (shown(name)) } }
            }
            @if let Some(description) = &listing.description {
                p { (shown(one_line(description, MAX_TEXT_CHARS))) }
            }
            @if let Some(plan) = plan { (plan_summary(words, entry, plan)) }
            @if let Some(error) = &model_error { (folded_problem(words, error)) }
            @if let Some(Err(error)) = &planned {
                p.problem.bad { (words.relay(place.explain(error).message)) }
            }
            (plan::unmet(words, &listing.unmet))
            @for diagnostic in listing.diagnostics.iter().take(MAX_DIAGNOSTICS) {
                (markup::short_diagnostic(words, diagnostic))
            }
            @if entry.status == FileStatus::Active && !projects.is_empty() {
                (use_in_projects(words, entry, projects))
            }
            footer { (actions(place, entry)) }
        }
    }
}

/// Whether a file is passed over, though it isn't broken.
fn is_unused(entry: &AgentFile) -> bool {
    matches!(entry.status, FileStatus::Shadowed | FileStatus::Ignored)
}

fn file_name(entry: &AgentFile) -> Option<&str> {
    entry.path.as_ref()?.file_name()
}

fn skills_of(entry: &AgentFile) -> &[String] {
    entry.definition.as_ref().map_or(&[], |agent| &agent.skills)
}

/// The text that the filter searches. It describes the agent, and leaves out the card's labels and warnings.
fn search_text(entry: &AgentFile, listing: &Listing, plan: Option<&Plan>) -> String {
    let mut terms = vec![entry.name.clone()];
    if let Some(description) = &listing.description {
        terms.push(description.clone());
    }
    terms.extend_from_slice(&listing.tools);
    terms.extend_from_slice(skills_of(entry));
    if let Some(model) = plan.and_then(|plan| plan.model.value.as_ref()) {
        terms.push(model.to_string());
    }
    if let Some(name) = file_name(entry) {
        terms.push(name.to_owned());
    }
    if let Some(tool) = entry.imported_from {
        terms.push(tool.to_owned());
    }
    terms.join(" ")
}

fn entry_badges(words: Language, entry: &AgentFile) -> Markup {
    html! {
        (badge("", words.name("scope", entry.scope)))
        @if let Some(tool) = entry.imported_from {
            (badge("", words.text("agents.imported", &[&tool])))
        }
        @if entry.status != FileStatus::Active {
            @let tone = if is_unused(entry) { "warn" } else { "bad" };
            (badge(tone, words.name("file", entry.status)))
        }
    }
}

fn plan_summary(words: Language, entry: &AgentFile, plan: &Plan) -> Markup {
    let skills = skills_of(entry);
    html! {
        (plan::tools(words, plan))
        p.hint {
            (plan::model(words, plan))
            br;
            (words.say("agents.thinking", &[&plan::thinking_level(words, plan)]))
            @if !skills.is_empty() {
                br;
                (words.say("agents.skills", &[&skills.join(", ")]))
            }
        }
    }
}

/// Shows the start of an error, and folds its long fix away, since many cards may have the same one.
fn folded_problem(words: Language, error: &str) -> Markup {
    let (cause, fix) = error.split_once(": ").unwrap_or((error, ""));
    html! {
        details.problem.bad { summary { (words.relay(cause)) } (words.relay(fix)) }
    }
}

/// Says for each project whether it uses this global agent, or overrides it.
fn use_in_projects(words: Language, entry: &AgentFile, projects: &[ProjectAgents<'_>]) -> Markup {
    let message_key = |project: &ProjectAgents<'_>| match project.agents.find(&entry.name) {
        Ok(winner) if winner.path == entry.path => "agents.serves",
        _ => "agents.overridden",
    };
    html! {
        p.hint {
            @for (index, project) in projects.iter().enumerate() {
                @if index > 0 { " · " }
                (words.say(message_key(project), &[&project.name]))
            }
        }
    }
}

fn actions(place: &Place, entry: &AgentFile) -> Markup {
    let words = place.words;
    let name = &entry.name;
    let path = entry.path.as_ref().map(|path| path.as_str());
    html! {
        @if entry.status == FileStatus::Active {
            a.button href=(place.link("/chat", Some(name)))
                aria-label=(words.text("agents.try_one", &[name]))
            { (words.word("agents.try")) }
            @if !place.is_global {
                a.button href=(place.link("/tests", Some(name)))
                    aria-label=(words.text("tests.title", &[name]))
                { (words.word("agents.tests")) }
            }
        }
        @if path.is_some() && entry.imported_from.is_none() {
            a.button href=(place.link("/edit", path))
                aria-label=(words.text("agents.edit_one", &[name]))
            { (words.word("agents.edit")) }
            (markup::confirm_button(
                words,
                &place.link("/delete", path),
                &[],
                words.word("agents.delete"),
                &words.text("agents.delete_one", &[name]),
            ))
        } @else if path.is_some() && entry.can_be_adopted() {
            form method="post" action=(place.link("/copy", path)) {
                button aria-label=(words.text("agents.copy_one", &[name])) {
                    (words.text("agents.copy", &[&place.title()]))
                }
            }
        }
    }
}
