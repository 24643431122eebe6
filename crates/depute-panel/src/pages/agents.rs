//! The cards.

use std::sync::Arc;

use axum::{
    Form,
    response::{Redirect, Response},
};
use depute::{
    Plan, Session, Spawn,
    definition::Severity,
    host::Listing,
    registry::{AgentFile, Agents, FileStatus},
    text::one_line,
};
use maud::{Markup, html};

use super::plan;
use crate::{
    layout::{self, Section},
    markup::{self, Confirmed, badge, message, shown},
    place::{Place, name_of},
};

pub(crate) async fn list(place: Place) -> Response {
    place.serve(|place| {
        let (words, agents, session) = (place.words, place.registry().agents(), place.session());
        let projects = place.opened.projects.iter().filter(|_| place.is_global);
        let served = Vec::from_iter(projects.map(|project| (name_of(project), project.registry().agents())));
        // One of our own that is no agent may only have lost its opening fence.
        let is_shown = |entry: &&AgentFile| entry.status != FileStatus::Ignored || entry.imported_from.is_none();
        let entries = Vec::from_iter(agents.entries().iter().filter(is_shown));
        let listings = Listing::all(session.guards(), entries.iter().copied(), session.tools(), place.registry(), session.model_policy());
        let folder = place.registry().folders().agents(place.scope()).unwrap_or_default();
        let content = html! {
            header {
                div { h1 { (place.title()) } p.hint { (folder) } }
                input #filter type="search" placeholder=(words.word("agents.filter")) aria-label=(words.word("agents.filter_label"));
                a.button.primary href=(place.link("/edit", None)) { (words.word("agents.new")) }
            }
            #notice {}
            #cards data-live {
                @if place.project().host().session_model().is_none() { (markup::notice("warn", words.say("plan.set_a_model", &[]))) }
                @if !entries.iter().any(|entry| entry.scope == place.scope()) { p.empty { (words.word("agents.none")) } }
                #grid .cards { @for (entry, listing) in entries.iter().zip(&listings) { (card(place, &session, entry, listing, &served)) } }
                @if let ignored @ 1.. = agents.entries().len() - entries.len() { p.hint { (words.say("agents.ignored", &[&ignored])) } }
            }
            p #no-match .empty hidden { (words.word("agents.no_match")) }
        };
        Ok(layout::page(place, Section::Agents, place.title(), &content))
    }).await
}

/// What the agent is, as against what its card says besides.
fn searched(entry: &AgentFile, listing: &Listing, plan: Option<&Plan>) -> String {
    let file = entry.path.as_ref().and_then(|path| path.file_name());
    let skills = entry.definition.iter().flat_map(|agent| &agent.skills);
    let model = plan
        .and_then(|plan| plan.model.value.as_ref())
        .map(ToString::to_string);
    let own = [&entry.name]
        .into_iter()
        .chain(&listing.description)
        .chain(&listing.tools)
        .chain(skills)
        .chain(&model);
    Vec::from_iter(
        own.map(String::as_str)
            .chain(file)
            .chain(entry.imported_from),
    )
    .join(" ")
}

