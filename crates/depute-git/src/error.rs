use std::time::Duration;

/// Why a repository was not read.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The folder is in no repository.
    #[error("the project is not in a git repository")]
    NoRepository,
    /// The folder's `.git` leads to a repository that isn't its own.
    #[error("the project's `.git` leads to another repository, which is not shown")]
    Foreign,
    /// The query can't be answered as it is.
    #[error(transparent)]
    Query(#[from] QueryError),
    /// The path is outside the sandbox.
    #[error(transparent)]
    Path(#[from] depute_sandbox::Error),
    /// Git failed, and said this.
    #[error("git failed: {0}")]
    Git(String),
    /// The caller stopped git.
    #[error("git failed: it was stopped")]
    Stopped,
    /// Git was ended after this long.
    #[error(
        "git failed: it took more than {} s; ask for less, or look for a pipe in place of one of git's files",
        .0.as_secs()
    )]
    TimedOut(Duration),
    /// Git printed more than is kept in memory.
    #[error("git failed: it printed more than 1 GiB")]
    TooMuchOutput,
    /// Git could not be run.
    #[error("git can't be run: {0}")]
    Io(#[from] std::io::Error),
}

/// What is wrong with a [`Query`](crate::Query). Each message says how to ask instead.
#[derive(Debug, thiserror::Error)]
pub enum QueryError {
    /// The text names no [`Command`](crate::Command).
    #[error(
        "`command` is just status, diff, log, show or blame; the rest goes in `revision`, `path` and `staged`"
    )]
    UnknownCommand,
    /// The command has no use for the field of this name.
    #[error("this command takes no `{0}`; `diff` does")]
    UnusedField(&'static str),
    /// The index was to be compared with a range.
    #[error("`staged` goes with one commit, not with a range")]
    StagedRange,
    /// A blame was asked for without a file.
    #[error("`blame` needs a file's `path`")]
    BlameWithoutPath,
    /// This revision names no commit.
    #[error("`{0}` is not a commit here; see `log` for some that are")]
    UnknownCommit(String),
    /// This path is readable, but lies outside the project.
    #[error("`{0}` is outside the project")]
    OutsideProject(String),
    /// The file's content is [withheld](crate::Repository::withhold).
    #[error("`{path}` can't be shown: {reason}")]
    Withheld {
        /// The path as it was asked for.
        path: String,
        /// The caller's reason.
        reason: String,
    },
    /// The patch has withheld files that can't all be left out.
    #[error("it has files that a rule withholds; name another `path`")]
    CannotOmitWithheld,
    /// The patch has filtered files that can't all be left out.
    #[error("it has files that git stores through a filter; name another `path`")]
    CannotOmitFiltered,
    /// A blame was asked for of this filtered file.
    #[error("git stores `{0}` through a filter, so its lines have no history")]
    BlameOfFiltered(String),
    /// The list of untracked files is too long.
    #[error("there are too many new files; name a `path`, or ignore some")]
    TooManyNewFiles,
}
