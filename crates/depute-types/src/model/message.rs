use std::sync::Arc;

use serde_json::Value;

use crate::{ModelRef, ToolError, ToolOutput};

/// One step of an agent's history.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Message {
    /// The task, or a later word from the user or the runtime.
    User(String),
    /// The model's reply.
    Assistant(AssistantMessage),
    /// The results of all the calls in the reply before, in their order.
    Results(Vec<ToolResult>),
}

impl Message {
    /// The answer of a history that ends in a few words, such as "See above.", soon after a long text that came
    /// beside a tool call: that text, and then those words. `None` where the last reply stands alone.
    pub fn answer_with_report(history: &[Arc<Self>]) -> Option<String> {
        const FEW_WORDS: usize = 200;
        const REPORT: usize = 500;
        let Self::Assistant(last) = &**history.last()? else {
            return None;
        };
        let (words, lower) = (last.text.trim(), last.text.to_lowercase());
        let says = |wanted| {
            lower
                .split(|c: char| !c.is_alphanumeric() && c != '_')
                .any(|word| word == wanted)
        };
        let points_back = says("above");
        // A program may be waiting for exactly `SAFE`, `42` or some JSON.
        let is_token =
            words.bytes().all(|byte| byte.is_ascii_graphic()) && !words.ends_with(['.', '!']);
        let is_value = serde_json::from_str::<Value>(words).is_ok()
            || (is_token && !says("done") && !points_back);
        if !last.calls.is_empty() || words.len() >= FEW_WORDS || is_value {
            return None;
        }
        let replies = history
            .iter()
            .rev()
            .skip(1)
            .filter_map(|message| match &**message {
                Self::Assistant(reply) => Some(reply),
                _ => None,
            });
        // A reply without a call answered an earlier prompt.
        let replies = replies
            .take(if points_back { usize::MAX } else { 3 })
            .take_while(|it| !it.calls.is_empty());
        let report = replies
            .map(|reply| reply.text.trim())
            .max_by_key(|text| text.len())?;
        (report.len() >= REPORT).then(|| format!("{report}\n\n{words}"))
    }
}

/// What a model said, and the tools that it called.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct AssistantMessage {
    /// Its text, without any thinking.
    pub text: String,
    /// Its tool calls.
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
#[non_exhaustive]
pub struct Opaque {
    /// The model that produced it.
    pub model: ModelRef,
    /// In the form of that model's wire.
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
    /// Pairs it with its result.
    pub id: String,
    /// The tool's name.
    pub name: String,
    /// JSON text as the model wrote it, which may be broken.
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

/// What came of a [`ToolCall`].
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ToolResult {
    /// The call's id.
    pub call_id: String,
    /// The tool's name.
    pub name: String,
    /// The output, or what went wrong.
    pub text: String,
    /// An image that goes with the text.
    pub image: Option<Image>,
    /// Whether the call failed.
    pub is_error: bool,
}

impl ToolResult {
    /// The result of `call`.
    pub fn new(call: &ToolCall, outcome: Result<ToolOutput, ToolError>) -> Self {
        let is_error = outcome.is_err();
        let ToolOutput { text, image } = outcome.unwrap_or_else(|error| error.to_string().into());
        Self {
            call_id: call.id.clone(),
            name: call.name.clone(),
            text,
            image,
            is_error,
        }
    }
}

/// An image for a model to look at.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Image {
    /// Such as `image/png`.
    pub media_type: String,
    /// The file's bytes in standard Base64, as every wire takes them.
    pub base64: String,
}

impl Image {
    /// An image of this type.
    pub fn new(media_type: impl Into<String>, base64: impl Into<String>) -> Self {
        Self {
            media_type: media_type.into(),
            base64: base64.into(),
        }
    }
}
