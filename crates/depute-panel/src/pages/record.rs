//! Reads a recorded run, and says how one of its agents ended.

use depute::{
    Status,
    host::{AgentView, Detail, RecordedRun, RunError},
    journal::JournalError,
    text::{dollars, quantity},
};
use maud::{Markup, html};

use crate::{fault::Fault, language::Language, markdown, markup::shown, place::Place};

/// Reads the run or agent that has this id.
pub(super) fn read(place: &Place, id: &str, detail: Detail) -> Result<RecordedRun, Fault> {
    let run = place.project().read_run(id, detail);
    run.map_err(|error| place.explain_run(error))
}

/// Reads the page's run or agent in order to act on it.
pub(super) fn read_own(place: &Place) -> Result<RecordedRun, Fault> {
    read_own_run(place, place.item())
}

/// Reads a run or agent in order to act on it, which a page may do only in the project that it names.
pub(super) fn read_own_run(place: &Place, id: &str) -> Result<RecordedRun, Fault> {
    let run = read(place, id, Detail::Answers)?;
    let project = &run.view().project;
    if project != place.project().root() {
        let elsewhere = JournalError::Elsewhere(project.clone());
        return Err(place.explain_run(RunError::Journal(elsewhere)));
    }
    Ok(run)
}

/// An agent's name, and a child's number.
pub(super) fn label(agent: &AgentView) -> String {
    let mut text = agent.id.label(&agent.name);
    if let Some(label) = &agent.label {
        text.push_str(&format!(" {label}"));
    }
    shown(text)
}

/// An agent's tokens and their cost.
pub(super) fn cost(words: Language, agent: &AgentView) -> String {
    let tokens = quantity(agent.usage.tokens());
    words.text("run.cost", &[&tokens, &dollars(agent.usage.cost_usd)])
}

/// An agent's [`cost`], the cache's share of its input, and its model.
pub(super) fn bill(words: Language, agent: &AgentView) -> String {
    let mut parts = vec![cost(words, agent)];
    if let Some(percent) = agent.usage.cached_percent() {
        parts.push(words.text("run.cached", &[&percent]));
    }
    if let Some(model) = agent.model.as_ref().filter(|_| agent.kind.has_model()) {
        parts.push(model.to_string());
    }
    parts.join(" · ")
}

/// An agent's answer, if it has completed with one.
pub(super) fn answer(agent: &AgentView) -> Markup {
    html! {
        @if agent.status == Status::Completed && !agent.answer.is_empty() {
            #answer .reply {
                @match &agent.output {
                    Some(output) => pre { (shown(format!("{output:#}"))) },
                    None => (markdown::render(&agent.answer)),
                }
            }
        }
    }
}
