//! The text of `/tasks`.

use std::time::{Duration, SystemTime};

use depute_runtime::{LiveAgent, LiveCommand};
use depute_text::{count, dollars, one_line};
use depute_types::RunId;

use crate::{Activity, AgentProgress, RunHandle, RunView};

const MAX_STEP_CHARS: usize = 80;

/// Two lines for each sub-agent and background command that is running.
pub(super) fn list(handle: &RunHandle) -> String {
    let mut agents = handle.agents();
    agents.retain(|agent| agent.parent.is_some());
    agents.sort_by(|one, other| one.id.cmp_in_tree(&other.id));
    let commands = handle.commands();
    if agents.is_empty() && commands.is_empty() {
        return "No sub-agent or command is running.".into();
    }

    let view = handle.view();
    let view = view.read();
    let now = SystemTime::now();
    let mut lines: Vec<String> = agents
        .iter()
        .map(|agent| describe_agent(agent, &view, now))
        .collect();
    lines.extend(commands.iter().map(describe_command));

    let in_turn = view.turn.iter().flat_map(|turn| &turn.agents);
    let ended = in_turn
        .filter(|agent| agent.activity == Activity::Ended)
        .count();
    if ended > 0 {
        lines.push(format!("Ended: {}.", count(ended, "sub-agent")));
    }
    lines.join("\n")
}

fn describe_agent(agent: &LiveAgent, view: &RunView, now: SystemTime) -> String {
    let progress = view.turn.as_ref().and_then(|turn| turn.progress(&agent.id));
    let time = progress
        .map(|progress| progress.elapsed(now))
        .unwrap_or_default();
    let cost = dollars(view.agent(&agent.id).and_then(|agent| agent.usage.cost_usd));
    let step = progress.map(latest_step).unwrap_or_default();
    format!(
        "{} {}: {}\n    {}  {cost}  {step}",
        number(&agent.id),
        agent.name,
        agent.task,
        minutes(time)
    )
}

/// What the agent is doing, or else the call that it made last.
fn latest_step(progress: &AgentProgress) -> String {
    let step = match (&progress.wait, &progress.activity, &progress.last_call) {
        (Some(wait), _, _) => wait.cause.to_string(),
        (None, Activity::Delegating, _) => "delegating".into(),
        (None, Activity::Calling { tool, summary }, _) => format!("{tool} {summary}"),
        (None, _, Some(call)) => format!("thinking, after {call}"),
        (None, _, None) => "thinking".into(),
    };
    one_line(&step, MAX_STEP_CHARS)
}

fn describe_command(command: &LiveCommand) -> String {
    format!(
        "{} command: {}\n    {}  output in {}",
        number(&command.id),
        one_line(&command.command, 100),
        minutes(command.started.elapsed().unwrap_or_default()),
        command.output
    )
}

fn number(id: &RunId) -> String {
    format!("#{}", id.path().unwrap_or_default())
}

fn minutes(time: Duration) -> String {
    let seconds = time.as_secs();
    format!("{}:{:02}", seconds / 60, seconds % 60)
}
