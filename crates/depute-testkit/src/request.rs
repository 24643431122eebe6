//! A request, as scripts and assertions see it.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::Wire;

/// A request, in one form for every wire.
#[derive(Debug, Clone, Default)]
pub struct Request {
    /// Its wire; `None` for a path that is no wire's, such as a sign-in's.
    pub wire: Option<Wire>,
    /// Its path and query.
    pub path: String,
    /// Its headers, by their names in lower case.
    pub headers: BTreeMap<String, String>,
    /// Its body as it came.
    pub text: String,
    /// Its body as JSON.
    pub body: Value,
    /// The model's id.
    pub model: String,
    /// The system prompt.
    pub system: String,
    /// The name and description of each tool on offer.
    pub tools: Vec<(String, String)>,
    /// The history.
    pub steps: Vec<Step>,
    /// How many requests were being served when it came, itself included.
    pub in_flight: usize,
}

/// One step of a history.
#[derive(Debug, Clone, PartialEq)]
pub enum Step {
    /// A user's text.
    User(String),
    /// A reply: its text, its calls and the signature of its reasoning.
    Assistant(String, Vec<Call>, Option<String>),
    /// A tool's result.
    Result(Outcome),
}

/// A tool call.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Call {
    /// Pairs it with its result.
    pub id: String,
    /// The tool.
    pub name: String,
    /// JSON text, which may be broken on purpose.
    pub arguments: String,
}

/// A tool's result.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Outcome {
    /// The call's id.
    pub id: String,
    /// Its text.
    pub text: String,
    /// Whether it is flagged as an error, on the wires that have a flag.
    pub is_error: bool,
    /// The media type of its image.
    pub image: Option<String>,
}

impl Request {
    /// The texts from the user, the task first.
    pub fn user_texts(&self) -> Vec<&str> {
        self.steps
            .iter()
            .filter_map(|step| {
                if let Step::User(text) = step {
                    Some(text.as_str())
                } else {
                    None
                }
            })
            .collect()
    }

    /// The first text from the user.
    pub fn task(&self) -> &str {
        self.user_texts().first().copied().unwrap_or_default()
    }

    /// Whether it asks for a summary of the history, in either of the runtime's two forms.
    pub fn asks_for_summary(&self) -> bool {
        matches!(self.steps.last(), Some(Step::User(text)) if text.contains("Summarise "))
    }

    /// How many replies the history holds.
    pub fn turn(&self) -> usize {
        self.steps
            .iter()
            .filter(|step| matches!(step, Step::Assistant(..)))
            .count()
    }

    /// Every tool result.
    pub fn results(&self) -> Vec<&Outcome> {
        outcomes(&self.steps)
    }

    /// The results since the last reply.
    pub fn last_results(&self) -> Vec<&Outcome> {
        outcomes(
            self.steps
                .rsplit(|step| matches!(step, Step::Assistant(..)))
                .next()
                .unwrap(),
        )
    }

    /// The names of the tools on offer.
    pub fn tool_names(&self) -> Vec<&str> {
        self.tools.iter().map(|(name, _)| name.as_str()).collect()
    }

    /// A header's value, or nothing.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }
}

fn outcomes(steps: &[Step]) -> Vec<&Outcome> {
    steps
        .iter()
        .filter_map(|step| {
            if let Step::Result(outcome) = step {
                Some(outcome)
            } else {
                None
            }
        })
        .collect()
}
