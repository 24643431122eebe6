//! `write_file`, and the one path by which any tool changes a file.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
};

use base64::prelude::{BASE64_STANDARD, Engine};
use camino::{Utf8Path, Utf8PathBuf};
use depute_sandbox::{Location, real_path};
use depute_types::{
    BoxFuture, Effect, FileChange, Step, Tool, ToolContext, ToolError, ToolOutput, ToolSpec, text::quoted,
};
use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::{Workspace, guarded::is_within, read::MAX_FILE_BYTES, workspace::blocking};

pub(crate) struct WriteFile(pub(crate) Arc<Workspace>);

#[derive(Deserialize)]
struct Arguments {
    path: String,
    content: String,
}

pub(crate) fn spec() -> ToolSpec {
    let parameters = json!({
        "type": "object",
        "properties": {"path": {"type": "string"}, "content": {"type": "string"}},
        "required": ["path", "content"],
    });
    ToolSpec::new(
        "write_file",
        Effect::Write,
        "Create a file, or replace one that you have read.",
        parameters,
    )
}

impl Tool for WriteFile {
    fn spec(&self) -> ToolSpec {
        spec()
    }

    fn needs_approval(&self, arguments: &Value, context: &ToolContext) -> Option<String> {
        self.0.write_needs_approval(arguments, context)
    }

    fn call<'a>(
        &'a self,
        arguments: Value,
        context: &'a ToolContext,
    ) -> BoxFuture<'a, Result<ToolOutput, ToolError>> {
        Box::pin(async move {
            let Arguments { path, content } = serde_json::from_value(arguments)?;
            let report = format!("Wrote {} bytes to {path}.", content.len());
            change(&self.0, path, context, Needs::ToHaveReadIt, |_| Ok(content.into_bytes())).await?;
            Ok(report.into())
        })
    }
}

/// One lock for each file, held from the check to the write.
#[derive(Debug, Default)]
pub(crate) struct Locks(Mutex<HashMap<Utf8PathBuf, Arc<tokio::sync::Mutex<LastWrite>>>>);

/// The agent that last wrote a file, and the digest of what it wrote.
type LastWrite = Option<(String, String)>;

/// What an agent must know of a file to change it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Needs {
    ToHaveReadIt,
    OnlyAMatch,
}

pub(crate) fn digest(bytes: &[u8]) -> String {
    BASE64_STANDARD.encode(Sha256::digest(bytes))
}

fn unknown_content(path: &Utf8Path, was_read: bool, now: &str, last_write: &LastWrite) -> ToolError {
    let writer = last_write.as_ref().filter(|(_, written)| written == now).map(|(agent, _)| agent.as_str());
    let why = match (was_read, writer) {
        (true, writer) => {
            format!("{} changed it since you read it", writer.unwrap_or("a command or a person"))
        }
        (false, Some(writer)) => format!("{writer} wrote it, and you haven't read it"),
        (false, None) => "it exists, and you haven't read it".to_owned(),
    };
    ToolError::new(format!("`{path}` was not written: {why}. Read it first, or use edit_file."))
}

/// Replaces a file with what `edit` makes of its bytes, which are `None` if it doesn't exist.
pub(crate) async fn change(
    workspace: &Arc<Workspace>,
    path: String,
    context: &ToolContext,
    needs: Needs,
    edit: impl FnOnce(Option<&[u8]>) -> Result<Vec<u8>, ToolError> + Send + 'static,
) -> Result<(), ToolError> {
    let (location, relative) = workspace.writable(&path, context)?;
    if workspace.is_guarded(&location) && !context.approved {
        return Err(ToolError::new(format!(
            "`{path}` is in an agents or skills folder, and this call wasn't approved"
        )));
    }
    let lock = workspace
        .locks
        .0
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .entry(relative.clone())
        .or_default()
        .clone();
    let (mut last_write, context) = (lock.lock_owned().await, context.clone());
    blocking(move || {
        let mode = location.mode()?;
        let old = mode.map(|_| location.read(MAX_FILE_BYTES)).transpose()?;
        let (seen, now) = (context.seen(&relative), old.as_deref().map(digest));
        let unknown = now.filter(|now| Some(now) != seen.as_ref());
        if let Some(now) = unknown.as_ref().filter(|_| needs == Needs::ToHaveReadIt) {
            return Err(unknown_content(&relative, seen.is_some(), now, &last_write));
        }
        let new = edit(old.as_deref())?;
        let recorded =
            context.record(Step::Writing(FileChange::new(&relative, old.as_deref().zip(mode), &new)));
        recorded.map_err(|error| ToolError::new(format!("`{relative}` was not written: {error}")))?;
        location.replace(&new, None)?;
        context.note_changed(&relative);
        let written = digest(&new);
        *last_write = Some((format!("the agent `{}` ({})", context.agent, context.run), written.clone()));
        // An edit to a file that it didn't know leaves the agent no wiser. Failing to note that it knows
        // the file only makes it read again, and the write has happened.
        let _ = unknown.is_none().then(|| context.note_seen(&relative, written));
        Ok(())
    })
    .await
}

impl Workspace {
    /// Judges a path for writing, and gives it relative to the project too.
    fn writable(&self, path: &str, context: &ToolContext) -> Result<(Location, Utf8PathBuf), ToolError> {
        let refuse = |why: &str| ToolError::new(format!("`{path}` can't be written: {why}"));
        let base = self.sandbox.base();
        let outside = || refuse(&format!("it is outside the project, {base}"));
        let location = self.sandbox.locate(path).map_err(|error| match error {
            depute_sandbox::Error::Outside { .. } => outside(),
            _ => error.into(),
        })?;
        let relative = location.in_base().ok_or_else(outside)?.to_owned();
        if relative.iter().any(|name| name.eq_ignore_ascii_case(".git"))
            || is_within(location.path(), &real_path(&base.join(".git")))
        {
            return Err(refuse("files under .git are git's own"));
        }
        if let Some(folders) = &context.write_paths
            && !folders.iter().any(|folder| relative.starts_with(folder))
        {
            return Err(refuse(&format!("this agent's `write_paths` are [{}]", quoted(folders))));
        }
        Ok((location, relative))
    }

    pub(crate) fn write_needs_approval(&self, arguments: &Value, context: &ToolContext) -> Option<String> {
        let path = arguments["path"].as_str()?;
        let (location, _) = self.writable(path, context).ok()?;
        self.is_guarded(&location).then(|| "it writes in an agents or skills folder".to_owned())
    }
}
