//! What a run changed, and what it has kept for a person to apply.

use depute::{
    journal::{FileDiff, Record},
    types::{IsolationState, Transcript},
};
use maud::{Markup, html};

use super::{order::confirmed, record, transcript};
use crate::{
    fault::Fault,
    markup::{self, message, shown},
    place::Place,
};

/// Beyond so many files or children, the rest are a link away.
const SHOWN: usize = 40;

fn file(diff: &FileDiff) -> Markup {
    html! { h4 { code { (shown(&diff.path)) } } (markup::diff(&diff.diff)) }
}

fn author(place: &Place, agent: &Transcript) -> Markup {
    html! { a href=(place.link("/run", Some(agent.own.id.as_str()))) { (record::label(&agent.own)) } }
}

fn most(place: &Place) -> usize {
    if place.shows_all { usize::MAX } else { SHOWN }
}

/// The branch as which the panel brings an agent's commits in.
pub(super) fn branch_for(agent: &depute::types::RunId) -> String {
    format!("depute/{agent}")
}

fn kept_diffs(place: &Place, record: &Record, agent: &Transcript) -> Result<Vec<FileDiff>, Fault> {
    Ok(place.project().masked(
        record
            .kept(&agent.own.id)?
            .iter()
            .map(FileDiff::from)
            .collect(),
    ))
}

/// The changes and commits of an agent and its children that have yet to be applied.
pub(super) fn kept(place: &Place, record: &Record, agent: &Transcript) -> Result<Markup, Fault> {
    let (words, agents) = (place.words, agent.agents());
    let waiting = Vec::from_iter(
        agents.filter_map(|it| Some((it, it.own.isolation.as_ref().filter(|it| it.is_waiting())?))),
    );
    let with_commits = agent.agents().filter_map(|it| {
        Some((
            it,
            it.own
                .isolation
                .as_ref()
                .filter(|it| !it.commits.is_empty())?,
        ))
    });
    Ok(html! {
        @for (agent, isolation) in waiting.iter().take(most(place)) {
            section.kept id=(markup::id(("kept", &agent.own.id))) {
                h2 { (words.word("kept.title")) " " (author(place, agent)) }
                @for path in &isolation.conflicts { p.problem.bad { (words.say("kept.conflict", &[path])) } }
                @if let Some(reason) = &isolation.reason { p.problem.warn { (message(reason)) } }
                @for diff in kept_diffs(place, record, agent)? { (file(&diff)) }
                .row {
                    (confirmed(place, record, ("/apply", &agent.own.id), None, "kept.apply"))
                    @if isolation.state == IsolationState::Conflict { (confirmed(place, record, ("/apply", &agent.own.id), Some("markers"), "kept.markers")) }
                }
            }
        }
        @for agent in agent.agents().filter(|it| it.own.isolation.is_none()) {
            @let diffs = kept_diffs(place, record, agent)?;
            @if !diffs.is_empty() {
                section.kept id=(markup::id(("put-back", &agent.own.id))) {
                    h2 { (words.word("kept.put_back")) " " (author(place, agent)) }
                    p.hint { (words.say("kept.put_back_hint", &[&agent.own.id])) }
                    @for diff in &diffs { (file(diff)) }
                }
            }
        }
        @for (agent, isolation) in with_commits.take(most(place)) {
            section.kept id=(markup::id(("commits", &agent.own.id))) {
                h2 { (words.word("kept.commits")) " " (author(place, agent)) }
                @for kept in &isolation.commits { p { (words.say("kept.commit", &[&kept.name, &kept.commit])) } }
                p.hint { (words.say("kept.import_hint", &[&branch_for(&agent.own.id)])) }
                .row { (confirmed(place, record, ("/apply", &agent.own.id), Some("branch"), "kept.import")) }
            }
        }
        @if waiting.len() > most(place) { (transcript::show_all(place)) }
    })
}

/// What an agent and its children changed, each under its author.
pub(super) fn diffs(place: &Place, record: &Record, agent: &Transcript) -> Result<Markup, Fault> {
    let authors = Vec::from_iter(agent.agents().filter(|it| !it.own.changed_files.is_empty()));
    let (mut room, mut parts) = (most(place), Vec::new());
    for it in &authors {
        if room == 0 {
            break;
        }
        let diffs = place.project().masked(record.diffs_of(it)?);
        parts.push(html! {
            @if !agent.children.is_empty() { h3 { (author(place, it)) } }
            @for diff in diffs.iter().take(room) { (file(diff)) }
        });
        room = room.saturating_sub(diffs.len());
    }
    Ok(html! {
        @if !authors.is_empty() { h2 { (place.words.word("run.changed")) } }
        @for part in parts { (part) }
        @if room == 0 { (transcript::show_all(place)) }
    })
}
