//! All that a run's models, scripts and judge were shown. A recorded reply is valid only while that stays the same.

use std::collections::BTreeMap;

use depute_runtime::output_in_message;
use depute_text::of_json;
use depute_types::{
    CallPattern, Message, RUN_WORKFLOW, SPAWN_AGENT, ToolCall, ToolResult, Transcript,
};
use serde_json::Value;

use crate::{
    comparable::{self, Origin},
    placeholders::{Placeholders, SKILLS},
    transcript::{self, agent_key},
};

const FILE_TOOLS: [&str; 6] = [
    "read_file",
    "glob",
    "grep",
    "git",
    "edit_file",
    "write_file",
];
/// These give only Depute's own words, and what other agents have said. Those agents' calls are compared on their own.
const TOOLS_WITHOUT_FACTS: [&str; 4] = [SPAWN_AGENT, RUN_WORKFLOW, "stop", "find_skill"];

/// Each agent's observations in order, by [`agent_key`].
pub(crate) type Observations = BTreeMap<String, Vec<Observation>>;

/// One thing that an agent was shown.
pub(crate) struct Observation {
    /// What it is, for people.
    pub(crate) label: String,
    pub(crate) outcome: Outcome,
    pub(crate) text: String,
    /// It is `None` where only the outcome counts.
    pub(crate) origin: Option<Origin>,
}

/// How a call ended.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Outcome {
    Done,
    Exited(i32),
    Failed,
    Denied,
}

impl Outcome {
    /// Its form in a recording.
    pub(crate) fn name(self) -> String {
        match self {
            Self::Done | Self::Exited(0) => "ok".into(),
            Self::Exited(code) => format!("exit code {code}"),
            Self::Failed => "failed".into(),
            Self::Denied => "denied".into(),
        }
    }
}

impl Observation {
    pub(crate) fn new(label: &str, text: &str, origin: Origin) -> Self {
        Self {
            label: label.into(),
            outcome: Outcome::Done,
            text: text.into(),
            origin: Some(origin),
        }
    }

    fn of_call(call: &ToolCall, result: &ToolResult) -> Self {
        let arguments: Value = serde_json::from_str(&call.arguments).unwrap_or_default();
        let is_command = call.name == CallPattern::COMMAND;
        let outcome = match comparable::exit_code(&result.text) {
            _ if result.is_denied => Outcome::Denied,
            _ if !result.is_error => Outcome::Done,
            Some(code) if is_command => Outcome::Exited(code),
            _ => Outcome::Failed,
        };
        let origin = match &*call.name {
            _ if result.is_denied => None,
            // Such a command only says that it has started, and its end comes as a message.
            _ if is_command && result.text.starts_with("It runs in the background") => None,
            _ if is_command => Some(Origin::Command),
            tool if TOOLS_WITHOUT_FACTS.contains(&tool) => None,
            tool if FILE_TOOLS.contains(&tool) => (!result.is_error).then_some(Origin::Files),
            _ => Some(Origin::Elsewhere),
        };
        let subject = ["command", "pattern", "path", "agent", "url"]
            .iter()
            .find_map(|key| arguments.get(key));
        let mut text = result.text.clone();
        text.extend(
            result
                .images
                .iter()
                .map(|image| format!("\n{}", image.base64)),
        );
        Self {
            label: format!("{} {}", call.name, subject.map(of_json).unwrap_or_default()),
            outcome,
            text,
            origin,
        }
    }

    /// The lines that count, in their order as shown.
    pub(crate) fn lines(&self) -> Vec<String> {
        self.origin
            .map_or_else(Vec::new, |origin| comparable::lines(&self.text, origin))
    }
}

