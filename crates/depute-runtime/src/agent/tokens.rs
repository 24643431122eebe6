//! Estimates of size.

use depute_types::{Message, ToolResult};

const IMAGE_TOKENS: u64 = 1600;

pub(super) fn tokens(text: &str) -> u64 {
    text.len() as u64 / 4 + 1
}

pub(super) fn message_tokens(message: &Message) -> u64 {
    let result = |result: &ToolResult| {
        tokens(&result.text) + 20 + result.image.as_ref().map_or(0, |_| IMAGE_TOKENS)
    };
    match message {
        Message::User(text) => tokens(text),
        Message::Assistant(it) => {
            tokens(&it.text)
                + it.calls
                    .iter()
                    .map(|call| tokens(&call.arguments) + 20)
                    .sum::<u64>()
        }
        Message::Results(results) => results.iter().map(result).sum(),
        _ => 0,
    }
}
