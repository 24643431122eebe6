//! Identifies the versions of withheld files, and tells build output from the rest.

use std::{fs::Metadata, os::unix::fs::MetadataExt};

use camino::{Utf8Path, Utf8PathBuf};
use depute_snapshot::Rebuilt;

use super::lines::Fingerprint;

const BUILD_FOLDERS: [&str; 3] = ["build", "dist", "target"];

/// One version of one file.
#[derive(Debug, Clone)]
pub(super) struct Version {
    /// The file's absolute path as rules know it, which is in the project even for a file of a private copy.
    pub(super) path: Utf8PathBuf,
    /// Stays the same when the file is renamed, and changes with its content.
    pub(super) id: Fingerprint,
    pub(super) origin: Origin,
    pub(super) is_build_output: bool,
}

#[derive(Debug, Clone)]
pub(super) enum Origin {
    Disk { path: Utf8PathBuf, size: u64 },
    Git { object: String },
}

impl Version {
    pub(super) fn is_on_disk(&self) -> bool {
        matches!(self.origin, Origin::Disk { .. })
    }

    pub(super) fn in_git(path: Utf8PathBuf, object: &str, top: &Utf8Path) -> Self {
        let inside = path.strip_prefix(top).unwrap_or(&path);
        Self {
            id: Fingerprint::of(object),
            origin: Origin::Git {
                object: object.into(),
            },
            is_build_output: inside.iter().any(|name| BUILD_FOLDERS.contains(&name)),
            path,
        }
    }
}

/// The [`Version::id`] of a file on the disk.
pub(super) fn version_id(file: &Metadata) -> Fingerprint {
    let identity = [file.dev(), file.ino(), file.size()].map(u64::to_le_bytes);
    let modified = [file.mtime(), file.mtime_nsec()].map(i64::to_le_bytes);
    Fingerprint::of([identity.as_flattened(), modified.as_flattened()].concat())
}

/// Whether `path` is a folder that a build makes.
pub(super) fn is_build_output(path: &Utf8Path) -> bool {
    let has_usual_name = BUILD_FOLDERS.contains(&path.file_name().unwrap_or_default());
    (has_usual_name && path.is_dir()) || Rebuilt::is_at(path.as_std_path())
}
