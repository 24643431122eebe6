//! How a tool keeps a command running after its call has returned.

use std::borrow::Cow;

use camino::Utf8Path;

use crate::{Cancel, RunId, ToolError};

/// Keeps track of one agent's background commands.
pub trait BackgroundCommands: Send + Sync {
    /// Gives a command that is about to start its id, and an empty file for its output. It may block.
    fn register(&self, command: &str) -> Result<Box<dyn BackgroundCommand>, ToolError>;
}

/// One background command, as its agent knows it. Drop it once the process is gone and its changes are recorded, since
/// the agent waits for that before it ends.
pub trait BackgroundCommand: Send {
    /// The id by which the command is stopped.
    fn id(&self) -> &RunId;

    /// The file for the command's output. The agent can read it.
    fn output(&self) -> &Utf8Path;

    /// Searches the project for secrets that are not yet known. It blocks.
    fn learn_secrets(&self);

    /// Returns `text` with a mask in place of each known secret.
    fn mask<'a>(&self, text: &'a str) -> Cow<'a, str>;

    /// Is cancelled when the command must end.
    fn cancel(&self) -> &Cancel;

    /// Says that the process has started, so that the agent expects to hear of its end. It may block.
    fn started(&self) -> Result<(), ToolError>;

    /// Leaves a note for the agent, and warnings for the user, while the command runs.
    fn tell(&self, note: String, warnings: Vec<String>);

    /// Tells the agent how the command ended, and leaves warnings for the user. One that was stopped hasn't failed.
    fn end(self: Box<Self>, outcome: String, has_failed: bool, warnings: Vec<String>);
}
