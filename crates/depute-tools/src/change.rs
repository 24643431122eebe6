//! The one path by which a tool changes a file.
//!
//! A [`WritingTool`] only computes a file's new bytes from its old ones. The rest happens here, in this order:
//!
//! 1. Check that the path may be written, and that a person has approved it if it is a control file.
//! 2. Lock the file's folder, against the other agents of this process and against other processes.
//! 3. Read the file, and have the tool compute the new bytes.
//! 4. Save the old bytes in the run's record, so that the write can be undone.
//! 5. Replace the file atomically.

use std::{sync::Arc, time::Duration};

use camino::Utf8Path;
use depute_sandbox::{FolderLock, Location};
use depute_types::{
    Arguments, Content, Edit, Effect, FileChange, Step, Subject, ToolContext, ToolError, ToolOutput,
};
use serde_json::Value;

use crate::{
    adapter::{BuiltIn, ToolResult, blocking, cancelled_error, check_not_cancelled},
    knowledge::{LastWrite, LastWrites, digest, note_fully_known, stale_reason},
    notebook,
    text_file::{MAX_FILE_BYTES, TextFile},
    workspace::Workspace,
    writable::Target,
};

/// A write replaces its file, so it never reaches a package store through a hard link.
const SPLIT_LINK: &str =
    " It was a hard link, and is now a file of its own. Its other names keep the old content.";

const UNREAD: &str = "You haven't read this file. Read it with read_file, and quote from that.";

/// The arguments of a tool that creates or replaces the one file at its `path` argument.
pub(crate) trait WritingTool: Arguments + Send + 'static {
    const NAME: &str;
    /// What the model is told about the tool.
    const DESCRIPTION: &str;
    /// Whether the agent must have read all of an existing file, as it is now.
    const REQUIRES_FULL_READ: bool;

    /// The file's path, as the model wrote it.
    fn path(&self) -> &str;

    /// Computes the file's new content. `old` is `None` if the file doesn't exist.
    fn apply(
        self,
        old: Option<&[u8]>,
        workspace: &Workspace,
        context: &ToolContext,
    ) -> Result<NewContent, ToolError>;
}

/// What a [`WritingTool`] makes of a file.
pub(crate) struct NewContent {
    pub(crate) bytes: Vec<u8>,
    /// What the model is told once the bytes are written.
    pub(crate) report: String,
}

impl<T: WritingTool> BuiltIn for T {
    const NAME: &str = <T as WritingTool>::NAME;
    const EFFECT: Effect = Effect::Write;
    const DESCRIPTION: &str = <T as WritingTool>::DESCRIPTION;

    async fn run(self, workspace: Arc<Workspace>, context: ToolContext) -> ToolResult {
        let target = blocking({
            let path = self.path().to_owned();
            let workspace = workspace.clone();
            let context = context.clone();
            move || approved_target(&path, &workspace, &context)
        })
        .await?;

        let lock = tokio::select! {
            lock = WriteLock::acquire(&target, &workspace) => lock?,
            () = context.cancel.cancelled() => return Err(cancelled_error()),
        };

        blocking(move || write(self, &target, lock, &workspace, &context)).await
    }

    fn refusal(
        workspace: &Workspace,
        arguments: &Value,
        context: &ToolContext,
    ) -> Option<ToolError> {
        Target::resolve(arguments["path"].as_str()?, workspace, context).err()
    }

    fn subjects(arguments: &Value) -> Vec<Subject> {
        match arguments["path"].as_str() {
            Some(path) => vec![Subject::Edit(path.into())],
            None => Vec::new(),
        }
    }

    fn needs_approval(
        workspace: &Workspace,
        arguments: &Value,
        context: &ToolContext,
    ) -> Option<String> {
        let target = Target::resolve(arguments["path"].as_str()?, workspace, context).ok()?;
        target.control_file_reason(workspace)
    }

    fn diff(
        self,
        workspace: &Workspace,
        context: &ToolContext,
    ) -> Result<Option<String>, ToolError> {
        let target = Target::resolve(self.path(), workspace, context)?;
        let change = Change::prepare(self, &target, None, workspace, context)?;
        Ok(change.diff(&target.path))
    }
}

