use std::{io, sync::Arc};

use camino::Utf8Path;

use crate::{
    Brief, CommandChanges, Edit, Isolation, KeptChange, ModelRef, Report, RunId, ThinkingLevel,
    ToolResult, Transcript, Usage,
};

/// Where runs are recorded.
pub trait RecorderSource: Send + Sync {
    /// Starts the record of a new run and its children.
    fn begin(&self, run: &RunId) -> io::Result<Arc<dyn Recorder>>;

    /// Takes over the record of a run that has ended, for a follow-up.
    fn take_up(&self, _run: &RunId) -> io::Result<(Transcript, Arc<dyn Recorder>)> {
        Err(unread())
    }
}

/// Records one tree of agents. Each call comes before what it describes takes effect, and its failure
/// stops that.
pub trait Recorder: Send + Sync {
    /// Records one agent's step. It is called on a thread that may block, and gets an agent's steps in order.
    /// An error stops the run.
    fn record(&self, run: &RunId, step: Step<'_>) -> io::Result<()>;

    /// One agent's record as it is now, for a follow-up. Its children may come without their messages.
    fn recall(&self, _agent: &RunId) -> io::Result<Transcript> {
        Err(unread())
    }
}

fn unread() -> io::Error {
    io::Error::new(
        io::ErrorKind::Unsupported,
        "this session's record can't be read back",
    )
}

/// One thing that an agent did, or is about to do.
#[derive(Debug, Clone, Copy)]
pub enum Step<'a> {
    /// It begins. Its task is its first message.
    Started(&'a Brief),
    /// It goes on after a stop, perhaps with a further prompt, which is then its next message.
    Resumed(Option<&'a str>),
    /// These restrictions bind it too, from now on.
    Restricted(&'a crate::Restrictions),
    /// It is told this.
    Told(&'a str),
    /// It replied.
    Replied(&'a crate::AssistantMessage),
    /// A request to this model used this much.
    Used(&'a ModelRef, Usage),
    /// An attempt at a request to this model used this much, and gave no reply.
    Unanswered(&'a ModelRef, Usage),
    /// The call at this position in its last reply starts, and isn't safe to repeat.
    Calling(usize),
    /// The call at this position ended.
    Called(usize, &'a ToolResult),
    /// It knows the content of this file, which has this digest.
    Saw(&'a Utf8Path, &'a str),
    /// It changes a file.
    Writing(FileChange<'a>),
    /// Its history gives way to this one message.
    Summarised(&'a str),
    /// It ended.
    Finished(&'a Report),
    /// The user should know this.
    Warned(&'a str),
    /// The result of the call at this position is [taken back](crate::Transcript::reopen_call).
    Reopened(usize),
    /// It is a batch's row, and its report has reached whoever reads the batch.
    Delivered,
    /// A command is about to start, and the snapshot in this folder holds the project as it is.
    CommandBegan(&'a Utf8Path),
    /// This changed while its commands ran.
    Commanded(&'a CommandChanges),
    /// All that such a command changed has been recorded. Without this step, the record has a gap.
    CommandEnded,
    /// These changes to control files, made while its command ran, are about to be put back. They are kept to be applied.
    PutBack(&'a [Edit]),
    /// It has a new private copy of the project, in which it works from now on.
    Copied,
    /// This is all that it changed in its copy.
    Kept(&'a KeptChange),
    /// The commits that it made there are now in the project.
    Imported,
    /// Its kept change is merged into the project, by these edits.
    Merging(&'a [Edit]),
    /// This came of its kept change.
    Settled(&'a Isolation),
    /// It is resumed with this prompt, by the call at this position in its parent's last reply.
    FollowedUp(usize, &'a str),
    /// It has this model and level from now on.
    Switched(&'a ModelRef, Option<ThinkingLevel>),
}

/// A file that is about to be replaced.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct FileChange<'a> {
    /// The file, relative to the project.
    pub path: &'a Utf8Path,
    /// Its bytes and mode, unless it is new.
    pub old: Option<(&'a [u8], u32)>,
    /// Its new bytes.
    pub new: &'a [u8],
}

impl<'a> FileChange<'a> {
    /// A change of the file at `path`.
    pub fn new(path: &'a Utf8Path, old: Option<(&'a [u8], u32)>, new: &'a [u8]) -> Self {
        Self { path, old, new }
    }
}
