//! The folders in which package managers keep what they have installed and downloaded.

use std::{
    ffi::OsString,
    fs, io,
    os::unix::fs::symlink,
    time::{SystemTime, UNIX_EPOCH},
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_sandbox::real_path;

use crate::{
    Access, Reach,
    known_caches::{KNOWN_CACHES, KnownCache, Parent},
    variables::Environment,
};

const MAX_COPIED_BYTES: u64 = 16 << 20;

/// What a process may do with the caches.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CacheUse {
    /// It reads them. One whose tool writes even in order to read is replaced by an empty one.
    Read,
    /// It reads them, and what it writes to such a one is discarded. That takes [an overlay](crate::Confiner::can_discard_writes).
    ReadThroughLayers,
    /// It may add to them.
    Write,
}

/// The known caches of one user. Dropping this removes the folders that were made for caches, if they are still empty.
#[derive(Debug)]
pub struct PackageCaches {
    caches: Vec<Cache>,
    made_folders: Vec<Utf8PathBuf>,
}

#[derive(Debug)]
struct Cache {
    known: &'static KnownCache,
    path: Utf8PathBuf,
}

/// The caches as one kind of process gets them.
#[derive(Debug, Clone, Default)]
pub struct OpenCaches {
    readable: Vec<Utf8PathBuf>,
    layered: Vec<Utf8PathBuf>,
    writable: Vec<Utf8PathBuf>,
    /// The variables by which tools find them.
    pub variables: Vec<(&'static str, Utf8PathBuf)>,
}

impl OpenCaches {
    /// Lets a process of this `reach` use the caches.
    pub fn add_to(&self, reach: &mut Reach) {
        for path in self.readable.iter().chain(&self.layered) {
            reach.allow_reading(path);
        }
        for path in &self.writable {
            reach.allow_writing(path);
        }
        for path in &self.layered {
            if !reach.writes(path) {
                reach.lend(path, path, Access::Discarded);
            }
        }
    }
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
        let needs_layer = |cache: &&Cache| cache.known.is_written_to_read && cache.path.is_dir();
        let caches = self.caches.iter().filter(needs_layer);
        caches.map(|cache| real_path(&cache.path)).collect()
    }

    /// Opens the caches for one kind of use. `stand_ins` is a new folder, which the process will be able to write. It gets
    /// a folder for each parent of caches that must stay hidden, such as `~/.cache`, with links to the known ones.
    pub fn open(&mut self, how: CacheUse, stand_ins: &Utf8Path) -> io::Result<OpenCaches> {
        let mut open = OpenCaches::default();
        for variable in Parent::STAND_IN_VARIABLES {
            let folder = stand_ins.join(variable);
            fs::create_dir_all(&folder)?;
            open.writable.push(folder.clone());
            open.variables.push((variable, folder));
        }
        for cache in &self.caches {
            if how == CacheUse::Write {
                make_folder(&cache.path, &mut self.made_folders);
            }
            open.add(cache, how, stand_ins)?;
        }
        Ok(open)
    }

    /// A value that changes when the caches must be [opened](Self::open) anew, as after a first install.
    pub fn version(&self) -> Vec<Option<SystemTime>> {
        let version_of = |cache: &Cache| {
            let changed = cache.path.metadata().ok()?.modified().ok()?;
            Some(if cache.known.has_written_index {
                changed
            } else {
                UNIX_EPOCH
            })
        };
        self.caches.iter().map(version_of).collect()
    }
}

impl OpenCaches {
    fn add(&mut self, cache: &Cache, how: CacheUse, stand_ins: &Utf8Path) -> io::Result<()> {
        let Cache { known, path } = cache;
        let parent = known
            .parent
            .stand_in_variable()
            .unwrap_or(Parent::STAND_IN_VARIABLES[0]);
        let stand_in = stand_ins.join(parent).join(known.name);
        self.readable.push(path.clone());

        if known.is_written_to_read && (how == CacheUse::Read || !path.is_dir()) {
            self.set_variables(known, &stand_in);
            return fs::create_dir_all(stand_in);
        }
        if !path.is_dir() {
            return Ok(());
        }
        if how == CacheUse::Write {
            self.writable.push(path.clone());
        } else if known.is_written_to_read {
            self.layered.push(real_path(path));
        } else if known.has_written_index {
            self.set_variables(known, &stand_in);
            return copy_top(path, &stand_in);
        }
        // A tool that is told the real path writes no path of a stand-in into what it installs.
        self.set_variables(known, path);
        fs::create_dir_all(stand_in.with_file_name(""))?;
        symlink(path, stand_in)
    }

    fn set_variables(&mut self, known: &KnownCache, path: &Utf8Path) {
        let values = known.variables.iter().map(|name| (*name, path.to_owned()));
        self.variables.extend(values);
    }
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
