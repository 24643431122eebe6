//! One file, or all that is beneath one folder, without following links.

use std::{
    collections::{HashMap, VecDeque},
    fs::{self, Metadata},
    io::{self, ErrorKind},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use rustix::io::Errno;

pub(super) const MAX_ENTRIES: usize = 200_000;
const SKILL_FILE: &str = "SKILL.md";

/// How much a walk finds out.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Detail {
    /// Only which entries are links. This takes no look at each file, so it is several times quicker.
    Links,
    /// The links, and each file's [`Stamp`].
    Stamps,
}

/// Why a survey could not be finished, and the fix.
#[derive(Debug, Clone, thiserror::Error)]
pub(crate) enum Incomplete {
    #[error("{} holds more than {MAX_ENTRIES} files, which is too many to check; move some out of it", .0.display())]
    TooLarge(PathBuf),
    #[error("{} can't be checked ({}); make it readable, or move it", .0.display(), .1)]
    Unreadable(PathBuf, Arc<io::Error>),
}

/// Equal stamps mean an unchanged file.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Stamp {
    /// The file's `ctime`, as seconds and nanoseconds.
    pub(super) changed: (i64, i64),
    inode: u64,
    size: u64,
}

impl From<&Metadata> for Stamp {
    fn from(file: &Metadata) -> Self {
        Self {
            changed: (file.ctime(), file.ctime_nsec()),
            inode: file.ino(),
            size: file.len(),
        }
    }
}

/// The files at or beneath one path. Clones share what the walk found.
#[derive(Debug, Clone, Default)]
pub(super) struct Tree {
    walked: Arc<HashMap<PathBuf, Stamp>>,
    /// The files that were touched since the walk. One that is gone has no stamp.
    updated: HashMap<PathBuf, Option<Stamp>>,
    pub(super) links: Arc<[PathBuf]>,
    /// Why some of the tree is missing.
    pub(super) fault: Option<Incomplete>,
}

/// Whether an error means that there is nothing at `path` that a program could load.
pub(super) fn is_out_of_reach(path: &Path, error: &io::Error) -> bool {
    match error.kind() {
        ErrorKind::NotFound | ErrorKind::NotADirectory => true,
        // A folder that can't be listed may still let its files be opened by name.
        ErrorKind::PermissionDenied => path.join(".").metadata().is_err(),
        _ => Errno::from_io_error(error) == Some(Errno::LOOP),
    }
}

impl Tree {
    pub(super) fn of_file(path: &Path, file: &Metadata) -> Self {
        Self {
            walked: Arc::new([(path.into(), file.into())].into()),
            ..Self::default()
        }
    }

    pub(super) fn unreadable(path: &Path, error: io::Error) -> Self {
        Self {
            fault: Some(Incomplete::Unreadable(path.into(), error.into())),
            ..Self::default()
        }
    }

    /// Walks up to `limit` entries. It continues past a folder that it can't list, and takes the
    /// shallowest first, so that no fault hides a hook.
    ///
    /// `watch` hears of each folder before it is listed, and of each `SKILL.md` before it is looked at.
    pub(super) fn walk(
        top: &Path,
        detail: Detail,
        limit: usize,
        watch: &mut dyn FnMut(&Path),
    ) -> Self {
        let mut walk = Walk {
            detail,
            limit,
            watch,
            pending: VecDeque::from([top.to_owned()]),
            entries_seen: 0,
            stamps: HashMap::new(),
            links: Vec::new(),
        };
        let mut fault = None;
        while let Some(folder) = walk.pending.pop_front() {
            if let Err(error) = walk.list(&folder)
                && !is_out_of_reach(&folder, &error)
            {
                fault = Some(Incomplete::Unreadable(folder, Arc::new(error)));
            }
            if walk.entries_seen > limit {
                fault = Some(Incomplete::TooLarge(top.into()));
                break;
            }
        }
        Self {
            walked: walk.stamps.into(),
            updated: HashMap::new(),
            links: walk.links.into(),
            fault,
        }
    }

    /// Looks at these files again, and says whether that was enough. If not, it takes another walk.
    pub(super) fn update(&mut self, touched: Vec<PathBuf>) -> bool {
        for path in touched {
            let stamp = match path.symlink_metadata() {
                Ok(file) if file.is_file() && !path.ends_with(SKILL_FILE) => Some((&file).into()),
                Err(error) if error.kind() == ErrorKind::NotFound => None,
                _ => return false,
            };
            self.updated.insert(path, stamp);
        }
        true
    }

    pub(super) fn stamp(&self, path: &Path) -> Option<Stamp> {
        match self.updated.get(path) {
            Some(stamp) => *stamp,
            None => self.walked.get(path).copied(),
        }
    }

    /// Every file that the tree has or had.
    pub(super) fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.walked.keys().chain(self.updated.keys())
    }

    /// The files that may differ in `other`. If both come from one walk, only updated files can.
    pub(super) fn files_to_compare_with(&self, other: Option<&Self>) -> Vec<&PathBuf> {
        if other.is_some_and(|other| Arc::ptr_eq(&self.walked, &other.walked)) {
            self.updated.keys().collect()
        } else {
            self.files().collect()
        }
    }
}

/// A walk that is under way.
struct Walk<'a> {
    detail: Detail,
    limit: usize,
    watch: &'a mut dyn FnMut(&Path),
    pending: VecDeque<PathBuf>,
    entries_seen: usize,
    stamps: HashMap<PathBuf, Stamp>,
    links: Vec<PathBuf>,
}

impl Walk<'_> {
    /// Takes in a folder's entries, up to one beyond the limit.
    fn list(&mut self, folder: &Path) -> io::Result<()> {
        (self.watch)(folder);
        for entry in fs::read_dir(folder)?.take(self.limit - self.entries_seen + 1) {
            self.entries_seen += 1;
            let entry = entry?;
            let path = entry.path();
            let kind = entry.file_type()?;
            if kind.is_dir() {
                self.pending.push_back(path);
                continue;
            }
            if kind.is_symlink() {
                self.links.push(path.clone());
            }
            if self.detail == Detail::Links {
                continue;
            }
            if kind.is_file() && path.ends_with(SKILL_FILE) {
                (self.watch)(&path);
            }
            match entry.metadata() {
                Ok(file) => {
                    self.stamps.insert(path, (&file).into());
                }
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}
