use std::io;

use camino::{Utf8Path, Utf8PathBuf};

use crate::wording::{folder_name, long_list};

/// Why a copy, a merge or an import of commits failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Git failed.
    #[error(transparent)]
    Git(#[from] depute_git::Error),
    /// A file can't be read or written.
    #[error(transparent)]
    File(#[from] depute_sandbox::Error),
    /// An operation on this path failed.
    #[error("{0}: {1}")]
    Io(Utf8PathBuf, io::Error),
    /// A step can't be recorded.
    #[error(transparent)]
    Record(io::Error),
    /// Making the copy was cancelled.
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
    /// The copy in this folder has an earlier release's layout, and converting it failed. It is unchanged.
    #[error(
        "the copy that an earlier release left in {0} can't be converted: {1}; clear that cause, or else take what you \
         need from there and remove that folder, and resume"
    )]
    NotConverted(Utf8PathBuf, Box<Error>),
    /// Commits can't be imported under this name, because git doesn't allow it for a branch.
    #[error("`{0}` can't be a branch's name; choose another")]
    InvalidBranchName(String),
    /// Commits can't be imported, because the project already has a branch or tag of this name.
    #[error("the project has `{0}` already; choose another name")]
    NameTaken(String),
    /// This commit can't be imported, because the project lacks some of its history.
    #[error("the commit {0} builds on one that the project no longer has")]
    MissingHistory(String),
    /// Commits were made in this folder of the project, which no longer has a repository.
    #[error(
        "{} is no longer a git repository, so the agent's commits have no place there",
        folder_name(.0)
    )]
    NoRepository(Utf8PathBuf),
    /// The change of this path can't be merged, even with conflict markers.
    #[error("markers can't show the conflict in `{0}`; move aside what the project has there")]
    InTheWay(Utf8PathBuf),
    /// The changes to these files of a copy can't be kept.
    #[error(
        "a change holds only readable files with UTF-8 names, of up to 256 MiB each and 1 GiB in all, and so not {}",
        long_list(.0)
    )]
    NotKept(Vec<Utf8PathBuf>),
}

/// Returns a function that adds `path` to an I/O error, for `map_err`.
pub(crate) fn at(path: &Utf8Path) -> impl Fn(io::Error) -> Error + Copy {
    move |error| Error::Io(path.into(), error)
}
