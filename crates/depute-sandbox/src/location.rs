//! Reads and changes a file that a sandbox has allowed, without following any link.

use std::{
    fs::{File, Metadata, Permissions},
    io::{self, BufReader, Read},
    os::{
        fd::OwnedFd,
        unix::fs::{MetadataExt, PermissionsExt, fchown},
    },
    sync::Arc,
};

use camino::{Utf8Path, Utf8PathBuf};
use rustix::{
    fs::{
        AtFlags, Dir, Mode, OFlags, RenameFlags, mkdirat, openat, renameat, renameat_with, unlinkat,
    },
    io::Errno,
};

use crate::{Error, attributes, draft};

/// The part of a file's mode that isn't its type.
pub(crate) const PERMISSION_BITS: u32 = 0o7777;
const NO_LINKS: OFlags = OFlags::NOFOLLOW.union(OFlags::CLOEXEC);
/// The flags that open a folder, and refuse a link to one.
pub(crate) const OPEN_FOLDER: OFlags = NO_LINKS.union(OFlags::RDONLY).union(OFlags::DIRECTORY);
const COPY_BUFFER_BYTES: usize = 128 << 10;

/// A place beneath an allowed folder. Only a [`Sandbox`](crate::Sandbox) makes one.
#[derive(Debug, Clone)]
pub struct Location {
    /// A handle on the allowed folder.
    root: Arc<OwnedFd>,
    addressed: Utf8PathBuf,
    real: Utf8PathBuf,
    /// The real path, relative to `root`.
    relative: Utf8PathBuf,
    /// Whether `root` is the sandbox's base.
    in_base: bool,
}

impl Location {
    pub(crate) fn new(
        handle: Arc<OwnedFd>,
        root: &Utf8Path,
        addressed: Utf8PathBuf,
        real: Utf8PathBuf,
        in_base: bool,
    ) -> Self {
        let relative = real.strip_prefix(root).unwrap_or(&real).to_owned();
        Self {
            root: handle,
            addressed,
            real,
            relative,
            in_base,
        }
    }

    /// The real, absolute path.
    pub fn path(&self) -> &Utf8Path {
        &self.real
    }

    /// The absolute path as it was asked for, with its links and `..`.
    pub fn addressed(&self) -> &Utf8Path {
        &self.addressed
    }

    /// The real path relative to the sandbox's base, if it lies there.
    pub fn in_base(&self) -> Option<&Utf8Path> {
        self.in_base.then_some(&self.relative)
    }

    /// The shortest path by which the same sandbox finds this place.
    pub fn short_path(&self) -> &Utf8Path {
        self.in_base()
            .filter(|path| *path != "")
            .unwrap_or(&self.addressed)
    }

    /// Opens a regular file for reading. A pipe is refused without waiting for its writer.
    pub fn open(&self) -> Result<File, Error> {
        let (folder, name) = self.open_parent()?;
        let flags = NO_LINKS | OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY;
        let handle =
            openat(&folder, name, flags, Mode::empty()).map_err(|errno| self.error(errno))?;
        let file = File::from(handle);
        if !self.metadata_of(&file)?.is_file() {
            return Err(Error::NotAFile(self.short_path().into()));
        }
        Ok(file)
    }

    /// Reads a regular file of at most `limit` bytes.
    pub fn read(&self, limit: u64) -> Result<Vec<u8>, Error> {
        let too_large = || Error::TooLarge(self.short_path().into(), limit);
        let file = self.open()?;
        let size = self.metadata_of(&file)?.len();
        if size > limit {
            return Err(too_large());
        }
        let mut bytes = Vec::with_capacity(usize::try_from(size).unwrap_or(0));
        // The file may grow meanwhile, and one byte past the limit shows that.
        file.take(limit.saturating_add(1))
            .read_to_end(&mut bytes)
            .map_err(|error| self.error(error))?;
        if bytes.len() as u64 > limit {
            return Err(too_large());
        }
        Ok(bytes)
    }

