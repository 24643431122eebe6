//! Opens the files of a tree that a command may be changing.

use std::{
    ffi::OsStr,
    fs::File,
    io,
    os::fd::OwnedFd,
    path::{Path, PathBuf},
};

use rustix::fs::{Mode, OFlags, open, openat, readlinkat};

const NO_LINKS: OFlags = OFlags::RDONLY
    .union(OFlags::NOFOLLOW)
    .union(OFlags::CLOEXEC);

/// Follows no link on the way to a file, so that a command can't swap one in and have us read outside the tree.
///
/// It remembers the last folder, so it is quickest when the files of a folder come one after another.
#[derive(Debug)]
pub struct Opener {
    root: PathBuf,
    last: Option<(PathBuf, OwnedFd)>,
}

impl Opener {
    /// For the tree at this real path.
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self {
            root: root.into(),
            last: None,
        }
    }

    /// Opens a regular file for reading, by its path in the tree.
    pub fn open(&mut self, path: &Path) -> io::Result<File> {
        let (folder, name) = self.folder_of(path)?;
        let flags = NO_LINKS | OFlags::NONBLOCK | OFlags::NOCTTY;
        let file = File::from(openat(folder, name, flags, Mode::empty())?);
        if file.metadata()?.is_file() {
            Ok(file)
        } else {
            Err(io::ErrorKind::NotFound.into())
        }
    }

    /// Adds the bytes of a small file to `buffer`, in as few calls of the system as can be. It fails, and adds nothing,
    /// unless the file still has this `size`.
    pub fn read_small(&mut self, path: &Path, size: usize, buffer: &mut Vec<u8>) -> io::Result<()> {
        if size == 0 {
            return Ok(());
        }
        let (folder, name) = self.folder_of(path)?;
        let file = openat(
            folder,
            name,
            NO_LINKS | OFlags::NONBLOCK | OFlags::NOCTTY,
            Mode::empty(),
        )?;
        let start = buffer.len();
        // One more byte shows whether it has grown.
        buffer.resize(start + size + 1, 0);
        let length = rustix::io::read(file, &mut buffer[start..]);
        buffer.truncate(if length == Ok(size) {
            start + size
        } else {
            start
        });
        if length? == size {
            Ok(())
        } else {
            Err(io::Error::other("it has just changed"))
        }
    }

    /// Where a link leads.
    pub fn read_link(&mut self, path: &Path) -> io::Result<Vec<u8>> {
        let (folder, name) = self.folder_of(path)?;
        Ok(readlinkat(folder, name, Vec::new())?.into_bytes())
    }

    /// Makes a hard link to a file at `destination`.
    pub(crate) fn hard_link(&mut self, path: &Path, destination: &Path) -> io::Result<()> {
        let (folder, name) = self.folder_of(path)?;
        Ok(rustix::fs::linkat(
            folder,
            name,
            rustix::fs::CWD,
            destination,
            rustix::fs::AtFlags::empty(),
        )?)
    }

    fn folder_of<'a>(&mut self, path: &'a Path) -> io::Result<(&OwnedFd, &'a OsStr)> {
        let (parent, name) = path
            .parent()
            .zip(path.file_name())
            .ok_or(io::ErrorKind::InvalidInput)?;
        let remembered = match self.last.take() {
            Some(last) if last.0.as_os_str() == parent.as_os_str() => last,
            _ => {
                let mut folder = open(&self.root, NO_LINKS | OFlags::DIRECTORY, Mode::empty())?;
                for step in parent {
                    folder = openat(&folder, step, NO_LINKS | OFlags::DIRECTORY, Mode::empty())?;
                }
                (parent.to_owned(), folder)
            }
        };
        Ok((&self.last.insert(remembered).1, name))
    }
}
