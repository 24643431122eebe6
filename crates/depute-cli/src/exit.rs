//! How the process ends.

/// The exit codes that scripts rely on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Exit {
    /// The command did all that it was asked.
    Done = 0,
    /// The command started, and some of its work failed.
    Incomplete = 1,
    /// The command could not start.
    NotStarted = 2,
    /// A signal or the user stopped the command.
    Interrupted = 130,
}
