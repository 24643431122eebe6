//! What some folders hold, links followed. A large one is walked once, and then watched.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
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
const SMALL: usize = 500;
/// Linux's own limit.
const MAX_LINKS: u8 = 40;

#[derive(Debug)]
struct Watched {
    tree: Tree,
    detail: Detail,
    /// The folder's device and inode, since another could be moved to its path unheard.
    identity: (u64, u64),
    tripwire: Tripwire,
}

#[derive(Debug, Default)]
pub(super) struct Surveyor(Mutex<HashMap<PathBuf, Watched>>);

/// The trees of some places and of all that their links lead to.
#[derive(Debug, Clone, Default)]
pub(crate) struct Survey {
    /// By their real paths.
    trees: BTreeMap<PathBuf, Tree>,
    /// Those of them that are only a link on the way to a place, or a `.git` that is a file.
    ways: BTreeSet<PathBuf>,
}

/// The files that changed in each place.
pub(crate) type Changed = BTreeMap<PathBuf, HashSet<PathBuf>>;

impl Surveyor {
    /// It goes beyond a link only if it `follows` that.
    pub(super) fn survey(
        &self,
        places: impl Iterator<Item = PathBuf>,
        detail: Detail,
        follows: &dyn Fn(&Path) -> bool,
    ) -> Survey {
        // A watch misses a change through a hard link, so hooks and agents, which are few, are looked at each time.
        let may_watch = |place: &Path| detail == Detail::Links || place.ends_with("skills");
        let mut pending = Vec::from_iter(places.map(|place| (may_watch(&place), place)));
        // The others come first, so that no link from a skill has them watched.
        pending.sort_by(|one, other| other.cmp(one));
        pending.dedup();
        let mut survey = Survey::default();
        let mut looks = Looks::new();
        while let Some((may_watch, path)) = pending.pop() {
            let Some(real) = survey.resolve(&path, follows, &mut looks) else {
                continue;
            };
            if real
                .ancestors()
                .any(|folder| survey.trees.contains_key(folder))
            {
                continue;
            }
            let tree = match looks.get(&real) {
                Some(None) => Tree::default(),
                _ => self.tree(&real, detail, may_watch),
            };
            pending.extend(tree.links.iter().map(|link| (may_watch, link.clone())));
            survey.trees.insert(real, tree);
        }
        survey
    }

    fn tree(&self, top: &Path, detail: Detail, may_watch: bool) -> Tree {
        let identity = match top.symlink_metadata() {
            Ok(folder) if folder.is_dir() => (folder.dev(), folder.ino()),
            Ok(file) => return Tree::of_file(top, &file),
            Err(error) if is_out_of_reach(top, &error) => return Tree::default(),
            Err(error) => return Tree::unreadable(top, error),
        };
        if !may_watch {
            return Tree::walk(top, detail, MAX_ENTRIES, |_| {});
        }
        let mut watched = self.0.lock();
        if let Some(it) = watched
            .get_mut(top)
            .filter(|it| it.identity == identity && it.detail >= detail)
            && it
                .tripwire
                .touched()
                .and_then(|touched| it.tree.update(touched))
                .is_some()
        {
            return it.tree.clone();
        }
        watched.remove(top);
        let small = Tree::walk(top, detail, SMALL, |_| {});
        if !matches!(small.fault, Some(Incomplete::TooLarge(_))) {
            return small;
        }
        let mut tripwire = Tripwire::new();
        let tree = Tree::walk(top, detail, MAX_ENTRIES, |path| tripwire.add(path));
        if tree.fault.is_none() {
            watched.insert(
                top.into(),
                Watched {
                    tree: tree.clone(),
                    detail,
                    identity,
                    tripwire,
                },
            );
        }
        tree
    }
}

/// What is at each path that a survey has passed, since most places share their folders, and most don't exist.
type Looks = HashMap<PathBuf, Option<Metadata>>;

fn look(path: &Path, looks: &mut Looks) -> Option<Metadata> {
    if let Some(known) = looks.get(path) {
        return known.clone();
    }
    let is_beneath_nothing = path
        .parent()
        .is_some_and(|folder| matches!(looks.get(folder), Some(None)));
    let found = match (!is_beneath_nothing).then(|| path.symlink_metadata()) {
        Some(Ok(found)) => Some(found),
        Some(Err(error)) if !is_out_of_reach(path, &error) => return None,
        _ => None,
    };
    looks.insert(path.into(), found.clone());
    found
}

impl Survey {
    /// Where `path` leads, even if nothing is there yet. It notes the ways that it passes.
    fn resolve(
        &mut self,
        path: &Path,
        follows: &dyn Fn(&Path) -> bool,
        looks: &mut Looks,
    ) -> Option<PathBuf> {
        let mut real = PathBuf::new();
        let mut pending = Vec::from_iter(path.iter().rev().map(ToOwned::to_owned));
        let mut links_left = MAX_LINKS;
        while let Some(part) = pending.pop() {
            match part.to_str() {
                Some(".") => continue,
                Some("..") => _ = real.pop(),
                _ => real.push(part),
            }
            let Some(entry) = look(&real, looks) else {
                continue;
            };
            if entry.is_symlink() || (entry.is_file() && real.ends_with(".git")) {
                self.ways.insert(real.clone());
                self.trees
                    .insert(real.clone(), Tree::of_file(&real, &entry));
            }
            if entry.is_symlink() {
                links_left = links_left.checked_sub(1).filter(|_| follows(&real))?;
                pending.extend(real.read_link().ok()?.iter().rev().map(ToOwned::to_owned));
                real.pop();
            }
        }
        Some(real)
    }

    /// Why it is not whole.
    pub(crate) fn fault(&self) -> Option<&Incomplete> {
        self.trees.values().find_map(|tree| tree.fault.as_ref())
    }

    /// The real files and folders that it covers, whether or not they exist.
    pub(crate) fn places(&self) -> impl Iterator<Item = &PathBuf> {
        self.trees.keys().filter(|top| !self.ways.contains(*top))
    }

    /// The [places](Self::places) whose paths are UTF-8.
    pub(super) fn utf8_places(&self) -> impl Iterator<Item = &Utf8Path> {
        self.places().filter_map(|place| Utf8Path::from_path(place))
    }

    /// All the files in each place.
    pub(super) fn files(&self) -> Changed {
        Self::default().changed(self)
    }

    /// The files that were made, changed or removed since.
    pub(crate) fn changed(&self, now: &Self) -> Changed {
        let mut changed = Changed::new();
        for (one, other) in [(self, now), (now, self)] {
            for (top, tree) in &one.trees {
                let files = tree
                    .files_beyond(other.trees.get(top))
                    .filter(|path| tree.stamp(path) != other.stamp(path));
                changed
                    .entry(top.clone())
                    .or_default()
                    .extend(files.cloned());
            }
        }
        changed
    }

    /// The files that were made or changed from `moment` on.
    pub(crate) fn changed_since(&self, moment: SystemTime) -> Changed {
        let time = moment
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default()
            .saturating_sub(TICK);
        let time = (time.as_secs() as i64, time.subsec_nanos().into());
        let recent = |tree: &Tree| {
            tree.files_beyond(None)
                .filter(|path| tree.stamp(path).is_some_and(|it| it.changed >= time))
                .cloned()
                .collect()
        };
        self.trees
            .iter()
            .map(|(top, tree)| (top.clone(), recent(tree)))
            .collect()
    }

    fn stamp(&self, path: &Path) -> Option<Stamp> {
        path.ancestors()
            .find_map(|top| self.trees.get(top)?.stamp(path))
    }
}