fn card(
    place: &Place,
    session: &Session,
    entry: &AgentFile,
    listing: &Listing,
    served: &[(&str, Arc<Agents>)],
) -> Markup {
    let (words, name, path) = (
        place.words,
        &entry.name,
        entry.path.as_ref().map(|path| path.as_str()),
    );
    let planned = entry
        .definition
        .as_ref()
        .map(|agent| session.plan_definition(agent, &Spawn::default()));
    let plan = planned.as_ref().and_then(|it| it.as_ref().ok());
    let fault = plan.and_then(|it| place.project().host().fault_of(it.model.value.as_ref()?));
    let is_active = entry.status == FileStatus::Active;
    let wins = |agents: &Agents| {
        agents
            .find(name)
            .is_ok_and(|winner| winner.path == entry.path)
    };
    let is_dim = matches!(entry.status, FileStatus::Shadowed | FileStatus::Ignored);
    html! {
        article.card.dim[is_dim] id=(markup::id(path.unwrap_or(name))) data-name=(name) data-search=(searched(entry, listing, plan)) {
            h2 title=[path] { (shown(one_line(name, 100))) }
            p.badges {
                (badge("", words.name("scope", entry.scope)))
                @if let Some(tool) = entry.imported_from { (badge("", words.text("agents.imported", &[&tool]))) }
                @if !is_active { (badge(if is_dim { "warn" } else { "bad" }, words.name("file", entry.status))) }
                @if fault.is_some() { (badge("bad", words.word("agents.cannot_run"))) }
                @if let Some(file) = entry.path.as_ref().and_then(|it| it.file_name()) { span.hint { (shown(file)) } }
            }
            @if let Some(description) = &listing.description { p { (shown(one_line(description, 240))) } }
            @if let Some(plan) = plan {
                (plan::tools(words, plan))
                p.hint {
                    (plan::model(words, plan)) br; (words.say("agents.thinking", &[&plan::level(words, plan)]))
                    @if let Some(agent) = entry.definition.as_ref().filter(|it| !it.skills.is_empty()) { br; (words.say("agents.skills", &[&agent.skills.join(", ")])) }
                }
            }
            // Many cards may share one cause, so its long fix is folded.
            @if let Some((cause, fix)) = fault.as_ref().map(|it| it.split_once(": ").unwrap_or((it, ""))) {
                details.problem.bad { summary { (message(cause)) } (message(fix)) }
            }
            @if let Some(Err(error)) = &planned { p.problem.bad { (message(place.explain(error).1)) } }
            (plan::unmet(words, &listing.unmet))
            @for it in entry.diagnostics.iter().take(2) {
                p.problem.bad[it.is_error()].warn[it.severity == Severity::Warning] {
                    @if let Some(line) = it.line() { (words.text("editor.line", &[&line])) ": " } (message(one_line(&it.to_string(), 240)))
                }
            }
            @if is_active && !served.is_empty() {
                p.hint { @for (index, (project, agents)) in served.iter().enumerate() {
                    (if index > 0 { " · " } else { "" }) (words.say(if wins(agents) { "agents.serves" } else { "agents.overridden" }, &[project]))
                } }
            }
            footer { (actions(place, entry)) }
        }
    }
}

fn actions(place: &Place, entry: &AgentFile) -> Markup {
    let (words, name, path) = (
        place.words,
        &entry.name,
        entry.path.as_ref().map(|path| path.as_str()),
    );
    html! {
        @if entry.status == FileStatus::Active {
            a.button href=(place.link("/try", Some(name))) aria-label=(words.text("agents.try_one", &[name])) { (words.word("agents.try")) }
            @if !place.is_global {
                a.button href=(place.link("/tests", Some(name))) aria-label=(words.text("tests.title", &[name])) { (words.word("agents.tests")) }
            }
        }
        @if entry.imported_from.is_none() && path.is_some() {
            a.button href=(place.link("/edit", path)) aria-label=(words.text("agents.edit_one", &[name])) { (words.word("agents.edit")) }
            (markup::twice(&place.link("/delete", path), &[], words.word("agents.delete"), &words.text("agents.delete_one", &[name])))
        } @else if path.is_some() && entry.can_be_adopted() {
            form method="post" action=(place.link("/copy", path)) {
                button aria-label=(words.text("agents.copy_one", &[name])) { (words.text("agents.copy", &[&place.title()])) }
            }
        }
    }
}

pub(crate) async fn delete(place: Place, _: Form<Confirmed>) -> Response {
    place
        .serve(|place| {
            let entry = place.entry()?;
            place.own_write(|| entry.delete().map(|()| place.item().into()))?;
            Ok(Redirect::to(&place.link("/agents", None)))
        })
        .await
}

pub(crate) async fn copy(place: Place) -> Response {
    place
        .serve(|place| {
            let entry = place.entry()?;
            let path = place.own_write(|| place.registry().adopt(&entry, place.scope()))?;
            Ok(Redirect::to(&place.link("/edit", Some(path.as_str()))))
        })
        .await
}
