//! What the file system says of a file, without reading it.

use std::os::unix::fs::MetadataExt;

use camino::Utf8Path;
use depute_types::Content;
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
        let facts = path.symlink_metadata().ok().filter(|it| it.is_file() || it.is_symlink())?;
        Some(Self {
            mode: if facts.is_symlink() { Content::LINK } else { facts.mode() & 0o7777 },
            size: facts.len(),
            inode: facts.ino(),
            changed: facts.ctime().wrapping_mul(1_000_000_000).wrapping_add(facts.ctime_nsec()),
        })
    }

    /// Those of each path beneath `root`, in order. A large tree takes two threads.
    pub(crate) fn of_all(root: &Utf8Path, paths: &[&Utf8Path]) -> Vec<Option<Self>> {
        let of = |paths: &[&Utf8Path]| Vec::from_iter(paths.iter().map(|path| Self::of(&root.join(path))));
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
