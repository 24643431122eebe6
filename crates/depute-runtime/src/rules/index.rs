//! Finds the files that rules withhold, and their other names. A folder is listed again only once it has changed.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    ffi::OsString,
    fs,
    os::unix::fs::{DirEntryExt, MetadataExt},
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant, SystemTime, UNIX_EPOCH},
};

use camino::{Utf8Component, Utf8Path, Utf8PathBuf};
use depute_policy::Rules;
use depute_sandbox::real_path;

/// How deep a pattern such as `~/**/x` is followed, where that would search more than the project.
const DEPTH_AROUND_PROJECT: usize = 2;
/// So many files of a withheld folder are known by their content's place on the disk.
const MAX_FILES_IN_FOLDER: usize = 1000;
/// A folder's time comes from a coarse clock, so one that changed this lately may change again unseen.
const TICK: Duration = Duration::from_millis(20);

/// What rules withheld at one moment.
#[derive(Debug, Default)]
pub(super) struct Withheld {
    /// Each real file or folder, with the name by which a rule matches it.
    places: BTreeMap<Utf8PathBuf, Utf8PathBuf>,
    /// Each regular file among or in those, by its device and inode.
    files: BTreeMap<(u64, u64), Utf8PathBuf>,
    has_hard_links: bool,
}

impl Withheld {
    /// The path without `..`, where it leads, and any name by which a rule withholds that.
    pub(super) fn names(&self, path: &Utf8Path) -> Vec<Utf8PathBuf> {
        let (mut plain, real) = (Utf8PathBuf::new(), real_path(path));
        for part in path.components() {
            match part {
                Utf8Component::ParentDir => _ = plain.pop(),
                _ => plain.push(part),
            }
        }
        let file = (!self.files.is_empty())
            .then(|| real.metadata().ok())
            .flatten()
            .filter(|it| it.is_file() && it.nlink() > 1);
        let twin = file.and_then(|file| self.files.get(&(file.dev(), file.ino())));
        let renamed = |path: &Utf8Path| {
            path.ancestors().find_map(|place| {
                Some(
                    self.places
                        .get(place)?
                        .join(path.strip_prefix(place).ok()?)
                        .components()
                        .collect(),
                )
            })
        };
        let mut names = Vec::from_iter(
            [renamed(&real), twin.and_then(|twin| renamed(twin))]
                .into_iter()
                .flatten(),
        );
        names.extend([plain, real]);
        names.dedup();
        names
    }

    /// The real places, with any hard link to them in the project. The shallowest come first. It leaves out what lies
    /// in an installed dependency, since a rule such as `read(**/dist/**)` would otherwise break the project's tools.
    pub(super) fn all(&self, project: &Utf8Path) -> Vec<Utf8PathBuf> {
        let mut all = BTreeSet::from_iter(self.places.keys().cloned());
        if self.has_hard_links {
            let inodes = BTreeSet::from_iter(self.files.keys().map(|&(_, inode)| inode));
            let is_twin = |entry: &fs::DirEntry| {
                inodes.contains(&entry.ino())
                    && entry
                        .metadata()
                        .is_ok_and(|it| self.files.contains_key(&(it.dev(), it.ino())))
            };
            let twins = entries_beneath(project.as_ref())
                .filter(is_twin)
                .filter_map(|it| Utf8PathBuf::try_from(it.path()).ok());
            all.extend(twins.filter(|twin| {
                !twin
                    .ancestors()
                    .any(|place| self.places.contains_key(place))
            }));
        }
        let mut all = Vec::from_iter(all.into_iter().filter(|path| !is_installed(path, project)));
        all.sort_by_key(|path| {
            path.strip_prefix(project)
                .map_or(0, |inside| inside.components().count())
        });
        all
    }

    fn add(&mut self, named: Utf8PathBuf) {
        let Ok(real) = named.canonicalize_utf8() else {
            return;
        };
        let inside = entries_beneath(real.as_ref())
            .take(MAX_FILES_IN_FOLDER)
            .filter_map(|it| it.path().try_into().ok());
        for path in inside.chain([real.clone()]) {
            if let Some(file) = Utf8Path::symlink_metadata(&path)
                .ok()
                .filter(fs::Metadata::is_file)
            {
                self.has_hard_links |= file.nlink() > 1;
                self.files.insert((file.dev(), file.ino()), path);
            }
        }
        self.places.insert(real, named);
    }
}

/// Whether this real path is, or lies in, a folder of the project's that a package manager fills.
fn is_installed(path: &Utf8Path, project: &Utf8Path) -> bool {
    const FOLDERS: [&str; 4] = [
        "node_modules",
        "bower_components",
        ".pnpm-store",
        "site-packages",
    ];
    let has_any =
        |folder: &Utf8Path, marks: [&str; 2]| marks.iter().any(|mark| folder.join(mark).exists());
    let is_filled = |folder: &Utf8Path| match folder.file_name().unwrap_or_default() {
        // Composer's and Go's.
        "vendor" => has_any(folder, ["autoload.php", "modules.txt"]),
        name => FOLDERS.contains(&name) || has_any(folder, ["pyvenv.cfg", "conda-meta"]),
    };
    path.ancestors()
        .take_while(|folder| folder.starts_with(project) && *folder != project)
        .any(is_filled)
}

