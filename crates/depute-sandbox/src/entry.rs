//! Reads and restores a directory entry exactly as it is: a file, a link or a folder.

use std::{
    fs::File,
    io::{self, ErrorKind, Read},
};

use rustix::{
    fs::{
        AtFlags, FileType, Mode, RenameFlags, chmodat, mkdirat, readlinkat, renameat, statat,
        symlinkat, unlinkat,
    },
    io::Errno,
};

use crate::{Error, FolderLock, Location, PreparedFile, draft, location::PERMISSION_BITS};

/// The mode that marks content as a link's target, as it does in git.
const LINK_MODE: u32 = 0o120_000;
const OWNER_READ: u32 = 0o400;

/// A name beneath a sandbox's base, which a file, a link or a folder may have.
///
/// A [`Location`] is the file that a path leads to. An entry is the link itself, which is what
/// snapshots and undo need. Get one from [`Sandbox::entry`](crate::Sandbox::entry).
#[derive(Debug)]
pub struct Entry {
    pub(crate) location: Location,
}

impl Entry {
    /// A file's bytes and permission bits, or a link's target and `0o120000`.
    ///
    /// It is `None` for a folder, and where nothing exists, as beneath a file or a link.
    pub fn content(&self, limit: u64) -> Result<Option<(Vec<u8>, u32)>, Error> {
        match self.type_and_mode()? {
            None | Some((FileType::Directory, _)) => Ok(None),
            Some((FileType::Symlink, _)) => {
                let (folder, name) = self.location.open_parent()?;
                let target = readlinkat(&folder, name, Vec::new())
                    .map_err(|errno| self.location.error(errno))?;
                Ok(Some((target.into_bytes(), LINK_MODE)))
            }
            Some((_, mode)) => Ok(Some((self.location.read(limit)?, mode))),
        }
    }

    /// Opens the entry if it is a regular file, and returns it with its permission bits.
    ///
    /// A file that its owner may not read is made readable for as long as it takes to open it.
    pub fn file(&self) -> Result<Option<(File, u32)>, Error> {
        let Some((FileType::RegularFile, mode)) = self.type_and_mode()? else {
            return Ok(None);
        };
        if mode & OWNER_READ != 0 {
            return Ok(Some((self.location.open()?, mode)));
        }
        self.set_mode(mode | OWNER_READ)?;
        let file = self.location.open();
        self.set_mode(mode)?;
        Ok(Some((file?, mode)))
    }

    /// The entry's permission bits, if it is a folder.
    pub fn folder_mode(&self) -> Result<Option<u32>, Error> {
        match self.type_and_mode()? {
            Some((FileType::Directory, mode)) => Ok(Some(mode)),
            _ => Ok(None),
        }
    }

    fn type_and_mode(&self) -> Result<Option<(FileType, u32)>, Error> {
        let (folder, name) = match self.location.open_parent() {
            Ok(parent) => parent,
            Err(error) if means_no_parent(&error) => return Ok(None),
            Err(error) => return Err(error),
        };
        let stat = match statat(&folder, name, AtFlags::SYMLINK_NOFOLLOW) {
            Ok(stat) => stat,
            Err(Errno::NOENT) => return Ok(None),
            Err(errno) => return Err(self.location.error(errno)),
        };
        // The field's type differs between systems.
        let mode: u32 = stat.st_mode as _;
        Ok(Some((
            FileType::from_raw_mode(stat.st_mode),
            mode & PERMISSION_BITS,
        )))
    }

    /// Makes the entry a folder unless it is one, and gives it these permission bits.
    pub fn set_folder(&self, mode: u32) -> Result<(), Error> {
        let (folder, name) = self.location.create_parent()?;
        if self.folder_mode()?.is_none() {
            mkdirat(&folder, name, Mode::RWXU).map_err(|errno| self.location.error(errno))?;
        }
        self.set_mode(mode)
    }

    fn set_mode(&self, mode: u32) -> Result<(), Error> {
        let (folder, name) = self.location.open_parent()?;
        let mode = Mode::from_raw_mode(mode as _);
        chmodat(&folder, name, mode, AtFlags::empty()).map_err(|errno| self.location.error(errno))
    }

    /// Removes the entry if it is an empty folder, and fails otherwise.
    pub fn remove_empty_folder(&self) -> Result<(), Error> {
        self.location.remove_empty_folder()
    }

    /// Gives the entry this [content](Self::content) atomically, or removes it if that is `None`.
    ///
    /// An empty folder is replaced too. Without a mode, a file keeps its own or gets the usual one.
    pub fn set(&self, content: Option<(&[u8], Option<u32>)>) -> Result<(), Error> {
        match content {
            None => self.location.remove(),
            Some((target, Some(LINK_MODE))) => self.set_link(target),
            Some((mut bytes, mode)) => self.set_file(&mut bytes, mode),
        }
    }

    /// Makes the entry a file with all that `source` gives, atomically.
    pub fn set_file(&self, source: &mut dyn Read, mode: Option<u32>) -> Result<(), Error> {
        self.ensure_not_a_folder()?;
        let old_file = self.location.metadata().ok().flatten();
        self.location
            .write_atomically(source, mode, old_file, RenameFlags::empty())
    }

    /// Does the slow part of [`set_file`](Self::set_file) ahead of time, and changes nothing yet.
    ///
    /// It is `None` unless the entry is a regular file, on a system that can do that. Only then is
    /// `open_source` called.
    pub fn prepare_file<R: Read>(
        &self,
        open_source: impl FnOnce() -> Option<R>,
        mode: Option<u32>,
    ) -> Option<PreparedFile> {
        PreparedFile::new(&self.location, open_source, mode)
    }

    fn set_link(&self, target: &[u8]) -> Result<(), Error> {
        self.ensure_not_a_folder()?;
        let (folder, name) = self.location.create_parent()?;
        let draft = draft::unique_name();
        let linked = symlinkat(target, &folder, &draft)
            .and_then(|()| renameat(&folder, &draft, &folder, name));
        if let Err(errno) = linked {
            let _ = unlinkat(&folder, &draft, AtFlags::empty());
            return Err(self.location.error(errno));
        }
        Ok(())
    }

    /// Removes the entry if it is an empty folder, and fails if it is any other folder.
    fn ensure_not_a_folder(&self) -> Result<(), Error> {
        let _ = self.location.remove_empty_folder();
        let metadata = self.location.path().symlink_metadata();
        if metadata.is_ok_and(|metadata| metadata.is_dir()) {
            let cause = "a folder that isn't empty is in its place; move that away";
            return Err(self
                .location
                .error(io::Error::new(ErrorKind::IsADirectory, cause)));
        }
        Ok(())
    }

    /// [Locks](Location::lock) the entry, or returns `None` if a file or a link has its folder's name.
    pub fn lock(&self) -> Result<Option<FolderLock>, Error> {
        match self.location.lock() {
            Ok(lock) => Ok(Some(lock)),
            Err(error) if means_no_parent(&error) => Ok(None),
            Err(error) => Err(error),
        }
    }
}

/// Whether a walk failed because a folder on the way is missing, or is a file or a link.
fn means_no_parent(error: &Error) -> bool {
    match error {
        Error::Missing(_) => true,
        Error::Io(_, cause) => {
            cause.kind() == ErrorKind::NotADirectory
                || Errno::from_io_error(cause) == Some(Errno::LOOP)
        }
        _ => false,
    }
}
