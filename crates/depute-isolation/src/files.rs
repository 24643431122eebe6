//! Copies files as `cp -a` does, from a tree that may be changing.

use std::{
    ffi::OsStr,
    fs::{self, File, Permissions},
    io,
    os::unix::{
        ffi::OsStrExt,
        fs::{OpenOptionsExt, PermissionsExt, symlink},
    },
    path::{Path, PathBuf},
    sync::atomic::{AtomicUsize, Ordering},
};

use camino::Utf8Path;
use depute_snapshot::{Kind, Opener, Stat};
use depute_types::Cancel;

use crate::{Error, error::at};

/// Each thread takes so many files at a time, which mostly keeps the threads out of each other's folders.
const BATCH: usize = 128;
const MAX_THREADS: usize = 4;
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
    pub(crate) const ANY: Self = Self { entries: usize::MAX, bytes: u64::MAX };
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
        for entry in root.as_std_path().join(&folder).read_dir().into_iter().flatten().flatten() {
            let path = folder.join(entry.file_name());
            let Some(stat) = Stat::of(entry.path()).filter(|_| wanted(&path)) else { continue };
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
        let next = AtomicUsize::new(0);
        let work = || {
            let mut opener = Opener::new(self.from);
            let mut unreadable = Vec::new();
            while let Some(batch) = items.chunks(BATCH).nth(next.fetch_add(1, Ordering::Relaxed)) {
                if self.cancel.is_cancelled() {
                    return Err(Error::Cancelled);
                }
                unreadable.extend(self.copy_batch(&mut opener, batch)?);
            }
            Ok(unreadable)
        };
        let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
        std::thread::scope(|scope| {
            let wanted = 1..threads.min(items.len().div_ceil(BATCH));
            // A thread that can't be started leaves its share to the others.
            let helpers =
                Vec::from_iter(wanted.flat_map(|_| std::thread::Builder::new().spawn_scoped(scope, work)));
            let mut unreadable = work()?;
            for helper in helpers {
                unreadable.extend(helper.join().unwrap_or(Err(Error::Cancelled))?);
            }
            Ok(unreadable)
        })
    }

    fn copy_batch(&self, opener: &mut Opener, batch: &[Item]) -> Result<Vec<PathBuf>, Error> {
        let mut unreadable = Vec::new();
        for (path, stat) in batch {
            let place = self.to.as_std_path().join(path);
            let copied = match stat.kind {
                Kind::Folder => Ok(()),
                Kind::Link => {
                    opener.read_link(path).and_then(|target| symlink(OsStr::from_bytes(&target), &place))
                }
                Kind::File => opener.open(path).and_then(|source| copy_file(source, &place)),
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
        for (path, stat) in items.iter().rev().filter(|(_, stat)| stat.kind == Kind::Folder) {
            let place = self.to.as_std_path().join(path);
            // Earlier work may have removed it, or put a link in its place.
            if place.symlink_metadata().is_ok_and(|metadata| metadata.is_dir()) {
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

fn copy_file(mut source: File, place: &Path) -> io::Result<()> {
    let metadata = source.metadata()?;
    if metadata.len() >= MIN_BYTES_FOR_CLONE && reflink_copy::reflink_file_to_path(&source, place).is_ok() {
        return copy_metadata(&metadata, &File::open(place)?);
    }
    let mut copy = File::options().write(true).create_new(true).mode(0o600).open(place)?;
    io::copy(&mut source, &mut copy)?;
    copy_metadata(&metadata, &copy)
}

/// Build tools and git go by the time of modification.
fn copy_metadata(metadata: &fs::Metadata, copy: &File) -> io::Result<()> {
    copy.set_modified(metadata.modified()?)?;
    copy.set_permissions(metadata.permissions())
}
