//! Lists what is in a tree, and says what each thing is to git.

use std::{
    collections::BTreeSet,
    ffi::OsString,
    fmt, fs,
    path::{Path, PathBuf},
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_git::{Git, Layout};
use depute_sandbox::{Sandbox, is_draft};
use serde::{Deserialize, Serialize};

use crate::{
    ignores::{FolderRules, Ignores},
    rebuilt::Rebuilt,
    stat::{Kind, Stat},
};

/// One scan lists at most so many entries, and then so many more in each folder that git ignores, up to the same total.
const MAX_ENTRIES: usize = 1_000_000;
const MAX_IGNORED_ENTRIES: usize = 100_000;
/// An object's name is at least this long, less the two digits that name its folder.
const MIN_OBJECT_DIGITS: usize = 38;

/// What a file or folder is to git.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    /// It is tracked, or would be after `git add`.
    Ordinary,
    /// Git ignores it.
    Ignored,
    /// It is part of a git folder.
    Git,
    /// It holds objects of git or git-lfs. Such a file is never written again.
    GitObject,
}

impl Role {
    /// Whether it is part of a git folder.
    pub fn is_gits(self) -> bool {
        matches!(self, Self::Git | Self::GitObject)
    }
}

/// Why a folder's entries were not listed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Unlisted {
    /// A tool can make it again, and git tracks nothing in it.
    Rebuilt(Rebuilt),
    /// They would pass the limit on entries.
    TooMany,
    /// The system refused.
    Unreadable,
}

/// One file, link or folder.
#[derive(Debug, Clone)]
pub struct Found {
    /// Its path in the tree, which is empty for the root.
    pub path: PathBuf,
    /// Its metadata.
    pub stat: Stat,
    /// What it is to git.
    pub role: Role,
    /// For a folder whose entries were not listed, why.
    pub unlisted: Option<Unlisted>,
}

/// Lets a scan continue from an earlier one.
pub(crate) trait Guide {
    /// Whether this folder was listed before. It then is again, whatever it has come to look like.
    fn was_listed(&self, folder: &Path) -> bool;

    /// Whether this folder had too many entries before. They are then not counted again.
    fn had_too_many(&self, folder: &Path) -> bool;

    /// These folders, by their absolute paths, are about to be listed.
    fn before_listing(&mut self, folders: Vec<PathBuf>);
}

struct FirstScan;

impl Guide for FirstScan {
    fn was_listed(&self, _: &Path) -> bool {
        false
    }

    fn had_too_many(&self, _: &Path) -> bool {
        false
    }

    fn before_listing(&mut self, _: Vec<PathBuf>) {}
}

/// Lists one tree.
pub struct Scanner {
    root: Utf8PathBuf,
    excluded: BTreeSet<PathBuf>,
    /// `None` where the whole tree is a git folder.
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
    /// For the base of `tree`, less its denied folders.
    pub fn new(tree: &Sandbox, git: &Git) -> Self {
        let ignores = Some(Ignores::new(git, tree.base()));
        Self {
            root: tree.base().into(),
            excluded: BTreeSet::new(),
            ignores,
        }
        .without(tree.denied())
    }

    /// For the folder `root` of the working tree at `top`, even if that has lost its repository. Both are real paths.
    pub fn within(top: &Utf8Path, root: &Utf8Path, git: &Git) -> Self {
        Self {
            root: root.into(),
            excluded: BTreeSet::new(),
            ignores: Some(Ignores::from_top(git, top)),
        }
    }

    /// For a git folder that lies outside its project.
    pub fn of_git_folder(folder: &Utf8Path) -> Self {
        Self {
            root: folder.into(),
            excluded: BTreeSet::new(),
            ignores: None,
        }
    }

