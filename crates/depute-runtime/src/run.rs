use std::{
    sync::Arc,
    time::{SystemTime, UNIX_EPOCH},
};

use depute_types::{Approver, Cancel, Event, EventKind, Observer, Recorder, Report, RunId};

use crate::{
    Plan, Session, StartError,
    agent::{Agent, Opening},
    approvals::Approvals,
    asking::Line,
    lock,
};

/// A run that is ready to go. Nothing happens until [`finish`](Self::finish) is awaited.
#[must_use]
pub struct Run {
    tree: Tree,
    work: Work,
}

pub(crate) enum Work {
    Agent(Box<(Plan, Line, Opening)>),
    Rows(Box<crate::batch::Rows>),
}

/// What one run's agents share.
pub(crate) struct Tree {
    pub(crate) session: Session,
    pub(crate) root: RunId,
    pub(crate) cancel: Cancel,
    pub(crate) approvals: Approvals,
    pub(crate) recorder: Option<Arc<dyn Recorder>>,
    observers: Vec<Arc<dyn Observer>>,
}

/// One agent's place in a tree.
#[derive(Clone)]
pub(crate) struct Node<'t> {
    pub(crate) tree: &'t Tree,
    pub(crate) id: RunId,
    pub(crate) parent: Option<RunId>,
    pub(crate) name: String,
}

impl Node<'_> {
    pub(crate) fn emit(&self, kind: impl FnOnce() -> EventKind) {
        if !self.tree.observers.is_empty() {
            let event = Event::new(self.id.clone(), self.parent.clone(), &self.name, kind());
            self.tree.observers.iter().for_each(|observer| observer.observe(&event));
        }
    }

    pub(crate) fn waiting(&self, cause: &str) {
        self.emit(|| EventKind::Waiting { cause: cause.to_owned(), seconds: None });
    }

    pub(crate) fn warn_once(&self, message: &str) {
        if lock(&self.tree.session.0.warnings_given).insert(message.to_owned()) {
            self.emit(|| EventKind::Warning { message: message.to_owned() });
        }
    }
}

impl Session {
    /// Makes ready to run a plan on a task. It fails now if the model can't be called.
    pub fn start(&self, plan: Plan, task: &str) -> Result<Run, StartError> {
        if task.trim().is_empty() {
            return Err(StartError::EmptyTask);
        }
        let line = Line::open(&self.0, &plan)?;
        let id = new_id();
        let recorder = self.begin_record(&id)?;
        Ok(Run::new(
            self.clone(),
            id,
            recorder,
            Work::Agent(Box::new((plan, line, Opening::Task(task.to_owned())))),
        ))
    }

    pub(crate) fn begin_record(&self, id: &RunId) -> Result<Option<Arc<dyn Recorder>>, StartError> {
        self.0.journal.as_ref().map(|journal| journal.begin(id)).transpose().map_err(StartError::Record)
    }
}

/// The time and some chance, in base 36: short to type, and in order when sorted.
pub(crate) fn new_id() -> RunId {
    let seconds = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
    let time =
        (0..6).rev().filter_map(|place| char::from_digit((seconds / 36_u64.pow(place) % 36) as u32, 36));
    RunId::new(&time.chain(std::iter::repeat_with(|| fastrand::digit(36)).take(6)).collect::<String>())
}

impl Run {
    pub(crate) fn new(
        session: Session,
        root: RunId,
        recorder: Option<Arc<dyn Recorder>>,
        work: Work,
    ) -> Self {
        let (cancel, approvals) = (Cancel::new(), Approvals::default());
        Self { tree: Tree { session, root, cancel, approvals, recorder, observers: Vec::new() }, work }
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

    /// Runs it to its end. Whatever goes wrong from here on is in the report.
    pub async fn finish(self) -> Report {
        let (plan, line, opening) = match self.work {
            Work::Agent(agent) => *agent,
            Work::Rows(rows) => return rows.run(&self.tree).await,
        };
        let node =
            Node { tree: &self.tree, id: self.tree.root.clone(), parent: None, name: plan.name.clone() };
        Agent::new(node, plan, line).run(opening).await
    }
}
