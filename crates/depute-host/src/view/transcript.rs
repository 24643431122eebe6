//! What one agent was told, said and did.

use std::{borrow::Cow, collections::HashSet, fmt};

use depute_types::{CallPattern, CallState, Message, ScriptCall, ToolResult, Transcript};
use serde::Serialize;
use serde_json::{Map, Value, json};

/// One item of an agent's transcript.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum TranscriptItem {
    /// The task, or a later message from the user or the calling agent.
    Prompt(String),
    /// What Depute told the agent, such as that a child has ended, or a summary of its history.
    Note(String),
    /// The text of one of the model's replies.
    Reply(String),
    /// A call that the model made.
    Call {
        /// The tool's name.
        tool: String,
        /// JSON as the model wrote it, which may be broken.
        arguments: String,
    },
    /// What a call gave back. The results of a reply follow all of its calls, in their order.
    Result {
        /// The output, or what went wrong.
        text: String,
        /// Whether the call failed.
        is_error: bool,
    },
}

/// The label of a [`TranscriptItem`]. It is shown, and written to JSON, in lower case.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// A prompt or a note.
    User,
    /// A reply.
    Agent,
    /// A call.
    Call,
    /// The result of a call that succeeded.
    Result,
    /// The result of a call that failed.
    Error,
}

impl fmt::Display for Role {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl TranscriptItem {
    /// The item's label.
    pub fn role(&self) -> Role {
        match self {
            Self::Prompt(_) | Self::Note(_) => Role::User,
            Self::Reply(_) => Role::Agent,
            Self::Call { .. } => Role::Call,
            Self::Result {
                is_error: false, ..
            } => Role::Result,
            Self::Result { is_error: true, .. } => Role::Error,
        }
    }

    /// The item as plain text.
    pub fn text(&self) -> Cow<'_, str> {
        match self {
            Self::Prompt(text)
            | Self::Note(text)
            | Self::Reply(text)
            | Self::Result { text, .. } => text.into(),
            Self::Call { tool, arguments } => format!("{tool} {arguments}").into(),
        }
    }

    /// The first text among a call's `arguments`, such as its path or its command. Without one, it is all of them.
    pub fn main_argument(arguments: &str) -> String {
        let parsed: Map<String, Value> = serde_json::from_str(arguments).unwrap_or_default();
        parsed
            .values()
            .find_map(Value::as_str)
            .unwrap_or(arguments)
            .into()
    }

    fn of_result(result: &ToolResult) -> Self {
        Self::Result {
            text: result.text.clone(),
            is_error: result.is_error,
        }
    }
}

/// All items of a recorded agent, even those that were summarised since.
pub(super) fn items_of(agent: &Transcript) -> Vec<TranscriptItem> {
    let prompts: HashSet<_> = agent.prompts.iter().map(|prompt| &prompt.text).collect();
    let mut items = Vec::new();
    for message in &agent.messages {
        match &**message {
            Message::User(text) if prompts.contains(text) => {
                items.push(TranscriptItem::Prompt(text.clone()))
            }
            Message::User(text) => items.push(match depute_runtime::delegated_answer(text) {
                Some(answer) => TranscriptItem::Reply(answer.into()),
                None => TranscriptItem::Note(text.clone()),
            }),
            Message::Assistant(reply) => {
                if !reply.text.is_empty() {
                    items.push(TranscriptItem::Reply(reply.text.clone()));
                }
                items.extend(reply.calls.iter().map(|call| TranscriptItem::Call {
                    tool: call.name.clone(),
                    arguments: call.arguments.clone(),
                }));
            }
            Message::Results(results) => {
                items.extend(results.iter().map(TranscriptItem::of_result))
            }
            _ => {}
        }
    }
    for call in &agent.open_calls {
        if let CallState::Done(result) = call {
            items.push(TranscriptItem::of_result(result));
        }
    }
    if let Some(script) = agent.brief.script() {
        items.push(TranscriptItem::Note(script.text.clone()));
        items.extend(agent.script_calls.iter().flat_map(command_items));
    }
    items
}

/// A script's call and its result, if that was a command. An agent has a transcript of its own.
fn command_items(call: &ScriptCall) -> impl Iterator<Item = TranscriptItem> {
    let command = call.command.as_ref().map(|command| TranscriptItem::Call {
        tool: CallPattern::COMMAND.into(),
        arguments: json!({"command": command}).to_string(),
    });
    let result = call.result.as_ref().map(|result| TranscriptItem::Result {
        text: result.output.clone(),
        is_error: result.code != 0,
    });
    command.into_iter().chain(result)
}
