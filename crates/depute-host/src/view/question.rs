//! A question for the user, as every front end shows it.

use depute_types::{Answer, CallPattern, Question, RunId};
use serde_json::{Map, Value};

/// A call that waits for the user's approval.
///
/// Its texts come from a model or a file, so show them as text. Characters that hide or move others are escaped.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct QuestionView {
    /// Counts a handle's questions from 1. An answer names it, so that a late one can't approve the next question.
    pub number: usize,
    /// The id of the agent that asks.
    pub agent: RunId,
    /// The name of the agent that asks.
    pub agent_name: String,
    /// The id of the call, as in its events. It may be empty.
    pub call_id: String,
    /// The tool that the agent wants to use.
    pub tool: String,
    /// Why the call needs approval.
    pub reason: String,
    /// What is to be approved. Show all of it.
    pub subject: QuestionSubject,
    /// The answers on offer.
    pub choices: Vec<Choice>,
    /// The rules that [`Choice::SaveRules`] and the choices like it would allow.
    pub rules: Vec<CallPattern>,
}

/// What a question asks the user to approve.
#[derive(Debug, Clone, PartialEq)]
pub enum QuestionSubject {
    /// A change to files.
    Change {
        /// The first file that changes.
        path: String,
        /// The change, as a unified diff.
        diff: String,
    },
    /// Any other call, by its arguments.
    Call(Map<String, Value>),
}

/// An answer that a question offers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Choice {
    /// Run the call this time.
    Once,
    /// Run this same call whenever it comes up in this run.
    ForThisRun,
    /// Run the call, and allow the question's [rules](QuestionView::rules) for the rest of this run or chat.
    RulesForThisRun,
    /// Run the call, and save those rules for this project.
    RulesForThisProject,
    /// Run the call, and save those rules for every project.
    SaveRules,
    /// Don't run the call.
    No,
}

impl Choice {
    /// The answer that this choice gives. Only a [`No`](Self::No) passes `message` on to the agent.
    pub fn answer(self, message: &str) -> Answer {
        match self {
            Self::Once => Answer::Once,
            Self::ForThisRun => Answer::ForThisRun,
            Self::RulesForThisRun => Answer::RulesForThisRun,
            Self::RulesForThisProject => Answer::RulesForThisProject,
            Self::SaveRules => Answer::SaveRules,
            Self::No => Answer::No(message.into()),
        }
    }
}

impl QuestionView {
    pub(crate) fn new(number: usize, question: &Question) -> Self {
        let subject = match &question.diff {
            Some(diff) => QuestionSubject::Change {
                path: depute_diff::first_path(diff).into(),
                diff: diff.clone(),
            },
            None => {
                QuestionSubject::Call(question.arguments.as_object().cloned().unwrap_or_default())
            }
        };
        let mut choices = vec![Choice::Once, Choice::ForThisRun];
        if !question.rules.is_empty() {
            choices.extend([
                Choice::RulesForThisRun,
                Choice::RulesForThisProject,
                Choice::SaveRules,
            ]);
        }
        choices.push(Choice::No);
        Self {
            number,
            agent: question.run.clone(),
            agent_name: question.agent.clone(),
            call_id: question.call_id.clone(),
            tool: question.tool.clone(),
            reason: question.reason.clone(),
            subject,
            choices,
            rules: question.rules.clone(),
        }
    }
}
