//! What the agents of one run share: its observers, its approvals and its record.

use std::{
    collections::HashSet,
    io,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use camino::Utf8PathBuf;
use depute_types::{
    BoxFuture, Cancel, Event, EventKind, Observer, PrivateCopy, Recorder, Report, RunId, SpawnedBy,
    Step, ToolContext,
};
use parking_lot::Mutex;

use super::{
    approvals::{Approvals, LastingAnswers, WaitConsent},
    clock::wind_down,
    journal_queue::{JournalQueue, OwnedStep},
    live_agents::LiveAgents,
    mailbox::Mailbox,
    spawn_count::SpawnCount,
};
use crate::{
    budget::AgentBudget, hooks::ActiveHook, plan::Roster, run_error::RunError,
    session_state::SessionState,
};

/// How long a chat that ends waits until the changes of its background commands are recorded.
const LAST_COMMANDS: Duration = Duration::from_secs(10);

pub(crate) struct Supervisor {
    pub(crate) session: Arc<SessionState>,
    pub(crate) root: RunId,
    /// Cancels the whole run.
    pub(crate) cancel: Cancel,
    pub(crate) agents: LiveAgents,
    pub(crate) approvals: Approvals,
    /// Its lock is held while the person is asked, so that they are asked once.
    pub(crate) wait_consent: tokio::sync::Mutex<WaitConsent>,
    pub(crate) observers: Vec<Arc<dyn Observer>>,
    /// Is credited with the changes that no one agent is known to have made.
    pub(crate) run_context: Arc<ToolContext>,
    /// The hooks for every agent, as they were when the run began.
    pub(crate) hooks: Vec<Arc<ActiveHook>>,
    journal: Option<Arc<JournalQueue>>,
    warnings_given: Arc<Mutex<HashSet<String>>>,
    /// Present if this run is one turn of a chat.
    pub(super) chat: Option<Arc<ChatState>>,
}

/// What lasts from one turn of a chat to the next, and isn't in the record.
#[derive(Default)]
pub(crate) struct ChatState {
    answers: Arc<LastingAnswers>,
    warnings_given: Arc<Mutex<HashSet<String>>>,
    /// The mailbox of the agent that the person talks with.
    pub(crate) mailbox: Mailbox,
    /// How many tokens that agent's history has, and how many its window holds.
    pub(crate) window: Mutex<Option<(u64, u32)>>,
    /// The sub-agents that it was last told of.
    pub(crate) roster: Mutex<Option<Roster>>,
    /// Between turns, this holds that agent's background commands.
    pub(crate) agents: LiveAgents,
    /// The children that the person has asked for during a turn, each with the words that they used.
    pub(crate) requested_children: Mutex<Vec<(String, Work)>>,
    /// The messages about the person's own commands, which the agent reads with its next prompt.
    pub(crate) shared_commands: Mutex<Vec<String>>,
    has_begun: AtomicBool,
}

impl ChatState {
    /// Notes that a turn begins, and says whether it is the first since the chat was opened.
    pub(crate) fn begin_session(&self) -> bool {
        !self.has_begun.swap(true, Relaxed)
    }
}

impl Drop for ChatState {
    fn drop(&mut self) {
        self.agents.end_commands_blocking(LAST_COMMANDS);
    }
}

/// A private copy, in which its agent and all of that one's descendants work.
#[derive(Clone)]
pub(crate) struct SharedCopy {
    pub(crate) copy: Arc<dyn PrivateCopy>,
    /// Takes the steps of the tools that work there.
    pub(crate) recorder: Arc<dyn Recorder>,
}

/// Work that is known to be able to start, and that only needs a place in a run.
pub(crate) type Work = Box<dyn FnOnce(Placement) -> BoxFuture<'static, Report> + Send>;

/// The place in a run at which some [`Work`] starts.
pub(crate) struct Placement {
    pub(crate) supervisor: Arc<Supervisor>,
    pub(crate) id: RunId,
    pub(crate) spawned_by: Option<SpawnedBy>,
    /// Cancels just this work, and whatever it starts.
    pub(crate) cancel: Cancel,
    /// Whether the parent carries on meanwhile.
    pub(crate) is_background: bool,
    /// The budgets of the agents above, the nearest first.
    pub(crate) budgets: Vec<Arc<AgentBudget>>,
    /// The count of spawns that the agents above share, if there are any.
    pub(crate) spawn_count: Option<Arc<SpawnCount>>,
    /// The private copy of an agent above.
    pub(crate) copy: Option<SharedCopy>,
    /// The name that a script or a batch gave the work.
    pub(crate) label: Option<String>,
}

impl Placement {
    /// The top of a run's tree.
    pub(crate) fn root(supervisor: Arc<Supervisor>) -> Self {
        Self {
            id: supervisor.root.clone(),
            spawned_by: None,
            cancel: supervisor.cancel.child(),
            is_background: false,
            budgets: Vec::new(),
            spawn_count: None,
            copy: None,
            label: None,
            supervisor,
        }
    }

    /// The place beneath this one for the agent `id`, which inherits only its cancellation.
    pub(crate) fn child(&self, id: RunId, call: Option<usize>) -> Self {
        Self {
            supervisor: self.supervisor.clone(),
            id,
            spawned_by: Some(SpawnedBy {
                parent: self.id.clone(),
                call,
            }),
            cancel: self.cancel.child(),
            is_background: false,
            budgets: Vec::new(),
            spawn_count: None,
            copy: None,
            label: None,
        }
    }

    pub(crate) fn parent(&self) -> Option<RunId> {
        self.spawned_by.as_ref().map(|link| link.parent.clone())
    }

    /// Gives the observers an event of the agent in this place. `kind` is only called if there are any.
    pub(crate) fn emit(&self, agent_name: &str, kind: impl FnOnce() -> EventKind) {
        if self.supervisor.observers.is_empty() {
            return;
        }
        let event = Event::new(self.id.clone(), self.parent(), agent_name, kind());
        for observer in &self.supervisor.observers {
            observer.observe(&event);
        }
    }

    /// Gives the observers the last event of the agent in this place.
    pub(crate) fn emit_finished(&self, report: &Report) {
        self.emit(&report.agent, || EventKind::Finished {
            status: report.status,
            answer: report.answer.clone(),
            usage: report.usage,
            error: report.error.clone(),
            activity: Box::new(report.activity.clone()),
        });
    }
}

impl Supervisor {
    pub(crate) fn new(
        session: Arc<SessionState>,
        root: RunId,
        recorder: Option<Arc<dyn Recorder>>,
    ) -> Self {
        let journal = recorder.map(JournalQueue::new);
        let mut run_context = ToolContext::new(root.clone(), "");
        run_context.recorder = journal.clone().map(|queue| queue as Arc<dyn Recorder>);
        let hooks = session.hooks.iter().flat_map(|supply| supply.hooks());
        Self {
            hooks: hooks.map(ActiveHook::new).collect(),
            session,
            root,
            cancel: Cancel::new(),
            agents: LiveAgents::default(),
            approvals: Approvals::default(),
            wait_consent: tokio::sync::Mutex::default(),
            observers: Vec::new(),
            run_context: Arc::new(run_context),
            journal,
            warnings_given: Arc::default(),
            chat: None,
        }
    }

    /// Whether this run is one turn of a chat.
    pub(crate) fn is_chat(&self) -> bool {
        self.chat.is_some()
    }

    /// Makes this run a turn of `chat`, so that the answers and warnings of earlier turns still count.
    pub(crate) fn join_chat(&mut self, chat: Arc<ChatState>) {
        self.approvals.lasting = chat.answers.clone();
        self.warnings_given = chat.warnings_given.clone();
        self.agents = chat.agents.clone();
        self.chat = Some(chat);
    }

    /// The run's recorder, for use on a thread that may block.
    pub(crate) fn recorder(&self) -> Option<Arc<dyn Recorder>> {
        self.run_context.recorder.clone()
    }

    /// Queues a step for the record, without waiting. `step` is only called if the run has a record.
    pub(crate) fn record(&self, agent: &RunId, step: impl FnOnce() -> OwnedStep) {
        if let Some(journal) = &self.journal {
            journal.push(agent, step());
        }
    }

    /// Records a step, and blocks until that is done.
    pub(crate) fn record_blocking(&self, agent: &RunId, step: Step<'_>) -> io::Result<()> {
        match &self.journal {
            Some(journal) => journal.record(agent, step),
            None => Ok(()),
        }
    }

    /// Waits until every queued step is in the record. It comes before each request, each change and each report.
    pub(crate) async fn flush_record(&self) -> Result<(), RunError> {
        let Some(journal) = &self.journal else {
            return Ok(());
        };
        let mut flushed = std::pin::pin!(journal.flush());
        tokio::select! {
            biased;
            outcome = &mut flushed => outcome,
            () = self.cancel.cancelled() => wind_down(flushed).await.unwrap_or(Err(RunError::cancelled())),
        }
    }

    /// Notes that the user is given this warning, and says whether that is the first time.
    pub(super) fn is_new_warning(&self, message: &str) -> bool {
        self.warnings_given.lock().insert(message.into())
    }

    /// The folder for this run's answers and results that are too long to give whole.
    pub(crate) fn answers_folder(&self) -> Option<Utf8PathBuf> {
        Some(
            self.session
                .answers_folder
                .as_ref()?
                .join(self.root.as_str()),
        )
    }
}