/// What each agent of a run was shown. `task` is the case's, which a recording keeps track of in another way.
pub(crate) fn of_run(run: &Transcript, task: &str, placeholders: &Placeholders) -> Observations {
    let mut all = Observations::new();
    let mut pending = vec![(run, true)];
    while let Some((agent, has_task_from_a_file)) = pending.pop() {
        let mut observations = Vec::new();
        if has_task_from_a_file {
            observations.extend(of_task(agent, task, placeholders));
        }
        observations.extend(of_messages(agent, placeholders));
        observations.extend(of_script_commands(agent));
        for observation in &mut observations {
            let is_printed = observation.origin == Some(Origin::Command);
            observation.text = placeholders.mark_paths(&observation.text, is_printed);
        }
        all.insert(agent_key(&agent.own.id), observations);
        // A model's children get their tasks from its recorded replies.
        let is_script = agent.brief.script().is_some();
        pending.extend(agent.children.iter().map(|child| (child, is_script)));
    }
    all
}

/// A task that a script has written, or that a command's file has added to.
fn of_task(
    agent: &Transcript,
    case_task: &str,
    placeholders: &Placeholders,
) -> Option<Observation> {
    let task = &agent.brief.task;
    let is_root = agent.own.id.path().is_none();
    if agent.brief.script().is_some() || (is_root && !case_task.starts_with('/')) {
        return None;
    }
    // A bundled skill is Depute's own wording.
    let is_bundled = placeholders.mark_paths(task, true).contains(SKILLS);
    (!is_bundled).then(|| Observation::new("the task", task, Origin::Command))
}

fn of_messages(agent: &Transcript, placeholders: &Placeholders) -> Vec<Observation> {
    let mut observations = Vec::new();
    let mut reads: Vec<(Value, &ToolResult)> = Vec::new();
    let mut turns = transcript::turns(agent);
    for message in &agent.messages {
        if let Message::User(text) = &**message
            && let Some(output) = output_in_message(text)
        {
            let label = "what a hook, a verification or a background command printed";
            observations.push(Observation::new(label, &output, Origin::Command));
        }
        if !matches!(**message, Message::Assistant(_)) {
            continue;
        }
        let Some((reply, results)) = turns.next() else {
            break;
        };
        for (call, mut result) in reply.calls.iter().zip(results) {
            if call.name == "read_file" {
                let arguments = serde_json::from_str(&call.arguments).unwrap_or_default();
                result = text_behind(&arguments, result, &reads);
                reads.push((arguments, result));
            }
            let mut observation = Observation::of_call(call, result);
            // A bundled skill is Depute's own wording.
            if call.name == "read_file"
                && placeholders
                    .mark_paths(&call.arguments, true)
                    .contains(SKILLS)
            {
                observation.origin = None;
            }
            observations.push(observation);
        }
    }
    observations
}

/// The earlier result that a read only refers to. Whether it does depends on summaries, of which a replay has none.
fn text_behind<'a>(
    arguments: &Value,
    result: &'a ToolResult,
    earlier: &[(Value, &'a ToolResult)],
) -> &'a ToolResult {
    if result.text != ToolResult::UNCHANGED {
        return result;
    }
    let same_call = earlier.iter().rfind(|(other, _)| other == arguments);
    let same_file = earlier
        .iter()
        .rfind(|(other, _)| other["path"] == arguments["path"]);
    same_call.or(same_file).map_or(result, |(_, result)| result)
}

/// A script's commands run in the order of its timing, so they are sorted by their text.
fn of_script_commands(agent: &Transcript) -> Vec<Observation> {
    let mut observations = Vec::new();
    for call in &agent.script_calls {
        let Some(command) = &call.command else {
            continue;
        };
        let result = call.result.as_ref();
        let output = result.map_or("it was denied, or could not start", |result| &result.output);
        let mut observation = Observation::new(&format!("bash {command}"), output, Origin::Command);
        observation.outcome = result.map_or(Outcome::Denied, |result| Outcome::Exited(result.code));
        observations.push(observation);
    }
    observations.sort_by(|a, b| a.label.cmp(&b.label));
    observations
}
