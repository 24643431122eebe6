//! Remembers what agents have planted, which a later run would otherwise take for the user's own.
//!
//! That is each version of a control file that an agent has committed, until the user has it on
//! the disk, and each control file that came with an unpacked dependency.

use std::{collections::HashSet, fs};

use camino::{Utf8Path, Utf8PathBuf};

use super::line_ends::without_carriage_returns;
use crate::knowledge::digest;

#[derive(Debug, Default)]
pub(super) struct Planted {
    keys: HashSet<String>,
    /// Has an empty file for each key, so that they outlast the process.
    folder: Option<Utf8PathBuf>,
}

impl Planted {
    /// What any process has noted in `folder`. Without one, notes last only as long as the value.
    pub(super) fn load(folder: Option<&Utf8Path>) -> Self {
        let mut planted = Self {
            keys: HashSet::new(),
            folder: folder.map(Into::into),
        };
        planted.reload();
        planted
    }

    /// Takes over what other processes have noted or forgotten since.
    pub(super) fn reload(&mut self) {
        let Some(folder) = &self.folder else { return };
        self.keys.clear();
        if let Ok(entries) = folder.read_dir_utf8() {
            self.keys
                .extend(entries.flatten().map(|entry| entry.file_name().to_owned()));
        }
    }

    /// Whether an agent has committed this version. Without `bytes`, it is the file's removal.
    pub(super) fn has_version(&self, path: &Utf8Path, bytes: Option<&[u8]>) -> bool {
        !self.keys.is_empty() && self.keys.contains(&version_key(path, bytes))
    }

    pub(super) fn add_version(&mut self, path: &Utf8Path, bytes: Option<&[u8]>) {
        self.add(version_key(path, bytes));
    }

    pub(super) fn forget_version(&mut self, path: &Utf8Path, bytes: Option<&[u8]>) {
        if !self.has_version(path, bytes) {
            return;
        }
        let key = version_key(path, bytes);
        if let Some(folder) = &self.folder {
            // A note that stays only costs a question.
            let _ = fs::remove_file(folder.join(&key));
        }
        self.keys.remove(&key);
    }

    /// Whether the file at `path` came with a dependency that an agent unpacked.
    pub(super) fn is_unpacked(&self, path: &Utf8Path) -> bool {
        self.keys.contains(&unpacked_key(path))
    }

    pub(super) fn add_unpacked(&mut self, path: &Utf8Path) {
        self.add(unpacked_key(path));
    }

    fn add(&mut self, key: String) {
        if let Some(folder) = &self.folder {
            // If this fails, the note still holds while commands run.
            let _ = fs::create_dir_all(folder).and_then(|()| fs::write(folder.join(&key), ""));
        }
        self.keys.insert(key);
    }
}

fn version_key(path: &Utf8Path, bytes: Option<&[u8]>) -> String {
    let mut identity = path.as_str().as_bytes().to_vec();
    if let Some(bytes) = bytes {
        identity.push(0);
        identity.extend(without_carriage_returns(bytes));
    }
    digest(&identity).replace('/', "_")
}

fn unpacked_key(path: &Utf8Path) -> String {
    format!("unpacked-{}", version_key(path, None))
}
