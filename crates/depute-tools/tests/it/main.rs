#![allow(missing_docs, clippy::unwrap_used)]

mod commands;
mod control_files;
mod editing;
mod files;
mod git;
mod guards;
mod overwriting;
mod rewriting;
mod search;

use std::sync::Arc;

use depute_sandbox::Sandbox;
use depute_testkit::World;
use depute_tools::Workspace;
use depute_types::{RunId, Tool, ToolContext, ToolOutput};
use serde_json::Value;

/// A page as a model writes it back.
fn unnumbered(page: &str) -> String {
    page.split_inclusive('\n')
        .map(|line| line.split_once('\t').unwrap().1)
        .collect()
}

/// One agent's tools in a scratch project.
struct Bench {
    world: World,
    tools: Vec<Arc<dyn Tool>>,
    context: ToolContext,
}

impl Bench {
    fn new() -> Self {
        Self::with(World::new(), |workspace| workspace)
    }

    fn with(world: World, change: impl FnOnce(Workspace) -> Workspace) -> Self {
        let sandbox = Sandbox::new(&world.project)
            .unwrap()
            .allow_with_linked_folders(world.path("~/skills"))
            .deny("private");
        let variables = world
            .variables()
            .into_iter()
            .map(|(name, value)| (name.into(), value.into()));
        let tools = change(
            Workspace::new(sandbox)
                .guard([world.path("agents")])
                .environment(variables),
        )
        .tools();
        Self {
            world,
            tools,
            context: ToolContext::new(RunId::new("run"), "tester"),
        }
    }

    fn tool(&self, name: &str) -> &dyn Tool {
        &**self
            .tools
            .iter()
            .find(|tool| tool.spec().name == name)
            .unwrap()
    }

    async fn output(&self, name: &str, arguments: Value) -> Result<ToolOutput, String> {
        self.tool(name)
            .call(arguments, &self.context)
            .await
            .map_err(|error| error.to_string())
    }

    async fn ok(&self, name: &str, arguments: Value) -> String {
        self.output(name, arguments).await.unwrap().text
    }

    async fn error(&self, name: &str, arguments: Value) -> String {
        self.output(name, arguments).await.unwrap_err()
    }
}
