use std::{os::fd::OwnedFd, sync::Arc};

use camino::{Utf8Component, Utf8Path, Utf8PathBuf};
use rustix::fs::{Mode, OFlags};

use crate::{Entry, Error, Location, real_path, real_path::beneath};

/// A base folder, further folders that are allowed beside it, and folders that are denied within them.
#[derive(Debug, Clone)]
pub struct Sandbox {
    base: Utf8PathBuf,
    handle: Arc<OwnedFd>,
    allowed: Vec<(Utf8PathBuf, Reach)>,
    denied: Vec<Utf8PathBuf>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Reach {
    Folder,
    FolderAndLinkedChildren,
    /// Adds nothing to the base, and is only named in refusals.
    WithinBase,
}

impl Sandbox {
    /// Allows `base`, against which relative paths resolve.
    pub fn new(base: impl AsRef<Utf8Path>) -> Result<Self, Error> {
        let base = base.as_ref();
        let base = base
            .canonicalize_utf8()
            .map_err(|error| Error::Io(base.into(), error))?;
        Ok(Self {
            handle: open_folder(&base)?,
            base,
            allowed: Vec::new(),
            denied: Vec::new(),
        })
    }

    /// Also allows a folder, which need not exist yet. One that is named beneath the base is trusted no
    /// more than the base's other content: if it is a link out of the base, it allows nothing.
    #[must_use]
    pub fn allow(self, folder: impl AsRef<Utf8Path>) -> Self {
        self.with(folder.as_ref(), Reach::Folder)
    }

    /// Like [`allow`](Self::allow), and a folder that is linked directly into this one is allowed too,
    /// for paths that are addressed through the link.
    #[must_use]
    pub fn allow_with_linked_folders(self, folder: impl AsRef<Utf8Path>) -> Self {
        self.with(folder.as_ref(), Reach::FolderAndLinkedChildren)
    }

    fn with(mut self, folder: &Utf8Path, reach: Reach) -> Self {
        let folder = self.base.join(folder);
        let climbs = folder
            .components()
            .any(|component| component == Utf8Component::ParentDir);
        let reach = if folder.starts_with(&self.base) && !climbs {
            Reach::WithinBase
        } else {
            reach
        };
        self.allowed.push((folder, reach));
        self
    }

    /// Denies a folder, even where it lies in an allowed one.
    #[must_use]
    pub fn deny(mut self, folder: impl AsRef<Utf8Path>) -> Self {
        self.denied.push(beneath(&self.base, folder.as_ref()));
        self
    }

    /// The real path of the base.
    pub fn base(&self) -> &Utf8Path {
        &self.base
    }

    /// The real paths of the denied folders.
    pub fn denied(&self) -> &[Utf8PathBuf] {
        &self.denied
    }

    /// Judges `path`. Nothing needs to exist there.
    pub fn locate(&self, path: impl AsRef<Utf8Path>) -> Result<Location, Error> {
        let path = path.as_ref();
        let real = beneath(&self.base, path);
        let location = if real.starts_with(&self.base) {
            Location::new(
                self.handle.clone(),
                &self.base,
                self.base.join(path),
                real,
                true,
            )
        } else {
            let root = self
                .roots(path)
                .find(|root| real.starts_with(root))
                .ok_or_else(|| {
                    let others = self.allowed.iter().map(|(folder, _)| folder);
                    let allowed = std::iter::once(&self.base).chain(others).cloned().collect();
                    Error::Outside {
                        path: path.into(),
                        allowed,
                    }
                })?;
            Location::new(
                open_folder(&root)?,
                &root,
                self.base.join(path),
                real,
                false,
            )
        };
        if self
            .denied
            .iter()
            .any(|folder| location.path().starts_with(folder))
        {
            return Err(Error::Denied(path.into()));
        }
        Ok(location)
    }

    /// The same rights around another base, which is allowed even if a denied folder holds it.
    #[doc(hidden)]
    pub fn at(&self, base: &Utf8Path) -> Result<Self, Error> {
        let mut other = Self::new(base)?;
        other.allowed.extend(
            self.allowed
                .iter()
                .filter(|(_, reach)| *reach != Reach::WithinBase)
                .cloned(),
        );
        other.denied.extend(
            self.denied
                .iter()
                .filter(|folder| !other.base.starts_with(folder))
                .cloned(),
        );
        Ok(other)
    }

    /// What has exactly this path beneath the base. No link is followed, so it may be one.
    #[doc(hidden)]
    pub fn entry(&self, path: &Utf8Path) -> Result<Entry, Error> {
        let (real, is_name) = (self.base.join(path), |part| {
            matches!(part, Utf8Component::Normal(_))
        });
        if !path.components().all(is_name) {
            return Err(Error::Outside {
                path: path.into(),
                allowed: vec![self.base.clone()],
            });
        }
        if self.denied.iter().any(|folder| real.starts_with(folder)) {
            return Err(Error::Denied(path.into()));
        }
        Ok(Entry(Location::new(
            self.handle.clone(),
            &self.base,
            real.clone(),
            real,
            true,
        )))
    }

    /// Whether each part of this path beneath the base is spelt as its folder lists it. Where letter case is ignored,
    /// a path also opens a file that is spelt otherwise.
    #[doc(hidden)]
    pub fn has_exact_name(&self, path: &Utf8Path) -> bool {
        let is_listed = |(folder, name): (&Utf8Path, &str)| {
            let mut entries = self
                .base
                .join(folder)
                .read_dir_utf8()
                .into_iter()
                .flatten()
                .flatten();
            entries.any(|entry| entry.file_name() == name)
        };
        path.ancestors()
            .filter_map(|it| it.parent().zip(it.file_name()))
            .all(is_listed)
    }

    /// Removes so many of the folders above this path beneath the base, as far as they are empty.
    #[doc(hidden)]
    pub fn remove_folders_above(&self, path: &Utf8Path, count: usize) {
        for folder in path.ancestors().skip(1).take(count) {
            let _ = self
                .entry(folder)
                .and_then(|entry| entry.0.remove_empty_folder());
        }
    }

    /// The real folders, beside the base, in which `path` may end up.
    fn roots(&self, path: &Utf8Path) -> impl Iterator<Item = Utf8PathBuf> {
        self.allowed
            .iter()
            .filter(|(_, reach)| *reach != Reach::WithinBase)
            .flat_map(move |(folder, reach)| {
                let real = real_path(folder);
                let inside = path
                    .strip_prefix(folder)
                    .or_else(|_| path.strip_prefix(&real));
                let child = match inside.ok().and_then(|inside| inside.components().next()) {
                    Some(Utf8Component::Normal(name))
                        if *reach == Reach::FolderAndLinkedChildren =>
                    {
                        Some(beneath(&real, name.as_ref())).filter(|child| child.is_dir())
                    }
                    _ => None,
                };
                std::iter::once(real).chain(child)
            })
    }
}

fn open_folder(folder: &Utf8Path) -> Result<Arc<OwnedFd>, Error> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let handle = rustix::fs::open(folder.as_str(), flags, Mode::empty());
    handle
        .map(Arc::new)
        .map_err(|errno| Error::Io(folder.into(), errno.into()))
}
