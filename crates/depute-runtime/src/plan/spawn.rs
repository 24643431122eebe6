//! A request for a sub-agent.

use camino::Utf8PathBuf;
use depute_registry::Scope;
use depute_types::{Restrictions, RunId, ThinkingLevel};

/// A request to run one sub-agent.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Spawn {
    /// The agent's name.
    pub agent: String,
    /// The scope to take the agent from, even if another scope has one that wins the name.
    pub scope: Option<Scope>,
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
    /// An earlier sub-agent that is given the task, in place of a new one. Then only the task counts.
    pub resume: Option<RunId>,
    /// Whether the parent carries on while the sub-agent works. With `None`, the agent's file decides. It plays no part
    /// for a sub-agent that is a run of its own.
    pub background: Option<bool>,
    pub(crate) parent: Parent,
}

/// What binds a sub-agent because of the agent that spawns it. The default is a person, who binds nothing.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Parent {
    /// The parent's level, which is 0 for a main agent.
    pub(crate) depth: u32,
    pub(crate) inherited: Restrictions,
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
