//! Removes from an error what it repeats of our own request, since those words say nothing of the fault.

use std::collections::HashSet;

use depute_types::{Message, Request};
use serde_json::Value;

/// So many words in a row that we have sent are an echo. Fewer may be the provider's own phrase, which an agent has read
/// somewhere.
const RUN_WORDS: usize = 6;
/// A text of ours that is shorter than this is also looked for whole.
const SHORT_TEXT_BYTES: usize = 200;
/// The fields that hold a provider's own codes.
const CODE_KEYS: [&str; 5] = ["type", "code", "status", "reason", "error_code"];
/// The field in which a validating server gives back the value that it refuses.
const ECHO_KEY: &str = "input";

/// The texts that a request holds.
pub(super) struct Sent<'a>(Vec<&'a str>);

impl<'a> Sent<'a> {
    pub(super) fn in_request(request: &Request<'a>) -> Self {
        let mut texts = vec![request.system];
        for tool in request.tools {
            texts.extend([&*tool.name, &*tool.description]);
        }
        for message in request.messages {
            match &**message {
                Message::User(text) => texts.push(text),
                Message::Assistant(reply) => {
                    texts.push(&reply.text);
                    texts.extend(reply.calls.iter().map(|call| &*call.arguments));
                }
                Message::Results(results) => texts.extend(results.iter().map(|it| &*it.text)),
                _ => {}
            }
        }
        Self(texts)
    }

    pub(super) fn remove_from(&self, error: &mut Value) {
        match error {
            Value::String(message) => *message = self.own_words(message),
            Value::Array(items) => items.iter_mut().for_each(|item| self.remove_from(item)),
            Value::Object(fields) => {
                fields.remove(ECHO_KEY);
                for (key, value) in fields {
                    if !CODE_KEYS.contains(&key.as_str()) {
                        self.remove_from(value);
                    }
                }
            }
            _ => {}
        }
    }

    /// A message begins with the provider's own words, so nothing counts as an echo if it stands at the very start.
    fn own_words(&self, message: &str) -> String {
        let mut own = message.to_owned();
        for text in self.0.iter().map(|text| text.trim()) {
            let is_phrase = text.len() < SHORT_TEXT_BYTES && text.contains(' ');
            if is_phrase && !own.starts_with(text) {
                own = own.replace(text, "…");
            }
        }
        self.without_quotations(&self.without_runs(&own))
    }

    fn without_runs(&self, message: &str) -> String {
        let words = words_of(message);
        let runs: HashSet<&[&str]> = words.windows(RUN_WORDS).collect();
        if runs.is_empty() {
            return message.into();
        }
        let mut echoed: HashSet<&[&str]> = HashSet::new();
        for text in &self.0 {
            let ours = words_of(text);
            echoed.extend(ours.windows(RUN_WORDS).filter_map(|run| runs.get(run)));
        }

        let mut is_echo = vec![false; words.len()];
        let mut is_at_start = true;
        for (position, run) in words.windows(RUN_WORDS).enumerate() {
            is_at_start &= echoed.contains(run);
            if !is_at_start && echoed.contains(run) {
                is_echo[position..position + RUN_WORDS].fill(true);
            }
        }
        // Each word is a piece with the character that ends it.
        let mut is_echo = is_echo.into_iter();
        let pieces = message.split_inclusive(|c| !is_in_word(c));
        pieces
            .filter(|piece| !piece.starts_with(is_in_word) || is_echo.next() != Some(true))
            .collect()
    }

    /// Removes each quotation of a whole text of ours, however short.
    fn without_quotations(&self, message: &str) -> String {
        let mut own = message.to_owned();
        for mark in ['\'', '"', '`'] {
            for quoted in message.split(mark).skip(1).step_by(2) {
                if self.0.iter().any(|text| text.trim() == quoted) {
                    own = own.replace(&format!("{mark}{quoted}{mark}"), "…");
                }
            }
        }
        own
    }
}

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

fn words_of(text: &str) -> Vec<&str> {
    text.split(|c| !is_in_word(c))
        .filter(|word| !word.is_empty())
        .collect()
}
