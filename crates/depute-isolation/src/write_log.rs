//! The log of what file tools wrote in a copy, which tells their changes from those of commands.
//!
//! Each line is a JSON array of a path, the old version's digest and the new version's.

use std::{
    collections::HashMap,
    fs::{self, File},
    io::{self, Write},
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_types::Edit;
use sha2::{Digest as _, Sha256};

use crate::files::bytes_of;

const FILE_NAME: &str = "written.jsonl";

/// The SHA-256 of a version of a file, in hexadecimal, or `None` for no file.
type Digest = Option<String>;

pub(crate) fn digest(bytes: Option<&[u8]>) -> Digest {
    let hash = Sha256::digest(bytes?);
    Some(depute_text::hex(&hash))
}

/// Adds one write to the log in a copy's `folder`.
pub(crate) fn append(
    folder: &Utf8Path,
    path: &Utf8Path,
    old: Option<&[u8]>,
    new: Option<&[u8]>,
) -> io::Result<()> {
    let line = serde_json::to_string(&(path, digest(old), digest(new)))? + "\n";
    let mut file = File::options()
        .append(true)
        .create(true)
        .open(folder.join(FILE_NAME))?;
    file.write_all(line.as_bytes())
}

/// The writes to each file, in order.
pub(crate) struct WriteLog(HashMap<Utf8PathBuf, Vec<LoggedWrite>>);

struct LoggedWrite {
    old: Digest,
    new: Digest,
}

impl WriteLog {
    /// Reads the log in a copy's `folder`, skipping any damaged line.
    pub(crate) fn read(folder: &Utf8Path) -> Self {
        let mut writes = HashMap::<_, Vec<_>>::new();
        let log = fs::read_to_string(folder.join(FILE_NAME)).unwrap_or_default();
        for line in log.lines() {
            if let Ok((path, old, new)) = serde_json::from_str(line) {
                writes
                    .entry(path)
                    .or_default()
                    .push(LoggedWrite { old, new });
            }
        }
        Self(writes)
    }

    pub(crate) fn paths(&self) -> impl Iterator<Item = &Utf8PathBuf> {
        self.0.keys()
    }

    pub(crate) fn contains(&self, path: &Utf8Path) -> bool {
        self.0.contains_key(path)
    }

    /// Whether file tools alone led from the edit's old version to its new one.
    pub(crate) fn explains(&self, edit: &Edit) -> bool {
        let Some(writes) = self.0.get(&edit.path) else {
            return false;
        };
        let mut reached = &digest(bytes_of(&edit.old));
        for write in writes {
            if write.old == *reached {
                reached = &write.new;
            }
        }
        *reached == digest(bytes_of(&edit.new))
    }

    /// Whether a file tool's first write to `path` found these bytes there or, for `None`, no file.
    pub(crate) fn first_write_found(&self, path: &Utf8Path, bytes: Option<&[u8]>) -> bool {
        let first = self.0.get(path).and_then(|writes| writes.first());
        first.is_some_and(|write| write.old == digest(bytes))
    }

    /// Whether a file tool wrote these bytes to any file.
    pub(crate) fn has_written(&self, bytes: &[u8]) -> bool {
        let wanted = digest(Some(bytes));
        self.0.values().flatten().any(|write| write.new == wanted)
    }
}
