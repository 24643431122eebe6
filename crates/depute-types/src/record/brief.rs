use serde::{Deserialize, Serialize};

use crate::{ModelRef, Restrictions, RunId, Script, ThinkingLevel, ToolSet};

/// What an agent, a batch or a workflow started with. It holds restrictions, and never an approval.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Brief {
    /// The agent's name.
    pub agent: String,
    /// The name that a script or a batch gave this piece of work.
    pub label: Option<String>,
    /// Whether this is a sub-agent, a main agent, a batch or a workflow.
    pub kind: RunKind,
    /// Who started the agent, unless it is the root of its run.
    pub spawned_by: Option<SpawnedBy>,
    /// The agent's level: 1 for a sub-agent that a main agent or a person started, and one more for each below that.
    pub depth: u32,
    /// The task, followed by any prompts that the agent was resumed with.
    pub task: String,
    /// The agent's model, then any that follow if that is retired.
    pub models: Vec<ModelRef>,
    /// The agent's thinking level.
    pub thinking_level: Option<ThinkingLevel>,
    /// The agent's sampling temperature.
    pub temperature: Option<f64>,
    /// The agent's system prompt.
    pub system_prompt: String,
    /// The commands that its skills embed, whose output it is given before its first request.
    pub skill_commands: Vec<String>,
    /// The agent's restrictions. [`all_restrictions`](Self::all_restrictions) adds its list of tools to them.
    pub restrictions: Restrictions,
    /// The names of the agent's tools.
    pub tools: Vec<String>,
    /// The JSON Schema that the answer must fit.
    pub output_schema: Option<serde_json::Value>,
}

/// What a [`Brief`] is the start of.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum RunKind {
    /// A sub-agent, which does one task and spawns nobody.
    SubAgent,
    /// A sub-agent that may spawn others.
    Delegating {
        /// The name and the description of each agent that it was told of.
        roster: Vec<(String, String)>,
    },
    /// A main agent, which delegates.
    Main {
        /// The name and the description of each agent that it was told of.
        roster: Vec<(String, String)>,
        /// Whether its prompt couldn't list every skill, so that it has a tool to find the others.
        finds_skills: bool,
    },
    /// A batch, which has no model of its own. Its task is its rows, and each child's number is its row's line.
    Batch,
    /// A workflow, whose script starts its children. It has no model of its own either.
    Workflow(Box<Script>),
}

/// An agent's place in the tree of its run.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SpawnedBy {
    /// The agent or batch that it reports to.
    pub parent: RunId,
    /// The position of the call that started it, in the parent's reply or among a script's calls. A child that a person started has none, and
    /// neither has a batch's row.
    pub call: Option<usize>,
}

impl Brief {
    /// A sub-agent without tools or instructions.
    pub fn new(agent: impl Into<String>, task: impl Into<String>, model: ModelRef) -> Self {
        Self {
            agent: agent.into(),
            label: None,
            kind: RunKind::SubAgent,
            spawned_by: None,
            depth: 1,
            task: task.into(),
            models: vec![model],
            thinking_level: None,
            temperature: None,
            system_prompt: String::new(),
            skill_commands: Vec::new(),
            restrictions: Restrictions::default(),
            tools: Vec::new(),
            output_schema: None,
        }
    }

    /// Whether this is a main agent's brief.
    pub fn is_main(&self) -> bool {
        matches!(self.kind, RunKind::Main { .. })
    }

    /// Whether this is a batch's brief.
    pub fn is_batch(&self) -> bool {
        self.kind == RunKind::Batch
    }

    /// The script, if this is a workflow's brief.
    pub fn script(&self) -> Option<&Script> {
        match &self.kind {
            RunKind::Workflow(script) => Some(script),
            _ => None,
        }
    }

    /// In a `task` that is followed by prompts, replaces the latest prompt that is `typed` with `text`.
    pub fn rephrase_prompt(task: &mut String, typed: &str, text: &str) {
        let prompt = format!("\n\n{typed}");
        let is_whole = |start: &usize| {
            let rest = &task[start + prompt.len()..];
            rest.is_empty() || rest.starts_with("\n\n")
        };
        let mut starts = task.rmatch_indices(&prompt).map(|(start, _)| start);
        if let Some(start) = starts.find(is_whole) {
            task.replace_range(start + 2..start + prompt.len(), text);
        }
    }

    /// All that binds the agent when it is resumed.
    pub fn all_restrictions(&self) -> Restrictions {
        self.restrictions
            .clone()
            .only_tools(&ToolSet::only(&self.tools))
    }
}
