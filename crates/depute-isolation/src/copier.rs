//! Copies files as `cp -a` does, from a tree that may be changing.

use std::{
    ffi::OsStr,
    fs::{self, File, Metadata, Permissions},
    io::{self, ErrorKind, Write},
    os::unix::{
        ffi::OsStrExt,
        fs::{OpenOptionsExt, PermissionsExt, symlink},
    },
    path::{Path, PathBuf},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use camino::Utf8Path;
use depute_snapshot::{FileKind, Opener, Stat, in_batches};
use depute_types::Cancel;

use crate::Error;

/// For a smaller file, a failed attempt to clone it costs as much as the copy.
const MIN_BYTES_FOR_CLONE: u64 = 64 << 10;

/// A file, link or folder to copy.
pub(crate) struct Item {
    /// Relative to the root of its tree.
    pub(crate) path: PathBuf,
    pub(crate) stat: Stat,
}

impl Item {
    pub(crate) fn is_folder(&self) -> bool {
        self.stat.kind == FileKind::Folder
    }
}

/// How much a folder may hold.
#[derive(Clone, Copy)]
pub(crate) struct SizeLimit {
    pub(crate) entries: usize,
    pub(crate) bytes: u64,
}

impl SizeLimit {
    pub(crate) const NONE: Self = Self {
        entries: usize::MAX,
        bytes: u64::MAX,
    };
}

/// Lists everything beneath `folder`, in the tree at `root`, that `is_wanted` accepts. A folder
/// comes before its entries. Returns `None` if they exceed `limit`.
pub(crate) fn list(
    root: &Utf8Path,
    folder: &Path,
    limit: SizeLimit,
    is_wanted: impl Fn(&Path) -> bool,
) -> Option<Vec<Item>> {
    let mut items = Vec::new();
    let mut bytes = 0;
    let mut pending = vec![folder.to_owned()];
    while let Some(folder) = pending.pop() {
        let Ok(entries) = root.as_std_path().join(&folder).read_dir() else {
            continue;
        };
        for entry in entries.flatten() {
            let path = folder.join(entry.file_name());
            if !is_wanted(&path) {
                continue;
            }
            let Some(stat) = Stat::of(entry.path()) else {
                continue;
            };
            bytes += stat.size;
            if items.len() >= limit.entries || bytes > limit.bytes {
                return None;
            }
            if stat.kind == FileKind::Folder {
                pending.push(path.clone());
            }
            items.push(Item { path, stat });
        }
    }
    Some(items)
}

/// Copies items from one tree to another.
pub(crate) struct Copier<'a> {
    pub(crate) from: &'a Utf8Path,
    pub(crate) to: &'a Utf8Path,
    pub(crate) cancel: &'a Cancel,
}

impl Copier<'_> {
    /// Copies `items`, in which a folder must come before its entries. Returns the paths of the files
    /// that we have no permission to read.
    ///
    /// The new folders stay writable until [`Self::apply_folder_modes`].
    pub(crate) fn copy(&self, items: &[Item]) -> Result<Vec<PathBuf>, Error> {
        for folder in items.iter().filter(|item| item.is_folder()) {
            if let Err(error) = fs::create_dir(self.destination(&folder.path))
                && error.kind() != ErrorKind::AlreadyExists
            {
                return Err(self.error_at(&folder.path, error));
            }
        }
        let mut unreadable = Vec::new();
        for result in in_batches(items, |batch| self.copy_batch(batch)) {
            unreadable.extend(result?);
        }
        Ok(unreadable)
    }

    fn copy_batch(&self, batch: &[Item]) -> Result<Vec<PathBuf>, Error> {
        if self.cancel.is_cancelled() {
            return Err(Error::Cancelled);
        }
        let mut opener = Opener::new(self.from);
        let mut unreadable = Vec::new();
        for item in batch {
            let Err(error) = self.copy_item(item, &mut opener) else {
                continue;
            };
            match error.kind() {
                ErrorKind::PermissionDenied => unreadable.push(item.path.clone()),
                // It was removed after it was listed.
                ErrorKind::NotFound => {}
                _ => return Err(self.error_at(&item.path, error)),
            }
        }
        Ok(unreadable)
    }

    fn copy_item(&self, item: &Item, opener: &mut Opener) -> io::Result<()> {
        let Item { path, stat } = item;
        let destination = self.destination(path);
        match stat.kind {
            FileKind::Folder => Ok(()),
            FileKind::Link => symlink(OsStr::from_bytes(&opener.read_link(path)?), destination),
            FileKind::File => {
                let mut bytes = Vec::new();
                let is_small = stat.size < MIN_BYTES_FOR_CLONE;
                if is_small
                    && opener
                        .read_small(path, stat.size as usize, &mut bytes)
                        .is_ok()
                {
                    write_file(&bytes, stat, &destination)
                } else {
                    copy_file(opener.open(path)?, &destination)
                }
            }
        }
    }

    /// Asks the file system to clone a file, which takes no time or room. Its folder must exist.
    pub(crate) fn clone_file(&self, path: &Path) -> io::Result<()> {
        let source = Opener::new(self.from).open(path)?;
        let destination = self.destination(path);
        reflink_copy::reflink_file_to_path(&source, &destination)?;
        copy_metadata(&source.metadata()?, &File::open(&destination)?)
    }

    /// Gives each copied folder its mode, the deepest first.
    pub(crate) fn apply_folder_modes(&self, items: &[Item]) -> Result<(), Error> {
        for folder in items.iter().rev().filter(|item| item.is_folder()) {
            let destination = self.destination(&folder.path);
            // Merging earlier work may have removed the folder, or put a link in its place.
            if destination
                .symlink_metadata()
                .is_ok_and(|metadata| metadata.is_dir())
            {
                fs::set_permissions(destination, Permissions::from_mode(folder.stat.mode))
                    .map_err(|error| self.error_at(&folder.path, error))?;
            }
        }
        Ok(())
    }

    fn destination(&self, path: &Path) -> PathBuf {
        self.to.as_std_path().join(path)
    }

    fn error_at(&self, path: &Path, error: io::Error) -> Error {
        Error::Io(self.to.join(&*path.to_string_lossy()), error)
    }
}

fn write_file(bytes: &[u8], stat: &Stat, destination: &Path) -> io::Result<()> {
    let mut file = create_private(destination)?;
    file.write_all(bytes)?;
    file.set_modified(system_time(stat.modified))?;
    file.set_permissions(Permissions::from_mode(stat.mode))
}

fn copy_file(mut source: File, destination: &Path) -> io::Result<()> {
    let metadata = source.metadata()?;
    if metadata.len() >= MIN_BYTES_FOR_CLONE
        && reflink_copy::reflink_file_to_path(&source, destination).is_ok()
    {
        return copy_metadata(&metadata, &File::open(destination)?);
    }
    let mut copy = create_private(destination)?;
    io::copy(&mut source, &mut copy)?;
    copy_metadata(&metadata, &copy)
}

/// Copies the mode, and the modification time that build tools and git rely on.
fn copy_metadata(metadata: &Metadata, copy: &File) -> io::Result<()> {
    copy.set_modified(metadata.modified()?)?;
    copy.set_permissions(metadata.permissions())
}

fn create_private(path: &Path) -> io::Result<File> {
    File::options()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(path)
}

fn system_time(nanoseconds_since_1970: i64) -> SystemTime {
    let distance = Duration::from_nanos(nanoseconds_since_1970.unsigned_abs());
    if nanoseconds_since_1970 < 0 {
        UNIX_EPOCH - distance
    } else {
        UNIX_EPOCH + distance
    }
}
