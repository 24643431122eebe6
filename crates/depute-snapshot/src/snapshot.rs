//! A tree as it was at one moment.

mod compare;
mod save;

use std::{
    collections::{BTreeSet, HashSet},
    fmt,
    fs::DirBuilder,
    io::{self, Read},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use camino::Utf8Path;
use depute_types::SavedFile;

use crate::{
    entry::{Difference, SnapshotEntry},
    manifest::{Entries, Manifest},
    path_key,
    scanner::{BeforeListing, Scanner},
    store::{Store, StoreLocation},
};

/// Every file, link and folder of a tree, with the bytes that were on the disk.
pub struct Snapshot {
    scanner: Scanner,
    store: Store,
    manifest: Manifest,
    entries: Entries,
    /// The keys of the files that have further names. A write through one name causes no event for
    /// the others.
    hard_linked: BTreeSet<String>,
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Snapshot")
            .field("scanner", &self.scanner)
            .finish_non_exhaustive()
    }
}

impl Snapshot {
    /// Takes a snapshot of the scanner's tree, and stores it in `folder`.
    ///
    /// It saves the bytes of each file that `should_save` accepts, as far as the
    /// [limits](crate::within_limits) allow.
    pub fn take(
        scanner: Scanner,
        folder: &Utf8Path,
        should_save: impl Fn(&SnapshotEntry) -> bool,
    ) -> io::Result<Self> {
        Self::take_watching(scanner, folder, should_save, &mut drop)
    }

    /// [Takes](Self::take) a snapshot, and tells `before_listing` of each folder.
    pub(crate) fn take_watching(
        scanner: Scanner,
        folder: &Utf8Path,
        should_save: impl Fn(&SnapshotEntry) -> bool,
        before_listing: BeforeListing<'_>,
    ) -> io::Result<Self> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(folder)?;
        let mut snapshot = Self::with_entries(scanner, folder, Entries::new())?;
        let mut everything = snapshot.compare(&[PathBuf::new()], before_listing);
        snapshot.save(&mut everything, should_save);
        snapshot.advance(everything)?;
        Ok(snapshot)
    }

    /// Opens the snapshot that is stored in `folder`.
    pub fn open(scanner: Scanner, folder: &Utf8Path) -> io::Result<Self> {
        Self::with_entries(scanner, folder, Manifest::new(folder).read()?)
    }

    fn with_entries(scanner: Scanner, folder: &Utf8Path, entries: Entries) -> io::Result<Self> {
        let in_use = entries.values().filter_map(|entry| entry.saved);
        Ok(Self {
            scanner,
            store: Store::open(folder, in_use)?,
            manifest: Manifest::new(folder),
            entries,
            hard_linked: BTreeSet::new(),
        })
    }

    /// The tree's real path.
    pub fn root(&self) -> &Utf8Path {
        self.scanner.root()
    }

    /// Returns the entry for a path in the tree.
    pub fn entry(&self, path: impl AsRef<Path>) -> Option<&SnapshotEntry> {
        self.entries.get(&path_key::encode(path.as_ref()))
    }

    /// Returns every entry, with the key of its path.
    pub(crate) fn all_entries(&self) -> impl Iterator<Item = (&String, &SnapshotEntry)> {
        self.entries.iter()
    }

    /// Returns the entries at and beneath `path`, with their keys.
    pub(crate) fn entries_within(
        &self,
        path: &Path,
    ) -> impl Iterator<Item = (&String, &SnapshotEntry)> + use<'_> {
        let mut prefix = path_key::encode(path);
        // The root's empty key is a prefix of every key, its own included.
        let mut at_path = None;
        if !prefix.is_empty() {
            at_path = self.entries.get_key_value(&prefix);
            prefix.push('/');
        }
        let beneath = self
            .entries
            .range(prefix.clone()..)
            .take_while(move |(key, _)| key.starts_with(&prefix));
        at_path.into_iter().chain(beneath)
    }

    /// Reads the bytes of one of the snapshot's entries, or returns `None` if they weren't saved.
    pub fn read(&self, entry: &SnapshotEntry) -> io::Result<Option<Vec<u8>>> {
        let Some(location) = entry.saved else {
            return Ok(None);
        };
        let mut bytes = Vec::new();
        self.store.reader(location)?.read_to_end(&mut bytes)?;
        Ok(Some(bytes))
    }

    /// Tells a recorder where to find the bytes of an entry, if they were saved.
    pub(crate) fn saved_file(&self, entry: &SnapshotEntry) -> Option<SavedFile> {
        Some(SavedFile {
            mode: entry.stat.mode,
            bytes: self.store.locate(entry.saved?),
        })
    }

    /// Replaces the old side of each difference with the new one, and frees the old bytes.
    ///
    /// After an error the snapshot is still right in memory, but can't be [opened](Self::open).
    pub(crate) fn advance(&mut self, differences: Vec<Difference>) -> io::Result<()> {
        let still_used: HashSet<StoreLocation> = differences
            .iter()
            .filter_map(|difference| difference.new?.saved)
            .collect();
        let mut unused = Vec::new();
        let mut changed_keys = Vec::with_capacity(differences.len());
        for Difference { path, old, new, .. } in differences {
            if let Some(location) = old.and_then(|entry| entry.saved)
                && !still_used.contains(&location)
            {
                unused.push(location);
            }
            let key = path_key::encode(&path);
            if new.is_some_and(|entry| entry.is_hard_linked()) {
                self.hard_linked.insert(key.clone());
            } else {
                self.hard_linked.remove(&key);
            }
            match new {
                Some(entry) => self.entries.insert(key.clone(), entry),
                None => self.entries.remove(&key),
            };
            changed_keys.push(key);
        }
        // The manifest goes first, so that it never refers to bytes that are gone.
        let updated = self.manifest.update(&self.entries, &changed_keys);
        for location in unused {
            self.store.remove(location);
        }
        updated
    }
}
