//! What a person who watches a chat is shown of a call: an edit's diff, or the end of a command's output.

use depute_text::{cut, one_line};
use depute_types::{CallPattern, EventKind, ToolCall, ToolError, ToolOutput};
use serde_json::Value;

use crate::rules::Secrets;

const MAX_DIFF_CHARS: usize = 32_000;
const MAX_TAIL_LINES: usize = 5;
const MAX_LINE_CHARS: usize = 200;

/// The event that shows what a call has done, if there is anything to show.
pub(super) fn of(
    call: &ToolCall,
    outcome: &Result<ToolOutput, ToolError>,
    secrets: &Secrets,
) -> Option<EventKind> {
    let call_id = call.id.clone();
    let output = match outcome {
        Ok(ToolOutput {
            diff: Some(diff), ..
        }) => {
            let diff = cut(&secrets.mask_diff(diff), MAX_DIFF_CHARS).into();
            return Some(EventKind::Edited { call_id, diff });
        }
        _ if call.name != CallPattern::COMMAND => return None,
        Ok(output) => output.text.clone(),
        Err(error) if error.is_denial() => return None,
        Err(error) => error.to_string(),
    };
    let arguments: Value = serde_json::from_str(&call.arguments).ok()?;
    if arguments["background"] == true {
        return None;
    }
    let output = secrets.mask(&output);
    let lines = output.lines().filter(|line| !line.trim().is_empty());
    let mut tail: Vec<_> = lines
        .rev()
        .take(MAX_TAIL_LINES)
        .map(|line| cut(line, MAX_LINE_CHARS))
        .collect();
    tail.reverse();
    Some(EventKind::Printed {
        call_id,
        command: one_line(arguments["command"].as_str()?, MAX_LINE_CHARS),
        tail: tail.join("\n"),
    })
}
