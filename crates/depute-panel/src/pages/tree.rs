//! The tree beside a conversation: a workflow's phases, each agent with its time, and the background commands.

use depute::{
    Status,
    host::{Activity, AgentView, RecordedRun},
    runtime::LiveCommand,
    text::one_line,
    types::RunId,
};
use maud::{Markup, html};

use super::{
    live_run::{Live, awaits_approval, recorded_wait},
    record,
    time_axis::TimeAxis,
};
use crate::{
    language::Language,
    markup::{self, badge, shown},
    place::Place,
};

/// An agent's row names so many of its files.
const NAMED_FILES: usize = 4;
const MAX_TASK_CHARS: usize = 120;

/// The tree of the whole run. It is empty for one agent that has started nothing.
pub(super) fn of(place: &Place, run: &RecordedRun, live: &Live) -> Markup {
    let words = place.words;
    let agents = &run.view().agents;
    let handle = live.active.as_ref().and_then(|active| active.handle());
    let commands = handle.map(|handle| handle.commands()).unwrap_or_default();
    let axis = TimeAxis::of(agents);
    html! {
        @for workflow in agents.iter().filter(|agent| !agent.phases.is_empty()) { (phases(words, workflow)) }
        @if agents.len() > 1 {
            h2 { (words.word("tree.title")) }
            p.hint.legend {
                span.work { (words.word("tree.working")) }
                span.wait { (words.word("tree.waiting")) }
            }
            @for agent in agents { (row(place, agent, agent.id == run.agent().id, live, &axis)) }
        }
        @if !commands.is_empty() {
            h2 { (words.word("tree.commands")) }
            @for command in &commands { (command_row(place, command)) }
        }
    }
}

/// The phases that a workflow has entered. The last one has the workflow's status.
fn phases(words: Language, workflow: &AgentView) -> Markup {
    html! {
        h2 { (words.say("tree.phases", &[&workflow.name])) }
        ol.phases {
            @for (index, title) in workflow.phases.iter().enumerate() {
                li {
                    (shown(title))
                    @if index + 1 == workflow.phases.len() { " " (markup::status(words, workflow.status)) }
                }
            }
        }
    }
}

fn row(place: &Place, agent: &AgentView, is_current: bool, live: &Live, axis: &TimeAxis) -> Markup {
    let words = place.words;
    let depth = agent.id.as_str().matches('.').count();
    let is_child = depth > 0;
    let kept = agent
        .isolation
        .as_ref()
        .filter(|isolation| isolation.is_waiting());
    let files = kept.map_or(&agent.changed_files, |kept| &kept.files);
    html! {
        .agent.child[is_child].deeper[depth > 1].current[is_current] id=(markup::id(&agent.id)) {
            a href=(place.link("/run", Some(agent.id.as_str()))) aria-current=[is_current.then_some("page")] {
                (record::label(agent))
            }
            (live.badge(words, agent))
            @if let Some(kept) = kept { (badge("warn", words.name("isolation", kept.state))) }
            @if is_child && agent.status == Status::Running { (stop_button(place, &agent.id, &record::label(agent))) }
            (axis.bar(agent))
            p.hint {
                (times(words, agent)) " · " (record::cost(words, agent))
                @if let Some(step) = step(words, agent, live) { br; (step) }
            }
            @if is_child {
                p.about {
                    (shown(one_line(&agent.task, MAX_TASK_CHARS)))
                    @for path in files.iter().take(NAMED_FILES) { " " code { (shown(path)) } }
                    @if files.len() > NAMED_FILES { " +" (files.len() - NAMED_FILES) }
                }
            }
        }
    }
}

fn times(words: Language, agent: &AgentView) -> String {
    let worked = format!("{:.1}", agent.periods.worked().as_secs_f64());
    let Some(waited) = agent.periods.notable_wait() else {
        return words.text("tree.worked", &[&worked]);
    };
    let waited = format!("{:.1}", waited.as_secs_f64());
    words.text("tree.worked_and_waited", &[&worked, &waited])
}

/// What a running agent is waiting for, or the call that it is making.
fn step(words: Language, agent: &AgentView, live: &Live) -> Option<Markup> {
    // The badge says so already.
    if awaits_approval(agent) {
        return None;
    }
    if let Some(wait) = live.wait(&agent.id) {
        return Some(words.relay(&wait.cause));
    }
    if let Some(cause) = recorded_wait(agent) {
        return Some(words.relay(cause));
    }
    match &live.view.turn.as_ref()?.progress(&agent.id)?.activity {
        Activity::Calling { tool, summary } => {
            Some(html! { code { (shown(tool)) " " (shown(summary)) } })
        }
        _ => None,
    }
}

fn command_row(place: &Place, command: &LiveCommand) -> Markup {
    let text = shown(one_line(&command.command, MAX_TASK_CHARS));
    html! {
        .agent id=(markup::id(&command.id)) {
            code { (text) }
            (stop_button(place, &command.id, &text))
        }
    }
}

fn stop_button(place: &Place, id: &RunId, name: &str) -> Markup {
    let words = place.words;
    html! {
        form id=(markup::id(("stop", id))) method="post" action=(place.link("/stop", Some(id.as_str()))) {
            button.danger aria-label=(words.text("tree.stop_one", &[&name])) { (words.word("tree.stop")) }
        }
    }
}
