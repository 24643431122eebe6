//! The `bash` tool.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use depute_types::{Effect, HookRunner, Subject, ToolContext, ToolError, tool_arguments};
use serde_json::Value;

use crate::{
    access::Access,
    adapter::{BuiltIn, ToolResult, blocking},
    background,
    command_run::{CommandRun, reason_for_person},
    confinement::MAX_HINT_BYTES,
    hooks::Runner,
    output::{self, HeadAndTail},
    plain_output::PlainStream,
    shell::describe_failure,
    workspace::Workspace,
};

const DEFAULT_TIMEOUT_MS: u64 = 120_000;
const MIN_OUTPUT_BYTES: usize = 200;

tool_arguments! {
    pub(crate) struct Bash {
        command: String,
        /// Milliseconds, default 120000
        timeout: Option<u64>,
        /// Return at once and keep it running, as for a server
        background: Option<bool>,
        /// Only if needed, since it asks the user: "network", or "full" for no sandbox
        access: Option<Access>,
    }
}

impl BuiltIn for Bash {
    const NAME: &str = "bash";
    const EFFECT: Effect = Effect::Execute;
    const DESCRIPTION: &str =
        "Run a shell command in the project root. Processes that it leaves behind end with it.";
    const HAS_BACKGROUND_COMMANDS: bool = true;

    async fn run(self, workspace: Arc<Workspace>, context: ToolContext) -> ToolResult {
        let timeout_ms = self.timeout.filter(|&timeout| timeout > 0);
        if self.background == Some(true) {
            return background::start(self.command, timeout_ms, self.access, workspace, context)
                .await;
        }
        let timeout_ms = timeout_ms.unwrap_or(DEFAULT_TIMEOUT_MS);
        let mut output = HeadAndTail::new(output_limit(&workspace, &context));
        let cancel = context.cancel.clone();

        let (mut run, shell) = blocking(move || {
            let mut run = CommandRun::begin(workspace, context, self.access, None)?;
            let shell = run.start_shell(&self.command);
            Ok((run, shell))
        })
        .await?;
        let mut stream = PlainStream::default();
        let ending = match shell {
            Ok(shell) => {
                let on_output = |bytes: &[u8]| stream.push(bytes, |lines| output.push(lines));
                shell
                    .finish(Duration::from_millis(timeout_ms), &cancel, on_output)
                    .await
            }
            Err(error) => Err(error),
        };
        stream.finish(|line| output.push(line));
        let put_back_note = run.put_back_control_files().await?;
        let (text, hint) = blocking(move || {
            let text = output.into_text();
            let hint = run.end(&text);
            Ok((text, hint))
        })
        .await?;

        let notes = format!("{put_back_note}\n{}", hint.unwrap_or_default());
        let notes = notes.trim();
        match describe_failure(ending, timeout_ms) {
            None => Ok(success_text(text, notes).into()),
            Some(failure) => {
                let message = format!("{}\n[{failure}]\n{notes}", text.trim_end());
                Err(ToolError::new(message.trim_matches('\n')))
            }
        }
    }

    fn subjects(arguments: &Value) -> Vec<Subject> {
        let script = arguments["command"].as_str().unwrap_or_default();
        vec![Subject::Command(script.into())]
    }

    fn refusal(
        workspace: &Workspace,
        arguments: &Value,
        context: &ToolContext,
    ) -> Option<ToolError> {
        match Access::of(arguments) {
            Ok(access) => access?.refusal(workspace, context),
            Err(error) => Some(error),
        }
    }

    fn needs_approval(workspace: &Workspace, arguments: &Value, _: &ToolContext) -> Option<String> {
        reason_for_person(workspace, Access::of(arguments).ok().flatten())
    }

    fn can_hold_to_reading(workspace: &Workspace, arguments: &Value) -> bool {
        workspace.confinement.is_some() && arguments["access"].is_null()
    }

    fn hook_runner(workspace: &Arc<Workspace>) -> Option<Arc<dyn HookRunner>> {
        Some(Arc::new(Runner(workspace.clone())))
    }

    fn recover(workspace: &Workspace, started: SystemTime, context: &ToolContext) {
        workspace.warn_of_changes_since(started, context);
    }
}

/// How much of a command's output is kept. A confined command's result needs room for a hint too.
fn output_limit(workspace: &Workspace, context: &ToolContext) -> usize {
    let reserved = if workspace.confinement.is_some() {
        MAX_HINT_BYTES
    } else {
        0
    };
    output::content_limit(context)
        .saturating_sub(reserved)
        .max(MIN_OUTPUT_BYTES)
}

fn success_text(output: String, notes: &str) -> String {
    match (output.as_str(), notes) {
        ("", "") => "[No output.]".into(),
        ("", _) => notes.into(),
        (_, "") => output,
        _ => format!("{}\n{notes}", output.trim_end()),
    }
}
