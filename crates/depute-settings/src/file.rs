//! The files' bytes.

use std::{fs, io::ErrorKind};

use camino::Utf8Path;

use crate::SettingsError;

const MAX_BYTES: u64 = 1024 * 1024;

/// A file's text; a missing file has none.
pub(crate) fn read(path: &Utf8Path) -> Result<String, SettingsError> {
    match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound && !path.is_symlink() => return Ok(String::new()),
        Ok(metadata) if !metadata.is_file() || metadata.len() > MAX_BYTES => {
            return Err(SettingsError::new(path, "this must be a regular file of at most 1 MiB"));
        }
        _ => {}
    }
    let bytes = fs::read(path).map_err(|error| SettingsError::new(path, error))?;
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        _ => Err(SettingsError::new(path, "this file is not UTF-8 text; save it as UTF-8")),
    }
}
