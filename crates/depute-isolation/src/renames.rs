//! Tells a file that was renamed from one that was only removed.

use std::collections::{HashMap, HashSet};

use depute_types::Content;

use crate::{edits::Change, written::Written};

/// The files of a change that something may have been renamed to.
pub(crate) struct Destinations<'a> {
    changes: Vec<&'a Change>,
    identities: HashSet<(u64, Option<i64>)>,
    contents: HashSet<&'a [u8]>,
    /// For each line, the positions in `changes` of the texts that have gained it.
    lines: HashMap<&'a [u8], Vec<usize>>,
    written: &'a Written,
}

impl<'a> Destinations<'a> {
    pub(crate) fn new(all: &'a [Change], written: &'a Written) -> Self {
        let changes = Vec::from_iter(all.iter().filter(|change| change.edit.new.is_some()));
        let mut lines = HashMap::<_, Vec<_>>::new();
        for (position, change) in changes.iter().enumerate() {
            for line in
                lines_of(change.edit.new.as_ref()).difference(&lines_of(change.edit.old.as_ref()))
            {
                lines.entry(*line).or_default().push(position);
            }
        }
        Self {
            identities: changes
                .iter()
                .filter_map(|change| Some(change.new_stat?.identity()))
                .collect(),
            contents: changes
                .iter()
                .filter_map(|change| Some(&change.edit.new.as_ref()?.bytes[..]))
                .collect(),
            changes,
            lines,
            written,
        }
    }

    /// Whether one of them is the file that this change removed, perhaps edited since.
    pub(crate) fn has(&self, removal: &Change) -> bool {
        let Some(old) = &removal.edit.old else {
            return false;
        };
        let is_edited_copy =
            |change: &&Change| self.written.began_with(&change.edit.path, Some(&old.bytes));
        // Without a time of birth, an inode's number may just have been used again.
        let identity = removal
            .old_stat
            .map(|stat| stat.identity())
            .filter(|(_, born)| born.is_some());
        identity.is_some_and(|identity| self.identities.contains(&identity))
            || self.contents.contains(&old.bytes[..])
            || self.has_half_of(old)
            || self.changes.iter().any(is_edited_copy)
    }

    /// Whether one of them has exactly these bytes.
    pub(crate) fn has_bytes(&self, bytes: &[u8]) -> bool {
        self.contents.contains(bytes)
    }

    /// Whether one of them has gained this line.
    pub(crate) fn has_gained(&self, line: &[u8]) -> bool {
        self.lines.contains_key(line)
    }

    /// Git has the same measure for a rename.
    fn has_half_of(&self, old: &Content) -> bool {
        let lines = lines_of(Some(old));
        let mut shared = HashMap::<usize, usize>::new();
        for position in lines
            .iter()
            .filter_map(|line| self.lines.get(line))
            .flatten()
        {
            *shared.entry(*position).or_default() += 1;
        }
        shared.values().any(|count| count * 2 >= lines.len())
    }
}

/// Whether `new` has at least half of the lines of the text `old`.
pub(crate) fn is_similar(old: &Content, new: &Content) -> bool {
    let (old, new) = (lines_of(Some(old)), lines_of(Some(new)));
    !old.is_empty() && old.intersection(&new).count() * 2 >= old.len()
}

/// The lines of a text that aren't blank, without the space around them.
pub(crate) fn lines_of(content: Option<&Content>) -> HashSet<&[u8]> {
    let lines = content
        .filter(|it| it.is_text())
        .into_iter()
        .flat_map(|it| it.bytes.split(|&byte| byte == b'\n'));
    lines
        .map(<[u8]>::trim_ascii)
        .filter(|line| !line.is_empty())
        .collect()
}
