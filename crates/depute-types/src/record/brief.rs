use std::time::Duration;

use camino::Utf8PathBuf;

use crate::{ModelRef, Restrictions, ThinkingLevel, ToolSet};

/// What an agent started with. It holds restrictions, and never an approval.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Brief {
    /// Its name.
    pub agent: String,
    /// Its task, followed by any prompts that it was resumed with.
    pub task: String,
    /// Its model, then any that follow if that is retired.
    pub models: Vec<ModelRef>,
    /// Its thinking level.
    pub thinking_level: Option<ThinkingLevel>,
    /// Its sampling temperature.
    pub temperature: Option<f64>,
    /// Its system prompt.
    pub system_prompt: String,
    /// Its restrictions. The six fields below spell some of them out, and [narrow](Self::all_restrictions) them.
    pub restrictions: Restrictions,
    /// Its tools.
    pub tools: Vec<String>,
    /// Those for which its file says to ask on every call.
    pub ask: Vec<String>,
    /// The only folders that it may write.
    pub write_paths: Option<Vec<Utf8PathBuf>>,
    /// Whether the run was read-only.
    pub read_only: bool,
    /// Its file's limit on turns.
    pub max_turns: Option<u32>,
    /// Its file's limit on time.
    pub timeout: Option<Duration>,
    /// The names and descriptions of the agents that it may spawn. Only the main agent has any.
    pub roster: Option<Vec<(String, String)>>,
    /// The JSON Schema that its answer must fit.
    pub output_schema: Option<serde_json::Value>,
    /// It is no agent but a batch: its task is the rows, and each child's number is its row's line.
    pub is_batch: bool,
}

impl Brief {
    /// A sub-agent without tools or instructions.
    pub fn new(agent: impl Into<String>, task: impl Into<String>, model: ModelRef) -> Self {
        Self {
            agent: agent.into(),
            task: task.into(),
            models: vec![model],
            thinking_level: None,
            temperature: None,
            system_prompt: String::new(),
            restrictions: Restrictions::default(),
            tools: Vec::new(),
            ask: Vec::new(),
            write_paths: None,
            read_only: false,
            max_turns: None,
            timeout: None,
            roster: None,
            output_schema: None,
            is_batch: false,
        }
    }

    /// Gives it these `tools`, within these restrictions.
    #[must_use]
    pub fn restricted(self, tools: Vec<String>, restrictions: Restrictions) -> Self {
        Self {
            ask: tools
                .iter()
                .filter(|tool| restrictions.always_asks_for(tool))
                .cloned()
                .collect(),
            write_paths: restrictions.write_paths().map(Into::into),
            read_only: restrictions.is_read_only(),
            max_turns: restrictions.max_turns(),
            timeout: restrictions.timeout(),
            tools,
            restrictions,
            ..self
        }
    }

    /// All that binds it when it is resumed.
    pub fn all_restrictions(&self) -> Restrictions {
        (self.restrictions.clone())
            .only_tools(&ToolSet::only(&self.tools))
            .ask_unless(&ToolSet::all_but(&self.ask))
            .write_within(self.write_paths.as_deref())
            .read_only(self.read_only)
            .turns_at_most(self.max_turns)
            .time_at_most(self.timeout)
    }
}
