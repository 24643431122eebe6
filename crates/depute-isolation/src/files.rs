//! Copies files as `cp -a` does, from a tree that may be changing.

use std::{
    ffi::OsStr,
    fs::{self, File, Permissions},
    io::{self, Write},
    os::unix::{
        ffi::OsStrExt,
        fs::{OpenOptionsExt, PermissionsExt, symlink},
    },
    path::{Path, PathBuf},
    time::{Duration, UNIX_EPOCH},
};

use camino::Utf8Path;
use depute_snapshot::{Kind, Opener, Stat, in_batches};
use depute_types::Cancel;

use crate::{Error, error::at};

/// For a smaller file, a failed try at a clone costs as much as the copy.
const MIN_BYTES_FOR_CLONE: u64 = 64 << 10;

/// A path in a tree, and what is there.
pub(crate) type Item = (PathBuf, Stat);

/// How much a folder may hold.
#[derive(Clone, Copy)]
pub(crate) struct Size {
    pub(crate) entries: usize,
    pub(crate) bytes: u64,
}

impl Size {
    pub(crate) const ANY: Self = Self {
        entries: usize::MAX,
        bytes: u64::MAX,
    };
}

/// All that is beneath a folder of the tree at `root` and is `wanted`, unless that passes the `limit`. A folder comes
/// before its entries.
pub(crate) fn list(
    root: &Utf8Path,
    folder: &Path,
    limit: Size,
    wanted: impl Fn(&Path) -> bool,
) -> Option<Vec<Item>> {
    let mut items = Vec::new();
    let mut bytes = 0;
    let mut pending = vec![folder.to_owned()];
    while let Some(folder) = pending.pop() {
        for entry in root
            .as_std_path()
            .join(&folder)
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
        {
            let path = folder.join(entry.file_name());
            let Some(stat) = Stat::of(entry.path()).filter(|_| wanted(&path)) else {
                continue;
            };
            bytes += stat.size;
            if items.len() >= limit.entries || bytes > limit.bytes {
                return None;
            }
            if stat.kind == Kind::Folder {
                pending.push(path.clone());
            }
            items.push((path, stat));
        }
    }
    Some(items)
}

/// Copies from one tree to another. Its folders stay open to their owner until they are [closed](Self::close_folders).
pub(crate) struct Copier<'a> {
    pub(crate) from: &'a Utf8Path,
    pub(crate) to: &'a Utf8Path,
    pub(crate) cancel: &'a Cancel,
}

impl Copier<'_> {
    /// A folder must come before its entries. Gives the files that may not be read.
    pub(crate) fn copy(&self, items: &[Item]) -> Result<Vec<PathBuf>, Error> {
        for (path, _) in items.iter().filter(|(_, stat)| stat.kind == Kind::Folder) {
            match fs::create_dir(self.to.as_std_path().join(path)) {
                Err(error) if error.kind() != io::ErrorKind::AlreadyExists => {
                    return Err(self.fault(path, error));
                }
                _ => {}
            }
        }
        let batches = in_batches(items, |batch| self.copy_batch(batch));
        Ok(batches.into_iter().collect::<Result<Vec<_>, _>>()?.concat())
    }

    fn copy_batch(&self, batch: &[Item]) -> Result<Vec<PathBuf>, Error> {
        if self.cancel.is_cancelled() {
            return Err(Error::Cancelled);
        }
        let mut opener = Opener::new(self.from);
        let mut unreadable = Vec::new();
        let mut bytes = Vec::new();
        for (path, stat) in batch {
            let place = self.to.as_std_path().join(path);
            let copied = match stat.kind {
                Kind::Folder => Ok(()),
                Kind::Link => opener
                    .read_link(path)
                    .and_then(|target| symlink(OsStr::from_bytes(&target), &place)),
                Kind::File
                    if stat.size < MIN_BYTES_FOR_CLONE
                        && opener
                            .read_small(path, stat.size as usize, &mut bytes)
                            .is_ok() =>
                {
                    write_file(&std::mem::take(&mut bytes), stat, &place)
                }
                Kind::File => opener
                    .open(path)
                    .and_then(|source| copy_file(source, &place)),
            };
            match copied {
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                    unreadable.push(path.clone())
                }
                // It has gone since it was listed.
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                copied => copied.map_err(|error| self.fault(path, error))?,
            }
        }
        Ok(unreadable)
    }

    /// Says whether the file system made a clone of this file, which takes no time or room. Its folder must be there.
    pub(crate) fn clone_file(&self, path: &Path) -> bool {
        let place = self.to.as_std_path().join(path);
        let clone = |source: File| {
            reflink_copy::reflink_file_to_path(&source, &place)?;
            copy_metadata(&source.metadata()?, &File::open(&place)?)
        };
        Opener::new(self.from).open(path).and_then(clone).is_ok()
    }

    /// Gives each folder its mode, the deepest first.
    pub(crate) fn close_folders(&self, items: &[Item]) -> Result<(), Error> {
        for (path, stat) in items
            .iter()
            .rev()
            .filter(|(_, stat)| stat.kind == Kind::Folder)
        {
            let place = self.to.as_std_path().join(path);
            // Earlier work may have removed it, or put a link in its place.
            if place
                .symlink_metadata()
                .is_ok_and(|metadata| metadata.is_dir())
            {
                fs::set_permissions(place, Permissions::from_mode(stat.mode))
                    .map_err(|error| self.fault(path, error))?;
            }
        }
        Ok(())
    }

    fn fault(&self, path: &Path, error: io::Error) -> Error {
        at(&self.to.join(&*path.to_string_lossy()))(error)
    }
}

fn write_file(bytes: &[u8], stat: &Stat, place: &Path) -> io::Result<()> {
    let mut file = File::options()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(place)?;
    file.write_all(bytes)?;
    let age = Duration::from_nanos(stat.modified.unsigned_abs());
    file.set_modified(if stat.modified < 0 {
        UNIX_EPOCH - age
    } else {
        UNIX_EPOCH + age
    })?;
    file.set_permissions(Permissions::from_mode(stat.mode))
}

fn copy_file(mut source: File, place: &Path) -> io::Result<()> {
    let metadata = source.metadata()?;
    if metadata.len() >= MIN_BYTES_FOR_CLONE
        && reflink_copy::reflink_file_to_path(&source, place).is_ok()
    {
        return copy_metadata(&metadata, &File::open(place)?);
    }
    let mut copy = File::options()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(place)?;
    io::copy(&mut source, &mut copy)?;
    copy_metadata(&metadata, &copy)
}

/// Build tools and git go by the time of modification.
fn copy_metadata(metadata: &fs::Metadata, copy: &File) -> io::Result<()> {
    copy.set_modified(metadata.modified()?)?;
    copy.set_permissions(metadata.permissions())
}
