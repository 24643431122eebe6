//! The first half of an atomic write.

use std::{fs::Permissions, io::Write, os::unix::fs::PermissionsExt};

use camino::Utf8Path;
use tempfile::NamedTempFile;

use crate::{EditError, files};

/// Writes `content` to a temporary file in `folder`, which a rename can then put in place atomically.
pub(crate) fn write_temporary(
    folder: &Utf8Path,
    content: &[u8],
) -> Result<NamedTempFile, EditError> {
    if content.len() as u64 > files::MAX_FILE_BYTES {
        return Err(EditError::Unusable(folder.into(), files::too_large()));
    }
    let io_error = |error| EditError::Io(folder.into(), error);
    // The umask applies to these, as it does for any new file.
    let permissions = Permissions::from_mode(0o666);
    let mut file = tempfile::Builder::new()
        .permissions(permissions)
        .tempfile_in(folder)
        .map_err(io_error)?;
    file.write_all(content).map_err(io_error)?;
    file.as_file().sync_all().map_err(io_error)?;
    Ok(file)
}
