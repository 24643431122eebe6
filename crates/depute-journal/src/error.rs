use std::io;

use camino::{Utf8Path, Utf8PathBuf};

/// Why a record can't be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum JournalError {
    /// There is no such run.
    #[error("there is no run `{0}`; `depute runs` lists this project's")]
    Unknown(String),
    /// Another process has the run.
    #[error("the run `{0}` is still going in another process; wait for it, or stop it")]
    Busy(String),
    /// A later release wrote it, in this format.
    #[error("{0} has format {1}, which needs a newer Depute")]
    Newer(Utf8PathBuf, u64),
    /// This line is not what was written.
    #[error("{0}:{1}: the record is damaged")]
    Damaged(Utf8PathBuf, usize),
    /// The system refused.
    #[error("{0}: {1}")]
    Io(Utf8PathBuf, io::Error),
    /// The run's project can't be opened.
    #[error(
        "the run's project can't be opened: {0}; if it has moved, name its new folder with --project"
    )]
    Project(#[from] depute_sandbox::Error),
    /// The run is this other project's.
    #[error(
        "that run belongs to another project; pass `--project {0}`, or `--project .` to take it up here"
    )]
    Elsewhere(Utf8PathBuf),
}

pub(crate) fn at(path: &Utf8Path) -> impl Fn(io::Error) -> JournalError + Copy {
    move |error| JournalError::Io(path.into(), error)
}
