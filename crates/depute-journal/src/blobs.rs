//! The versions of files in a run's folder, each named by its digest.

use std::{
    fs::{self, File},
    io::{self, Read, Seek},
};

use camino::{Utf8Path, Utf8PathBuf};

use crate::{JournalError, delta::Delta, error::at, format, recent::Recent};

/// A smaller version is always stored whole.
const MIN_BYTES_FOR_DELTA: usize = 16 << 10;
/// A larger version is never held in memory, and no diff shows it.
pub(crate) const MAX_SMALL_BYTES: u64 = 8 << 20;
/// More than this in a row can only be a circle.
const MAX_DELTAS: usize = 1 << 20;

pub(crate) struct Blobs {
    folder: Utf8PathBuf,
    /// Of each large file.
    latest: Recent,
}

fn delta_name(digest: &str) -> String {
    format!("{digest}.delta")
}

impl Blobs {
    pub(crate) fn new(folder: Utf8PathBuf) -> Self {
        Self {
            folder,
            latest: Recent::default(),
        }
    }

    /// Stores the bytes whole. They are on the disk when it returns, though their name may not be.
    pub(crate) fn store_durably(&self, digest: &str, bytes: &[u8]) -> io::Result<()> {
        let known = File::open(self.folder.join(digest))
            .ok()
            .filter(|it| it.metadata().is_ok_and(|it| it.len() == bytes.len() as u64));
        known
            .map_or_else(|| self.write(digest, bytes), Ok)?
            .sync_all()
    }

    /// Stores a version of the file at `path`, if it can as its difference from the one before.
    pub(crate) fn store(&self, path: &Utf8Path, digest: &str, bytes: &[u8]) -> io::Result<()> {
        let before = self.latest.take(path);
        if !self.has(digest) {
            match before.and_then(|(from, old)| Some((from, Delta::between(&old, bytes)?))) {
                Some(delta) => {
                    self.write(&delta_name(digest), serde_json::to_vec(&delta)?.as_slice())?
                }
                None => self.write(digest, bytes)?,
            };
        }
        if bytes.len() >= MIN_BYTES_FOR_DELTA {
            self.latest.keep(path, digest, bytes);
        }
        Ok(())
    }

    pub(crate) fn has(&self, digest: &str) -> bool {
        [digest, &delta_name(digest)]
            .iter()
            .any(|name| self.folder.join(name).exists())
    }

    /// Stores a file that nobody will write again, without a copy if it can.
    pub(crate) fn adopt(&self, digest: &str, file: &Utf8Path) -> io::Result<()> {
        if !self.has(digest) && fs::hard_link(file, self.folder.join(digest)).is_err() {
            self.write(digest, File::open(file)?)?;
        }
        Ok(())
    }

    /// Stores all that `source` gives under this name.
    pub(crate) fn write(&self, name: &str, mut source: impl Read) -> io::Result<File> {
        let mut draft = tempfile::NamedTempFile::new_in(&self.folder)?;
        io::copy(&mut source, draft.as_file_mut())?;
        Ok(draft.persist(self.folder.join(name))?)
    }
}

/// The version in `folder` that has this digest, if that is a large one. It is checked against the digest first.
pub(crate) fn open_large(folder: &Utf8Path, digest: &str) -> Result<Option<File>, JournalError> {
    let path = folder.join(digest);
    if !path
        .metadata()
        .is_ok_and(|metadata| metadata.len() > MAX_SMALL_BYTES)
    {
        return Ok(None);
    }
    let mut file = File::open(&path).map_err(at(&path))?;
    if format::digest_of(&file).map_err(at(&path))? != digest {
        return Err(damaged(folder));
    }
    file.rewind().map_err(at(&path))?;
    Ok(Some(file))
}

/// The version in `folder` that has this digest, whatever its size.
pub(crate) fn open(folder: &Utf8Path, digest: &str) -> Result<Box<dyn Read>, JournalError> {
    match open_large(folder, digest)? {
        Some(file) => Ok(Box::new(file)),
        None => Ok(Box::new(io::Cursor::new(read(folder, digest)?))),
    }
}

pub(crate) fn damaged(folder: &Utf8Path) -> JournalError {
    at(folder)(io::Error::other("the stored copy of a file is damaged"))
}

/// The bytes in `folder` that have this digest.
pub(crate) fn read(folder: &Utf8Path, digest: &str) -> Result<Vec<u8>, JournalError> {
    let (mut start, mut deltas) = (digest.to_owned(), Vec::new());
    while !folder.join(&start).exists() && deltas.len() < MAX_DELTAS {
        let Ok(stored) = fs::read(folder.join(delta_name(&start))) else {
            break;
        };
        let (from, delta): (String, Delta) =
            serde_json::from_slice(&stored).map_err(|_| damaged(folder))?;
        deltas.push(delta);
        start = from;
    }
    let whole = fs::read(folder.join(&start)).map_err(at(&folder.join(&start)))?;
    let bytes = deltas
        .iter()
        .rev()
        .try_fold(whole, |bytes, delta| delta.apply(&bytes));
    bytes
        .filter(|bytes| format::digest(bytes) == digest)
        .ok_or_else(|| damaged(folder))
}
