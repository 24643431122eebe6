//! An agent's messages, and an estimate of their size.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use depute_types::{Message, ToolCall, ToolResult};

const IMAGE_TOKENS: u64 = 1600;

#[derive(Default)]
pub(crate) struct History {
    messages: Vec<Arc<Message>>,
    /// The system prompt and the tools.
    fixed_tokens: u64,
    /// The whole request: the provider's last count, plus estimates for what came since.
    tokens: u64,
    /// The last turn's calls and results, and how many turns in a row had them.
    repeated: (u64, u32),
}

pub(crate) fn tokens(text: &str) -> u64 {
    text.len() as u64 / 4 + 1
}

pub(crate) fn message_tokens(message: &Message) -> u64 {
    let result =
        |result: &ToolResult| tokens(&result.text) + 20 + result.image.as_ref().map_or(0, |_| IMAGE_TOKENS);
    match message {
        Message::User(text) => tokens(text),
        Message::Assistant(it) => {
            tokens(&it.text) + it.calls.iter().map(|call| tokens(&call.arguments) + 20).sum::<u64>()
        }
        Message::Results(results) => results.iter().map(result).sum(),
        _ => 0,
    }
}

impl History {
    pub(crate) fn new(fixed_tokens: u64) -> Self {
        Self { fixed_tokens, tokens: fixed_tokens, ..Self::default() }
    }

    pub(crate) fn messages(&self) -> &[Arc<Message>] {
        &self.messages
    }

    pub(crate) fn tokens(&self) -> u64 {
        self.tokens
    }

    pub(crate) fn push(&mut self, message: impl Into<Arc<Message>>) {
        let message = message.into();
        self.tokens = self.tokens.saturating_add(message_tokens(&message));
        self.messages.push(message);
    }

    pub(crate) fn counted(&mut self, input_tokens: u64) {
        self.tokens = input_tokens;
    }

    pub(crate) fn restart(&mut self, message: Message) {
        *self = Self { repeated: self.repeated, ..Self::new(self.fixed_tokens) };
        self.push(message);
    }

    /// How many turns in a row have had these calls and results.
    pub(crate) fn repeats(&mut self, calls: &[ToolCall], results: &[ToolResult]) -> u32 {
        let mut hasher = DefaultHasher::new();
        for (call, result) in calls.iter().zip(results) {
            (&call.name, &call.arguments, &result.text, result.image.as_ref().map(|image| &image.base64))
                .hash(&mut hasher);
        }
        let turn = hasher.finish();
        self.repeated = (turn, if turn == self.repeated.0 { self.repeated.1 + 1 } else { 1 });
        self.repeated.1
    }
}
