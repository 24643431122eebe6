//! What only a delegating agent has: its `spawn_agent`, and its knowledge of the agents that it can spawn.

use std::sync::Arc;

use depute_registry::Agents;

use crate::{
    plan::Roster, run_error::RunError, supervisor::Node, threads::blocking, tools::SpawnTool,
};

pub(super) struct Delegation {
    pub(super) spawn_tool: Arc<SpawnTool>,
    /// Whether it has `run_workflow` too.
    pub(super) runs_workflows: bool,
    /// The agents that the model knows of.
    roster: Roster,
    /// The agent files from which that roster was last confirmed.
    last_agents: Option<Arc<Agents>>,
}

impl Delegation {
    pub(super) fn new(spawn_tool: SpawnTool, roster: Roster, runs_workflows: bool) -> Self {
        Self {
            runs_workflows,
            spawn_tool: Arc::new(spawn_tool),
            roster,
            last_agents: None,
        }
    }

    /// A message for the model if the agents have changed. The tool's description can't say so, since providers cache
    /// and sign it.
    pub(super) async fn roster_news(&mut self, node: &Node) -> Result<Option<String>, RunError> {
        let session = node.session().clone();
        let last_agents = self.last_agents.clone();
        let restrictions = self.spawn_tool.restrictions.clone();
        let reading = blocking(move || {
            let agents = session.planner.registry.agents();
            let is_unchanged = last_agents.is_some_and(|last| Arc::ptr_eq(&last, &agents));
            (!is_unchanged).then(|| {
                (
                    session.planner.roster_within(&agents, &restrictions),
                    agents,
                )
            })
        });
        let Some((roster, agents)) = node.clock.unless_stopped(reading).await? else {
            return Ok(None);
        };

        let news = self.roster.describe_change_to(&roster);
        if let Some(chat) = node.chat() {
            *chat.roster.lock() = Some(roster.clone());
        }
        self.roster = roster;
        self.last_agents = Some(agents);
        Ok(news)
    }
}