/// Resolves `path` for writing. It fails for a control file, such as a git hook, unless a person approved the call.
fn approved_target(
    path: &str,
    workspace: &Workspace,
    context: &ToolContext,
) -> Result<Target, ToolError> {
    let target = Target::resolve(path, workspace, context)?;
    if !context.approved
        && let Some(reason) = target.control_file_reason(workspace)
    {
        return Err(ToolError::new(format!(
            "`{path}` was not written: {reason}, and this call wasn't approved"
        )));
    }
    Ok(target)
}

/// Makes the call's change to the file, and then releases the lock.
fn write(
    call: impl WritingTool,
    target: &Target,
    mut lock: WriteLock,
    workspace: &Workspace,
    context: &ToolContext,
) -> ToolResult {
    let path = &target.path;
    // While this lives, the write is not taken for the work of a command that happens to be running.
    let owner = workspace.owner_of(target.location.path());
    let in_owner = path.strip_prefix(owner.sandbox.base()).unwrap_or(path);
    let _own_write = owner
        .watch
        .as_ref()
        .map(|watch| watch.own_write(vec![in_owner.into()]));

    let change = Change::prepare(call, target, lock.last_writes.get(path), workspace, context)?;
    if context.approved_diff.is_some() && context.approved_diff != change.diff(path) {
        return Err(ToolError::new(format!(
            "`{path}` was not written: it changed after the user saw the diff. Read it, and ask again."
        )));
    }

    check_not_cancelled(context)?;
    change.record(path, context)?;
    // Recording waits for the disk, and the agent may have been stopped meanwhile.
    check_not_cancelled(context)?;
    let had_other_names = change.old.is_some() && target.location.has_other_names();
    change.write_to_disk(&target.location, workspace, context)?;

    context.note_changed(path);
    let new_digest = digest(&change.new.bytes);
    lock.last_writes
        .insert(path.clone(), LastWrite::new(context, new_digest.clone()));
    if change.agent_knows_file {
        // The write has happened. If this note fails, the agent merely has to read the file again.
        let _ = note_fully_known(path, new_digest, context);
    }
    let mut output = ToolOutput::from(&change.new.report);
    if had_other_names {
        output.text.push_str(SPLIT_LINK);
    }
    // A person who approved the diff has seen it.
    if context.is_watched && context.approved_diff.is_none() {
        output.diff = change.diff(path);
    }
    Ok(output)
}

/// A change to one file that has been computed, but not yet made.
struct Change {
    /// `None` if the file doesn't exist yet.
    old: Option<OldFile>,
    new: NewContent,
    /// Whether the agent will know all of the new content: it has read all of the old, or the file is new.
    agent_knows_file: bool,
}

struct OldFile {
    bytes: Vec<u8>,
    mode: u32,
}

impl Change {
    /// Reads the file, and applies the call to its content.
    fn prepare<T: WritingTool>(
        call: T,
        target: &Target,
        last_write: Option<&LastWrite>,
        workspace: &Workspace,
        context: &ToolContext,
    ) -> Result<Self, ToolError> {
        let old = match target.location.mode()? {
            Some(mode) => Some(OldFile {
                bytes: target.location.read(MAX_FILE_BYTES)?,
                mode,
            }),
            None => None,
        };
        let old_bytes = old.as_ref().map(|old| old.bytes.as_slice());

        let stale =
            old_bytes.and_then(|bytes| stale_reason(&target.path, bytes, last_write, context));
        if T::REQUIRES_FULL_READ
            && let Some(reason) = &stale
        {
            return Err(ToolError::new(format!(
                "`{}` was not written: {reason}. Use edit_file, or read all of it first.",
                target.path
            )));
        }

        // A small model guesses at a file's text again and again, unless it is told to look.
        let is_unread = old.is_some() && context.seen(&target.path).is_none();
        let new = call.apply(old_bytes, workspace, context).map_err(|error| {
            if is_unread && context.can_read_unasked {
                ToolError::new(format!("{error}\n{UNREAD}"))
            } else {
                error
            }
        })?;
        let is_notebook = |bytes| notebook::is_notebook(&target.path, bytes);
        if old_bytes.is_some_and(is_notebook) && !is_notebook(&new.bytes) {
            return Err(ToolError::new(format!(
                "`{}` was not written: it would no longer be a notebook's JSON. Change its cells with edit_file.",
                target.path
            )));
        }
        Ok(Self {
            new,
            agent_knows_file: stale.is_none(),
            old,
        })
    }

