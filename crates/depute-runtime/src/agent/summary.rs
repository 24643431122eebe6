//! Gets a model to summarise a history that outgrows its window.

use std::sync::Arc;

use depute_types::{Message, Reply, Request, Stop};

use super::{excerpt, history::History, written_call};
use crate::{
    model::{ModelClient, Visibility, tokens},
    prompts,
    run_error::RunError,
    supervisor::Node,
};

const MAX_ATTEMPTS: u32 = 6;
const MAX_CUT_OFFS: u32 = 3;
const MAX_WORDS: u32 = 1500;

/// Whether the request fills three quarters of the window, and enough of that is history for a summary to help.
pub(super) fn is_due(history: &History, window: u32) -> bool {
    let window = u64::from(window);
    if history.tokens() <= window / 4 * 3 {
        return false;
    }
    let after_the_task = history.messages().get(1..).unwrap_or_default();
    tokens::of_messages(after_the_task) > window / 8
}

/// How the model is shown the history.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    /// As the conversation itself, up to the message at this position. The provider has cached that.
    Conversation(usize),
    /// As one text without tools, which can be shortened until it fits. It is paid for in full.
    Text,
}

/// Asks for a summary of the history. `is_latest_step_kept` says whether that step will follow the summary whole.
pub(super) async fn request(
    node: &Node,
    history: &History,
    client: &mut ModelClient,
    is_latest_step_kept: bool,
) -> Result<String, RunError> {
    let mut form = first_form(history, client.window(), is_latest_step_kept);
    let mut max_words = MAX_WORDS.min(client.window() / 16);
    let mut cut_offs = 0;
    for _ in 0..MAX_ATTEMPTS {
        let messages = messages_in(form, history, client.window(), max_words);
        let (mut request, input_tokens) = match form {
            Form::Conversation(end) => (history.request(), history.tokens_before(end)),
            Form::Text => (
                Request::new(prompts::SUMMARISER, &[]),
                tokens::of_messages(&messages),
            ),
        };
        request.messages = &messages;
        request.is_prompted_by_person = false;
        let outcome = client
            .reply(node, request, input_tokens, Visibility::Hidden)
            .await;
        match outcome {
            Ok(reply) if is_summary(&reply, &request) => return Ok(reply.message.text),
            Ok(reply) if reply.stop == Stop::CutOff => {
                cut_offs += 1;
                if cut_offs == MAX_CUT_OFFS {
                    return Err(RunError::failed(
                        "each summary of its history was cut off at the model's output limit, so the history is unchanged; \
                         resume the run with a lower thinking level, or with another model",
                    ));
                }
                max_words /= 3;
            }
            // A model that has its tools on offer may go on with its work instead.
            Ok(_) if form != Form::Text => form = Form::Text,
            Ok(_) => {
                return Err(RunError::failed(
                    "the model gave no summary of its history, which is unchanged",
                ));
            }
            Err(error) if !error.is_overflow() => return Err(error.into()),
            Err(_) if form != Form::Text => form = Form::Text,
            Err(_) => client.set_window(client.window() / 2),
        }
    }
    Err(RunError::failed(
        "its history outgrew the window, and no whole summary of it could be had",
    ))
}

/// The cheapest form that leaves the model room to answer.
fn first_form(history: &History, window: u32, is_latest_step_kept: bool) -> Form {
    let fits = |end| history.tokens_before(end) <= u64::from(window) / 8 * 7;
    let whole = history.messages().len();
    // The provider has seen all that comes before the latest step, and nothing after.
    let cached = history.latest_step_start();
    let has_earlier_work = history.messages()[..cached]
        .iter()
        .any(|message| matches!(**message, Message::Assistant(_)));

    if !(is_latest_step_kept && has_earlier_work) && fits(whole) {
        Form::Conversation(whole)
    } else if has_earlier_work && fits(cached) {
        Form::Conversation(cached)
    } else {
        Form::Text
    }
}

fn messages_in(form: Form, history: &History, window: u32, max_words: u32) -> Vec<Arc<Message>> {
    match form {
        Form::Conversation(end) => {
            let mut messages = history.messages()[..end].to_vec();
            messages.push(Arc::new(Message::User(prompts::summary_request(max_words))));
            messages
        }
        Form::Text => {
            // This many bytes fill about two thirds of the window.
            let max_bytes = window as usize / 2 * 5;
            let record = excerpt::join_within(&excerpt::lines(history.messages()), max_bytes);
            let text = prompts::summary_request_for(&record, max_words);
            vec![Arc::new(Message::User(text))]
        }
    }
}

fn is_summary(reply: &Reply, request: &Request<'_>) -> bool {
    let message = &reply.message;
    reply.stop == Stop::Finished
        && message.calls.is_empty()
        && !message.text.trim().is_empty()
        && !written_call::is_in(&message.text, request.tools)
}
