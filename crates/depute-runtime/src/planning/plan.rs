use std::{collections::BTreeSet, time::Duration};

use camino::Utf8PathBuf;
use depute_policy::{Access, Grant, GrantRule, Rule, ThinkingChoice};
use depute_registry::Scope;
use depute_types::{Isolate, ModelRef, Restrictions, RunId, ThinkingLevel, ToolSet};
use serde::Serialize;

use super::roster::Roster;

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
    /// The names of further skills whose bodies are added to its system prompt. Any skill may be named.
    pub skills: Vec<String>,
    /// Overrides its model.
    pub model: Option<String>,
    /// Overrides its thinking level.
    pub thinking_level: Option<ThinkingLevel>,
    /// Overrides the JSON Schema that its answer must fit.
    pub output_schema: Option<serde_json::Value>,
    /// A model is asking, so an agent that isn't offered to models is refused.
    pub by_model: bool,
    /// A finished sub-agent that goes on with the task, in place of a new one. Then only the task counts.
    pub resume: Option<RunId>,
}

impl Spawn {
    /// A person's request, with nothing overridden.
    pub fn new(agent: impl Into<String>, task: impl Into<String>) -> Self {
        Self {
            agent: agent.into(),
            task: task.into(),
            ..Self::default()
        }
    }

    /// Adds an instructions file.
    #[must_use]
    pub fn instructions_file(self, path: impl Into<Utf8PathBuf>) -> Self {
        Self {
            instructions_file: Some(path.into()),
            ..self
        }
    }
}

/// What an agent will run with, and why. Its JSON is what `depute explain --json` prints.
///
/// Changing its tools, grants, `write_paths` or limits can narrow the agent, but never beyond its file's
/// restrictions or those of the session that starts it.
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
    /// The sampling temperature that its file asks for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub temperature: Option<f64>,
    /// Its limit on turns; the main agent has none.
    pub max_turns: Option<u32>,
    /// Its limit on time; the main agent has none.
    #[serde(serialize_with = "seconds")]
    pub timeout: Option<Duration>,
    /// The JSON Schema that its answer must fit.
    pub output_schema: Option<serde_json::Value>,
    pub(super) isolate: Isolate,
    /// What the user should know.
    pub warnings: Vec<String>,
    /// Its file's restrictions, and whether the run is read-only.
    #[serde(skip)]
    pub(super) restrictions: Restrictions,
    /// The tools that its file names in a list.
    #[serde(skip)]
    pub(crate) named_tools: BTreeSet<String>,
    #[serde(skip)]
    pub(crate) role: Role<Roster>,
}

/// What an agent is to its run. The main agent delegates by what it holds here.
#[derive(Debug, Clone)]
pub(crate) enum Role<T> {
    Main(T),
    /// It holds a slot while it works, and has the session's limits on turns and time.
    Sub,
}

impl<T> Role<T> {
    pub(crate) fn main(&self) -> Option<&T> {
        if let Self::Main(main) = self {
            Some(main)
        } else {
            None
        }
    }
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

fn seconds<S: serde::Serializer>(
    time: &Option<Duration>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    time.map(|time| time.as_secs_f64()).serialize(serializer)
}

impl Plan {
    /// Whether the agent would work in a private copy of the project.
    pub fn isolate(&self) -> Isolate {
        self.isolate
    }

    /// The agent's grant of this tool, unless it doesn't have it.
    pub(crate) fn grant(&self, tool: &str) -> Option<&Grant> {
        self.grants
            .iter()
            .find(|grant| grant.tool == tool && grant.access != Access::Absent)
    }

    /// What binds the agent in any session, and after a resume. Approvals and the user's limits are no part of it.
    pub(crate) fn restrictions(&self) -> Restrictions {
        // What its file asks for is there already, and a pattern may decide that.
        let is_added = |it: &&Grant| {
            (it.access, it.rule) == (Access::Asked, GrantRule::AgentFile)
                && !self.restrictions.asks_for(&it.tool)
        };
        let asked = self.grants.iter().filter(is_added);
        (self.restrictions.clone())
            .only_tools(&ToolSet::only(
                self.tools.iter().filter(|tool| self.grant(tool).is_some()),
            ))
            .ask_unless(&ToolSet::all_but(asked.map(|grant| &grant.tool)))
            .write_within(self.write_paths.as_deref())
    }

    pub(crate) fn restrict(&mut self, further: &Restrictions) {
        self.restrictions = std::mem::take(&mut self.restrictions).and(further);
    }

    /// All that is needed of it once its agent is set up.
    pub(crate) fn into_warnings(self) -> Vec<String> {
        self.warnings
    }

    /// Its model, then those that follow if that is retired.
    pub(crate) fn models(&self) -> Vec<ModelRef> {
        self.model
            .value
            .iter()
            .chain(&self.model.fallbacks)
            .cloned()
            .collect()
    }
}
