//! Reads replies, calls and results out of a run's transcript.

use std::collections::BTreeSet;

use camino::Utf8PathBuf;
use depute_journal::{FileDiff, JournalError, Record};
use depute_types::{
    AssistantMessage, IsolationState, Message, RunId, ToolCall, ToolResult, Transcript,
};

/// The key in a recording of the agent that the case names. A child's is its number.
pub(crate) const ROOT_AGENT_KEY: &str = "agent";
/// The key of what the judge saw.
pub(crate) const JUDGE_KEY: &str = "judge";

/// The key of an agent in a recording.
pub(crate) fn agent_key(agent: &RunId) -> String {
    agent.path().unwrap_or(ROOT_AGENT_KEY).into()
}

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

/// The files that a run changed, in the project or in a private copy whose change is kept.
pub(crate) fn changed_files(run: &Transcript) -> BTreeSet<Utf8PathBuf> {
    let mut files = run.report().changed_files;
    let isolations = run.agents().flat_map(|agent| &agent.own.isolation);
    for isolation in isolations.filter(|isolation| isolation.state == IsolationState::Kept) {
        files.extend(isolation.files.iter().cloned());
    }
    files
}

/// The diffs of those files. It blocks.
pub(crate) fn diffs(record: &Record) -> Result<Vec<FileDiff>, JournalError> {
    let mut diffs = record.diffs()?;
    for agent in record.root.agents() {
        if agent
            .own
            .isolation
            .as_ref()
            .is_some_and(|isolation| isolation.state == IsolationState::Kept)
        {
            diffs.extend(record.kept(&agent.own.id)?.iter().map(FileDiff::from));
        }
    }
    Ok(diffs)
}
