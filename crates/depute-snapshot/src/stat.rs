//! The metadata of files, links and folders.

use std::{
    fs::Metadata,
    os::unix::fs::MetadataExt,
    path::Path,
    time::{SystemTime, UNIX_EPOCH},
};

use depute_types::Content;
use serde::{Deserialize, Serialize};

/// One second, in nanoseconds.
const SECOND: i64 = 1_000_000_000;
/// File times come from a clock that lags by up to this many nanoseconds.
pub(crate) const CLOCK_TICK: i64 = 20_000_000;

/// The kinds of things that a snapshot holds. It skips pipes, sockets and devices, which have no data.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum FileKind {
    /// A regular file.
    File,
    /// A symbolic link.
    Link,
    /// A folder.
    Folder,
}

/// Identifies a file through renames and edits in place.
///
/// It includes the time of creation, because an inode's number is soon reused.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct FileId {
    inode: u64,
    born: Option<i64>,
}

impl FileId {
    /// Whether the id is never reused, which needs a file system that stores times of creation.
    pub fn is_unique(self) -> bool {
        self.born.is_some()
    }
}

/// The metadata of a file, link or folder. Times are in nanoseconds since 1970.
///
/// A folder's size, link count and times of change are zero, since they only repeat what its
/// entries say.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stat {
    /// What it is.
    pub kind: FileKind,
    /// Its permission bits, or [`Content::LINK`].
    pub mode: u32,
    /// Its size in bytes.
    pub size: u64,
    /// When its content was last written.
    pub modified: i64,
    /// When its content or metadata last changed.
    pub(crate) changed: i64,
    /// When it was created, if the file system says.
    pub(crate) born: Option<i64>,
    pub(crate) inode: u64,
    /// How many hard links it has.
    pub(crate) links: u64,
}

impl Stat {
    /// Reads the metadata of what is at `path`, without following a link.
    pub fn of(path: impl AsRef<Path>) -> Option<Self> {
        Self::from_metadata(&path.as_ref().symlink_metadata().ok()?)
    }

    pub(crate) fn from_metadata(metadata: &Metadata) -> Option<Self> {
        let time = |seconds: i64, nanoseconds: i64| {
            seconds.saturating_mul(SECOND).saturating_add(nanoseconds)
        };
        let file = Self {
            kind: FileKind::File,
            mode: metadata.mode() & 0o7777,
            size: metadata.len(),
            modified: time(metadata.mtime(), metadata.mtime_nsec()),
            changed: time(metadata.ctime(), metadata.ctime_nsec()),
            born: metadata.created().ok().map(nanoseconds),
            inode: metadata.ino(),
            links: metadata.nlink(),
        };
        if metadata.is_dir() {
            Some(Self {
                kind: FileKind::Folder,
                size: 0,
                modified: 0,
                changed: 0,
                links: 0,
                ..file
            })
        } else if metadata.is_symlink() {
            Some(Self {
                kind: FileKind::Link,
                mode: Content::LINK,
                ..file
            })
        } else {
            metadata.is_file().then_some(file)
        }
    }

    /// Returns the id that the file keeps when it is renamed or edited in place.
    pub fn id(&self) -> FileId {
        FileId {
            inode: self.inode,
            born: self.born,
        }
    }

    /// Whether this is the file that `earlier` describes, with no sign that its content has changed.
    pub(crate) fn looks_unchanged(&self, earlier: &Self) -> bool {
        self.id() == earlier.id() && self.size == earlier.size && self.modified == earlier.modified
    }

    /// Whether the file changed so shortly before `moment` that another change could leave its times
    /// as they are.
    pub(crate) fn is_racy_at(&self, moment: i64) -> bool {
        let has_coarse_times = self.changed % SECOND == 0;
        let margin = if has_coarse_times {
            2 * SECOND
        } else {
            CLOCK_TICK
        };
        self.changed >= moment - margin
    }
}

/// Converts a time to nanoseconds since 1970.
pub(crate) fn nanoseconds(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH)
        .unwrap_or_default()
        .as_nanos() as i64
}

/// The current time, in nanoseconds since 1970.
pub(crate) fn now() -> i64 {
    nanoseconds(SystemTime::now())
}
