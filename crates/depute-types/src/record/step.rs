//! The steps that are recorded of a run, and the traits that record them.

use std::{io, sync::Arc};

use camino::Utf8Path;

use crate::{
    AssistantMessage, Brief, CommandChanges, CommandResult, Edit, Isolation, KeptChange, ModelRef,
    Report, Restrictions, ResultBounds, RunId, Script, ThinkingLevel, ToolResult, Transcript,
    Usage, Verification,
};

/// Where runs are recorded.
pub trait RecorderSource: Send + Sync {
    /// Starts the record of a new run and its children.
    fn begin(&self, run: &RunId) -> io::Result<Arc<dyn Recorder>>;

    /// Takes over the record of a run that has ended, for a follow-up.
    fn take_up(&self, _run: &RunId) -> io::Result<(Transcript, Arc<dyn Recorder>)> {
        Err(unsupported_read())
    }
}

/// Records the steps of one run's agents.
///
/// A step is recorded before it takes effect. If it can't be recorded, it doesn't take effect.
pub trait Recorder: Send + Sync {
    /// Records one agent's step. This is called on a thread that may block, with each agent's steps in order.
    /// An error stops the run.
    fn record(&self, run: &RunId, step: Step<'_>) -> io::Result<()>;

    /// Records several steps in their order. A recorder can override this to write them together.
    fn record_all(&self, steps: &[(&RunId, Step<'_>)]) -> io::Result<()> {
        for (run, step) in steps {
            self.record(run, *step)?;
        }
        Ok(())
    }

    /// Reads one agent's transcript, for a follow-up. The agent's children may come without their messages.
    fn recall(&self, _agent: &RunId) -> io::Result<Transcript> {
        Err(unsupported_read())
    }
}

fn unsupported_read() -> io::Error {
    io::Error::new(
        io::ErrorKind::Unsupported,
        "this session's record can't be read back",
    )
}

/// One thing that an agent did, or is about to do.
#[derive(Debug, Clone, Copy)]
pub enum Step<'a> {
    /// The agent starts. Its task is its first message.
    Started(&'a Brief),
    /// The agent is resumed, perhaps with a further prompt as its next message.
    Resumed(Option<&'a str>),
    /// These restrictions also bind the agent from now on.
    Restricted(&'a Restrictions),
    /// The agent is sent this user message, which is the runtime's own.
    Told(&'a str),
    /// The agent is sent this user message, which is a [prompt](crate::Prompt).
    Prompted(&'a str),
    /// This message was left for the agent while it worked. It is pending until the agent is [sent](Self::Prompted) it.
    Mailed(&'a str),
    /// This text replaces the agent's task, which its model hasn't been sent yet.
    TaskRephrased(&'a str),
    /// The agent is sent another user message than the one that a person gave it, such as a command's body.
    Rephrased {
        /// What the person said.
        typed: &'a str,
        /// What the agent is sent.
        text: &'a str,
    },
    /// The agent is owed a notice of the end of this background child or command.
    Awaiting(&'a RunId),
    /// The agent is sent news of its background work.
    Notified {
        /// The children and commands whose end notices it gets.
        ids: &'a [RunId],
        /// The user message that holds the news.
        text: &'a str,
        /// The text of each of those commands that failed.
        failed_commands: &'a [String],
    },
    /// A command has checked the agent's answer.
    Verified(&'a Verification),
    /// The agent's model gave this reply.
    Replied(&'a AssistantMessage),
    /// A request to this model used this much.
    Used(&'a ModelRef, Usage),
    /// An attempt at a request to this model used this much, and gave no reply.
    Unanswered(&'a ModelRef, Usage),
    /// The call at this position in the agent's last reply starts, and isn't safe to repeat.
    Calling(usize),
    /// The call at this position in the agent's last reply ended with this result.
    Called(usize, &'a ToolResult),
    /// The results of the agent's calls have these bounds from now on.
    Bounded(ResultBounds),
    /// The agent has seen the content of this file, which has this digest.
    Saw(&'a Utf8Path, &'a str),
    /// The agent is about to write a file.
    Writing(FileChange<'a>),
    /// This summary replaces the agent's history.
    Summarised(&'a str),
    /// The agent ended with this report.
    Finished(&'a Report),
    /// A warning for the user.
    Warned(&'a str),
    /// The call at this position is [reopened](crate::Transcript::reopen_call), and loses its result.
    Reopened(usize),
    /// The agent is a row of a batch, and its report has reached the batch's reader.
    Delivered,
    /// The agent can do nothing for now, because of this [`WaitCause`](crate::WaitCause).
    Waiting(&'a str),
    /// The agent's wait is over.
    Working,
    /// A workflow's script has entered the phase with this title.
    Phase(&'a str),
    /// A command is about to start, and the snapshot in this folder holds the project as it is.
    CommandBegan(&'a Utf8Path),
    /// What changed in the project while the agent's commands ran.
    Commanded(&'a CommandChanges),
    /// All that the agent's command changed has been recorded. Without this step, the record has a gap.
    CommandEnded,
    /// As [`CommandBegan`](Self::CommandBegan), for a command that outlives its call.
    BackgroundCommandBegan(&'a Utf8Path),
    /// As [`CommandEnded`](Self::CommandEnded), for one such command.
    BackgroundCommandEnded,
    /// As [`CommandBegan`](Self::CommandBegan), for one folder that is added to the project. What changes there has absolute
    /// paths.
    AddedFolderWatched(&'a Utf8Path),
    /// As [`CommandEnded`](Self::CommandEnded), for one such folder.
    AddedFolderRecorded,
    /// These changes to control files, made while the agent's command ran, are about to be put back. They are kept,
    /// so that a person can apply them.
    PutBack(&'a [Edit]),
    /// The agent works in a new private copy of the project from now on.
    Copied,
    /// All that the agent changed in its private copy.
    Kept(&'a KeptChange),
    /// The commits that the agent made in its private copy are now in the project.
    Imported,
    /// The agent's kept change is about to be merged into the project, by these edits.
    Merging(&'a [Edit]),
    /// The outcome of the agent's kept change.
    Settled(&'a Isolation),
    /// The agent gets this prompt as a follow-up, from the call at this position in its parent's last reply.
    FollowedUp(usize, &'a str),
    /// The agent uses this model and thinking level from now on.
    Switched(&'a ModelRef, Option<ThinkingLevel>),
    /// A workflow that was resumed runs its script again.
    Rerun {
        /// The script, if it is another than before.
        script: Option<&'a Script>,
        /// The positions of the calls that [no longer count](crate::ScriptCall::is_void).
        void_calls: &'a [usize],
        /// The position of the call in its parent's last reply that asked for this, if one did.
        call: Option<usize>,
    },
    /// A script makes its next [call](crate::ScriptCall), which has this key, and perhaps this command.
    ScriptCalling(&'a str, Option<&'a str>),
    /// A script gets the result of its call at this position. An agent's result is in that agent's own steps.
    ScriptCalled(usize, Option<&'a CommandResult>),
}

/// A file that is about to be replaced.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct FileChange<'a> {
    /// The file: relative to the project, or absolute in an added folder.
    pub path: &'a Utf8Path,
    /// The file's current bytes and mode, or `None` if the file is new.
    pub old: Option<(&'a [u8], u32)>,
    /// The bytes that will be written.
    pub new: &'a [u8],
}

impl<'a> FileChange<'a> {
    /// A change of the file at `path`.
    pub fn new(path: &'a Utf8Path, old: Option<(&'a [u8], u32)>, new: &'a [u8]) -> Self {
        Self { path, old, new }
    }
}
