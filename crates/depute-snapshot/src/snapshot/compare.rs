//! Finds how the disk differs from a snapshot.

use std::{
    collections::{BTreeSet, HashSet},
    path::{Path, PathBuf},
};

use super::Snapshot;
use crate::{
    entry::{Difference, GitRole, SnapshotEntry, Unlisted},
    opener::Opener,
    path_key,
    scanner::{BeforeListing, ScannedPath},
    stat,
    store::MAX_SMALL_BYTES,
};

/// A write through a hard link outside the tree causes no event. So hard-linked files are checked
/// every time, unless there are more than this.
const MAX_HARD_LINKS_CHECKED: usize = 200;

impl Snapshot {
    /// Returns how the whole tree now differs from the snapshot, sorted by path.
    pub fn differences(&mut self) -> Vec<Difference> {
        self.compare(&[PathBuf::new()], &mut drop)
    }

    /// Returns the differences, given that only `touched` and what lies beneath can have changed.
    pub(crate) fn differences_at(
        &mut self,
        mut touched: BTreeSet<PathBuf>,
        before_listing: BeforeListing<'_>,
    ) -> Vec<Difference> {
        if self.hard_linked.len() <= MAX_HARD_LINKS_CHECKED {
            touched.extend(self.hard_linked.iter().map(|key| path_key::decode(key)));
        }
        // New ignore rules can change the role of anything in their folder.
        let folders_with_new_rules: Vec<_> = touched
            .iter()
            .filter(|path| path.ends_with(".gitignore"))
            .filter_map(|path| path.parent())
            .map(Path::to_owned)
            .collect();
        touched.extend(folders_with_new_rules);
        let differences = self.compare(&self.scan_starts(&touched), before_listing);

        // A change of a hard-linked file is a change of all its names, so compare again with those.
        let linked_inodes: HashSet<u64> = differences
            .iter()
            .filter_map(Difference::new_file)
            .filter(|entry| entry.is_hard_linked())
            .map(|entry| entry.stat.inode)
            .collect();
        if linked_inodes.is_empty() {
            return differences;
        }
        for (key, entry) in &self.entries {
            if linked_inodes.contains(&entry.stat.inode) {
                touched.insert(path_key::decode(key));
            }
        }
        self.compare(&self.scan_starts(&touched), before_listing)
    }

    /// Returns the touched paths that lie in a listed folder, and beneath no other touched path.
    fn scan_starts(&self, touched: &BTreeSet<PathBuf>) -> Vec<PathBuf> {
        let is_outermost = |path: &Path| {
            !path
                .ancestors()
                .skip(1)
                .any(|folder| touched.contains(folder))
        };
        let is_listed = |folder: &Path| {
            self.entry(folder)
                .is_some_and(SnapshotEntry::is_listed_folder)
        };
        touched
            .iter()
            .filter(|path| is_outermost(path) && path.parent().is_none_or(is_listed))
            .cloned()
            .collect()
    }

    /// Returns the differences at and beneath the paths in `starts`, sorted by path.
    pub(super) fn compare(
        &mut self,
        starts: &[PathBuf],
        before_listing: BeforeListing<'_>,
    ) -> Vec<Difference> {
        let scan_time = stat::now();
        let found = self.scanner.scan(starts, &self.entries, before_listing);

        let mut opener = Opener::new(self.root());
        let mut present = HashSet::<&String>::new();
        let mut differences = Vec::new();
        for scanned in found {
            let mut old = None;
            if let Some((key, entry)) = self.entries.get_key_value(&path_key::encode(&scanned.path))
            {
                present.insert(key);
                old = Some(*entry);
            }
            if scanned.unlisted == Some(Unlisted::Unreadable) {
                // We can't see into the folder, which doesn't mean that its files are gone.
                present.extend(self.entries_within(&scanned.path).map(|(key, _)| key));
            }
            if !old.is_some_and(|old| is_surely_unchanged(&old, &scanned)) {
                differences.push(self.difference(old, scanned, scan_time, &mut opener));
            }
        }
        for (key, old) in starts.iter().flat_map(|start| self.entries_within(start)) {
            if !present.contains(key) {
                differences.push(Difference {
                    path: path_key::decode(key),
                    old: Some(*old),
                    new: None,
                    is_same_content: false,
                });
            }
        }
        differences.sort_by(|one, other| one.path.as_os_str().cmp(other.path.as_os_str()));
        differences
    }

    /// Builds the difference for a path that exists. If the bytes are the same, it reuses their copy.
    fn difference(
        &self,
        old: Option<SnapshotEntry>,
        scanned: ScannedPath,
        scan_time: i64,
        opener: &mut Opener,
    ) -> Difference {
        let same_content = old.filter(|old| self.has_same_content(old, &scanned, opener));
        let new = SnapshotEntry {
            stat: scanned.stat,
            role: scanned.role,
            unlisted: scanned.unlisted,
            saved: same_content.and_then(|old| old.saved),
            is_racy: scanned.stat.is_racy_at(scan_time),
        };
        Difference {
            path: scanned.path,
            old,
            new: Some(new),
            is_same_content: same_content.is_some(),
        }
    }

    fn has_same_content(
        &self,
        old: &SnapshotEntry,
        new: &ScannedPath,
        opener: &mut Opener,
    ) -> bool {
        if !old.has_content() || old.stat.kind != new.stat.kind || old.stat.size != new.stat.size {
            return false;
        }
        // Git touches an object when it would write the same one again, and a pack is too large to
        // read each time that happens.
        let is_same_pack = new.role == GitRole::GitObject
            && new.stat.size > MAX_SMALL_BYTES
            && old.stat.id() == new.stat.id();
        if is_same_pack || (old.stat == new.stat && !old.is_racy) {
            return true;
        }
        if let Some(location) = old.saved
            && let Ok(is_same) = self
                .store
                .matches(location, opener, &new.path, new.stat.kind)
        {
            return is_same;
        }
        new.stat.looks_unchanged(&old.stat)
    }
}

/// Whether the metadata alone proves that nothing has changed.
fn is_surely_unchanged(old: &SnapshotEntry, new: &ScannedPath) -> bool {
    !old.is_racy && old.stat == new.stat && old.role == new.role && old.unlisted == new.unlisted
}
