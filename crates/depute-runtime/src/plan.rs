use std::time::Duration;

use camino::Utf8PathBuf;
use depute_policy::{Access, Grant, Rule, ThinkingChoice};
use depute_registry::Scope;
use depute_types::{ModelRef, ThinkingLevel};
use serde::Serialize;

use crate::roster::Roster;

/// A request to run one sub-agent.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Spawn {
    /// The agent's name.
    pub agent: String,
    /// What it should do.
    pub task: String,
    /// A file whose body is added to its system prompt.
    pub instructions_file: Option<Utf8PathBuf>,
    /// Overrides its model.
    pub model: Option<String>,
    /// Overrides its thinking level.
    pub thinking_level: Option<ThinkingLevel>,
    /// Overrides the JSON Schema that its answer must fit.
    pub output_schema: Option<serde_json::Value>,
    /// A model is asking, so an agent that isn't offered to models is refused.
    pub by_model: bool,
}

impl Spawn {
    /// A person's request, with nothing overridden.
    pub fn new(agent: impl Into<String>, task: impl Into<String>) -> Self {
        Self { agent: agent.into(), task: task.into(), ..Self::default() }
    }

    /// Adds an instructions file.
    #[must_use]
    pub fn instructions_file(self, path: impl Into<Utf8PathBuf>) -> Self {
        Self { instructions_file: Some(path.into()), ..self }
    }
}

/// What an agent will run with, and why. Its JSON is what `depute explain --json` prints.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Plan {
    /// The agent's name.
    pub name: String,
    /// Its scope, if it came from the registry.
    pub scope: Option<Scope>,
    /// Its file.
    pub path: Option<Utf8PathBuf>,
    /// The files, or built-in agent, of the same name that lost to it.
    pub shadows: Vec<String>,
    /// The names of its tools.
    pub tools: Vec<String>,
    /// The standing of each of the host's tools.
    pub grants: Vec<Grant>,
    /// The only folders that it may write.
    pub write_paths: Option<Vec<Utf8PathBuf>>,
    /// Its system prompt.
    pub system_prompt: String,
    /// Its model.
    pub model: PlannedModel,
    /// Its thinking level.
    pub thinking_level: ThinkingChoice,
    /// Its limit on turns; the main agent has none.
    pub max_turns: Option<u32>,
    /// Its limit on time; the main agent has none.
    #[serde(serialize_with = "seconds")]
    pub timeout: Option<Duration>,
    /// The JSON Schema that its answer must fit.
    pub output_schema: Option<serde_json::Value>,
    /// What the user should know.
    pub warnings: Vec<String>,
    /// Its file's own limits on turns and time, which outlast a resume.
    #[serde(skip)]
    pub(crate) own_limits: (Option<u32>, Option<Duration>),
    /// The agents that it may spawn. Only the main agent has any.
    #[serde(skip)]
    pub(crate) roster: Option<Roster>,
}

/// A plan's model.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct PlannedModel {
    /// The model. Without one, a plan can be shown but not run.
    pub value: Option<ModelRef>,
    /// The rule that won.
    pub rule: Rule,
    /// What is tried next if the provider has retired it.
    pub fallbacks: Vec<ModelRef>,
}

fn seconds<S: serde::Serializer>(time: &Option<Duration>, serializer: S) -> Result<S::Ok, S::Error> {
    time.map(|time| time.as_secs_f64()).serialize(serializer)
}

impl Plan {
    /// The agent's grant of this tool, unless it doesn't have it.
    pub(crate) fn grant(&self, tool: &str) -> Option<&Grant> {
        self.grants.iter().find(|grant| grant.tool == tool && grant.access != Access::Absent)
    }
}
