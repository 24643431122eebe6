//! The `bash` tool.

use std::{
    io,
    process::Command,
    sync::Arc,
    time::{Duration, SystemTime},
};

use camino::Utf8PathBuf;
use depute_confine::{Abilities, Reach};
use depute_snapshot::Watched;
use depute_types::{Effect, Subject, ToolContext, ToolError, tool_arguments};
use serde_json::Value;

use crate::{
    adapter::{BuiltIn, ToolResult, blocking, check_not_cancelled},
    confinement::{CommandSandbox, Limits, MAX_HINT_BYTES},
    guarded::CommandGuard,
    hiding::{self, Exposure, read_rules},
    output::{self, HeadAndTail},
    shell::{Ending, Shell},
    workspace::Workspace,
};

const DEFAULT_TIMEOUT_MS: u64 = 120_000;
const MIN_OUTPUT_BYTES: usize = 200;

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
    const DESCRIPTION: &str =
        "Run a shell command in the project root. Background processes end with it.";

    async fn run(self, workspace: Arc<Workspace>, context: ToolContext) -> ToolResult {
        let timeout_ms = self
            .timeout
            .filter(|&timeout| timeout > 0)
            .unwrap_or(DEFAULT_TIMEOUT_MS);
        let mut output = HeadAndTail::new(output_limit(&workspace, &context));
        let cancel = context.cancel.clone();

        let (mut run, shell) = blocking(move || {
            let mut run = CommandRun::begin(workspace, context)?;
            let shell = run.start_shell(&self.command);
            Ok((run, shell))
        })
        .await?;
        let ending = match shell {
            Ok(shell) => {
                shell
                    .finish(Duration::from_millis(timeout_ms), &cancel, &mut output)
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

/// What went wrong with a command, or `None` if it succeeded.
fn describe_failure(ending: io::Result<Ending>, timeout_ms: u64) -> Option<String> {
    let failure = match ending {
        Ok(Ending::Exited(status)) => match status.code() {
            Some(0) => return None,
            Some(code) => format!("exit code {code}"),
            None => status.to_string(),
        },
        Ok(Ending::Cancelled) => "the agent was stopped".into(),
        Ok(Ending::TimedOut) => {
            format!("timed out after {timeout_ms} ms; give a larger `timeout` if it needs longer")
        }
        Err(error) => format!("bash could not be run: {error}"),
    };
    Some(failure)
}

fn success_text(output: String, notes: &str) -> String {
    match (output.as_str(), notes) {
        ("", "") => "[No output.]".into(),
        ("", _) => notes.into(),
        (_, "") => output,
        _ => format!("{}\n{notes}", output.trim_end()),
    }
}

/// Why only a person can approve a command.
#[derive(Debug, thiserror::Error)]
enum ApprovalReason {
    #[error("it would run unconfined, which takes a person's word or --full-access, since {0}")]
    Unconfined(String),
    #[error(
        "it could reach Depute's own {0}, which this sandbox can't hide inside the project. That takes a person's word \
         or --full-access, unless the folder is moved"
    )]
    PrivateFolderExposed(Utf8PathBuf),
    #[error("it could change control files unnoticed, since {0}")]
    ControlFilesUnchecked(String),
}

fn approval_reason(workspace: &Workspace) -> Option<ApprovalReason> {
    if let Some(cause) = &workspace.why_unconfined {
        return Some(ApprovalReason::Unconfined(cause.clone()));
    }
    if let Ok(Some(sandbox)) = workspace.command_sandbox()
        && let Some(folder) = sandbox.exposed_private_folder()
    {
        return Some(ApprovalReason::PrivateFolderExposed(folder.to_owned()));
    }
    let cause = workspace.why_unchecked()?;
    Some(ApprovalReason::ControlFilesUnchecked(cause.to_string()))
}

/// All that surrounds one command, from before it starts until after it has ended.
///
/// If the call is dropped, the fields are dropped in their order: control files are put back before changes are recorded.
struct CommandRun {
    /// Puts back the control files that the command changes.
    guard: Option<CommandGuard>,
    /// Records the command's changes when it is dropped.
    watched: Option<Watched>,
    /// The withheld content that the command can read.
    exposure: Exposure,
    /// What confines the command, once it has started.
    confined: Option<Confined>,
    workspace: Arc<Workspace>,
    context: ToolContext,
}

struct Confined {
    abilities: Abilities,
    reach: Reach,
}

impl CommandRun {
    /// Checks that a command may run, and begins to watch the project for changes.
    fn begin(workspace: Arc<Workspace>, context: ToolContext) -> Result<Self, ToolError> {
        if !context.approved
            && let Some(reason) = approval_reason(&workspace)
        {
            return Err(ToolError::new(format!(
                "not run: {reason}, and this call wasn't approved"
            )));
        }
        check_not_cancelled(&context)?;

        let watch = match &workspace.original {
            Some(original) => &original.watch,
            None => &workspace.watch,
        };
        let watched = watch
            .as_ref()
            .map(|watch| watch.begin(&context))
            .transpose();
        let watched = watched.map_err(|error| ToolError::new(format!("not run: {error}")))?;
        Ok(Self {
            guard: None,
            watched,
            exposure: Exposure::default(),
            confined: None,
            workspace,
            context,
        })
    }

    fn start_shell(&mut self, script: &str) -> io::Result<Shell> {
        let mut command = Command::new("bash");
        command
            .args(["-c", script])
            .current_dir(self.workspace.sandbox.base())
            .env_clear()
            .envs(self.workspace.environment.iter().cloned());
        // Where a private copy has no repository, git must not find one that holds the folder of all copies.
        if let Some(original) = &self.workspace.original
            && let Some(folder) = original.top.copy.parent()
        {
            command.env("GIT_CEILING_DIRECTORIES", folder);
        }
        match self.workspace.command_sandbox()? {
            Some(sandbox) => self.start_confined(script, command, &sandbox),
            None => self.start_unconfined(script, command),
        }
    }

    fn start_unconfined(&mut self, script: &str, command: Command) -> io::Result<Shell> {
        if self.workspace.original.is_some() {
            self.context
                .warn("commands aren't confined, so nothing holds an isolated agent's to its copy");
        } else {
            self.guard = Some(CommandGuard::begin(
                &self.workspace,
                &self.context,
                None,
                false,
            )?);
        }
        let withheld = read_rules(&self.context).map(|rules| rules.withheld());
        self.exposure = Exposure::new(script, withheld.unwrap_or_default());
        self.learn_secret_lines();
        Shell::start(command)
    }

    fn start_confined(
        &mut self,
        script: &str,
        mut command: Command,
        sandbox: &CommandSandbox,
    ) -> io::Result<Shell> {
        let workspace = &self.workspace;
        let context = &self.context;
        let abilities = sandbox.confiner.abilities();
        let mut reach = sandbox.reach(context.write_paths.as_deref())?;
        match &workspace.original {
            Some(original) if original.is_mounted => original.mount(&mut reach),
            // The control files of a private copy are checked when it is merged.
            Some(_) => {}
            None => {
                let guard = CommandGuard::begin(
                    workspace,
                    context,
                    Some(&mut reach),
                    abilities.closes_parts,
                )?;
                self.guard = Some(guard);
            }
        }
        sandbox.set_variables(&mut command, &workspace.environment);
        let exposed = hiding::conceal(workspace, sandbox, &mut reach, &mut command, context);
        self.exposure = Exposure::new(script, exposed);
        self.learn_secret_lines();

        let shell = Shell::start_confined(&command, &sandbox.confiner, &reach)?;
        self.confined = Some(Confined { abilities, reach });
        Ok(shell)
    }

    fn learn_secret_lines(&self) {
        hiding::learn(&self.exposure, &self.workspace, &self.context);
    }

    /// Puts back the control files that the command changed. Returns a note for the model, which may be empty.
    async fn put_back_control_files(&mut self) -> Result<String, ToolError> {
        match self.guard.take() {
            Some(guard) => Ok(guard.end().await?),
            None => Ok(String::new()),
        }
    }

    /// Records the command's changes. Returns a hint if its `output` shows that confinement got in its way.
    fn end(mut self, output: &str) -> Option<String> {
        drop(self.watched.take());
        self.exposure.note_output(output);
        self.learn_secret_lines();

        let Confined { abilities, reach } = self.confined.as_ref()?;
        let limits = Limits {
            abilities: *abilities,
            reach,
            project: self.workspace.sandbox.base(),
            write_paths: self.context.write_paths.as_deref(),
        };
        match &self.workspace.original {
            Some(original) => original.hint(output, &limits),
            None => limits.hint(output),
        }
    }
}
