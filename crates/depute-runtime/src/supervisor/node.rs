//! One agent's place in its run. Its events, waits, warnings and recorded steps all go through here.

use std::{
    pin::pin,
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use depute_text::one_line;
use depute_types::{
    EventKind, Hook, Limits, ModelRef, Report, Restrictions, RunId, Usage, WaitCause,
};
use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::{sync::OwnedSemaphorePermit, task::unconstrained};

use super::{
    children::Children,
    clock::{Clock, Hold},
    journal_queue::OwnedStep,
    live_agents::{AgentStatus, LiveAgent, Recipient, StopSwitch, Stopper},
    mailbox::Mailbox,
    spawn_count::SpawnCount,
    state::{ChatState, Placement, SharedCopy, Supervisor, Work},
};
use crate::{
    budget::AgentBudget,
    plan::Planner,
    rules::{Judge, Secrets},
    run_error::RunError,
    session_state::SessionState,
};

/// How much of its task the table of live agents has of each.
const MAX_TASK_CHARS: usize = 100;

/// The agent is among the run's live agents until it [leaves](Self::leave), or its node is dropped.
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
    /// Present if the agent's file limits its cost.
    pub(crate) budget: Option<Arc<AgentBudget>>,
    /// The private copy that the agent works in, whether that is its own or an ancestor's.
    pub(crate) copy: Mutex<Option<SharedCopy>>,
    /// How many calls count towards the limit on spawns. One count binds a whole tree, and each row of a batch is one.
    pub(crate) spawn_count: Arc<SpawnCount>,
    /// The hooks of the skills that the agent has loaded since it started.
    pub(crate) skill_hooks: Mutex<Vec<Hook>>,
    stop: StopSwitch,
    slot: Mutex<Option<OwnedSemaphorePermit>>,
    has_started: AtomicBool,
    has_left: AtomicBool,
    waits: Mutex<Waits>,
    warnings: Mutex<Vec<String>>,
}

#[derive(Default)]
struct Waits {
    /// How many waits the agent has begun.
    count: u64,
    /// Whether the latest has yet to end.
    is_waiting: bool,
    /// Whether the record has the latest, and so needs its end too.
    is_recorded: bool,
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
        self.leave();
    }
}

impl Recipient for Node {
    fn receive(&self, text: &str) -> bool {
        self.mailbox.send_if_open(text, || {
            // A chat's front end takes back what a turn leaves unread.
            if self.chat().is_none() {
                self.record(|| OwnedStep::Mailed(text.into()));
            }
        })
    }
}

impl Node {
    /// `own_count` limits the node's spawns, unless it shares the count of an agent above.
    pub(crate) fn new(
        placement: Placement,
        name: String,
        task: &str,
        model: ModelRef,
        restrictions: &Restrictions,
        own_count: SpawnCount,
    ) -> Arc<Self> {
        let mailbox = match &placement.supervisor.chat {
            Some(chat) if placement.spawned_by.is_none() => chat.mailbox.clone(),
            _ => Mailbox::default(),
        };
        let budget = restrictions
            .max_cost()
            .map(|dollars| Arc::new(AgentBudget::new(&name, dollars)));
        let node = Arc::new(Self {
            clock: Clock::new(placement.cancel.clone(), restrictions.timeout()),
            stop: StopSwitch::new(placement.cancel.clone()),
            copy: Mutex::new(placement.copy.clone()),
            spawn_count: placement
                .spawn_count
                .clone()
                .unwrap_or_else(|| Arc::new(own_count)),
            placement,
            name,
            mailbox,
            budget,
            children: Children::default(),
            model: Mutex::new(model),
            usage: Mutex::default(),
            skill_hooks: Mutex::default(),
            slot: Mutex::default(),
            has_started: AtomicBool::new(false),
            has_left: AtomicBool::new(false),
            waits: Mutex::default(),
            warnings: Mutex::default(),
        });
        let agent = LiveAgent {
            id: node.id().clone(),
            parent: node.placement.parent(),
            name: node.name.clone(),
            task: one_line(task, MAX_TASK_CHARS),
            is_background: node.placement.is_background,
            status: AgentStatus::Working,
        };
        let recipient: Weak<Self> = Arc::downgrade(&node);
        node.supervisor()
            .agents
            .add_agent(agent, recipient, node.stop.clone());
        node
    }

