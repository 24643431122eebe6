//! A tree as it was at one moment, held in a git index of our own, and how the tree differs from that now.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::File,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_git::store::Store;
use depute_sandbox::{Sandbox, real_path};
use depute_types::Content;
use serde::{Deserialize, Serialize};

use crate::{
    Error,
    facts::{Facts, side_by_side},
};

/// What no project wants kept, whether or not it says so, and our own half-written files.
const ALWAYS_IGNORED: &str = "node_modules/\n.venv/\n__pycache__/\n.depute-draft-*";
const MAX_NEW_FILES: usize = 200_000;
/// So many files and bytes are held in memory, since git writes its whole index to change one entry.
const MAX_HELD: (usize, u64) = (100, 2 << 20);
const SUBMODULE_MODE: &str = "160000";

/// How much content is kept. A file beyond these is known only by its facts.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub(crate) file: u64,
    /// For one look.
    pub(crate) total: u64,
}

/// All of a snapshot but its store.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Memory {
    pub(crate) files: BTreeMap<String, Facts>,
    /// Those of `files` that the index lacks.
    pub(crate) beyond: BTreeSet<Utf8PathBuf>,
    /// The files and folders that are never looked at.
    pub(crate) left_out: BTreeSet<Utf8PathBuf>,
    /// A file that had last changed before this, in nanoseconds, can't change again within the same second.
    pub(crate) settled_before: i64,
    /// The content at paths where the index is out of date.
    #[serde(skip)]
    pub(crate) held: BTreeMap<Utf8PathBuf, Vec<u8>>,
}

impl Memory {
    fn note(&mut self, path: &Utf8Path, facts: Option<Facts>) {
        self.beyond.remove(path);
        self.held.remove(path);
        self.files.remove(path.as_str());
        self.files.extend(facts.map(|facts| (path.to_string(), facts)));
    }

    fn settle(&mut self) {
        self.settled_before = nanoseconds(SystemTime::now() - Duration::from_secs(2));
    }
}

fn nanoseconds(moment: SystemTime) -> i64 {
    moment.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as i64
}

pub(crate) struct Snapshot {
    pub(crate) store: Store,
    pub(crate) memory: Memory,
    pub(crate) limits: Limits,
}

/// A path at which the tree may differ from the snapshot.
pub(crate) struct Difference {
    pub(crate) path: Utf8PathBuf,
    /// The name of the old content.
    pub(crate) object: Option<String>,
    pub(crate) old: Option<Facts>,
    pub(crate) new: Option<Facts>,
}

/// The fields of git's `-z` output.
pub(crate) fn paths(printed: &[u8]) -> Vec<Utf8PathBuf> {
    String::from_utf8_lossy(printed).split_terminator('\0').map(Into::into).collect()
}

fn is_folder(listed: &Utf8Path) -> bool {
    listed.as_str().ends_with('/')
}

impl Snapshot {
    /// Sets a store up. `project` leads to the project. Gives the folder of the objects that it borrows.
    pub(crate) fn prepare(store: &Store, project: &Utf8Path) -> Result<Option<Utf8PathBuf>, Error> {
        store.create(ALWAYS_IGNORED)?;
        Ok(store.borrow_objects(project)?)
    }

