//! Lists what is in a tree, and says what each thing is to git.

use std::{
    collections::BTreeSet,
    ffi::OsString,
    fmt,
    fs::{self, DirEntry},
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_git::{Git, Layout};
use depute_sandbox::{Sandbox, is_draft};

use crate::{
    entry::{GitRole, SnapshotEntry, Unlisted},
    ignores::{FolderRules, Ignores},
    manifest::Entries,
    path_key,
    rebuilt::Rebuilt,
    stat::{FileKind, Stat},
};

/// A scan lists at most this many entries outside ignored folders, and as many again inside them.
const MAX_ENTRIES: usize = 1_000_000;
/// A scan lists at most this many entries beneath any one ignored folder.
const MAX_IGNORED_ENTRIES: usize = 100_000;
/// The length of the shortest object id, less the two digits that name the object's folder.
const MIN_OBJECT_DIGITS: usize = 38;

/// A callback that gets the absolute paths of folders just before they are listed. A watch that it
/// puts on them then misses no change.
pub(crate) type BeforeListing<'a> = &'a mut dyn FnMut(Vec<PathBuf>);

/// A file, link or folder that a scan found.
#[derive(Debug, Clone)]
pub struct ScannedPath {
    /// Its path in the tree, which is empty for the root.
    pub path: PathBuf,
    /// Its metadata.
    pub stat: Stat,
    /// What it is to git.
    pub role: GitRole,
    /// For a folder whose entries were not listed, the reason.
    pub unlisted: Option<Unlisted>,
}

/// Lists one tree.
pub struct Scanner {
    root: Utf8PathBuf,
    /// Relative to `root`.
    excluded: BTreeSet<PathBuf>,
    /// `None` if the whole tree is a git folder.
    ignores: Option<Ignores>,
}

impl fmt::Debug for Scanner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scanner")
            .field("root", &self.root)
            .finish_non_exhaustive()
    }
}

impl Scanner {
    /// Creates a scanner for the base of `tree`, without its denied folders.
    pub fn new(tree: &Sandbox, git: &Git) -> Self {
        let ignores = Ignores::new(git, tree.base());
        Self::with_ignores(tree.base(), Some(ignores)).without(tree.denied())
    }

    /// Creates a scanner for the folder `root` of the working tree at `top`, both real paths.
    ///
    /// The ignore files from `top` down apply even if the working tree has lost its repository.
    pub fn within(top: &Utf8Path, root: &Utf8Path, git: &Git) -> Self {
        Self::with_ignores(root, Some(Ignores::from_top(git, top)))
    }

    /// Creates a scanner for a git folder that lies outside its project.
    pub(crate) fn of_git_folder(folder: &Utf8Path) -> Self {
        Self::with_ignores(folder, None)
    }

    fn with_ignores(root: &Utf8Path, ignores: Option<Ignores>) -> Self {
        Self {
            root: root.into(),
            excluded: BTreeSet::new(),
            ignores,
        }
    }

    /// Leaves out what is at or beneath these real paths.
    #[must_use]
    pub fn without(mut self, paths: &[Utf8PathBuf]) -> Self {
        for path in paths {
            if let Ok(relative) = path.strip_prefix(&self.root) {
                self.excluded.insert(relative.into());
            }
        }
        self
    }

    /// The tree's real path.
    pub(crate) fn root(&self) -> &Utf8Path {
        &self.root
    }

    /// The repository that the tree belongs to.
    pub fn layout(&self) -> Option<&Layout> {
        self.ignores.as_ref()?.layout()
    }

    /// Lists everything in the tree. A folder comes before its entries.
    pub fn scan_all(&mut self) -> Vec<ScannedPath> {
        self.scan(&[PathBuf::new()], &Entries::new(), &mut drop)
    }

