//! The crate's error.

use std::io;

use camino::{Utf8Path, Utf8PathBuf};

/// Why cases could not be run, or made.
#[derive(Debug, thiserror::Error)]
pub enum CaseError {
    /// What was asked for can't be done. The message says why.
    #[error("{0}")]
    Request(String),
    /// A file at this path can't be read or written.
    #[error("{0}: {1}")]
    Io(Utf8PathBuf, io::Error),
    /// A case's copy can't be opened.
    #[error(transparent)]
    Host(#[from] depute_host::HostError),
    /// An agent could not start.
    #[error(transparent)]
    Start(#[from] depute_runtime::StartError),
    /// A run's record can't be read.
    #[error(transparent)]
    Journal(#[from] depute_journal::JournalError),
}

/// Attaches `path` to an I/O error.
pub(crate) fn io_error_at(path: &Utf8Path) -> impl Fn(io::Error) -> CaseError + Copy {
    move |error| CaseError::Io(path.into(), error)
}
