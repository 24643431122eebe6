//! The `git` tool, which only reads.

use std::sync::Arc;

use depute_git::{Query, Repository};
use depute_types::{Effect, ToolContext, tool_arguments};

use crate::{
    adapter::{BuiltIn, ToolResult, blocking},
    output,
    workspace::Workspace,
};

tool_arguments! {
    pub(crate) struct Git {
        /// status, diff, log, show or blame
        command: String,
        /// A commit, or a range such as main...HEAD
        revision: Option<String>,
        path: Option<String>,
        staged: Option<bool>,
    }
}

impl BuiltIn for Git {
    const NAME: &str = "git";
    const EFFECT: Effect = Effect::Read;
    const DESCRIPTION: &str =
        "Read the repository. A plain diff is everything uncommitted, new files included.";

    async fn run(self, workspace: Arc<Workspace>, context: ToolContext) -> ToolResult {
        blocking(move || self.query(&workspace, &context)).await
    }
}

impl Git {
    fn query(&self, workspace: &Workspace, context: &ToolContext) -> ToolResult {
        let mut query = Query::new(self.command.parse()?);
        query.revision = self.revision.as_deref();
        query.path = self.path.as_deref();
        query.staged = self.staged == Some(true);
        query.max_bytes = output::content_limit(context);

        let mut repository = open(workspace)?;
        if let Some(rules) = context.access_filter.clone() {
            repository = repository.withhold(move |path| rules.withholds(path));
        }
        let text = repository.read(&query, &|| context.cancel.is_cancelled())?;
        Ok(text.into())
    }
}

/// Opens the workspace's repository. Git is confined there as commands are.
pub(crate) fn open(workspace: &Workspace) -> Result<Repository, depute_git::Error> {
    let environment =
        depute_git::environment(workspace.environment.iter().cloned(), workspace.project());
    let mut repository = Repository::open(&workspace.sandbox, environment)?;
    if workspace.original.is_some() {
        repository = repository.copied();
    }
    if let Some(sandbox) = workspace.command_sandbox()? {
        repository = repository.confine(sandbox.confiner.clone(), sandbox.base_reach.clone());
    }
    Ok(repository)
}
