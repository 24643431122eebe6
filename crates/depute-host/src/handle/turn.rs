//! Takes one operation's work to its end.

use std::{future::ready, sync::Arc};

use camino::Utf8PathBuf;
use depute_journal::Journal;
use depute_runtime::{Batch, LiveAgents, Row, Run, blocking};
use depute_types::{Answer, Approver, BoxFuture, Cancel, IsolationState, Observer, Report, RunId};

use super::state::RunState;
use crate::{Detail, QuestionView, RunView, steering::Listener};

type Deliver = dyn FnMut(&Row, Report) -> BoxFuture<'static, bool> + Send;

/// The work that an [`Operation`](crate::Operation) has made ready. Nothing happens until
/// [`finish`](Self::finish) is awaited.
#[must_use]
pub struct Turn {
    work: Work,
    observers: Vec<Arc<dyn Observer>>,
    approver: Option<Arc<dyn Approver>>,
    deliver: Option<Box<Deliver>>,
    cancel: Cancel,
    journal: Journal,
    /// Where other processes learn how to steer the turn's agents.
    address_file: Utf8PathBuf,
    scope: ReportScope,
    active: ActiveTurn,
}

pub(super) enum Work {
    Run(Box<Run>),
    Batch(Box<Batch>),
}

impl Work {
    pub(super) fn id(&self) -> &RunId {
        match self {
            Self::Run(run) => run.id(),
            Self::Batch(batch) => batch.id(),
        }
    }
}

/// How much of its run a turn's report describes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ReportScope {
    WholeRun,
    /// One child, or what was applied. The view is then read from the record.
    Part,
}

/// Ends the view's turn, even if the [`Turn`] is dropped before it finishes.
struct ActiveTurn {
    state: Arc<RunState>,
    has_ended: bool,
}

impl ActiveTurn {
    fn end(mut self, report: &Report) {
        self.has_ended = true;
        self.state.end_turn(Some(report));
    }
}

impl Drop for ActiveTurn {
    fn drop(&mut self) {
        if !self.has_ended {
            self.state.end_turn(None);
        }
    }
}

impl Turn {
    /// The view's turn must have begun.
    pub(super) fn new(
        work: Work,
        state: Arc<RunState>,
        journal: Journal,
        address_file: Utf8PathBuf,
        scope: ReportScope,
    ) -> Self {
        let cancel = Cancel::new();
        state.set_cancel(cancel.clone());
        Self {
            work,
            // The view comes first, so that every other observer finds the event there.
            observers: vec![state.clone()],
            approver: None,
            deliver: None,
            cancel,
            journal,
            address_file,
            scope,
            active: ActiveTurn {
                state,
                has_ended: false,
            },
        }
    }

    /// The id of the agent or batch whose turn it is.
    pub fn id(&self) -> &RunId {
        self.work.id()
    }

    /// How many rows the turn is to report, if it is a batch.
    pub fn rows(&self) -> Option<usize> {
        match &self.work {
            Work::Run(_) => None,
            Work::Batch(batch) => Some(batch.rows().len()),
        }
    }

    /// Adds an observer, which is called for each agent's event as it happens.
    pub fn observer(mut self, observer: Arc<dyn Observer>) -> Self {
        self.observers.push(observer);
        self
    }

    /// Says that somebody will [answer](crate::RunHandle::answer) the turn's questions. Without this or an
    /// [approver](Self::approver), a call that needs approval is denied at once.
    pub fn interactive(self) -> Self {
        let state = self.active.state.clone();
        self.approver(state)
    }

    /// Has code decide on each call that needs approval. Its questions appear in no view and no event.
    pub fn approver(mut self, approver: Arc<dyn Approver>) -> Self {
        self.approver = Some(approver);
        self
    }

    /// Has `cancel` end the turn too, as [`RunHandle::cancel`](crate::RunHandle::cancel) does.
    pub fn cancel_on(mut self, cancel: Cancel) -> Self {
        let earlier = std::mem::replace(&mut self.cancel, cancel.child());
        self.active.state.set_cancel(self.cancel.clone());
        if earlier.is_cancelled() {
            self.cancel.cancel();
        }
        self
    }

    /// Gives each row of a batch to `deliver` when its report is ready. The future says whether the report reached
    /// its reader. If not, no further row starts, and a resume gives the report again.
    pub fn deliver_rows(
        mut self,
        deliver: impl FnMut(&Row, Report) -> BoxFuture<'static, bool> + Send + 'static,
    ) -> Self {
        self.deliver = Some(Box::new(deliver));
        self
    }

    /// Runs the turn to its end. Whatever goes wrong from here on is in the report.
    pub async fn finish(self) -> Report {
        let mut run = match (self.work, self.deliver) {
            (Work::Run(run), _) => *run,
            (Work::Batch(batch), Some(deliver)) => batch.start_delivering(deliver),
            (Work::Batch(batch), None) => batch.start_delivering(|_, _| Box::pin(ready(true))),
        };
        for observer in self.observers {
            run = run.observer(observer);
        }
        if let Some(approver) = self.approver {
            run = run.approver(approver);
        }
        let state = &self.active.state;
        state.set_agents(run.agents());
        // A turn that can't be steered from outside is still worth running.
        let listener = blocking(move || Listener::open(self.address_file).ok()).await;
        let steering = serve_for_ever(listener, run.agents(), self.cancel.clone());
        let report = tokio::select! {
            biased;
            report = run.cancel_on(self.cancel).finish() => report,
            never = steering => never,
        };

        if self.scope == ReportScope::WholeRun {
            state.update_view(|view| view.settle(&report));
        }
        if (self.scope == ReportScope::Part || has_merged_child(&report))
            && let Some(recorded) = read_outline(self.journal, report.id.root()).await
        {
            state.update_view(|view| view.agents = recorded.agents);
        }
        self.active.end(&report);
        report
    }

    /// Runs the turn to its end, and has `ask` answer each question. The future of `ask` is dropped if the agent
    /// stops waiting for it.
    pub async fn finish_asking(self, ask: impl AsyncFn(&QuestionView) -> Answer) -> Report {
        let state = self.active.state.clone();
        let answering = async {
            state.answer_with(ask).await;
            std::future::pending().await
        };
        tokio::select! {
            biased;
            report = self.interactive().finish() => report,
            never = answering => never,
        }
    }
}

async fn serve_for_ever<T>(listener: Option<Listener>, agents: LiveAgents, turn: Cancel) -> T {
    if let Some(listener) = listener {
        let _ = listener.serve(agents, turn).await;
    }
    std::future::pending().await
}

/// Whether a child's private copy was merged. Its report then lists every file of the merge as changed, and only the
/// record knows which of them the project had already, as when two children made the same change.
fn has_merged_child(report: &Report) -> bool {
    let descendants = report.agents().into_iter().skip(1);
    let mut isolations = descendants.filter_map(|child| child.isolation.as_ref());
    isolations.any(|isolation| isolation.state == IsolationState::Applied)
}

async fn read_outline(journal: Journal, run: RunId) -> Option<RunView> {
    let read = move || {
        let record = journal.read(run.as_str()).ok()?;
        Some(RunView::of_record(&record, Detail::Outline))
    };
    tokio::task::spawn_blocking(read).await.ok()?
}
