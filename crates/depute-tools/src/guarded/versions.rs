//! The accepted versions of control files. They are on the disk, so that a later process can put them back too.

use std::{
    collections::HashMap,
    fs::{self, File},
    io::{self, BufWriter, Write},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use camino::Utf8Path;
use depute_types::Content;
use serde::{Deserialize, Serialize};

const MAX_TOTAL_BYTES: u64 = 512 << 20;
/// The file with the bytes of every version, one after another.
const BYTES: &str = "bytes";
/// The file with a line of JSON for each version.
const INDEX: &str = "index.jsonl";

/// One state of one file.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
enum Version {
    Absent,
    Saved {
        offset: u64,
        length: usize,
        mode: u32,
    },
    /// The file is too large or can't be read, or no command can change it.
    Unsaved,
}

/// What should be at a path.
#[derive(Debug, PartialEq)]
pub(super) enum Expected {
    Absent,
    File(Content),
    /// A file of which there is no copy.
    Unsaved,
}

/// Every version that each control file has had while no command ran, or with a person's consent.
#[derive(Debug)]
pub(super) struct Versions {
    /// Each file's versions. The last is the one that should be there.
    by_path: HashMap<PathBuf, Vec<Version>>,
    bytes: File,
    stored_bytes: u64,
    index: BufWriter<File>,
}

impl Versions {
    /// Opens the versions in `folder`, which may be empty.
    pub(super) fn open(folder: &Utf8Path) -> io::Result<Self> {
        let bytes = File::options()
            .read(true)
            .append(true)
            .create(true)
            .open(folder.join(BYTES))?;
        let index = File::options()
            .append(true)
            .create(true)
            .open(folder.join(INDEX))?;
        let mut by_path = HashMap::<_, Vec<_>>::new();
        let lines = fs::read(folder.join(INDEX))?;
        // A kill may have torn the last line.
        for (path, version) in serde_json::Deserializer::from_slice(&lines)
            .into_iter()
            .map_while(Result::ok)
        {
            by_path.entry(path).or_default().push(version);
        }
        Ok(Self {
            by_path,
            stored_bytes: bytes.metadata()?.len(),
            bytes,
            index: BufWriter::new(index),
        })
    }

    /// Makes `content` the version that should be at `path`. `None` means that no file should be there.
    pub(super) fn add(&mut self, path: &Path, content: Option<&Content>) {
        let version = match content {
            Some(content) => self.save(content),
            None => Version::Absent,
        };
        self.push(path, version);
    }

    /// Notes that nothing can be put back at `path`.
    pub(super) fn add_unsaved(&mut self, path: &Path) {
        self.push(path, Version::Unsaved);
    }

    /// Writes out what a later process needs.
    pub(super) fn flush(&mut self) -> io::Result<()> {
        self.index.flush()
    }

    fn push(&mut self, path: &Path, version: Version) {
        // A path that isn't UTF-8 has no JSON, and is never put back.
        if let Ok(line) = serde_json::to_string(&(path, version)) {
            // A failure shows again when the index is flushed.
            let _ = writeln!(self.index, "{line}");
        }
        self.by_path.entry(path.into()).or_default().push(version);
    }

    fn save(&mut self, content: &Content) -> Version {
        let offset = self.stored_bytes;
        if offset > MAX_TOTAL_BYTES {
            return Version::Unsaved;
        }
        if self.bytes.write_all(&content.bytes).is_err() {
            // Part of it may have been written, so no later offset would be right.
            self.stored_bytes = u64::MAX;
            return Version::Unsaved;
        }
        self.stored_bytes += content.bytes.len() as u64;
        Version::Saved {
            offset,
            length: content.bytes.len(),
            mode: content.mode,
        }
    }

    fn load(&self, version: Version) -> Expected {
        match version {
            Version::Absent => Expected::Absent,
            Version::Unsaved => Expected::Unsaved,
            Version::Saved {
                offset,
                length,
                mode,
            } => {
                let mut bytes = vec![0; length];
                match self.bytes.read_exact_at(&mut bytes, offset) {
                    Ok(()) => Expected::File((bytes, mode).into()),
                    Err(_) => Expected::Unsaved,
                }
            }
        }
    }

    fn of(&self, path: &Path) -> &[Version] {
        self.by_path.get(path).map_or(&[], Vec::as_slice)
    }

    /// Every path that has had a version.
    pub(super) fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.by_path.keys()
    }

    /// What should be at this real path.
    pub(super) fn expected(&self, path: &Path) -> Expected {
        match self.of(path).last() {
            Some(&latest) => self.load(latest),
            None => Expected::Absent,
        }
    }

    /// Whether a file was at `path` before any command so far.
    pub(super) fn has_existed(&self, path: &Path) -> bool {
        self.of(path)
            .iter()
            .any(|version| !matches!(version, Version::Absent))
    }

    /// Each state that the file at `path` has had while no command ran, or with a person's consent.
    pub(super) fn all_of(&self, path: &Path) -> impl Iterator<Item = Expected> {
        self.of(path).iter().map(|&version| self.load(version))
    }

    /// Whether the user had this content at `path` before any command so far. `git stash pop`
    /// brings back such a version.
    pub(super) fn had(&self, path: &Path, content: &Content) -> bool {
        self.of(path).iter().any(
            |&version| matches!(self.load(version), Expected::File(earlier) if earlier == *content),
        )
    }
}
