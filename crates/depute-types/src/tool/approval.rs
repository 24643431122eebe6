//! Asking a person whether a call may run.

use depute_text::revealed;
use serde_json::Value;

use crate::{BoxFuture, CallPattern, Edit, RunId};

/// Asks a person whether a call may run. The runtime puts one question at a time.
pub trait Approver: Send + Sync {
    /// Asks one question. The future is dropped if the run is cancelled before the answer comes.
    fn ask<'a>(&'a self, question: &'a Question) -> BoxFuture<'a, Answer>;
}

/// The person behind an [`Approver`], as a tool sees them.
pub trait Person: Send + Sync {
    /// Asks whether these changes to control files may stay.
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
    /// The tool's name.
    pub tool: String,
    /// The call's arguments.
    pub arguments: Value,
    /// Why the call needs approval.
    pub reason: String,
    /// For a change to a file, its unified diff. Show this in place of the arguments, since it says all that they
    /// do.
    pub diff: Option<String>,
    /// The rules that [`Answer::SaveRules`] and the answers like it would allow. Offer those only if there are some, and show them.
    pub rules: Vec<CallPattern>,
}

impl Question {
    /// A question about one call. Its `call_id` is left empty.
    pub fn new(run: RunId, agent: &str, tool: &str, arguments: Value, reason: &str) -> Self {
        Self {
            run,
            agent: agent.into(),
            call_id: String::new(),
            tool: tool.into(),
            arguments,
            reason: reason.into(),
            diff: None,
            rules: Vec::new(),
        }
    }

    /// Escapes each character that hides or moves others. If any rule has such a character, no rules are offered.
    #[must_use]
    pub fn revealed(mut self) -> Self {
        for text in [&mut self.agent, &mut self.tool, &mut self.reason] {
            *text = revealed(text).into_owned();
        }
        if let Some(diff) = &mut self.diff {
            // A carriage return at the end of a line hides nothing, so it needs no escape.
            let normalized = diff.replace("\r\n", "\n");
            *diff = revealed(&normalized).into_owned();
        }
        self.arguments = revealed_value(self.arguments);
        let needs_escapes = |rule: &CallPattern| {
            let text = rule.to_string();
            revealed(&text) != text
        };
        if self.rules.iter().any(needs_escapes) {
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
    /// Run the call this time.
    Once,
    /// Run this same call whenever it comes up in this run.
    ForThisRun,
    /// Refuse the call, and give the agent this message, which may be empty.
    No(String),
    /// Run the call, and allow the question's `rules` for the rest of this run or chat.
    RulesForThisRun,
    /// Run the call, and allow the question's `rules` in this project from now on.
    RulesForThisProject,
    /// Run the call, and allow the question's `rules` in every project from now on.
    SaveRules,
}
