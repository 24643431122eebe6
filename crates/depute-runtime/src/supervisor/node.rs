//! One agent's place in its run. Its events, waits, warnings and recorded steps all go through here.

use std::{
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use depute_types::{EventKind, Limits, ModelRef, Report, Restrictions, RunId, Usage, WaitCause};
use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::task::unconstrained;

use super::{
    children::Children,
    clock::Clock,
    journal_queue::OwnedStep,
    live_agents::{AgentStatus, LiveAgent, Mailbox},
    state::{ChatState, Placement, Supervisor},
};
use crate::{
    plan::Planner,
    rules::{Judge, Secrets},
    run_error::RunError,
    session_state::SessionState,
};

/// The agent is among the run's live agents for as long as its node exists.
pub(crate) struct Node {
    pub(crate) placement: Placement,
    pub(crate) name: String,
    pub(crate) mailbox: Mailbox,
    pub(crate) children: Children,
    pub(crate) clock: Clock,
    /// The model that the agent is on now.
    pub(crate) model: Mutex<ModelRef>,
    /// What the agent's own requests have used.
    pub(crate) usage: Mutex<Usage>,
    has_started: AtomicBool,
    waits: Mutex<Waits>,
    warnings: Mutex<Vec<String>>,
}

#[derive(Default)]
struct Waits {
    /// How many waits the agent has begun.
    count: u64,
    /// Whether the latest has yet to end.
    is_waiting: bool,
}

/// A wait that observers were told of. It ends when this is dropped, or when the agent begins another.
#[must_use]
pub(crate) struct Wait<'a> {
    node: &'a Node,
    number: u64,
}

impl Drop for Wait<'_> {
    fn drop(&mut self) {
        let is_latest = self.node.waits.lock().count == self.number;
        if is_latest {
            self.node.end_wait();
        }
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        self.supervisor().agents.remove(self.id());
    }
}

impl Node {
    pub(crate) fn new(
        placement: Placement,
        name: String,
        model: ModelRef,
        timeout: Option<Duration>,
    ) -> Arc<Self> {
        let supervisor = &placement.supervisor;
        let mailbox = match &supervisor.chat {
            Some(chat) if placement.spawned_by.is_none() => chat.mailbox.clone(),
            _ => Mailbox::default(),
        };
        let agent = LiveAgent {
            id: placement.id.clone(),
            parent: placement.parent(),
            name: name.clone(),
            status: AgentStatus::Working,
        };
        supervisor
            .agents
            .insert(agent, mailbox.clone(), placement.cancel.clone());
        Arc::new(Self {
            clock: Clock::new(placement.cancel.clone(), timeout),
            placement,
            name,
            mailbox,
            children: Children::default(),
            model: Mutex::new(model),
            usage: Mutex::default(),
            has_started: AtomicBool::new(false),
            waits: Mutex::default(),
            warnings: Mutex::default(),
        })
    }

    pub(crate) fn id(&self) -> &RunId {
        &self.placement.id
    }

    pub(crate) fn is_root(&self) -> bool {
        self.placement.spawned_by.is_none()
    }

    pub(crate) fn supervisor(&self) -> &Arc<Supervisor> {
        &self.placement.supervisor
    }

    pub(crate) fn session(&self) -> &Arc<SessionState> {
        &self.supervisor().session
    }

    pub(crate) fn planner(&self) -> &Planner {
        &self.session().planner
    }

    pub(crate) fn limits(&self) -> &Limits {
        &self.planner().limits
    }

    pub(crate) fn secrets(&self) -> &Secrets {
        &self.planner().secrets
    }

    /// The rules that bind an agent with these restrictions now.
    pub(crate) fn judge(&self, restrictions: &Restrictions) -> Arc<Judge> {
        self.planner().rulebook.judge(restrictions)
    }

    /// The chat's state, if this is the agent that a person talks with.
    pub(crate) fn chat(&self) -> Option<&ChatState> {
        self.supervisor().chat.as_deref().filter(|_| self.is_root())
    }

