//! Keeps a text that is too long for a result in a file that the agent can read.

use std::{fs::DirBuilder, os::unix::fs::DirBuilderExt};

use camino::Utf8PathBuf;
use depute_sandbox::Sandbox;
use depute_types::ToolError;

use crate::threads::blocking;

/// Writes `text` to the file `name` in `folder`, and gives its path.
pub(crate) async fn save(
    folder: Option<Utf8PathBuf>,
    name: String,
    text: String,
) -> Result<Utf8PathBuf, ToolError> {
    let folder = folder.ok_or_else(|| ToolError::new("no folder is set for long answers"))?;
    blocking(move || {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&folder)?;
        let file = Sandbox::new(folder)?.locate(name)?;
        file.replace(text.as_bytes(), Some(0o600))?;
        Ok(file.path().to_owned())
    })
    .await
}
