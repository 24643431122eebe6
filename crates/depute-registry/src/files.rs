//! Reads one file within the limits, and tells whether it has changed since.

use std::{
    fs::{File, Metadata},
    io::{self, Read},
    os::unix::fs::MetadataExt,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use camino::Utf8Path;
use depute_definition::Diagnostic;
use rustix::fs::{Mode, OFlags};

pub(crate) const MAX_FILE_BYTES: u64 = 1024 * 1024;

pub(crate) fn unreadable(error: impl Into<io::Error>) -> Diagnostic {
    Diagnostic::error(format!("this can't be read: {}", error.into()))
        .with_help("check its permissions")
}

pub(crate) fn too_large() -> Diagnostic {
    Diagnostic::error("this file is larger than 1 MiB")
        .with_help("shorten it, or move it elsewhere")
}

pub(crate) fn read(path: &Utf8Path) -> Result<Vec<u8>, Diagnostic> {
    // Without blocking, in case it is a pipe.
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
        Err(too_large())
    } else {
        Ok(bytes)
    }
}

/// Equal stamps mean an unchanged file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Stamp {
    file: (u64, u64),
    size: u64,
    changed: Duration,
}

impl Stamp {
    /// `None` for a file so fresh that another change could fall in the same tick of the clock.
    pub(crate) fn of(metadata: &Metadata) -> Option<Self> {
        let changed = Duration::new(
            metadata.ctime().try_into().ok()?,
            metadata.ctime_nsec().try_into().ok()?,
        );
        let tick = Duration::from_millis(if changed.subsec_nanos() == 0 {
            2000
        } else {
            20
        });
        let settled = changed + tick < SystemTime::now().duration_since(UNIX_EPOCH).ok()?;
        settled.then(|| Self {
            file: (metadata.dev(), metadata.ino()),
            size: metadata.len(),
            changed,
        })
    }
}
