//! `stop`, by which an agent ends one of its children or background commands.

use std::sync::Arc;

use depute_text::cut;
use depute_types::{
    Arguments, BoxFuture, Effect, RunId, STOP, Tool, ToolContext, ToolError, ToolOutput, ToolSpec,
    tool_arguments,
};
use serde_json::Value;

use crate::supervisor::{Node, Stopper};

tool_arguments! {
    struct StopArguments {
        id: String,
    }
}

/// One agent's `stop`.
pub(crate) struct StopTool(pub(crate) Arc<Node>);

impl StopTool {
    async fn stop(&self, arguments: Value) -> Result<ToolOutput, ToolError> {
        let node = &self.0;
        let StopArguments { id } = serde_json::from_value(arguments)?;
        // A model may give only the last part, such as `c1`.
        let id = match id.trim() {
            id if id.contains('.') => RunId::new(id),
            part => node.id().join(part),
        };
        let agents = &node.supervisor().agents;

        let is_own_child = node.children.state(node.id(), &id).is_some();
        let is_own_command = agents
            .commands()
            .iter()
            .any(|command| command.id == id && command.agent == *node.id());
        if !is_own_child && !is_own_command {
            return Err(ToolError::new(format!(
                "you have no sub-agent and no running command with the id `{}`. To end your own work, reply with no tool call",
                cut(id.as_str(), 100)
            )));
        }
        if !agents.stop_as(Stopper::Parent, &id) {
            return Ok("It had already ended.".into());
        }
        // Its end notice then comes before the agent's next request.
        agents.ended(&id).await;
        if is_own_child {
            node.children.ended(&id).await;
        }
        Ok("Stopped.".into())
    }
}

impl Tool for StopTool {
    fn spec(&self) -> ToolSpec {
        let description = "End a sub-agent or command that you started in the background. Its work so far is kept.";
        ToolSpec::new(STOP, Effect::Read, description, StopArguments::schema())
    }

    fn call<'a>(
        &'a self,
        arguments: Value,
        _: &'a ToolContext,
    ) -> BoxFuture<'a, Result<ToolOutput, ToolError>> {
        Box::pin(self.stop(arguments))
    }
}
