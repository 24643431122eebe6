//! Replaces a history that outgrows the window with a summary.

use std::sync::Arc;

use depute_types::{Message, ModelErrorKind, Step, Stop};

use crate::{
    agent::{Agent, Ending},
    asking::Asking,
    history::message_tokens,
    prompts,
};

const MAX_TRIES: u32 = 6;

impl Agent<'_> {
    /// Whether the history nears the window, and is enough of the cause for a summary to help.
    pub(crate) fn should_summarise(&self) -> bool {
        let window = u64::from(self.line.spec.context_window);
        let summarisable =
            || self.history.messages().iter().skip(1).map(|message| message_tokens(message)).sum::<u64>();
        self.history.tokens() > window / 4 * 3 && summarisable() > window / 8
    }

    /// The model gets the history as one text, which can be cut to fit whatever overflowed.
    pub(crate) async fn summarise(&mut self) -> Result<(), Ending> {
        self.node.waiting("summarising a long history");
        let parts = parts(self.history.messages());
        for _ in 0..MAX_TRIES {
            let window = self.line.spec.context_window as usize;
            // In bytes, this is about two thirds of the window.
            let request = [Arc::new(Message::User(fitted(&parts, window / 2 * 5)))];
            let summary = match self.request(Asking::Summary(&request)).await? {
                Ok(reply) if reply.stop == Stop::CutOff => continue,
                Ok(reply)
                    if !reply.message.text.trim().is_empty() && !matches!(reply.stop, Stop::Refused(_)) =>
                {
                    reply.message.text
                }
                Ok(_) => {
                    return Err(Ending::failed(
                        "its history outgrew the window, and the model gave no summary",
                    ));
                }
                Err(error) if error.kind() == ModelErrorKind::Overflow => {
                    self.line.spec.context_window /= 2;
                    continue;
                }
                Err(error) => return Err(Ending::failed(error)),
            };
            let messages = self.history.messages();
            let last_reply = messages.iter().rposition(|message| matches!(**message, Message::Assistant(_)));
            let latest =
                fitted(&self::parts(&messages[last_reply.unwrap_or(messages.len())..]), window * 3 / 4);
            let text = prompts::summarised(&self.task, &fitted(&[summary], window * 3 / 4), &latest);
            self.record(Step::Summarised(&text))?;
            self.history.restart(Message::User(text));
            return Ok(());
        }
        Err(Ending::failed("its history outgrew the window, and no whole summary of it could be had"))
    }
}

fn parts(messages: &[Arc<Message>]) -> Vec<String> {
    let of = |message: &Arc<Message>| match &**message {
        Message::User(text) => vec![format!("USER: {text}")],
        Message::Assistant(reply) => {
            let calls = reply.calls.iter().map(|call| format!("CALL: {} {}", call.name, call.arguments));
            (!reply.text.is_empty())
                .then(|| format!("AGENT: {}", reply.text))
                .into_iter()
                .chain(calls)
                .collect()
        }
        Message::Results(results) => {
            results.iter().map(|result| format!("RESULT: {}", result.text)).collect()
        }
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
