//! The state that the tools of one project share.

use std::{borrow::Cow, collections::HashMap, ffi::OsString, io, process::Command, sync::Arc};

use camino::{Utf8Path, Utf8PathBuf};
use depute_git::Git;
use depute_sandbox::{OwnWrites, Sandbox};
use depute_snapshot::Watch;
use depute_types::{Hook, Mirror};
use parking_lot::Mutex;

use crate::{
    confinement::{CommandSandbox, Confinement, variable},
    guarded::{Guarded, HookLister},
    hiding::{CommittedCache, Secrets},
    knowledge::LastWrites,
    original::Original,
    tracked_files::TrackedFiles,
    unattended,
};

/// The lock that this process's agents wait for before they write in one folder.
type WriteQueue = Arc<tokio::sync::Mutex<LastWrites>>;

/// A project, or a private copy of one, in which the built-in tools work.
///
/// Configure it with the builder methods, and then call [`tools`](Self::tools).
#[derive(Debug)]
pub struct Workspace {
    /// The folders that file tools may open. Its base is the project, or the private copy.
    pub(crate) sandbox: Sandbox,
    /// The control files: those that make programs run or steer agents.
    pub(crate) guarded: Guarded,
    /// The whole environment of commands.
    pub(crate) environment: Vec<(OsString, OsString)>,
    /// What commands may reach, or `None` if they aren't confined.
    pub(crate) confinement: Option<Confinement>,
    /// Why commands can't be confined. It is `None` if they are, or if the user has chosen that they aren't.
    pub(crate) why_unconfined: Option<String>,
    /// What confines a project's hooks where commands aren't confined.
    pub(crate) hook_confinement: Option<Confinement>,
    /// Whether the user's own hooks run without confinement.
    pub(crate) frees_users_hooks: bool,
    /// Records what commands change, for undo.
    pub(crate) watch: Option<Arc<Watch>>,
    /// The project that this workspace is a private copy of, if it is one.
    pub(crate) original: Option<Original>,
    /// The lines of withheld files, which are removed from results.
    pub(crate) secrets: Arc<Secrets>,
    /// Whether git may hold the files that were last hidden from a command.
    pub(crate) committed: Mutex<CommittedCache>,
    /// The folders beside the project that agents may work in.
    pub(crate) added: Vec<Arc<Workspace>>,
    pub(crate) tracked: TrackedFiles,
    /// Set up on first use, since many runs have no command.
    command_sandbox: Mutex<Option<Arc<CommandSandbox>>>,
    /// By each folder's path in the project.
    write_queues: Mutex<HashMap<Utf8PathBuf, WriteQueue>>,
}

impl Workspace {
    /// A workspace whose tools read all of `sandbox` and write beneath its base.
    ///
    /// Commands get an empty environment, and aren't confined.
    pub fn new(sandbox: Sandbox) -> Self {
        Self {
            sandbox,
            guarded: Guarded::default(),
            environment: Vec::new(),
            confinement: None,
            why_unconfined: None,
            hook_confinement: None,
            frees_users_hooks: false,
            watch: None,
            original: None,
            secrets: Arc::default(),
            committed: Mutex::default(),
            added: Vec::new(),
            tracked: TrackedFiles::default(),
            command_sandbox: Mutex::default(),
            write_queues: Mutex::default(),
        }
    }

    /// Treats everything beneath these folders as control files, in addition to those of git and of other tools.
    #[must_use]
    pub fn guard(mut self, folders: impl IntoIterator<Item = Utf8PathBuf>) -> Self {
        self.guarded.folders.extend(folders);
        self
    }

    /// Treats the scripts of hooks as control files. `list` is called before each write and each command.
    #[must_use]
    pub fn guard_hooks(mut self, list: impl Fn() -> Vec<Hook> + Send + Sync + 'static) -> Self {
        self.guarded.hooks = Some(HookLister(Box::new(list)));
        self
    }

