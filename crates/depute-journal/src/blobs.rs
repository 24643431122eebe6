//! The stored versions of files, in a run's folder.
//!
//! A version is stored whole in a file that is named by its digest, or as a [`Delta`] from another
//! version in `DIGEST.delta`.

use std::{
    fs::{self, File},
    io::{self, Cursor, Read, Seek},
};

use camino::{Utf8Path, Utf8PathBuf};
use tempfile::NamedTempFile;

use crate::{JournalError, delta::Delta, error::at, format, recent::Recent};

/// A smaller version is always stored whole.
const MIN_BYTES_FOR_DELTA: usize = 16 << 10;
/// A larger version is never held in memory, and no diff shows it.
pub(crate) const MAX_IN_MEMORY_BYTES: u64 = 8 << 20;
/// A longer chain of deltas can only be a cycle.
const MAX_DELTA_CHAIN: usize = 1 << 20;

/// Stores versions in one run's folder.
pub(crate) struct Blobs {
    folder: Utf8PathBuf,
    /// The last version of each file that is large enough for deltas.
    recent: Recent,
}

impl Blobs {
    pub(crate) fn new(folder: Utf8PathBuf) -> Self {
        Self {
            folder,
            recent: Recent::default(),
        }
    }

    /// Stores a version whole, and waits until its bytes are on the disk. Its name may not be yet.
    pub(crate) fn store_durably(&self, digest: &str, bytes: &[u8]) -> io::Result<()> {
        let is_complete = |file: &File| {
            file.metadata()
                .is_ok_and(|metadata| metadata.len() == bytes.len() as u64)
        };
        let file = match File::open(self.folder.join(digest)) {
            Ok(file) if is_complete(&file) => file,
            _ => self.write(digest, bytes)?,
        };
        file.sync_all()
    }

    /// Stores a version of the file at `path`, as a delta from the previous one if that saves room.
    pub(crate) fn store(&self, path: &Utf8Path, digest: &str, bytes: &[u8]) -> io::Result<()> {
        let previous = self.recent.take(path);
        if !self.has(digest) {
            if let Some((base_digest, base)) = previous
                && let Some(delta) = Delta::between(&base, bytes)
            {
                let json = serde_json::to_vec(&(base_digest, delta))?;
                self.write(&delta_name(digest), json.as_slice())?;
            } else {
                self.write(digest, bytes)?;
            }
        }
        if bytes.len() >= MIN_BYTES_FOR_DELTA {
            self.recent.keep(path, digest, bytes);
        }
        Ok(())
    }

    /// Stores a file that nobody will write again, as a hard link if possible.
    pub(crate) fn store_file(&self, digest: &str, file: &Utf8Path) -> io::Result<()> {
        if !self.has(digest) && fs::hard_link(file, self.folder.join(digest)).is_err() {
            self.write(digest, File::open(file)?)?;
        }
        Ok(())
    }

    pub(crate) fn has(&self, digest: &str) -> bool {
        self.folder.join(digest).exists() || self.folder.join(delta_name(digest)).exists()
    }

    /// Copies `source` to the file `name`, which appears only once it is complete.
    pub(crate) fn write(&self, name: &str, mut source: impl Read) -> io::Result<File> {
        let mut draft = NamedTempFile::new_in(&self.folder)?;
        io::copy(&mut source, draft.as_file_mut())?;
        Ok(draft.persist(self.folder.join(name))?)
    }
}

fn delta_name(digest: &str) -> String {
    format!("{digest}.delta")
}

/// Opens a version of any size in the run's `folder`, after checking it against its digest.
pub(crate) fn open(folder: &Utf8Path, digest: &str) -> Result<Box<dyn Read>, JournalError> {
    match open_large(folder, digest)? {
        Some(file) => Ok(Box::new(file)),
        None => Ok(Box::new(Cursor::new(read(folder, digest)?))),
    }
}

/// Opens and checks a version in the run's `folder`, if it is larger than [`MAX_IN_MEMORY_BYTES`].
pub(crate) fn open_large(folder: &Utf8Path, digest: &str) -> Result<Option<File>, JournalError> {
    let path = folder.join(digest);
    if !is_large(&path) {
        return Ok(None);
    }
    let mut file = File::open(&path).map_err(at(&path))?;
    if format::digest_of(&file).map_err(at(&path))? != digest {
        return Err(damaged(folder));
    }
    file.rewind().map_err(at(&path))?;
    Ok(Some(file))
}

/// Whether `file` exists, and is larger than [`MAX_IN_MEMORY_BYTES`].
pub(crate) fn is_large(file: &Utf8Path) -> bool {
    file.metadata()
        .is_ok_and(|metadata| metadata.len() > MAX_IN_MEMORY_BYTES)
}

/// Reads a version in the run's `folder`, and checks it against its digest.
pub(crate) fn read(folder: &Utf8Path, digest: &str) -> Result<Vec<u8>, JournalError> {
    // Follow the deltas back to a version that is stored whole.
    let mut base = digest.to_owned();
    let mut deltas = Vec::new();
    while !folder.join(&base).exists() && deltas.len() < MAX_DELTA_CHAIN {
        let Ok(json) = fs::read(folder.join(delta_name(&base))) else {
            break;
        };
        let (earlier, delta): (String, Delta) =
            serde_json::from_slice(&json).map_err(|_| damaged(folder))?;
        deltas.push(delta);
        base = earlier;
    }

    let base = folder.join(base);
    let mut bytes = fs::read(&base).map_err(at(&base))?;
    for delta in deltas.iter().rev() {
        bytes = delta.apply(&bytes).ok_or_else(|| damaged(folder))?;
    }
    if format::digest(&bytes) != digest {
        return Err(damaged(folder));
    }
    Ok(bytes)
}

/// The error for a version in the run's `folder` that is not what was stored.
pub(crate) fn damaged(folder: &Utf8Path) -> JournalError {
    let cause = io::Error::other("the stored copy of a file is damaged");
    JournalError::Io(folder.into(), cause)
}
