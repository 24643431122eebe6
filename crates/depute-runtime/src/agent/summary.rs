//! Replaces a history that outgrows the window with a summary.

use std::sync::Arc;

use depute_types::{Message, Request, Stop, WaitCause};

use super::history::History;
use crate::{
    model::{ModelClient, Visibility, tokens},
    prompts,
    run_error::RunError,
    supervisor::{Node, OwnedStep},
};

const MAX_ATTEMPTS: u32 = 6;

/// Whether the request fills three quarters of the window, and enough of that is history for a summary to help.
pub(super) fn is_due(history: &History, window: u32) -> bool {
    let window = u64::from(window);
    if history.tokens() <= window / 4 * 3 {
        return false;
    }
    let after_the_task = history.messages().iter().skip(1);
    after_the_task
        .map(|message| tokens::of_message(message))
        .sum::<u64>()
        > window / 8
}

/// Replaces the history with the task, a summary and the latest step. That message ends with `instruction`. It returns
/// the summary.
pub(super) async fn summarise(
    node: &Node,
    history: &mut History,
    client: &mut ModelClient,
    instruction: &str,
) -> Result<String, RunError> {
    let _wait = node.begin_wait(WaitCause::Summarising, None);
    let summary = request_summary(node, history, client).await?;

    // The window is in tokens, and these limits are in bytes, of which a token has about four.
    let window = client.window() as usize;
    let part_bytes = window * 3 / 4;
    // One task stays word for word, but a chat's prompts add up without end.
    let task_bytes = if node.chat().is_some() {
        window / 2
    } else {
        usize::MAX
    };

    let messages = history.messages();
    let last_reply = messages
        .iter()
        .rposition(|message| matches!(**message, Message::Assistant(_)));
    let latest_step = &messages[last_reply.unwrap_or(messages.len())..];
    let text = prompts::summarised(
        &join_within(&[history.task().into()], task_bytes),
        &join_within(std::slice::from_ref(&summary), part_bytes),
        &join_within(&as_lines(latest_step), part_bytes),
        instruction,
    );
    node.record(|| OwnedStep::Summarised(text.clone()));
    history.replace_with(text);
    Ok(summary)
}

/// The model gets the history as one text, which can be shortened until it fits.
async fn request_summary(
    node: &Node,
    history: &History,
    client: &mut ModelClient,
) -> Result<String, RunError> {
    let lines = as_lines(history.messages());
    for _ in 0..MAX_ATTEMPTS {
        // This many bytes fill about two thirds of the window.
        let max_bytes = client.window() as usize / 2 * 5;
        let messages = [Arc::new(Message::User(join_within(&lines, max_bytes)))];
        let mut request = Request::new(prompts::SUMMARISER, &messages);
        request.is_prompted_by_person = false;
        match client
            .reply(
                node,
                request,
                tokens::of_message(&messages[0]),
                Visibility::Hidden,
            )
            .await
        {
            Ok(reply) if reply.stop == Stop::CutOff => {}
            Ok(reply) if reply.stop == Stop::Finished && !reply.message.text.trim().is_empty() => {
                return Ok(reply.message.text);
            }
            Ok(_) => {
                return Err(RunError::failed(
                    "the model gave no summary of its history, which is unchanged",
                ));
            }
            Err(error) if error.is_overflow() => client.set_window(client.window() / 2),
            Err(error) => return Err(error.into()),
        }
    }
    Err(RunError::failed(
        "its history outgrew the window, and no whole summary of it could be had",
    ))
}

/// Each text, call and result of these messages, after a label that says which it is.
fn as_lines(messages: &[Arc<Message>]) -> Vec<String> {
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
fn join_within(parts: &[String], max_bytes: usize) -> String {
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

fn without_middle(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        return text.into();
    }
    let start = &text[..text.floor_char_boundary(max_bytes / 2)];
    let end = &text[text.ceil_char_boundary(text.len() - max_bytes / 2)..];
    format!("{start}[…]{end}")
}
