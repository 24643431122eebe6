//! One agent's way to its run: its events, its waits, its warnings and its record.

use std::{
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use depute_types::{Event, EventKind, ModelRef, Report, RunId};
use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::task::unconstrained;

use super::{
    clock::Clock,
    scribe::Entry,
    state::{Talk, Tree},
};
use crate::{ending::Ending, rules::Secrets};

/// How long work that is under way may still take once its agent is stopped.
const GRACE: Duration = Duration::from_secs(5);

pub(crate) struct Node {
    pub(crate) tree: Arc<Tree>,
    pub(crate) id: RunId,
    pub(crate) name: String,
    pub(crate) clock: Clock,
    /// Whether it runs on a cheaper model than the session's by default.
    pub(crate) cheaper_default: bool,
    has_started: AtomicBool,
    /// How many waits it has begun, and whether the latest is open.
    waits: Mutex<(u64, bool)>,
    warnings: Mutex<Vec<String>>,
}

/// A wait that front ends were told of. They are told of its end when this is dropped, or when another begins.
#[must_use]
pub(crate) struct Wait<'a>(&'a Node, u64);

impl Drop for Wait<'_> {
    fn drop(&mut self) {
        if self.0.waits.lock().0 == self.1 {
            self.0.end_wait();
        }
    }
}

impl Node {
    pub(crate) fn new(tree: Arc<Tree>, id: RunId, name: String, timeout: Option<Duration>) -> Self {
        let (clock, (has_started, waits, warnings)) =
            (Clock::new(tree.cancel.clone(), timeout), Default::default());
        Self {
            tree,
            id,
            name,
            clock,
            cheaper_default: false,
            has_started,
            waits,
            warnings,
        }
    }

    pub(crate) fn is_root(&self) -> bool {
        self.id == self.tree.root
    }

    pub(crate) fn secrets(&self) -> &Secrets {
        &self.tree.session.planner.secrets
    }

    /// Where this is the agent that a person talks with.
    pub(crate) fn talk(&self) -> Option<&Talk> {
        self.tree.talk.as_deref().filter(|_| self.is_root())
    }

    pub(crate) fn emit(&self, kind: impl FnOnce() -> EventKind) {
        self.emit_with(kind, |_| {});
    }

    /// `mark` sets the event's flags.
    pub(crate) fn emit_with(
        &self,
        kind: impl FnOnce() -> EventKind,
        mark: impl FnOnce(&mut Event),
    ) {
        let Tree {
            observers, root, ..
        } = &*self.tree;
        if !observers.is_empty() {
            let mut event = Event::new(
                self.id.clone(),
                (self.id != *root).then(|| root.clone()),
                &self.name,
                kind(),
            );
            event.cheaper_default =
                self.cheaper_default && matches!(event.kind, EventKind::Started { .. });
            mark(&mut event);
            observers
                .iter()
                .for_each(|observer| observer.observe(&event));
        }
    }

    pub(crate) fn started(&self, model: &ModelRef, task: &str) {
        if !self.has_started.swap(true, Relaxed) {
            self.emit(|| EventKind::Started {
                model: model.clone(),
                task: task.into(),
            });
        }
    }

    /// An agent that is stopped while it is queued gets its `started` here.
    pub(crate) fn finished(&self, task: &str, report: &Report) {
        let Report {
            model,
            status,
            answer,
            usage,
            error,
            ..
        } = report;
        self.started(model, task);
        self.emit(|| EventKind::Finished {
            status: *status,
            answer: answer.clone(),
            usage: *usage,
            error: error.clone(),
        });
    }

    pub(crate) fn begin_wait(&self, cause: &str, time: Option<Duration>) -> Wait<'_> {
        self.end_wait();
        self.emit(|| EventKind::Waiting {
            cause: self.secrets().mask(cause).into_owned(),
            seconds: time.map(|time| time.as_secs_f64()),
        });
        let mut waits = self.waits.lock();
        *waits = (waits.0 + 1, true);
        Wait(self, waits.0)
    }

    fn end_wait(&self) {
        if std::mem::take(&mut self.waits.lock().1) {
            self.emit(|| EventKind::Resumed);
        }
    }

    /// Awaits something that doesn't count as the agent's own time.
    pub(crate) async fn off_the_clock<T>(
        &self,
        wait: impl Future<Output = T>,
    ) -> Result<T, Ending> {
        self.clock.pause();
        let outcome = self.clock.guard(wait).await;
        self.clock.resume();
        outcome
    }

    /// The same for a turn at something shared. It tells the cause only if the turn doesn't come at once.
    pub(crate) async fn queue<T>(
        &self,
        cause: &str,
        turn: impl Future<Output = T>,
    ) -> Result<T, Ending> {
        self.off_the_clock(async {
            let mut turn = pin!(unconstrained(turn));
            match turn.as_mut().now_or_never() {
                Some(value) => value,
                None => {
                    let _wait = self.begin_wait(cause, None);
                    turn.await
                }
            }
        })
        .await
    }

    /// Awaits work that should end although the agent is stopped, unless it hangs.
    pub(crate) async fn wind_down<T>(work: impl Future<Output = T>) -> Option<T> {
        tokio::time::timeout(GRACE, work).await.ok()
    }

    /// Puts it in the agent's report and record, and among the run's events unless it is there already.
    pub(crate) fn warn(&self, message: &str) {
        let message = &*self.secrets().mask(message);
        if self.recall_warning(message) {
            self.note(|| Entry::Warned(message.into()));
        }
        if self.tree.warnings_given.lock().insert(message.into()) {
            self.emit(|| EventKind::Warning {
                message: message.into(),
            });
        }
    }

    /// Puts it only in the report, and says whether it is new there.
    pub(crate) fn recall_warning(&self, message: &str) -> bool {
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

    pub(crate) fn note(&self, entry: impl FnOnce() -> Entry) {
        if let Some(scribe) = &self.tree.scribe {
            scribe.note(&self.id, entry());
        }
    }

    /// Comes before every request and every change: all that was noted is then recorded.
    pub(crate) async fn recorded(&self) -> Result<(), Ending> {
        let Some(scribe) = &self.tree.scribe else {
            return Ok(());
        };
        let mut written = pin!(scribe.catch_up());
        tokio::select! {
            biased;
            outcome = &mut written => outcome,
            () = self.tree.cancel.cancelled() => Self::wind_down(written).await.unwrap_or(Err(Ending::cancelled())),
        }
    }
}
