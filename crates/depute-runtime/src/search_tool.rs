//! `web_search` as a model is offered it. Only an agent's own loop can serve it, since that knows the model and the budget.

use std::sync::Arc;

use depute_types::{
    BoxFuture, Effect, Tool, ToolContext, ToolError, ToolKind, ToolOutput, ToolSpec,
    arguments_schema,
};
use serde_json::Value;

struct WebSearch;

/// The tool `web_search`, which uses the hosted search of the calling agent's provider.
pub fn web_search() -> Arc<dyn Tool> {
    Arc::new(WebSearch)
}

impl Tool for WebSearch {
    fn spec(&self) -> ToolSpec {
        let parameters = arguments_schema(&[("query", ("string", true), "")]);
        let description =
            "Search the web. Gives the findings and their addresses. Each search is paid for.";
        ToolSpec::new("web_search", Effect::Read, description, parameters).of_kind(ToolKind::Search)
    }

    fn call<'a>(
        &'a self,
        _: Value,
        _: &'a ToolContext,
    ) -> BoxFuture<'a, Result<ToolOutput, ToolError>> {
        Box::pin(async {
            Err(ToolError::new(
                "web_search works only within an agent's run",
            ))
        })
    }
}
