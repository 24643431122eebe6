//! Finds where the user has the known caches.

use std::{ffi::OsString, fs, io, time::SystemTime};

use camino::{Utf8Path, Utf8PathBuf};
use depute_sandbox::real_path;

use super::open::{Cache, CacheUse, OpenCaches};
use crate::{Reach, known_caches::KNOWN_CACHES, variables::Environment};

/// The known caches of one user. Dropping this removes the folders that were made for caches, if they are still empty.
#[derive(Debug)]
pub struct PackageCaches {
    caches: Vec<Cache>,
    made_folders: Vec<Utf8PathBuf>,
}

/// What decides how the caches are [opened](PackageCaches::open). When it changes, they must be opened anew.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CachesVersion(Vec<CacheState>);

#[derive(Debug, Clone, PartialEq, Eq)]
struct CacheState {
    exists: bool,
    holds_an_installation: bool,
    index_changed: Option<SystemTime>,
}

impl PackageCaches {
    /// Finds the caches that these variables lead to. One that a process of this `reach` could have pointed elsewhere, or
    /// that lies in `project`, is left out.
    pub fn find(variables: &[(OsString, OsString)], reach: &Reach, project: &Utf8Path) -> Self {
        let environment = Environment(variables);
        let home = environment.home().map(real_path);
        let mut untrusted = reach.clone();
        untrusted.distrust(project);
        // A cache that the user has made writable is trusted, as long as no link leads to it.
        let is_trusted = |path: &Utf8Path| {
            !untrusted.can_tamper_with(path)
                || (real_path(path) == path && !path.starts_with(project))
        };

        let mut caches = Vec::new();
        for known in KNOWN_CACHES {
            let moved = known
                .variables
                .iter()
                .find_map(|name| environment.get(name));
            let usual = || Some(known.parent.folder(&environment)?.join(known.name));
            let Some(path) = moved.map(Utf8PathBuf::from).or_else(usual) else {
                continue;
            };
            if !path.is_absolute() || !is_trusted(&path) {
                continue;
            }
            let real = real_path(&path);
            let holds_too_much = project.starts_with(&real)
                || home.as_ref().is_some_and(|home| home.starts_with(&real));
            let is_for_this_project = known
                .only_beside
                .is_none_or(|file| project.ancestors().any(|folder| folder.join(file).exists()));
            if !holds_too_much && is_for_this_project && !reach.is_private(&real) {
                caches.push(Cache { known, path });
            }
        }
        Self {
            caches,
            made_folders: Vec::new(),
        }
    }

    /// The real path of each existing cache whose tool writes even in order to read.
    pub fn written_to_read(&self) -> Vec<Utf8PathBuf> {
        let needs_layer = |cache: &&Cache| cache.known.needs_write_to_read && cache.path.is_dir();
        let caches = self.caches.iter().filter(needs_layer);
        caches.map(|cache| real_path(&cache.path)).collect()
    }

    /// Makes the caches that are missing, so that a process can add to them. Returns the real path of each that exists.
    pub fn make_missing(&mut self) -> Vec<Utf8PathBuf> {
        for cache in &self.caches {
            make_folder(&cache.path, &mut self.made_folders);
        }
        let existing = self.caches.iter().filter(|cache| cache.path.is_dir());
        existing.map(|cache| real_path(&cache.path)).collect()
    }

    /// Opens the caches for one kind of use. `stand_ins` is a new folder, which the process will be able to write. It gets
    /// a folder for each parent of caches that must stay hidden, such as `~/.cache`, with links to the known ones.
    pub fn open(&self, how: CacheUse, stand_ins: &Utf8Path) -> io::Result<OpenCaches> {
        OpenCaches::new(&self.caches, how, stand_ins)
    }

    /// The caches' present version, which changes after a first install, for instance.
    pub fn version(&self) -> CachesVersion {
        let state_of = |cache: &Cache| {
            let changed = cache.path.metadata().and_then(|it| it.modified()).ok();
            CacheState {
                exists: changed.is_some(),
                holds_an_installation: changed.is_some() && cache.holds_an_installation(),
                index_changed: changed.filter(|_| cache.known.has_written_index),
            }
        };
        CachesVersion(self.caches.iter().map(state_of).collect())
    }
}

/// Makes a folder and its missing parents, and adds those to `made`. Only what exists can be allowed.
fn make_folder(path: &Utf8Path, made: &mut Vec<Utf8PathBuf>) {
    let missing: Vec<_> = path
        .ancestors()
        .take_while(|folder| !folder.exists())
        .collect();
    for folder in missing.into_iter().rev() {
        if fs::create_dir(folder).is_ok() {
            made.push(folder.into());
        }
    }
}

impl Drop for PackageCaches {
    fn drop(&mut self) {
        for folder in self.made_folders.iter().rev() {
            let _ = fs::remove_dir(folder);
        }
    }
}
