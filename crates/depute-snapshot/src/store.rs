//! Holds the bytes of a snapshot's files.
//!
//! The small files of the first scan lie one after another in one pack, since making a file for each would take
//! several times as long. Every other version has a file of its own, which goes when the version does. So the store
//! never holds more than the pack and the tree as it is now.

use std::{
    fs::{self, File, Permissions},
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom},
    os::unix::fs::{FileExt, OpenOptionsExt, PermissionsExt},
    path::Path,
    sync::atomic::{AtomicU64, Ordering},
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_types::SavedBytes;
use serde::{Deserialize, Serialize};

use crate::{
    batches::in_batches,
    opener::Opener,
    stat::{Kind, Stat},
};

/// A larger file is not saved.
pub const MAX_FILE_BYTES: u64 = 256 << 20;
/// One look at a tree copies at most this much, smallest files first. A further file is saved only as a clone.
pub const MAX_TOTAL_BYTES: u64 = 1 << 30;
pub(crate) const MAX_SMALL_BYTES: u64 = 64 << 10;
const PACK: &str = "pack";

/// For each of these sizes of files, whether it is within the limits. The smallest files get the room first.
pub fn within_limits(sizes: impl Iterator<Item = u64>) -> Vec<bool> {
    let mut by_size = Vec::from_iter(sizes.enumerate());
    by_size.sort_by_key(|&(_, size)| size);
    let mut fits = vec![false; by_size.len()];
    let mut room = MAX_TOTAL_BYTES;
    for (index, size) in by_size {
        if size > MAX_FILE_BYTES.min(room) {
            break;
        }
        room -= size;
        fits[index] = true;
    }
    fits
}

/// Where the store has one version.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Saved {
    /// At this offset of the pack, with this length.
    Packed(u64, u64),
    /// In the file that has this number.
    Own(u64),
}

/// What is to be saved, and how.
pub(crate) struct Request<'a> {
    pub(crate) path: &'a Path,
    pub(crate) stat: &'a Stat,
    /// Whether the file is never written again, so that a hard link keeps it safe.
    pub(crate) is_immutable: bool,
    /// Whether the limits leave room for a copy. A clone needs none.
    pub(crate) may_copy: bool,
}

pub(crate) struct Store {
    folder: Utf8PathBuf,
    pack: File,
    next_number: u64,
}

impl Store {
    pub(crate) fn open(folder: &Utf8Path, next_number: u64) -> io::Result<Self> {
        let mut options = File::options();
        let pack = options
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .mode(0o600)
            .open(folder.join(PACK))?;
        Ok(Self {
            folder: folder.into(),
            pack,
            next_number,
        })
    }

    /// Saves these small files of the tree at `root`, each with its size, in the pack. This is done once. It passes over
    /// a file that can't be saved so, and gives the key of each other with where it is.
    pub(crate) fn pack<K: Copy + Send + Sync>(
        &self,
        root: &Path,
        files: &[(K, &Path, u64)],
    ) -> Vec<(K, Saved)> {
        let length = AtomicU64::new(0);
        let pack_batch = |batch: &[(K, &Path, u64)]| {
            let mut opener = Opener::new(root);
            let (mut bytes, mut packed) = (Vec::new(), Vec::new());
            for &(key, path, size) in batch {
                let start = bytes.len() as u64;
                if opener.read_small(path, size as usize, &mut bytes).is_ok() {
                    packed.push((key, start, size));
                }
            }
            let offset = length.fetch_add(bytes.len() as u64, Ordering::Relaxed);
            self.pack.write_all_at(&bytes, offset).ok()?;
            Some(
                packed
                    .into_iter()
                    .map(move |(key, start, size)| (key, Saved::Packed(offset + start, size))),
            )
        };
        in_batches(files, pack_batch)
            .into_iter()
            .flatten()
            .flatten()
            .collect()
    }