    /// Announces approved writes of control files through `own_writes`, and heeds what other processes announce there.
    ///
    /// Without this, a process that guards a running command would put back what another process has written.
    #[must_use]
    pub fn share_own_writes(self, own_writes: OwnWrites) -> Self {
        self.guarded.share_own_writes(own_writes);
        self
    }

    /// Notes in this folder which versions of control files agents have committed, so that no later run checks one out.
    #[must_use]
    pub fn note_planted_in(mut self, folder: Utf8PathBuf) -> Self {
        self.guarded.planted = Some(folder);
        self
    }

    /// Keeps the old versions of control files in this folder while commands run, for
    /// [`put_back_after_kill`](Self::put_back_after_kill). No command may be able to reach the folder.
    #[must_use]
    pub fn keep_baselines_in(mut self, folder: Utf8PathBuf) -> Self {
        self.guarded.baselines = Some(folder);
        self
    }

    /// Keeps fingerprints of withheld lines in this folder, so that a resumed run still recognises the copies that its
    /// commands made. No command may be able to reach the folder.
    #[must_use]
    pub fn keep_fingerprints_in(self, folder: Utf8PathBuf) -> Self {
        self.secrets.store_in(folder);
        self
    }

    /// Sets the whole environment of commands.
    #[must_use]
    pub fn environment(
        mut self,
        variables: impl IntoIterator<Item = (OsString, OsString)>,
    ) -> Self {
        self.environment = variables.into_iter().collect();
        self
    }

    /// Confines commands and the `git` tool. Where confinement [isn't available](Confinement::is_available), they fail.
    #[must_use]
    pub fn confine(mut self, confinement: Confinement) -> Self {
        self.confinement = Some(confinement);
        self
    }

    /// Confines a project's hooks, although commands aren't [confined](Self::confine). With neither, they aren't run.
    #[must_use]
    pub fn confine_hooks(mut self, confinement: Confinement) -> Self {
        self.hook_confinement = Some(confinement);
        self
    }

    /// Whether the user's own hooks run without confinement. A project's never do.
    #[must_use]
    pub fn free_users_hooks(mut self, is_free: bool) -> Self {
        self.frees_users_hooks = is_free;
        self
    }

    /// Makes each command need a person's approval, because for this `reason` nothing can confine it.
    #[must_use]
    pub fn unconfined_since(mut self, reason: impl Into<String>) -> Self {
        self.why_unconfined = Some(reason.into());
        self
    }

    /// Records what commands change, and counts that among the agent's changed files.
    ///
    /// From the first command on, the folder `snapshots` holds a snapshot of the project. This runs git, so set the
    /// [`environment`](Self::environment) first.
    #[must_use]
    pub fn record_commands(mut self, snapshots: impl Into<Utf8PathBuf>) -> Self {
        self.watch = Some(Watch::new(
            self.sandbox.clone(),
            self.git(),
            snapshots.into(),
        ));
        self
    }

    /// The value of a variable in the environment of commands, unless it is empty.
    pub(crate) fn variable(&self, name: &str) -> Option<&str> {
        variable(&self.environment, name)
    }

    /// The `git` program, set up for the [`project`](Self::project).
    pub(crate) fn git(&self) -> Git {
        Git::new(self.environment.iter().cloned(), self.project())
    }

    /// The absolute path of each file that git tracks here. It blocks.
    pub(crate) fn tracked_files(&self) -> Arc<[Utf8PathBuf]> {
        self.tracked.list(self.sandbox.base(), || self.git())
    }

    /// A shell that runs `script` in the project or its copy, with the environment of commands.
    pub(crate) fn shell_command(&self, script: &str) -> Command {
        let mut command = Command::new("bash");
        command
            .args(["-c", script])
            .current_dir(self.sandbox.base())
            .env_clear()
            .envs(self.environment.iter().cloned());
        unattended::prepare(&mut command);
        if let Some(original) = &self.original {
            // Where a private copy has no repository, git must not find one that holds the folder of all copies.
            if let Some(folder) = original.top.copy.parent() {
                command.env("GIT_CEILING_DIRECTORIES", folder);
            }
            // The user's keys are out of its reach.
            for key in ["commit.gpgSign", "tag.gpgSign"] {
                unattended::add_git_setting(&mut command, key, "false");
            }
        }
        command
    }

