//! What the record shows of an agent's work, whatever the agent itself says.

use serde::{Deserialize, Serialize};

const MAX_FAILED_COMMANDS: usize = 3;

/// How one agent's own calls went. A follow-up from its parent starts the count again.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct CallCounts {
    /// How many calls the agent made.
    pub calls: u32,
    /// How many of them ended in an error, such as a command's exit code. Denied calls are not among these.
    pub failed: u32,
    /// How many of them a rule, a guard or a person refused.
    pub denied: u32,
    /// The latest few commands that failed.
    #[serde(skip)]
    pub failed_commands: Vec<String>,
}

impl CallCounts {
    /// Counts the failure of a command. A background command's comes after its call has been counted.
    pub fn add_failed_command(&mut self, command: &str) {
        self.failed += 1;
        self.failed_commands.retain(|earlier| earlier != command);
        if self.failed_commands.len() == MAX_FAILED_COMMANDS {
            self.failed_commands.remove(0);
        }
        self.failed_commands.push(command.into());
    }

    /// Takes back the count of a failed call that is to run again.
    pub fn reopen(&mut self) {
        self.calls = self.calls.saturating_sub(1);
        self.failed = self.failed.saturating_sub(1);
    }
}

/// What came of the command that had to pass before an agent's answer counted.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Verification {
    /// The command. Of several, it is the one that failed, or else the last.
    pub command: String,
    /// Whether the command passed in the end.
    pub passed: bool,
    /// How many answers were checked.
    pub attempts: u32,
}