    /// The permission bits of the regular file that is here, or `None` if nothing is.
    pub fn mode(&self) -> Result<Option<u32>, Error> {
        Ok(self.metadata()?.as_ref().map(permission_bits))
    }

    /// Whether the regular file that is here has further names, by hard links.
    pub fn has_other_names(&self) -> bool {
        matches!(self.metadata(), Ok(Some(metadata)) if metadata.nlink() > 1)
    }

    pub(crate) fn metadata(&self) -> Result<Option<Metadata>, Error> {
        match self.open() {
            Ok(file) => self.metadata_of(&file).map(Some),
            Err(Error::Missing(_)) => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn metadata_of(&self, file: &File) -> Result<Metadata, Error> {
        file.metadata().map_err(|error| self.error(error))
    }

    /// Writes `bytes` atomically, and makes parent folders as needed. The bytes are on the disk before they take the file's
    /// place. Without a `mode`, an existing file keeps its own.
    pub fn replace(&self, mut bytes: &[u8], mode: Option<u32>) -> Result<(), Error> {
        self.write_atomically(&mut bytes, mode, self.metadata()?, RenameFlags::empty())
    }

    /// Writes a new file as [`replace`](Self::replace) does. It fails if the file exists by then.
    pub fn create(&self, mut bytes: &[u8]) -> Result<(), Error> {
        self.write_atomically(&mut bytes, None, None, RenameFlags::NOREPLACE)
    }

    /// Copies `source` to a temporary file, and renames that to this file.
    ///
    /// The file gets the owner and the extended attributes of the one that it `replaces`, and that one's mode if none is given.
    pub(crate) fn write_atomically(
        &self,
        source: &mut dyn Read,
        mode: Option<u32>,
        replaces: Option<Metadata>,
        rename_flags: RenameFlags,
    ) -> Result<(), Error> {
        let mode = mode.or(replaces.as_ref().map(permission_bits));
        let (folder, name) = self.create_parent()?;
        let draft = draft::unique_name();
        let flags = NO_LINKS | OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
        // The temporary file stays private until it gets its mode. Without one, the umask decides.
        let draft_mode = Mode::from_raw_mode(if mode.is_some() { 0o600 } else { 0o666 });
        let handle =
            openat(&folder, &draft, flags, draft_mode).map_err(|errno| self.error(errno))?;

        let draft_file = File::from(handle);
        let written = self
            .fill_draft(&draft_file, source, mode, replaces.as_ref())
            .and_then(|()| draft_file.sync_all())
            .and_then(|()| rename(&folder, &draft, name, rename_flags));
        if let Err(error) = written {
            let _ = unlinkat(&folder, &draft, AtFlags::empty());
            return Err(self.error(error));
        }
        Ok(())
    }

    /// Gives `draft` its content and its mode, and the owner and the extended attributes of the file that it `replaces`.
    pub(crate) fn fill_draft(
        &self,
        mut draft: &File,
        source: &mut dyn Read,
        mode: Option<u32>,
        replaces: Option<&Metadata>,
    ) -> io::Result<()> {
        if replaces.is_some()
            && let Ok(old) = self.open()
        {
            attributes::copy(&old, draft);
        }
        io::copy(
            &mut BufReader::with_capacity(COPY_BUFFER_BYTES, source),
            &mut draft,
        )?;
        if let Some(old) = replaces {
            // Only root may give a file away, and only root would otherwise take it over unnoticed.
            let _ = fchown(draft, Some(old.uid()), Some(old.gid()));
        }
        if let Some(mode) = mode {
            draft.set_permissions(Permissions::from_mode(mode))?;
        }
        Ok(())
    }

    /// Removes the file.
    pub fn remove(&self) -> Result<(), Error> {
        self.unlink(AtFlags::empty())
    }

    /// Removes the folder that is here, if it is empty.
    pub fn remove_empty_folder(&self) -> Result<(), Error> {
        self.unlink(AtFlags::REMOVEDIR)
    }

    fn unlink(&self, flags: AtFlags) -> Result<(), Error> {
        let (folder, name) = self.open_parent()?;
        unlinkat(&folder, name, flags).map_err(|errno| self.error(errno))
    }

    /// Removes the [temporary files](crate::is_draft) that the process `pid` left in this file's folder, if
    /// it was killed during a [`replace`](Self::replace).
    pub fn remove_drafts(&self, pid: u32) -> Result<(), Error> {
        let (folder, _) = self.open_parent()?;
        let prefix = draft::prefix_for(pid);
        let entries = Dir::read_from(&folder).map_err(|errno| self.error(errno))?;
        for entry in entries.flatten() {
            let name = entry.file_name();
            if name.to_bytes().starts_with(prefix.as_bytes()) {
                unlinkat(&folder, name, AtFlags::empty()).map_err(|errno| self.error(errno))?;
            }
        }
        Ok(())
    }

    /// Opens the folder that holds this file, and returns it with the file's name.
    pub(crate) fn open_parent(&self) -> Result<(Arc<OwnedFd>, &str), Error> {
        self.walk_to_parent(open_subfolder)
    }

    /// Opens the folder that holds this file, making folders as needed, and returns it with the file's name.
    pub(crate) fn create_parent(&self) -> Result<(Arc<OwnedFd>, &str), Error> {
        self.walk_to_parent(|folder, name| {
            match mkdirat(folder, name, Mode::from_raw_mode(0o777)) {
                Ok(()) | Err(Errno::EXIST) => open_subfolder(folder, name),
                Err(errno) => Err(errno),
            }
        })
    }

    /// Walks down from the root's handle. The path had no links when it was checked, so none is followed.
    fn walk_to_parent(
        &self,
        enter: fn(&OwnedFd, &str) -> Result<OwnedFd, Errno>,
    ) -> Result<(Arc<OwnedFd>, &str), Error> {
        let mut names = self.relative.iter();
        let file_name = names
            .next_back()
            .ok_or_else(|| Error::NotAFile(self.real.clone()))?;
        let mut folder = self.root.clone();
        for name in names {
            folder = Arc::new(enter(&folder, name).map_err(|errno| self.error(errno))?);
        }
        Ok((folder, file_name))
    }

    /// Opens the nearest folder above this file that exists, and returns it with its depth below the root.
    pub(crate) fn open_nearest_folder(&self) -> Result<(File, usize), Error> {
        // A lock belongs to a handle, so the root's shared handle won't do.
        let mut folder = open_subfolder(&self.root, ".").map_err(|errno| self.error(errno))?;
        let mut depth = 0;
        for name in self.relative.parent().unwrap_or("".into()) {
            match open_subfolder(&folder, name) {
                Ok(subfolder) => folder = subfolder,
                Err(Errno::NOENT) => break,
                Err(errno) => return Err(self.error(errno)),
            }
            depth += 1;
        }
        Ok((folder.into(), depth))
    }

    /// Attaches this file's path to an error of the system's.
    pub(crate) fn error(&self, cause: impl Into<io::Error>) -> Error {
        let path = self.short_path().into();
        let cause = cause.into();
        match cause.kind() {
            io::ErrorKind::NotFound => Error::Missing(path),
            _ => Error::Io(path, cause),
        }
    }
}

pub(crate) fn permission_bits(metadata: &Metadata) -> u32 {
    metadata.mode() & PERMISSION_BITS
}

fn open_subfolder(folder: &OwnedFd, name: &str) -> Result<OwnedFd, Errno> {
    openat(folder, name, OPEN_FOLDER, Mode::empty())
}

fn rename(folder: &OwnedFd, from: &str, to: &str, flags: RenameFlags) -> io::Result<()> {
    match renameat_with(folder, from, folder, to, flags) {
        // Some file systems take no flags.
        Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => renameat(folder, from, folder, to)?,
        result => result?,
    }
    Ok(())
}
