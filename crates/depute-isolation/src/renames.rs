//! Tells a file that was renamed from one that was only removed.

use std::collections::{HashMap, HashSet};

use depute_snapshot::FileId;
use depute_types::Content;

use crate::{edits::Change, write_log::WriteLog};

/// The new and edited files, to any of which a removed file may have been renamed.
pub(crate) struct RenameTargets<'a> {
    changes: Vec<&'a Change>,
    ids: HashSet<FileId>,
    contents: HashSet<&'a [u8]>,
    /// For each line, the indices in `changes` of the texts that have gained it.
    gained_lines: HashMap<&'a [u8], Vec<usize>>,
    write_log: &'a WriteLog,
}

impl<'a> RenameTargets<'a> {
    pub(crate) fn new(all_changes: &'a [Change], write_log: &'a WriteLog) -> Self {
        let mut targets = Self {
            changes: Vec::new(),
            ids: HashSet::new(),
            contents: HashSet::new(),
            gained_lines: HashMap::new(),
            write_log,
        };
        for change in all_changes {
            let Some(new) = &change.edit.new else {
                continue;
            };
            let index = targets.changes.len();
            targets.changes.push(change);
            targets.contents.insert(&new.bytes);
            if let Some(stat) = change.new_stat {
                targets.ids.insert(stat.id());
            }
            let old_lines = change.edit.old.as_ref().map(lines_of).unwrap_or_default();
            for line in lines_of(new).difference(&old_lines) {
                targets.gained_lines.entry(line).or_default().push(index);
            }
        }
        targets
    }

    /// Whether any target is the file that `removal` removed, perhaps edited since.
    pub(crate) fn has_successor_of(&self, removal: &Change) -> bool {
        let Some(old) = &removal.edit.old else {
            return false;
        };
        let has_same_id = removal
            .old_stat
            .is_some_and(|stat| stat.id().is_unique() && self.ids.contains(&stat.id()));
        let is_edited_copy = |target: &&Change| {
            self.write_log
                .first_write_found(&target.edit.path, Some(&old.bytes))
        };
        has_same_id
            || self.has_bytes(&old.bytes)
            || self.has_gained_half_of(old)
            || self.changes.iter().any(is_edited_copy)
    }

    /// Whether any target has exactly these bytes.
    pub(crate) fn has_bytes(&self, bytes: &[u8]) -> bool {
        self.contents.contains(bytes)
    }

    /// Whether any target has gained this line.
    pub(crate) fn has_gained(&self, line: &[u8]) -> bool {
        self.gained_lines.contains_key(line)
    }

    /// Whether one target has gained half of the lines of `old`, which is also git's threshold for a rename.
    fn has_gained_half_of(&self, old: &Content) -> bool {
        let lines = lines_of(old);
        let mut count_by_target = HashMap::<usize, usize>::new();
        for &index in lines
            .iter()
            .filter_map(|line| self.gained_lines.get(line))
            .flatten()
        {
            *count_by_target.entry(index).or_default() += 1;
        }
        count_by_target
            .values()
            .any(|count| count * 2 >= lines.len())
    }
}

/// Whether `new` has at least half of the lines of the text `old`.
pub(crate) fn is_similar(old: &Content, new: &Content) -> bool {
    let old_lines = lines_of(old);
    let new_lines = lines_of(new);
    !old_lines.is_empty() && old_lines.intersection(&new_lines).count() * 2 >= old_lines.len()
}

/// Returns the trimmed lines of a text, without the blank ones. Other content has no lines.
pub(crate) fn lines_of(content: &Content) -> HashSet<&[u8]> {
    if !content.is_text() {
        return HashSet::new();
    }
    content
        .bytes
        .split(|&byte| byte == b'\n')
        .map(<[u8]>::trim_ascii)
        .filter(|line| !line.is_empty())
        .collect()
}
