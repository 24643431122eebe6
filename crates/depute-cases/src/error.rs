use std::io;

use camino::{Utf8Path, Utf8PathBuf};
use depute_frontmatter::Diagnostic;

/// Why cases could not be run, or made.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CaseError {
    /// These files are no sound cases.
    #[error("{}", list(.0))]
    Broken(Vec<(Utf8PathBuf, Diagnostic)>),
    /// What was asked for makes no sense, for this cause.
    #[error("{0}")]
    Request(String),
    /// The system refused, at this path.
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

fn list(faults: &[(Utf8PathBuf, Diagnostic)]) -> String {
    let line = |(path, fault): &(Utf8PathBuf, Diagnostic)| {
        format!("{path}:{}: {fault}", fault.line().unwrap_or(1))
    };
    Vec::from_iter(faults.iter().map(line)).join("\n")
}

pub(crate) fn at(path: &Utf8Path) -> impl Fn(io::Error) -> CaseError + Copy {
    move |error| CaseError::Io(path.into(), error)
}