    /// Takes the agent out of the table of live ones. A follow-up may then use its id, while this node still exists.
    pub(crate) fn leave(&self) {
        if !self.has_left.swap(true, Relaxed) {
            self.cancel_commands();
            self.supervisor().agents.remove(self.id());
        }
    }

    /// Cancels the agent's background commands, and returns their ids. A chat's last until the chat ends.
    pub(crate) fn cancel_commands(&self) -> Vec<RunId> {
        match self.chat() {
            Some(_) => Vec::new(),
            None => self.supervisor().agents.cancel_commands_of(self.id()),
        }
    }

    /// Who stopped just this agent, if anybody did.
    pub(crate) fn stopper(&self) -> Option<Stopper> {
        self.stop.stopper()
    }

    /// The place for this agent's child `id`, which the call at this position starts.
    pub(crate) fn place_child(&self, id: RunId, call: Option<usize>) -> Placement {
        Placement {
            budgets: self.budgets().cloned().collect(),
            copy: self.copy.lock().clone(),
            spawn_count: Some(self.spawn_count.clone()),
            ..self.placement.child(id, call)
        }
    }

    /// Starts a child that this agent doesn't wait for. Its end comes as a notice in the mailbox.
    pub(crate) fn start_in_background(&self, work: Work, id: RunId, call: Option<usize>) {
        let placement = Placement {
            is_background: true,
            ..self.place_child(id.clone(), call)
        };
        self.children
            .start_in_background(work, placement, self.mailbox.clone());
        self.record(|| OwnedStep::Awaiting(id));
    }

    /// The budgets of this agent and of those above it, the nearest first. The run's own is not among them.
    pub(crate) fn budgets(&self) -> impl Iterator<Item = &Arc<AgentBudget>> {
        self.budget.iter().chain(&self.placement.budgets)
    }

    /// The lowest of the limits on cost that bind the agent.
    pub(crate) fn max_cost(&self) -> Option<f64> {
        let limits = self.budgets().map(|budget| budget.max_cost());
        limits.chain(self.limits().max_cost).reduce(f64::min)
    }

    /// Waits for one of the slots that limit how many sub-agents work at once, unless the agent has one.
    pub(crate) async fn take_slot(&self) -> Result<(), RunError> {
        if self.slot.lock().is_none() {
            let slots = self.session().agent_slots.clone();
            let slot = self
                .queue(WaitCause::AgentSlot, slots.acquire_owned())
                .await?;
            *self.slot.lock() = slot.ok();
        }
        Ok(())
    }

    pub(crate) fn release_slot(&self) {
        self.slot.lock().take();
    }

    /// Comes before a wait for children. A parent that kept its slot could keep them from ever running. Its clock stays
    /// paused until the result is dropped, since each child has a limit on time of its own.
    pub(crate) fn step_aside(&self) -> Hold<'_> {
        self.release_slot();
        self.clock.hold()
    }

    pub(crate) fn id(&self) -> &RunId {
        &self.placement.id
    }

    pub(crate) fn is_root(&self) -> bool {
        self.placement.spawned_by.is_none()
    }

    /// Whether a person started the agent, or a batch of theirs did, and no call.
    pub(crate) fn is_started_by_person(&self) -> bool {
        let link = self.placement.spawned_by.as_ref();
        link.is_none_or(|link| link.call.is_none())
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
                background: self.placement.is_background,
                label: self.placement.label.clone(),
                is_workflow: false,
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
        let is_recorded = cause.is_a_delay();
        if is_recorded {
            self.record(|| {
                OwnedStep::Waiting(self.secrets().mask(&cause.to_string()).into_owned())
            });
        }
        self.emit(|| EventKind::Waiting {
            cause,
            seconds: time.map(|time| time.as_secs_f64()),
        });
        let mut waits = self.waits.lock();
        waits.count += 1;
        waits.is_waiting = true;
        waits.is_recorded = is_recorded;
        Wait {
            node: self,
            number: waits.count,
        }
    }

    fn end_wait(&self) {
        let mut waits = self.waits.lock();
        let was_recorded = std::mem::take(&mut waits.is_recorded);
        let was_waiting = std::mem::take(&mut waits.is_waiting);
        drop(waits);
        if was_recorded {
            self.record(|| OwnedStep::Working);
        }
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
