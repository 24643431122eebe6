//! What became of each file of instructions, for people to see.

use camino::Utf8PathBuf;
use serde::Serialize;

/// One file of the user's or the project's instructions.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct InstructionsFile {
    /// The file. A project's is relative to the project.
    pub path: Utf8PathBuf,
    /// Whether and when the agent gets it.
    #[serde(flatten)]
    pub state: InstructionsState,
}

/// Whether and when an agent gets a file of instructions.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum InstructionsState {
    /// It is in the system prompt.
    Loaded,
    /// Only its start is.
    Cut,
    /// It arrives with the first file that matches.
    OnMatch {
        /// The patterns of those files.
        paths: Vec<String>,
    },
    /// The agent doesn't get it.
    LeftOut {
        /// A clause that says why.
        reason: String,
    },
}
