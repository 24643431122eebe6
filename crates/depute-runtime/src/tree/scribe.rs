//! Takes steps to the recorder, in order and off the async threads.
//!
//! Noting a step doesn't wait. Whoever is about to spend money, change something or report waits until all
//! that was noted is recorded, so that many agents' steps go to the disk in one trip.

use std::{io, sync::Arc};

use depute_types::{
    Brief, Message, ModelRef, Recorder, Report, RunId, Status, Step, ToolResult, Transcript, Usage,
};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::ending::Ending;

/// A [`Step`] that owns its data.
pub(crate) enum Entry {
    Started(Box<Brief>),
    Resumed(Option<String>),
    /// What it was told, or its reply.
    Said(Arc<Message>),
    Used(ModelRef, Usage),
    Unanswered(ModelRef, Usage),
    Calling(usize),
    Called(usize, ToolResult),
    Reopened(usize),
    Summarised(String),
    Warned(String),
    Finished(Box<Report>),
    Delivered,
    FollowedUp(usize, String),
    Delegated(usize),
}

impl Entry {
    fn step(&self) -> Option<Step<'_>> {
        Some(match self {
            Self::Started(brief) => Step::Started(brief),
            Self::Resumed(prompt) => Step::Resumed(prompt.as_deref()),
            Self::Said(message) => match &**message {
                Message::User(text) => Step::Told(text),
                Message::Assistant(reply) => Step::Replied(reply),
                // Each result was recorded when its call ended.
                _ => return None,
            },
            Self::Used(model, usage) => Step::Used(model, *usage),
            Self::Unanswered(model, usage) => Step::Unanswered(model, *usage),
            Self::Calling(index) => Step::Calling(*index),
            Self::Called(index, result) => Step::Called(*index, result),
            Self::Reopened(index) => Step::Reopened(*index),
            Self::Summarised(text) => Step::Summarised(text),
            Self::Warned(text) => Step::Warned(text),
            Self::Finished(report) => Step::Finished(report),
            Self::Delivered => Step::Delivered,
            Self::FollowedUp(number, prompt) => Step::FollowedUp(*number, prompt),
            Self::Delegated(number) => Step::Delegated(*number),
        })
    }
}

pub(crate) struct Scribe {
    recorder: Arc<dyn Recorder>,
    queue: Mutex<Queue>,
    /// Held while writing, which keeps the order. After a failure nothing more is written, so that the record
    /// has no holes.
    failure: Mutex<Option<String>>,
}

#[derive(Default)]
struct Queue {
    entries: Vec<(RunId, Entry)>,
    waiting: Vec<oneshot::Sender<Option<String>>>,
    has_writer: bool,
}

impl Scribe {
    pub(crate) fn new(recorder: Arc<dyn Recorder>) -> Arc<Self> {
        Arc::new(Self {
            recorder,
            queue: Mutex::default(),
            failure: Mutex::default(),
        })
    }

    pub(super) fn note(self: &Arc<Self>, run: &RunId, entry: Entry) {
        self.enqueue(|queue| queue.entries.push((run.clone(), entry)));
    }

    /// Waits until all that was noted is recorded.
    pub(super) async fn catch_up(self: &Arc<Self>) -> Result<(), Ending> {
        let (sender, written) = oneshot::channel();
        self.enqueue(|queue| queue.waiting.push(sender));
        let failure = written
            .await
            .unwrap_or_else(|_| Some("the recorder stopped".into()));
        // Not `failed`: with room to record again, a resume should go on with it.
        failure.map_or(Ok(()), |reason| {
            Err(Ending::new(Status::Interrupted, reason))
        })
    }

    fn enqueue(self: &Arc<Self>, add: impl FnOnce(&mut Queue)) {
        let mut queue = self.queue.lock();
        add(&mut queue);
        if std::mem::replace(&mut queue.has_writer, true) {
            return;
        }
        drop(queue);
        // A run that is dropped notes its abandoned request, and that may happen outside the runtime.
        let Ok(runtime) = tokio::runtime::Handle::try_current() else {
            self.write_queued();
            return;
        };
        // By way of a task, which runs only once the agents have all had their say.
        let scribe = self.clone();
        runtime.spawn(async { drop(tokio::task::spawn_blocking(move || scribe.write_queued())) });
    }

    fn write_queued(&self) -> Option<String> {
        let mut failure = self.failure.lock();
        let Queue {
            entries, waiting, ..
        } = std::mem::take(&mut *self.queue.lock());
        if failure.is_none() {
            let write = |(run, entry): (RunId, Entry)| {
                entry
                    .step()
                    .map_or(Ok(()), |step| self.recorder.record(&run, step))
            };
            *failure = entries
                .into_iter()
                .try_for_each(write)
                .err()
                .map(|error| error.to_string());
        }
        waiting
            .into_iter()
            .for_each(|waiter| drop(waiter.send(failure.clone())));
        failure.clone()
    }
}

/// For tools, which record from threads of their own.
impl Recorder for Scribe {
    fn recall(&self, agent: &RunId) -> io::Result<Transcript> {
        self.write_queued().map_or_else(
            || self.recorder.recall(agent),
            |failure| Err(io::Error::other(failure)),
        )
    }

    fn record(&self, run: &RunId, step: Step<'_>) -> io::Result<()> {
        self.write_queued().map_or_else(
            || self.recorder.record(run, step),
            |failure| Err(io::Error::other(failure)),
        )
    }
}
