use std::io;

use camino::{Utf8Path, Utf8PathBuf};

/// Why a copy, a look at a tree or a merge failed.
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
    /// More files than this are new, and not ignored.
    #[error("more than {0} files are neither tracked nor ignored; add their folders to .gitignore")]
    TooManyFiles(usize),
    /// Not even markers can bring a change of this path in.
    #[error("markers can't show the conflict in `{0}`; move aside what the project has there")]
    InTheWay(Utf8PathBuf),
    /// The changes to these files of a copy can't be kept.
    #[error(
        "a change holds only readable files with UTF-8 names, of up to 256 MiB each and 1 GiB in all, and so not {}",
        depute_types::text::cut(&depute_types::text::quoted(.0), 1000)
    )]
    NotKept(Vec<Utf8PathBuf>),
}

pub(crate) fn at(path: &Utf8Path) -> impl Fn(io::Error) -> Error + Copy {
    move |error| Error::Io(path.into(), error)
}
