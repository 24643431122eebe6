//! `write_file`, and the one path by which any tool changes a file.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_sandbox::{Location, real_path};
use depute_types::{BoxFuture, Effect, Tool, ToolContext, ToolError, ToolOutput, ToolSpec, text::quoted};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Workspace, read::MAX_FILE_BYTES, workspace::blocking};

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
            change(&self.0, path, context, |_| Ok(content.into_bytes())).await?;
            Ok(report.into())
        })
    }
}

/// One lock for each file, held from the check to the write.
#[derive(Debug, Default)]
pub(crate) struct Locks(Mutex<HashMap<Utf8PathBuf, Arc<tokio::sync::Mutex<()>>>>);

/// Replaces a file with what `edit` makes of its bytes, which are `None` if it doesn't exist.
pub(crate) async fn change(
    workspace: &Arc<Workspace>,
    path: String,
    context: &ToolContext,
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
    let (held, context) = (lock.lock_owned().await, context.clone());
    blocking(move || {
        let _held = held;
        let old = location.mode()?.map(|_| location.read(MAX_FILE_BYTES)).transpose()?;
        location.replace(&edit(old.as_deref())?, None)?;
        context.note_changed(&relative);
        Ok(())
    })
    .await
}

/// Whether `path` is in `folder`. Letter case is ignored, as macOS ignores it.
fn is_within(path: &Utf8Path, folder: &Utf8Path) -> bool {
    Utf8Path::new(&path.as_str().to_lowercase()).starts_with(folder.as_str().to_lowercase())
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

    /// A write counts if it lands in a guarded folder, or goes through a link that stands in one.
    fn is_guarded(&self, location: &Location) -> bool {
        let places: Vec<_> = location.addressed().ancestors().map(real_path).collect();
        let mut folders = self.guarded.iter().map(|folder| real_path(folder));
        folders.any(|folder| places.iter().any(|place| is_within(place, &folder)))
    }

    pub(crate) fn write_needs_approval(&self, arguments: &Value, context: &ToolContext) -> Option<String> {
        let path = arguments["path"].as_str()?;
        let (location, _) = self.writable(path, context).ok()?;
        self.is_guarded(&location).then(|| "it writes in an agents or skills folder".to_owned())
    }
}
