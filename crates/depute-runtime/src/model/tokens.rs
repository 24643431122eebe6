//! Estimates how many tokens a text takes, until the provider has counted them.

use std::sync::Arc;

use depute_types::{Message, ToolCall, ToolResult, ToolSpec};

pub(crate) const BYTES_PER_TOKEN: u64 = 4;
const IMAGE_TOKENS: u64 = 1600;
/// What a wire wraps around each call and each result.
const WRAPPING_TOKENS: u64 = 20;

pub(crate) fn of_text(text: &str) -> u64 {
    text.len() as u64 / BYTES_PER_TOKEN + 1
}

pub(crate) fn of_message(message: &Message) -> u64 {
    match message {
        Message::User(text) => of_text(text),
        Message::Assistant(reply) => {
            of_text(&reply.text) + reply.calls.iter().map(of_call).sum::<u64>()
        }
        Message::Results(results) => results.iter().map(of_result).sum(),
        _ => 0,
    }
}

pub(crate) fn of_messages(messages: &[Arc<Message>]) -> u64 {
    messages.iter().map(|message| of_message(message)).sum()
}

pub(crate) fn of_tools(tools: &[ToolSpec]) -> u64 {
    tools
        .iter()
        .map(|tool| of_text(&tool.description) + of_text(&tool.parameters.to_string()))
        .sum()
}

fn of_call(call: &ToolCall) -> u64 {
    of_text(&call.arguments) + WRAPPING_TOKENS
}

fn of_result(result: &ToolResult) -> u64 {
    let images = result.images.len() as u64 * IMAGE_TOKENS;
    of_text(&result.text) + WRAPPING_TOKENS + images
}
