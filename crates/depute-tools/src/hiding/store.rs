//! Keeps the [`Memory`] of recent runs on the disk, since a resumed run may meet copies that its commands made earlier.

use std::{
    cmp::Reverse,
    collections::{HashMap, hash_map::Entry},
    fs, io,
    os::unix::fs::DirBuilderExt,
};

use camino::Utf8PathBuf;
use depute_types::RunId;

use super::memory::{Memory, Timestamp};

/// The oldest files are removed when the folder holds more.
const MAX_TOTAL_BYTES: u64 = 256 << 20;

/// A folder with one file for each run.
#[derive(Debug)]
pub(super) struct Store {
    folder: Utf8PathBuf,
    /// The runs that this process has met, with the [`Memory::updated`] that it last saved for each.
    saved: HashMap<RunId, Timestamp>,
}

impl Store {
    pub(super) fn new(folder: Utf8PathBuf) -> Self {
        Self {
            folder,
            saved: HashMap::new(),
        }
    }

    /// What an earlier process saved for the run of `agent`. Only the first call for a run returns anything.
    pub(super) fn load_once(&mut self, agent: &RunId) -> Option<Memory> {
        let run = agent.root();
        let path = self.path_of(&run);
        let Entry::Vacant(entry) = self.saved.entry(run) else {
            return None;
        };
        entry.insert(Timestamp::default());
        serde_json::from_slice(&fs::read(path).ok()?).ok()
    }

    /// Saves `memory` for the run of `agent`, unless no withheld content has been learned since the last time.
    pub(super) fn save(&mut self, agent: &RunId, memory: &Memory) -> io::Result<()> {
        let run = agent.root();
        if memory.start.is_none() || self.saved.get(&run) == Some(&memory.updated) {
            return Ok(());
        }
        fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.folder)?;
        self.remove_oldest()?;
        let file = tempfile::NamedTempFile::new_in(&self.folder)?;
        fs::write(&file, serde_json::to_vec(memory)?)?;
        file.persist(self.path_of(&run))?;
        self.saved.insert(run, memory.updated);
        Ok(())
    }

    fn path_of(&self, run: &RunId) -> Utf8PathBuf {
        self.folder.join(format!("{run}.json"))
    }

    fn remove_oldest(&self) -> io::Result<()> {
        let mut files: Vec<_> = fs::read_dir(&self.folder)?
            .flatten()
            .filter_map(|entry| Some((entry.path(), entry.metadata().ok()?)))
            .collect();
        files.sort_by_key(|(_, metadata)| Reverse(metadata.modified().ok()));
        let mut total_bytes = 0;
        for (path, metadata) in files {
            total_bytes += metadata.len();
            if total_bytes > MAX_TOTAL_BYTES {
                // Another process may have removed it first.
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}
