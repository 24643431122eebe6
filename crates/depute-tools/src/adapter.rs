//! Connects the built-in tools to the runtime.
//!
//! A built-in tool is a struct of arguments that implements [`BuiltIn`]. [`Adapter`] makes a [`Tool`] of it: it parses the
//! model's JSON, runs the call, and removes from the result what the model must not see.

use std::{marker::PhantomData, sync::Arc, time::SystemTime};

use depute_types::{
    Arguments, BoxFuture, Effect, HookRunner, Subject, Tool, ToolContext, ToolError, ToolOutput,
    ToolSpec,
};
use serde_json::Value;

use crate::{
    hiding::{read_rules, redact},
    workspace::Workspace,
};

pub(crate) type ToolResult = Result<ToolOutput, ToolError>;

/// The arguments of one call of a built-in tool.
///
/// Before a call runs, the runtime asks for its [`refusal`](Self::refusal), its [`subjects`](Self::subjects), whether it
/// [`needs_approval`](Self::needs_approval) and, if a person is to be asked, its [`diff`](Self::diff).
pub(crate) trait BuiltIn: Arguments + Send + 'static {
    const NAME: &str;
    const EFFECT: Effect;
    /// What the model is told about the tool.
    const DESCRIPTION: &str;
    /// Whether a result may hold the content of files, and so withheld lines.
    const SHOWS_CONTENT: bool = true;
    /// Whether a call can leave a command running.
    const HAS_BACKGROUND_COMMANDS: bool = false;

    /// Runs the call. Unless the tool only reads, it must return promptly once `context.cancel` fires, since the runtime
    /// waits for it.
    fn run(
        self,
        workspace: Arc<Workspace>,
        context: ToolContext,
    ) -> impl Future<Output = ToolResult> + Send;

    /// The error that the call is certain to end in, so that nobody is asked to approve it.
    fn refusal(_: &Workspace, _arguments: &Value, _: &ToolContext) -> Option<ToolError> {
        None
    }

    /// The paths or the command that the call touches, which permission rules are matched against.
    fn subjects(_arguments: &Value) -> Vec<Subject> {
        Vec::new()
    }

    /// Why a person must approve the call, whatever the rules allow.
    fn needs_approval(_: &Workspace, _arguments: &Value, _: &ToolContext) -> Option<String> {
        None
    }

    /// Whether the call can be [held to reading](ToolContext::only_reads).
    fn can_hold_to_reading(_: &Workspace, _arguments: &Value) -> bool {
        false
    }

    /// The change that the call would make to a file now, as a unified diff.
    fn diff(self, _: &Workspace, _: &ToolContext) -> Result<Option<String>, ToolError> {
        Ok(None)
    }

    /// What runs hooks in this workspace, if the tool runs commands.
    fn hook_runner(_: &Arc<Workspace>) -> Option<Arc<dyn HookRunner>> {
        None
    }

    /// Checks for the aftereffects of a call that was running when its process was killed.
    fn recover(_: &Workspace, _started: SystemTime, _: &ToolContext) {}
}

/// The [`Tool`] whose calls are values of `T`.
pub(crate) struct Adapter<T> {
    workspace: Arc<Workspace>,
    arguments: PhantomData<fn() -> T>,
}

impl<T: BuiltIn> Adapter<T> {
    pub(crate) fn tool(workspace: Arc<Workspace>) -> Arc<dyn Tool> {
        Arc::new(Self {
            workspace,
            arguments: PhantomData,
        })
    }

    pub(crate) fn tool_spec() -> ToolSpec {
        ToolSpec::new(T::NAME, T::EFFECT, T::DESCRIPTION, T::schema())
    }

    async fn run(&self, arguments: Value, context: &ToolContext) -> ToolResult {
        let call: T = serde_json::from_value(arguments)?;
        call.run(self.workspace.clone(), context.clone()).await
    }

