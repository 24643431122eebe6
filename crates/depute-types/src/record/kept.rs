//! What is kept of a private copy once the copy is gone.

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

use crate::Edit;

/// All that an agent did in its private copy.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct KeptChange {
    /// How it left the files.
    pub edits: Vec<Edit>,
    /// Why the edits need a person's word before they are merged, if they do.
    pub surprise: Option<Surprise>,
    /// The commits that it made, for each repository in which it made any.
    pub commits: Vec<KeptCommits>,
}

/// Why a change is probably not what was asked for.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Surprise {
    /// The cause, in words for people and models.
    pub reason: String,
    /// The files in which it takes the user's work away.
    pub paths: Vec<Utf8PathBuf>,
    /// Whether all of the change is in doubt, since it was made on top of another commit.
    pub is_whole: bool,
}

/// What an agent's changes that were merged have made of one file. Each version is the SHA-256 of its bytes, in
/// hexadecimal, or `None` where there is no file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct MergedFile {
    /// The version before the first of them.
    pub before: Option<String>,
    /// The version after the last.
    pub after: Option<String>,
}

/// Commits that exist only in a copy's repository.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct KeptCommits {
    /// The folder in the project whose repository they belong to. It is empty for the project's own.
    pub tree: Utf8PathBuf,
    /// What leads to them. The one that was checked out comes first.
    pub refs: Vec<KeptRef>,
    /// Their objects, as a git pack.
    pub pack: Vec<u8>,
    /// The large files of git-lfs that are new, each by its path in the git folder.
    pub large_files: Vec<(Utf8PathBuf, Vec<u8>)>,
}

/// A branch, tag, stash or detached commit of an agent's.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeptRef {
    /// Its short name, such as `fix`.
    pub name: String,
    /// Its commit.
    pub commit: String,
    /// Whether the agent ended on it, so that its work is among the edits too.
    pub is_checked_out: bool,
}
