//! Takes steps to the recorder, in order and off the async threads.
//!
//! Queueing a step doesn't wait. An agent that is about to spend money, change something or report flushes the queue
//! first, so the steps of many agents go to the disk together.

use std::{io, sync::Arc};

use camino::Utf8PathBuf;
use depute_types::{
    Brief, CommandResult, Message, ModelRef, Recorder, Report, Restrictions, ResultBounds, RunId,
    Script, Status, Step, ToolResult, Transcript, Usage, Verification,
};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::run_error::RunError;

/// A [`Step`] that owns its data, so that it can wait in the queue.
pub(crate) enum OwnedStep {
    Started(Box<Brief>),
    Resumed(Option<String>),
    FollowedUp(usize, String),
    /// A message to the agent, or its reply.
    Message(Arc<Message>),
    Prompted(String),
    Mailed(String),
    TaskRephrased(String),
    Rephrased {
        typed: String,
        text: String,
    },
    Restricted(Box<Restrictions>),
    Saw(Utf8PathBuf, String),
    Bounded(ResultBounds),
    Awaiting(RunId),
    Notified {
        ids: Vec<RunId>,
        text: String,
        failed_commands: Vec<String>,
    },
    Verified(Verification),
    Used(ModelRef, Usage),
    Unanswered(ModelRef, Usage),
    Calling(usize),
    Called(usize, ToolResult),
    Reopened(usize),
    Summarised(String),
    Warned(String),
    Finished(Box<Report>),
    Delivered,
    Waiting(String),
    Working,
    Phase(String),
    Rerun {
        script: Option<Box<Script>>,
        void_calls: Vec<usize>,
        call: Option<usize>,
    },
    ScriptCalling(String, Option<String>),
    ScriptCalled(usize, Option<CommandResult>),
}

impl OwnedStep {
    fn as_step(&self) -> Option<Step<'_>> {
        Some(match self {
            Self::Started(brief) => Step::Started(brief),
            Self::Resumed(prompt) => Step::Resumed(prompt.as_deref()),
            Self::FollowedUp(call, prompt) => Step::FollowedUp(*call, prompt),
            Self::Message(message) => match &**message {
                Message::User(text) => Step::Told(text),
                Message::Assistant(reply) => Step::Replied(reply),
                // Each result was recorded when its call ended.
                _ => return None,
            },
            Self::Prompted(text) => Step::Prompted(text),
            Self::Mailed(text) => Step::Mailed(text),
            Self::TaskRephrased(text) => Step::TaskRephrased(text),
            Self::Rephrased { typed, text } => Step::Rephrased { typed, text },
            Self::Restricted(restrictions) => Step::Restricted(restrictions),
            Self::Saw(path, digest) => Step::Saw(path, digest),
            Self::Bounded(bounds) => Step::Bounded(*bounds),
            Self::Awaiting(id) => Step::Awaiting(id),
            Self::Notified {
                ids,
                text,
                failed_commands,
            } => Step::Notified {
                ids,
                text,
                failed_commands,
            },
            Self::Verified(verification) => Step::Verified(verification),
            Self::Used(model, usage) => Step::Used(model, *usage),
            Self::Unanswered(model, usage) => Step::Unanswered(model, *usage),
            Self::Calling(index) => Step::Calling(*index),
            Self::Called(index, result) => Step::Called(*index, result),
            Self::Reopened(index) => Step::Reopened(*index),
            Self::Summarised(text) => Step::Summarised(text),
            Self::Warned(text) => Step::Warned(text),
            Self::Finished(report) => Step::Finished(report),
            Self::Delivered => Step::Delivered,
            Self::Waiting(cause) => Step::Waiting(cause),
            Self::Working => Step::Working,
            Self::Phase(title) => Step::Phase(title),
            Self::Rerun {
                script,
                void_calls,
                call,
            } => Step::Rerun {
                script: script.as_deref(),
                void_calls,
                call: *call,
            },
            Self::ScriptCalling(key, command) => Step::ScriptCalling(key, command.as_deref()),
            Self::ScriptCalled(index, result) => Step::ScriptCalled(*index, result.as_ref()),
        })
    }
}

