//! One agent's children. Each runs as a task of its own, and leaves its report here.

use std::{collections::BTreeMap, sync::Arc};

use depute_types::{Report, RunId};
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, oneshot},
    task::JoinSet,
};

use super::{
    mailbox::{ChildNotice, Mailbox, Notice},
    state::{Placement, Work},
};

/// Dropping it aborts the children that are running.
#[derive(Default)]
pub(crate) struct Children {
    /// Each child by the number in its id.
    states: Arc<Mutex<BTreeMap<usize, ChildState>>>,
    tasks: Mutex<JoinSet<()>>,
    has_ended: Arc<Notify>,
}

#[derive(Clone)]
pub(crate) enum ChildState {
    Running,
    Ended(Box<Report>),
}

/// Posts a child's end even if its task panics, so that the parent doesn't wait for ever.
struct PostOnDrop(RunId, Mailbox);

impl Drop for PostOnDrop {
    fn drop(&mut self) {
        self.1.post(Notice::Child(ChildNotice {
            id: self.0.clone(),
            is_from_record: false,
        }));
    }
}

fn number_of(id: &RunId) -> usize {
    id.lineage().map_or(0, |(_, number)| number)
}

impl Children {
    /// The id that the next new child of `parent` gets.
    pub(crate) fn next_id(&self, parent: &RunId) -> RunId {
        let last = self
            .states
            .lock()
            .last_key_value()
            .map_or(0, |(number, _)| *number);
        parent.child(last + 1)
    }

    /// Whether no child has been started.
    pub(crate) fn is_empty(&self) -> bool {
        self.states.lock().is_empty()
    }

    /// Adds a child that ended before its parent was resumed.
    pub(crate) fn restore(&self, report: Report) {
        self.states
            .lock()
            .insert(number_of(&report.id), ChildState::Ended(Box::new(report)));
    }

    /// The state of `parent`'s child with this id.
    pub(crate) fn state(&self, parent: &RunId, id: &RunId) -> Option<ChildState> {
        let (_, number) = id
            .lineage()
            .filter(|(_, number)| parent.child(*number) == *id)?;
        self.states.lock().get(&number).cloned()
    }

    /// Starts a child now. The future gives its report, and dropping the future doesn't stop the child.
    pub(crate) fn start(
        &self,
        work: Work,
        placement: Placement,
    ) -> impl Future<Output = Option<Report>> + use<> {
        let (sender, report) = oneshot::channel();
        self.spawn(work, placement, |report| {
            // Nobody waits for it if the parent was stopped.
            let _ = sender.send(report.clone());
        });
        // There is no report if the child panicked, and `join` then passes the panic on.
        async { report.await.ok() }
    }

    /// Starts a child now, whose end is posted to its parent's `mailbox`.
    pub(super) fn start_in_background(&self, work: Work, placement: Placement, mailbox: Mailbox) {
        mailbox.await_child(placement.id.clone());
        let notice = PostOnDrop(placement.id.clone(), mailbox);
        self.spawn(work, placement, |_| drop(notice));
    }

    fn spawn(
        &self,
        work: Work,
        placement: Placement,
        on_end: impl FnOnce(&Report) + Send + 'static,
    ) {
        let number = number_of(&placement.id);
        self.states.lock().insert(number, ChildState::Running);

        let states = self.states.clone();
        let has_ended = self.has_ended.clone();
        let child = work(placement);
        self.tasks.lock().spawn(async move {
            let report = Box::new(child.await);
            // The lock is held, so that whoever hears of the end finds the report.
            let mut states = states.lock();
            on_end(&report);
            states.insert(number, ChildState::Ended(report));
            has_ended.notify_waiters();
        });
    }

    /// Waits until the child with this id isn't running.
    pub(crate) async fn ended(&self, id: &RunId) {
        loop {
            let has_ended = self.has_ended.notified();
            if !matches!(
                self.states.lock().get(&number_of(id)),
                Some(ChildState::Running)
            ) {
                return;
            }
            has_ended.await;
        }
    }

    /// Waits until every child has ended, and takes their reports, in the order in which they first started.
    pub(crate) async fn join(&self) -> Vec<Report> {
        let tasks = std::mem::take(&mut *self.tasks.lock());
        tasks.join_all().await;
        let states = std::mem::take(&mut *self.states.lock());
        let reports = states.into_values().filter_map(|state| match state {
            ChildState::Ended(report) => Some(*report),
            ChildState::Running => None,
        });
        reports.collect()
    }
}
