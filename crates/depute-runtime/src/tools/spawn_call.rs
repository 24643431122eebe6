//! What a model is told of `spawn_agent`, and what its calls ask for.

use std::sync::LazyLock;

use depute_types::{
    Arguments, Effect, RUN_WORKFLOW, RunId, SPAWN_AGENT, ToolCall, ToolError, ToolSpec,
    tool_arguments,
};
use serde_json::Value;

use crate::{
    dispatch::arguments,
    plan::{Roster, Spawn},
};

const INTRODUCTION: &str = "Give a task to a sub-agent and get its answer. It sees nothing else, so make the task \
    complete. Calls in one turn run side by side. Agents:";

tool_arguments! {
    struct SpawnArguments {
        agent: String,
        task: String,
        /// Leave it out, unless a skill that you have read names such a file. Then give its absolute path
        instructions_file: Option<String>,
        /// Optional: a sub-agent's id, to give it a further task. It remembers its work. A running one gets it as a message
        resume: Option<String>,
        /// Optional: return at once. The result comes later, as a message
        background: Option<bool>,
    }
}

/// The tool as a model is offered it, with the agents of `roster` in its description.
pub(super) fn spec(roster: &Roster) -> ToolSpec {
    let description = format!("{INTRODUCTION}{}", roster.listing());
    ToolSpec::new(
        SPAWN_AGENT,
        Effect::Read,
        description,
        SpawnArguments::schema(),
    )
}

/// The tool for a caller to which no result can be pushed.
pub(crate) fn foreground_spec(roster: &Roster) -> ToolSpec {
    let mut spec = spec(roster);
    let properties = &mut spec.parameters["properties"];
    properties["resume"]["description"] =
        "Optional: a finished sub-agent's id, to give it a further task. It remembers its work"
            .into();
    if let Some(properties) = properties.as_object_mut() {
        properties.remove("background");
    }
    spec
}

/// Whether a call starts a child, be that an agent or a workflow.
pub(crate) fn is_spawn(call: &ToolCall) -> bool {
    call.name == SPAWN_AGENT || call.name == RUN_WORKFLOW
}

impl Spawn {
    /// What a model asks for with these arguments of [`spawn_agent`](crate::Session::spawn_tool).
    pub fn from_call(arguments: Value) -> Result<Self, ToolError> {
        static SPEC: LazyLock<ToolSpec> = LazyLock::new(|| spec(&Roster(Vec::new())));
        let arguments = arguments::check(serde_json::from_value(arguments)?, &SPEC)?;
        let SpawnArguments {
            agent,
            task,
            instructions_file,
            resume,
            background,
        } = serde_json::from_value(arguments)?;
        Ok(Self {
            instructions_file: instructions_file
                .filter(|path| !path.trim().is_empty())
                .map(Into::into),
            resume: resume
                .as_deref()
                .map(str::trim)
                .filter(|id| !id.is_empty())
                .map(RunId::new),
            background,
            by_model: true,
            ..Self::new(agent, task)
        })
    }
}
