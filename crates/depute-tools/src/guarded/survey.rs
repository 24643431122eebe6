//! What some places hold, with links followed. A large folder is walked once, and then watched.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    ffi::OsString,
    fs::Metadata,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::{SystemTime, UNIX_EPOCH},
};

use camino::Utf8Path;
use parking_lot::Mutex;

use super::{
    file_times::TICK,
    tree::{Detail, Incomplete, MAX_ENTRIES, Stamp, Tree, is_out_of_reach},
    tripwire::Tripwire,
};

/// Up to this many entries, walking again is quick enough.
const MAX_UNWATCHED_ENTRIES: usize = 500;
/// Linux's own limit on the links in one path.
const MAX_LINKS: u8 = 40;

/// The trees of some places, and of all that their links lead to.
#[derive(Debug, Clone, Default)]
pub(super) struct Survey {
    /// By their real paths.
    trees: BTreeMap<PathBuf, Tree>,
    /// The trees that only lead to a place: a link, or a `.git` that is a file.
    pointers: BTreeSet<PathBuf>,
}

/// Some files, by the place that holds them.
pub(super) type FilesByPlace = BTreeMap<PathBuf, HashSet<PathBuf>>;

/// Makes surveys, and watches large folders between them.
#[derive(Debug, Default)]
pub(super) struct Surveyor {
    watched: Mutex<HashMap<PathBuf, WatchedTree>>,
}

#[derive(Debug)]
struct WatchedTree {
    tree: Tree,
    detail: Detail,
    /// The folder's device and inode, since another could be moved to its path without an event.
    identity: (u64, u64),
    tripwire: Tripwire,
}

/// A place that a survey has yet to look at.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Pending {
    may_watch: bool,
    path: PathBuf,
}

impl Surveyor {
    /// Looks at `places`, and beyond each link that it `follows`.
    pub(super) fn survey(
        &self,
        places: impl Iterator<Item = PathBuf>,
        detail: Detail,
        follows: &dyn Fn(&Path) -> bool,
    ) -> Survey {
        // A watch misses a change through a hard link, so hooks and agents, which are few, are
        // looked at each time.
        let to_pending = |path: PathBuf| Pending {
            may_watch: detail == Detail::Links || path.ends_with("skills"),
            path,
        };
        let mut pending: Vec<_> = places.map(to_pending).collect();
        // The unwatched ones are popped first, so that no link from a skill has them watched.
        pending.sort_by(|one, other| other.cmp(one));
        pending.dedup();

        let mut survey = Survey::default();
        let mut cache = MetadataCache::default();
        while let Some(Pending { may_watch, path }) = pending.pop() {
            let Some(real) = survey.resolve(&path, follows, &mut cache) else {
                continue;
            };
            if real
                .ancestors()
                .any(|folder| survey.trees.contains_key(folder))
            {
                continue;
            }
            let tree = if cache.is_missing(&real) {
                Tree::default()
            } else {
                self.tree(&real, detail, may_watch)
            };
            for link in tree.links.iter() {
                pending.push(Pending {
                    may_watch,
                    path: link.clone(),
                });
            }
            survey.trees.insert(real, tree);
        }
        survey
    }

    fn tree(&self, top: &Path, detail: Detail, may_watch: bool) -> Tree {
        match top.symlink_metadata() {
            Ok(file) if !file.is_dir() => Tree::of_file(top, &file),
            Ok(folder) if may_watch => self.watched_tree(top, &folder, detail),
            Ok(_) => Tree::walk(top, detail, MAX_ENTRIES, &mut |_| {}),
            Err(error) if is_out_of_reach(top, &error) => Tree::default(),
            Err(error) => Tree::unreadable(top, error),
        }
    }

    /// The tree of a folder, which is watched from now on if it is large.
    fn watched_tree(&self, top: &Path, folder: &Metadata, detail: Detail) -> Tree {
        let identity = (folder.dev(), folder.ino());
        let mut watched = self.watched.lock();
        if let Some(known) = watched.get_mut(top)
            && known.identity == identity
            && known.detail >= detail
            && let Some(touched) = known.tripwire.touched()
            && known.tree.update(touched)
        {
            return known.tree.clone();
        }
        watched.remove(top);

        let small = Tree::walk(top, detail, MAX_UNWATCHED_ENTRIES, &mut |_| {});
        if !matches!(small.fault, Some(Incomplete::TooLarge(_))) {
            return small;
        }
        let mut tripwire = Tripwire::new();
        let tree = Tree::walk(top, detail, MAX_ENTRIES, &mut |path| tripwire.add(path));
        if tree.fault.is_none() {
            let tree = tree.clone();
            watched.insert(
                top.into(),
                WatchedTree {
                    tree,
                    detail,
                    identity,
                    tripwire,
                },
            );
        }
        tree
    }
}

