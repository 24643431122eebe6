use std::str::FromStr;

use crate::error::{Error, QueryError};

/// What to show.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Command {
    /// The branch, and each file that differs from the last commit.
    Status,
    /// A patch. Without a revision, it is everything uncommitted, new files included.
    Diff,
    /// Commits, newest first.
    Log,
    /// A commit and its patch, or a file as a commit has it.
    Show,
    /// The commit that last changed each line of a file.
    Blame,
}

impl FromStr for Command {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let name = name.trim().trim_start_matches("git ").to_lowercase();
        match name.as_str() {
            "status" => Ok(Self::Status),
            "diff" => Ok(Self::Diff),
            "log" => Ok(Self::Log),
            "show" => Ok(Self::Show),
            "blame" => Ok(Self::Blame),
            _ => Err(QueryError::UnknownCommand.into()),
        }
    }
}

/// One question to a repository. None of its text is ever taken as an option.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Query<'a> {
    /// What to show.
    pub command: Command,
    /// A commit; for `Diff` and `Log` also a range such as `main...HEAD`; for `Show` also `COMMIT:FILE`.
    pub revision: Option<&'a str>,
    /// Only this file or folder. `FILE:LINE` starts at that line of the blame, the patch or the file.
    pub path: Option<&'a str>,
    /// For `Diff`: the index, in place of the working tree.
    pub staged: bool,
    /// About how long the answer may be. A note says what was left out.
    pub max_bytes: usize,
}

impl Query<'_> {
    /// A query about the whole project, whose answer may take up to 1 MiB.
    pub fn new(command: Command) -> Self {
        Self {
            command,
            revision: None,
            path: None,
            staged: false,
            max_bytes: 1 << 20,
        }
    }
}
