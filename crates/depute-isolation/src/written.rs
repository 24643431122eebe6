//! The log of what file tools wrote in a copy, which tells their changes from those of commands.

use std::{
    collections::HashMap,
    fs::{self, File},
    io::{self, Write},
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_types::Edit;
use sha2::{Digest as _, Sha256};

const NAME: &str = "written.jsonl";

/// The SHA-256 of a version, in hexadecimal. It is `None` where there is no file.
type Digest = Option<String>;

pub(crate) fn digest(bytes: Option<&[u8]>) -> Digest {
    bytes.map(|bytes| {
        Sha256::digest(bytes)
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect()
    })
}

/// Adds one write to the log in a copy's `folder`.
pub(crate) fn note(
    folder: &Utf8Path,
    path: &Utf8Path,
    old: Option<&[u8]>,
    new: Option<&[u8]>,
) -> io::Result<()> {
    let line = serde_json::to_string(&(path, digest(old), digest(new)))? + "\n";
    File::options()
        .append(true)
        .create(true)
        .open(folder.join(NAME))?
        .write_all(line.as_bytes())
}

/// Each file's writes, from one version to another, in order.
pub(crate) struct Written(HashMap<Utf8PathBuf, Vec<(Digest, Digest)>>);

impl Written {
    pub(crate) fn read(folder: &Utf8Path) -> Self {
        let mut writes = HashMap::<_, Vec<_>>::new();
        let log = fs::read_to_string(folder.join(NAME)).unwrap_or_default();
        for (path, old, new) in log
            .lines()
            .filter_map(|line| serde_json::from_str(line).ok())
        {
            writes.entry(path).or_default().push((old, new));
        }
        Self(writes)
    }

    pub(crate) fn paths(&self) -> impl Iterator<Item = &Utf8PathBuf> {
        self.0.keys()
    }

    pub(crate) fn has(&self, path: &Utf8Path) -> bool {
        self.0.contains_key(path)
    }

    /// Whether file tools alone led from the edit's old version to its new one.
    pub(crate) fn explains(&self, edit: &Edit) -> bool {
        let [old, new] =
            [&edit.old, &edit.new].map(|content| digest(content.as_ref().map(|it| &it.bytes[..])));
        let Some(writes) = self.0.get(&edit.path) else {
            return false;
        };
        writes.iter().fold(old, |reached, (from, to)| {
            if *from == reached {
                to.clone()
            } else {
                reached
            }
        }) == new
    }

    /// Whether a file tool found this version at `path`, or no file, when it first wrote there.
    pub(crate) fn began_with(&self, path: &Utf8Path, bytes: Option<&[u8]>) -> bool {
        let first = self.0.get(path).and_then(|writes| writes.first());
        first.is_some_and(|(old, _)| *old == digest(bytes))
    }

    /// Whether a file tool wrote these bytes anywhere.
    pub(crate) fn has_version(&self, bytes: &[u8]) -> bool {
        let wanted = digest(Some(bytes));
        self.0.values().flatten().any(|(_, new)| *new == wanted)
    }
}