    /// Saves one file or link in a file of its own. Gives `None` for a file that is beyond the limits.
    pub(crate) fn save(
        &mut self,
        opener: &mut Opener,
        request: &Request<'_>,
    ) -> io::Result<Option<Saved>> {
        let Request { path, stat, .. } = request;
        if stat.kind == Kind::Link {
            return self.save_bytes(&opener.read_link(path)?);
        }
        if stat.size <= MAX_SMALL_BYTES {
            if !request.may_copy {
                return Ok(None);
            }
            let mut bytes = Vec::with_capacity(stat.size as usize + 1);
            opener
                .open(path)?
                .take(MAX_FILE_BYTES)
                .read_to_end(&mut bytes)?;
            return self.save_bytes(&bytes);
        }
        if stat.size > MAX_FILE_BYTES && !request.is_immutable {
            return Ok(None);
        }
        let mut source = opener.open(path)?;
        self.save_own(|destination| {
            if reflink_copy::reflink_file_to_path(&source, destination).is_ok() {
                fs::set_permissions(destination, Permissions::from_mode(0o600))?;
                return Ok(true);
            }
            if request.is_immutable && opener.hard_link(path, destination).is_ok() {
                return Ok(true);
            }
            if request.may_copy {
                io::copy(&mut source, &mut create_private(destination)?)?;
            }
            Ok(request.may_copy)
        })
    }

    fn save_bytes(&mut self, bytes: &[u8]) -> io::Result<Option<Saved>> {
        self.save_own(|destination| {
            create_private(destination)?
                .write_all_at(bytes, 0)
                .map(|()| true)
        })
    }

    /// `write` makes the file, and says whether it did.
    fn save_own(
        &mut self,
        write: impl FnOnce(&Path) -> io::Result<bool>,
    ) -> io::Result<Option<Saved>> {
        let saved = Saved::Own(self.next_number);
        let destination = self.own_file(self.next_number);
        self.next_number += 1;
        // A killed process may have left one with this number.
        self.release(saved);
        let written = write(destination.as_std_path()).inspect_err(|_| self.release(saved))?;
        Ok(written.then_some(saved))
    }

    pub(crate) fn release(&self, saved: Saved) {
        if let Saved::Own(number) = saved {
            let _ = fs::remove_file(self.own_file(number));
        }
    }

    pub(crate) fn locate(&self, saved: Saved) -> SavedBytes {
        match saved {
            Saved::Packed(offset, length) => SavedBytes::Part {
                file: self.folder.join(PACK),
                offset,
                length,
            },
            Saved::Own(number) => SavedBytes::Whole(self.own_file(number)),
        }
    }

    pub(crate) fn reader(&self, saved: Saved) -> io::Result<impl Read + use<>> {
        match saved {
            Saved::Packed(offset, length) => {
                let mut pack = File::open(self.folder.join(PACK))?;
                pack.seek(SeekFrom::Start(offset))?;
                Ok(pack.take(length))
            }
            Saved::Own(number) => Ok(File::open(self.own_file(number))?.take(u64::MAX)),
        }
    }

    /// Whether the file or link at `path` has exactly these bytes.
    pub(crate) fn is_same(
        &self,
        saved: Saved,
        opener: &mut Opener,
        path: &Path,
        kind: Kind,
    ) -> io::Result<bool> {
        match kind {
            Kind::Link => have_same_bytes(self.reader(saved)?, opener.read_link(path)?.as_slice()),
            _ => have_same_bytes(self.reader(saved)?, opener.open(path)?),
        }
    }

    fn own_file(&self, number: u64) -> Utf8PathBuf {
        self.folder.join(number.to_string())
    }
}

fn create_private(path: &Path) -> io::Result<File> {
    File::options()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(path)
}

fn have_same_bytes(one: impl Read, other: impl Read) -> io::Result<bool> {
    let mut one = BufReader::with_capacity(MAX_SMALL_BYTES as usize, one);
    let mut other = BufReader::with_capacity(MAX_SMALL_BYTES as usize, other);
    loop {
        let left = one.fill_buf()?;
        let right = other.fill_buf()?;
        let length = left.len().min(right.len());
        if length == 0 || left[..length] != right[..length] {
            return Ok(left.is_empty() && right.is_empty());
        }
        one.consume(length);
        other.consume(length);
    }
}
