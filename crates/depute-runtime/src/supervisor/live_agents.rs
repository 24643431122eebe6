//! The table of a run's agents that have yet to end, by which each can be addressed.

use std::{collections::BTreeMap, sync::Arc};

use depute_types::{Cancel, RunId, WaitCause};
use parking_lot::Mutex;

/// The agents of one run that have yet to end. Clones are the same table.
#[derive(Clone, Default)]
pub struct LiveAgents(Arc<Mutex<BTreeMap<RunId, Registration>>>);

struct Registration {
    agent: LiveAgent,
    mailbox: Mailbox,
    cancel: Cancel,
}

/// One agent that has yet to end.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LiveAgent {
    /// Its id.
    pub id: RunId,
    /// The agent or batch that it reports to, unless it is the root.
    pub parent: Option<RunId>,
    /// Its name.
    pub name: String,
    /// What it is doing.
    pub status: AgentStatus,
}

/// What an agent that has yet to end is doing.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum AgentStatus {
    /// It is waiting for a reply, or running its calls.
    Working,
    /// It can do nothing for now.
    Waiting(WaitCause),
}

/// The messages that an agent reads before its next request. Clones are the same mailbox.
#[derive(Clone, Default)]
pub struct Mailbox(Arc<Mutex<Vec<String>>>);

impl Mailbox {
    /// Leaves a message for the agent.
    pub fn send(&self, text: impl Into<String>) {
        self.0.lock().push(text.into());
    }

    /// Takes out the messages that the agent hasn't read.
    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock())
    }
}

impl LiveAgents {
    /// Each agent as it is now.
    pub fn list(&self) -> Vec<LiveAgent> {
        self.0
            .lock()
            .values()
            .map(|registration| registration.agent.clone())
            .collect()
    }

    /// The mailbox of the agent with this id. A message stays unread if the agent ends without a further request.
    pub fn mailbox(&self, id: &RunId) -> Option<Mailbox> {
        Some(self.0.lock().get(id)?.mailbox.clone())
    }

    /// Ends the agent with this id, and its children, as `cancelled`. Its parent gets that as a result, and continues.
    /// It returns `false` if there is no such agent.
    pub fn stop(&self, id: &RunId) -> bool {
        let agents = self.0.lock();
        let Some(registration) = agents.get(id) else {
            return false;
        };
        registration.cancel.cancel();
        true
    }

    pub(super) fn insert(&self, agent: LiveAgent, mailbox: Mailbox, cancel: Cancel) {
        self.0.lock().insert(
            agent.id.clone(),
            Registration {
                agent,
                mailbox,
                cancel,
            },
        );
    }

    pub(super) fn set_status(&self, id: &RunId, status: AgentStatus) {
        if let Some(registration) = self.0.lock().get_mut(id) {
            registration.agent.status = status;
        }
    }

    pub(super) fn remove(&self, id: &RunId) {
        self.0.lock().remove(id);
    }
}
