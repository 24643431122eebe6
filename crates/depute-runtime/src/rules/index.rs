//! Searches the disk for the files that rules withhold. A folder is listed again only once it has changed.

use std::{
    collections::{BTreeSet, HashMap},
    ffi::OsString,
    fs::Metadata,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant, UNIX_EPOCH},
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_policy::Rules;

use super::withheld::Withheld;

/// How deep a pattern such as `~/**/x` is followed outside the project.
const DEPTH_AROUND_PROJECT: usize = 2;
/// A folder's time comes from a coarse clock, so one that changed this lately may change again without showing it.
const CLOCK_TICK: Duration = Duration::from_millis(20);
/// The tick of a file system that keeps only whole seconds.
const COARSE_CLOCK_TICK: Duration = Duration::from_secs(2);

pub(super) struct WithheldIndex {
    /// Where to search, and how deep.
    roots: Vec<(Utf8PathBuf, usize)>,
    listings: HashMap<PathBuf, Listing>,
    /// The last result, and when it was found.
    last: Option<(Instant, Arc<Withheld>)>,
}

/// What one folder held when it was listed.
struct Listing {
    /// `None` if the folder could have changed since without getting another.
    stamp: Option<Stamp>,
    subfolders: Vec<OsString>,
    withheld: Vec<Utf8PathBuf>,
}

/// A folder with the same stamp has the same entries.
#[derive(Clone, Copy, PartialEq)]
struct Stamp {
    inode: u64,
    changed: Duration,
}

impl Stamp {
    fn of(folder: &Metadata) -> Self {
        let seconds = folder.ctime().try_into().unwrap_or(0);
        let nanoseconds = folder.ctime_nsec().try_into().unwrap_or(0);
        Self {
            inode: folder.ino(),
            changed: Duration::new(seconds, nanoseconds),
        }
    }

    /// Whether the clock has ticked since, so that a further change would give another stamp.
    fn is_settled(self) -> bool {
        let tick = if self.changed.subsec_nanos() == 0 {
            COARSE_CLOCK_TICK
        } else {
            CLOCK_TICK
        };
        UNIX_EPOCH
            .elapsed()
            .is_ok_and(|now| now > self.changed + tick)
    }
}

impl WithheldIndex {
    /// `wanted` has each folder beneath which a rule may match, with the greatest depth if the rule has one. Without any
    /// such folder, there is no index.
    pub(super) fn new(
        wanted: Vec<(Utf8PathBuf, Option<usize>)>,
        project: &Utf8Path,
    ) -> Option<Self> {
        let mut roots = BTreeSet::new();
        for (root, depth) in wanted {
            let is_above_project = project.starts_with(&root) && root != project;
            if depth.is_none() && is_above_project {
                roots.insert((project.to_owned(), usize::MAX));
                roots.insert((root, DEPTH_AROUND_PROJECT));
            } else {
                roots.insert((root, depth.unwrap_or(usize::MAX)));
            }
        }
        if roots.is_empty() {
            return None;
        }
        Some(Self {
            roots: roots.into_iter().collect(),
            listings: HashMap::new(),
            last: None,
        })
    }

    /// What `rules` withhold. It gives the last result again if that is younger than `max_age`.
    pub(super) fn search(&mut self, rules: &Rules, max_age: Duration) -> Arc<Withheld> {
        if let Some((found_at, withheld)) = &self.last
            && found_at.elapsed() < max_age
        {
            return withheld.clone();
        }
        let mut withheld = Withheld::default();
        for path in self.matching_paths(rules) {
            withheld.add(path);
        }
        let withheld = Arc::new(withheld);
        self.last = Some((Instant::now(), withheld.clone()));
        withheld
    }

    fn matching_paths(&mut self, rules: &Rules) -> BTreeSet<Utf8PathBuf> {
        let mut found = BTreeSet::new();
        let mut pending = Vec::new();
        for (root, depth) in &self.roots {
            if is_withheld(rules, root, root.is_dir()) {
                found.insert(root.clone());
            } else if *depth > 0 {
                pending.push((PathBuf::from(root), *depth));
            }
        }

        // Only the folders that this search reaches are remembered for the next.
        let mut visited = HashMap::with_capacity(self.listings.len());
        while let Some((folder, depth)) = pending.pop() {
            let known = visited
                .remove(&folder)
                .or_else(|| self.listings.remove(&folder));
            let Some(listing) = list(&folder, known, rules) else {
                continue;
            };
            if depth > 1 {
                pending.extend(
                    listing
                        .subfolders
                        .iter()
                        .map(|name| (folder.join(name), depth - 1)),
                );
            }
            found.extend(listing.withheld.iter().cloned());
            visited.insert(folder, listing);
        }
        self.listings = visited;
        found
    }
}

fn is_withheld(rules: &Rules, path: &Utf8Path, is_folder: bool) -> bool {
    rules
        .withholding(&[path.to_owned()], is_folder, false)
        .is_some()
}

/// Lists `folder`, unless its `known` listing still holds.
fn list(folder: &Path, known: Option<Listing>, rules: &Rules) -> Option<Listing> {
    let stamp = Stamp::of(&folder.metadata().ok().filter(Metadata::is_dir)?);
    if let Some(known) = known.filter(|known| known.stamp == Some(stamp)) {
        return Some(known);
    }
    let mut listing = Listing {
        stamp: stamp.is_settled().then_some(stamp),
        subfolders: Vec::new(),
        withheld: Vec::new(),
    };
    let Ok(entries) = folder.read_dir() else {
        // A command of the folder's owner could make it readable, and then read whatever it holds.
        listing
            .withheld
            .extend(Utf8Path::from_path(folder).map(Into::into));
        return Some(listing);
    };
    for entry in entries.flatten() {
        let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
        if let Ok(path) = Utf8PathBuf::try_from(entry.path())
            && is_withheld(rules, &path, is_folder)
        {
            listing.withheld.push(path);
        } else if is_folder && entry.file_name() != ".git" {
            listing.subfolders.push(entry.file_name());
        }
    }
    Some(listing)
}
