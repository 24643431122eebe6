//! What a snapshot knows of one path, and how that can differ from the disk.

use std::path::{Path, PathBuf};

use camino::Utf8Path;
use serde::{Deserialize, Serialize};

use crate::{
    scanner::{Role, Unlisted},
    stat::{Kind, Stat},
    store::Saved,
};

/// One file, link or folder at one moment.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    /// Its metadata.
    pub stat: Stat,
    /// What it is to git.
    pub role: Role,
    /// For a folder whose entries were not listed, why.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unlisted: Option<Unlisted>,
    pub(crate) saved: Option<Saved>,
    /// Whether it could change again without its metadata showing that.
    pub(crate) is_racy: bool,
}

impl Entry {
    /// Whether it is a file or a link.
    pub fn has_content(&self) -> bool {
        self.stat.kind != Kind::Folder
    }
}

/// A path at which the disk differs from a snapshot, if only in its metadata.
#[derive(Debug, Clone)]
pub struct Difference {
    /// The path in the tree.
    pub path: PathBuf,
    /// What the snapshot has.
    pub old: Option<Entry>,
    /// What the disk has.
    pub new: Option<Entry>,
    /// Whether both are files, or both links, with the same bytes.
    pub(crate) is_same_content: bool,
}

impl Difference {
    /// The old file or link, if there was one.
    pub fn old_file(&self) -> Option<&Entry> {
        self.old.as_ref().filter(|entry| entry.has_content())
    }

    /// The new file or link, if there is one.
    pub fn new_file(&self) -> Option<&Entry> {
        self.new.as_ref().filter(|entry| entry.has_content())
    }

    /// Whether a file or link was made or removed, or got other bytes or another mode.
    pub fn changes_a_file(&self) -> bool {
        match (self.old_file(), self.new_file()) {
            (None, None) => false,
            (Some(old), Some(new)) => !self.is_same_content || old.stat.mode != new.stat.mode,
            _ => true,
        }
    }

    /// What the path is to git now, or last was.
    pub fn role(&self) -> Role {
        self.new
            .or(self.old)
            .map_or(Role::Ordinary, |entry| entry.role)
    }

    /// The path, unless its name isn't UTF-8.
    pub fn utf8_path(&self) -> Option<&Utf8Path> {
        Utf8Path::from_path(&self.path)
    }

    /// The path for people, with `\xNN` for each byte that isn't UTF-8.
    pub fn shown_path(&self) -> camino::Utf8PathBuf {
        key(&self.path).replace(ESCAPE, "\\x").into()
    }
}

/// No path holds this character, so it can mark the bytes that a string can't hold.
const ESCAPE: char = '\0';

/// A path as a string, without loss.
pub(crate) fn key(path: &Path) -> String {
    let mut key = String::new();
    for chunk in path.as_os_str().as_encoded_bytes().utf8_chunks() {
        key.push_str(chunk.valid());
        for byte in chunk.invalid() {
            key.push_str(&format!("{ESCAPE}{byte:02x}"));
        }
    }
    key
}

/// The reverse of [`key`].
pub(crate) fn path_of(key: &str) -> PathBuf {
    let mut pieces = key.split(ESCAPE);
    let mut bytes = Vec::from(pieces.next().unwrap_or_default());
    for (digits, rest) in pieces.filter_map(|piece| piece.split_at_checked(2)) {
        bytes.extend(u8::from_str_radix(digits, 16));
        bytes.extend(rest.bytes());
    }
    <std::ffi::OsString as std::os::unix::ffi::OsStringExt>::from_vec(bytes).into()
}
