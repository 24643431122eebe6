use std::str::FromStr;

use crate::error::Error;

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
        Ok(
            match name
                .trim()
                .trim_start_matches("git ")
                .to_lowercase()
                .as_str()
            {
                "status" => Self::Status,
                "diff" => Self::Diff,
                "log" => Self::Log,
                "show" => Self::Show,
                "blame" => Self::Blame,
                _ => {
                    let help = "`command` is just status, diff, log, show or blame; the rest goes in `revision`, `path` and `staged`";
                    return Err(Error::Query(help.into()));
                }
            },
        )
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
    /// For the whole folder, in up to 1 MiB.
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
