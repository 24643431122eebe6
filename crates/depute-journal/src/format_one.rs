//! Works out what format 1 didn't record, from the order of its lines.

use std::collections::BTreeMap;

use camino::Utf8PathBuf;
use depute_types::{CallState, RunId, SPAWN_AGENT};

use crate::{agent::Agent, format::Entry};

#[derive(Default)]
pub(crate) struct FormatOne {
    /// The agent that has just finished, if no agent has continued since.
    just_finished: Option<RunId>,
    /// The file that each agent's current call has read.
    reading: BTreeMap<RunId, Utf8PathBuf>,
}

impl FormatOne {
    /// Updates `agents` with what an entry of the agent `id` implies. Call this before the entry is applied.
    pub(crate) fn infer(&mut self, id: &RunId, entry: &Entry, agents: &mut BTreeMap<RunId, Agent>) {
        match entry {
            Entry::Saw { path, .. } => {
                self.reading.insert(id.clone(), path.clone());
            }
            Entry::Writing(_) | Entry::Upgraded { .. } => {}
            Entry::Finished { .. } => {
                self.mark_delivered(agents);
                self.just_finished = Some(id.clone());
            }
            Entry::Called {
                index,
                text,
                is_error,
                ..
            } => {
                self.mark_delivered(agents);
                if let Some(agent) = agents.get_mut(id) {
                    let is_incomplete = *is_error || text.contains("Read on with offset=");
                    self.forget_partial_read(id, agent, *index, is_incomplete);
                }
            }
            _ => self.mark_delivered(agents),
        }
    }

    /// Marks the agent that has just finished as delivered. A batch printed each row before any agent continued.
    fn mark_delivered(&mut self, agents: &mut BTreeMap<RunId, Agent>) {
        if let Some(id) = self.just_finished.take()
            && let Some(row) = agents.get_mut(&id)
        {
            row.transcript.delivered = true;
        }
    }

    /// Forgets that an agent has seen a file, if the call at `index` read only part of it. Format 1 recorded every
    /// read as a read of the whole file.
    fn forget_partial_read(
        &mut self,
        id: &RunId,
        agent: &mut Agent,
        index: usize,
        is_result_incomplete: bool,
    ) {
        let Some(call) = agent.call(index) else {
            return;
        };
        if call.name == SPAWN_AGENT {
            return;
        }
        let Some(path) = self.reading.remove(id) else {
            return;
        };
        // A read is safe to repeat, so its call is never marked as in flight.
        let is_read = agent.transcript.open_calls.get(index) == Some(&CallState::Pending);
        let is_partial = is_result_incomplete || call.arguments.contains("\"offset\"");
        if is_read && is_partial {
            agent.transcript.seen.remove(&path);
        }
    }
}
