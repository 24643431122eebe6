//! What a snapshot knows about one path, and how that can differ from the disk.

use std::path::PathBuf;

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use crate::{
    path_key,
    rebuilt::Rebuilt,
    stat::{FileKind, Stat},
    store::StoreLocation,
};

/// What a file or folder is to git.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum GitRole {
    /// It is tracked, or would be after `git add`.
    Ordinary,
    /// Git ignores it.
    Ignored,
    /// It is a git folder, or a part of one other than an object.
    Git,
    /// It holds objects of git or git-lfs. Such a file is never written again.
    GitObject,
}

impl GitRole {
    /// Whether the path is part of a git folder, and not of a working tree.
    pub fn is_in_git_folder(self) -> bool {
        matches!(self, Self::Git | Self::GitObject)
    }
}

/// Why a folder's entries were not listed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Unlisted {
    /// A tool can make the folder again, and git tracks nothing in it.
    Rebuilt(Rebuilt),
    /// They would exceed the limit on entries.
    TooMany,
    /// The folder can't be read.
    Unreadable,
}

/// The state of one file, link or folder at one moment.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct SnapshotEntry {
    /// Its metadata.
    pub stat: Stat,
    /// What it is to git.
    pub role: GitRole,
    /// For a folder whose entries were not listed, the reason.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unlisted: Option<Unlisted>,
    /// Where its bytes are, if they were saved.
    pub(crate) saved: Option<StoreLocation>,
    /// Whether it could change again without its metadata showing that.
    pub(crate) is_racy: bool,
}

impl SnapshotEntry {
    /// Whether the entry is a file or a link.
    pub fn has_content(&self) -> bool {
        self.stat.kind != FileKind::Folder
    }

    pub(crate) fn is_listed_folder(&self) -> bool {
        self.stat.kind == FileKind::Folder && self.unlisted.is_none()
    }

    /// Whether the entry is a file of the working tree that has further names.
    pub(crate) fn is_hard_linked(&self) -> bool {
        self.stat.kind == FileKind::File && self.stat.links > 1 && !self.role.is_in_git_folder()
    }
}

/// A path at which the disk differs from a snapshot, if only in its metadata.
#[derive(Debug, Clone)]
pub struct Difference {
    /// The path, relative to the tree's root.
    pub path: PathBuf,
    /// What the snapshot has.
    pub old: Option<SnapshotEntry>,
    /// What the disk has.
    pub new: Option<SnapshotEntry>,
    /// Whether both are files, or both links, with the same bytes.
    pub(crate) is_same_content: bool,
}

impl Difference {
    /// The old file or link, if there was one.
    pub fn old_file(&self) -> Option<&SnapshotEntry> {
        self.old.as_ref().filter(|entry| entry.has_content())
    }

    /// The new file or link, if there is one.
    pub fn new_file(&self) -> Option<&SnapshotEntry> {
        self.new.as_ref().filter(|entry| entry.has_content())
    }

    /// Whether a file or link was created or removed, or got other bytes or another mode.
    pub fn changes_a_file(&self) -> bool {
        match (self.old_file(), self.new_file()) {
            (None, None) => false,
            (Some(old), Some(new)) => !self.is_same_content || old.stat.mode != new.stat.mode,
            _ => true,
        }
    }

    /// What the path is to git now or, if it is gone, what it was.
    pub(crate) fn role(&self) -> GitRole {
        let entry = self.new.or(self.old);
        entry.map_or(GitRole::Ordinary, |entry| entry.role)
    }

    /// The path, if it is valid UTF-8.
    pub fn utf8_path(&self) -> Option<&Utf8Path> {
        Utf8Path::from_path(&self.path)
    }

    /// The path as people are shown it, with `\xNN` for each byte that isn't UTF-8.
    pub fn display_path(&self) -> Utf8PathBuf {
        path_key::display(&self.path).into()
    }
}
