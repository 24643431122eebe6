//! Opens the files of a tree that a command may be changing.

use std::{
    ffi::OsStr,
    fs::File,
    io,
    os::fd::OwnedFd,
    path::{Path, PathBuf},
};

use rustix::fs::{AtFlags, CWD, Mode, OFlags, linkat, open, openat, readlinkat};

const READ_WITHOUT_LINKS: OFlags = OFlags::RDONLY
    .union(OFlags::NOFOLLOW)
    .union(OFlags::CLOEXEC);
const FOLDER_FLAGS: OFlags = READ_WITHOUT_LINKS.union(OFlags::DIRECTORY);
/// A file may have been replaced by a pipe or a terminal, and opening that must have no effect.
const FILE_FLAGS: OFlags = READ_WITHOUT_LINKS
    .union(OFlags::NONBLOCK)
    .union(OFlags::NOCTTY);

/// Opens files by their paths in a tree, and follows no link on the way. A command therefore can't
/// swap a link in to make us read outside the tree.
///
/// It keeps the last folder open, so it is quickest when the files of a folder come one after another.
#[derive(Debug)]
pub struct Opener {
    root: PathBuf,
    last_folder: Option<OpenFolder>,
}

#[derive(Debug)]
struct OpenFolder {
    path: PathBuf,
    handle: OwnedFd,
}

impl Opener {
    /// Creates an opener for the tree at the real path `root`.
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self {
            root: root.into(),
            last_folder: None,
        }
    }

    /// Opens a regular file for reading.
    pub fn open(&mut self, path: &Path) -> io::Result<File> {
        let (folder, name) = self.parent_and_name(path)?;
        let file = File::from(openat(folder, name, FILE_FLAGS, Mode::empty())?);
        if !file.metadata()?.is_file() {
            return Err(io::ErrorKind::NotFound.into());
        }
        Ok(file)
    }

    /// Appends the bytes of a small file to `buffer`, with as few system calls as possible.
    ///
    /// It fails, and appends nothing, unless the file still has the expected `size`.
    pub fn read_small(&mut self, path: &Path, size: usize, buffer: &mut Vec<u8>) -> io::Result<()> {
        if size == 0 {
            return Ok(());
        }
        let (folder, name) = self.parent_and_name(path)?;
        let file = openat(folder, name, FILE_FLAGS, Mode::empty())?;
        let start = buffer.len();
        // Room for one more byte shows whether the file has grown.
        buffer.resize(start + size + 1, 0);
        let bytes_read = rustix::io::read(file, &mut buffer[start..]);
        if bytes_read == Ok(size) {
            buffer.truncate(start + size);
            return Ok(());
        }
        buffer.truncate(start);
        bytes_read?;
        Err(io::Error::other("it has just changed"))
    }

    /// Returns the target of a symbolic link.
    pub fn read_link(&mut self, path: &Path) -> io::Result<Vec<u8>> {
        let (folder, name) = self.parent_and_name(path)?;
        Ok(readlinkat(folder, name, Vec::new())?.into_bytes())
    }

    /// Creates `destination` as a hard link to the file at `path`.
    pub(crate) fn hard_link(&mut self, path: &Path, destination: &Path) -> io::Result<()> {
        let (folder, name) = self.parent_and_name(path)?;
        Ok(linkat(folder, name, CWD, destination, AtFlags::empty())?)
    }

    fn parent_and_name<'a>(&mut self, path: &'a Path) -> io::Result<(&OwnedFd, &'a OsStr)> {
        let parent = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
        let name = path.file_name().ok_or(io::ErrorKind::InvalidInput)?;
        let folder = match self.last_folder.take() {
            Some(folder) if folder.path.as_os_str() == parent.as_os_str() => folder,
            _ => self.open_folder(parent)?,
        };
        Ok((&self.last_folder.insert(folder).handle, name))
    }

    fn open_folder(&self, path: &Path) -> io::Result<OpenFolder> {
        let mut handle = open(&self.root, FOLDER_FLAGS, Mode::empty())?;
        for component in path {
            handle = openat(&handle, component, FOLDER_FLAGS, Mode::empty())?;
        }
        Ok(OpenFolder {
            path: path.to_owned(),
            handle,
        })
    }
}
