//! What the file system says of a file, without reading it.

use std::{fs::File, os::fd::AsFd};

use camino::Utf8Path;
use depute_types::Content;
use rustix::fs::{AtFlags, CWD, FileType, statat};
use serde::{Deserialize, Serialize};

/// Git's index lacks the exact mode, and its object may lack the exact bytes if the repository converted them.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub(crate) struct Facts {
    pub(crate) mode: u32,
    pub(crate) size: u64,
    pub(crate) inode: u64,
    /// In nanoseconds.
    pub(crate) changed: i64,
}

type Stored = (u32, u64, u64, i64);

impl From<Stored> for Facts {
    fn from((mode, size, inode, changed): Stored) -> Self {
        Self { mode, size, inode, changed }
    }
}

impl From<Facts> for Stored {
    fn from(facts: Facts) -> Self {
        (facts.mode, facts.size, facts.inode, facts.changed)
    }
}

impl Facts {
    /// `None` unless a file or a link is there.
    pub(crate) fn of(path: &Utf8Path) -> Option<Self> {
        Self::beneath(CWD, path)
    }

    fn beneath(folder: impl AsFd, path: &Utf8Path) -> Option<Self> {
        let facts = statat(folder, path.as_str(), AtFlags::SYMLINK_NOFOLLOW).ok()?;
        // The fields' types differ between systems.
        let (mode, nanoseconds): (u32, i64) = (facts.st_mode as _, facts.st_ctime_nsec as _);
        let mode = match FileType::from_raw_mode(facts.st_mode) {
            FileType::RegularFile => mode & 0o7777,
            FileType::Symlink => Content::LINK,
            _ => return None,
        };
        let changed = facts.st_ctime.wrapping_mul(1_000_000_000).wrapping_add(nanoseconds);
        Some(Self { mode, size: facts.st_size as u64, inode: facts.st_ino, changed })
    }

    /// Those of each path beneath `root`, in order. A large tree takes two threads.
    pub(crate) fn of_all(root: &Utf8Path, paths: &[&Utf8Path]) -> Vec<Option<Self>> {
        // Each thread opens it, since threads that share a descriptor wait for each other.
        let of = |paths: &[&Utf8Path]| {
            let root = File::open(root).ok();
            Vec::from_iter(paths.iter().map(|path| Self::beneath(root.as_ref()?, path)))
        };
        if paths.len() < 1000 {
            return of(paths);
        }
        let (first, second) = paths.split_at(paths.len() / 2);
        let (first, second) = side_by_side(|| of(first), || of(second));
        [first, second].concat()
    }
}

pub(crate) fn side_by_side<A: Send, B>(first: impl Fn() -> A + Sync, second: impl FnOnce() -> B) -> (A, B) {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().spawn_scoped(scope, &first);
        let second = second();
        (thread.ok().and_then(|it| it.join().ok()).unwrap_or_else(&first), second)
    })
}