/// What is at each path that a survey has passed. Most places share their folders, and most don't
/// exist.
#[derive(Default)]
struct MetadataCache(HashMap<PathBuf, Option<Metadata>>);

impl MetadataCache {
    /// Whether an earlier look found nothing at `path`.
    fn is_missing(&self, path: &Path) -> bool {
        matches!(self.0.get(path), Some(None))
    }

    fn get(&mut self, path: &Path) -> Option<Metadata> {
        if let Some(known) = self.0.get(path) {
            return known.clone();
        }
        let found = if path.parent().is_some_and(|folder| self.is_missing(folder)) {
            None
        } else {
            match path.symlink_metadata() {
                Ok(metadata) => Some(metadata),
                Err(error) if is_out_of_reach(path, &error) => None,
                // It isn't noted as missing, so that the survey reports the error.
                Err(_) => return None,
            }
        };
        self.0.insert(path.into(), found.clone());
        found
    }
}

impl Survey {
    /// Where `path` leads, even if nothing is there yet. It notes the pointers that it passes.
    fn resolve(
        &mut self,
        path: &Path,
        follows: &dyn Fn(&Path) -> bool,
        cache: &mut MetadataCache,
    ) -> Option<PathBuf> {
        let mut real = PathBuf::new();
        let mut parts_left: Vec<_> = path.iter().rev().map(OsString::from).collect();
        let mut links_left = MAX_LINKS;
        while let Some(part) = parts_left.pop() {
            if part == "." {
                continue;
            }
            if part == ".." {
                real.pop();
            } else {
                real.push(part);
            }
            let Some(entry) = cache.get(&real) else {
                continue;
            };
            if entry.is_symlink() || (entry.is_file() && real.ends_with(".git")) {
                self.pointers.insert(real.clone());
                self.trees
                    .insert(real.clone(), Tree::of_file(&real, &entry));
            }
            if entry.is_symlink() {
                if links_left == 0 || !follows(&real) {
                    return None;
                }
                links_left -= 1;
                parts_left.extend(real.read_link().ok()?.iter().rev().map(OsString::from));
                real.pop();
            }
        }
        Some(real)
    }

    /// Why the survey is incomplete.
    pub(super) fn fault(&self) -> Option<&Incomplete> {
        self.trees.values().find_map(|tree| tree.fault.as_ref())
    }

    /// The real files and folders that the survey covers, whether or not they exist.
    pub(super) fn places(&self) -> impl Iterator<Item = &PathBuf> {
        self.trees
            .keys()
            .filter(|top| !self.pointers.contains(*top))
    }

    /// The [places](Self::places) whose paths are UTF-8.
    pub(super) fn utf8_places(&self) -> impl Iterator<Item = &Utf8Path> {
        self.places().filter_map(|place| Utf8Path::from_path(place))
    }

    /// All the files in each place.
    pub(super) fn files(&self) -> FilesByPlace {
        Self::default().changed(self)
    }

    /// The files that were made, changed or removed between this survey and a `later` one.
    pub(super) fn changed(&self, later: &Self) -> FilesByPlace {
        let mut changed = FilesByPlace::new();
        self.add_files_that_differ(later, &mut changed);
        later.add_files_that_differ(self, &mut changed);
        changed
    }

    fn add_files_that_differ(&self, other: &Self, changed: &mut FilesByPlace) {
        for (top, tree) in &self.trees {
            let differing = tree
                .files_to_compare_with(other.trees.get(top))
                .into_iter()
                .filter(|path| tree.stamp(path) != other.stamp(path));
            changed
                .entry(top.clone())
                .or_default()
                .extend(differing.cloned());
        }
    }

    /// The files that were made or changed from `moment` on.
    pub(super) fn changed_since(&self, moment: SystemTime) -> FilesByPlace {
        let since_epoch = moment.duration_since(UNIX_EPOCH).unwrap_or_default();
        let earliest = since_epoch.saturating_sub(TICK);
        let earliest = (earliest.as_secs() as i64, earliest.subsec_nanos().into());
        let mut changed = FilesByPlace::new();
        for (top, tree) in &self.trees {
            let recent = tree.files().filter(|path| {
                tree.stamp(path)
                    .is_some_and(|stamp| stamp.changed >= earliest)
            });
            changed.insert(top.clone(), recent.cloned().collect());
        }
        changed
    }

    fn stamp(&self, path: &Path) -> Option<Stamp> {
        path.ancestors()
            .find_map(|top| self.trees.get(top)?.stamp(path))
    }
}
