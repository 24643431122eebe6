//! The table of a run's agents and background commands that have yet to end, by which each can be addressed.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock, Weak},
    time::{Duration, Instant, SystemTime},
};

use camino::Utf8PathBuf;
use depute_types::{Cancel, RunId, WaitCause};
use parking_lot::{Condvar, Mutex};

/// The agents and background commands of one run that have yet to end. Clones are the same table.
#[derive(Clone, Default)]
pub struct LiveAgents(Arc<Inner>);

#[derive(Default)]
struct Inner {
    table: Mutex<BTreeMap<RunId, Registration>>,
    has_shrunk: Condvar,
}

struct Registration {
    work: LiveWork,
    stop: StopSwitch,
    /// Is cancelled when the registration is removed.
    ended: Cancel,
}

enum LiveWork {
    Agent(LiveAgent, Weak<dyn Recipient>),
    Command(LiveCommand),
}

/// An agent, as those who send it a message see it.
pub(super) trait Recipient: Send + Sync {
    /// Returns `false` if the agent will read no further message.
    fn receive(&self, text: &str) -> bool;
}

/// Who stopped one agent or command.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stopper {
    User,
    /// The agent that started it.
    Parent,
}

/// Cancels one agent or command, and remembers who did.
#[derive(Clone)]
pub(crate) struct StopSwitch {
    pub(crate) cancel: Cancel,
    stopper: Arc<OnceLock<Stopper>>,
}

impl StopSwitch {
    pub(crate) fn new(cancel: Cancel) -> Self {
        Self {
            cancel,
            stopper: Arc::default(),
        }
    }

    /// Who stopped just this agent or command, if anybody did.
    pub(crate) fn stopper(&self) -> Option<Stopper> {
        self.stopper.get().copied()
    }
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
    /// The start of its latest task, on one line.
    pub task: String,
    /// Whether its parent carries on meanwhile.
    pub is_background: bool,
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

/// One background command that has yet to end.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LiveCommand {
    /// Its id: its agent's, a dot, a `c` and a number.
    pub id: RunId,
    /// The agent that started it.
    pub agent: RunId,
    /// The command, as the agent wrote it.
    pub command: String,
    /// The file with its output so far.
    pub output: Utf8PathBuf,
    /// When it started.
    pub started: SystemTime,
}

impl LiveAgents {
    /// Each agent as it is now.
    pub fn list(&self) -> Vec<LiveAgent> {
        let mut agents = Vec::new();
        for registration in self.0.table.lock().values() {
            if let LiveWork::Agent(agent, _) = &registration.work {
                agents.push(agent.clone());
            }
        }
        agents
    }

    /// Each background command that is running.
    pub fn commands(&self) -> Vec<LiveCommand> {
        let mut commands = Vec::new();
        for registration in self.0.table.lock().values() {
            if let LiveWork::Command(command) = &registration.work {
                commands.push(command.clone());
            }
        }
        commands
    }

    /// Leaves a message for the agent with this id, which reads it before its next request. An agent that was about to
    /// answer makes one more request for it. It returns `false` if there is no such agent, or if that has answered.
    pub fn send(&self, id: &RunId, text: &str) -> bool {
        let recipient = match self.0.table.lock().get(id).map(|found| &found.work) {
            Some(LiveWork::Agent(_, recipient)) => recipient.upgrade(),
            _ => None,
        };
        recipient.is_some_and(|recipient| recipient.receive(text))
    }

    /// Ends the agent with this id and its descendants, as `cancelled`, or else the background command with this id.
    /// Whoever started it is told that the user did, and continues. It returns `false` if nothing has this id.
    pub fn stop(&self, id: &RunId) -> bool {
        self.stop_as(Stopper::User, id)
    }

    /// Waits until the agent or command with this id has ended, and that is in the record.
    pub async fn ended(&self, id: &RunId) {
        let ended = self.0.table.lock().get(id).map(|found| found.ended.clone());
        if let Some(ended) = ended {
            ended.cancelled().await;
        }
    }

    pub(crate) fn stop_as(&self, stopper: Stopper, id: &RunId) -> bool {
        let table = self.0.table.lock();
        let Some(Registration { stop, .. }) = table.get(id) else {
            return false;
        };
        stop.stopper.get_or_init(|| stopper);
        stop.cancel.cancel();
        true
    }

    pub(crate) fn name_of(&self, id: &RunId) -> Option<String> {
        match &self.0.table.lock().get(id)?.work {
            LiveWork::Agent(agent, _) => Some(agent.name.clone()),
            LiveWork::Command(_) => None,
        }
    }

    pub(crate) fn contains(&self, id: &RunId) -> bool {
        self.0.table.lock().contains_key(id)
    }

    /// Cancels the background commands of `agent`, and returns their ids.
    pub(crate) fn cancel_commands_of(&self, agent: &RunId) -> Vec<RunId> {
        let table = self.0.table.lock();
        // The ids beneath an agent's follow it directly.
        let beneath = table
            .range(agent..)
            .take_while(|(id, _)| id.is_within(agent));
        let mut ids = Vec::new();
        for (id, registration) in beneath {
            if matches!(&registration.work, LiveWork::Command(command) if command.agent == *agent) {
                registration.stop.cancel.cancel();
                ids.push(id.clone());
            }
        }
        ids
    }

    /// Blocks until the background commands that were stopped have ended, or `patience` has passed.
    pub fn wait_for_stopped_commands(&self, patience: Duration) {
        let is_ending = |found: &Registration| {
            matches!(found.work, LiveWork::Command(_)) && found.stop.cancel.is_cancelled()
        };
        self.0.has_shrunk.wait_while_until(
            &mut self.0.table.lock(),
            |table| table.values().any(is_ending),
            Instant::now() + patience,
        );
    }

    /// Cancels every background command, and blocks until they have ended or `patience` has passed.
    pub(super) fn end_commands_blocking(&self, patience: Duration) {
        for registration in self.0.table.lock().values() {
            if matches!(registration.work, LiveWork::Command(_)) {
                registration.stop.cancel.cancel();
            }
        }
        self.wait_for_stopped_commands(patience);
    }

    pub(super) fn add_agent(
        &self,
        agent: LiveAgent,
        recipient: Weak<dyn Recipient>,
        stop: StopSwitch,
    ) {
        self.add(agent.id.clone(), LiveWork::Agent(agent, recipient), stop);
    }

    pub(super) fn add_command(&self, command: LiveCommand, stop: StopSwitch) {
        self.add(command.id.clone(), LiveWork::Command(command), stop);
    }

    fn add(&self, id: RunId, work: LiveWork, stop: StopSwitch) {
        let registration = Registration {
            work,
            stop,
            ended: Cancel::new(),
        };
        self.0.table.lock().insert(id, registration);
    }

    pub(super) fn set_status(&self, id: &RunId, status: AgentStatus) {
        if let Some(registration) = self.0.table.lock().get_mut(id)
            && let LiveWork::Agent(agent, _) = &mut registration.work
        {
            agent.status = status;
        }
    }

    pub(super) fn remove(&self, id: &RunId) {
        if let Some(registration) = self.0.table.lock().remove(id) {
            registration.ended.cancel();
        }
        self.0.has_shrunk.notify_all();
    }
}
