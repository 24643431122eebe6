//! Makes a `Tool` of a struct of arguments that can run itself.

use std::{marker::PhantomData, sync::Arc, time::SystemTime};

use depute_types::{
    Arguments, BoxFuture, Effect, Mirror, Subject, Tool, ToolContext, ToolError, ToolOutput,
    ToolSpec,
};
use serde_json::Value;

use crate::{hiding::read_rules, workspace::Workspace};

pub(crate) type Outcome = Result<ToolOutput, ToolError>;

/// One call of a built-in tool. One that isn't [`Effect::Read`] must end by itself when it is cancelled.
pub(crate) trait BuiltIn: Arguments + Send + 'static {
    const NAME: &str;
    const EFFECT: Effect;
    const DESCRIPTION: &str;
    /// Whether a result may hold the content of files, and so withheld lines.
    const SHOWS_CONTENT: bool = true;

    fn run(
        self,
        workspace: Arc<Workspace>,
        context: ToolContext,
    ) -> impl Future<Output = Outcome> + Send;

    fn needs_approval(_: &Workspace, _arguments: &Value, _: &ToolContext) -> Option<String> {
        None
    }

    fn subjects(_arguments: &Value) -> Vec<Subject> {
        Vec::new()
    }

    fn refusal(_: &Workspace, _arguments: &Value, _: &ToolContext) -> Option<ToolError> {
        None
    }

    fn diff(self, _: &Workspace, _: &ToolContext) -> Result<Option<String>, ToolError> {
        Ok(None)
    }

    fn recover(_: &Workspace, _started: SystemTime, _: &ToolContext) {}

    fn spec() -> ToolSpec {
        ToolSpec::new(Self::NAME, Self::EFFECT, Self::DESCRIPTION, Self::schema())
    }

    fn tool(workspace: Arc<Workspace>) -> Arc<dyn Tool> {
        Arc::new(Adapter::<Self>(workspace, PhantomData))
    }
}

struct Adapter<T>(Arc<Workspace>, PhantomData<fn() -> T>);

impl<T: BuiltIn> Adapter<T> {
    /// File tools know a copy by the project's path. A command's output stays as it is.
    fn mirror(&self) -> Option<&Mirror> {
        self.0.mirror().filter(|_| T::EFFECT != Effect::Execute)
    }

    /// Runs a call, and removes withheld lines from its output or its error.
    async fn run_redacted(&self, arguments: Value, context: &ToolContext) -> Outcome {
        let workspace = self.0.clone();
        let context = context.clone();
        if !T::SHOWS_CONTENT || read_rules(&context).is_none() {
            return serde_json::from_value::<T>(arguments)?
                .run(workspace, context)
                .await;
        }
        let call = serde_json::from_value::<T>(arguments.clone())?;
        let outcome = call.run(workspace.clone(), context.clone()).await;
        blocking(move || {
            let subjects = T::subjects(&arguments);
            let redact = |text| {
                workspace
                    .redactor
                    .redact(text, &arguments, &subjects, &workspace, &context)
            };
            match outcome {
                Ok(mut output) => {
                    output.text = redact(output.text);
                    Ok(output)
                }
                Err(error) => Err(ToolError::new(redact(error.to_string()))),
            }
        })
        .await
    }

    fn as_of_the_project(&self, error: ToolError) -> ToolError {
        self.mirror()
            .map(|mirror| ToolError::new(mirror.text_in_project(&error.to_string())))
            .unwrap_or(error)
    }
}

impl<T: BuiltIn> Tool for Adapter<T> {
    fn spec(&self) -> ToolSpec {
        T::spec()
    }

    fn needs_approval(&self, arguments: &Value, context: &ToolContext) -> Option<String> {
        T::needs_approval(&self.0, arguments, context)
    }

    fn subjects(&self, arguments: &Value, _: &ToolContext) -> Vec<Subject> {
        T::subjects(arguments)
    }

    fn refusal(&self, arguments: &Value, context: &ToolContext) -> Option<ToolError> {
        T::refusal(&self.0, arguments, context).map(|error| self.as_of_the_project(error))
    }

    fn diff(&self, arguments: &Value, context: &ToolContext) -> Result<Option<String>, ToolError> {
        serde_json::from_value::<T>(arguments.clone())?.diff(&self.0, context)
    }

    fn call<'a>(&'a self, arguments: Value, context: &'a ToolContext) -> BoxFuture<'a, Outcome> {
        Box::pin(async move {
            let outcome = self.run_redacted(arguments, context).await;
            let mut output = outcome.map_err(|error| self.as_of_the_project(error))?;
            if let Some(mirror) = self.mirror() {
                output.text = mirror.text_in_project(&output.text);
            }
            Ok(output)
        })
    }

    fn winds_down(&self) -> bool {
        T::EFFECT != Effect::Read
    }

    fn recover(&self, started: SystemTime, context: &ToolContext) {
        T::recover(&self.0, started, context);
    }
}

/// Runs file work off the async threads.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, ToolError> + Send + 'static,
) -> Result<T, ToolError> {
    tokio::task::spawn_blocking(work).await?
}

/// Comes last before anything that can't be taken back.
pub(crate) fn unless_cancelled(context: &ToolContext) -> Result<(), ToolError> {
    if context.cancel.is_cancelled() {
        Err(stopped())
    } else {
        Ok(())
    }
}

pub(crate) fn stopped() -> ToolError {
    ToolError::new("not run: the agent was stopped")
}
