//! A cache of the latest versions of files, so that their next versions can be stored as deltas.

use std::collections::HashMap;

use camino::{Utf8Path, Utf8PathBuf};
use parking_lot::Mutex;

const MAX_BYTES: usize = 64 << 20;

/// The digest and the bytes of each file's latest version. It forgets them all when it is full.
#[derive(Default)]
pub(crate) struct Recent(Mutex<HashMap<Utf8PathBuf, (String, Vec<u8>)>>);

impl Recent {
    /// Removes a file from the cache, and returns its digest and bytes.
    pub(crate) fn take(&self, path: &Utf8Path) -> Option<(String, Vec<u8>)> {
        self.0.lock().remove(path)
    }

    pub(crate) fn keep(&self, path: &Utf8Path, digest: &str, bytes: &[u8]) {
        let mut versions = self.0.lock();
        let used: usize = versions.values().map(|(_, bytes)| bytes.len()).sum();
        if used + bytes.len() > MAX_BYTES {
            versions.clear();
        }
        versions.insert(path.into(), (digest.into(), bytes.into()));
    }
}
