//! What goes into a handle, and what comes out.

use std::sync::Arc;

use depute_runtime::{Spawn, WorkflowRequest};
use depute_types::{Event, Report, RunId};

use crate::QuestionView;

/// Work for a run's agents. [`RunHandle::start`](crate::RunHandle::start) makes a [`Turn`](crate::Turn) of it.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Operation {
    /// Gives the agent its first task, a follow-up, or the next turn of a chat.
    Prompt(String),
    /// Resumes a recorded run where it stopped, without a further prompt.
    Resume,
    /// Runs a sub-agent. In a chat it is a child of the main agent, and otherwise the first agent of a new run.
    Spawn {
        /// The sub-agent and its task.
        spawn: Box<Spawn>,
        /// In a chat, the user's own words, which the main agent is told with the result.
        prompt: String,
    },
    /// Takes a chat's next turn, with a skill's body added to the prompt.
    Skill {
        /// The skill's name.
        skill: String,
        /// The user's words.
        prompt: String,
    },
    /// Replaces a chat's history with a summary.
    Compact,
    /// Starts a batch as a new run.
    Batch {
        /// JSON Lines of `{agent, task}`, with optional `instructions_file`, `id`, `model`, `label` and `verify`.
        rows: String,
        /// The JSON Schema that every row's answer must fit.
        output_schema: Option<serde_json::Value>,
    },
    /// Resumes the rows of a recorded batch that did not complete, or whose reports may not have been delivered.
    ResumeBatch,
    /// Starts a workflow as a new run. [`Resume`](Self::Resume) goes on with one. In a chat, a prompt such as `/NAME` starts one.
    Workflow(Box<WorkflowRequest>),
    /// Merges kept changes into the project, all or none. They pass the user's rules, so this may ask a question.
    Apply {
        /// Whose changes to take.
        authors: Authors,
        /// Whether a conflict is written out between markers, and stops nothing.
        markers: bool,
    },
}

impl Operation {
    /// A [`Prompt`](Self::Prompt) with this text.
    pub fn prompt(text: impl Into<String>) -> Self {
        Self::Prompt(text.into())
    }

    /// A [`Spawn`](Self::Spawn) whose task is also the user's words.
    pub fn spawn(spawn: Spawn) -> Self {
        Self::Spawn {
            prompt: spawn.task.clone(),
            spawn: Box::new(spawn),
        }
    }
}

/// Whose kept work an operation takes. A handle that was opened by a child's id takes only that child's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Authors {
    /// Every agent of the run.
    WholeRun,
    /// Only the agent that the handle was opened by.
    ThisAgent,
}

/// What came of [`RunHandle::import_commits`](crate::RunHandle::import_commits).
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Imported {
    /// The run or agent that the handle was opened by.
    pub id: RunId,
    /// The branches and tags that were made in the project.
    pub names: Vec<String>,
}

/// Something that happened in a run. The handle's view already shows it.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum RunEvent {
    /// Something happened to one agent.
    Agent(Event),
    /// A question waits for its [answer](crate::RunHandle::answer). There is one at a time.
    Question(Arc<QuestionView>),
    /// The open question was answered, or its agent was stopped.
    QuestionClosed,
    /// The turn ended, with this report.
    TurnEnded(Box<Report>),
}
