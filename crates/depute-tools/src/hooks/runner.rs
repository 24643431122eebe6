//! Runs one hook's process.

use std::{io, process::Command, sync::Arc, time::Duration};

use camino::{Utf8Path, Utf8PathBuf};
use depute_types::{
    BoxFuture, Hook, HookAction, HookEvent, HookOutput, HookRequest, HookRunner, ToolContext,
    ToolError,
};

use super::own_files::OwnFiles;
use crate::{
    adapter::blocking,
    command_run::{CommandRun, Launch, approval_reason},
    guarded::{filled, hook_variables},
    hiding::{read_rules, redact},
    output::HeadAndTail,
    shell::{Ending, Shell, Streams, was_stopped},
    workspace::Workspace,
};

/// A hook may print a whole file, as the new input of a call that writes it.
const MAX_STDOUT_BYTES: usize = 8 << 20;
const MAX_STDERR_BYTES: usize = 8_000;

pub(crate) struct Runner(pub(crate) Arc<Workspace>);

impl HookRunner for Runner {
    fn root(&self, hook: &Hook) -> Utf8PathBuf {
        root_for(hook, &self.0).into()
    }

    fn run<'a>(
        &'a self,
        request: HookRequest,
        context: &'a ToolContext,
    ) -> BoxFuture<'a, Result<HookOutput, ToolError>> {
        Box::pin(run(request, self.0.clone(), context.clone()))
    }
}

/// The user's own hooks run as their commands do, unless they have freed them. A project's are always confined.
fn is_confined(hook: &Hook, workspace: &Workspace) -> bool {
    let has_full_access = workspace.confinement.is_none() && workspace.why_unconfined.is_none();
    !hook.is_users() || !(workspace.frees_users_hooks || has_full_access)
}

/// Only a confined command sees a private copy in the project's place.
fn root_for<'a>(hook: &Hook, workspace: &'a Workspace) -> &'a Utf8Path {
    match &workspace.original {
        Some(original) if original.is_mounted && is_confined(hook, workspace) => {
            workspace.project()
        }
        _ => workspace.sandbox.base(),
    }
}

async fn run(
    request: HookRequest,
    workspace: Arc<Workspace>,
    context: ToolContext,
) -> Result<HookOutput, ToolError> {
    let request = Arc::new(request);
    let (mut run, shell) = {
        let (request, workspace, context) = (request.clone(), workspace.clone(), context.clone());
        blocking(move || start(&request, workspace, context)).await?
    };
    let mut stdout = HeadAndTail::new(MAX_STDOUT_BYTES);
    let mut stderr = HeadAndTail::new(MAX_STDERR_BYTES);
    let input = format!("{}\n", request.input);
    let ending = shell
        .exchange(
            input.as_bytes(),
            request.timeout,
            &context.cancel,
            |bytes| stdout.push(bytes),
            |bytes| stderr.push(bytes),
        )
        .await;
    // The user is warned of what is put back. The model didn't make that change, so it isn't told.
    run.put_back_control_files().await?;

    blocking(move || {
        let without_withheld_lines = |text: String| match read_rules(&context) {
            Some(_) => redact(text, &request.input, &[], &workspace, &context),
            None => text,
        };
        let (stdout, stderr) = (stdout.into_text(), stderr.into_text());
        let unread_file = run.file_out_of_reach(&stderr);
        let hint = run.end(&format!("{stdout}\n{stderr}"), was_stopped(&ending));
        let code = exit_code(ending, request.timeout)?;
        if unread_file.is_some() || (hint.is_some() && code != 0) {
            context.warn(confinement_advice(&request.hook));
        }
        // A guard that can't read its list of what to refuse finds nothing to refuse.
        if let Some(file) = unread_file.filter(|_| code == 0 && request.hook.is_guard()) {
            return Err(ToolError::new(format!("it could not read {file}")));
        }
        Ok(HookOutput {
            code,
            stdout: without_withheld_lines(stdout),
            stderr: without_withheld_lines(stderr),
        })
    })
    .await
}

fn start(
    request: &HookRequest,
    workspace: Arc<Workspace>,
    mut context: ToolContext,
) -> Result<(CommandRun, Shell), ToolError> {
    let hook = &request.hook;
    let mut sandbox = None;
    if is_confined(hook, &workspace) {
        if approval_reason(&workspace).is_none() {
            sandbox = workspace.hook_sandbox()?;
        }
        if sandbox.is_none() {
            return Err(cannot_confine(hook));
        }
    }
    // Nobody is asked about a hook. One that gets this far is either confined, or freed by the user.
    context.approved = true;

    let own_files = OwnFiles::of(hook, &workspace);
    if let Some(file) = own_files.changed_in_copy() {
        return Err(ToolError::new(format!(
            "it was not run, since {file} differs in the agent's private copy"
        )));
    }
    context.access_filter = context
        .access_filter
        .take()
        .map(|filter| own_files.unhidden_in(filter));
    let mut readable = own_files.outside_project();
    readable.extend(request.transcript.clone());

    let mut command = command_of(hook, root_for(hook, &workspace), &workspace);
    command.env("CLAUDE_SESSION_ID", context.run.root().as_str());
    // Python code in a command line would import the project's `json.py` in place of its own. The hooks of an agent's
    // end are there to run the project's code.
    let is_at_end = matches!(hook.event, HookEvent::Stop | HookEvent::SubagentStop);
    if !is_at_end && !own_files.runs_python_file() {
        command.env("PYTHONSAFEPATH", "1");
    }
    let launch = Launch {
        script: &hook.action.to_string(),
        sandbox: sandbox.as_deref(),
        readable: &readable,
        streams: Streams::Apart,
    };
    let mut run = CommandRun::begin(workspace.clone(), context, None, None)?;
    let shell = run.start(command, &launch).map_err(could_not_run)?;
    Ok((run, shell))
}

fn command_of(hook: &Hook, root: &Utf8Path, workspace: &Workspace) -> Command {
    let variables = hook_variables(hook, root);
    let mut command = match &hook.action {
        HookAction::Program(words) => {
            let mut command = workspace.shell_command(r#"exec "$0" "$@""#);
            command.args(filled(words, &variables));
            command
        }
        script => workspace.shell_command(&script.to_string()),
    };
    command.envs(variables);
    // Python would write its cache among the hooks, which are control files.
    command.env("PYTHONDONTWRITEBYTECODE", "1");
    command
}

fn exit_code(ending: io::Result<Ending>, timeout: Duration) -> Result<i32, ToolError> {
    match ending.map_err(could_not_run)? {
        Ending::Exited(status) => status
            .code()
            .ok_or_else(|| ToolError::new(format!("it ended with {status}"))),
        Ending::TimedOut => Err(ToolError::new(format!(
            "it timed out after {} s",
            timeout.as_secs_f64()
        ))),
        Ending::Cancelled => Err(ToolError::new("its agent was stopped")),
    }
}

fn could_not_run(error: io::Error) -> ToolError {
    ToolError::new(format!("it could not be run: {error}"))
}

fn cannot_confine(hook: &Hook) -> ToolError {
    let fix = if hook.is_users() {
        ", and `confine = false` under [hooks] runs your own hooks all the same"
    } else {
        ""
    };
    ToolError::new(format!(
        "it was not run, since it can't be confined here; `depute explain main` says why{fix}"
    ))
}

fn confinement_advice(hook: &Hook) -> String {
    let own = if hook.is_users() {
        ", and `confine = false` under [hooks] frees your own"
    } else {
        ""
    };
    format!(
        "a hook of {} may have failed because it is confined. The settings under [sandbox] widen what hooks reach{own}",
        hook.source.file
    )
}
