use std::{
    sync::Arc,
    time::{SystemTime, UNIX_EPOCH},
};

use depute_types::{Approver, Cancel, Observer, Recorder, Report, RunId};

use crate::{
    agent::Ready,
    error::StartError,
    shared::Shared,
    tree::{Scribe, Talk, Tree},
};

/// A run that is ready to go. Nothing happens until [`finish`](Self::finish) is awaited.
#[must_use]
pub struct Run {
    tree: Tree,
    work: Ready,
}

/// A new run's id, and its recorder if the session has a journal.
pub(crate) fn begin(session: &Shared) -> Result<(RunId, Option<Arc<dyn Recorder>>), StartError> {
    let id = new_id();
    let recorder = session
        .journal
        .as_ref()
        .map(|journal| journal.begin(&id))
        .transpose();
    Ok((id, recorder.map_err(StartError::Record)?))
}

/// The time and some chance, in base 36: short to type, and in order when sorted.
fn new_id() -> RunId {
    let seconds = SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default()
        .as_secs();
    let time = (0..6)
        .rev()
        .filter_map(|place| char::from_digit((seconds / 36_u64.pow(place) % 36) as u32, 36));
    RunId::new(
        &time
            .chain(std::iter::repeat_with(|| fastrand::digit(36)).take(6))
            .collect::<String>(),
    )
}

impl Run {
    pub(crate) fn new(
        session: Arc<Shared>,
        root: RunId,
        recorder: Option<Arc<dyn Recorder>>,
        work: Ready,
    ) -> Self {
        Self {
            tree: Tree::new(session, root, recorder.map(Scribe::new)),
            work,
        }
    }

    pub(crate) fn within(mut self, talk: Arc<Talk>) -> Self {
        self.tree.join(talk);
        self
    }

    /// Its id.
    pub fn id(&self) -> &RunId {
        &self.tree.root
    }

    /// Adds an observer of its events, and its children's.
    pub fn observer(mut self, observer: Arc<dyn Observer>) -> Self {
        self.tree.observers.push(observer);
        self
    }

    /// Sets who is asked. Without one, a call that needs approval is denied at once.
    pub fn approver(mut self, approver: Arc<dyn Approver>) -> Self {
        self.tree.approvals.approver = Some(approver);
        self
    }

    /// Sets the switch that ends the whole tree as `cancelled`.
    pub fn cancel_on(mut self, cancel: Cancel) -> Self {
        self.tree.cancel = cancel;
        self
    }

    /// Runs it to its end. Whatever goes wrong from here on is in the report. To stop it, throw its
    /// [switch](Self::cancel_on): dropping this future stops it too, but with no report and no last events.
    pub async fn finish(self) -> Report {
        let root = self.tree.root.clone();
        (self.work)(Arc::new(self.tree), root).await
    }
}
