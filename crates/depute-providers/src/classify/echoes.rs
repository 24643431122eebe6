//! Removes from an error what it repeats of our own request, since those words say nothing of the fault.

use depute_types::{Message, Request};
use serde_json::Value;

/// A passage of at least this many bytes that also stands in our request is an echo. A shorter match may be chance, since
/// an agent may have read the provider's own phrase.
const PASSAGE_BYTES: usize = 64;
/// Each colon and quotation mark of an error costs a search of the whole request.
const MAX_OPENINGS: usize = 64;
const QUOTATION_MARKS: [char; 3] = ['\'', '"', '`'];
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

    /// The message without its echoes. A provider leads up to one with a colon or a quotation mark.
    fn own_words(&self, message: &str) -> String {
        let mut own = String::new();
        let mut rest = message;
        for _ in 0..MAX_OPENINGS {
            let Some((start, closing_mark)) = next_opening(rest) else {
                break;
            };
            let (before, after) = rest.split_at(start);
            own.push_str(before);
            rest = after;
            if self.has_start_of(after, closing_mark) {
                let end = closing_mark.and_then(|mark| after.rfind(mark));
                rest = &after[end.unwrap_or(after.len())..];
            }
        }
        own + rest
    }

    /// Whether `words` begin with a long passage of ours, or with one of our texts up to its end or to a cut.
    fn has_start_of(&self, words: &str, closing_mark: Option<char>) -> bool {
        let passage = words.get(..words.ceil_char_boundary(PASSAGE_BYTES));
        let passage = passage.filter(|passage| passage.len() >= PASSAGE_BYTES);
        self.0.iter().map(|text| text.trim()).any(|text| {
            let pairs = words.chars().zip(text.chars());
            let common: usize = pairs
                .take_while(|(a, b)| a == b)
                .map(|(a, _)| a.len_utf8())
                .sum();
            let after = &words[common..];
            let is_whole = common == text.len()
                && (after.len() <= 1 || closing_mark.is_some_and(|mark| after.starts_with(mark)));
            let is_cut = after.starts_with("...") || after.starts_with('…');
            (common > 0 && (is_whole || is_cut))
                || passage.is_some_and(|passage| text.contains(passage))
        })
    }
}

/// Where the text after the next colon or opening quotation mark begins, and that mark.
fn next_opening(text: &str) -> Option<(usize, Option<char>)> {
    let mut previous = ' ';
    for (position, character) in text.char_indices() {
        if previous == ':' && character == ' ' {
            return Some((position + 1, None));
        }
        if QUOTATION_MARKS.contains(&character) && !previous.is_alphanumeric() {
            return Some((position + 1, Some(character)));
        }
        previous = character;
    }
    None
}
