use std::{ffi::OsString, sync::Arc};

use camino::Utf8PathBuf;
use depute_sandbox::{Location, Sandbox};
use depute_types::{Tool, ToolContext, ToolError, ToolSpec};

use crate::{
    Confinement,
    bash::Bash,
    edit::EditFile,
    glob::Glob,
    grep::Grep,
    read::ReadFile,
    write::{Locks, WriteFile},
};

/// What the tools of one project share.
#[derive(Debug)]
pub struct Workspace {
    pub(crate) sandbox: Sandbox,
    pub(crate) guarded: Vec<Utf8PathBuf>,
    pub(crate) environment: Vec<(OsString, OsString)>,
    pub(crate) locks: Locks,
    pub(crate) confinement: Option<Confinement>,
    pub(crate) unconfined_warning: Option<String>,
}

impl Workspace {
    /// Tools that read all of `sandbox` and write beneath its base. Commands get an empty environment,
    /// and aren't confined.
    pub fn new(sandbox: Sandbox) -> Self {
        Self {
            sandbox,
            guarded: Vec::new(),
            environment: Vec::new(),
            locks: Locks::default(),
            confinement: None,
            unconfined_warning: None,
        }
    }

    /// Makes each write beneath these folders need a person's approval.
    #[must_use]
    pub fn guard(mut self, folders: impl IntoIterator<Item = Utf8PathBuf>) -> Self {
        self.guarded.extend(folders);
        self
    }

    /// Sets the whole environment of commands.
    #[must_use]
    pub fn environment(self, variables: impl IntoIterator<Item = (OsString, OsString)>) -> Self {
        Self { environment: variables.into_iter().collect(), ..self }
    }

    /// Confines commands. Where that [isn't available](Confinement::is_available), none runs.
    #[must_use]
    pub fn confine(self, confinement: Confinement) -> Self {
        Self { confinement: Some(confinement), ..self }
    }

    /// Has the user told this when a command runs that nobody was asked about.
    #[must_use]
    pub fn warn_of_commands(self, warning: impl Into<String>) -> Self {
        Self { unconfined_warning: Some(warning.into()), ..self }
    }

    /// What the six tools are, for use where there is no project.
    pub fn specs() -> Vec<ToolSpec> {
        use crate::{bash, edit, glob, grep, read, write};
        vec![read::spec(), write::spec(), edit::spec(), bash::spec(), glob::spec(), grep::spec()]
    }

    /// The six tools.
    pub fn tools(self) -> Vec<Arc<dyn Tool>> {
        let shared = Arc::new(self);
        vec![
            Arc::new(ReadFile(shared.clone())),
            Arc::new(WriteFile(shared.clone())),
            Arc::new(EditFile(shared.clone())),
            Arc::new(Bash::new(shared.clone())),
            Arc::new(Glob(shared.clone())),
            Arc::new(Grep(shared)),
        ]
    }

    /// Judges a path for reading. The run's long answers lie in a private folder, and only they are open.
    pub(crate) fn readable(
        &self,
        path: &str,
        context: &ToolContext,
    ) -> Result<Location, depute_sandbox::Error> {
        self.sandbox.locate(path).or_else(|refusal| {
            let answers = context.answers.as_ref().and_then(|folder| Sandbox::new(folder).ok());
            answers.and_then(|answers| answers.locate(self.sandbox.base().join(path)).ok()).ok_or(refusal)
        })
    }
}

/// Runs file work off the async threads.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, ToolError> + Send + 'static,
) -> Result<T, ToolError> {
    tokio::task::spawn_blocking(work).await?
}
