//! Holds the bytes of a snapshot's files.
//!
//! The small files of the first scan lie one after another in one pack, since creating a file for
//! each would take several times as long. Every other version has a numbered file of its own, which
//! is removed with the version. So the store never holds more than the pack and the current tree.

use std::{
    fs::{self, File, Permissions},
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write},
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
    stat::{FileKind, Stat},
};

/// The size of the largest file that a snapshot saves.
pub const MAX_FILE_BYTES: u64 = 256 << 20;
/// How much one update of a snapshot copies at most. Further files are saved only if the file
/// system can clone them.
pub const MAX_TOTAL_BYTES: u64 = 1 << 30;
/// A file up to this size is read in one piece, and never cloned or hard-linked.
pub(crate) const MAX_SMALL_BYTES: u64 = 64 << 10;

const PACK_NAME: &str = "pack";
const OWNER_ONLY: u32 = 0o600;

/// Given the sizes of some files, returns for each whether it fits within [`MAX_FILE_BYTES`] and
/// [`MAX_TOTAL_BYTES`]. The smallest files get the room first.
pub fn within_limits(sizes: impl Iterator<Item = u64>) -> Vec<bool> {
    let mut by_size: Vec<_> = sizes.enumerate().collect();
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

/// Where the store has one version of a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum StoreLocation {
    /// At this offset in the pack, with this length.
    Packed(u64, u64),
    /// In a file of its own, which is named by this number.
    Own(u64),
}

/// A file for [`Store::pack`].
pub(crate) struct SmallFile<'a> {
    /// The number by which the caller knows the file.
    pub(crate) index: usize,
    pub(crate) path: &'a Path,
    pub(crate) size: u64,
}

