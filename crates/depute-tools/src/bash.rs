//! The `bash` tool.

use std::{
    io,
    os::unix::process::ExitStatusExt,
    sync::Arc,
    time::{Duration, SystemTime},
};

use depute_types::{
    Effect, HookRunner, Subject, ToolContext, ToolError, ToolOutput, tool_arguments,
};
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
    shell::{Ending, describe_failure, was_stopped},
    workspace::Workspace,
};

const DEFAULT_TIMEOUT_MS: u64 = 120_000;
const MIN_OUTPUT_BYTES: usize = 200;
/// The exit code that `timeout` gives a command which it has ended.
const TIMED_OUT: i32 = 124;
/// A shell adds this to the number of the signal that ended a command.
const SIGNALLED: i32 = 128;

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
        let caller = context.clone();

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
                    .finish(Duration::from_millis(timeout_ms), &caller.cancel, on_output)
                    .await
            }
            Err(error) => Err(error),
        };
        stream.finish(|line| output.push(line));
        let put_back_note = run.put_back_control_files().await?;
        let is_cut_short = was_stopped(&ending);
        let (text, hint) = blocking(move || {
            let text = output.into_text();
            let hint = run.end(&text, is_cut_short);
            Ok((text, hint))
        })
        .await?;

        let notes = format!("{put_back_note}\n{}", hint.unwrap_or_default());
        let notes = notes.trim();
        if caller.is_for_script {
            return result_for_script(text, ending, timeout_ms, notes, &caller);
        }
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

/// A script parses the output, so nothing is added to it. The user gets the `notes` instead.
fn result_for_script(
    output: String,
    ending: io::Result<Ending>,
    timeout_ms: u64,
    notes: &str,
    context: &ToolContext,
) -> ToolResult {
    if !notes.is_empty() {
        context.warn(notes);
    }
    let exit_code = match &ending {
        Ok(Ending::Exited(status)) => status
            .code()
            .or(status.signal().map(|signal| SIGNALLED + signal)),
        Ok(Ending::TimedOut) => Some(TIMED_OUT),
        Ok(Ending::Cancelled) | Err(_) => None,
    };
    if exit_code.is_none() {
        return Err(ToolError::new(
            describe_failure(ending, timeout_ms).unwrap_or_default(),
        ));
    }
    let mut output = ToolOutput::from(output);
    output.exit_code = exit_code;
    Ok(output)
}

fn success_text(output: String, notes: &str) -> String {
    match (output.as_str(), notes) {
        ("", "") => "[No output.]".into(),
        ("", _) => notes.into(),
        (_, "") => output,
        _ => format!("{}\n{notes}", output.trim_end()),
    }
}
