//! Copies the bytes of new and changed files into a snapshot's store.

use std::collections::HashMap;

use super::Snapshot;
use crate::{
    entry::{Difference, GitRole, SnapshotEntry},
    opener::Opener,
    stat::{FileKind, Stat},
    store::{MAX_SMALL_BYTES, SaveRequest, SmallFile, within_limits},
};

impl Snapshot {
    /// Saves the new side of each difference that `should_save` accepts, as far as the limits allow.
    pub(crate) fn save(
        &mut self,
        differences: &mut [Difference],
        should_save: impl Fn(&SnapshotEntry) -> bool,
    ) {
        let needs_saving = |entry: &SnapshotEntry| {
            entry.has_content() && entry.saved.is_none() && should_save(entry)
        };
        let mut opener = Opener::new(self.root());
        self.reuse_copies_of_renamed_files(differences, &mut opener);

        let sizes = differences.iter().map(|difference| {
            let unsaved = difference.new.filter(needs_saving);
            unsaved.map_or(0, |entry| entry.stat.size)
        });
        let fits = within_limits(sizes);
        let is_first_scan = self.entries.is_empty();
        if is_first_scan {
            self.pack_small_files(differences, &fits, needs_saving);
        }
        for (difference, may_copy) in differences.iter_mut().zip(fits) {
            if difference.new.as_ref().is_some_and(needs_saving) {
                self.save_file(difference, may_copy, &mut opener);
            }
        }
    }

    /// Lets each renamed file keep the copy that was saved under its old name.
    fn reuse_copies_of_renamed_files(&self, differences: &mut [Difference], opener: &mut Opener) {
        let mut old_copies: HashMap<_, _> = differences
            .iter()
            .filter(|difference| !difference.is_same_content)
            .filter_map(Difference::old_file)
            .filter_map(|old| Some((old.stat.id(), old.saved?)))
            .collect();
        for difference in differences {
            let Some(new) = &mut difference.new else {
                continue;
            };
            let id = new.stat.id();
            let is_edited_in_place = difference.old.is_some_and(|old| old.stat.id() == id);
            if difference.is_same_content || !new.has_content() || is_edited_in_place {
                continue;
            }
            new.saved = old_copies.remove(&id).filter(|&location| {
                let matches = self
                    .store
                    .matches(location, opener, &difference.path, new.stat.kind);
                matches.unwrap_or(false)
            });
        }
    }

    /// Saves the small files in the store's pack. `fits` says which differences are within the limits.
    fn pack_small_files(
        &self,
        differences: &mut [Difference],
        fits: &[bool],
        needs_saving: impl Fn(&SnapshotEntry) -> bool,
    ) {
        let mut small_files = Vec::new();
        for (index, difference) in differences.iter().enumerate() {
            if let Some(new) = &difference.new
                && fits[index]
                && needs_saving(new)
                && new.stat.kind == FileKind::File
                && new.stat.size <= MAX_SMALL_BYTES
            {
                small_files.push(SmallFile {
                    index,
                    path: &difference.path,
                    size: new.stat.size,
                });
            }
        }
        for (index, location) in self.store.pack(self.root(), &small_files) {
            if let Some(new) = &mut differences[index].new {
                new.saved = Some(location);
            }
        }
    }

    fn save_file(&mut self, difference: &mut Difference, may_copy: bool, opener: &mut Opener) {
        let Some(new) = &mut difference.new else {
            return;
        };
        let request = SaveRequest {
            path: &difference.path,
            stat: &new.stat,
            is_immutable: new.role == GitRole::GitObject,
            may_copy,
        };
        match self.store.save(opener, &request) {
            Ok(location) => new.saved = location,
            // The file was removed after it was listed.
            Err(_) if Stat::of(self.root().as_std_path().join(&difference.path)).is_none() => {
                difference.new = None
            }
            // The file stays unsaved, so a later change of it is reported as a loss.
            Err(_) => {}
        }
    }
}