/// Why a step could not be recorded. Every later flush gets the same error.
type WriteError = Arc<io::Error>;

pub(super) struct JournalQueue {
    recorder: Arc<dyn Recorder>,
    pending: Mutex<Pending>,
    /// The first failure, after which nothing more is written, so that the record has no holes. Its lock is held while
    /// writing, which keeps the steps in order.
    failure: Mutex<Option<WriteError>>,
}

#[derive(Default)]
struct Pending {
    steps: Vec<(RunId, OwnedStep)>,
    /// Those who wait until these steps are written.
    flushes: Vec<oneshot::Sender<Result<(), WriteError>>>,
    is_write_scheduled: bool,
}

impl JournalQueue {
    pub(super) fn new(recorder: Arc<dyn Recorder>) -> Arc<Self> {
        Arc::new(Self {
            recorder,
            pending: Mutex::default(),
            failure: Mutex::default(),
        })
    }

    pub(super) fn push(self: &Arc<Self>, agent: &RunId, step: OwnedStep) {
        self.pending.lock().steps.push((agent.clone(), step));
        self.schedule_write();
    }

    /// Waits until every queued step is recorded.
    pub(super) async fn flush(self: &Arc<Self>) -> Result<(), RunError> {
        let (sender, written) = oneshot::channel();
        self.pending.lock().flushes.push(sender);
        self.schedule_write();
        // The status isn't `failed`, since a resume should continue the agent once there is room to record again.
        match written.await {
            Ok(Ok(())) => Ok(()),
            Ok(Err(error)) => Err(RunError::new(Status::Interrupted, error)),
            Err(_) => Err(RunError::new(Status::Interrupted, "the recorder stopped")),
        }
    }

    fn schedule_write(self: &Arc<Self>) {
        let was_scheduled = std::mem::replace(&mut self.pending.lock().is_write_scheduled, true);
        if was_scheduled {
            return;
        }
        // A run that is dropped records its abandoned request, and that may happen outside the runtime.
        let Ok(runtime) = tokio::runtime::Handle::try_current() else {
            let _ = self.write_pending();
            return;
        };
        let queue = self.clone();
        runtime.spawn(async {
            // The other agents that are ready go first, so that their steps join this write.
            tokio::task::yield_now().await;
            tokio::task::spawn_blocking(move || queue.write_pending());
        });
    }

    fn write_pending(&self) -> Result<(), WriteError> {
        let mut failure = self.failure.lock();
        let pending = std::mem::take(&mut *self.pending.lock());
        if failure.is_none() {
            *failure = self.write(&pending.steps).err().map(Arc::new);
        }
        let outcome = failure.clone().map_or(Ok(()), Err);
        for flush in pending.flushes {
            // An agent that was dropped no longer waits.
            let _ = flush.send(outcome.clone());
        }
        outcome
    }

    fn write(&self, steps: &[(RunId, OwnedStep)]) -> io::Result<()> {
        let steps: Vec<_> = steps
            .iter()
            .filter_map(|(agent, step)| Some((agent, step.as_step()?)))
            .collect();
        if steps.is_empty() {
            return Ok(());
        }
        self.recorder.record_all(&steps)
    }
}

/// Tools record from threads of their own. The queued steps go first, so that the order holds.
impl Recorder for JournalQueue {
    fn record(&self, run: &RunId, step: Step<'_>) -> io::Result<()> {
        self.write_pending().map_err(io::Error::other)?;
        self.recorder.record(run, step)
    }

    fn recall(&self, agent: &RunId) -> io::Result<Transcript> {
        self.write_pending().map_err(io::Error::other)?;
        self.recorder.recall(agent)
    }
}
