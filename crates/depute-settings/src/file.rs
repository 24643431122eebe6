//! The files' bytes.

use std::{
    fs::{self, DirBuilder, File},
    io::{self, ErrorKind, Write},
    os::unix::fs::DirBuilderExt,
};

use camino::Utf8Path;

use crate::SettingsError;

const MAX_BYTES: u64 = 1024 * 1024;

/// A file's text; a missing file has none.
pub(crate) fn read(path: &Utf8Path) -> Result<String, SettingsError> {
    read_up_to(path, MAX_BYTES)
}

pub(crate) fn read_up_to(path: &Utf8Path, max_bytes: u64) -> Result<String, SettingsError> {
    match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound && !path.is_symlink() => {
            return Ok(String::new());
        }
        Ok(metadata) if !metadata.is_file() || metadata.len() > max_bytes => {
            return Err(SettingsError::new(
                path,
                format!(
                    "this must be a regular file of at most {} MiB",
                    max_bytes >> 20
                ),
            ));
        }
        _ => {}
    }
    let bytes = fs::read(path).map_err(|error| SettingsError::new(path, error))?;
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        _ => Err(SettingsError::new(
            path,
            "this file is not UTF-8 text; save it as UTF-8",
        )),
    }
}

/// Waits for the right to change a file. It is replaced on each change, so the lock is on its folder.
pub(crate) fn lock(path: &Utf8Path) -> Result<File, SettingsError> {
    let lock = make_folder_for(path)
        .and_then(File::open)
        .and_then(|folder| folder.lock().map(|()| folder));
    lock.map_err(|error| SettingsError::new(path, format!("this can't be written: {error}")))
}

fn make_folder_for(path: &Utf8Path) -> io::Result<&Utf8Path> {
    let folder = path.parent().unwrap_or(path);
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(folder)
        .map(|()| folder)
}

/// Replaces a file atomically with one that only its owner can read. A link stays a link.
pub(crate) fn write(path: &Utf8Path, text: &str) -> Result<(), SettingsError> {
    let target = path.canonicalize_utf8().unwrap_or_else(|_| path.to_owned());
    let write = || -> io::Result<()> {
        let mut draft = tempfile::NamedTempFile::new_in(make_folder_for(&target)?)?;
        draft.write_all(text.as_bytes())?;
        draft.as_file().sync_all()?;
        Ok(draft.persist(&target).map(drop)?)
    };
    write().map_err(|error| SettingsError::new(path, format!("this can't be written: {error}")))
}
