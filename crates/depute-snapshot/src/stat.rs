//! What the file system says of a file, without reading it.

use std::{
    fs::Metadata,
    os::unix::fs::MetadataExt,
    path::Path,
    time::{SystemTime, UNIX_EPOCH},
};

use depute_types::Content;
use serde::{Deserialize, Serialize};

const SECOND: i64 = 1_000_000_000;
/// File times come from a clock that lags by up to this many nanoseconds.
pub(crate) const CLOCK_TICK: i64 = 20_000_000;

/// What a name stands for. Pipes, sockets and devices hold no data, and are passed over.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    /// A regular file.
    File,
    /// A symbolic link.
    Link,
    /// A folder.
    Folder,
}

/// The metadata of a file, link or folder. Times are in nanoseconds since 1970.
///
/// A folder's size, links and times other than its birth are zero, since they only repeat what its entries say.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stat {
    /// What it is.
    pub kind: Kind,
    /// Its permission bits, or [`Content::LINK`].
    pub mode: u32,
    /// Its size in bytes.
    pub size: u64,
    /// When its content was last written.
    pub modified: i64,
    pub(crate) changed: i64,
    pub(crate) born: Option<i64>,
    pub(crate) inode: u64,
    pub(crate) links: u64,
}

pub(crate) fn nanoseconds(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH)
        .unwrap_or_default()
        .as_nanos() as i64
}

pub(crate) fn now() -> i64 {
    nanoseconds(SystemTime::now())
}

impl Stat {
    /// That of what is at `path`. A link is not followed.
    pub fn of(path: impl AsRef<Path>) -> Option<Self> {
        Self::from_metadata(&path.as_ref().symlink_metadata().ok()?)
    }

    pub(crate) fn from_metadata(metadata: &Metadata) -> Option<Self> {
        let time = |seconds: i64, nanoseconds: i64| {
            seconds.saturating_mul(SECOND).saturating_add(nanoseconds)
        };
        let file = Self {
            kind: Kind::File,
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
                kind: Kind::Folder,
                size: 0,
                modified: 0,
                changed: 0,
                links: 0,
                ..file
            })
        } else if metadata.is_symlink() {
            Some(Self {
                kind: Kind::Link,
                mode: Content::LINK,
                ..file
            })
        } else {
            metadata.is_file().then_some(file)
        }
    }

    /// What stays the same when a file is renamed or edited in place. An inode's number alone is soon used again.
    pub fn identity(&self) -> (u64, Option<i64>) {
        (self.inode, self.born)
    }

    /// Whether nothing says that the content differs from that which `earlier` describes.
    pub fn looks_unchanged(&self, earlier: &Self) -> bool {
        self.identity() == earlier.identity()
            && self.size == earlier.size
            && self.modified == earlier.modified
    }

    /// Whether the file changed so shortly before `moment` that another change could leave its times as they are.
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
