use std::{collections::BTreeSet, fmt};

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

use crate::{CallCounts, Isolation, ModelRef, RunId, Usage, Verification};

/// How a run ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    /// With a real answer.
    Completed,
    /// It used up its turns.
    TurnLimit,
    /// The run's budget is spent.
    Budget,
    /// It kept making the same calls, with the same results.
    Looping,
    /// Its process died before it ended, or its record could not be written.
    Interrupted,
    /// Only in a record: it is still going.
    Running,
    /// It used up its time.
    Timeout,
    /// It was stopped.
    Cancelled,
    /// Anything else.
    Failed,
}

impl Status {
    /// Whether the agent was stopped from outside, so that resuming its run goes on with it.
    pub fn is_unfinished(self) -> bool {
        matches!(
            self,
            Self::Budget | Self::Cancelled | Self::Interrupted | Self::Running
        )
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What came of a run.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The run.
    pub id: RunId,
    /// The agent's name; the main agent's is `main`.
    pub agent: String,
    /// The name that a script or a batch gave this piece of work.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// How it ended.
    pub status: Status,
    /// The answer, or whatever it had if it did not complete.
    pub answer: String,
    /// The model that it ended on.
    pub model: ModelRef,
    /// What it and its children used.
    pub usage: Usage,
    /// The files that it and its children changed in the project, relative to that.
    pub changed_files: BTreeSet<Utf8PathBuf>,
    /// What the user should know of it and its children, each once.
    pub warnings: Vec<String>,
    /// Its children, in the order of their spawns.
    pub children: Vec<Report>,
    /// Why it did not complete.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The answer as JSON, if it was held to a schema. A workflow's is the value that its script returned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<serde_json::Value>,
    /// What came of its changes, if it worked in a private copy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub isolation: Option<Isolation>,
    /// How its own calls went.
    pub activity: CallCounts,
    /// What came of the command that checked its answer, if one ran.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verification: Option<Verification>,
    /// Whether its parent carried on while it worked.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub background: bool,
    /// Whether it alone was stopped, or reached a cost limit of its own, while the rest of the run continued.
    #[serde(skip)]
    pub ended_alone: bool,
}

impl Report {
    /// The report of a run that has done nothing.
    pub fn new(id: RunId, agent: impl Into<String>, model: ModelRef, status: Status) -> Self {
        Self {
            id,
            agent: agent.into(),
            label: None,
            status,
            answer: String::new(),
            model,
            usage: Usage::default(),
            changed_files: BTreeSet::new(),
            warnings: Vec::new(),
            children: Vec::new(),
            error: None,
            output: None,
            isolation: None,
            activity: CallCounts::default(),
            verification: None,
            background: false,
            ended_alone: false,
        }
    }

    /// Takes the value that a workflow's script has returned. A text is its answer as it is, and `null` is no answer.
    pub fn set_returned(&mut self, value: serde_json::Value) {
        self.answer = match &value {
            serde_json::Value::Null => String::new(),
            serde_json::Value::String(text) => text.clone(),
            other => other.to_string(),
        };
        self.output = Some(value);
    }

    /// Whether it completed, and any change of its own that was meant to be merged is in the project.
    pub fn is_success(&self) -> bool {
        self.status == Status::Completed
            && !self.isolation.as_ref().is_some_and(Isolation::has_failed)
    }

    /// Whether the agent was stopped with its whole run, so that resuming the run continues it.
    pub fn is_suspended(&self) -> bool {
        self.status.is_unfinished() && !self.ended_alone
    }

    /// This report, and then those of all agents beneath it, each before its children.
    pub fn agents(&self) -> Vec<&Self> {
        let mut agents = vec![self];
        for child in &self.children {
            agents.extend(child.agents());
        }
        agents
    }

    /// Adds a child, with its usage, changed files and warnings.
    pub fn adopt(&mut self, child: Self) {
        self.count_in(&child);
        self.children.push(child);
    }

    /// Adds another's usage, changed files and warnings, without keeping it as a child.
    pub fn count_in(&mut self, other: &Self) {
        self.usage += other.usage;
        self.changed_files
            .extend(other.changed_files.iter().cloned());
        for warning in &other.warnings {
            if !self.warnings.contains(warning) {
                self.warnings.push(warning.clone());
            }
        }
    }
}
