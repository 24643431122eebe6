//! Opens the caches to one kind of process.

use std::{fs, io, os::unix::fs::symlink};

use camino::{Utf8Path, Utf8PathBuf};
use depute_sandbox::real_path;

use super::{CacheLayers, layers::folders_in, poetry};
use crate::{
    Access, Reach,
    known_caches::{self, KnownCache, Parent},
};

const MAX_COPIED_BYTES: u64 = 16 << 20;

/// What a process may do with the caches.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CacheUse {
    /// It reads them. One whose tool writes even in order to read is replaced by an empty one.
    Read,
    /// It reads them, and what it writes to such a one is discarded. That takes [an overlay](crate::Confiner::can_discard_writes).
    ReadThroughLayers,
    /// It writes the downloads, which their tools can fetch again, and only reads what is installed.
    Download,
    /// It writes [overlays](crate::Confiner::can_layer), from which [only additions are kept](CacheLayers::keep_additions).
    AddThroughLayers,
}

impl CacheUse {
    pub(super) fn adds(self) -> bool {
        matches!(self, Self::Download | Self::AddThroughLayers)
    }
}

/// One known cache, at the place where the user has it.
#[derive(Debug, Clone)]
pub(super) struct Cache {
    pub(super) known: &'static KnownCache,
    pub(super) path: Utf8PathBuf,
}

impl Cache {
    pub(super) fn holds_an_installation(&self) -> bool {
        self.known.installations.iter().any(|pattern| {
            let mut folders = vec![self.path.clone()];
            for name in pattern.split('/') {
                folders = folders.iter().flat_map(|it| folders_in(it)).collect();
                if folders.is_empty() {
                    return false;
                }
                let matches = known_caches::matcher(name);
                folders.retain(|it| matches(it.file_name().unwrap_or_default()));
            }
            !folders.is_empty()
        })
    }
}

/// The caches as one kind of process gets them.
#[derive(Debug, Clone, Default)]
pub struct OpenCaches {
    readable: Vec<Utf8PathBuf>,
    writable: Vec<Utf8PathBuf>,
    /// The real paths of those whose writes are discarded.
    discarding: Vec<Utf8PathBuf>,
    /// Those that take only additions.
    layered: Vec<Cache>,
    /// Poetry's cache, if the process may change its project's own environment there.
    poetry_cache: Option<Utf8PathBuf>,
    /// The variables by which tools find them.
    pub variables: Vec<(&'static str, Utf8PathBuf)>,
}

impl OpenCaches {
    /// See [`PackageCaches::open`](super::PackageCaches::open).
    pub(super) fn new(caches: &[Cache], how: CacheUse, stand_ins: &Utf8Path) -> io::Result<Self> {
        let mut open = Self::default();
        for variable in Parent::STAND_IN_VARIABLES {
            let folder = stand_ins.join(variable);
            fs::create_dir_all(&folder)?;
            open.writable.push(folder.clone());
            open.variables.push((variable, folder));
        }
        for cache in caches {
            open.readable.push(cache.path.clone());
            if how.adds() && cache.path.is_dir() {
                open.open_for_adding(cache, how, stand_ins)?;
            } else {
                open.open_for_reading(cache, how, stand_ins)?;
            }
        }
        Ok(open)
    }

    /// Lets a process of this `reach` use the caches, for work on the real folder `project`. Its overlays are kept in the
    /// new folder `layers`, which it must not reach.
    pub fn add_to(
        &self,
        reach: &mut Reach,
        project: &Utf8Path,
        layers: Utf8PathBuf,
    ) -> CacheLayers {
        for path in &self.readable {
            reach.allow_reading(path);
        }
        for path in &self.writable {
            reach.allow_writing(path);
        }
        // A cache that the user has made writable needs no overlay.
        for path in &self.discarding {
            if !reach.writes(path) {
                reach.lend(path, path, Access::Discarded);
            }
        }
        let mut layers = CacheLayers::new(layers);
        for cache in &self.layered {
            let path = real_path(&cache.path);
            if path.is_dir() && !reach.writes(&path) {
                layers.cover(cache.known, &path, reach);
            }
        }
        // An upgrade replaces files in the project's own environment, as it would in a `.venv` in the project.
        if let Some(cache) = &self.poetry_cache {
            for environment in poetry::environments(cache, project, reach) {
                reach.allow_writing(&environment);
                reach.lend(&environment, &environment, Access::Writable);
            }
        }
        layers
    }

