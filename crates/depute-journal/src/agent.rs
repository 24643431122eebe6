//! Replays one agent's lines into its transcript.

use std::sync::Arc;

use camino::Utf8PathBuf;
use depute_types::{CallPattern, CallState, Message, Status, Transcript};

use crate::{
    format::{self, Entry},
    kept::Kept,
};

pub(crate) struct Agent {
    pub(crate) transcript: Transcript,
    /// The file and the attempt of its call in flight.
    pub(crate) writing: Option<(Utf8PathBuf, usize)>,
    /// The files and attempts of its merge in flight.
    pub(crate) merging: Vec<(Utf8PathBuf, usize)>,
    /// The snapshot and the turn of its command in flight.
    pub(crate) command: Option<(Utf8PathBuf, usize)>,
    pub(crate) kept: Kept,
    /// Whether some of its messages were dropped, to save memory.
    pub(crate) is_trimmed: bool,
    /// Whether a reply is the latest that happened to it.
    was_answered: bool,
}

impl Agent {
    pub(crate) fn new(transcript: Transcript) -> Self {
        Self {
            transcript,
            writing: None,
            merging: Vec::new(),
            command: None,
            kept: Kept::default(),
            is_trimmed: false,
            was_answered: false,
        }
    }

    /// Whether the call at `index` in the agent's last reply is a command.
    pub(crate) fn is_command(&self, index: usize) -> bool {
        let Some(Message::Assistant(reply)) =
            self.transcript.messages.last().map(|message| &**message)
        else {
            return false;
        };
        reply
            .calls
            .get(index)
            .is_some_and(|call| call.name == CallPattern::COMMAND)
    }

    /// `None` if the entry can't follow those before it.
    pub(crate) fn apply(&mut self, entry: Entry, unfinished: Status) -> Option<()> {
        let (agent, was_answered) = (&mut self.transcript, self.was_answered);
        let is_aside = matches!(
            entry,
            Entry::Warned { .. } | Entry::Restricted { .. } | Entry::Kept(_) | Entry::Imported
        );
        if !is_aside {
            self.was_answered = matches!(
                entry,
                Entry::Used {
                    unanswered: false,
                    ..
                } | Entry::Replied { .. }
            );
        }
        match entry {
            Entry::Told { text } => {
                // Its news is the first thing that it is told.
                agent.news.clear();
                if let Some(told) = agent
                    .pending_messages
                    .iter()
                    .position(|prompt| *prompt == text)
                {
                    agent.pending_messages.remove(told);
                }
                agent.messages.push(Arc::new(Message::User(text)));
            }
            Entry::Summarised { text } => {
                agent.history_start = agent.messages.len();
                agent.messages.push(Arc::new(Message::User(text)));
            }
            Entry::Delegated { .. } => {}
            Entry::Switched {
                model,
                thinking_level,
            } => {
                (agent.brief.models, agent.brief.thinking_level) =
                    (vec![model.clone()], thinking_level);
                agent.own.model = model;
            }
            Entry::Resumed { prompt, .. } => {
                (agent.own.status, agent.own.error, agent.own.output) = (unfinished, None, None);
                (agent.stopped_by_provider, agent.delivered) = (false, false);
                if let Some(prompt) = prompt {
                    agent.own.answer.clear();
                    agent.brief.task.extend(["\n\n", &prompt]);
                    agent.pending_messages.push(prompt);
                }
            }
            Entry::Replied {
                text,
                calls,
                opaque,
            } => {
                if !text.trim().is_empty() {
                    agent.own.answer.clone_from(&text);
                }
                agent.turns += 1;
                agent.children_by_call.clear();
                agent.news.clear();
                agent.open_calls = vec![CallState::Pending; calls.len()];
                agent
                    .messages
                    .push(Arc::new(Message::Assistant(format::reply(
                        text, calls, opaque,
                    ))));
            }
            Entry::Calling { index } => *agent.open_calls.get_mut(index)? = CallState::InFlight,
            Entry::Called {
                index,
                text,
                is_error,
                image,
            } => {
                let Message::Assistant(reply) = &**agent.messages.last()? else {
                    return None;
                };
                *agent.open_calls.get_mut(index)? = CallState::Done(format::result(
                    reply.calls.get(index)?,
                    text,
                    is_error,
                    image,
                ));
                // From the end, where the open ones are.
                if agent
                    .open_calls
                    .iter()
                    .rev()
                    .all(|state| matches!(state, CallState::Done(_)))
                {
                    let result = |state| {
                        if let CallState::Done(result) = state {
                            Some(result)
                        } else {
                            None
                        }
                    };
                    let results = agent.open_calls.drain(..).filter_map(result).collect();
                    agent.messages.push(Arc::new(Message::Results(results)));
                }
            }
            Entry::Reopened { index } => agent.reopen_call(index).then_some(())?,
            Entry::Used {
                model,
                tokens,
                cost,
                ..
            } => {
                agent.own.usage += format::usage(tokens, cost);
                agent.own.model = model;
            }
            Entry::Saw { path, digest } => drop(agent.seen.insert(path, digest)),
            Entry::Warned { text } => agent.own.warnings.push(text),
            Entry::Restricted { restrictions } => {
                agent.brief.restrictions =
                    std::mem::take(&mut agent.brief.restrictions).and(&restrictions);
            }
            Entry::Copied => {
                (agent.is_in_copy, agent.own.isolation) = (true, None);
                self.kept.is_put_back = false;
                self.kept.drop_undone();
            }
            Entry::Kept(kept) => self.kept.waiting = kept,
            Entry::PutBack { files } => self.kept.add_put_back(files),
            Entry::Imported => {
                self.kept.waiting.commits.clear();
                agent.own.isolation.as_mut()?.commits.clear();
            }
            Entry::Delivered => agent.delivered = true,
            Entry::Finished {
                status,
                error,
                mut output,
            } => {
                (agent.own.status, agent.own.error, agent.own.output) =
                    (status, error, output.pop());
                if agent.brief.output_schema.is_none() && !agent.own.answer.is_empty() {
                    let whole =
                        Message::answer_with_report(agent.messages.get(agent.history_start..)?);
                    whole.into_iter().for_each(|whole| agent.own.answer = whole);
                }
                agent
                    .own
                    .output
                    .iter()
                    .for_each(|output| agent.own.answer = output.to_string());
                // Every other failure is over a reply that did come.
                agent.stopped_by_provider = status == Status::Failed && !was_answered;
                if !status.is_unfinished() {
                    agent.turns = 0;
                }
            }
            _ => return None,
        }
        Some(())
    }
}
