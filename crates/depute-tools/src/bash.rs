use std::{
    io,
    process::Command,
    sync::Arc,
    time::{Duration, SystemTime},
};

use depute_confine::{Backend, Reach};
use depute_types::{Effect, Mirror, Subject, ToolContext, ToolError, tool_arguments};
use serde_json::Value;

use crate::{
    adapter::{BuiltIn, Outcome, blocking, unless_cancelled},
    confinement::{MAX_HINT_BYTES, hint},
    guarded::{self, Incomplete, Survey},
    hiding,
    output::{self, HeadAndTail},
    shell::Shell,
    workspace::Workspace,
};

const DEFAULT_TIMEOUT_MS: u64 = 120_000;

tool_arguments! {
    pub(crate) struct Bash {
        command: String,
        /// Milliseconds, default 120000
        timeout: Option<u64>,
    }
}

impl BuiltIn for Bash {
    const NAME: &str = "bash";
    const EFFECT: Effect = Effect::Execute;
    const DESCRIPTION: &str = "Run a shell command in the project root. Background processes end with it.";

    async fn run(self, workspace: Arc<Workspace>, context: ToolContext) -> Outcome {
        let milliseconds = self.timeout.filter(|&limit| limit > 0).unwrap_or(DEFAULT_TIMEOUT_MS);
        let reserved = workspace.confinement.as_ref().map_or(0, |_| MAX_HINT_BYTES);
        let mut output = HeadAndTail::new(output::room(&context).saturating_sub(reserved).max(200));
        let cancel = context.cancel.clone();

        let (shell, review) = blocking(move || {
            let before = survey(&workspace);
            if let (Err(why), false) = (&before, context.approved) {
                return Err(ToolError::new(format!(
                    "not run: {}, and this call wasn't approved",
                    unnoticed(why)
                )));
            }
            unless_cancelled(&context)?;
            workspace.unconfined_warning.iter().filter(|_| !context.approved).for_each(|it| context.warn(it));
            let watch = workspace.original.as_ref().map_or(&workspace.watch, |original| &original.watch);
            let watched = watch.as_ref().map(|watch| watch.begin(&context)).transpose();
            let watched = watched.map_err(|error| ToolError::new(format!("not run: {error}")))?;
            let (shell, confined) = match start(&self.command, &workspace, before.as_ref().ok(), &context) {
                Ok((shell, confined)) => (Ok(shell), confined),
                Err(error) => (Err(error), None),
            };
            let review = move |text: &str| {
                drop(watched);
                let changed = before.and_then(|before| Ok(before.changed(&survey(&workspace)?)));
                guarded::warn(changed, "while a command ran", &context);
                let Some((backend, reach)) = confined else { return String::new() };
                let (project, write_paths) = (workspace.sandbox.base(), context.write_paths.as_deref());
                match &workspace.original {
                    Some(original) if original.is_mounted => original.hint(text).unwrap_or_else(|| {
                        hint(&original.mirror.text_in_copy(text), (backend, &reach), project, write_paths)
                    }),
                    Some(original) if is_denied_the_project(text, &original.mirror) => {
                        format!("[This command was confined. Your copy of the project is at {project}; use that path.]")
                    }
                    _ => hint(text, (backend, &reach), project, write_paths),
                }
            };
            Ok((shell, review))
        })
        .await?;
        let ended =
            async { shell?.finish(Duration::from_millis(milliseconds), &cancel, &mut output).await }.await;
        let text = output.into_text();
        let (hint, text) = tokio::task::spawn_blocking(move || (review(&text), text)).await?;

        let fault = match ended {
            Ok(Some(status)) if status.success() => {
                return Ok(match (text.is_empty(), hint.is_empty()) {
                    (true, _) => "[No output.]".into(),
                    (_, true) => text.into(),
                    _ => format!("{}\n{hint}", text.trim_end()).into(),
                });
            }
            Ok(Some(status)) => {
                status.code().map_or_else(|| status.to_string(), |code| format!("exit code {code}"))
            }
            Ok(None) if cancel.is_cancelled() => "the agent was stopped".into(),
            Ok(None) => {
                format!("timed out after {milliseconds} ms; give a larger `timeout` if it needs longer")
            }
            Err(error) => format!("bash could not be run: {error}"),
        };
        Err(ToolError::new(format!("{}\n[{fault}]\n{hint}", text.trim_end()).trim_matches('\n')))
    }

    fn subjects(arguments: &Value) -> Vec<Subject> {
        vec![Subject::Command(arguments["command"].as_str().unwrap_or_default().into())]
    }

    fn needs_approval(workspace: &Workspace, _: &Value, _: &ToolContext) -> Option<String> {
        survey(workspace).err().as_ref().map(unnoticed)
    }

    fn recover(workspace: &Workspace, started: SystemTime, context: &ToolContext) {
        let changed = survey(workspace).map(|now| now.changed_since(started));
        guarded::warn(changed, "since a command began that Depute did not see end", context);
    }
}

fn survey(workspace: &Workspace) -> Result<Survey, Incomplete> {
    workspace.guarded.survey(workspace.sandbox.base(), workspace.confinement.as_ref().map(|it| &it.write[..]))
}

fn unnoticed(why: &Incomplete) -> String {
    format!("it could change hooks, agents or skills unnoticed, since {why}")
}

/// Whether a command in a copy that isn't at the project's path complains of a path in the project.
fn is_denied_the_project(output: &str, mirror: &Mirror) -> bool {
    let is_complaint =
        |line: &&str| ["ermission denied", "o such file"].iter().any(|sign| line.contains(sign));
    output.lines().filter(is_complaint).any(|line| mirror.text_in_copy(line) != line)
}

/// Gives what confines it too.
fn start(
    script: &str,
    workspace: &Workspace,
    guarded: Option<&Survey>,
    context: &ToolContext,
) -> io::Result<(Shell, Option<(Backend, Reach)>)> {
    let cell = workspace.cell()?;
    let mut command = Command::new("bash");
    command.args(["-c", script]).current_dir(workspace.sandbox.base());
    command.env_clear().envs(workspace.environment.iter().cloned());
    // Where the copy has no repository, git must not find one that holds the folder of copies.
    if let Some(folder) = workspace.original.as_ref().and_then(|original| original.top.copy.parent()) {
        command.env("GIT_CEILING_DIRECTORIES", folder);
    }
    let Some(cell) = cell else {
        if workspace.original.is_some() {
            context.warn("commands aren't confined, so nothing holds an isolated agent's to its copy");
        }
        hiding::hide(workspace, &mut command, None, context);
        return Ok((Shell::start(command, None)?, None));
    };
    let mut reach = cell.reach(context.write_paths.as_deref(), guarded)?;
    if let Some(original) = workspace.original.as_ref().filter(|original| original.is_mounted) {
        original.mount(&mut reach);
    }
    cell.furnish(&mut command, &workspace.environment);
    hiding::hide(workspace, &mut command, Some((&cell, &mut reach)), context);
    Ok((Shell::start(command, Some((&cell.confiner, &reach)))?, Some((cell.confiner.backend(), reach))))
}
