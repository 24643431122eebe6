//! The latest version of files that may change again, so that the next can be stored as a difference.

use std::collections::HashMap;

use camino::{Utf8Path, Utf8PathBuf};
use parking_lot::Mutex;

const MAX_BYTES: usize = 64 << 20;

/// Each file's digest and bytes.
#[derive(Default)]
pub(crate) struct Recent(Mutex<HashMap<Utf8PathBuf, (String, Vec<u8>)>>);

impl Recent {
    pub(crate) fn take(&self, path: &Utf8Path) -> Option<(String, Vec<u8>)> {
        self.0.lock().remove(path)
    }

    pub(crate) fn keep(&self, path: &Utf8Path, digest: &str, bytes: &[u8]) {
        let mut kept = self.0.lock();
        if kept.values().map(|(_, bytes)| bytes.len()).sum::<usize>() + bytes.len() > MAX_BYTES {
            kept.clear();
        }
        kept.insert(path.into(), (digest.into(), bytes.into()));
    }
}
