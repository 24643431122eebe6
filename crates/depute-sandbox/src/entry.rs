//! A name in a folder, whatever has it. Shared by Depute's crates, and no part of the API.

use std::io::{self, ErrorKind};

use rustix::{
    fs::{AtFlags, FileType, readlinkat, renameat, statat, symlinkat, unlinkat},
    io::Errno,
};

use crate::{Error, FolderLock, Location, location::draft_name};

/// The mode of a link.
const LINK: u32 = 0o120_000;

/// From [`Sandbox::entry`](crate::Sandbox::entry).
#[derive(Debug)]
pub struct Entry(pub(crate) Location);

impl Entry {
    /// A file's bytes and permission bits, or a link's target and `0o120000`. A folder is nothing, and so is
    /// whatever would lie beneath a file or a link.
    pub fn content(&self, limit: u64) -> Result<Option<(Vec<u8>, u32)>, Error> {
        let (folder, name) = match self.0.parent(false) {
            Err(error) if is_absent(&error) => return Ok(None),
            found => found?,
        };
        let facts = match statat(&folder, name, AtFlags::SYMLINK_NOFOLLOW) {
            Err(Errno::NOENT) => return Ok(None),
            facts => facts.map_err(|errno| self.0.fault(errno))?,
        };
        match FileType::from_raw_mode(facts.st_mode) {
            FileType::Directory => Ok(None),
            FileType::Symlink => {
                let target = readlinkat(&folder, name, Vec::new()).map_err(|errno| self.0.fault(errno))?;
                Ok(Some((target.into_bytes(), LINK)))
            }
            _ => Ok(Some(self.0.read(limit)?).zip(self.0.mode()?)),
        }
    }

    /// Puts such content there atomically, even in the place of an empty folder, or removes what is there. A file
    /// without a mode gets the usual one.
    pub fn set(&self, content: Option<(&[u8], Option<u32>)>) -> Result<(), Error> {
        let Some((bytes, mode)) = content else { return self.0.remove() };
        let _ = self.0.remove_empty_folder();
        if self.0.path().symlink_metadata().is_ok_and(|it| it.is_dir()) {
            let cause = io::Error::new(
                ErrorKind::IsADirectory,
                "a folder that isn't empty is in its place; move that away",
            );
            return Err(self.0.fault(cause));
        }
        if mode != Some(LINK) {
            return self.0.put(
                bytes,
                mode,
                self.0.metadata().ok().flatten(),
                rustix::fs::RenameFlags::empty(),
            );
        }
        let ((folder, name), draft) = (self.0.parent(true)?, draft_name());
        symlinkat(bytes, &folder, &draft).and_then(|()| renameat(&folder, &draft, &folder, name)).map_err(
            |errno| {
                let _ = unlinkat(&folder, &draft, AtFlags::empty());
                self.0.fault(errno)
            },
        )
    }

    /// [The turn](Location::lock) to change it, unless a file is in the place of its folder.
    pub fn lock(&self) -> Result<Option<FolderLock>, Error> {
        self.0.lock().map(Some).or_else(|error| if is_absent(&error) { Ok(None) } else { Err(error) })
    }
}

fn is_absent(error: &Error) -> bool {
    match error {
        Error::Io(_, cause) => {
            cause.kind() == ErrorKind::NotADirectory || Errno::from_io_error(cause) == Some(Errno::LOOP)
        }
        other => matches!(other, Error::Missing(_)),
    }
}
