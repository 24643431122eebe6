//! A name in a folder, whatever has it. Shared by Depute's crates, and no part of the API.

use std::{
    fs::File,
    io::{self, ErrorKind, Read},
};

use rustix::{
    fs::{
        AtFlags, FileType, Mode, chmodat, mkdirat, readlinkat, renameat, statat, symlinkat,
        unlinkat,
    },
    io::Errno,
};

use crate::{Error, FolderLock, Location, location::draft_name};

/// The mode of a link.
const LINK: u32 = 0o120_000;
const OWNER_READS: u32 = 0o400;

/// From [`Sandbox::entry`](crate::Sandbox::entry).
#[derive(Debug)]
pub struct Entry(pub(crate) Location);

impl Entry {
    /// A file's bytes and permission bits, or a link's target and `0o120000`. A folder is nothing, and so is
    /// whatever would lie beneath a file or a link.
    pub fn content(&self, limit: u64) -> Result<Option<(Vec<u8>, u32)>, Error> {
        match self.kind()? {
            None | Some((FileType::Directory, _)) => Ok(None),
            Some((FileType::Symlink, _)) => {
                let (folder, name) = self.0.parent(false)?;
                let target =
                    readlinkat(&folder, name, Vec::new()).map_err(|errno| self.0.fault(errno))?;
                Ok(Some((target.into_bytes(), LINK)))
            }
            Some((_, mode)) => Ok(Some((self.0.read(limit)?, mode))),
        }
    }

    /// Opens the regular file that is there, if one is, and gives its permission bits. If those keep its owner from
    /// reading it, they are lifted for the moment.
    pub fn file(&self) -> Result<Option<(File, u32)>, Error> {
        match self.kind()? {
            Some((FileType::RegularFile, mode)) if mode & OWNER_READS == 0 => {
                self.set_mode(mode | OWNER_READS)?;
                let file = self.0.open();
                self.set_mode(mode)?;
                Ok(Some((file?, mode)))
            }
            Some((FileType::RegularFile, mode)) => Ok(Some((self.0.open()?, mode))),
            _ => Ok(None),
        }
    }

    /// The permission bits of the folder that is there, if one is.
    pub fn folder_mode(&self) -> Result<Option<u32>, Error> {
        let folder = self
            .kind()?
            .filter(|(kind, _)| *kind == FileType::Directory);
        Ok(folder.map(|(_, mode)| mode))
    }

    fn kind(&self) -> Result<Option<(FileType, u32)>, Error> {
        let (folder, name) = match self.0.parent(false) {
            Err(error) if is_absent(&error) => return Ok(None),
            found => found?,
        };
        let stat = match statat(&folder, name, AtFlags::SYMLINK_NOFOLLOW) {
            Err(Errno::NOENT) => return Ok(None),
            stat => stat.map_err(|errno| self.0.fault(errno))?,
        };
        // The field's type differs between systems.
        let mode: u32 = stat.st_mode as _;
        Ok(Some((FileType::from_raw_mode(stat.st_mode), mode & 0o7777)))
    }

    /// Makes a folder there unless one is there, and gives it these permission bits.
    pub fn set_folder(&self, mode: u32) -> Result<(), Error> {
        let (folder, name) = self.0.parent(true)?;
        if self.folder_mode()?.is_none() {
            mkdirat(&folder, name, Mode::RWXU).map_err(|errno| self.0.fault(errno))?;
        }
        self.set_mode(mode)
    }

    fn set_mode(&self, mode: u32) -> Result<(), Error> {
        let (folder, name) = self.0.parent(false)?;
        chmodat(
            &folder,
            name,
            Mode::from_raw_mode(mode as _),
            AtFlags::empty(),
        )
        .map_err(|errno| self.0.fault(errno))
    }

    /// Removes the folder that is there, if it is empty.
    pub fn remove_empty_folder(&self) -> Result<(), Error> {
        self.0.remove_empty_folder()
    }

    /// Puts such content there atomically, even in the place of an empty folder, or removes what is there. A file
    /// without a mode gets the usual one.
    pub fn set(&self, content: Option<(&[u8], Option<u32>)>) -> Result<(), Error> {
        let Some((bytes, mode)) = content else {
            return self.0.remove();
        };
        if mode != Some(LINK) {
            return self.set_file(&mut &*bytes, mode);
        }
        self.clear_folder()?;
        let ((folder, name), draft) = (self.0.parent(true)?, draft_name());
        symlinkat(bytes, &folder, &draft)
            .and_then(|()| renameat(&folder, &draft, &folder, name))
            .map_err(|errno| {
                let _ = unlinkat(&folder, &draft, AtFlags::empty());
                self.0.fault(errno)
            })
    }

    /// Puts a file there atomically, with all that `source` gives.
    pub fn set_file(&self, source: &mut dyn Read, mode: Option<u32>) -> Result<(), Error> {
        self.clear_folder()?;
        let old = self.0.metadata().ok().flatten();
        self.0
            .put(source, mode, old, rustix::fs::RenameFlags::empty())
    }

    fn clear_folder(&self) -> Result<(), Error> {
        let _ = self.0.remove_empty_folder();
        if self.0.path().symlink_metadata().is_ok_and(|it| it.is_dir()) {
            let cause = "a folder that isn't empty is in its place; move that away";
            return Err(self.0.fault(io::Error::new(ErrorKind::IsADirectory, cause)));
        }
        Ok(())
    }

    /// [The turn](Location::lock) to change it, unless a file is in the place of its folder.
    pub fn lock(&self) -> Result<Option<FolderLock>, Error> {
        self.0.lock().map(Some).or_else(|error| {
            if is_absent(&error) {
                Ok(None)
            } else {
                Err(error)
            }
        })
    }
}

fn is_absent(error: &Error) -> bool {
    match error {
        Error::Io(_, cause) => {
            cause.kind() == ErrorKind::NotADirectory
                || Errno::from_io_error(cause) == Some(Errno::LOOP)
        }
        other => matches!(other, Error::Missing(_)),
    }
}
