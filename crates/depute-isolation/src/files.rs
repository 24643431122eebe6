//! Helpers for the files and paths of a tree.

use std::{
    fs::{self, DirBuilder},
    os::unix::fs::{DirBuilderExt, MetadataExt, symlink},
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_sandbox::Sandbox;
use depute_snapshot::MAX_FILE_BYTES;
use depute_types::Content;

use crate::{Error, error::at};

/// Reads the file or link at `path`, or returns `None` if there is none.
pub(crate) fn read(tree: &Sandbox, path: &Utf8Path) -> Result<Option<Content>, Error> {
    let content = tree.entry(path)?.content(MAX_FILE_BYTES)?;
    Ok(content.map(Content::from))
}

pub(crate) fn bytes_of(content: &Option<Content>) -> Option<&[u8]> {
    content.as_ref().map(|content| content.bytes.as_slice())
}

/// Whether two modes are the same to git, which keeps only the executable bit and the kind of file.
pub(crate) fn is_same_mode_to_git(one: u32, other: u32) -> bool {
    const EXECUTABLE: u32 = 0o100;
    (one ^ other) & (EXECUTABLE | Content::LINK) == 0
}

/// Whether anything is at `path`, even a dangling link.
pub(crate) fn exists(path: &Utf8Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// Counts the folders above `path` that the tree at `root` lacks.
pub(crate) fn missing_folders(root: &Utf8Path, path: &Utf8Path) -> usize {
    path.ancestors()
        .skip(1)
        .take_while(|folder| !root.join(folder).is_dir())
        .count()
}

/// Joins two paths. Unlike [`Utf8Path::join`], it adds no slash if `relative` is empty.
pub(crate) fn join(folder: &Utf8Path, relative: &Utf8Path) -> Utf8PathBuf {
    folder.components().chain(relative.components()).collect()
}

/// Creates a folder, and any above it, that only the owner can enter.
pub(crate) fn create_private_folder(folder: &Utf8Path) -> Result<(), Error> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(folder)
        .map_err(at(folder))
}

/// Creates a symbolic link, in place of any earlier one.
pub(crate) fn replace_link(link: &Utf8Path, target: &Utf8Path) -> Result<(), Error> {
    let _ = fs::remove_file(link);
    symlink(target, link).map_err(at(link))
}

/// The mode that the umask leaves of a new file. It makes one in `folder`, since no call reads the umask without setting it.
pub(crate) fn mode_of_new_file(folder: &Utf8Path) -> u32 {
    let file = fs::File::create(folder.join("new-file"));
    let metadata = file.and_then(|file| file.metadata());
    metadata.map_or(0o666, |metadata| metadata.mode())
}
