use std::io;

use camino::Utf8PathBuf;

/// Why a file was not read or changed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The path leads out of the allowed folders. This reads the same whether or not anything is there.
    #[error("`{path}` is outside the allowed folders: {}", list(allowed))]
    #[non_exhaustive]
    Outside {
        /// The path as it was asked for.
        path: Utf8PathBuf,
        /// The folders that are allowed.
        allowed: Vec<Utf8PathBuf>,
    },
    /// The path leads into a folder that is denied.
    #[error("`{0}` is in a private folder, which is off limits")]
    Denied(Utf8PathBuf),
    /// Nothing exists at the path.
    #[error("`{0}` does not exist")]
    Missing(Utf8PathBuf),
    /// The path names a folder, a pipe or a device.
    #[error("`{0}` is not a regular file")]
    NotAFile(Utf8PathBuf),
    /// The file has more bytes than the limit, which is the second field.
    #[error("`{0}` is larger than the limit of {1} bytes")]
    TooLarge(Utf8PathBuf, u64),
    /// The system refused.
    #[error("`{0}`: {1}")]
    Io(Utf8PathBuf, io::Error),
    /// Another process held the lock on the file's folder for too long.
    #[error("`{0}` can't be changed while another process keeps its folder locked with flock")]
    Locked(Utf8PathBuf),
}

fn list(folders: &[Utf8PathBuf]) -> String {
    let names: Vec<&str> = folders.iter().map(|folder| folder.as_str()).collect();
    names.join(", ")
}
