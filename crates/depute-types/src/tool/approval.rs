use serde_json::Value;

use crate::{BoxFuture, CallPattern, RunId};

/// Asks a person whether a call may run. The runtime puts one question at a time.
pub trait Approver: Send + Sync {
    /// Gets the answer. The future is dropped if the run is cancelled meanwhile.
    fn ask<'a>(&'a self, question: &'a Question) -> BoxFuture<'a, Answer>;
}

/// A call that waits for approval. Its texts come from a model or a file, so show them as text.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Question {
    /// The calling agent's run.
    pub run: RunId,
    /// The calling agent's name.
    pub agent: String,
    /// The call's id, as in its events.
    pub call_id: String,
    /// The tool.
    pub tool: String,
    /// The call's arguments.
    pub arguments: Value,
    /// Why it is asked for.
    pub reason: String,
    /// For a change to a file, its unified diff, which says all that the arguments do.
    pub diff: Option<String>,
    /// The rules that [`Answer::SaveRules`] would save. Offer that answer only if there are some, and show them.
    pub rules: Vec<CallPattern>,
}

impl Question {
    /// A question about one call, as yet without its id.
    pub fn new(run: RunId, agent: &str, tool: &str, arguments: Value, reason: &str) -> Self {
        let (agent, tool, reason) = (agent.into(), tool.into(), reason.into());
        Self { run, agent, call_id: String::new(), tool, arguments, reason, diff: None, rules: Vec::new() }
    }
}

/// A person's answer to a [`Question`]. For a web host, or for searching, any answer holds for the whole run.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Answer {
    /// Run it this time.
    Once,
    /// Run this same call whenever it comes up in this run.
    ForThisRun,
    /// Don't, and give the agent this message, which may be empty.
    No(String),
    /// Run it, and allow the question's `rules` from now on.
    SaveRules,
}
