//! Says which of git's objects a file is a version of, without running the filters that lie between the two.

use std::collections::BTreeMap;

use camino::Utf8Path;
use depute_git::{GitFolder, IndexEntry};
use depute_snapshot::Stat;
use depute_types::Content;

use crate::Error;

/// A repository's index at one moment. It is empty if it can't be read.
#[derive(Default)]
pub(crate) struct Index {
    entries: BTreeMap<String, IndexEntry>,
    /// When it was written, in nanoseconds.
    written: i64,
}

/// One version of the file that git knows by this name.
pub(crate) struct FileVersion<'a> {
    pub(crate) name: &'a str,
    pub(crate) content: &'a Content,
    pub(crate) stat: Option<Stat>,
}

impl Index {
    pub(crate) fn read(git: &GitFolder, file: &Utf8Path) -> Self {
        let entries = git.index_entries(file).unwrap_or_default();
        Self {
            entries,
            written: Stat::of(file).map_or(0, |stat| stat.modified),
        }
    }

    pub(crate) fn entry(&self, name: &str) -> Option<&IndexEntry> {
        self.entries.get(name)
    }

    /// For each file, the objects that it may be: by its bytes, by those with line ends as git stores them, and by this
    /// index, which knows the files that a filter has changed.
    pub(crate) fn objects(
        &self,
        git: &GitFolder,
        files: &[FileVersion<'_>],
    ) -> Result<Vec<Vec<String>>, Error> {
        let converted = Vec::from_iter(files.iter().map(|file| with_bare_line_ends(file.content)));
        let mut contents = Vec::new();
        for (file, converted) in files.iter().zip(&converted) {
            contents.push(&file.content.bytes[..]);
            contents.extend(converted.as_deref());
        }
        let mut hashed = git.hash_blobs(&contents)?.into_iter();
        let objects_of = |(file, converted): (&FileVersion<'_>, &Option<Vec<u8>>)| {
            let mut objects =
                Vec::from_iter(hashed.by_ref().take(1 + usize::from(converted.is_some())));
            let staged = self
                .entry(file.name)
                .filter(|entry| !objects.contains(&entry.object));
            objects.extend(
                staged
                    .filter(|entry| self.vouches_for(git, entry, file))
                    .map(|it| it.object.clone()),
            );
            objects
        };
        Ok(files.iter().zip(&converted).map(objects_of).collect())
    }

    /// Whether the file is this entry's object, though its bytes are not.
    fn vouches_for(&self, git: &GitFolder, entry: &IndexEntry, file: &FileVersion<'_>) -> bool {
        let Some(stat) = file
            .stat
            .filter(|stat| entry.describes(stat.size, stat.modified))
        else {
            return false;
        };
        // An edit in the moment when the index was written leaves the time as it is. Another size shows a filter.
        stat.modified < self.written
            || git
                .read_blob(&entry.object)
                .is_ok_and(|blob| blob.len() as u64 != stat.size)
    }
}

/// `None` unless it is a text with a carriage return before some line's end.
pub(crate) fn with_bare_line_ends(content: &Content) -> Option<Vec<u8>> {
    let lines = content.bytes.split_inclusive(|&byte| byte == b'\n');
    let bare = lines.flat_map(|line| {
        line.strip_suffix(b"\r\n")
            .map_or([line, b""], |line| [line, b"\n"])
    });
    let bare = Vec::from_iter(bare).concat();
    (content.is_text() && bare.len() < content.bytes.len()).then_some(bare)
}
