//! Keeps a text that is too long for a result in a file that the agent can read.

use std::{fs::DirBuilder, os::unix::fs::DirBuilderExt};

use camino::Utf8PathBuf;
use depute_sandbox::Sandbox;
use depute_types::{RunId, ToolError};
use sha2::{Digest, Sha256};

use crate::threads::blocking;

/// Writes an agent's `text` to a file in `folder`, and gives its path.
///
/// The name has a digest of the text. So no later text replaces it, and a replay finds the file that its recording reads.
pub(crate) async fn save(
    folder: Option<Utf8PathBuf>,
    agent: &RunId,
    extension: &str,
    text: String,
) -> Result<Utf8PathBuf, ToolError> {
    let folder = folder.ok_or_else(|| ToolError::new("no folder is set for long answers"))?;
    let digest = depute_text::hex(&Sha256::digest(&text)[..6]);
    let name = format!("{agent}-{digest}.{extension}");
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
