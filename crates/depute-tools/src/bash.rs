//! The `bash` tool.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use depute_types::{Effect, HookRunner, Subject, ToolContext, ToolError, tool_arguments};
use serde_json::Value;

use crate::{
    adapter::{BuiltIn, ToolResult, blocking},
    background,
    command_run::{CommandRun, approval_reason},
    confinement::MAX_HINT_BYTES,
    hooks::Runner,
    output::{self, HeadAndTail},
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
            return background::start(self.command, timeout_ms, workspace, context).await;
        }
        let timeout_ms = timeout_ms.unwrap_or(DEFAULT_TIMEOUT_MS);
        let mut output = HeadAndTail::new(output_limit(&workspace, &context));
        let cancel = context.cancel.clone();

        let (mut run, shell) = blocking(move || {
            let mut run = CommandRun::begin(workspace, context, None)?;
            let shell = run.start_shell(&self.command);
            Ok((run, shell))
        })
        .await?;
        let ending = match shell {
            Ok(shell) => {
                shell
                    .finish(Duration::from_millis(timeout_ms), &cancel, |bytes| {
                        output.push(bytes)
                    })
                    .await
            }
            Err(error) => Err(error),
        };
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

    fn needs_approval(workspace: &Workspace, _: &Value, _: &ToolContext) -> Option<String> {
        approval_reason(workspace).map(|reason| reason.to_string())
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
