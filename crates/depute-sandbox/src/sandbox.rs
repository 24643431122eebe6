use std::{os::fd::OwnedFd, sync::Arc};

use camino::{Utf8Component, Utf8Path, Utf8PathBuf};
use rustix::fs::{Mode, OFlags};

use crate::{Error, Location, real_path, real_path::beneath};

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
        let base = base.canonicalize_utf8().map_err(|error| Error::Io(base.into(), error))?;
        Ok(Self { handle: open_folder(&base)?, base, allowed: Vec::new(), denied: Vec::new() })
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
        let climbs = folder.components().any(|component| component == Utf8Component::ParentDir);
        let reach = if folder.starts_with(&self.base) && !climbs { Reach::WithinBase } else { reach };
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
            Location::new(self.handle.clone(), &self.base, self.base.join(path), real, true)
        } else {
            let root = self.roots(path).find(|root| real.starts_with(root)).ok_or_else(|| {
                let others = self.allowed.iter().map(|(folder, _)| folder);
                let allowed = std::iter::once(&self.base).chain(others).cloned().collect();
                Error::Outside { path: path.into(), allowed }
            })?;
            Location::new(open_folder(&root)?, &root, self.base.join(path), real, false)
        };
        if self.denied.iter().any(|folder| location.path().starts_with(folder)) {
            return Err(Error::Denied(path.into()));
        }
        Ok(location)
    }

    /// The real folders, beside the base, in which `path` may end up.
    fn roots(&self, path: &Utf8Path) -> impl Iterator<Item = Utf8PathBuf> {
        self.allowed.iter().filter(|(_, reach)| *reach != Reach::WithinBase).flat_map(
            move |(folder, reach)| {
                let real = real_path(folder);
                let inside = path.strip_prefix(folder).or_else(|_| path.strip_prefix(&real));
                let child = match inside.ok().and_then(|inside| inside.components().next()) {
                    Some(Utf8Component::Normal(name)) if *reach == Reach::FolderAndLinkedChildren => {
                        Some(beneath(&real, name.as_ref())).filter(|child| child.is_dir())
                    }
                    _ => None,
                };
                std::iter::once(real).chain(child)
            },
        )
    }
}

fn open_folder(folder: &Utf8Path) -> Result<Arc<OwnedFd>, Error> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let handle = rustix::fs::open(folder.as_str(), flags, Mode::empty());
    handle.map(Arc::new).map_err(|errno| Error::Io(folder.into(), errno.into()))
}
