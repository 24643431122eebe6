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
const SKILL: &str = "SKILL.md";

#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Detail {
    /// This takes no look at each file, so it is several times quicker.
    Links,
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

#[derive(Debug, Clone, Default)]
pub(super) struct Tree {
    /// As the walk found them.
    stamps: Arc<HashMap<PathBuf, Stamp>>,
    /// The files that were touched since.
    later: HashMap<PathBuf, Option<Stamp>>,
    pub(super) links: Arc<[PathBuf]>,
    /// Why some of it is missing.
    pub(super) fault: Option<Incomplete>,
}

/// Whether there is nothing at `path` that we could load.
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
            stamps: Arc::new([(path.into(), file.into())].into()),
            ..Self::default()
        }
    }

    pub(super) fn unreadable(path: &Path, error: io::Error) -> Self {
        Self {
            fault: Some(Incomplete::Unreadable(path.into(), error.into())),
            ..Self::default()
        }
    }

    /// `watch` hears of each folder before it is listed, and of each skill's own file before it is looked at. It goes on
    /// past a folder that it can't list, and takes the shallowest first, so that no fault hides a hook.
    pub(super) fn walk(
        top: &Path,
        detail: Detail,
        limit: usize,
        mut watch: impl FnMut(&Path),
    ) -> Self {
        let mut stamps = HashMap::new();
        let mut links = Vec::new();
        let mut pending = VecDeque::from([top.to_owned()]);
        let mut count = 0;
        let mut fault = None;
        while let Some(folder) = pending.pop_front().filter(|_| count <= limit) {
            watch(&folder);
            let mut list = || {
                for entry in fs::read_dir(&folder)?.take(limit - count + 1) {
                    count += 1;
                    let entry = entry?;
                    let (path, kind) = (entry.path(), entry.file_type()?);
                    if kind.is_dir() {
                        pending.push_back(path);
                        continue;
                    }
                    links.extend(kind.is_symlink().then(|| path.clone()));
                    if detail == Detail::Stamps {
                        if kind.is_file() && path.ends_with(SKILL) {
                            watch(&path);
                        }
                        match entry.metadata() {
                            Err(error) if error.kind() == ErrorKind::NotFound => {}
                            file => _ = stamps.insert(path, (&file?).into()),
                        }
                    }
                }
                Ok(())
            };
            if let Some(error) = list()
                .err()
                .filter(|error| !is_out_of_reach(&folder, error))
            {
                fault = Some(Incomplete::Unreadable(folder, Arc::new(error)));
            }
        }
        if count > limit {
            fault = Some(Incomplete::TooLarge(top.into()));
        }
        Self {
            stamps: stamps.into(),
            later: HashMap::new(),
            links: links.into(),
            fault,
        }
    }

    /// Looks at these files again. It gives `None` if only another walk will do.
    pub(super) fn update(&mut self, touched: Vec<PathBuf>) -> Option<()> {
        for path in touched {
            let stamp = match path.symlink_metadata() {
                Ok(file) if file.is_file() && !path.ends_with(SKILL) => Some((&file).into()),
                Err(error) if error.kind() == ErrorKind::NotFound => None,
                _ => return None,
            };
            self.later.insert(path, stamp);
        }
        Some(())
    }

    pub(super) fn stamp(&self, path: &Path) -> Option<Stamp> {
        self.later
            .get(path)
            .copied()
            .unwrap_or_else(|| self.stamps.get(path).copied())
    }

    /// Its files, less those that are the same in `other` because the two come from one walk.
    pub(super) fn files_beyond(&self, other: Option<&Self>) -> impl Iterator<Item = &PathBuf> {
        let is_own_walk = !other.is_some_and(|other| Arc::ptr_eq(&self.stamps, &other.stamps));
        is_own_walk
            .then(|| self.stamps.keys())
            .into_iter()
            .flatten()
            .chain(self.later.keys())
    }
}