    fn open_for_adding(
        &mut self,
        cache: &Cache,
        how: CacheUse,
        stand_ins: &Utf8Path,
    ) -> io::Result<()> {
        let Cache { known, path } = cache;
        if known.has_poetry_environments {
            self.poetry_cache = Some(path.clone());
        }
        if how == CacheUse::AddThroughLayers {
            self.layered.push(cache.clone());
        } else if cache.holds_an_installation() && !known.needs_write_to_read {
            let downloads = folders_in(path).into_iter();
            self.writable.extend(
                downloads
                    .filter(|folder| known.downloads.iter().any(|name| folder.ends_with(name))),
            );
            return self.open_for_reading(cache, how, stand_ins);
        } else {
            self.writable.push(path.clone());
            let locks = known.parent.lock_files().iter();
            self.writable
                .extend(locks.map(|name| path.with_file_name(name)));
        }
        self.show_in_place(cache, stand_ins)
    }

    fn open_for_reading(
        &mut self,
        cache: &Cache,
        how: CacheUse,
        stand_ins: &Utf8Path,
    ) -> io::Result<()> {
        let Cache { known, path } = cache;
        let stand_in = stand_in_for(known, stand_ins);
        let has_layer = how == CacheUse::ReadThroughLayers && path.is_dir();
        if known.needs_write_to_read && !has_layer {
            self.set_variables(known, &stand_in);
            return fs::create_dir_all(stand_in);
        }
        if !path.is_dir() {
            return Ok(());
        }
        if known.needs_write_to_read {
            self.discarding.push(real_path(path));
        } else if known.has_written_index {
            self.set_variables(known, &stand_in);
            return copy_top(path, &stand_in);
        }
        self.show_in_place(cache, stand_ins)
    }

    /// Leads a cache's tool to its real path, so that it writes no path of a stand-in into what it installs.
    fn show_in_place(&mut self, cache: &Cache, stand_ins: &Utf8Path) -> io::Result<()> {
        self.set_variables(cache.known, &cache.path);
        if cache.known.parent.stand_in_variable().is_none() {
            return Ok(());
        }
        let link = stand_in_for(cache.known, stand_ins);
        fs::create_dir_all(link.with_file_name(""))?;
        symlink(&cache.path, link)
    }

    fn set_variables(&mut self, known: &KnownCache, path: &Utf8Path) {
        let values = known.variables.iter().map(|name| (*name, path.to_owned()));
        self.variables.extend(values);
    }
}

fn stand_in_for(known: &KnownCache, stand_ins: &Utf8Path) -> Utf8PathBuf {
    let variable = known.parent.stand_in_variable();
    stand_ins
        .join(variable.unwrap_or(Parent::CACHE_VARIABLE))
        .join(known.name)
}

/// Makes a folder with copies of the small files at the top of `cache`, and with links to all else that is there.
fn copy_top(cache: &Utf8Path, copy: &Utf8Path) -> io::Result<()> {
    fs::create_dir_all(copy)?;
    for entry in cache.read_dir_utf8().into_iter().flatten().flatten() {
        let target = copy.join(entry.file_name());
        // This follows no link, which could lead to a file that commands may not read.
        let is_small_file = entry
            .metadata()
            .is_ok_and(|it| it.is_file() && it.len() <= MAX_COPIED_BYTES);
        if !is_small_file || fs::copy(entry.path(), &target).is_err() {
            symlink(entry.path(), target)?;
        }
    }
    Ok(())
}
