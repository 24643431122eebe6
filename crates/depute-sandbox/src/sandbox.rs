//! Decides whether a path lies beneath an allowed folder.

use std::{os::fd::OwnedFd, sync::Arc};

use camino::{Utf8Component, Utf8Path, Utf8PathBuf};
use rustix::fs::Mode;

use crate::{
    Entry, Error, Location,
    location::OPEN_FOLDER,
    real_path::{real_path, real_path_from},
};

/// A base folder, further folders that are allowed beside it, and folders that are denied within them.
#[derive(Debug, Clone)]
pub struct Sandbox {
    base: Utf8PathBuf,
    base_handle: Arc<OwnedFd>,
    allowed: Vec<AllowedFolder>,
    denied: Vec<Utf8PathBuf>,
    has_absolute_entries: bool,
}

#[derive(Debug, Clone)]
struct AllowedFolder {
    /// The absolute path, with its links.
    path: Utf8PathBuf,
    extent: Extent,
}

/// What allowing a folder adds to a sandbox.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Extent {
    Folder,
    FolderAndLinkedChildren,
    /// The folder is named beneath the base, so it is only listed in refusals.
    Nothing,
}

impl Sandbox {
    /// Allows `base`, against which relative paths resolve.
    pub fn new(base: impl AsRef<Utf8Path>) -> Result<Self, Error> {
        let base = base.as_ref();
        let base = base
            .canonicalize_utf8()
            .map_err(|error| Error::Io(base.into(), error))?;
        Ok(Self {
            base_handle: open_folder(&base)?,
            base,
            allowed: Vec::new(),
            denied: Vec::new(),
            has_absolute_entries: false,
        })
    }

    /// Also allows a folder, which need not exist yet. One that is named beneath the base is trusted no
    /// more than the base's other content: if it is a link out of the base, it allows nothing.
    #[must_use]
    pub fn allow(self, folder: impl AsRef<Utf8Path>) -> Self {
        self.with_allowed(folder.as_ref(), Extent::Folder)
    }

    /// [Allows](Self::allow) a folder, and each folder that a link directly in it leads to. Those
    /// are allowed only for paths that go through the link.
    #[must_use]
    pub fn allow_with_linked_folders(self, folder: impl AsRef<Utf8Path>) -> Self {
        self.with_allowed(folder.as_ref(), Extent::FolderAndLinkedChildren)
    }

    fn with_allowed(mut self, folder: &Utf8Path, mut extent: Extent) -> Self {
        let path = self.base.join(folder);
        let goes_up = path
            .components()
            .any(|component| component == Utf8Component::ParentDir);
        if path.starts_with(&self.base) && !goes_up {
            extent = Extent::Nothing;
        }
        self.allowed.push(AllowedFolder { path, extent });
        self
    }

    /// Denies a folder, even where it lies in an allowed one.
    ///
    /// It is denied in any letter case, since some file systems ignore that, even under Linux.
    #[must_use]
    pub fn deny(mut self, folder: impl AsRef<Utf8Path>) -> Self {
        self.denied
            .push(real_path_from(&self.base, folder.as_ref()));
        self
    }

    /// Lets [`entry`](Self::entry) take an absolute path, wherever that leads. It is for paths that no agent has chosen.
    #[must_use]
    pub fn with_absolute_entries(mut self) -> Self {
        self.has_absolute_entries = true;
        self
    }

    /// A sandbox with another base, and the same allowed and denied folders. The new base is
    /// allowed even if a denied folder holds it.
    pub fn at(&self, base: &Utf8Path) -> Result<Self, Error> {
        let mut moved = Self::new(base)?;
        moved.allowed = self.allowed_beside_base().cloned().collect();
        moved.denied = self.denied.clone();
        moved
            .denied
            .retain(|folder| !moved.base.starts_with(folder));
        Ok(moved)
    }

    /// The real path of the base.
    pub fn base(&self) -> &Utf8Path {
        &self.base
    }

    /// The real paths of the denied folders.
    pub fn denied(&self) -> &[Utf8PathBuf] {
        &self.denied
    }

    /// Whether this real path is a denied folder or lies in one, in any letter case.
    pub fn denies(&self, real: &Utf8Path) -> bool {
        self.denied
            .iter()
            .any(|folder| starts_with_ignoring_case(real, folder))
    }

