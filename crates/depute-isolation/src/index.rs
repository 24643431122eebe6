//! Works out which of git's objects a file corresponds to, without running the filters that convert
//! between the two.

use std::collections::BTreeMap;

use camino::Utf8Path;
use depute_git::{GitFolder, IndexEntry};
use depute_snapshot::Stat;
use depute_types::Content;

use crate::Error;

/// A repository's index at one moment.
#[derive(Default)]
pub(crate) struct Index {
    entries: BTreeMap<String, IndexEntry>,
    /// When the index was written, in nanoseconds.
    written_at: i64,
}

/// One version of a file.
pub(crate) struct FileVersion<'a> {
    /// The name by which git knows the file.
    pub(crate) name: &'a str,
    pub(crate) content: &'a Content,
    pub(crate) stat: Option<Stat>,
}

/// The ids of the objects that git may have stored for one version of a file. There are none if the
/// file doesn't exist.
#[derive(Default)]
pub(crate) struct PossibleObjects(Vec<String>);

impl PossibleObjects {
    pub(crate) fn ids(&self) -> &[String] {
        &self.0
    }

    pub(crate) fn contains(&self, object: &String) -> bool {
        self.0.contains(object)
    }

    /// Whether the version is the one that a commit has. A missing file matches a commit without it.
    pub(crate) fn matches(&self, committed: Option<&String>) -> bool {
        match committed {
            Some(object) => self.contains(object),
            None => self.0.is_empty(),
        }
    }
}

impl Index {
    /// Reads the index in `file`. One that can't be read counts as empty.
    pub(crate) fn read(git: &GitFolder, file: &Utf8Path) -> Self {
        Self {
            entries: git.index_entries(file).unwrap_or_default(),
            written_at: Stat::of(file).map_or(0, |stat| stat.modified),
        }
    }

    pub(crate) fn entry(&self, name: &str) -> Option<&IndexEntry> {
        self.entries.get(name)
    }

    /// Returns the possible objects of each file, with one run of git for all.
    ///
    /// They are the hash of its bytes, the hash with its line endings converted, and the object in
    /// this index, which is how we know a file that a filter has changed.
    pub(crate) fn possible_objects(
        &self,
        git: &GitFolder,
        files: &[FileVersion<'_>],
    ) -> Result<Vec<PossibleObjects>, Error> {
        let converted: Vec<_> = files
            .iter()
            .map(|file| with_lf_endings(file.content))
            .collect();
        let mut blobs = Vec::new();
        for (file, converted) in files.iter().zip(&converted) {
            blobs.push(file.content.bytes.as_slice());
            if let Some(converted) = converted {
                blobs.push(converted);
            }
        }
        let mut hashes = git.hash_blobs(&blobs)?.into_iter();

        let mut all = Vec::with_capacity(files.len());
        for (file, converted) in files.iter().zip(&converted) {
            let blob_count = if converted.is_some() { 2 } else { 1 };
            let mut objects: Vec<_> = hashes.by_ref().take(blob_count).collect();
            if let Some(entry) = self.entry(file.name)
                && !objects.contains(&entry.object)
                && self.is_filtered_form(git, entry, file)
            {
                objects.push(entry.object.clone());
            }
            all.push(PossibleObjects(objects));
        }
        Ok(all)
    }

    /// Whether `entry` was made from this version of the file, even though their bytes differ.
    fn is_filtered_form(
        &self,
        git: &GitFolder,
        entry: &IndexEntry,
        file: &FileVersion<'_>,
    ) -> bool {
        let Some(stat) = file.stat else {
            return false;
        };
        if !entry.describes(stat.size, stat.modified) {
            return false;
        }
        // An edit at the very moment when the index was written leaves the file's time unchanged.
        // Then only an object of another size shows that a filter caused the difference.
        stat.modified < self.written_at
            || git
                .read_blob(&entry.object)
                .is_ok_and(|blob| blob.len() as u64 != stat.size)
    }
}

/// Converts CRLF line endings to LF. Returns `None` if `content` is not a text, or has no CRLF.
pub(crate) fn with_lf_endings(content: &Content) -> Option<Vec<u8>> {
    if !content.is_text() {
        return None;
    }
    let mut converted = Vec::with_capacity(content.bytes.len());
    for line in content.bytes.split_inclusive(|&byte| byte == b'\n') {
        if let Some(text) = line.strip_suffix(b"\r\n") {
            converted.extend_from_slice(text);
            converted.push(b'\n');
        } else {
            converted.extend_from_slice(line);
        }
    }
    (converted.len() < content.bytes.len()).then_some(converted)
}