    /// Whether a person can be asked.
    pub(crate) fn has_approver(&self) -> bool {
        self.supervisor().approvals.approver.is_some()
    }

    pub(crate) fn emit(&self, kind: impl FnOnce() -> EventKind) {
        self.placement.emit(&self.name, kind);
    }

    /// Emits `Started`, unless that was done before.
    pub(crate) fn emit_started(&self, task: &str, cheaper_default: bool) {
        if !self.has_started.swap(true, Relaxed) {
            let model = self.model.lock().clone();
            self.emit(|| EventKind::Started {
                model,
                task: task.into(),
                cheaper_default,
            });
        }
    }

    pub(crate) fn emit_finished(&self, report: &Report) {
        self.placement.emit_finished(report);
    }

    /// Tells the observers that the agent waits, and for how long if that is known.
    pub(crate) fn begin_wait(&self, cause: WaitCause, time: Option<Duration>) -> Wait<'_> {
        self.end_wait();
        self.supervisor()
            .agents
            .set_status(self.id(), AgentStatus::Waiting(cause.clone()));
        self.emit(|| EventKind::Waiting {
            cause,
            seconds: time.map(|time| time.as_secs_f64()),
        });
        let mut waits = self.waits.lock();
        waits.count += 1;
        waits.is_waiting = true;
        Wait {
            node: self,
            number: waits.count,
        }
    }

    fn end_wait(&self) {
        let was_waiting = std::mem::take(&mut self.waits.lock().is_waiting);
        if was_waiting {
            self.supervisor()
                .agents
                .set_status(self.id(), AgentStatus::Working);
            self.emit(|| EventKind::Resumed);
        }
    }

    /// Awaits something that doesn't count towards the agent's time limit, unless the agent is stopped first.
    pub(crate) async fn untimed<T>(&self, wait: impl Future<Output = T>) -> Result<T, RunError> {
        self.clock.pause();
        let outcome = self.clock.unless_stopped(wait).await;
        self.clock.resume();
        outcome
    }

    /// Awaits the agent's turn at something shared, [untimed](Self::untimed). Observers are told of the wait only if the
    /// turn doesn't come at once.
    pub(crate) async fn queue<T>(
        &self,
        cause: WaitCause,
        turn: impl Future<Output = T>,
    ) -> Result<T, RunError> {
        self.untimed(async {
            // Otherwise Tokio may pretend that it isn't ready, to let other tasks run.
            let mut turn = pin!(unconstrained(turn));
            if let Some(value) = turn.as_mut().now_or_never() {
                return value;
            }
            let _wait = self.begin_wait(cause, None);
            turn.await
        })
        .await
    }

    /// Adds a warning to the agent's report and record. Observers get it unless another agent has given it.
    pub(crate) fn warn(&self, message: &str) {
        let message = &*self.secrets().mask(message);
        if self.add_warning_to_report(message) {
            self.record(|| OwnedStep::Warned(message.into()));
        }
        if self.supervisor().is_new_warning(message) {
            self.emit(|| EventKind::Warning {
                message: message.into(),
            });
        }
    }

    /// Adds a warning to the agent's report alone, and says whether it is new there.
    pub(crate) fn add_warning_to_report(&self, message: &str) -> bool {
        let mut warnings = self.warnings.lock();
        let is_new = warnings.iter().all(|known| known != message);
        if is_new {
            warnings.push(message.into());
        }
        is_new
    }

    pub(crate) fn warnings(&self) -> Vec<String> {
        self.warnings.lock().clone()
    }

    /// Queues one of the agent's steps for the record, without waiting.
    pub(crate) fn record(&self, step: impl FnOnce() -> OwnedStep) {
        self.supervisor().record(self.id(), step);
    }

    /// Waits until every queued step of the run is in the record.
    pub(crate) async fn flush_record(&self) -> Result<(), RunError> {
        self.supervisor().flush_record().await
    }
}
