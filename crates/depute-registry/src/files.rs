//! Reads one file within the size limit, and tells whether it has changed since.

use std::{
    fs::{File, Metadata},
    io::{self, ErrorKind, Read},
    os::unix::fs::MetadataExt,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use camino::Utf8Path;
use depute_definition::Diagnostic;
use rustix::fs::{Mode, OFlags};
use serde_json::Value;

pub(crate) const MAX_FILE_BYTES: u64 = 1024 * 1024;

pub(crate) fn unreadable(error: impl Into<io::Error>) -> Diagnostic {
    Diagnostic::error(format!("this can't be read: {}", error.into()))
        .with_help("check its permissions")
}

pub(crate) fn too_large() -> Diagnostic {
    Diagnostic::error("this file is larger than 1 MiB")
        .with_help("shorten it, or move it elsewhere")
}

/// Whether an error only says that there is no such folder.
pub(crate) fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

pub(crate) fn read(path: &Utf8Path) -> Result<Vec<u8>, Diagnostic> {
    // Opening a pipe would block without `NONBLOCK`.
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file =
        File::from(rustix::fs::open(path.as_str(), flags, Mode::empty()).map_err(unreadable)?);
    if !file.metadata().map_err(unreadable)?.is_file() {
        return Err(Diagnostic::error("this is not a regular file").with_help("move it elsewhere"));
    }
    let mut bytes = Vec::with_capacity(8 * 1024);
    file.take(MAX_FILE_BYTES + 1)
        .read_to_end(&mut bytes)
        .map_err(unreadable)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(too_large());
    }
    Ok(bytes)
}

pub(crate) fn read_text(path: &Utf8Path) -> Result<String, Diagnostic> {
    Ok(depute_frontmatter::decode(&read(path)?)?.into_owned())
}

/// Reads a JSON file. One that is missing or empty is `null`.
pub(crate) fn read_json(path: &Utf8Path) -> Result<Value, Diagnostic> {
    if !path.exists() {
        return Ok(Value::Null);
    }
    match read_text(path)?.trim() {
        "" => Ok(Value::Null),
        text => serde_json::from_str(text)
            .map_err(|error| Diagnostic::error(format!("this is not JSON: {error}"))),
    }
}

/// Identifies a file or a folder, by whichever path it is reached.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct FileId {
    device: u64,
    inode: u64,
}

impl FileId {
    pub(crate) fn of(metadata: &Metadata) -> Self {
        Self {
            device: metadata.dev(),
            inode: metadata.ino(),
        }
    }
}

/// The metadata that changes whenever a file does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Stamp {
    id: FileId,
    size: u64,
    /// The file's `ctime`, since the epoch.
    changed: Duration,
}

impl Stamp {
    /// Returns `None` for a file that changed so recently that another change could get the same time.
    pub(crate) fn of(metadata: &Metadata) -> Option<Self> {
        let seconds = metadata.ctime().try_into().ok()?;
        let nanoseconds = metadata.ctime_nsec().try_into().ok()?;
        let changed = Duration::new(seconds, nanoseconds);
        // Some file systems count only whole seconds, or pairs of them.
        let resolution = if nanoseconds == 0 {
            Duration::from_secs(2)
        } else {
            Duration::from_millis(20)
        };
        let now = SystemTime::now().duration_since(UNIX_EPOCH).ok()?;
        (changed + resolution < now).then(|| Self {
            id: FileId::of(metadata),
            size: metadata.len(),
            changed,
        })
    }
}