    /// Leaves out what is at or beneath these real paths.
    #[must_use]
    pub fn without(mut self, paths: &[Utf8PathBuf]) -> Self {
        let inside = paths
            .iter()
            .filter_map(|path| path.strip_prefix(&self.root).ok());
        self.excluded.extend(inside.map(PathBuf::from));
        self
    }

    /// The tree's real path.
    pub fn root(&self) -> &Utf8Path {
        &self.root
    }

    /// The repository that the tree belongs to.
    pub fn layout(&self) -> Option<&Layout> {
        self.ignores.as_ref()?.layout()
    }

    /// Everything in the tree. A folder comes before its entries.
    pub fn scan_all(&mut self) -> Vec<Found> {
        self.scan(&[PathBuf::new()], &mut FirstScan)
    }

    /// What is at and beneath these paths.
    pub(crate) fn scan(&mut self, starts: &[PathBuf], guide: &mut dyn Guide) -> Vec<Found> {
        if let Some(ignores) = &mut self.ignores {
            ignores.forget_folders();
        }
        let mut found = Vec::from_iter(starts.iter().filter_map(|path| self.look_at(path)));
        let folders = folders_in(&found, 0);
        // What git ignores comes last and has its own limit, so that a data set can't crowd the project's files out.
        let ignored = self.descend(&mut found, folders, guide, MAX_ENTRIES, |role| {
            role != Role::Ignored
        });
        let limit = found.len() + MAX_ENTRIES;
        for folder in ignored {
            let room = MAX_IGNORED_ENTRIES.min(limit.saturating_sub(found.len()));
            self.descend(&mut found, vec![folder], guide, room, |_| true);
        }
        found
    }

    /// Lists the `pending` folders of `found` level by level. Gives those whose role it does not `enter`.
    fn descend(
        &mut self,
        found: &mut Vec<Found>,
        mut pending: Vec<usize>,
        guide: &mut dyn Guide,
        mut room: usize,
        enters: impl Fn(Role) -> bool,
    ) -> Vec<usize> {
        let mut postponed = Vec::new();
        while !pending.is_empty() {
            postponed.extend(pending.extract_if(.., |index| !enters(found[*index].role)));
            guide.before_listing(
                pending
                    .iter()
                    .map(|&index| self.absolute(&found[index].path))
                    .collect(),
            );
            let next_level = found.len();
            for index in pending {
                match self.list(&found[index], guide, room) {
                    Ok(entries) => {
                        room = room.saturating_sub(entries.len());
                        found.extend(entries);
                    }
                    Err(why) => found[index].unlisted = Some(why),
                }
            }
            pending = folders_in(found, next_level);
        }
        postponed
    }

    fn list(
        &mut self,
        folder: &Found,
        guide: &dyn Guide,
        room: usize,
    ) -> Result<Vec<Found>, Unlisted> {
        if guide.had_too_many(&folder.path) {
            return Err(Unlisted::TooMany);
        }
        let is_required = folder.path.as_os_str().is_empty() || guide.was_listed(&folder.path);
        let may_be_rebuilt = !is_required && !folder.role.is_gits();
        let by_name = folder
            .path
            .file_name()
            .and_then(Rebuilt::by_name)
            .filter(|_| may_be_rebuilt);
        self.unless_rebuilt(&folder.path, by_name)?;

        let limit = if is_required { usize::MAX } else { room + 1 };
        let listing =
            fs::read_dir(self.absolute(&folder.path)).map_err(|_| Unlisted::Unreadable)?;
        let named = |entry: fs::DirEntry| (entry.file_name(), entry);
        let entries = listing.take(limit).map(|entry| entry.map(named));
        let mut entries: Vec<(OsString, fs::DirEntry)> = entries
            .collect::<Result<_, _>>()
            .map_err(|_| Unlisted::Unreadable)?;
        let by_marker = Rebuilt::by_marker(|marker| entries.iter().any(|(name, _)| name == marker));
        self.unless_rebuilt(&folder.path, by_marker.filter(|_| may_be_rebuilt))?;
        if entries.len() == limit {
            return Err(Unlisted::TooMany);
        }

        entries.sort_unstable_by(|one, other| one.0.cmp(&other.0));
        let rules = self.rules_within(&folder.path);
        let mut found = Vec::with_capacity(entries.len());
        for (name, entry) in entries {
            let path = folder.path.join(&name);
            if is_draft(&name) || self.excluded.contains(&path) {
                continue;
            }
            match entry.metadata() {
                Ok(metadata) => {
                    found.extend(
                        Stat::from_metadata(&metadata)
                            .map(|stat| self.classify(path, stat, rules.as_deref())),
                    );
                }
                Err(error) if error.kind() == std::io::ErrorKind::NotFound => {}
                Err(_) => return Err(Unlisted::Unreadable),
            }
        }
        Ok(found)
    }

