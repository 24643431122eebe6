//! The versions of the files that a run changed.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use camino::Utf8PathBuf;
use serde::Serialize;

use crate::{
    JournalError, Record,
    error::at,
    format::{self, Change},
};

/// What a run made of one file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct FileDiff {
    /// The file, relative to the project.
    pub path: Utf8PathBuf,
    /// A unified diff, from before its first change to after its last.
    pub diff: String,
}

impl Record {
    /// The diff of each file that the run's file tools changed.
    pub fn diffs(&self) -> Result<Vec<FileDiff>, JournalError> {
        let diff = |(path, changes): (&Utf8PathBuf, &Vec<Change>)| {
            let original = changes.first().and_then(|change| change.old.as_ref());
            let old = original.map(|digest| self.stored(digest)).transpose()?.unwrap_or_default();
            let new = self.replay(changes)?;
            let (old, new) = (String::from_utf8_lossy(&old), String::from_utf8_lossy(&new));
            let from = if original.is_some() { format!("a/{path}") } else { "/dev/null".into() };
            let lines =
                similar::TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(&*old, &*new);
            Ok(FileDiff {
                path: path.clone(),
                diff: lines.unified_diff().header(&from, &format!("b/{path}")).to_string(),
            })
        };
        self.changes.iter().map(diff).collect()
    }

    /// A file's bytes after these changes.
    fn replay(&self, changes: &[Change]) -> Result<Vec<u8>, JournalError> {
        let (mut bytes, mut digest) = (Vec::new(), None);
        for change in changes {
            if change.old.as_ref() != digest {
                bytes = change.old.as_ref().map(|old| self.stored(old)).transpose()?.unwrap_or_default();
            }
            let ([start, end], middle) = (change.kept, BASE64_STANDARD.decode(&change.middle).ok());
            let kept = bytes.get(..start).zip(bytes.len().checked_sub(end).map(|from| &bytes[from..]));
            let ((head, tail), middle) = kept.zip(middle).ok_or_else(|| self.lost())?;
            (bytes, digest) = ([head, &middle, tail].concat(), Some(&change.new));
        }
        Ok(bytes)
    }

    /// The version with this digest, from its copy or from the changes that led to it.
    pub(crate) fn version(&self, digest: &str, earlier: &[Change]) -> Result<Vec<u8>, JournalError> {
        let bytes = if earlier.last().is_some_and(|last| last.new == digest) {
            self.replay(earlier)?
        } else {
            self.stored(digest)?
        };
        if format::digest(&bytes) == digest { Ok(bytes) } else { Err(self.lost()) }
    }

    fn stored(&self, digest: &str) -> Result<Vec<u8>, JournalError> {
        let path = self.folder.join(digest);
        std::fs::read(&path).map_err(at(&path))
    }

    fn lost(&self) -> JournalError {
        at(&self.folder)(std::io::Error::other("the stored copy of a file is damaged"))
    }
}
