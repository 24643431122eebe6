//! The one path by which any tool changes a file.

use std::{sync::Arc, time::Duration};

use camino::Utf8Path;
use depute_sandbox::{FolderLock, Location};
use depute_types::{Edit, FileChange, Step, Subject, ToolContext, ToolError};
use serde_json::Value;

use crate::{
    adapter::{Outcome, blocking, stopped, unless_cancelled},
    knowledge::{Knowledge, digest},
    read::MAX_FILE_BYTES,
    text_file::TextFile,
    workspace::{LastWrites, Workspace},
    writable::writable,
};

/// What an agent must know of a file to change it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Needs {
    ToHaveReadIt,
    OnlyAMatch,
}

impl Needs {
    fn check(self, path: &Utf8Path, ignorance: Option<&str>) -> Result<(), ToolError> {
        let refusal = |why| {
            ToolError::new(format!(
                "`{path}` was not written: {why}. Use edit_file, or read all of it first."
            ))
        };
        ignorance
            .filter(|_| self == Self::ToHaveReadIt)
            .map_or(Ok(()), |why| Err(refusal(why)))
    }
}

/// A file's new bytes, and the call's result.
pub(crate) type Edited = Result<(Vec<u8>, String), ToolError>;

pub(crate) fn needs_approval(
    workspace: &Workspace,
    arguments: &Value,
    context: &ToolContext,
) -> Option<String> {
    let (location, _) = writable(workspace, arguments["path"].as_str()?, context).ok()?;
    workspace.objection(location.path())
}

pub(crate) fn subjects(arguments: &Value) -> Vec<Subject> {
    arguments["path"]
        .as_str()
        .map(|path| Subject::Edit(path.into()))
        .into_iter()
        .collect()
}

pub(crate) fn refusal(
    workspace: &Workspace,
    arguments: &Value,
    context: &ToolContext,
) -> Option<ToolError> {
    writable(workspace, arguments["path"].as_str()?, context).err()
}

/// What [`change`] would do now, as a unified diff.
pub(crate) fn diff(
    workspace: &Workspace,
    path: &str,
    context: &ToolContext,
    needs: Needs,
    edit: impl FnOnce(Option<&[u8]>) -> Edited,
) -> Result<Option<String>, ToolError> {
    let (location, relative) = writable(workspace, path, context)?;
    let old = location
        .mode()?
        .map(|_| location.read(MAX_FILE_BYTES))
        .transpose()?;
    let ignorance = old
        .as_deref()
        .and_then(|old| ignorance(&relative, &digest(old), &LastWrites::new(), context));
    needs.check(&relative, ignorance.as_deref())?;
    let new = edit(old.as_deref())?.0;
    Ok(diff_between(&relative, old.as_deref(), &new))
}

fn diff_between(path: &Utf8Path, old: Option<&[u8]>, new: &[u8]) -> Option<String> {
    // With a zero byte, the diff would say only that it is binary, and a person is to approve what it holds.
    let text = |bytes: &[u8]| {
        (
            TextFile::decode(bytes)
                .text
                .replace('\0', "\\u{0}")
                .into_bytes(),
            0,
        )
            .into()
    };
    let diff = depute_diff::unified(&Edit::new(path, old.map(text), Some(text(new))));
    Some(diff).filter(|diff| diff.lines().nth(2).is_some())
}

