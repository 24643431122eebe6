use std::io;

use camino::{Utf8Path, Utf8PathBuf};

/// Why a record can't be used.
#[derive(Debug, thiserror::Error)]
pub enum JournalError {
    /// There is no such run.
    #[error("there is no run `{0}`")]
    Unknown(String),
    /// Another process is using the run.
    #[error("the run `{0}` is still going in another process; wait for it, or stop it")]
    Busy(String),
    /// A later release wrote this record, in this format.
    #[error("{0} has format {1}, which needs a newer Depute")]
    Newer(Utf8PathBuf, u64),
    /// This line of this record is damaged.
    #[error("{0}:{1}: the record is damaged")]
    Damaged(Utf8PathBuf, usize),
    /// An operation on this path failed.
    #[error("{0}: {1}")]
    Io(Utf8PathBuf, io::Error),
    /// The run's project can't be opened.
    #[error("the run's project can't be opened: {0}")]
    Project(#[from] depute_sandbox::Error),
    /// The run belongs to this other project.
    #[error("that run belongs to another project, {0}")]
    Elsewhere(Utf8PathBuf),
}

/// Why an undo or a redo can't restore a file, a folder or part of a repository. Its message becomes
/// the reason in a [`Left`](crate::Left).
#[derive(Debug, thiserror::Error)]
pub(crate) enum RestoreError {
    #[error(transparent)]
    File(#[from] depute_sandbox::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Git(#[from] depute_git::Error),
    #[error(transparent)]
    Record(#[from] JournalError),
    #[error("no copy of it could be kept: {0}")]
    BackupFailed(io::Error),
    #[error("it has just changed")]
    ChangedMeanwhile,
    #[error("it now leads to another folder")]
    GitFolderRedirected,
    #[error("some of its commits or files are gone")]
    ObjectsMissing,
}

impl RestoreError {
    /// Whether a write to the project, or of a backup, failed for lack of space.
    pub(crate) fn is_disk_full(&self) -> bool {
        let (Self::File(depute_sandbox::Error::Io(_, cause)) | Self::BackupFailed(cause)) = self
        else {
            return false;
        };
        matches!(
            cause.kind(),
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded
        )
    }
}

/// Returns a function that adds `path` to an I/O error, for `map_err`.
pub(crate) fn at(path: &Utf8Path) -> impl Fn(io::Error) -> JournalError + Copy {
    move |error| JournalError::Io(path.into(), error)
}