    /// Takes the first one. It starts from the repository's own index, so only what differs from that is read.
    pub(crate) fn new(store: Store, left_out: BTreeSet<Utf8PathBuf>, limits: Limits) -> Result<Self, Error> {
        let (root, listed) = (store.root(), store.run(&["ls-files", "-z", "-v", "--stage"], &[])?);
        let mut snapshot = Self { store, memory: Memory { left_out, ..Memory::default() }, limits };
        let (listed, mut plain, mut odd) = (String::from_utf8_lossy(&listed), Vec::new(), Vec::new());
        for (entry, path) in listed.split('\0').filter_map(|line| line.split_once('\t')) {
            let path = Utf8Path::new(path);
            match entry.split_once(' ') {
                _ if snapshot.is_left_out(path) => odd.push(path),
                Some(("H", rest)) if !rest.starts_with(SUBMODULE_MODE) => plain.push(path),
                // A sparse checkout lacks it on purpose.
                Some(("S", _)) if root.join(path).symlink_metadata().is_err() => {}
                // Git wouldn't look at it, or into it.
                _ => odd.push(path),
            }
        }
        snapshot.update_index(&["--force-remove"], &odd)?;
        let (facts, differences) = side_by_side(
            || Facts::of_all(&root, &plain),
            || snapshot.differences(odd.iter().map(|&path| path.into())),
        );
        let known = plain.iter().zip(facts).filter_map(|(path, facts)| Some((path.as_str().into(), facts?)));
        snapshot.memory.files = known.collect();
        // The repository's object is not what such a file holds, so no size may seem to fit.
        let is_filtered = ["ls-files", "-z", "--", ".", ":(exclude,attr:!filter)", ":(exclude,attr:-filter)"];
        if listed.contains(".gitattributes\0") {
            for path in paths(&snapshot.store.run(&is_filtered, &[])?) {
                snapshot.memory.files.entry(path.into()).and_modify(|facts| facts.size = u64::MAX);
            }
        }
        snapshot.take(&differences?)?;
        Ok(snapshot)
    }

    pub(crate) fn is_left_out(&self, path: &Utf8Path) -> bool {
        !self.memory.left_out.is_empty() && path.ancestors().any(|it| self.memory.left_out.contains(it))
    }

    /// What is changed, gone or new, and whatever is at the paths in `also`, though it be ignored.
    pub(crate) fn differences(
        &self,
        also: impl IntoIterator<Item = Utf8PathBuf>,
    ) -> Result<Vec<Difference>, Error> {
        let changed = || self.store.run(&["diff-files", "--raw", "-z", "--relative", "--no-renames"], &[]);
        let (changed, new) = side_by_side(changed, || self.new_files());
        let mut objects = BTreeMap::from_iter(self.new_within(new?)?.into_iter().map(|path| (path, None)));
        let unseen = also.into_iter().filter(|path| !self.memory.files.contains_key(path.as_str()));
        objects.extend(unseen.chain(self.memory.beyond.iter().cloned()).map(|path| (path, None)));
        objects.extend(self.new_modes().into_iter().map(|path| (path.into(), Some(format!(":./{path}")))));
        for pair in paths(&changed?).chunks_exact(2) {
            objects.insert(pair[1].clone(), pair[0].as_str().split(' ').nth(2).map(str::to_owned));
        }
        objects.extend(self.memory.held.keys().map(|path| (path.clone(), Some(String::new()))));
        let root = self.store.root();
        let differences =
            objects.into_iter().filter(|(path, _)| !self.is_left_out(path)).map(|(path, object)| {
                let place = root.join(&path);
                let is_direct = place.parent().is_some_and(|folder| real_path(folder) == folder)
                    && !path.iter().any(|name| name.eq_ignore_ascii_case(".git"));
                let (old, new) =
                    (self.memory.files.get(path.as_str()).copied(), Facts::of(&place).filter(|_| is_direct));
                Difference { path, object, old, new }
            });
        Ok(differences.filter(|it| it.old != it.new || !self.memory.beyond.contains(&it.path)).collect())
    }

    /// Git tells times by the second, and of a mode only one bit, so it may miss these.
    fn new_modes(&self) -> Vec<&Utf8Path> {
        let recent = self
            .memory
            .files
            .iter()
            .filter(|(path, it)| it.changed >= self.memory.settled_before && !path.contains('\n'));
        let (paths, modes): (Vec<_>, Vec<_>) =
            recent.map(|(path, facts)| (Utf8Path::new(path), facts.mode)).unzip();
        let now = Facts::of_all(&self.store.root(), &paths).into_iter().zip(modes);
        let changed =
            paths.into_iter().zip(now).filter(|(_, (now, mode))| now.is_some_and(|it| it.mode != *mode));
        changed.map(|(path, _)| path).filter(|&path| !self.memory.beyond.contains(path)).collect()
    }

    fn new_files(&self) -> Result<Vec<Utf8PathBuf>, Error> {
        let listed = paths(&self.store.run(&["ls-files", "-z", "--others", "--exclude-standard"], &[])?);
        if listed.len() > MAX_NEW_FILES { Err(Error::TooManyFiles(MAX_NEW_FILES)) } else { Ok(listed) }
    }

