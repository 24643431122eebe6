//! All that surrounds one command: its sandbox, the guard of control files, and the watch on the project.

use std::{io, process::Command, sync::Arc};

use camino::Utf8PathBuf;
use depute_confine::{Abilities, Reach};
use depute_snapshot::Watched;
use depute_types::{RunId, ToolContext, ToolError};

use crate::{
    adapter::check_not_cancelled,
    confinement::{CommandSandbox, Limits},
    guarded::CommandGuard,
    hiding::{self, Exposure, read_rules},
    shell::{Shell, Streams},
    workspace::Workspace,
};

/// Why only a person can approve a command.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ApprovalReason {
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

pub(crate) fn approval_reason(workspace: &Workspace) -> Option<ApprovalReason> {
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
pub(crate) struct CommandRun {
    /// Puts back the control files that the command changes.
    guard: Option<CommandGuard>,
    /// Records the command's changes when it is dropped.
    watched: Option<Watched>,
    /// The withheld content that the command can read.
    exposure: Exposure,
    /// What confines the command, once it has started.
    confined: Option<Confined>,
    /// The command's id, if it runs in the background.
    background: Option<RunId>,
    /// Why later commands can't reach this background command's ports, if they can't.
    pub(crate) why_unreachable: Option<String>,
    workspace: Arc<Workspace>,
    context: ToolContext,
}

/// How a command's process is started.
pub(crate) struct Launch<'a> {
    /// The command's text.
    pub(crate) script: &'a str,
    /// What confines it, if anything does.
    pub(crate) sandbox: Option<&'a CommandSandbox>,
    /// What it may read beyond what other commands do, even in Depute's own folders.
    pub(crate) readable: &'a [Utf8PathBuf],
    pub(crate) streams: Streams,
}

struct Confined {
    abilities: Abilities,
    reach: Reach,
}

impl CommandRun {
    /// Checks that a command may run, and begins to watch the project for changes.
    pub(crate) fn begin(
        workspace: Arc<Workspace>,
        context: ToolContext,
        background: Option<RunId>,
    ) -> Result<Self, ToolError> {
        if !context.approved
            && let Some(reason) = approval_reason(&workspace)
        {
            return Err(ToolError::denial(format!(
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
            .map(|watch| match background {
                Some(_) => watch.begin_background(&context),
                None => watch.begin(&context),
            })
            .transpose();
        let watched = watched.map_err(|error| ToolError::new(format!("not run: {error}")))?;
        Ok(Self {
            guard: None,
            watched,
            exposure: Exposure::default(),
            confined: None,
            background,
            why_unreachable: None,
            workspace,
            context,
        })
    }

    pub(crate) fn start_shell(&mut self, script: &str) -> io::Result<Shell> {
        let sandbox = self.workspace.command_sandbox()?;
        let launch = Launch {
            script,
            sandbox: sandbox.as_deref(),
            readable: &[],
            streams: Streams::Merged,
        };
        self.start(self.workspace.shell_command(script), &launch)
    }

    pub(crate) fn start(&mut self, command: Command, launch: &Launch<'_>) -> io::Result<Shell> {
        match launch.sandbox {
            Some(sandbox) => self.start_confined(command, launch, sandbox),
            None => self.start_unconfined(command, launch),
        }
    }

    fn start_unconfined(&mut self, command: Command, launch: &Launch<'_>) -> io::Result<Shell> {
        if self.workspace.original.is_none() {
            self.guard = Some(CommandGuard::begin(
                &self.workspace,
                &self.context,
                None,
                false,
            )?);
        } else if self.workspace.confinement.is_none() {
            self.context
                .warn("commands aren't confined, so nothing holds an isolated agent's to its copy");
        }
        let withheld = read_rules(&self.context).map(|rules| rules.withheld());
        self.prepare_background(None, false);
        self.expose(launch.script, withheld.unwrap_or_default());
        let mut shell = Shell::start(command, launch.streams)?;
        if self.background.is_some() {
            shell.end_with_this_process()?;
        }
        Ok(shell)
    }

    fn start_confined(
        &mut self,
        mut command: Command,
        launch: &Launch<'_>,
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
        if let Some(answers) = &context.answers_folder {
            reach.allow_reading_private(answers.join(ToolContext::COMMAND_LOGS));
        }
        for path in launch.readable {
            reach.allow_reading(path);
            reach.allow_reading_private(path);
        }
        let is_background = self.background.is_some();
        if let Err(error) = sandbox.share_loopback(&context.run, &mut reach, is_background) {
            self.why_unreachable = Some(error.to_string());
        }
        self.prepare_background(Some(&mut reach), abilities.closes_parts);
        self.expose(launch.script, exposed);

        let shell = Shell::start_confined(&command, &sandbox.confiner, &reach, launch.streams)?;
        self.confined = Some(Confined { abilities, reach });
        Ok(shell)
    }

    fn prepare_background(&mut self, reach: Option<&mut Reach>, closes_parts: bool) {
        if let (Some(guard), Some(id)) = (&mut self.guard, &self.background) {
            guard.move_to_background(id.clone(), reach, closes_parts);
        }
    }

    /// Notes that the command can read these withheld `places`, and learns their secret lines.
    fn expose(&mut self, script: &str, places: Vec<Utf8PathBuf>) {
        self.exposure = Exposure::new(script, places);
        if self.background.is_some() {
            self.workspace.secrets.note_background_command();
            // Its output is read before its end could show that it printed a diff.
            self.exposure.reads_history = true;
        }
        self.learn_secret_lines();
    }

    /// Puts back the control files that a background command has changed so far. Returns a note for the model, which
    /// may be empty.
    pub(crate) fn check_control_files(&self) -> String {
        self.guard
            .as_ref()
            .map(CommandGuard::check_meanwhile)
            .unwrap_or_default()
    }

    fn learn_secret_lines(&self) {
        hiding::learn(&self.exposure, &self.workspace, &self.context);
    }

    /// Puts back the control files that the command changed. Returns a note for the model, which may be empty.
    pub(crate) async fn put_back_control_files(&mut self) -> Result<String, ToolError> {
        match self.guard.take() {
            Some(guard) => Ok(guard.end().await?),
            None => Ok(String::new()),
        }
    }

    fn limits(&self) -> Option<Limits<'_>> {
        let Confined { abilities, reach } = self.confined.as_ref()?;
        Some(Limits {
            abilities: *abilities,
            reach,
            project: self.workspace.sandbox.base(),
            write_paths: self.context.write_paths.as_deref(),
        })
    }

    /// A file that exists, and that the command's `output` shows it to have missed because it was confined.
    pub(crate) fn file_out_of_reach(&self, output: &str) -> Option<Utf8PathBuf> {
        self.limits()?.file_out_of_reach(output)
    }

    /// Records the command's changes. Returns a hint if its `output` shows that confinement got in its way.
    pub(crate) fn end(mut self, output: &str) -> Option<String> {
        drop(self.watched.take());
        self.exposure.note_output(output);
        self.learn_secret_lines();

        let limits = self.limits()?;
        match &self.workspace.original {
            Some(original) => original.hint(output, &limits),
            None => limits.hint(output),
        }
    }
}
