//! Finds a read whose text the model already has in its history, so that it isn't paid for twice.

use std::{collections::HashMap, sync::Arc};

use camino::Utf8PathBuf;
use depute_policy::file_calls::FileCall;
use depute_types::{Message, ToolCall, ToolResult};
use serde_json::Value;

/// A shorter text costs little more than the note that would replace it.
const MIN_BYTES: usize = 500;

/// Whether `history` has a read of the same file that gave the same text, and nothing since that says otherwise.
pub(super) fn is_repeated(call: &ToolCall, result: &ToolResult, history: &[Arc<Message>]) -> bool {
    let is_text_of_a_file =
        call.name == FileCall::Read.tool_name() && !result.is_error && result.images.is_empty();
    if !is_text_of_a_file || result.text.len() < MIN_BYTES {
        return false;
    }
    let calls = || history.windows(2).flat_map(calls_with_results);
    // Most reads are new, and this finds that out without parsing a call.
    if calls().all(|(_, earlier)| earlier.text != result.text) {
        return false;
    }
    let Some(path) = path_of(call) else {
        return false;
    };
    let is_same_file = |other: &Utf8PathBuf| other.file_name() == path.file_name();
    for (earlier_call, earlier) in calls().rev() {
        let Some(earlier_path) = path_of(earlier_call).filter(is_same_file) else {
            continue;
        };
        if earlier_call.name != call.name || contradicts(&earlier.text, &result.text) {
            return false;
        }
        if earlier_path == path && earlier.text == result.text {
            return true;
        }
    }
    false
}

fn calls_with_results(
    pair: &[Arc<Message>],
) -> impl DoubleEndedIterator<Item = (&ToolCall, &ToolResult)> {
    let (calls, results) = match (&*pair[0], &*pair[1]) {
        (Message::Assistant(reply), Message::Results(results)) => (&reply.calls[..], &results[..]),
        _ => (&[][..], &[][..]),
    };
    calls.iter().zip(results)
}

/// Whether two pages of a file have different text under one line number.
fn contradicts(page: &str, other: &str) -> bool {
    let lines: HashMap<_, _> = page
        .lines()
        .filter_map(|line| line.split_once('\t'))
        .collect();
    let mut others = other.lines().filter_map(|line| line.split_once('\t'));
    others.any(|(number, text)| lines.get(number).is_some_and(|known| *known != text))
}

fn path_of(call: &ToolCall) -> Option<Utf8PathBuf> {
    let arguments: Value = serde_json::from_str(&call.arguments).ok()?;
    Some(arguments["path"].as_str()?.into())
}