    /// Lists what is at and beneath the paths in `starts`.
    ///
    /// A folder that the `previous` entries have as listed is listed again, whatever it has come to
    /// look like. One that had too many entries is not counted again.
    pub(crate) fn scan(
        &mut self,
        starts: &[PathBuf],
        previous: &Entries,
        before_listing: BeforeListing<'_>,
    ) -> Vec<ScannedPath> {
        if let Some(ignores) = &mut self.ignores {
            ignores.forget_folders();
        }
        let found = starts
            .iter()
            .filter_map(|path| self.inspect(path))
            .collect();
        let mut walk = Walk {
            scanner: self,
            previous,
            before_listing,
            found,
        };
        // Ignored folders come last and have limits of their own, so that a data set can't crowd
        // out the project's files.
        let folders = walk.folders_from(0);
        let ignored_folders = walk.descend(folders, MAX_ENTRIES, |role| role != GitRole::Ignored);
        let limit = walk.found.len() + MAX_ENTRIES;
        for folder in ignored_folders {
            let room = MAX_IGNORED_ENTRIES.min(limit.saturating_sub(walk.found.len()));
            walk.descend(vec![folder], room, |_| true);
        }
        walk.found
    }

    /// Lists one folder, sorted by name, unless it has more than `room` entries or there is another
    /// reason not to. `previous` is what the last scan had at its path.
    fn list(
        &mut self,
        folder: &ScannedPath,
        previous: Option<&SnapshotEntry>,
        room: usize,
    ) -> Result<Vec<ScannedPath>, Unlisted> {
        if previous.is_some_and(|entry| entry.unlisted == Some(Unlisted::TooMany)) {
            return Err(Unlisted::TooMany);
        }
        let is_root = folder.path.as_os_str().is_empty();
        let must_be_listed = is_root || previous.is_some_and(SnapshotEntry::is_listed_folder);
        let may_be_rebuilt = !must_be_listed && !folder.role.is_in_git_folder();
        if may_be_rebuilt
            && let Some(rebuilt) = folder.path.file_name().and_then(Rebuilt::by_name)
            && !self.is_tracked(&folder.path)
        {
            return Err(Unlisted::Rebuilt(rebuilt));
        }

        let limit = if must_be_listed { usize::MAX } else { room + 1 };
        let mut entries =
            read_folder(&self.absolute(&folder.path), limit).map_err(|_| Unlisted::Unreadable)?;
        let has_entry = |wanted: &str| entries.iter().any(|(name, _)| name == wanted);
        if may_be_rebuilt
            && let Some(rebuilt) = Rebuilt::by_marker(has_entry)
            && !self.is_tracked(&folder.path)
        {
            return Err(Unlisted::Rebuilt(rebuilt));
        }
        if entries.len() == limit {
            return Err(Unlisted::TooMany);
        }

        entries.sort_unstable_by(|(one, _), (other, _)| one.cmp(other));
        let rules = self.rules_within(&folder.path);
        let mut found = Vec::with_capacity(entries.len());
        for (name, entry) in entries {
            let path = folder.path.join(&name);
            if is_draft(&name) || self.excluded.contains(&path) {
                continue;
            }
            let metadata = match entry.metadata() {
                Ok(metadata) => metadata,
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                Err(_) => return Err(Unlisted::Unreadable),
            };
            if let Some(stat) = Stat::from_metadata(&metadata) {
                found.push(self.classify(path, stat, rules.as_deref()));
            }
        }
        Ok(found)
    }

    /// Whether git tracks anything in `folder`.
    fn is_tracked(&mut self, folder: &Path) -> bool {
        let rules = self.rules_within(folder.parent().unwrap_or(folder));
        match (&self.ignores, rules) {
            (Some(ignores), Some(rules)) => ignores.is_tracked(&rules, &self.absolute(folder)),
            _ => false,
        }
    }

    /// Describes what is at `path`, without listing it.
    fn inspect(&mut self, path: &Path) -> Option<ScannedPath> {
        if path.file_name().is_some_and(is_draft) || self.excluded.contains(path) {
            return None;
        }
        let stat = Stat::of(self.absolute(path))?;
        if let Some(parent) = path.parent() {
            let rules = self.rules_within(parent);
            return Some(self.classify(path.into(), stat, rules.as_deref()));
        }
        let root_role = match self.ignores {
            Some(_) => GitRole::Ordinary,
            None => GitRole::Git,
        };
        Some(ScannedPath {
            path: path.into(),
            stat,
            role: root_role,
            unlisted: None,
        })
    }

