//! Reads a recorded run, and says how one of its agents ended.

use camino::Utf8Path;
use depute::{
    RunHandle, Status,
    host::{AgentView, Detail, Opening, RecordedRun, RunError},
    journal::{JournalError, OtherProjects},
    text::{dollars, quantity},
    types::RunId,
};
use maud::{Markup, html};

use crate::{
    fault::Fault,
    language::Language,
    markdown,
    markup::{message, notice, shown},
    place::Place,
};

/// Reads the run or agent that has this id.
pub(super) fn read(place: &Place, id: &str, detail: Detail) -> Result<RecordedRun, Fault> {
    let run = place.project().read_run(id, detail);
    run.map_err(|error| explain(place, error))
}

/// Reads the page's run or agent in order to act on it, which a page may do only in the project that it names.
pub(super) fn read_own(place: &Place) -> Result<RecordedRun, Fault> {
    let run = read(place, place.item(), Detail::Answers)?;
    if run.view().project != place.project().root() {
        return Err(elsewhere(place, &run.view().project));
    }
    Ok(run)
}

/// The handle of a run or agent of the page's project.
pub(super) fn open(place: &Place, id: &RunId) -> RunHandle {
    let project = place.project().clone();
    RunHandle::open(
        project,
        Opening::default(),
        id.as_str(),
        OtherProjects::Refuse,
    )
}

/// Words an error for the panel, which has none of the CLI's flags.
pub(super) fn explain(place: &Place, error: RunError) -> Fault {
    match error {
        RunError::Start(error) => place.explain(&error),
        RunError::Journal(JournalError::Elsewhere(project)) => elsewhere(place, &project),
        RunError::NoSuchChild { .. } => Fault::missing(place.words.word("fault.no_page")),
        other => other.into(),
    }
}

fn elsewhere(place: &Place, project: &Utf8Path) -> Fault {
    Fault::missing(place.words.text("run.elsewhere", &[&project]))
}

/// An agent's name, and a child's number.
pub(super) fn label(agent: &AgentView) -> String {
    let mut text = agent.name.clone();
    if let Some(number) = agent.id.path() {
        text.push_str(&format!(" #{number}"));
    }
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
    if let Some(model) = &agent.model {
        parts.push(model.to_string());
    }
    parts.join(" · ")
}

/// An agent's answer, or why it has none.
pub(super) fn ending(words: Language, agent: &AgentView) -> Markup {
    html! {
        @if let Some(error) = &agent.error { (notice("bad", message(error))) }
        @if agent.status == Status::Completed && !agent.answer.is_empty() {
            h2 { (words.word("run.answer")) }
            #answer {
                @match &agent.output {
                    Some(output) => pre { (shown(format!("{output:#}"))) },
                    None => (markdown::render(&agent.answer)),
                }
            }
        }
    }
}