    /// The lock for writing in a folder, which is given by its path in the project.
    pub(crate) fn write_queue(&self, folder: &Utf8Path) -> WriteQueue {
        self.write_queues
            .lock()
            .entry(folder.to_owned())
            .or_default()
            .clone()
    }

    /// The sandbox that commands run in, or `None` if they aren't to be confined.
    pub(crate) fn command_sandbox(&self) -> io::Result<Option<Arc<CommandSandbox>>> {
        self.sandbox_of(self.confinement.as_ref())
    }

    /// The sandbox of commands, if one of them has run.
    pub(crate) fn used_command_sandbox(&self) -> Option<Arc<CommandSandbox>> {
        self.command_sandbox.lock().clone()
    }

    /// The sandbox that confined hooks run in, if there is one.
    pub(crate) fn hook_sandbox(&self) -> io::Result<Option<Arc<CommandSandbox>>> {
        self.sandbox_of(self.confinement.as_ref().or(self.hook_confinement.as_ref()))
    }

    fn sandbox_of(
        &self,
        confinement: Option<&Confinement>,
    ) -> io::Result<Option<Arc<CommandSandbox>>> {
        let Some(confinement) = confinement else {
            return Ok(None);
        };
        let mut sandbox = self.command_sandbox.lock();
        if sandbox.is_none() {
            let new = CommandSandbox::new(
                confinement,
                &self.sandbox,
                self.original.as_ref(),
                &self.environment,
            )?;
            *sandbox = Some(Arc::new(new));
        }
        Ok(sandbox.clone())
    }

    /// Whether a command's changes to control files are put back. They are unless the user has chosen otherwise.
    pub(crate) fn protects_control_files(&self) -> bool {
        match &self.confinement {
            Some(confinement) => !confinement.unprotected,
            None => self.why_unconfined.is_some(),
        }
    }
}

/// The paths of a private copy. The model and the rules know a copy's files by the project's paths.
impl Workspace {
    /// Maps paths between the project and its private copy, if this workspace is such a copy.
    pub(crate) fn mirror(&self) -> Option<&Mirror> {
        self.original.as_ref().map(|original| &original.mirror)
    }

    /// The project's folder, even if this workspace is a private copy of it.
    pub(crate) fn project(&self) -> &Utf8Path {
        self.mirror()
            .map_or(self.sandbox.base(), |mirror| &mirror.project)
    }

    /// Turns an absolute path in the private copy into the project's. Any other path stays as it is.
    pub(crate) fn path_in_project(&self, path: &Utf8Path) -> Utf8PathBuf {
        match self.mirror() {
            Some(mirror) => mirror.in_project(path),
            None => path.to_owned(),
        }
    }

    /// Turns an absolute path or glob in the project into the private copy's. Any other text stays as it is.
    pub(crate) fn path_in_copy<'a>(&self, path: &'a str) -> Cow<'a, str> {
        if let Some(Mirror { project, copy }) = self.mirror()
            && let Some(rest) = path.strip_prefix(project.as_str())
            && (rest.is_empty() || rest.starts_with('/'))
            // The copy may itself lie inside the project.
            && !Utf8Path::new(path).starts_with(copy)
        {
            return format!("{copy}{rest}").into();
        }
        path.into()
    }

    /// Where `path` really is, if it lies in a large folder that the private copy borrows from the project in place of
    /// copying it, such as `node_modules`.
    pub(crate) fn borrowed_path(&self, path: &str) -> Option<Utf8PathBuf> {
        let original = self.original.as_ref()?;
        original.borrowed_path(&self.sandbox.base().join(path))
    }
}
