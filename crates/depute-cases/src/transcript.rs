//! Reads replies, calls and results out of a run's transcript.

use depute_types::{AssistantMessage, Message, ToolCall, ToolResult, Transcript};

/// Each reply of one agent, with the results of its calls.
pub(crate) fn turns(
    agent: &Transcript,
) -> impl Iterator<Item = (&AssistantMessage, &[ToolResult])> {
    agent
        .messages
        .iter()
        .enumerate()
        .filter_map(|(index, message)| {
            let Message::Assistant(reply) = &**message else {
                return None;
            };
            match agent.messages.get(index + 1).map(AsRef::as_ref) {
                Some(Message::Results(results)) => Some((reply, &results[..])),
                _ => Some((reply, &[][..])),
            }
        })
}

/// The calls of a run and its children, whether or not they were allowed to run.
pub(crate) fn calls(run: &Transcript) -> impl Iterator<Item = &ToolCall> {
    run.agents()
        .flat_map(turns)
        .flat_map(|(reply, _)| &reply.calls)
}

/// The tool results of a run and its children.
pub(crate) fn results(run: &Transcript) -> impl Iterator<Item = &ToolResult> {
    let messages = run.agents().flat_map(|agent| &agent.messages);
    messages.flat_map(|message| match &**message {
        Message::Results(results) => &results[..],
        _ => &[],
    })
}
