//! Reads git's small files. A command may have put a pipe or a huge file in the place of one.

use std::{fs::File, io::Read};

use camino::Utf8Path;

const MAX_BYTES: u64 = 1 << 20;

/// Up to the first mebibyte of a regular file.
pub(crate) fn bytes(file: &Utf8Path) -> Option<Vec<u8>> {
    if !file.is_file() {
        return None;
    }
    let mut bytes = Vec::new();
    File::open(file)
        .ok()?
        .take(MAX_BYTES)
        .read_to_end(&mut bytes)
        .ok()?;
    Some(bytes)
}

/// Up to the first mebibyte of a regular file, as text.
pub(crate) fn text(file: &Utf8Path) -> Option<String> {
    Some(String::from_utf8_lossy(&bytes(file)?).into_owned())
}
