//! The skills that are embedded in the binary. Agents read them as files, so they are put in the cache.

use std::{fs, io};

use camino::{Utf8Path, Utf8PathBuf};
use depute_sandbox::Sandbox;

use crate::Environment;

/// Pairs the path of a file under `skills/` with its text.
macro_rules! embed {
    ($path:literal) => {
        ($path, include_str!(concat!("../skills/", $path)))
    };
}

const FILES: &[(&str, &str)] = &[
    embed!("code-review/agents/correctness.md"),
    embed!("code-review/agents/security.md"),
    embed!("code-review/agents/verify.md"),
    // Last, so that the skill is found only once its files are there.
    embed!("code-review/SKILL.md"),
    #[cfg(feature = "workflow")]
    embed!("workflow-scripts/SKILL.md"),
];

/// Why the bundled skills couldn't be written.
#[derive(Debug, thiserror::Error)]
pub(crate) enum UnpackError {
    #[error(transparent)]
    Folder(#[from] io::Error),
    #[error(transparent)]
    File(#[from] depute_sandbox::Error),
}

/// The folder that holds the bundled skills, unless the settings name another.
pub(crate) fn folder(environment: &Environment) -> Utf8PathBuf {
    environment.cache().join("skills")
}

/// Writes the bundled files that are missing from `folder`, or differ there.
pub(crate) fn unpack(folder: &Utf8Path) -> Result<(), UnpackError> {
    fs::create_dir_all(folder)?;
    let sandbox = Sandbox::new(folder)?;
    for (path, text) in FILES {
        let file = sandbox.locate(path)?;
        let is_current = file
            .read(text.len() as u64)
            .is_ok_and(|bytes| bytes == text.as_bytes());
        if !is_current {
            file.replace(text.as_bytes(), None)?;
        }
    }
    Ok(())
}