/// A file or link for [`Store::save`].
pub(crate) struct SaveRequest<'a> {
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
    /// Opens or creates the store in `folder`. It will not overwrite the versions that are `in_use`.
    pub(crate) fn open(
        folder: &Utf8Path,
        in_use: impl Iterator<Item = StoreLocation>,
    ) -> io::Result<Self> {
        let pack = File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .mode(OWNER_ONLY)
            .open(folder.join(PACK_NAME))?;
        let numbers = in_use.filter_map(|location| match location {
            StoreLocation::Own(number) => Some(number),
            StoreLocation::Packed(..) => None,
        });
        Ok(Self {
            folder: folder.into(),
            pack,
            next_number: numbers.max().map_or(0, |last| last + 1),
        })
    }

    /// Fills the pack, which must be empty, with small files of the tree at `root`.
    ///
    /// Returns the index and the location of each file that it saved. It skips any that it can't.
    pub(crate) fn pack(
        &self,
        root: &Utf8Path,
        files: &[SmallFile<'_>],
    ) -> Vec<(usize, StoreLocation)> {
        let pack_length = AtomicU64::new(0);
        let batches = in_batches(files, |batch| {
            self.pack_batch(root, batch, &pack_length)
                .unwrap_or_default()
        });
        batches.concat()
    }

    fn pack_batch(
        &self,
        root: &Utf8Path,
        batch: &[SmallFile<'_>],
        pack_length: &AtomicU64,
    ) -> io::Result<Vec<(usize, StoreLocation)>> {
        let mut opener = Opener::new(root);
        let mut bytes = Vec::new();
        let mut read_files = Vec::new();
        for file in batch {
            if opener
                .read_small(file.path, file.size as usize, &mut bytes)
                .is_ok()
            {
                read_files.push(file);
            }
        }
        let mut offset = pack_length.fetch_add(bytes.len() as u64, Ordering::Relaxed);
        self.pack.write_all_at(&bytes, offset)?;

        let mut locations = Vec::with_capacity(read_files.len());
        for file in read_files {
            locations.push((file.index, StoreLocation::Packed(offset, file.size)));
            offset += file.size;
        }
        Ok(locations)
    }

    /// Saves a file or link in a file of its own. Returns `None` if it is beyond the limits.
    pub(crate) fn save(
        &mut self,
        opener: &mut Opener,
        request: &SaveRequest<'_>,
    ) -> io::Result<Option<StoreLocation>> {
        let SaveRequest { path, stat, .. } = request;
        if stat.kind == FileKind::Link {
            return self.save_bytes(&opener.read_link(path)?);
        }
        if stat.size > MAX_SMALL_BYTES {
            return self.save_large_file(opener, request);
        }
        if !request.may_copy {
            return Ok(None);
        }
        let mut bytes = Vec::with_capacity(stat.size as usize + 1);
        opener
            .open(path)?
            .take(MAX_FILE_BYTES)
            .read_to_end(&mut bytes)?;
        self.save_bytes(&bytes)
    }

    /// Saves a file in the cheapest way that works: as a clone, a hard link or a copy.
    fn save_large_file(
        &mut self,
        opener: &mut Opener,
        request: &SaveRequest<'_>,
    ) -> io::Result<Option<StoreLocation>> {
        if request.stat.size > MAX_FILE_BYTES && !request.is_immutable {
            return Ok(None);
        }
        let mut source = opener.open(request.path)?;
        self.add_file(|destination| {
            if reflink_copy::reflink_file_to_path(&source, destination).is_ok() {
                fs::set_permissions(destination, Permissions::from_mode(OWNER_ONLY))?;
                return Ok(true);
            }
            if request.is_immutable && opener.hard_link(request.path, destination).is_ok() {
                return Ok(true);
            }
            if request.may_copy {
                io::copy(&mut source, &mut create_private(destination)?)?;
            }
            Ok(request.may_copy)
        })
    }

    fn save_bytes(&mut self, bytes: &[u8]) -> io::Result<Option<StoreLocation>> {
        self.add_file(|destination| {
            create_private(destination)?.write_all(bytes)?;
            Ok(true)
        })
    }

    /// Calls `create` with the path of the next numbered file. It returns whether it created that.
    fn add_file(
        &mut self,
        create: impl FnOnce(&Path) -> io::Result<bool>,
    ) -> io::Result<Option<StoreLocation>> {
        let location = StoreLocation::Own(self.next_number);
        let destination = self.numbered_file(self.next_number);
        self.next_number += 1;
        // A killed process may have left a file with this number.
        self.remove(location);
        let was_created =
            create(destination.as_std_path()).inspect_err(|_| self.remove(location))?;
        Ok(was_created.then_some(location))
    }

    /// Frees the room that a version takes, unless it is in the pack.
    pub(crate) fn remove(&self, location: StoreLocation) {
        if let StoreLocation::Own(number) = location {
            let _ = fs::remove_file(self.numbered_file(number));
        }
    }

    /// Describes a location so that its bytes can be read without the store.
    pub(crate) fn locate(&self, location: StoreLocation) -> SavedBytes {
        match location {
            StoreLocation::Packed(offset, length) => SavedBytes::Part {
                file: self.folder.join(PACK_NAME),
                offset,
                length,
            },
            StoreLocation::Own(number) => SavedBytes::Whole(self.numbered_file(number)),
        }
    }

    pub(crate) fn reader(&self, location: StoreLocation) -> io::Result<impl Read + use<>> {
        match location {
            StoreLocation::Packed(offset, length) => {
                let mut pack = File::open(self.folder.join(PACK_NAME))?;
                pack.seek(SeekFrom::Start(offset))?;
                Ok(pack.take(length))
            }
            StoreLocation::Own(number) => {
                Ok(File::open(self.numbered_file(number))?.take(u64::MAX))
            }
        }
    }

    /// Whether the file or link at `path` has exactly the bytes that are stored at `location`.
    pub(crate) fn matches(
        &self,
        location: StoreLocation,
        opener: &mut Opener,
        path: &Path,
        kind: FileKind,
    ) -> io::Result<bool> {
        let stored = self.reader(location)?;
        if kind == FileKind::Link {
            have_same_bytes(stored, opener.read_link(path)?.as_slice())
        } else {
            have_same_bytes(stored, opener.open(path)?)
        }
    }

    fn numbered_file(&self, number: u64) -> Utf8PathBuf {
        self.folder.join(number.to_string())
    }
}

fn create_private(path: &Path) -> io::Result<File> {
    File::options()
        .write(true)
        .create_new(true)
        .mode(OWNER_ONLY)
        .open(path)
}

fn have_same_bytes(left: impl Read, right: impl Read) -> io::Result<bool> {
    let mut left = BufReader::with_capacity(MAX_SMALL_BYTES as usize, left);
    let mut right = BufReader::with_capacity(MAX_SMALL_BYTES as usize, right);
    loop {
        let left_bytes = left.fill_buf()?;
        let right_bytes = right.fill_buf()?;
        let length = left_bytes.len().min(right_bytes.len());
        if length == 0 {
            return Ok(left_bytes.is_empty() && right_bytes.is_empty());
        }
        if left_bytes[..length] != right_bytes[..length] {
            return Ok(false);
        }
        left.consume(length);
        right.consume(length);
    }
}
