//! What several tasks need from the workspace and from the machine.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use cargo_metadata::{Message, Metadata, MetadataCommand};
use xshell::{Shell, cmd};

pub(crate) const CHANGELOG: &str = "docs/changelog.md";

/// Cargo's description of the workspace's own packages.
pub(crate) fn metadata(sh: &Shell) -> Result<Metadata> {
    let metadata = MetadataCommand::new()
        .current_dir(sh.current_dir())
        .no_deps()
        .exec()?;
    Ok(metadata)
}

/// The tag of the latest release, such as `v0.2.0`.
pub(crate) fn last_tag(sh: &Shell) -> Option<String> {
    cmd!(sh, "git describe --tags --abbrev=0 --match v[0-9]*")
        .ignore_stderr()
        .read()
        .ok()
}

/// Finds a program on `PATH`, or says how to get it.
pub(crate) fn find_program(name: &str, how_to_install: &str) -> Result<PathBuf> {
    which::which(name)
        .ok()
        .with_context(|| format!("`{name}` is not on PATH; {how_to_install}"))
}

/// Builds the `depute` binary, and returns its path.
pub(crate) fn build_depute(sh: &Shell, profile: &str) -> Result<PathBuf> {
    let messages = cmd!(
        sh,
        "cargo build --locked -p depute-cli --profile {profile} --message-format json-render-diagnostics"
    )
    .read()?;
    let binary = Message::parse_stream(messages.as_bytes()).find_map(|message| match message {
        Ok(Message::CompilerArtifact(artifact)) => artifact.executable,
        _ => None,
    });
    Ok(binary.context("cargo built no binary")?.into())
}

/// Every Rust file beneath `folder`, apart from what Cargo has built there.
pub(crate) fn rust_files(sh: &Shell, folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in sh.read_dir(folder)? {
        // Cargo marks its target folders with this file.
        if path.is_dir() && !path.join("CACHEDIR.TAG").exists() {
            files.extend(rust_files(sh, &path)?);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            files.push(path);
        }
    }
    Ok(files)
}
