//! The times that the kernel keeps for a file, and that no command can set.

use std::{
    os::unix::fs::MetadataExt,
    path::Path,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use camino::Utf8Path;

/// A file's times come from a clock that lags by up to this.
pub(super) const TICK: Duration = Duration::from_millis(10);

/// Whether what is at `path` was made from `moment` on.
pub(super) fn is_born_since(path: &Utf8Path, moment: SystemTime) -> bool {
    path.symlink_metadata()
        .and_then(|metadata| metadata.created())
        .is_ok_and(|born| born >= moment)
}

/// When the content or the metadata of what is at `path` last changed.
pub(super) fn change_time(path: &Path) -> Option<SystemTime> {
    let metadata = path.symlink_metadata().ok()?;
    let seconds = metadata.ctime().try_into().ok()?;
    let nanoseconds = metadata.ctime_nsec().try_into().ok()?;
    UNIX_EPOCH.checked_add(Duration::new(seconds, nanoseconds))
}
