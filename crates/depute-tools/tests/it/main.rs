//! Calls the built-in tools directly, in scratch projects.

#![allow(missing_docs, clippy::unwrap_used)]

mod commands;
mod control_files;
mod daily_work;
mod editing;
mod git;
mod glob;
mod grep;
mod guards;
mod overwriting;
mod reading;
mod rewriting;
mod writing;

use std::sync::Arc;

use depute_sandbox::Sandbox;
use depute_testkit::World;
use depute_tools::Workspace;
use depute_types::{RunId, Tool, ToolContext, ToolOutput};
use serde_json::{Value, json};

/// The text of a call's output, or else of its error.
type CallResult = Result<String, String>;

/// A page without its line numbers, as a model writes it back.
fn unnumbered(page: &str) -> String {
    page.split_inclusive('\n')
        .map(|line| line.split_once('\t').unwrap().1)
        .collect()
}

/// One agent's tools in a scratch project.
///
/// `~/skills` is readable too, `private` is denied, and `agents` holds control files.
struct Bench {
    world: World,
    tools: Vec<Arc<dyn Tool>>,
    context: ToolContext,
}

impl Bench {
    fn new() -> Self {
        Self::with(World::new(), |workspace| workspace)
    }

    fn with(world: World, configure: impl FnOnce(Workspace) -> Workspace) -> Self {
        let sandbox = Sandbox::new(&world.project)
            .unwrap()
            .allow_with_linked_folders(world.path("~/skills"))
            .deny("private");
        let variables = world
            .variables()
            .into_iter()
            .map(|(name, value)| (name.into(), value.into()));
        let workspace = Workspace::new(sandbox)
            .guard([world.path("agents")])
            .environment(variables);
        Self {
            world,
            tools: configure(workspace).tools(),
            context: ToolContext::new(RunId::new("run"), "tester"),
        }
    }

    /// A project with files that a search finds, and with one of each kind that it leaves out.
    fn with_files_to_search() -> Self {
        let bench = Self::new();
        let found = ["b.rs", "a.rs", "src/c.rs", ".config/d.rs", "notes.md"];
        let left_out = [
            "target/e.rs",
            "node_modules/f.rs",
            "dist/g.rs",
            ".git/h.rs",
            "private/i.rs",
            "~/j.rs",
        ];
        for path in found.into_iter().chain(left_out) {
            bench.world.write(path, "first\r\nneedle\r\n");
        }
        bench
            .world
            .write(".gitignore", "target/\nnode_modules/\ndist/\n");
        bench.world.write("binary.rs", b"needle\0");
        bench.world.link("home", &bench.world.home);
        bench.world.link("out.rs", bench.world.path("~/j.rs"));
        bench
    }

    fn tool(&self, name: &str) -> &dyn Tool {
        let tool = self.tools.iter().find(|tool| tool.spec().name == name);
        tool.unwrap().as_ref()
    }

    async fn output(&self, name: &str, arguments: Value) -> Result<ToolOutput, String> {
        let result = self.tool(name).call(arguments, &self.context).await;
        result.map_err(|error| error.to_string())
    }

    async fn call(&self, name: &str, arguments: Value) -> CallResult {
        Ok(self.output(name, arguments).await?.text)
    }

    async fn ok(&self, name: &str, arguments: Value) -> String {
        self.call(name, arguments).await.unwrap()
    }

    async fn error(&self, name: &str, arguments: Value) -> String {
        self.call(name, arguments).await.unwrap_err()
    }

    async fn read(&self, path: &str) -> CallResult {
        self.call("read_file", json!({"path": path})).await
    }

    async fn write(&self, path: &str, content: &str) -> CallResult {
        self.call("write_file", json!({"path": path, "content": content}))
            .await
    }

    async fn edit(&self, path: &str, old: &str, new: &str) -> CallResult {
        let arguments = json!({"path": path, "old_string": old, "new_string": new});
        self.call("edit_file", arguments).await
    }

    async fn glob(&self, pattern: &str) -> CallResult {
        self.call("glob", json!({"pattern": pattern})).await
    }

    async fn bash(&self, command: &str) -> CallResult {
        self.call("bash", json!({"command": command})).await
    }
}

#[tokio::test]
async fn an_unknown_argument_is_refused_with_the_names_of_the_known_ones() {
    let bench = Bench::new();
    for spec in Workspace::specs() {
        let error = bench.error(&spec.name, json!({"append": true})).await;
        for name in spec.parameters["properties"].as_object().unwrap().keys() {
            depute_testkit::assert_has!(error, "`append`", name);
        }
    }
}
