//! The archive that users download.

use std::path::Path;

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};
use xshell::{Shell, cmd};

use crate::workspace;

/// Each shell, and the name that it expects of a completion file.
const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "depute.bash"),
    ("zsh", "_depute"),
    ("fish", "depute.fish"),
];

/// Builds this machine's archive and its checksum into `output_folder`.
pub(crate) fn build(sh: &Shell, output_folder: &Path) -> Result<()> {
    let depute = workspace::build_depute(sh, "dist")?;
    let version = cmd!(sh, "{depute} --version").read()?;
    let host = cmd!(sh, "rustc --print host-tuple").read()?;
    let name = format!("{}-{host}", version.replace(' ', "-"));

    let scratch = tempfile::tempdir()?;
    let parent = scratch.path();
    gather_contents(sh, &depute, &sh.create_dir(parent.join(&name))?)?;

    let archive = sh.create_dir(output_folder)?.join(format!("{name}.tar.gz"));
    cmd!(sh, "tar -czf {archive} -C {parent} {name}").run()?;
    let digest: String = Sha256::digest(sh.read_binary_file(&archive)?)
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect();
    let checksum = archive.with_added_extension("sha256");
    sh.write_file(checksum, format!("{digest}  {name}.tar.gz\n"))
        .context("the checksum")?;
    println!("Built {}", archive.display());
    Ok(())
}

/// Puts the binary, the docs, the licences, the completions and the man pages in `folder`.
fn gather_contents(sh: &Shell, depute: &Path, folder: &Path) -> Result<()> {
    sh.copy_file(depute, folder)?;
    for file in ["README.md", "LICENSE-MIT", "LICENSE-APACHE"] {
        sh.copy_file(file, folder)?;
    }
    cmd!(sh, "cp -R docs {folder}").run()?;
    for (shell, file) in COMPLETIONS {
        let script = cmd!(sh, "{depute} completions {shell}").read()?;
        sh.write_file(folder.join("completions").join(file), script + "\n")?;
    }
    let man_pages = sh.create_dir(folder.join("man"))?;
    cmd!(sh, "{depute} man-pages {man_pages}").run()?;
    Ok(())
}
