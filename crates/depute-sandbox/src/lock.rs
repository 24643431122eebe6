//! The lock that lets one process at a time check and change a file.

use std::{
    fs::{File, TryLockError},
    time::{Duration, Instant},
};

use crate::{Error, Location};

/// While this lives, others who [lock](Location::lock) a file in the same folder wait.
#[derive(Debug)]
#[must_use]
pub struct FolderLock(#[expect(dead_code, reason = "closing it unlocks")] File);

impl FolderLock {
    /// How long [`Location::lock`] waits before it gives up.
    pub const PATIENCE: Duration = Duration::from_secs(30);
}

impl Location {
    /// Locks this file against other processes, or returns `None` if one of them holds the lock.
    ///
    /// The lock is on the nearest folder that exists, since a change replaces the file itself. On
    /// a file system without locks, this always succeeds.
    pub fn try_lock(&self) -> Result<Option<FolderLock>, Error> {
        let (folder, depth) = self.open_nearest_folder()?;
        if matches!(folder.try_lock(), Err(TryLockError::WouldBlock)) {
            return Ok(None);
        }
        // The previous holder may have made a nearer folder, which is then the one to lock.
        let (_, depth_now) = self.open_nearest_folder()?;
        Ok((depth_now == depth).then_some(FolderLock(folder)))
    }

    /// Waits until it [can lock](Self::try_lock) this file, for at most [`FolderLock::PATIENCE`].
    pub fn lock(&self) -> Result<FolderLock, Error> {
        let started = Instant::now();
        loop {
            if let Some(lock) = self.try_lock()? {
                return Ok(lock);
            }
            if started.elapsed() > FolderLock::PATIENCE {
                return Err(Error::Locked(self.short_path().into()));
            }
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}
