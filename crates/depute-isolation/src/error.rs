use std::io;

use camino::{Utf8Path, Utf8PathBuf};

/// Why a copy or a merge failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Git failed.
    #[error(transparent)]
    Git(#[from] depute_git::Error),
    /// A file can't be read or written.
    #[error(transparent)]
    File(#[from] depute_sandbox::Error),
    /// The system refused, at this path.
    #[error("{0}: {1}")]
    Io(Utf8PathBuf, io::Error),
    /// A step can't be recorded.
    #[error(transparent)]
    Record(io::Error),
    /// The making of a copy was stopped.
    #[error("it was stopped")]
    Cancelled,
    /// The copy in this folder is in a form that this release can't read.
    #[error(
        "the copy in {0} was made by another release; take what you need from there, remove that folder, and resume"
    )]
    OtherRelease(Utf8PathBuf),
    /// The copy in this folder has an earlier release's layout, and must be [resumed](crate::Copies::resume).
    #[error("the copy in {0} has an earlier release's layout; resume its agent to convert it")]
    OldLayout(Utf8PathBuf),
    /// The copy in this folder has an earlier release's layout, and stays as it is for this reason.
    #[error(
        "the copy that an earlier release left in {0} can't be converted: {1}; clear that cause, or else take what you \
         need from there and remove that folder, and resume"
    )]
    NotConverted(Utf8PathBuf, Box<Error>),
    /// Commits can't be brought into the project, for this reason.
    #[error("{0}")]
    Import(String),
    /// Not even markers can bring a change of this path in.
    #[error("markers can't show the conflict in `{0}`; move aside what the project has there")]
    InTheWay(Utf8PathBuf),
    /// The changes to these files of a copy can't be kept.
    #[error(
        "a change holds only readable files with UTF-8 names, of up to 256 MiB each and 1 GiB in all, and so not {}",
        depute_text::cut(&depute_text::quoted(.0), 1000)
    )]
    NotKept(Vec<Utf8PathBuf>),
}

pub(crate) fn at(path: &Utf8Path) -> impl Fn(io::Error) -> Error + Copy {
    move |error| Error::Io(path.into(), error)
}
