use std::{
    io,
    process::Command,
    sync::Arc,
    time::{Duration, SystemTime},
};

use depute_confine::{Abilities, Reach};
use depute_snapshot::Watched;
use depute_types::{Effect, Mirror, Subject, ToolContext, ToolError, tool_arguments};
use serde_json::Value;

use crate::{
    adapter::{BuiltIn, Outcome, blocking, unless_cancelled},
    confinement::{MAX_HINT_BYTES, hint},
    guarded::CommandGuard,
    hiding::{self, Exposure, read_rules},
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

/// What must be seen to once a command has ended. If the call is dropped, the fields go in this order: control files are
/// put back before the changes are recorded.
#[derive(Default)]
struct Aftermath {
    guard: Option<CommandGuard>,
    watched: Option<Watched>,
    exposure: Exposure,
    /// What confined it.
    confined: Option<(Abilities, Reach)>,
}

impl BuiltIn for Bash {
    const NAME: &str = "bash";
    const EFFECT: Effect = Effect::Execute;
    const DESCRIPTION: &str =
        "Run a shell command in the project root. Background processes end with it.";

    async fn run(self, workspace: Arc<Workspace>, context: ToolContext) -> Outcome {
        let milliseconds = self
            .timeout
            .filter(|&limit| limit > 0)
            .unwrap_or(DEFAULT_TIMEOUT_MS);
        let reserved = workspace.confinement.as_ref().map_or(0, |_| MAX_HINT_BYTES);
        let mut output = HeadAndTail::new(output::room(&context).saturating_sub(reserved).max(200));
        let cancel = context.cancel.clone();

        let (script, shared, caller) = (self.command.clone(), workspace.clone(), context.clone());
        let (mut aftermath, shell) = blocking(move || begin(&script, &shared, &caller)).await?;
        let ended = async {
            shell?
                .finish(Duration::from_millis(milliseconds), &cancel, &mut output)
                .await
        }
        .await;
        let put_back = match aftermath.guard.take() {
            Some(guard) => guard.end().await?,
            None => String::new(),
        };
        let (text, hint) = blocking(move || {
            drop(aftermath.watched);
            let text = output.into_text();
            aftermath.exposure.note_output(&text);
            workspace
                .redactor
                .learn(&aftermath.exposure, &workspace, &context);
            let hint = aftermath
                .confined
                .map(|it| explain(&text, &it, &workspace, &context));
            Ok((text, hint.unwrap_or_default()))
        })
        .await?;
        let notes = format!("{put_back}\n{hint}");
        let notes = notes.trim();

        let fault = match ended {
            Ok(Some(status)) if status.success() => {
                return Ok(match (text.is_empty(), notes.is_empty()) {
                    (true, true) => "[No output.]".into(),
                    (true, false) => notes.into(),
                    (false, true) => text.into(),
                    (false, false) => format!("{}\n{notes}", text.trim_end()).into(),
                });
            }
            Ok(Some(status)) => status
                .code()
                .map_or_else(|| status.to_string(), |code| format!("exit code {code}")),
            Ok(None) if cancel.is_cancelled() => "the agent was stopped".into(),
            Ok(None) => {
                format!(
                    "timed out after {milliseconds} ms; give a larger `timeout` if it needs longer"
                )
            }
            Err(error) => format!("bash could not be run: {error}"),
        };
        Err(ToolError::new(
            format!("{}\n[{fault}]\n{notes}", text.trim_end()).trim_matches('\n'),
        ))
    }

    fn subjects(arguments: &Value) -> Vec<Subject> {
        vec![Subject::Command(
            arguments["command"].as_str().unwrap_or_default().into(),
        )]
    }

    fn needs_approval(workspace: &Workspace, _: &Value, _: &ToolContext) -> Option<String> {
        objection(workspace)
    }

    fn recover(workspace: &Workspace, started: SystemTime, context: &ToolContext) {
        workspace.warn_of_changes_since(started, context);
    }
}

/// Why only a person can approve a command.
fn objection(workspace: &Workspace) -> Option<String> {
    if let Some(why) = &workspace.why_unconfined {
        return Some(format!(
            "it would run unconfined, which takes a person's word or --full-access, since {why}"
        ));
    }
    if let Some(folder) = workspace
        .cell()
        .ok()
        .flatten()
        .and_then(|cell| cell.exposed_private_folder())
    {
        return Some(format!(
            "it could reach Depute's own {folder}, which this sandbox can't hide inside the project. That takes a \
             person's word or --full-access, unless the folder is moved"
        ));
    }
    workspace
        .why_unchecked()
        .map(|why| format!("it could change control files unnoticed, since {why}"))
}

fn begin(
    script: &str,
    workspace: &Arc<Workspace>,
    context: &ToolContext,
) -> Result<(Aftermath, io::Result<Shell>), ToolError> {
    if let Some(why) = (!context.approved).then(|| objection(workspace)).flatten() {
        return Err(ToolError::new(format!(
            "not run: {why}, and this call wasn't approved"
        )));
    }
    unless_cancelled(context)?;
    let watch = workspace
        .original
        .as_ref()
        .map_or(&workspace.watch, |original| &original.watch);
    let watched = watch.as_ref().map(|watch| watch.begin(context)).transpose();
    let watched = watched.map_err(|error| ToolError::new(format!("not run: {error}")))?;
    let mut aftermath = Aftermath {
        watched,
        ..Aftermath::default()
    };
    let shell = start(script, workspace, context, &mut aftermath);
    Ok((aftermath, shell))
}

fn start(
    script: &str,
    workspace: &Arc<Workspace>,
    context: &ToolContext,
    aftermath: &mut Aftermath,
) -> io::Result<Shell> {
    let cell = workspace.cell()?;
    let mut command = Command::new("bash");
    command
        .args(["-c", script])
        .current_dir(workspace.sandbox.base());
    command
        .env_clear()
        .envs(workspace.environment.iter().cloned());
    let mut reach = cell
        .as_ref()
        .map(|cell| cell.reach(context.write_paths.as_deref()))
        .transpose()?;

    if let Some(original) = &workspace.original {
        // Where the copy has no repository, git must not find one that holds the folder of copies.
        command.envs(
            original
                .top
                .copy
                .parent()
                .map(|folder| ("GIT_CEILING_DIRECTORIES", folder)),
        );
        match &mut reach {
            Some(reach) if original.is_mounted => original.mount(reach),
            Some(_) => {}
            None => context
                .warn("commands aren't confined, so nothing holds an isolated agent's to its copy"),
        }
    } else {
        let closes_parts = cell
            .as_ref()
            .is_some_and(|cell| cell.confiner.abilities().closes_parts);
        aftermath.guard = Some(CommandGuard::begin(
            workspace,
            context,
            reach.as_mut(),
            closes_parts,
        )?);
    }

    let Some((cell, mut reach)) = cell.zip(reach) else {
        let withheld = read_rules(context).map(|rules| rules.withheld());
        aftermath.exposure = Exposure::new(script, withheld.unwrap_or_default());
        workspace
            .redactor
            .learn(&aftermath.exposure, workspace, context);
        return Shell::start(command, None);
    };
    cell.furnish(&mut command, &workspace.environment);
    let exposed = hiding::conceal(workspace, &cell, &mut reach, &mut command, context);
    aftermath.exposure = Exposure::new(script, exposed);
    workspace
        .redactor
        .learn(&aftermath.exposure, workspace, context);
    let shell = Shell::start(command, Some((&cell.confiner, &reach)))?;
    aftermath.confined = Some((cell.confiner.abilities(), reach));
    Ok(shell)
}

/// A word on how confinement got in the way of a command that printed `text`, or nothing.
fn explain(
    text: &str,
    (abilities, reach): &(Abilities, Reach),
    workspace: &Workspace,
    context: &ToolContext,
) -> String {
    let project = workspace.sandbox.base();
    let hint = |text: &str| {
        hint(
            text,
            (*abilities, reach),
            project,
            context.write_paths.as_deref(),
        )
    };
    match &workspace.original {
        Some(original) if original.is_mounted => original
            .hint(text)
            .unwrap_or_else(|| hint(&original.mirror.text_in_copy(text))),
        Some(original) if is_denied_the_project(text, &original.mirror) => {
            format!(
                "[This command was confined. Your copy of the project is at {project}; use that path.]"
            )
        }
        _ => hint(text),
    }
}

/// Whether a command in a copy that isn't at the project's path complains of a path in the project.
fn is_denied_the_project(output: &str, mirror: &Mirror) -> bool {
    let is_complaint = |line: &&str| {
        ["ermission denied", "o such file"]
            .iter()
            .any(|sign| line.contains(sign))
    };
    output
        .lines()
        .filter(is_complaint)
        .any(|line| mirror.text_in_copy(line) != line)
}
