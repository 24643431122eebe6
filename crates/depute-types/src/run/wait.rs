use std::fmt;

use serde::{Serialize, Serializer};

/// Why an agent waits. Its JSON is the text that it displays.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum WaitCause {
    /// As many sub-agents are running as the limit allows.
    AgentSlot,
    /// As many commands are running as the limit allows.
    CommandSlot,
    /// Other agents' private copies are being made or merged.
    CopySlot,
    /// Other requests have reserved what is left of the budget.
    Budget,
    /// A person has yet to answer a question.
    Approval,
    /// The agent's MCP servers are starting.
    StartingServers,
    /// The agent's history is being summarised.
    Summarising,
    /// The agent has answered, and waits for its background children or for a message.
    Children,
    /// A command is checking the agent's answer.
    Verifying,
    /// A hook is running.
    Hook,
    /// The model's provider holds the request back, and gives this reason.
    Provider(String),
}

impl WaitCause {
    /// Whether the agent is held up. In the other waits, something is being done for it, and that counts as its work.
    pub fn is_a_delay(&self) -> bool {
        matches!(
            self,
            Self::AgentSlot
                | Self::CommandSlot
                | Self::CopySlot
                | Self::Budget
                | Self::Approval
                | Self::Provider(_)
        )
    }
}

impl fmt::Display for WaitCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::AgentSlot => "queued behind --max-parallel",
            Self::CommandSlot => "queued behind --max-commands",
            Self::CopySlot => "queued behind other copies",
            Self::Budget => "the budget is reserved by other requests",
            Self::Approval => "awaiting approval",
            Self::StartingServers => "starting MCP servers",
            Self::Summarising => "summarising a long history",
            Self::Children => "waiting for sub-agents",
            Self::Verifying => "verifying",
            Self::Hook => "running a hook",
            Self::Provider(reason) => reason,
        })
    }
}

impl Serialize for WaitCause {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
