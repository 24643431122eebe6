//! What format 1 left unsaid, worked out from the order of its lines.

use std::collections::BTreeMap;

use camino::Utf8PathBuf;
use depute_types::{CallState, Message, RunId};

use crate::{agent::Agent, format::Entry};

#[derive(Default)]
pub(crate) struct FormatOne {
    /// The agent whose ending is the latest line.
    just_finished: Option<RunId>,
    /// The file that each agent's present call has read.
    reading: BTreeMap<RunId, Utf8PathBuf>,
}

impl FormatOne {
    /// Comes before the entry is applied.
    pub(crate) fn infer(
        &mut self,
        run: &RunId,
        entry: &Entry,
        agents: &mut BTreeMap<RunId, Agent>,
    ) {
        match entry {
            Entry::Saw { path, .. } => drop(self.reading.insert(run.clone(), path.clone())),
            Entry::Writing(_) | Entry::Upgraded { .. } => {}
            _ => {
                // A batch printed each row before any agent went on.
                if let Some(row) = self
                    .just_finished
                    .take()
                    .and_then(|row| agents.get_mut(&row))
                {
                    row.transcript.delivered = true;
                }
                self.just_finished = matches!(entry, Entry::Finished { .. }).then(|| run.clone());
            }
        }
        // Any read counted as a read of the whole file.
        if let Entry::Called {
            index,
            text,
            is_error,
            ..
        } = entry
            && let Some(Agent { transcript, .. }) = agents.get_mut(run)
            && let Some(Message::Assistant(reply)) =
                transcript.messages.last().map(|message| &**message)
            && let Some(call) = reply
                .calls
                .get(*index)
                .filter(|call| call.name != depute_types::SPAWN_AGENT)
            && let Some(path) = self.reading.remove(run)
            && transcript.open_calls.get(*index) == Some(&CallState::Pending)
            && (*is_error
                || call.arguments.contains("\"offset\"")
                || text.contains("Read on with offset="))
        {
            transcript.seen.remove(&path);
        }
    }
}