/// It follows no link.
fn entries_beneath(top: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    let mut open = Vec::from_iter(top.read_dir());
    std::iter::from_fn(move || {
        loop {
            let Some(entry) = open.last_mut()?.find_map(Result::ok) else {
                open.pop();
                continue;
            };
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                open.extend(entry.path().read_dir());
            }
            return Some(entry);
        }
    })
}

struct Folder {
    /// Its inode and when it changed, if a further change would show.
    stamp: Option<(u64, i64, i64)>,
    folders: Vec<OsString>,
    withheld: Vec<Utf8PathBuf>,
}

pub(super) struct Index {
    /// Where to look, and how deep.
    roots: Vec<(Utf8PathBuf, usize)>,
    folders: HashMap<PathBuf, Folder>,
    last: Option<(Instant, Arc<Withheld>)>,
}

impl Index {
    pub(super) fn new(
        wanted: Vec<(Utf8PathBuf, Option<usize>)>,
        project: &Utf8Path,
    ) -> Option<Self> {
        let mut roots = BTreeSet::new();
        for (root, depth) in wanted {
            let is_around = project.starts_with(&root) && root != project;
            roots.extend((is_around && depth.is_none()).then(|| (project.to_owned(), usize::MAX)));
            roots.insert((
                root,
                depth.unwrap_or(if is_around {
                    DEPTH_AROUND_PROJECT
                } else {
                    usize::MAX
                }),
            ));
        }
        (!roots.is_empty()).then(|| Self {
            roots: roots.into_iter().collect(),
            folders: HashMap::new(),
            last: None,
        })
    }

    pub(super) fn look(&mut self, rules: &Rules, max_age: Duration) -> Arc<Withheld> {
        if let Some((_, withheld)) = self
            .last
            .as_ref()
            .filter(|(then, _)| then.elapsed() < max_age)
        {
            return withheld.clone();
        }
        let withholds = |path: &Utf8Path, is_folder| {
            rules
                .withholding(&[path.to_owned()], is_folder, false)
                .is_some()
        };
        let (mut named, mut pending) = (BTreeSet::new(), Vec::new());
        for (root, depth) in &self.roots {
            match withholds(root, root.is_dir()) {
                true => drop(named.insert(root.clone())),
                false => pending.push((PathBuf::from(root), *depth)),
            }
        }
        let mut seen = HashMap::with_capacity(self.folders.len());
        while let Some((path, depth)) = pending.pop() {
            let known = seen.remove(&path).or_else(|| self.folders.remove(&path));
            let Some(folder) = (depth > 0)
                .then(|| list(&path, known, &withholds))
                .flatten()
            else {
                continue;
            };
            pending.extend(
                folder
                    .folders
                    .iter()
                    .filter(|_| depth > 1)
                    .map(|name| (path.join(name), depth - 1)),
            );
            named.extend(folder.withheld.iter().cloned());
            seen.insert(path, folder);
        }
        self.folders = seen;
        let mut withheld = Withheld::default();
        named.into_iter().for_each(|path| withheld.add(path));
        self.last
            .insert((Instant::now(), Arc::new(withheld)))
            .1
            .clone()
    }
}

fn list(
    path: &Path,
    known: Option<Folder>,
    withholds: &dyn Fn(&Utf8Path, bool) -> bool,
) -> Option<Folder> {
    let facts = path.metadata().ok().filter(fs::Metadata::is_dir)?;
    let stamp = Some((facts.ino(), facts.ctime(), facts.ctime_nsec()));
    if let Some(known) = known.filter(|known| known.stamp == stamp) {
        return Some(known);
    }
    let changed = Duration::new(
        facts.ctime().try_into().unwrap_or(0),
        facts.ctime_nsec().try_into().unwrap_or(0),
    );
    // Some file systems keep only whole seconds.
    let tick = if facts.ctime_nsec() == 0 {
        Duration::from_secs(2)
    } else {
        TICK
    };
    let is_settled = SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .is_ok_and(|now| now > changed + tick);
    let mut folder = Folder {
        stamp: stamp.filter(|_| is_settled),
        folders: Vec::new(),
        withheld: Vec::new(),
    };
    let Ok(entries) = path.read_dir() else {
        // Its owner's command could open it again, and then read whatever it holds.
        folder
            .withheld
            .extend(Utf8Path::from_path(path).map(Into::into));
        return Some(folder);
    };
    for entry in entries.flatten() {
        let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
        match Utf8PathBuf::try_from(entry.path())
            .ok()
            .filter(|path| withholds(path, is_folder))
        {
            Some(path) => folder.withheld.push(path),
            None => folder
                .folders
                .extend((is_folder && entry.file_name() != ".git").then(|| entry.file_name())),
        }
    }
    Some(folder)
}