    /// Returns the ignore rules for the entries of `folder`, or `None` within a git folder.
    fn rules_within(&mut self, folder: &Path) -> Option<Arc<FolderRules>> {
        if folder.iter().any(|name| name == ".git") {
            return None;
        }
        let absolute = self.absolute(folder);
        Some(self.ignores.as_mut()?.rules_of(&absolute))
    }

    /// Works out the role of `path`, given the `rules` of its parent folder.
    fn classify(&self, path: PathBuf, stat: Stat, rules: Option<&FolderRules>) -> ScannedPath {
        let is_folder = stat.kind == FileKind::Folder;
        let role = match self.ignores.as_ref().zip(rules) {
            None if stat.kind == FileKind::File && is_git_object(&path) => GitRole::GitObject,
            None => GitRole::Git,
            Some(_) if path.ends_with(".git") && is_folder => GitRole::Git,
            // A submodule's `.git` is a file of the working tree that git never shows.
            Some(_) if path.ends_with(".git") => GitRole::Ignored,
            Some((ignores, rules))
                if ignores.is_ignored(rules, &self.absolute(&path), is_folder) =>
            {
                GitRole::Ignored
            }
            Some(_) => GitRole::Ordinary,
        };
        ScannedPath {
            path,
            stat,
            role,
            unlisted: None,
        }
    }

    fn absolute(&self, path: &Path) -> PathBuf {
        // Joining an empty path would add a slash.
        if path.as_os_str().is_empty() {
            self.root.clone().into()
        } else {
            self.root.as_std_path().join(path)
        }
    }
}

/// One breadth-first scan in progress. It refers to folders by their indices in `found`.
struct Walk<'a> {
    scanner: &'a mut Scanner,
    previous: &'a Entries,
    before_listing: BeforeListing<'a>,
    found: Vec<ScannedPath>,
}

impl Walk<'_> {
    /// Lists `folders` and those beneath them, adding up to `room` entries. Returns the folders that
    /// it skipped because `should_enter` refused their role.
    fn descend(
        &mut self,
        mut folders: Vec<usize>,
        mut room: usize,
        should_enter: impl Fn(GitRole) -> bool,
    ) -> Vec<usize> {
        let mut skipped = Vec::new();
        while !folders.is_empty() {
            skipped.extend(folders.extract_if(.., |index| !should_enter(self.found[*index].role)));
            let paths = folders
                .iter()
                .map(|&index| self.scanner.absolute(&self.found[index].path));
            (self.before_listing)(paths.collect());

            let next_level = self.found.len();
            for index in folders {
                let folder = &mut self.found[index];
                let previous = self.previous.get(&path_key::encode(&folder.path));
                match self.scanner.list(folder, previous, room) {
                    Ok(entries) => {
                        room = room.saturating_sub(entries.len());
                        self.found.extend(entries);
                    }
                    Err(reason) => folder.unlisted = Some(reason),
                }
            }
            folders = self.folders_from(next_level);
        }
        skipped
    }

    /// Returns the indices of the folders in `found[start..]`.
    fn folders_from(&self, start: usize) -> Vec<usize> {
        (start..self.found.len())
            .filter(|&index| self.found[index].stat.kind == FileKind::Folder)
            .collect()
    }
}

/// Reads at most `limit` entries of a folder, each with its name.
fn read_folder(folder: &Path, limit: usize) -> io::Result<Vec<(OsString, DirEntry)>> {
    let mut entries = Vec::new();
    for entry in fs::read_dir(folder)?.take(limit) {
        let entry = entry?;
        entries.push((entry.file_name(), entry));
    }
    Ok(entries)
}

/// Whether a file in a git folder is a loose object, part of a pack, or an object of git-lfs.
fn is_git_object(path: &Path) -> bool {
    let Some(name) = path.file_name().and_then(|name| name.to_str()) else {
        return false;
    };
    let is_pack = name.starts_with("pack-")
        && path
            .parent()
            .is_some_and(|folder| folder.ends_with("objects/pack"));
    let is_object_id =
        name.len() >= MIN_OBJECT_DIGITS && name.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_pack || (is_object_id && path.iter().any(|name| name == "objects"))
}
