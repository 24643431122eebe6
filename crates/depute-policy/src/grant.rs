use std::fmt;

use depute_types::{Effect, Restrictions, Rights, SPAWN_AGENT, ToolSpec};
use serde::Serialize;

/// The user's say on what tools may do.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Guards {
    /// Run commands without asking, unless an agent's file says to ask.
    pub auto_approve: bool,
    /// Take writing and commands from every agent.
    pub read_only: bool,
    /// Commands run without the system's confinement, so `write_paths` couldn't bind them.
    pub unconfined: bool,
    /// Use the web without asking.
    pub network: bool,
}

/// Whether an agent has a tool.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Access {
    /// It runs without a question.
    Allowed,
    /// Each call is asked for.
    Asked,
    /// It is neither offered nor run.
    Absent,
}

/// The rules that settle an [`Access`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum GrantRule {
    /// The agent's file leaves it out, or asks for it.
    AgentFile,
    /// The run is read-only.
    ReadOnly,
    /// The agent has `write_paths`, and commands can't be held to them.
    Unconfined,
    /// Commands are asked for.
    Command,
    /// Commands are approved beforehand.
    AutoApprove,
    /// Nothing restricts it.
    Default,
    /// A rule of the user's is about all of its calls. That outranks approving and asking.
    Permission,
    /// Each host, and searching, is asked for.
    Network,
    /// The provider of the agent's model has no search.
    NoSearch,
}

/// For people.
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

/// One tool's standing with one agent.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Grant {
    /// The tool's name.
    pub tool: String,
    /// Whether the agent has it.
    pub access: Access,
    /// Why.
    pub rule: GrantRule,
}

impl Guards {
    /// The standing of each of the host's tools with an agent that has these rights. `spawn_agent` is
    /// never among them: only the runtime gives it, to the main agent.
    pub fn grant(self, rights: &Rights, tools: &[ToolSpec]) -> Vec<Grant> {
        self.grant_within(&rights.among(tools), tools)
    }

    /// The same for an agent with these restrictions.
    pub fn grant_within(self, restrictions: &Restrictions, tools: &[ToolSpec]) -> Vec<Grant> {
        let grant = |tool: &ToolSpec| {
            let (changes, executes) = (tool.effect != Effect::Read, tool.effect == Effect::Execute);
            let steps = [
                (
                    !restrictions.allows(&tool.name),
                    Access::Absent,
                    GrantRule::AgentFile,
                ),
                (
                    changes && restrictions.is_read_only(),
                    Access::Absent,
                    GrantRule::AgentFile,
                ),
                (
                    changes && self.read_only,
                    Access::Absent,
                    GrantRule::ReadOnly,
                ),
                (
                    executes && self.unconfined && restrictions.write_paths().is_some(),
                    Access::Absent,
                    GrantRule::Unconfined,
                ),
                (
                    restrictions.asks_for(&tool.name),
                    Access::Asked,
                    GrantRule::AgentFile,
                ),
                (
                    tool.uses_the_web() && !self.network,
                    Access::Asked,
                    GrantRule::Network,
                ),
                (
                    tool.is_like_a_command() && !self.auto_approve,
                    Access::Asked,
                    GrantRule::Command,
                ),
                (
                    tool.is_like_a_command(),
                    Access::Allowed,
                    GrantRule::AutoApprove,
                ),
            ];
            let step = steps.into_iter().find(|(applies, ..)| *applies);
            let (_, access, rule) = step.unwrap_or((true, Access::Allowed, GrantRule::Default));
            Grant {
                tool: tool.name.clone(),
                access,
                rule,
            }
        };
        tools
            .iter()
            .filter(|tool| tool.name != SPAWN_AGENT)
            .map(grant)
            .collect()
    }
}
