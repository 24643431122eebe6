//! The file from which a later process finishes the work of a watch that was killed.

use std::{collections::BTreeSet, fs, io};

use camino::{Utf8Path, Utf8PathBuf};
use depute_types::RunId;
use serde::{Deserialize, Serialize};

const FILE_NAME: &str = "handover.json";

/// What was being watched, and for whom. It is on the disk only while a command is running.
#[derive(Serialize, Deserialize)]
pub(crate) struct RecoveryInfo {
    pub(crate) project: Utf8PathBuf,
    /// The real paths that the project's snapshot leaves out.
    pub(crate) excluded: Vec<Utf8PathBuf>,
    /// The repository's git folder, if that lies outside the project.
    pub(crate) outer_git_folder: Option<Utf8PathBuf>,
    /// The runs that have a command running.
    pub(crate) runs: BTreeSet<RunId>,
    /// When the earliest of those runs began its first command, in nanoseconds.
    pub(crate) since: i64,
}

impl RecoveryInfo {
    pub(crate) fn read(folder: &Utf8Path) -> io::Result<Self> {
        Ok(serde_json::from_slice(&fs::read(folder.join(FILE_NAME))?)?)
    }

    pub(crate) fn write(&self, folder: &Utf8Path) -> io::Result<()> {
        let file = folder.join(FILE_NAME);
        // Some file systems wait for the disk when a file is replaced. Removing it between commands
        // means that there is usually nothing to replace.
        if self.runs.is_empty() {
            return fs::remove_file(file);
        }
        write_json_atomically(&file, self)
    }
}

/// Writes `value` so that a kill leaves either the old file or the new one.
pub(crate) fn write_json_atomically(file: &Utf8Path, value: &impl Serialize) -> io::Result<()> {
    let draft = file.with_extension("draft");
    fs::write(&draft, serde_json::to_vec(value)?)?;
    fs::rename(draft, file)
}
