//! The errors of changing an agent file.

use std::io;

use camino::Utf8PathBuf;
use depute_definition::Diagnostic;

use crate::Scope;

/// Why an agent file was not changed.
#[derive(Debug, thiserror::Error)]
pub enum EditError {
    /// The agent with this name comes with Depute.
    #[error(
        "`{0}` is built in and can't be changed; to override it, create an agent of the same name"
    )]
    Builtin(String),
    /// The scope is the built-in one, or no project is open.
    #[error("there is no {0} agents folder here; choose another scope, or name a project")]
    NoFolder(Scope),
    /// The file belongs to the named tool.
    #[error(
        "{0} belongs to {1}, so Depute doesn't change it; to override it, create an agent of the same name"
    )]
    Imported(Utf8PathBuf, &'static str),
    /// The scope has an agent of this name, in this file.
    #[error("`{0}` already exists, in {1}; edit that, or choose another name")]
    Exists(String, Utf8PathBuf),
    /// Someone else changed or removed the file since it was opened.
    #[error("{0} changed since it was opened, so it was not overwritten")]
    Conflict(Utf8PathBuf),
    /// The text or the file can't be handled, for example because it is too large.
    #[error("{0}: {1}")]
    Unusable(Utf8PathBuf, Diagnostic),
    /// The file system returned an error.
    #[error("{0}: {1}")]
    Io(Utf8PathBuf, io::Error),
}
