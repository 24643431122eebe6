//! Replays a record into transcripts.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{BufRead, BufReader},
    sync::Arc,
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_types::{Brief, CallState, Message, Report, RunId, Status, Transcript};

use crate::{
    JournalError,
    error::at,
    format::{self, Change, Entry, FORMAT, Header, LOG, Line},
};

/// One run, as it was recorded.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Record {
    /// Its project.
    pub project: Utf8PathBuf,
    /// Its first agent, with the children.
    pub root: Transcript,
    pub(crate) folder: Utf8PathBuf,
    /// Each file's changes, in order. One that isn't known to have landed may never have happened.
    pub(crate) changes: BTreeMap<Utf8PathBuf, Vec<Change>>,
    /// Where the last whole line ends.
    pub(crate) length: u64,
}

/// A record's whole lines. One without its line end was torn, and is dropped.
struct Lines {
    reader: BufReader<File>,
    path: Utf8PathBuf,
    number: usize,
    length: u64,
}

impl Lines {
    fn new(folder: &Utf8Path) -> Result<Self, JournalError> {
        let path = folder.join(LOG);
        Ok(Self { reader: BufReader::new(File::open(&path).map_err(at(&path))?), path, number: 0, length: 0 })
    }

    fn open(folder: &Utf8Path) -> Result<(Header, Self), JournalError> {
        let mut lines = Self::new(folder)?;
        let unknown = || JournalError::Unknown(folder.file_name().unwrap_or_default().into());
        let header: serde_json::Value = lines.next()?.ok_or_else(unknown)?;
        if let Some(newer) = header["format"].as_u64().filter(|&format| format > FORMAT) {
            return Err(JournalError::Newer(lines.path, newer));
        }
        Ok((serde_json::from_value(header).map_err(|_| lines.damaged())?, lines))
    }

    fn next<T: serde::de::DeserializeOwned>(&mut self) -> Result<Option<T>, JournalError> {
        let mut line = Vec::new();
        self.reader.read_until(b'\n', &mut line).map_err(at(&self.path))?;
        self.number += 1;
        match serde_json::from_slice(&line) {
            Ok(value) if line.ends_with(b"\n") => {
                self.length += line.len() as u64;
                Ok(Some(value))
            }
            _ if !line.ends_with(b"\n") || self.reader.fill_buf().map_err(at(&self.path))?.is_empty() => {
                Ok(None)
            }
            _ => Err(self.damaged()),
        }
    }

    fn damaged(&self) -> JournalError {
        JournalError::Damaged(self.path.clone(), self.number)
    }
}

pub(crate) fn header(folder: &Utf8Path) -> Result<Header, JournalError> {
    // Even a newer format's, or `last` would quietly mean an older run.
    let mut lines = Lines::new(folder)?;
    lines.next()?.ok_or_else(|| lines.damaged())
}

/// Whose messages to hold in memory.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Keep {
    All,
    /// Not those of completed children, which a resume never needs.
    WhatMayGoOn,
}

/// An agent without an ending gets the status `unfinished`.
pub(crate) fn read(folder: &Utf8Path, unfinished: Status, keep: Keep) -> Result<Record, JournalError> {
    let (header, mut lines) = Lines::open(folder)?;
    let (mut agents, mut changes) = (BTreeMap::<RunId, Transcript>::new(), BTreeMap::<_, Vec<_>>::new());
    // Where in `changes` the change of each agent's call in flight is.
    let mut writing = BTreeMap::new();
    while let Some(Line { run, at, entry }) = lines.next()? {
        match (entry, agents.get_mut(&run)) {
            (Entry::Started(start), _) => {
                let brief = Brief::from(*start);
                let model = brief.models.first().ok_or_else(|| lines.damaged())?.clone();
                let own = Report::new(run.clone(), &brief.agent, model, unfinished);
                agents.insert(run, Transcript::new(own, brief, format::time(at)));
            }
            (Entry::Writing(change), Some(agent)) => {
                agent.own.changed_files.insert(change.path.clone());
                let of_file = changes.entry(change.path.clone()).or_default();
                writing.insert(run, (change.path.clone(), of_file.len()));
                of_file.push(change);
            }
            (entry, Some(agent)) => {
                if let Entry::Called { index, is_error, .. } = &entry
                    && agent.open_calls.get(*index) == Some(&CallState::InFlight)
                    && let Some((path, position)) = writing.remove(&run)
                    && let Some(change) = changes.get_mut(&path).and_then(|all| all.get_mut(position))
                {
                    change.landed = !is_error;
                }
                agent.span.1 = format::time(at);
                apply(agent, entry, unfinished).ok_or_else(|| lines.damaged())?;
                if keep == Keep::WhatMayGoOn
                    && agent.own.status == Status::Completed
                    && run.lineage().is_some()
                {
                    (agent.messages, agent.history_start, agent.brief.system_prompt) = Default::default();
                }
            }
            (_, None) => return Err(lines.damaged()),
        }
    }
    let id = folder.file_name().unwrap_or_default();
    let mut root = agents.remove(&RunId::new(id)).ok_or_else(|| JournalError::Unknown(id.into()))?;
    root.children = agents.into_values().collect();
    root.children.sort_by_key(|child| child.own.id.lineage());
    Ok(Record { project: header.project, root, folder: folder.into(), changes, length: lines.length })
}

fn apply(agent: &mut Transcript, entry: Entry, unfinished: Status) -> Option<()> {
    let message = match entry {
        Entry::Told { text } => {
            agent.untold.retain(|prompt| *prompt != text);
            Some(Message::User(text))
        }
        Entry::Summarised { text } => {
            agent.history_start = agent.messages.len();
            Some(Message::User(text))
        }
        Entry::Resumed { prompt } => {
            (agent.own.status, agent.own.error) = (unfinished, None);
            agent.brief.task.extend(prompt.iter().flat_map(|prompt| ["\n\n", prompt]));
            agent.untold.extend(prompt);
            None
        }
        Entry::Replied { text, calls, opaque } => {
            if !text.trim().is_empty() {
                agent.own.answer.clone_from(&text);
            }
            agent.turns += 1;
            agent.open_calls = vec![CallState::Pending; calls.len()];
            Some(Message::Assistant(format::reply(text, calls, opaque)))
        }
        Entry::Calling { index } => {
            *agent.open_calls.get_mut(index)? = CallState::InFlight;
            None
        }
        Entry::Called { index, text, is_error, image } => {
            let Message::Assistant(reply) = &**agent.messages.last()? else { return None };
            *agent.open_calls.get_mut(index)? =
                CallState::Done(format::result(reply.calls.get(index)?, text, is_error, image));
            let result = |state| if let CallState::Done(result) = state { Some(result) } else { None };
            let all_done = agent.open_calls.iter().all(|state| matches!(state, CallState::Done(_)));
            all_done.then(|| Message::Results(agent.open_calls.drain(..).filter_map(result).collect()))
        }
        Entry::Used { model, tokens, cost } => {
            agent.own.usage += format::usage(tokens, cost);
            agent.own.model = model;
            None
        }
        Entry::Saw { path, digest } => {
            agent.seen.insert(path, digest);
            None
        }
        Entry::Finished { status, error, mut output } => {
            (agent.own.status, agent.own.error, agent.own.output) = (status, error, output.pop());
            agent.turns = if status.is_unfinished() { agent.turns } else { 0 };
            None
        }
        Entry::Started(_) | Entry::Writing(_) => None,
    };
    agent.messages.extend(message.map(Arc::new));
    Some(())
}
