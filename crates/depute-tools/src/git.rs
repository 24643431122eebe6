use std::sync::Arc;

use depute_git::{Query, Repository};
use depute_types::{Effect, ToolContext, tool_arguments};

use crate::{
    adapter::{BuiltIn, Outcome, blocking},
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

    async fn run(self, workspace: Arc<Workspace>, context: ToolContext) -> Outcome {
        blocking(move || {
            let mut query = Query::new(self.command.parse()?);
            (query.revision, query.path) = (self.revision.as_deref(), self.path.as_deref());
            (query.staged, query.max_bytes) = (self.staged == Some(true), output::room(&context));
            let mut repository = open(&workspace)?;
            if let Some(screen) = context.screen.clone() {
                repository = repository.withhold(move |path| screen.withholds(path));
            }
            Ok(repository
                .read(&query, &|| context.cancel.is_cancelled())?
                .into())
        })
        .await
    }
}

pub(crate) fn open(workspace: &Workspace) -> Result<Repository, depute_git::Error> {
    let environment =
        depute_git::environment(workspace.environment.iter().cloned(), workspace.project());
    let mut repository = Repository::open(&workspace.sandbox, environment)?;
    if workspace.original.is_some() {
        repository = repository.copied();
    }
    Ok(match workspace.cell()? {
        Some(cell) => repository.confine(cell.confiner.clone(), cell.usual.clone()),
        None => repository,
    })
}