    /// Follows the links in `path`, and checks that it leads to an allowed place. Nothing needs to exist there.
    pub fn locate(&self, path: impl AsRef<Utf8Path>) -> Result<Location, Error> {
        let path = path.as_ref();
        let addressed = self.base.join(path);
        let real = real_path_from(&self.base, path);
        let location = if real.starts_with(&self.base) {
            self.location_in_base(addressed, real)
        } else {
            let root = self
                .allowed_beside_base()
                .find_map(|folder| folder.root_holding(path, &real))
                .ok_or_else(|| self.outside(path))?;
            Location::new(open_folder(&root)?, &root, addressed, real, false)
        };
        if self.denies(location.path()) {
            return Err(Error::Denied(path.into()));
        }
        Ok(location)
    }

    /// The entry at exactly this relative path. No link is followed, and `..` is refused.
    pub fn entry(&self, path: &Utf8Path) -> Result<Entry, Error> {
        if self.has_absolute_entries
            && let Ok(from_root) = path.strip_prefix("/")
        {
            return Self::new("/")?.entry(from_root);
        }
        let has_only_names = path
            .components()
            .all(|component| matches!(component, Utf8Component::Normal(_)));
        if !has_only_names {
            return Err(Error::Outside {
                path: path.into(),
                allowed: vec![self.base.clone()],
            });
        }
        let absolute = self.base.join(path);
        if self.denies(&absolute) {
            return Err(Error::Denied(path.into()));
        }
        let location = self.location_in_base(absolute.clone(), absolute);
        Ok(Entry { location })
    }

    /// Whether each name in this relative path is spelt as its folder lists it.
    ///
    /// On a file system that ignores letter case, `README` also opens a file named `readme`.
    pub fn has_exact_name(&self, path: &Utf8Path) -> bool {
        path.ancestors()
            .all(|ancestor| match (ancestor.parent(), ancestor.file_name()) {
                (Some(folder), Some(name)) => lists_name(&self.base.join(folder), name),
                _ => true,
            })
    }

    /// Removes the `count` nearest folders above this relative path, as far as they are empty.
    pub fn remove_folders_above(&self, path: &Utf8Path, count: usize) {
        for folder in path.ancestors().skip(1).take(count) {
            if let Ok(entry) = self.entry(folder) {
                let _ = entry.remove_empty_folder();
            }
        }
    }

    fn location_in_base(&self, addressed: Utf8PathBuf, real: Utf8PathBuf) -> Location {
        Location::new(self.base_handle.clone(), &self.base, addressed, real, true)
    }

    fn allowed_beside_base(&self) -> impl Iterator<Item = &AllowedFolder> {
        self.allowed
            .iter()
            .filter(|folder| folder.extent != Extent::Nothing)
    }

    fn outside(&self, path: &Utf8Path) -> Error {
        let mut allowed = vec![self.base.clone()];
        allowed.extend(self.allowed.iter().map(|folder| folder.path.clone()));
        Error::Outside {
            path: path.into(),
            allowed,
        }
    }
}

impl AllowedFolder {
    /// The real folder that this one allows and that holds `real`, which is where `addressed` leads.
    fn root_holding(&self, addressed: &Utf8Path, real: &Utf8Path) -> Option<Utf8PathBuf> {
        let real_folder = real_path(&self.path);
        if real.starts_with(&real_folder) {
            return Some(real_folder);
        }
        if self.extent != Extent::FolderAndLinkedChildren {
            return None;
        }
        let inside = addressed
            .strip_prefix(&self.path)
            .or_else(|_| addressed.strip_prefix(&real_folder))
            .ok()?;
        let Utf8Component::Normal(child) = inside.components().next()? else {
            return None;
        };
        let real_child = real_path_from(&real_folder, child.as_ref());
        (real_child.is_dir() && real.starts_with(&real_child)).then_some(real_child)
    }
}

fn starts_with_ignoring_case(path: &Utf8Path, folder: &Utf8Path) -> bool {
    let mut names = path.iter();
    folder.iter().all(|expected| {
        names
            .next()
            .is_some_and(|name| eq_ignoring_case(name, expected))
    })
}

fn eq_ignoring_case(one: &str, other: &str) -> bool {
    one == other
        || one
            .chars()
            .flat_map(char::to_uppercase)
            .eq(other.chars().flat_map(char::to_uppercase))
}

fn lists_name(folder: &Utf8Path, name: &str) -> bool {
    let Ok(entries) = folder.read_dir_utf8() else {
        return false;
    };
    entries.flatten().any(|entry| entry.file_name() == name)
}

fn open_folder(folder: &Utf8Path) -> Result<Arc<OwnedFd>, Error> {
    match rustix::fs::open(folder.as_str(), OPEN_FOLDER, Mode::empty()) {
        Ok(handle) => Ok(Arc::new(handle)),
        Err(errno) => Err(Error::Io(folder.into(), errno.into())),
    }
}
