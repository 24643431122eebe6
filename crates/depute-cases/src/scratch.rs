//! The folder in which one case runs.

use std::{
    fs, io,
    os::unix::fs::{PermissionsExt, symlink},
};

use camino::{Utf8Path, Utf8PathBuf};
use tempfile::TempDir;

use crate::{CaseError, error::io_error_at, files::Files};

/// A temporary folder, which is removed when this is dropped.
pub(crate) struct Folder {
    pub(crate) root: Utf8PathBuf,
    _parent: TempDir,
}

impl Folder {
    pub(crate) fn new() -> Result<Self, CaseError> {
        let to_error = io_error_at("the folder for temporary files".into());
        let parent = tempfile::Builder::new()
            .prefix("depute-")
            .permissions(fs::Permissions::from_mode(0o700))
            .tempdir()
            .map_err(to_error)?;
        let root = Utf8PathBuf::try_from(parent.path().join("project"))
            .map_err(|error| to_error(error.into_io_error()))?;
        fs::create_dir(&root).map_err(to_error)?;
        Ok(Self {
            root,
            _parent: parent,
        })
    }

    /// Another folder with all that this one has.
    pub(crate) fn copy(&self) -> Result<Self, CaseError> {
        let copy = Self::new()?;
        copy_contents(&self.root, &copy.root).map_err(io_error_at(&copy.root))?;
        Ok(copy)
    }
}

fn copy_contents(folder: &Utf8Path, copy: &Utf8Path) -> io::Result<()> {
    for entry in folder.read_dir_utf8()? {
        let entry = entry?;
        let destination = copy.join(entry.file_name());
        if entry.file_type()?.is_dir() {
            fs::create_dir(&destination)?;
            copy_contents(entry.path(), &destination)?;
        } else {
            copy_file_or_link(entry.path(), &destination)?;
        }
    }
    Ok(())
}

/// Copies each of `files` into `root`, in the place of any file that is there. Nothing is written through a link.
pub(crate) fn write_all(files: &Files, root: &Utf8Path) -> Result<(), CaseError> {
    for (path, source) in files {
        let mut folders = path.ancestors().skip(1);
        if folders.any(|folder| root.join(folder).is_symlink()) {
            continue;
        }
        let destination = root.join(path);
        // It fails if there is nothing to replace.
        let _ = fs::remove_file(&destination);
        create_parent(&destination)
            .and_then(|()| copy_file_or_link(source, &destination))
            .and_then(|()| set_usual_mode(&destination))
            .map_err(io_error_at(source))?;
    }
    Ok(())
}

/// Git keeps only whether a file is a program. The rest of a mode differs between clones.
pub(crate) fn usual_mode(mode: u32) -> u32 {
    if mode & 0o100 == 0 { 0o644 } else { 0o755 }
}

fn set_usual_mode(path: &Utf8Path) -> io::Result<()> {
    let metadata = path.symlink_metadata()?;
    if metadata.is_symlink() {
        return Ok(());
    }
    let mode = usual_mode(metadata.permissions().mode());
    fs::set_permissions(path, fs::Permissions::from_mode(mode))
}

fn copy_file_or_link(source: &Utf8Path, destination: &Utf8Path) -> io::Result<()> {
    if source.is_symlink() {
        return symlink(source.read_link()?, destination);
    }
    fs::copy(source, destination)?;
    Ok(())
}

pub(crate) fn create_parent(path: &Utf8Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}