    fn unless_rebuilt(&mut self, folder: &Path, rebuilt: Option<Rebuilt>) -> Result<(), Unlisted> {
        let Some(rebuilt) = rebuilt else {
            return Ok(());
        };
        let rules = self.rules_within(folder.parent().unwrap_or(folder));
        let tracking = self.ignores.as_ref().zip(rules);
        let is_tracked = tracking
            .is_some_and(|(ignores, rules)| ignores.is_tracked(&rules, &self.absolute(folder)));
        if is_tracked {
            Ok(())
        } else {
            Err(Unlisted::Rebuilt(rebuilt))
        }
    }

    fn look_at(&mut self, path: &Path) -> Option<Found> {
        if path.file_name().is_some_and(is_draft) || self.excluded.contains(path) {
            return None;
        }
        let stat = Stat::of(self.absolute(path))?;
        let Some(parent) = path.parent() else {
            let role = if self.ignores.is_some() {
                Role::Ordinary
            } else {
                Role::Git
            };
            return Some(Found {
                path: path.into(),
                stat,
                role,
                unlisted: None,
            });
        };
        let rules = self.rules_within(parent);
        Some(self.classify(path.into(), stat, rules.as_deref()))
    }

    /// `None` within a git folder.
    fn rules_within(&mut self, folder: &Path) -> Option<std::sync::Arc<FolderRules>> {
        if folder.iter().any(|name| name == ".git") {
            return None;
        }
        let absolute = self.absolute(folder);
        Some(self.ignores.as_mut()?.rules_of(&absolute))
    }

    fn classify(&self, path: PathBuf, stat: Stat, rules: Option<&FolderRules>) -> Found {
        let is_folder = stat.kind == Kind::Folder;
        let role = match self.ignores.as_ref().zip(rules) {
            None if stat.kind == Kind::File && is_object(&path) => Role::GitObject,
            None => Role::Git,
            Some(_) if path.ends_with(".git") && is_folder => Role::Git,
            // A submodule's `.git` is a file of the working tree that git never shows.
            Some(_) if path.ends_with(".git") => Role::Ignored,
            Some((ignores, rules))
                if ignores.is_ignored(rules, &self.absolute(&path), is_folder) =>
            {
                Role::Ignored
            }
            Some(_) => Role::Ordinary,
        };
        Found {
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

/// The positions of the folders, from `start` on.
fn folders_in(found: &[Found], start: usize) -> Vec<usize> {
    (start..found.len())
        .filter(|&index| found[index].stat.kind == Kind::Folder)
        .collect()
}

fn is_object(path: &Path) -> bool {
    let Some(name) = path.file_name().and_then(|name| name.to_str()) else {
        return false;
    };
    let is_digest =
        name.len() >= MIN_OBJECT_DIGITS && name.bytes().all(|byte| byte.is_ascii_hexdigit());
    let is_pack = name.starts_with("pack-")
        && path
            .parent()
            .is_some_and(|folder| folder.ends_with("objects/pack"));
    is_pack || (is_digest && path.iter().any(|name| name == "objects"))
}
