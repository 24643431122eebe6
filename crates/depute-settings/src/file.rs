//! Reads, locks and replaces the files.

use std::{
    fs::{self, DirBuilder, File},
    io::{self, ErrorKind, Write},
    os::unix::fs::DirBuilderExt,
};

use camino::Utf8Path;
use tempfile::NamedTempFile;

use crate::{SettingsError, error::Cause};

const MAX_BYTES: u64 = 1024 * 1024;

/// Reads a text file of at most 1 MiB. A missing file reads as empty.
pub(crate) fn read(path: &Utf8Path) -> Result<String, SettingsError> {
    read_up_to(path, MAX_BYTES)
}

/// Reads a text file of at most `max_bytes`. A missing file reads as empty, but a dangling link is an error.
pub(crate) fn read_up_to(path: &Utf8Path, max_bytes: u64) -> Result<String, SettingsError> {
    match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound && !path.is_symlink() => {
            return Ok(String::new());
        }
        Ok(metadata) if !metadata.is_file() || metadata.len() > max_bytes => {
            return Err(SettingsError::new(path, Cause::NotASmallFile { max_bytes }));
        }
        _ => {}
    }
    let bytes = fs::read(path)
        .map_err(|error| SettingsError::new(path, Cause::Unreadable(error.to_string())))?;
    let (text, _encoding, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed {
        return Err(SettingsError::new(path, Cause::NotUtf8));
    }
    Ok(text.into_owned())
}

/// Waits for the exclusive right to change a file, which lasts until the result is dropped.
pub(crate) fn lock(path: &Utf8Path) -> Result<File, SettingsError> {
    // The file is replaced on each change, so the lock is on its folder.
    lock_parent(path).map_err(|error| unwritable(path, error))
}

/// Replaces a file atomically with one that only its owner can read. A link stays a link.
pub(crate) fn write(path: &Utf8Path, text: &str) -> Result<(), SettingsError> {
    let target = path.canonicalize_utf8().unwrap_or_else(|_| path.to_owned());
    replace(&target, text).map_err(|error| unwritable(path, error))
}

fn lock_parent(path: &Utf8Path) -> io::Result<File> {
    let folder = File::open(create_parent(path)?)?;
    folder.lock()?;
    Ok(folder)
}

fn replace(path: &Utf8Path, text: &str) -> io::Result<()> {
    let mut temporary = NamedTempFile::new_in(create_parent(path)?)?;
    temporary.write_all(text.as_bytes())?;
    temporary.as_file().sync_all()?;
    temporary.persist(path)?;
    Ok(())
}

fn create_parent(path: &Utf8Path) -> io::Result<&Utf8Path> {
    let folder = path.parent().unwrap_or(path);
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(folder)?;
    Ok(folder)
}

fn unwritable(path: &Utf8Path, error: io::Error) -> SettingsError {
    SettingsError::new(path, Cause::Unwritable(error.to_string()))
}
