//! Finds a read whose text the model already has in its history, so that it isn't paid for twice.

use std::sync::Arc;

use depute_policy::file_calls::FileCall;
use depute_types::{Message, ToolCall, ToolResult};
use serde_json::Value;

/// A shorter text costs little more than the note that would replace it.
const MIN_BYTES: usize = 500;

/// Whether `history` has a read of the same file that gave the same text as this one.
pub(super) fn is_repeated(call: &ToolCall, result: &ToolResult, history: &[Arc<Message>]) -> bool {
    let is_text_of_a_file =
        call.name == FileCall::Read.tool_name() && !result.is_error && result.images.is_empty();
    if !is_text_of_a_file || result.text.len() < MIN_BYTES {
        return false;
    }
    history.windows(2).any(|pair| match (&*pair[0], &*pair[1]) {
        (Message::Assistant(reply), Message::Results(results)) => {
            let mut earlier = reply.calls.iter().zip(results);
            earlier.any(|(earlier_call, earlier_result)| {
                earlier_result.text == result.text
                    && earlier_call.name == call.name
                    && path_of(earlier_call) == path_of(call)
            })
        }
        _ => false,
    })
}

fn path_of(call: &ToolCall) -> Option<Value> {
    let mut arguments: Value = serde_json::from_str(&call.arguments).ok()?;
    Some(arguments.get_mut("path")?.take())
}
