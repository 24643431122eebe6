//! What a run changed, and what it has kept for a person to apply.

use depute::{
    diff::LineKind,
    host::{AgentView, RecordedRun},
    journal::FileDiff,
    types::{Isolation, IsolationState, RunId},
};
use maud::{Markup, html};

use super::{change_form::Action, record, transcript};
use crate::{
    fault::Fault,
    markup::{self, shown},
    place::Place,
};

/// Beyond so many files or children, the rest are a link away.
const MAX_SHOWN: usize = 40;

fn max_shown(place: &Place) -> usize {
    if place.shows_all {
        usize::MAX
    } else {
        MAX_SHOWN
    }
}

fn file(diff: &FileDiff) -> Markup {
    html! { h4 { code { (shown(&diff.path)) } } (markup::diff(&diff.diff, &[LineKind::FileHeader])) }
}

fn author(place: &Place, agent: &AgentView) -> Markup {
    html! { a href=(place.link("/run", Some(agent.id.as_str()))) { (record::label(agent)) } }
}

/// The branch as which the panel brings an agent's commits in.
pub(super) fn branch_for(agent: &RunId) -> String {
    format!("depute/{agent}")
}

/// The changes and commits of the page's agent and its children that have yet to be applied.
pub(super) fn kept(place: &Place, run: &RecordedRun) -> Result<Markup, Fault> {
    let agents = run.view().subtree(run.agent());
    let isolated = agents
        .iter()
        .filter_map(|&agent| Some((agent, agent.isolation.as_deref()?)));
    let waiting = isolated
        .clone()
        .filter(|(_, isolation)| isolation.is_waiting());
    let with_commits = isolated.filter(|(_, isolation)| !isolation.commits.is_empty());
    let most = max_shown(place);
    let has_more = waiting.clone().count() > most;
    Ok(html! {
        @for (agent, isolation) in waiting.take(most) { (kept_change(place, run, agent, isolation)?) }
        @for agent in agents.iter().filter(|agent| agent.isolation.is_none()) { (put_back(place, run, agent)?) }
        @for (agent, isolation) in with_commits.take(most) { (kept_commits(place, run, agent, isolation)) }
        @if has_more { (transcript::show_all(place)) }
    })
}

fn kept_change(
    place: &Place,
    run: &RecordedRun,
    agent: &AgentView,
    isolation: &Isolation,
) -> Result<Markup, Fault> {
    let words = place.words;
    Ok(html! {
        section.kept id=(markup::id(("kept", &agent.id))) {
            h2 { (words.word("kept.title")) " " (author(place, agent)) }
            @for path in &isolation.conflicts { p.problem.bad { (words.say("kept.conflict", &[path])) } }
            @if let Some(reason) = &isolation.reason { p.problem.warn { (words.relay(reason)) } }
            @for diff in run.kept_diffs(agent)? { (file(&diff)) }
            .row {
                (Action::Apply.button(place, run, &agent.id))
                @if isolation.state == IsolationState::Conflict {
                    (Action::ApplyWithMarkers.button(place, run, &agent.id))
                }
            }
        }
    })
}

/// An agent's changes to control files that were put back, if it has any.
fn put_back(place: &Place, run: &RecordedRun, agent: &AgentView) -> Result<Markup, Fault> {
    let words = place.words;
    let diffs = run.kept_diffs(agent)?;
    Ok(html! {
        @if !diffs.is_empty() {
            section.kept id=(markup::id(("put-back", &agent.id))) {
                h2 { (words.word("kept.put_back")) " " (author(place, agent)) }
                @for diff in &diffs { (file(diff)) }
                .row { (Action::Apply.button(place, run, &agent.id)) }
            }
        }
    })
}

fn kept_commits(
    place: &Place,
    run: &RecordedRun,
    agent: &AgentView,
    isolation: &Isolation,
) -> Markup {
    let words = place.words;
    html! {
        section.kept id=(markup::id(("commits", &agent.id))) {
            h2 { (words.word("kept.commits")) " " (author(place, agent)) }
            @for kept in &isolation.commits { p { (words.say("kept.commit", &[&kept.name, &kept.commit])) } }
            p.hint { (words.say("kept.import_hint", &[&branch_for(&agent.id)])) }
            .row { (Action::ImportCommits.button(place, run, &agent.id)) }
        }
    }
}

/// What the page's agent and its children changed, each file under its author.
pub(super) fn changed(place: &Place, run: &RecordedRun) -> Result<Markup, Fault> {
    let names_authors = !run.agent().children.is_empty();
    let mut authors = run.view().subtree(run.agent());
    authors.retain(|agent| run.is_author(agent));
    let mut room = max_shown(place);
    let mut sections = Vec::new();
    for agent in &authors {
        if room == 0 {
            break;
        }
        let diffs = run.diffs_by(agent)?;
        if diffs.is_empty() {
            continue;
        }
        sections.push(html! {
            @if names_authors { h3 { (author(place, agent)) } }
            @for diff in diffs.iter().take(room) { (file(diff)) }
        });
        room = room.saturating_sub(diffs.len());
    }
    let shared = match run.agent().parent {
        None => run.shared_diffs()?,
        Some(_) => Vec::new(),
    };
    if !shared.is_empty() {
        sections.push(html! {
            h3 { (place.words.word("run.shared")) }
            p.hint { (place.words.word("run.shared_hint")) }
            @for diff in shared.iter().take(room) { (file(diff)) }
        });
        room = room.saturating_sub(shared.len());
    }
    Ok(html! {
        @if !sections.is_empty() { h2 { (place.words.word("run.changed")) } }
        @for section in sections { (section) }
        @if room == 0 { (transcript::show_all(place)) }
    })
}
