//! One run: a supervisor, and the work at the root of its tree.

use std::{sync::Arc, time::UNIX_EPOCH};

use depute_types::{Approver, Cancel, Observer, Recorder, Report, RunId};

use crate::{
    session_state::SessionState,
    start_error::StartError,
    supervisor::{ChatState, LiveAgents, Placement, Supervisor, Work},
};

/// An id has this many digits of the time, and as many random ones.
const ID_DIGITS: u32 = 6;
const ID_BASE: u32 = 36;

/// A run that is ready to start. Nothing happens until [`finish`](Self::finish) is awaited.
#[must_use]
pub struct Run {
    supervisor: Supervisor,
    work: Work,
}

/// The id of a run, and its recorder if the session has a journal.
#[derive(Clone)]
pub(crate) struct RunStart {
    pub(crate) id: RunId,
    pub(crate) recorder: Option<Arc<dyn Recorder>>,
}

impl RunStart {
    /// Chooses the id of a new run, and begins its record.
    pub(crate) fn new(session: &SessionState) -> Result<Self, StartError> {
        Self::with_id(session, new_id())
    }

    /// Begins the record of a new run whose id is chosen already.
    pub(crate) fn with_id(session: &SessionState, id: RunId) -> Result<Self, StartError> {
        let recorder = session
            .journal
            .as_ref()
            .map(|journal| journal.begin(&id))
            .transpose();
        Ok(Self {
            id,
            recorder: recorder.map_err(StartError::Record)?,
        })
    }

    pub(crate) fn recorded(id: RunId, recorder: Arc<dyn Recorder>) -> Self {
        Self {
            id,
            recorder: Some(recorder),
        }
    }
}

/// Ids are short to type, and sort by the time at which they were made.
pub(crate) fn new_id() -> RunId {
    let seconds = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    let base = u64::from(ID_BASE);
    let digit_at = |place| char::from_digit((seconds / base.pow(place) % base) as u32, ID_BASE);
    let time = (0..ID_DIGITS).rev().filter_map(digit_at);
    let random = (0..ID_DIGITS).map(|_| fastrand::digit(ID_BASE));
    RunId::new(&time.chain(random).collect::<String>())
}

impl Run {
    pub(crate) fn new(session: Arc<SessionState>, start: RunStart, work: Work) -> Self {
        Self {
            supervisor: Supervisor::new(session, start.id, start.recorder),
            work,
        }
    }

    pub(crate) fn in_chat(mut self, chat: Arc<ChatState>) -> Self {
        self.supervisor.join_chat(chat);
        self
    }

    /// The run's id.
    pub fn id(&self) -> &RunId {
        &self.supervisor.root
    }

    /// The run's agents, to be listed, sent a message or stopped while it runs.
    pub fn agents(&self) -> LiveAgents {
        self.supervisor.agents.clone()
    }

    /// Adds an observer of the events of all the run's agents.
    pub fn observer(mut self, observer: Arc<dyn Observer>) -> Self {
        self.supervisor.observers.push(observer);
        self
    }

    /// Sets who is asked. Without an approver, a call that needs approval is denied at once.
    pub fn approver(mut self, approver: Arc<dyn Approver>) -> Self {
        self.supervisor.approvals.approver = Some(approver);
        self
    }

    /// Sets the token that ends all the run's agents as `cancelled`.
    pub fn cancel_on(mut self, cancel: Cancel) -> Self {
        self.supervisor.cancel = cancel;
        self
    }

    /// Takes the run to its end. Whatever goes wrong from here on is in the report.
    ///
    /// To stop it, cancel its [token](Self::cancel_on). Dropping this future stops it too, but without a report or last events.
    pub async fn finish(self) -> Report {
        (self.work)(Placement::root(Arc::new(self.supervisor))).await
    }
}
