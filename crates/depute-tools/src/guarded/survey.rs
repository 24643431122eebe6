//! What some folders hold, links followed. A large one is walked once, and then watched.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_sandbox::real_path;
use depute_types::sync::Lock;

use super::{
    tree::{Detail, Incomplete, MAX_ENTRIES, Stamp, Tree, is_out_of_reach},
    tripwire::Tripwire,
};

/// Up to this many entries, walking again is quick enough.
const SMALL: usize = 500;
/// A file's times come from a clock that lags by up to this.
const TICK: Duration = Duration::from_millis(10);

#[derive(Debug)]
struct Watched {
    tree: Tree,
    detail: Detail,
    /// The folder's device and inode, since another could be moved to its path unheard.
    identity: (u64, u64),
    tripwire: Tripwire,
}

#[derive(Debug, Default)]
pub(super) struct Surveyor(Lock<HashMap<PathBuf, Watched>>);

/// The trees of some places and of all that their links lead to, by their real paths.
pub(crate) struct Survey(BTreeMap<PathBuf, Tree>);

/// The files that changed in each place.
pub(crate) type Changed = BTreeMap<PathBuf, BTreeSet<PathBuf>>;

impl Surveyor {
    pub(super) fn survey(
        &self,
        places: impl Iterator<Item = Utf8PathBuf>,
        detail: Detail,
    ) -> Result<Survey, Incomplete> {
        // A watch misses a change through a hard link, so hooks and agents, which are few, are looked at each time.
        let may_watch = |place: &Utf8Path| detail == Detail::Links || place.ends_with("skills");
        let mut pending = Vec::from_iter(places.map(|place| (may_watch(&place), PathBuf::from(place))));
        let mut trees = BTreeMap::new();
        // The others come first, so that no link from a skill has them watched.
        pending.sort_by_key(|(may_watch, _)| !may_watch);
        while let Some((may_watch, path)) = pending.pop() {
            // A link that leads to nothing yet still guards that place.
            let dangling = |_| Utf8Path::from_path(&path).map_or(path.clone(), |path| real_path(path).into());
            let real = path.canonicalize().unwrap_or_else(dangling);
            if !real.ancestors().any(|folder| trees.contains_key(folder)) {
                let tree = self.tree(&real, detail, may_watch)?;
                pending.extend(tree.links.iter().map(|link| (may_watch, link.clone())));
                trees.insert(real, tree);
            }
        }
        Ok(Survey(trees))
    }

    fn tree(&self, top: &Path, detail: Detail, may_watch: bool) -> Result<Tree, Incomplete> {
        let identity = match top.symlink_metadata() {
            Ok(folder) if folder.is_dir() => (folder.dev(), folder.ino()),
            Ok(file) => return Ok(Tree::of_file(top, &file)),
            Err(error) if is_out_of_reach(top, &error) => return Ok(Tree::default()),
            Err(error) => return Err(Incomplete::Unreadable(top.into(), error)),
        };
        if !may_watch {
            return Tree::walk(top, detail, MAX_ENTRIES, |_| {});
        }
        let mut watched = self.0.lock();
        if let Some(it) = watched.get_mut(top).filter(|it| it.identity == identity && it.detail >= detail)
            && it.tripwire.touched().and_then(|touched| it.tree.update(touched)).is_some()
        {
            return Ok(it.tree.clone());
        }
        watched.remove(top);
        match Tree::walk(top, detail, SMALL, |_| {}) {
            Err(Incomplete::TooLarge(_)) => {}
            small => return small,
        }
        let mut tripwire = Tripwire::new();
        let tree = Tree::walk(top, detail, MAX_ENTRIES, |path| tripwire.add(path))?;
        watched.insert(top.into(), Watched { tree: tree.clone(), detail, identity, tripwire });
        Ok(tree)
    }
}

impl Survey {
    /// The real files and folders that it covers, whether or not they exist.
    pub(crate) fn places(&self) -> impl Iterator<Item = &PathBuf> {
        self.0.keys()
    }

    /// The files that were made, changed or removed since.
    pub(crate) fn changed(&self, now: &Self) -> Changed {
        let mut changed = Changed::new();
        for (one, other) in [(self, now), (now, self)] {
            for (top, tree) in &one.0 {
                let files =
                    tree.files_beyond(other.0.get(top)).filter(|path| tree.stamp(path) != other.stamp(path));
                changed.entry(top.clone()).or_default().extend(files.cloned());
            }
        }
        changed
    }

    /// The files that were made or changed from `moment` on.
    pub(crate) fn changed_since(&self, moment: SystemTime) -> Changed {
        let time = moment.duration_since(UNIX_EPOCH).unwrap_or_default().saturating_sub(TICK);
        let time = (time.as_secs() as i64, time.subsec_nanos().into());
        let recent = |tree: &Tree| {
            tree.files_beyond(None)
                .filter(|path| tree.stamp(path).is_some_and(|it| it.changed >= time))
                .cloned()
                .collect()
        };
        self.0.iter().map(|(top, tree)| (top.clone(), recent(tree))).collect()
    }

    fn stamp(&self, path: &Path) -> Option<Stamp> {
        path.ancestors().find_map(|top| self.0.get(top)?.stamp(path))
    }
}
