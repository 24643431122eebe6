//! Replaces a history that outgrows the window with a summary.

use std::sync::Arc;

use depute_types::{Message, Request, Stop};

use super::{
    client::{ModelClient, Overflow, Text},
    conversation::Conversation,
    tokens::message_tokens,
};
use crate::{
    ending::Ending,
    prompts,
    tree::{Entry, Node},
};

const MAX_TRIES: u32 = 6;

/// Whether the history nears the window, and is enough of the cause for a summary to help.
pub(super) fn is_due(conversation: &Conversation, window: u32) -> bool {
    let summarisable = || {
        conversation
            .messages()
            .iter()
            .skip(1)
            .map(|message| message_tokens(message))
            .sum::<u64>()
    };
    conversation.tokens() > u64::from(window) / 4 * 3 && summarisable() > u64::from(window) / 8
}

/// The model gets the history as one text, which can be cut to fit whatever overflowed.
pub(super) async fn summarise(
    node: &Node,
    conversation: &mut Conversation,
    client: &mut ModelClient,
    last_word: &str,
) -> Result<(), Ending> {
    let _wait = node.begin_wait("summarising a long history", None);
    let (messages, all) = (conversation.messages(), parts(conversation.messages()));
    for _ in 0..MAX_TRIES {
        let window = client.spec.context_window as usize;
        // In bytes, this is about two thirds of the window.
        let history = [Arc::new(Message::User(fitted(&all, window / 2 * 5)))];
        let mut request = Request::new(prompts::SUMMARISER, &history);
        request.by_person = false;
        let summary = match client
            .reply(node, request, message_tokens(&history[0]), Text::Private)
            .await?
        {
            Ok(reply) if reply.stop == Stop::CutOff => continue,
            Ok(reply) if reply.stop == Stop::Finished && !reply.message.text.trim().is_empty() => {
                reply.message.text
            }
            Ok(_) => {
                return Err(Ending::failed(
                    "the model gave no summary of its history, which is unchanged",
                ));
            }
            Err(Overflow(_)) => {
                client.set_window(client.spec.context_window / 2);
                continue;
            }
        };
        let last_reply = messages
            .iter()
            .rposition(|message| matches!(**message, Message::Assistant(_)));
        let latest = fitted(
            &parts(&messages[last_reply.unwrap_or(messages.len())..]),
            window * 3 / 4,
        );
        // One task stays word for word, but a conversation's prompts add up without end.
        let room = if node.talk().is_some() {
            window / 2
        } else {
            usize::MAX
        };
        let task = fitted(&[conversation.task().into()], room);
        let text = prompts::summarised(
            &task,
            &fitted(&[summary], window * 3 / 4),
            &latest,
            last_word,
        );
        node.note(|| Entry::Summarised(text.clone()));
        conversation.clear();
        conversation.push(Message::User(text));
        return Ok(());
    }
    Err(Ending::failed(
        "its history outgrew the window, and no whole summary of it could be had",
    ))
}

fn parts(messages: &[Arc<Message>]) -> Vec<String> {
    let of = |message: &Arc<Message>| match &**message {
        Message::User(text) => vec![format!("USER: {text}")],
        Message::Assistant(reply) => {
            let calls = reply
                .calls
                .iter()
                .map(|call| format!("CALL: {} {}", call.name, call.arguments));
            (!reply.text.is_empty())
                .then(|| format!("AGENT: {}", reply.text))
                .into_iter()
                .chain(calls)
                .collect()
        }
        Message::Results(results) => results
            .iter()
            .map(|result| format!("RESULT: {}", result.text))
            .collect(),
        _ => Vec::new(),
    };
    messages.iter().flat_map(of).collect()
}

/// All the parts within about `room` bytes. Short ones stay whole, and long ones lose their middles alike.
fn fitted(parts: &[String], room: usize) -> String {
    let mut lengths: Vec<_> = parts.iter().map(String::len).collect();
    lengths.sort_unstable();
    let (mut left, mut share) = (room, usize::MAX);
    for (index, &length) in lengths.iter().enumerate() {
        if length > left / (lengths.len() - index) {
            share = left / (lengths.len() - index);
            break;
        }
        left -= length;
    }
    let cut = |part: &String| match part.len() <= share {
        true => part.clone(),
        false => format!(
            "{}[…]{}",
            &part[..part.floor_char_boundary(share / 2)],
            &part[part.ceil_char_boundary(part.len() - share / 2)..]
        ),
    };
    parts.iter().map(cut).collect::<Vec<_>>().join("\n")
}
