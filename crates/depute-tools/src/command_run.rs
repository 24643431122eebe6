//! All that surrounds one command: its sandbox, the guard of control files, and the watch on the project.

use std::{io, process::Command, sync::Arc};

use camino::{Utf8Path, Utf8PathBuf};
use depute_confine::{Abilities, CacheLayers, Reach};
use depute_snapshot::Watched;
use depute_types::{RunId, ToolContext, ToolError};

use crate::{
    access::Access,
    adapter::check_not_cancelled,
    confinement::{CommandSandbox, Limits, Recourse, keep_additions},
    guarded::CommandGuard,
    hiding::{self, Exposure, read_rules},
    shell::{Shell, Streams},
    unattended,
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

/// Why a person must approve a command that asks for this `access`.
pub(crate) fn reason_for_person(workspace: &Workspace, access: Option<Access>) -> Option<String> {
    let of_access = access.and_then(|access| access.approval_reason(workspace));
    let reasons = [
        of_access.map(String::from),
        approval_reason(workspace).map(|reason| reason.to_string()),
    ];
    reasons
        .into_iter()
        .flatten()
        .reduce(|first, second| format!("{first}, and {second}"))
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
    let mut added = workspace.added.iter();
    let cause = workspace
        .why_unchecked()
        .or_else(|| added.find_map(|added| added.why_unchecked()))?;
    Some(ApprovalReason::ControlFilesUnchecked(cause.to_string()))
}

/// All that surrounds one command, from before it starts until after it has ended.
///
/// If the call is dropped, the fields are dropped in their order: control files are put back before changes are recorded.
pub(crate) struct CommandRun {
    /// These put back the control files that the command changes, in the project and in each added folder.
    guards: Vec<CommandGuard>,
    /// These record the command's changes in the same folders when they are dropped.
    watched: Vec<Watched>,
    /// What the command gets beyond its confinement.
    access: Option<Access>,
    /// What its agent could ask for instead.
    recourse: Recourse,
    /// The withheld content that the command can read.
    exposure: Exposure,
    /// What confines the command, once it has started.
    confined: Option<Confined>,
    /// What a confined command writes to the package caches.
    cache_layers: Option<CacheLayers>,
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
        mut context: ToolContext,
        access: Option<Access>,
        background: Option<RunId>,
    ) -> Result<Self, ToolError> {
        if let Some(refusal) = access.and_then(|access| access.refusal(&workspace, &context)) {
            return Err(refusal);
        }
        if !context.approved
            && let Some(reason) = reason_for_person(&workspace, access)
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
        let added = workspace.added.iter().map(|added| &added.watch);
        let watches = [watch].into_iter().chain(added).flatten();
        let watched: io::Result<Vec<_>> = watches
            .map(|watch| match background {
                Some(_) => watch.begin_background(&context),
                None => watch.begin(&context),
            })
            .collect();
        let watched = watched.map_err(|error| ToolError::new(format!("not run: {error}")))?;

        let recourse = match context.person {
            None => Recourse::None,
            Some(_) if Access::Full.refusal(&workspace, &context).is_some() => Recourse::Network,
            Some(_) => Recourse::Any,
        };
        if background.is_some() {
            // Nobody can be asked once the call has returned.
            context.person = None;
        }
        Ok(Self {
            guards: Vec::new(),
            watched,
            access,
            recourse,
            exposure: Exposure::default(),
            confined: None,
            cache_layers: None,
            background,
            why_unreachable: None,
            workspace,
            context,
        })
    }

    pub(crate) fn start_shell(&mut self, script: &str) -> io::Result<Shell> {
        let mut sandbox = self.workspace.command_sandbox()?;
        let mut command = self.workspace.shell_command(script);
        if let Some(sandbox) = sandbox.take_if(|_| self.access == Some(Access::Full)) {
            command.env("TMPDIR", &sandbox.tmpdir);
        }
        if self.context.only_reads {
            self.keep_from_running_the_projects_code(&mut command);
        }
        let launch = Launch {
            script,
            sandbox: sandbox.as_deref(),
            readable: &[],
            streams: Streams::Merged,
        };
        self.start(command, &launch)
    }

    /// Nobody has approved a command that only reads. So its `ls` must be the system's, and its git must take no settings
    /// from a repository that lies among the project's files.
    fn keep_from_running_the_projects_code(&self, command: &mut Command) {
        let workspace = &self.workspace;
        let is_trusted = |folder: &&str| {
            let real = depute_sandbox::real_path(Utf8Path::new(folder));
            folder.starts_with('/')
                && !real.starts_with(workspace.project())
                && !real.starts_with(workspace.sandbox.base())
                && workspace.added_holding(&real).is_none()
        };
        if let Some(search_path) = workspace.variable("PATH") {
            let mut folders: Vec<_> = search_path.split(':').filter(is_trusted).collect();
            folders.extend(["/usr/bin", "/bin"]);
            command.env("PATH", folders.join(":"));
        }
        unattended::add_git_setting(command, "safe.bareRepository", "explicit");
    }

    pub(crate) fn start(&mut self, command: Command, launch: &Launch<'_>) -> io::Result<Shell> {
        match launch.sandbox {
            Some(sandbox) => self.start_confined(command, launch, sandbox),
            None => self.start_unconfined(command, launch),
        }
    }

    fn start_unconfined(&mut self, command: Command, launch: &Launch<'_>) -> io::Result<Shell> {
        if self.workspace.original.is_none() {
            self.begin_guards(None, false)?;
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
        let abilities = sandbox.confiner.abilities();
        let mut reach = self.reach_in(sandbox)?;
        self.cache_layers = Some(sandbox.open_caches(&mut reach, &mut command)?);
        match &self.workspace.original {
            Some(original) if original.is_mounted => original.mount(&mut reach),
            // The control files of a private copy are checked when it is merged.
            Some(_) => {}
            None => self.begin_guards(Some(&mut reach), abilities.closes_parts)?,
        }
        let workspace = &self.workspace;
        let context = &self.context;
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

    /// What the command reaches, before caches are opened and control files and withheld files are closed.
    fn reach_in(&self, sandbox: &CommandSandbox) -> io::Result<Reach> {
        if self.context.only_reads {
            return sandbox.reach_for_reading();
        }
        let workspace = &self.workspace;
        let write_paths = self.context.write_paths.as_deref();
        let mut reach = sandbox.reach(write_paths)?;
        if write_paths.is_none() && !workspace.added.is_empty() {
            for added in &workspace.added {
                reach.allow_writing(added.sandbox.base());
            }
            // An added folder may hold the project.
            reach.pin(workspace.sandbox.base());
        }
        if self.access == Some(Access::Network) {
            reach.allow_network();
        }
        Ok(reach)
    }

    fn begin_guards(
        &mut self,
        mut reach: Option<&mut Reach>,
        closes_parts: bool,
    ) -> io::Result<()> {
        let guard = CommandGuard::begin(
            &self.workspace,
            &self.context,
            reach.as_deref_mut(),
            closes_parts,
        )?;
        self.guards.push(guard);
        for added in &self.workspace.added {
            // `apply` merges only into the project. So what is put back here is kept beside its file, and not in the record.
            let mut caller = self.context.clone();
            caller.recorder = None;
            self.guards.push(CommandGuard::begin(
                added,
                &caller,
                reach.as_deref_mut(),
                closes_parts,
            )?);
        }
        Ok(())
    }

    fn prepare_background(&mut self, mut reach: Option<&mut Reach>, closes_parts: bool) {
        let Some(id) = &self.background else { return };
        for guard in &mut self.guards {
            guard.move_to_background(id.clone(), reach.as_deref_mut(), closes_parts);
        }
    }

    /// Whether the command has a network that its agent's other commands lack.
    pub(crate) fn is_on_another_network(&self) -> bool {
        let confinement = self.workspace.confinement.as_ref();
        self.access.is_some() && confinement.is_some_and(|confinement| !confinement.network)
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
        let notes: Vec<_> = self
            .guards
            .iter()
            .map(CommandGuard::check_meanwhile)
            .collect();
        notes.join("\n").trim().into()
    }

    fn learn_secret_lines(&self) {
        hiding::learn(&self.exposure, &self.workspace, &self.context);
    }

    /// Puts back the control files that the command changed. Returns a note for the model, which may be empty.
    pub(crate) async fn put_back_control_files(&mut self) -> Result<String, ToolError> {
        let mut notes = Vec::new();
        for guard in std::mem::take(&mut self.guards) {
            notes.push(guard.end().await?);
        }
        Ok(notes.join("\n").trim().into())
    }

    fn limits(&self) -> Option<Limits<'_>> {
        let Confined { abilities, reach } = self.confined.as_ref()?;
        let added = self.workspace.added.iter();
        Some(Limits {
            added_folders: added.map(|folder| folder.sandbox.base()).collect(),
            abilities: *abilities,
            reach,
            project: self.workspace.sandbox.base(),
            write_paths: self.context.write_paths.as_deref(),
            recourse: self.recourse,
        })
    }

    /// A file that exists, and that the command's `output` shows it to have missed because it was confined.
    pub(crate) fn file_out_of_reach(&self, output: &str) -> Option<Utf8PathBuf> {
        self.limits()?.file_out_of_reach(output)
    }

    /// Records the command's changes. Returns a hint if confinement got in its way, as its `output` may show.
    pub(crate) fn end(mut self, output: &str, was_stopped: bool) -> Option<String> {
        self.watched.clear();
        self.exposure.note_output(output);
        self.learn_secret_lines();

        let dropped_note = self
            .cache_layers
            .take()
            .and_then(|layers| keep_additions(layers, was_stopped));
        let limits = self.limits()?;
        let hint = match &self.workspace.original {
            Some(original) => original.hint(output, &limits),
            None => limits.hint(output),
        };
        // A result has room for only one of the two, and the output can't show what was dropped.
        dropped_note.or(hint)
    }
}
