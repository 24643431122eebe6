//! The messages in an agent's history.

use std::sync::Arc;

use serde_json::Value;

use super::closing_words::{Reference, reference_in};
use crate::{CallCounts, CallPattern, Image, ModelRef, ToolError, ToolOutput};

/// One step of an agent's history.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Message {
    /// The task, or a later message from the user or the runtime.
    User(String),
    /// The model's reply.
    Assistant(AssistantMessage),
    /// The results of all the calls in the reply before, in their order.
    Results(Vec<ToolResult>),
}

/// An earlier text needs this many bytes to count as a report.
const MIN_REPORT_BYTES: usize = 500;
/// How many earlier replies are searched for a report, unless the last reply says that there is one.
const REPLIES_SEARCHED: usize = 3;

impl Message {
    /// Whether it is a reply of the model's that calls no tool.
    pub fn is_reply_without_calls(&self) -> bool {
        matches!(self, Self::Assistant(reply) if reply.calls.is_empty())
    }

    /// Recovers the answer of a model that wrote its report beside a tool call, and then ended with a few words
    /// such as "See above."
    ///
    /// Returns the report followed by those words, or `None` if the last reply stands alone.
    pub fn answer_with_report(history: &[Arc<Self>]) -> Option<String> {
        let (last, earlier) = history.split_last()?;
        let last = last.as_reply()?;
        let closing = last.text.trim();
        if !last.calls.is_empty() {
            return None;
        }
        let limit = match reference_in(closing)? {
            Reference::Stated => usize::MAX,
            Reference::Implied => REPLIES_SEARCHED,
        };
        let report = earlier
            .iter()
            .rev()
            .filter_map(|message| message.as_reply())
            .take(limit)
            // A reply without a call answered an earlier prompt.
            .take_while(|reply| !reply.calls.is_empty())
            .map(|reply| reply.text.trim())
            .max_by_key(|text| text.len())?;
        (report.len() >= MIN_REPORT_BYTES).then(|| format!("{report}\n\n{closing}"))
    }

    fn as_reply(&self) -> Option<&AssistantMessage> {
        match self {
            Self::Assistant(reply) => Some(reply),
            Self::User(_) | Self::Results(_) => None,
        }
    }
}

/// What a model said, and the tools that it called.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct AssistantMessage {
    /// The reply's text, without any thinking.
    pub text: String,
    /// The tool calls in the reply.
    pub calls: Vec<ToolCall>,
    /// Reasoning and signatures that the same model needs back.
    pub opaque: Option<Opaque>,
}

impl AssistantMessage {
    /// A message without opaque reasoning.
    pub fn new(text: impl Into<String>, calls: Vec<ToolCall>) -> Self {
        Self {
            text: text.into(),
            calls,
            opaque: None,
        }
    }
}

/// Data that only one model understands, and that goes back to no other.
#[derive(Debug, Clone, PartialEq)]
pub struct Opaque {
    /// The model that produced the data.
    pub model: ModelRef,
    /// The data, in the form that the model's wire uses.
    pub data: Value,
}

impl Opaque {
    /// Tags `data` with its model.
    pub fn new(model: ModelRef, data: Value) -> Self {
        Self { model, data }
    }
}

/// A model's request to run a tool.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ToolCall {
    /// The id that pairs the call with its result.
    pub id: String,
    /// The tool's name.
    pub name: String,
    /// The arguments as the model wrote them, which may not be valid JSON.
    pub arguments: String,
}

impl ToolCall {
    /// A call of the tool `name`.
    pub fn new(
        id: impl Into<String>,
        name: impl Into<String>,
        arguments: impl Into<String>,
    ) -> Self {
        Self {
            id: id.into(),
            name: name.into(),
            arguments: arguments.into(),
        }
    }
}

/// The result of a [`ToolCall`].
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ToolResult {
    /// The call's id.
    pub call_id: String,
    /// The tool's name.
    pub name: String,
    /// The output, or what went wrong.
    pub text: String,
    /// The images that go with the text.
    pub images: Vec<Image>,
    /// Whether the call failed.
    pub is_error: bool,
    /// Whether it failed because a rule, a guard or a person refused it.
    pub is_denied: bool,
}

impl ToolResult {
    /// The text of a read whose result the history has already.
    pub const UNCHANGED: &str =
        "[Unchanged since you read it. That earlier result has exactly this text.]";

    /// The result of `call`.
    pub fn new(call: &ToolCall, outcome: Result<ToolOutput, ToolError>) -> Self {
        let is_error = outcome.is_err();
        let is_denied = outcome.as_ref().is_err_and(ToolError::is_denial);
        let ToolOutput { text, images, .. } = match outcome {
            Ok(output) => output,
            Err(error) => ToolOutput::from(error.to_string()),
        };
        Self {
            call_id: call.id.clone(),
            name: call.name.clone(),
            text,
            images,
            is_error,
            is_denied,
        }
    }

    /// Adds this result of `call` to an agent's counts.
    pub fn count_in(&self, counts: &mut CallCounts, call: &ToolCall) {
        counts.calls += 1;
        if self.is_denied {
            counts.denied += 1;
        } else if self.is_error {
            let arguments: Value = serde_json::from_str(&call.arguments).unwrap_or_default();
            match arguments["command"].as_str() {
                Some(command) if call.name == CallPattern::COMMAND => {
                    counts.add_failed_command(command)
                }
                _ => counts.failed += 1,
            }
        }
    }
}
