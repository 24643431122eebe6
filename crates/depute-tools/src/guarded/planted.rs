//! The versions of control files that agents have committed. A later run would otherwise take those commits for the user's
//! history. A version is forgotten once the user has it on the disk.

use std::{collections::HashSet, fs};

use camino::{Utf8Path, Utf8PathBuf};

use super::history::without_carriage_returns;
use crate::knowledge::digest;

#[derive(Debug, Default)]
pub(super) struct Planted {
    names: HashSet<String>,
    /// It has an empty file for each, so that they outlast the process.
    folder: Option<Utf8PathBuf>,
}

/// Without `bytes`, it is the file's removal.
fn name_of(path: &Utf8Path, bytes: Option<&[u8]>) -> String {
    let content = bytes
        .map(|bytes| [b"\0", &without_carriage_returns(bytes)[..]].concat())
        .unwrap_or_default();
    digest(&[path.as_str().as_bytes(), &content].concat()).replace('/', "_")
}

impl Planted {
    /// Takes over what other processes have noted there.
    pub(super) fn reload(&mut self, folder: Option<&Utf8Path>) {
        let Some(folder) = folder else { return };
        let entries = folder.read_dir_utf8().into_iter().flatten().flatten();
        self.names = entries.map(|entry| entry.file_name().to_owned()).collect();
        self.folder = Some(folder.into());
    }

    pub(super) fn has(&self, path: &Utf8Path, bytes: Option<&[u8]>) -> bool {
        !self.names.is_empty() && self.names.contains(&name_of(path, bytes))
    }

    pub(super) fn add(&mut self, path: &Utf8Path, bytes: Option<&[u8]>) {
        let name = name_of(path, bytes);
        if let Some(folder) = &self.folder {
            // If this fails, it still holds while commands run.
            let _ = fs::create_dir_all(folder).and_then(|()| fs::write(folder.join(&name), ""));
        }
        self.names.insert(name);
    }

    pub(super) fn forget(&mut self, path: &Utf8Path, bytes: Option<&[u8]>) {
        if self.has(path, bytes) {
            let name = name_of(path, bytes);
            self.folder
                .iter()
                .for_each(|folder| drop(fs::remove_file(folder.join(&name))));
            self.names.remove(&name);
        }
    }
}
