use serde_json::Value;

use crate::{BoxFuture, CallPattern, Edit, RunId};
use depute_text::revealed;

/// Asks a person whether a call may run. The runtime puts one question at a time.
pub trait Approver: Send + Sync {
    /// Gets the answer. The future is dropped if the run is cancelled meanwhile.
    fn ask<'a>(&'a self, question: &'a Question) -> BoxFuture<'a, Answer>;
}

/// The person behind an [`Approver`], as a tool sees them.
pub trait Person: Send + Sync {
    /// Whether these changes to control files may stay.
    fn keeps(&self, edits: Vec<Edit>) -> BoxFuture<'_, bool>;
}

/// A call that waits for approval. Its texts come from a model or a file, so show them as text. The runtime has escaped
/// each character in them that hides or moves others.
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
        Self {
            run,
            agent,
            call_id: String::new(),
            tool,
            arguments,
            reason,
            diff: None,
            rules: Vec::new(),
        }
    }

    /// The same, with an escape for each character that hides or moves others. A rule that has one is not offered.
    #[must_use]
    pub fn revealed(mut self) -> Self {
        for text in [&mut self.agent, &mut self.tool, &mut self.reason] {
            *text = revealed(text).into_owned();
        }
        // A file's line ends hide nothing.
        self.diff = self
            .diff
            .map(|diff| revealed(&diff.replace("\r\n", "\n")).into_owned());
        self.arguments = revealed_value(self.arguments);
        if self
            .rules
            .iter()
            .map(ToString::to_string)
            .any(|rule| revealed(&rule) != rule)
        {
            self.rules.clear();
        }
        self
    }
}

fn revealed_value(value: Value) -> Value {
    match value {
        Value::String(text) => revealed(&text).into(),
        Value::Array(items) => items.into_iter().map(revealed_value).collect(),
        Value::Object(fields) => fields
            .into_iter()
            .map(|(name, value)| (revealed(&name).into_owned(), revealed_value(value)))
            .collect(),
        other => other,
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
