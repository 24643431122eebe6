//! A tree as it was at one moment, and how the disk differs from that now.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    fmt,
    fs::DirBuilder,
    io::{self, Read},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use camino::Utf8Path;
use depute_types::SavedFile;

use crate::{
    entry::{Difference, Entry, key, path_of},
    manifest::{Entries, Manifest},
    opener::Opener,
    scanner::{Found, Guide, Role, Scanner, Unlisted},
    stat::{self, Kind, Stat},
    store::{MAX_SMALL_BYTES, Request, Saved, Store, within_limits},
};

/// A write through a name outside the tree makes no event, so up to so many files with other names are always looked at.
const MAX_HARD_LINKS_CHECKED: usize = 200;

/// Is given the folders that are about to be listed, by their absolute paths.
pub(crate) type BeforeListing<'a> = &'a mut dyn FnMut(Vec<PathBuf>);

/// Every file, link and folder of a tree, with the bytes that were on the disk.
pub struct Snapshot {
    scanner: Scanner,
    store: Store,
    manifest: Manifest,
    entries: Entries,
    /// The files that have other names too. A write through one name makes no event for the others.
    hard_linked: BTreeSet<String>,
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Snapshot")
            .field("scanner", &self.scanner)
            .finish_non_exhaustive()
    }
}

struct Rescan<'a> {
    entries: &'a Entries,
    before_listing: BeforeListing<'a>,
}

impl Guide for Rescan<'_> {
    fn was_listed(&self, folder: &Path) -> bool {
        self.entries
            .get(&key(folder))
            .is_some_and(|entry| !entry.has_content() && entry.unlisted.is_none())
    }

    fn had_too_many(&self, folder: &Path) -> bool {
        self.entries
            .get(&key(folder))
            .is_some_and(|entry| entry.unlisted == Some(Unlisted::TooMany))
    }

    fn before_listing(&mut self, folders: Vec<PathBuf>) {
        (self.before_listing)(folders);
    }
}

impl Snapshot {
    /// Takes one, and keeps it in `folder`. It saves the bytes of each file that is `wanted`, within the limits.
    pub fn take(
        scanner: Scanner,
        folder: &Utf8Path,
        wanted: impl Fn(&Entry) -> bool,
    ) -> io::Result<Self> {
        Self::take_watching(scanner, folder, wanted, &mut drop)
    }

