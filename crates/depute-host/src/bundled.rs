//! The skills that are embedded in the binary. Agents read them as files, so they are put in the cache.

use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use depute_sandbox::Sandbox;

use crate::Environment;

macro_rules! embedded {
    ($($path:literal),*) => { &[$(($path, include_str!(concat!("../skills/", $path)))),*] };
}

const FILES: &[(&str, &str)] = embedded![
    "code-review/agents/correctness.md",
    "code-review/agents/security.md",
    "code-review/agents/verify.md",
    // Last, so that the skill is found only once its files are there.
    "code-review/SKILL.md"
];

pub(crate) fn folder(environment: &Environment) -> Utf8PathBuf {
    environment.cache().join("skills")
}

/// Writes the files that are missing or differ.
pub(crate) fn unpack(folder: &Utf8Path) -> Result<(), Box<dyn std::error::Error>> {
    fs::create_dir_all(folder)?;
    let sandbox = Sandbox::new(folder)?;
    for (path, text) in FILES {
        let file = sandbox.locate(path)?;
        if !file
            .read(text.len() as u64)
            .is_ok_and(|bytes| bytes == text.as_bytes())
        {
            file.replace(text.as_bytes(), None)?;
        }
    }
    Ok(())
}
