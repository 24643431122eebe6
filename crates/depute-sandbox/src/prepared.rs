//! Writes a file's next content ahead of time, so that many files share one wait for the disk.

use std::{
    fs::File,
    io::{self, Read},
    os::fd::{AsRawFd, OwnedFd},
};

use rustix::fs::{AtFlags, CWD, linkat, renameat, unlinkat};

use crate::{Error, Location, draft, location::permission_bits};

/// A file's next content, on its way to the disk. Get one from [`Entry::prepare_file`](crate::Entry::prepare_file).
///
/// It has no name until it is placed, so it leaves nothing behind if it is dropped or the process is killed.
#[derive(Debug)]
pub struct PreparedFile {
    location: Location,
    file: File,
    size: u64,
}

impl PreparedFile {
    pub(crate) fn new<R: Read>(
        location: &Location,
        open_source: impl FnOnce() -> Option<R>,
        mode: Option<u32>,
    ) -> Option<Self> {
        let old = location.metadata().ok()??;
        let (folder, _) = location.open_parent().ok()?;
        let file = create_unnamed(&folder).ok()?;
        let mode = mode.unwrap_or(permission_bits(&old));
        location
            .fill_draft(&file, &mut open_source()?, Some(mode), Some(&old))
            .ok()?;
        begin_writeback(&file);
        Some(Self {
            location: location.clone(),
            size: file.metadata().ok()?.len(),
            file,
        })
    }

    /// The content's size in bytes.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Waits until the content is on the disk, and puts it in the file's place, atomically.
    pub fn place(self) -> Result<(), Error> {
        let location = &self.location;
        self.file
            .sync_all()
            .map_err(|error| location.error(error))?;
        let (folder, name) = location.open_parent()?;
        // A link can't replace a file, so the content gets a draft's name first.
        let draft = draft::unique_name();
        let handle = format!("/proc/self/fd/{}", self.file.as_raw_fd());
        linkat(CWD, handle, &folder, &draft, AtFlags::SYMLINK_FOLLOW)
            .map_err(|errno| location.error(errno))?;
        if let Err(errno) = renameat(&folder, &draft, &folder, name) {
            let _ = unlinkat(&folder, &draft, AtFlags::empty());
            return Err(location.error(errno));
        }
        Ok(())
    }
}

#[cfg(target_os = "linux")]
fn create_unnamed(folder: &OwnedFd) -> io::Result<File> {
    use rustix::fs::{Mode, OFlags, openat};

    let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
    Ok(openat(folder, ".", flags, Mode::from_raw_mode(0o600))?.into())
}

/// Linux starts to write pages that it is told are no longer needed, and doesn't wait for that.
#[cfg(target_os = "linux")]
fn begin_writeback(file: &File) {
    let _ = rustix::fs::fadvise(file, 0, None, rustix::fs::Advice::DontNeed);
}

#[cfg(not(target_os = "linux"))]
fn create_unnamed(_: &OwnedFd) -> io::Result<File> {
    Err(io::ErrorKind::Unsupported.into())
}

#[cfg(not(target_os = "linux"))]
fn begin_writeback(_: &File) {}