    /// The change as a unified diff for a person to approve, or `None` if no text changes.
    fn diff(&self, path: &Utf8Path) -> Option<String> {
        let old_text = self
            .old
            .as_ref()
            .map(|old| TextFile::decode(&old.bytes).text);
        let new_text = TextFile::decode(&self.new.bytes).text;
        if old_text.as_deref().unwrap_or_default() == new_text {
            return None;
        }
        // A file tool never changes a mode, so any mode does for both sides.
        let content = |text: &str| Content::from((text.as_bytes().to_vec(), 0));
        let edit = Edit::new(
            path,
            old_text.as_deref().map(content),
            Some(content(&new_text)),
        );
        Some(depute_diff::unified_as_text(&edit))
    }

    /// Saves the old content in the run's record. A write that can't be recorded must not happen.
    fn record(&self, path: &Utf8Path, context: &ToolContext) -> Result<(), ToolError> {
        let old = self
            .old
            .as_ref()
            .map(|old| (old.bytes.as_slice(), old.mode));
        let step = Step::Writing(FileChange::new(path, old, &self.new.bytes));
        context
            .record(step)
            .map_err(|error| ToolError::new(format!("`{path}` was not written: {error}")))
    }

    fn write_to_disk(
        &self,
        location: &Location,
        workspace: &Workspace,
        context: &ToolContext,
    ) -> Result<(), ToolError> {
        // When a shell command ends, each control file that changed while it ran is put back. An approved call may write
        // a control file during another agent's command, so it announces the write as Depute's own, which stays.
        let announcement = context
            .approved
            .then(|| workspace.guarded.own_writes().begin());
        match self.old {
            Some(_) => location.replace(&self.new.bytes, None)?,
            None => location.create(&self.new.bytes)?,
        }
        if let Some(announcement) = announcement {
            announcement.note(location.path());
        }
        Ok(())
    }
}

/// The exclusive right to write the files of one folder.
struct WriteLock {
    /// Keeps out other processes.
    _folder_lock: FolderLock,
    /// Keeps out the other agents of this process, which wait in the order of their arrival.
    last_writes: tokio::sync::OwnedMutexGuard<LastWrites>,
}

impl WriteLock {
    const FIRST_PAUSE: Duration = Duration::from_millis(1);
    const MAX_PAUSE: Duration = Duration::from_millis(16);

    async fn acquire(target: &Target, workspace: &Workspace) -> Result<Self, ToolError> {
        let folder = target.path.parent().unwrap_or(&target.path);
        let last_writes = workspace.write_queue(folder).lock_owned().await;
        Ok(Self {
            _folder_lock: Self::lock_folder(&target.location).await?,
            last_writes,
        })
    }

    /// Polls for the folder's `flock`. Blocking on it would hold a thread, and couldn't be cancelled.
    async fn lock_folder(location: &Location) -> Result<FolderLock, ToolError> {
        let mut waited = Duration::ZERO;
        let mut pause = Self::FIRST_PAUSE;
        while waited < FolderLock::PATIENCE {
            let location = location.clone();
            if let Some(lock) = blocking(move || Ok(location.try_lock()?)).await? {
                return Ok(lock);
            }
            tokio::time::sleep(pause).await;
            waited += pause;
            pause = (pause * 2).min(Self::MAX_PAUSE);
        }
        Err(depute_sandbox::Error::Locked(location.short_path().into()).into())
    }
}
