//! Turns messages into plain text of a bounded length.

use std::sync::Arc;

use depute_types::Message;

/// Each text, call and result of these messages, after a label that says which it is.
pub(super) fn lines(messages: &[Arc<Message>]) -> Vec<String> {
    let mut lines = Vec::new();
    for message in messages {
        match &**message {
            Message::User(text) => lines.push(format!("USER: {text}")),
            Message::Assistant(reply) => {
                if !reply.text.is_empty() {
                    lines.push(format!("AGENT: {}", reply.text));
                }
                lines.extend(
                    reply
                        .calls
                        .iter()
                        .map(|call| format!("CALL: {} {}", call.name, call.arguments)),
                );
            }
            Message::Results(results) => lines.extend(
                results
                    .iter()
                    .map(|result| format!("RESULT: {}", result.text)),
            ),
            _ => {}
        }
    }
    lines
}

/// Joins the parts into about `max_bytes`. Short ones stay whole, and the long ones are all cut to the same length.
pub(super) fn join_within(parts: &[String], max_bytes: usize) -> String {
    let limit = longest_allowed(parts, max_bytes);
    let shortened: Vec<String> = parts
        .iter()
        .map(|part| without_middle(part, limit))
        .collect();
    shortened.join("\n")
}

/// The length to which the longer parts must be cut, so that all of them fit in `max_bytes`.
fn longest_allowed(parts: &[String], max_bytes: usize) -> usize {
    let mut lengths: Vec<usize> = parts.iter().map(String::len).collect();
    lengths.sort_unstable();
    let mut room = max_bytes;
    for (index, &length) in lengths.iter().enumerate() {
        let equal_share = room / (lengths.len() - index);
        if length > equal_share {
            return equal_share;
        }
        room -= length;
    }
    usize::MAX
}

pub(super) fn without_middle(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        return text.into();
    }
    let start = &text[..text.floor_char_boundary(max_bytes / 2)];
    let end = &text[text.ceil_char_boundary(text.len() - max_bytes / 2)..];
    format!("{start}[…]{end}")
}
