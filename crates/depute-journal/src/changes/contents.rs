//! Recovers the bytes of the versions that a file went through.
//!
//! The versions of merges and commands are [blobs]. Of a file tool's write, the record has only
//! the part that changed, so its versions are rebuilt from an earlier blob.

use std::io::{Cursor, Read};

use base64::prelude::{BASE64_STANDARD, Engine};
use camino::Utf8Path;
use depute_types::Content;

use super::{Cause, Changes};
use crate::{
    JournalError,
    blobs::{self, damaged},
    format::{self, Change},
    state::{State, Version},
};

impl Changes {
    /// Whether the version with this digest can be rebuilt from a file tool's write.
    pub(crate) fn can_rebuild(&self, digest: &str) -> bool {
        self.file_tool_writes().any(|write| involves(write, digest))
    }

    /// Opens one of the file's versions, of any size. `folder` is the run's.
    pub(crate) fn open(
        &self,
        version: &Version,
        folder: &Utf8Path,
    ) -> Result<Box<dyn Read>, JournalError> {
        match blobs::open_large(folder, &version.digest)? {
            Some(file) => Ok(Box::new(file)),
            None => Ok(Box::new(Cursor::new(self.read(&version.digest, folder)?))),
        }
    }

    /// Reads one of the file's states. If it has no mode on record, it gets `default_mode`.
    pub(crate) fn content(
        &self,
        state: &State,
        default_mode: u32,
        folder: &Utf8Path,
    ) -> Result<Option<Content>, JournalError> {
        let Some(version) = state else {
            return Ok(None);
        };
        let bytes = self.read(&version.digest, folder)?;
        Ok(Some(Content::from((
            bytes,
            version.mode.unwrap_or(default_mode),
        ))))
    }

    fn read(&self, digest: &str, folder: &Utf8Path) -> Result<Vec<u8>, JournalError> {
        let writes: Vec<_> = self.file_tool_writes().collect();
        let Some(last) = writes.iter().position(|write| involves(write, digest)) else {
            return blobs::read(folder, digest);
        };
        // A write has a blob of its old version only if that can't be derived from the write before.
        let builds_on_previous = |index: usize| {
            writes[index].since.is_some()
                || writes[index].old.as_ref() == Some(&writes[index - 1].new)
        };
        let first = (1..=last)
            .rfind(|&index| !builds_on_previous(index))
            .unwrap_or(0);

        let mut before = Vec::new();
        let mut after = match &writes[first].old {
            Some(digest) => blobs::read(folder, digest)?,
            None => Vec::new(),
        };
        for write in &writes[first..=last] {
            before = match &write.since {
                // Someone else changed the file between the two writes.
                Some(delta) => delta.apply(&after).ok_or_else(|| damaged(folder))?,
                None => after,
            };
            after = apply(write, &before).ok_or_else(|| damaged(folder))?;
        }
        [before, after]
            .into_iter()
            .find(|bytes| format::digest(bytes) == digest)
            .ok_or_else(|| damaged(folder))
    }

    fn file_tool_writes(&self) -> impl Iterator<Item = &Change> {
        self.attempts
            .iter()
            .filter_map(|attempt| match &attempt.cause {
                Cause::FileTool(write) => Some(write.as_ref()),
                Cause::Merge(_) | Cause::Command { .. } => None,
            })
    }
}

/// Whether either version of `write` has this digest.
fn involves(write: &Change, digest: &str) -> bool {
    write.new == digest || write.old.as_deref() == Some(digest)
}

/// Returns the bytes that `write` made of `old`, or `None` if it doesn't fit them.
fn apply(write: &Change, old: &[u8]) -> Option<Vec<u8>> {
    let [prefix_length, suffix_length] = write.kept;
    let prefix = old.get(..prefix_length)?;
    let suffix = &old[old.len().checked_sub(suffix_length)?..];
    let middle = BASE64_STANDARD.decode(&write.middle).ok()?;
    Some([prefix, &middle, suffix].concat())
}