    /// `listed`, with the files of each submodule and other repository in place of its folder. Git looks into such a
    /// folder once the index has something beneath it.
    fn new_within(&self, mut listed: Vec<Utf8PathBuf>) -> Result<Vec<Utf8PathBuf>, Error> {
        let mut placeholders = BTreeSet::new();
        loop {
            let folders = listed.iter().filter(|it| is_folder(it)).map(|it| it.join(".depute-placeholder"));
            let new = Vec::from_iter(folders.filter(|path| placeholders.insert(path.clone())));
            if new.is_empty() {
                self.update_index(&["--force-remove"], &Vec::from_iter(placeholders))?;
                return Ok(listed);
            }
            self.store.add_placeholders(&new)?;
            listed = self.new_files()?;
        }
    }

    /// Makes the snapshot what the tree is at these paths.
    pub(crate) fn take(&mut self, differences: &[Difference]) -> Result<(), Error> {
        let (root, mut room, mut added, mut removed) =
            (self.store.root(), self.limits.total, Vec::new(), Vec::new());
        for Difference { path, object, new, .. } in differences {
            let is_readable = |it: &Facts| it.mode == Content::LINK || File::open(root.join(path)).is_ok();
            let kept = new.filter(|it| it.size <= self.limits.file.min(room) && is_readable(it));
            room -= kept.map_or(0, |it| it.size);
            added.extend(kept.map(|_| path));
            removed.extend(object.as_ref().filter(|_| kept.is_none()).map(|_| path));
            self.memory.note(path, *new);
            self.memory.beyond.extend(new.filter(|_| kept.is_none()).map(|_| path.clone()));
        }
        self.memory.settle();
        self.update_index(&["--force-remove"], &removed)?;
        self.update_index(&["--add", "--remove", "--replace"], &added)
    }

    /// The same, but it leaves the index behind while the differences are few, and none is a removal. Only `differences` and `edits` know that.
    pub(crate) fn hold(&mut self, differences: &[Difference]) -> Result<(), Error> {
        let (tree, bytes) = (
            Sandbox::new(self.store.root())?,
            differences.iter().filter_map(|it| it.new).fold(0, |sum: u64, it| sum.saturating_add(it.size)),
        );
        // Until the index is written again, git reads each file that isn't a second older than it.
        let indexed = self.store.indexed_at().unwrap_or(UNIX_EPOCH);
        let second = nanoseconds(indexed) / 1_000_000_000 * 1_000_000_000;
        let unsure = self.memory.files.values().filter(|it| it.changed >= second).count();
        let content = |Difference { path, new, .. }: &Difference| {
            // Only the index can forget a path, so that it is ignored or entered like any other again.
            let content = new.and_then(|_| tree.entry(path).ok()?.content(MAX_HELD.1).ok()?)?;
            Some((path.clone(), Content::from(content).bytes))
        };
        let is_small = differences.len().max(unsure) <= MAX_HELD.0 && bytes <= MAX_HELD.1;
        let Some(held) = is_small.then(|| differences.iter().map(content).collect()).flatten() else {
            return self.take(differences);
        };
        differences.iter().for_each(|it| self.memory.note(&it.path, it.new));
        self.memory.settle();
        self.memory.held = held;
        Ok(())
    }

    /// Takes in files that we have just written, without a look at the rest.
    pub(crate) fn take_paths<'a>(
        &mut self,
        paths: impl IntoIterator<Item = &'a Utf8PathBuf>,
    ) -> Result<(), Error> {
        let root = self.store.root();
        let difference = |path: &Utf8PathBuf| Difference {
            path: path.clone(),
            object: Some(String::new()),
            old: None,
            new: Facts::of(&root.join(path)),
        };
        self.take(&Vec::from_iter(paths.into_iter().map(difference)))
    }

    fn update_index(&self, how: &[&str], paths: &[impl AsRef<Utf8Path>]) -> Result<(), Error> {
        if !paths.is_empty() {
            let input = String::from_iter(paths.iter().flat_map(|path| [path.as_ref().as_str(), "\0"]));
            self.store.run(&[&["update-index", "-z"], how, &["--stdin"]].concat(), input.as_bytes())?;
        }
        Ok(())
    }
}
