//! The archive that users download.

use std::path::Path;

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};
use xshell::{Shell, cmd};

const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "depute.bash"),
    ("zsh", "_depute"),
    ("fish", "depute.fish"),
];

pub(crate) fn build(sh: &Shell, into: &Path) -> Result<()> {
    let depute = crate::workspace::build_depute(sh, "dist")?;
    let (version, host) = (
        cmd!(sh, "{depute} --version").read()?,
        cmd!(sh, "rustc --print host-tuple").read()?,
    );
    let (name, scratch) = (
        format!("{}-{host}", version.replace(' ', "-")),
        tempfile::tempdir()?,
    );
    let folder = sh.create_dir(scratch.path().join(&name))?;

    for file in [
        &depute,
        Path::new("README.md"),
        Path::new("LICENSE-MIT"),
        Path::new("LICENSE-APACHE"),
    ] {
        sh.copy_file(file, &folder)?;
    }
    cmd!(sh, "cp -R docs {folder}").run()?;
    for (shell, file) in COMPLETIONS {
        sh.write_file(
            folder.join("completions").join(file),
            cmd!(sh, "{depute} completions {shell}").read()? + "\n",
        )?;
    }
    let (man, parent) = (sh.create_dir(folder.join("man"))?, scratch.path());
    cmd!(sh, "{depute} man-pages {man}").run()?;

    let archive = sh.create_dir(into)?.join(format!("{name}.tar.gz"));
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
