//! Decides which tools an agent gets, and which of them need approval.

use std::fmt;

use depute_types::{Effect, Restrictions, SPAWN_AGENT, ToolSpec};
use serde::Serialize;

/// The user's choices about what tools may do in a run.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Guards {
    /// Run commands without asking, unless an agent's file says to ask.
    pub auto_approve: bool,
    /// Give no agent a tool that writes or runs commands.
    pub read_only: bool,
    /// Commands run without the system's confinement, so `write_paths` couldn't bind them.
    pub unconfined: bool,
    /// Use the web without asking.
    pub network: bool,
    /// Let a sub-agent delegate, if its file asks for that.
    pub nesting: bool,
}

/// Whether an agent has a tool.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    /// The tool runs without a question.
    Allowed,
    /// Each call needs approval.
    Asked,
    /// The tool is neither offered nor run.
    Absent,
}

/// The reason for a tool's [`Access`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum GrantRule {
    /// The agent's file leaves the tool out, or says to ask for it.
    AgentFile,
    /// The run is read-only.
    ReadOnly,
    /// The agent has `write_paths`, and commands can't be held to them.
    Unconfined,
    /// Commands are asked for.
    Command,
    /// Commands are approved beforehand.
    AutoApprove,
    /// Nothing restricts the tool.
    Default,
    /// A rule of the user's is about all calls of the tool. That outranks approving and asking.
    Permission,
    /// Each host, and searching, is asked for.
    Network,
    /// The provider of the agent's model has no search.
    NoSearch,
}

impl GrantRule {
    /// Whether this reason to ask gives way to a rule that allows the call.
    pub(crate) fn yields_to_rules(self) -> bool {
        matches!(self, Self::Command | Self::Network)
    }
}

/// Writes the reason as a clause for people.
impl fmt::Display for GrantRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::AgentFile => "the agent file says so",
            Self::ReadOnly => "the run is read-only",
            Self::Unconfined => {
                "commands aren't confined here, so `write_paths` couldn't bind them"
            }
            Self::Command => "commands need approval",
            Self::AutoApprove => "commands are approved beforehand",
            Self::Default => "nothing restricts it",
            Self::Network => "the web needs approval, --allow-network or a rule",
            Self::NoSearch => "its model's provider has no hosted search",
            Self::Permission => "a rule says so",
        })
    }
}

/// Whether one agent has one tool, and why.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Grant {
    /// The tool's name.
    pub tool: String,
    /// Whether the agent has the tool.
    pub access: Access,
    /// The reason for that access.
    pub rule: GrantRule,
}

impl Guards {
    /// The grant of each of the host's `tools` to an agent that has these restrictions.
    ///
    /// `spawn_agent` is never among them. Only the runtime gives it.
    pub fn grant_within(self, restrictions: &Restrictions, tools: &[ToolSpec]) -> Vec<Grant> {
        tools
            .iter()
            .filter(|tool| tool.name != SPAWN_AGENT)
            .map(|tool| {
                let (access, rule) = self.access_to(tool, restrictions);
                Grant {
                    tool: tool.name.clone(),
                    access,
                    rule,
                }
            })
            .collect()
    }

    /// The strictest access that applies to `tool`, with its reason.
    fn access_to(self, tool: &ToolSpec, restrictions: &Restrictions) -> (Access, GrantRule) {
        let makes_changes = tool.effect != Effect::Read;
        let could_escape_write_paths = tool.effect == Effect::Execute
            && self.unconfined
            && restrictions.write_paths().is_some();

        if !restrictions.allows(&tool.name) || (makes_changes && restrictions.is_read_only()) {
            (Access::Absent, GrantRule::AgentFile)
        } else if makes_changes && self.read_only {
            (Access::Absent, GrantRule::ReadOnly)
        } else if could_escape_write_paths {
            (Access::Absent, GrantRule::Unconfined)
        } else if restrictions.asks_for(&tool.name) {
            (Access::Asked, GrantRule::AgentFile)
        } else if tool.uses_the_web() && !self.network {
            (Access::Asked, GrantRule::Network)
        } else if !tool.is_like_a_command() {
            (Access::Allowed, GrantRule::Default)
        } else if self.auto_approve {
            (Access::Allowed, GrantRule::AutoApprove)
        } else {
            (Access::Asked, GrantRule::Command)
        }
    }
}
