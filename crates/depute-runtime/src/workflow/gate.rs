//! Has the rules and hooks about `spawn_agent` judge a script's `agent` too.

use depute_types::{
    BoxFuture, Effect, SPAWN_AGENT, Subject, Tool, ToolContext, ToolError, ToolOutput, ToolSpec,
};
use serde_json::{Value, json};

/// Stands for `spawn_agent` in a call's stages. It starts nothing, and gives back its arguments as hooks have left them.
pub(super) struct SpawnGate;

impl Tool for SpawnGate {
    fn spec(&self) -> ToolSpec {
        let text = json!({"type": "string"});
        let parameters = json!({
            "type": "object",
            "properties": {"agent": text, "task": text},
            "required": ["agent", "task"],
        });
        ToolSpec::new(SPAWN_AGENT, Effect::Read, "", parameters)
    }

    fn subjects(&self, arguments: &Value, _: &ToolContext) -> Vec<Subject> {
        let agent = arguments["agent"].as_str().unwrap_or_default();
        vec![Subject::Agent(agent.into())]
    }

    fn call<'a>(
        &'a self,
        arguments: Value,
        _: &'a ToolContext,
    ) -> BoxFuture<'a, Result<ToolOutput, ToolError>> {
        Box::pin(async move { Ok(arguments.to_string().into()) })
    }
}
