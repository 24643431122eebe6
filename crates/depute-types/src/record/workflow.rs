//! What is recorded of a workflow, beside its agents.

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

/// A workflow's script, with what it was started with.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Script {
    /// The script's text.
    pub text: String,
    /// Its file, which is read again for a resume. It is relative to the project if it lies there.
    pub path: Option<Utf8PathBuf>,
    /// Its `args`, as JSON.
    pub args: Option<String>,
    /// Whether a model started it, and not a person.
    pub by_model: bool,
    /// The limit on tokens that it last ran under. Its `budget` goes on showing that, until a resume sets another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_tokens: Option<u64>,
}

/// One call of `agent` or `bash` that a script has made, or a timer that has fired. An agent's is the [call](crate::SpawnedBy::call) of a child.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ScriptCall {
    /// A digest of all that decides the call's result.
    pub key: String,
    /// The command, if it is one.
    pub command: Option<String>,
    /// What came of that command.
    pub result: Option<CommandResult>,
    /// How many results the script had got when the call began.
    pub results_before: usize,
    /// A number that gives the order in which the script got its results. A call that hasn't ended has none.
    pub order: Option<usize>,
    /// Whether its edits were undone, so that its result no longer holds.
    pub is_void: bool,
}

/// What a script's `bash` gives.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CommandResult {
    /// The exit code.
    pub code: i32,
    /// The output and the errors, as they came.
    pub output: String,
}