    /// Runs a call, and removes the lines that `read` rules withhold from its output or its error.
    async fn run_redacted(&self, arguments: Value, context: &ToolContext) -> ToolResult {
        let result = self.run(arguments.clone(), context).await;
        let workspace = self.workspace.clone();
        let context = context.clone();
        blocking(move || {
            let subjects = T::subjects(&arguments);
            map_text(result, |text| {
                redact(text, &arguments, &subjects, &workspace, &context)
            })
        })
        .await
    }

    /// Replaces the path of a private copy with the project's, by which the model knows its files.
    ///
    /// A command's output stays as it is, since a later command may need the real path.
    fn with_project_paths(&self, text: String) -> String {
        match self.workspace.mirror() {
            Some(mirror) if T::EFFECT != Effect::Execute => mirror.text_in_project(&text),
            _ => text,
        }
    }
}

impl<T: BuiltIn> Tool for Adapter<T> {
    fn spec(&self) -> ToolSpec {
        Self::tool_spec()
    }

    fn refusal(&self, arguments: &Value, context: &ToolContext) -> Option<ToolError> {
        let error = T::refusal(&self.workspace, arguments, context)?;
        Some(error.map_message(|text| self.with_project_paths(text)))
    }

    fn subjects(&self, arguments: &Value, _: &ToolContext) -> Vec<Subject> {
        T::subjects(arguments)
    }

    fn needs_approval(&self, arguments: &Value, context: &ToolContext) -> Option<String> {
        T::needs_approval(&self.workspace, arguments, context)
    }

    fn respelled(&self, path: &str) -> Option<String> {
        // Only the tools that read take `~/` for the home folder.
        let expanded = match T::EFFECT {
            Effect::Read => self.workspace.expand_home(path),
            _ => path.into(),
        };
        let respelled = self.workspace.respelled(&expanded);
        respelled.or_else(|| (expanded != path).then(|| expanded.into_owned()))
    }

    fn can_hold_to_reading(&self, arguments: &Value) -> bool {
        T::can_hold_to_reading(&self.workspace, arguments)
    }

    fn diff(&self, arguments: &Value, context: &ToolContext) -> Result<Option<String>, ToolError> {
        T::deserialize(arguments)?.diff(&self.workspace, context)
    }

    fn call<'a>(&'a self, arguments: Value, context: &'a ToolContext) -> BoxFuture<'a, ToolResult> {
        Box::pin(async move {
            let result = if T::SHOWS_CONTENT && read_rules(context).is_some() {
                self.run_redacted(arguments, context).await
            } else {
                self.run(arguments, context).await
            };
            map_text(result, |text| self.with_project_paths(text))
        })
    }

    fn has_background_commands(&self) -> bool {
        T::HAS_BACKGROUND_COMMANDS
    }

    fn hook_runner(&self) -> Option<Arc<dyn HookRunner>> {
        T::hook_runner(&self.workspace)
    }

    fn winds_down(&self) -> bool {
        T::EFFECT != Effect::Read
    }

    fn recover(&self, started: SystemTime, context: &ToolContext) {
        T::recover(&self.workspace, started, context);
    }
}

/// Changes the text that the model gets, whether that is an output or an error.
fn map_text(result: ToolResult, change: impl FnOnce(String) -> String) -> ToolResult {
    match result {
        Ok(mut output) => {
            output.text = change(output.text);
            Ok(output)
        }
        Err(error) => Err(error.map_message(change)),
    }
}

/// Runs `work` on a thread that may block.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, ToolError> + Send + 'static,
) -> Result<T, ToolError> {
    tokio::task::spawn_blocking(work).await?
}

/// Fails if the agent has been stopped. Call it right before anything that can't be taken back.
pub(crate) fn check_not_cancelled(context: &ToolContext) -> Result<(), ToolError> {
    if context.cancel.is_cancelled() {
        return Err(cancelled_error());
    }
    Ok(())
}

pub(crate) fn cancelled_error() -> ToolError {
    ToolError::new("not run: the agent was stopped")
}
