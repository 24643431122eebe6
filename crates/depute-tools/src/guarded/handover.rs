//! What a later process needs in order to put control files back, if this one is killed during a command.

use std::{
    fs::{self, File},
    io::{self, Write},
    time::SystemTime,
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_snapshot::Heartbeat;
use depute_types::RunId;
use serde::{Deserialize, Serialize};

use super::places::Places;

const FILE: &str = "handover.json";

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Handover {
    pub(super) project: Utf8PathBuf,
    /// The run's project, if `project` is a folder that was added to that.
    #[serde(default)]
    pub(super) added_to: Option<Utf8PathBuf>,
    /// The agent whose command began first.
    pub(super) agent: RunId,
    /// Whether changes were to be put back, or only warned of.
    pub(super) protects: bool,
    pub(super) places: Places,
    /// The places that the command could not write.
    pub(super) closed: Vec<Utf8PathBuf>,
    /// The commits that make up the user's history.
    pub(super) tips: Vec<String>,
    /// Where Depute's own writes were noted.
    pub(super) inbox: Option<Utf8PathBuf>,
    /// When the process had its first command.
    pub(super) first: SystemTime,
    /// When this command began.
    pub(super) began: SystemTime,
}

/// A handover that is on the disk. Dropping it takes that back.
#[derive(Debug)]
pub(super) struct HandoverFile {
    file: Utf8PathBuf,
    _heartbeat: Heartbeat,
}

impl Handover {
    /// Writes the handover into `folder`, and keeps its time current while this process lives.
    pub(super) fn announce(&self, folder: &Utf8Path) -> io::Result<HandoverFile> {
        let path = folder.join(FILE);
        let mut file = File::create(&path)?;
        file.write_all(&serde_json::to_vec(self)?)?;
        Ok(HandoverFile {
            file: path,
            _heartbeat: Heartbeat::start(file)?,
        })
    }

    /// The handover in `folder`, and the last moment at which its process is known to have lived.
    pub(super) fn read(folder: &Utf8Path) -> io::Result<(Self, SystemTime)> {
        let path = folder.join(FILE);
        let handover = serde_json::from_slice(&fs::read(&path)?)?;
        Ok((handover, path.metadata()?.modified()?))
    }
}

impl Drop for HandoverFile {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.file);
    }
}