/// Replaces a file with what `edit` makes of its bytes, which are `None` if it doesn't exist.
pub(crate) async fn change(
    workspace: Arc<Workspace>,
    path: String,
    context: ToolContext,
    needs: Needs,
    edit: impl FnOnce(Option<&[u8]>) -> Edited + Send + 'static,
) -> Outcome {
    let shared = workspace.clone();
    let (location, relative, queue, context) = blocking(move || {
        let (location, relative) = writable(&workspace, &path, &context)?;
        if let Some(why) = (!context.approved)
            .then(|| workspace.objection(location.path()))
            .flatten()
        {
            return Err(ToolError::new(format!(
                "`{path}` was not written: {why}, and this call wasn't approved"
            )));
        }
        let folder = relative.parent().unwrap_or(&relative).to_owned();
        let queue = workspace.folders.lock().entry(folder).or_default().clone();
        Ok((location, relative, queue, context))
    })
    .await?;
    let (mut last_writes, turn) = tokio::select! {
        turn = async { (queue.lock_owned().await, turn(&location).await) } => turn,
        () = context.cancel.cancelled() => return Err(stopped()),
    };
    blocking(move || {
        let _turn = turn?;
        let _own = shared.watch.as_ref().map(|watch| watch.own_write(vec![relative.clone()]));
        let mode = location.mode()?;
        let old = mode.map(|_| location.read(MAX_FILE_BYTES)).transpose()?;
        let ignorance =
            old.as_deref().and_then(|old| ignorance(&relative, &digest(old), &last_writes, &context));
        needs.check(&relative, ignorance.as_deref())?;
        let (new, report) = edit(old.as_deref())?;
        if context.approved_diff.is_some() && context.approved_diff != diff_between(&relative, old.as_deref(), &new) {
            return Err(ToolError::new(format!(
                "`{relative}` was not written: it changed after the user saw the diff. Read it, and ask again."
            )));
        }
        unless_cancelled(&context)?;
        let change = FileChange::new(&relative, old.as_deref().zip(mode), &new);
        context
            .record(Step::Writing(change))
            .map_err(|error| ToolError::new(format!("`{relative}` was not written: {error}")))?;
        unless_cancelled(&context)?;
        // Only a call that a person approved can write a control file.
        let writing = context.approved.then(|| shared.guarded.own_writes().begin());
        if old.is_some() { location.replace(&new, None) } else { location.create(&new) }?;
        writing.into_iter().for_each(|writing| writing.note(location.path()));
        context.note_changed(&relative);
        let written = digest(&new);
        last_writes.insert(
            relative.clone(),
            (format!("the agent `{}` ({})", context.agent, context.run), written.clone()),
        );
        // An edit to a file that it didn't know leaves the agent no wiser. Failing to note that it knows
        // the file only makes it read again, and the write has happened.
        let _ = ignorance.is_none().then(|| context.note_seen(&relative, written));
        Ok(report.into())
    })
    .await
}

/// Waits for other processes without holding a thread.
async fn turn(location: &Location) -> Result<FolderLock, ToolError> {
    let (mut waited, mut pause) = (Duration::ZERO, Duration::from_micros(500));
    while waited < FolderLock::PATIENCE {
        let location = location.clone();
        if let Some(turn) = blocking(move || Ok(location.try_lock()?)).await? {
            return Ok(turn);
        }
        pause = (pause * 2).min(Duration::from_millis(16));
        tokio::time::sleep(pause).await;
        waited += pause;
    }
    Err(depute_sandbox::Error::Locked(location.short_path().into()).into())
}

/// Why the agent doesn't know all of the file, whose digest is `now`.
fn ignorance(
    path: &Utf8Path,
    now: &str,
    last_writes: &LastWrites,
    context: &ToolContext,
) -> Option<String> {
    let writer = last_writes
        .get(path)
        .filter(|(_, written)| written == now)
        .map(|(agent, _)| agent.as_str());
    Some(
        match (
            context.known(path).as_deref().and_then(Knowledge::parse),
            writer,
        ) {
            (Some(known), _) if !known.is_whole() => {
                "you haven't read all of it as it is now".into()
            }
            (Some(known), _) if known.digest == now => return None,
            (Some(_), writer) => {
                format!(
                    "{} changed it since you read it",
                    writer.unwrap_or("a command or a person")
                )
            }
            (None, Some(writer)) => format!("{writer} wrote it, and you haven't read it"),
            (None, None) => "it exists, and you haven't read it".into(),
        },
    )
}