    pub(crate) fn take_watching(
        scanner: Scanner,
        folder: &Utf8Path,
        wanted: impl Fn(&Entry) -> bool,
        before_listing: BeforeListing<'_>,
    ) -> io::Result<Self> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(folder)?;
        let mut snapshot = Self::with_entries(scanner, folder, Entries::new())?;
        let mut everything = snapshot.compare(&[PathBuf::new()], before_listing);
        snapshot.save(&mut everything, wanted);
        snapshot.advance(everything)?;
        Ok(snapshot)
    }

    /// Opens the one that was kept in `folder`.
    pub fn open(scanner: Scanner, folder: &Utf8Path) -> io::Result<Self> {
        Self::with_entries(scanner, folder, Manifest::new(folder).read()?)
    }

    fn with_entries(scanner: Scanner, folder: &Utf8Path, entries: Entries) -> io::Result<Self> {
        let numbers = entries.values().filter_map(|entry| match entry.saved {
            Some(Saved::Own(number)) => Some(number),
            _ => None,
        });
        let store = Store::open(folder, numbers.max().map_or(0, |last| last + 1))?;
        Ok(Self {
            scanner,
            store,
            manifest: Manifest::new(folder),
            entries,
            hard_linked: BTreeSet::new(),
        })
    }

    /// The tree's real path.
    pub fn root(&self) -> &Utf8Path {
        self.scanner.root()
    }

    /// What it has at this path.
    pub fn entry(&self, path: impl AsRef<Path>) -> Option<&Entry> {
        self.entries.get(&key(path.as_ref()))
    }

    /// What it has at and beneath this path.
    pub(crate) fn entries_within(
        &self,
        path: &Path,
    ) -> impl Iterator<Item = (&String, &Entry)> + use<'_> {
        let own = key(path);
        let prefix = if own.is_empty() {
            String::new()
        } else {
            format!("{own}/")
        };
        let beneath = self
            .entries
            .range(prefix.clone()..)
            .take_while(move |(key, _)| key.starts_with(&prefix));
        self.entries
            .get_key_value(&own)
            .filter(|_| !own.is_empty())
            .into_iter()
            .chain(beneath)
    }

    /// The bytes of one of its entries, if they were saved.
    pub fn read(&self, entry: &Entry) -> io::Result<Option<Vec<u8>>> {
        let Some(saved) = entry.saved else {
            return Ok(None);
        };
        let mut bytes = Vec::new();
        self.store.reader(saved)?.read_to_end(&mut bytes)?;
        Ok(Some(bytes))
    }

    pub(crate) fn saved_file(&self, entry: &Entry) -> Option<SavedFile> {
        Some(SavedFile {
            mode: entry.stat.mode,
            bytes: self.store.locate(entry.saved?),
        })
    }

    /// How the whole tree differs from it now, sorted by path.
    pub fn differences(&mut self) -> Vec<Difference> {
        self.compare(&[PathBuf::new()], &mut drop)
    }

    /// The same, where only these paths and what is beneath them can have been touched.
    pub(crate) fn differences_at(
        &mut self,
        mut touched: BTreeSet<PathBuf>,
        before_listing: BeforeListing<'_>,
    ) -> Vec<Difference> {
        if self.hard_linked.len() <= MAX_HARD_LINKS_CHECKED {
            touched.extend(self.hard_linked.iter().map(|key| path_of(key)));
        }
        // New rules change what is ignored all through their folder.
        let with_new_rules = touched
            .iter()
            .filter(|path| path.ends_with(".gitignore"))
            .filter_map(|path| path.parent());
        let with_new_rules = Vec::from_iter(with_new_rules.map(Path::to_owned));
        touched.extend(with_new_rules);
        let differences = self.compare(&self.starts(&touched), before_listing);

        let new_files = differences.iter().filter_map(Difference::new_file);
        let linked = HashSet::<u64>::from_iter(
            new_files
                .filter(|it| is_hard_linked(it))
                .map(|it| it.stat.inode),
        );
        if linked.is_empty() {
            return differences;
        }
        let other_names = self
            .entries
            .iter()
            .filter(|(_, entry)| linked.contains(&entry.stat.inode));
        touched.extend(other_names.map(|(key, _)| path_of(key)));
        self.compare(&self.starts(&touched), before_listing)
    }

    /// Those of the paths that lie beneath no other, and in a folder that was listed.
    fn starts(&self, touched: &BTreeSet<PathBuf>) -> Vec<PathBuf> {
        let is_listed = |folder: &Path| {
            self.entry(folder)
                .is_some_and(|it| !it.has_content() && it.unlisted.is_none())
        };
        let is_start = |path: &&PathBuf| {
            !path
                .ancestors()
                .skip(1)
                .any(|folder| touched.contains(folder))
                && path.parent().is_none_or(is_listed)
        };
        touched.iter().filter(is_start).cloned().collect()
    }

    fn compare(
        &mut self,
        starts: &[PathBuf],
        before_listing: BeforeListing<'_>,
    ) -> Vec<Difference> {
        let began = stat::now();
        let found = self.scanner.scan(
            starts,
            &mut Rescan {
                entries: &self.entries,
                before_listing,
            },
        );
        let mut opener = Opener::new(self.root());
        let mut still_there = HashSet::<&String>::new();
        let mut differences = Vec::new();
        for Found {
            path,
            stat,
            role,
            unlisted,
        } in found
        {
            let known = self.entries.get_key_value(&key(&path));
            still_there.extend(known.map(|(key, _)| key));
            if unlisted == Some(Unlisted::Unreadable) {
                still_there.extend(self.entries_within(&path).map(|(key, _)| key));
            }
            let old = known.map(|(_, entry)| *entry);
            if old.is_some_and(|old| {
                !old.is_racy && old.stat == stat && old.role == role && old.unlisted == unlisted
            }) {
                continue;
            }
            let mut new = Entry {
                stat,
                role,
                unlisted,
                saved: None,
                is_racy: stat.is_racy_at(began),
            };
            let same = old.filter(|old| self.has_same_content(old, &new, &mut opener, &path));
            new.saved = same.and_then(|old| old.saved);
            differences.push(Difference {
                path,
                old,
                new: Some(new),
                is_same_content: same.is_some(),
            });
        }
        for (key, old) in starts.iter().flat_map(|start| self.entries_within(start)) {
            if !still_there.contains(key) {
                differences.push(Difference {
                    path: path_of(key),
                    old: Some(*old),
                    new: None,
                    is_same_content: false,
                });
            }
        }
        differences.sort_by(|one, other| one.path.as_os_str().cmp(other.path.as_os_str()));
        differences
    }

    fn has_same_content(&self, old: &Entry, new: &Entry, opener: &mut Opener, path: &Path) -> bool {
        if !old.has_content() || old.stat.kind != new.stat.kind || old.stat.size != new.stat.size {
            return false;
        }
        // Git gives an object a new time when it writes the same one again, and a pack is too large to read for that.
        let is_same_pack = new.role == Role::GitObject
            && new.stat.size > MAX_SMALL_BYTES
            && old.stat.identity() == new.stat.identity();
        if is_same_pack || (old.stat == new.stat && !old.is_racy) {
            return true;
        }
        let compared = old
            .saved
            .and_then(|saved| self.store.is_same(saved, opener, path, new.stat.kind).ok());
        compared.unwrap_or_else(|| new.stat.looks_unchanged(&old.stat))
    }

    /// Saves the new side of these differences, as far as it is `wanted` and the limits allow.
    pub(crate) fn save(&mut self, differences: &mut [Difference], wanted: impl Fn(&Entry) -> bool) {
        let is_unsaved =
            |entry: &Entry| entry.has_content() && entry.saved.is_none() && wanted(entry);
        let mut opener = Opener::new(self.root());
        self.follow_renames(differences, &mut opener);

        let sizes = differences
            .iter()
            .map(|it| it.new.filter(is_unsaved).map_or(0, |entry| entry.stat.size));
        let within_limits = within_limits(sizes);
        let root = self.root().as_std_path().to_owned();
        if self.entries.is_empty() {
            let is_small =
                |entry: &Entry| entry.stat.kind == Kind::File && entry.stat.size <= MAX_SMALL_BYTES;
            let small = differences
                .iter()
                .enumerate()
                .filter_map(|(index, difference)| {
                    let new = difference
                        .new
                        .as_ref()
                        .filter(|new| within_limits[index] && is_unsaved(new) && is_small(new))?;
                    Some((index, difference.path.as_path(), new.stat.size))
                });
            for (index, saved) in self.store.pack(&root, &Vec::from_iter(small)) {
                if let Some(new) = &mut differences[index].new {
                    new.saved = Some(saved);
                }
            }
        }
        for (difference, may_copy) in differences.iter_mut().zip(within_limits) {
            let Some(new) = difference.new.as_mut().filter(|entry| is_unsaved(entry)) else {
                continue;
            };
            let is_immutable = new.role == Role::GitObject;
            let request = Request {
                path: &difference.path,
                stat: &new.stat,
                is_immutable,
                may_copy,
            };
            match self.store.save(&mut opener, &request) {
                Ok(saved) => new.saved = saved,
                // It went between the listing and now.
                Err(_) if Stat::of(root.join(&difference.path)).is_none() => difference.new = None,
                // A later change of it is named as one that can't be undone.
                Err(_) => {}
            }
        }
    }

    /// Lets a renamed file keep the copy that it has.
    fn follow_renames(&self, differences: &mut [Difference], opener: &mut Opener) {
        let given_up = differences
            .iter()
            .filter(|it| !it.is_same_content)
            .filter_map(Difference::old_file);
        let mut copies = HashMap::<_, _>::from_iter(
            given_up.filter_map(|old| Some((old.stat.identity(), old.saved?))),
        );
        for difference in differences.iter_mut().filter(|it| !it.is_same_content) {
            let Some(new) = difference.new.as_mut().filter(|entry| entry.has_content()) else {
                continue;
            };
            if difference
                .old
                .is_some_and(|old| old.stat.identity() == new.stat.identity())
            {
                continue;
            }
            let copy = copies.remove(&new.stat.identity());
            new.saved = copy.filter(|&saved| {
                self.store
                    .is_same(saved, opener, &difference.path, new.stat.kind)
                    .unwrap_or(false)
            });
        }
    }

    /// Takes the new side of these differences for its own, and drops the old.
    ///
    /// After an error it is still right in memory, but can't be [opened](Self::open).
    pub(crate) fn advance(&mut self, differences: Vec<Difference>) -> io::Result<()> {
        let in_use = HashSet::<Saved>::from_iter(differences.iter().filter_map(|it| it.new?.saved));
        let outdated = differences
            .iter()
            .filter_map(|it| it.old?.saved)
            .filter(|saved| !in_use.contains(saved));
        let outdated = Vec::from_iter(outdated);
        let mut changed = Vec::with_capacity(differences.len());
        for Difference { path, new, .. } in differences {
            let key = key(&path);
            if new.as_ref().is_some_and(is_hard_linked) {
                self.hard_linked.insert(key.clone());
            } else {
                self.hard_linked.remove(&key);
            }
            match new {
                Some(entry) => self.entries.insert(key.clone(), entry),
                None => self.entries.remove(&key),
            };
            changed.push(key);
        }
        let updated = self.manifest.update(&self.entries, &changed);
        for saved in outdated {
            self.store.release(saved);
        }
        updated
    }
}

fn is_hard_linked(entry: &Entry) -> bool {
    entry.stat.kind == Kind::File && entry.stat.links > 1 && !entry.role.is_gits()
}
