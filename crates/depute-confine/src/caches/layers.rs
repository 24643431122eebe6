//! Takes what one process wrote over the caches, and moves only its additions into them.

use std::{
    fs::{self, File, FileType},
    io,
    os::unix::fs::{FileTypeExt, symlink},
    time::SystemTime,
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_sandbox::remove_tree;

use crate::{Access, Reach, known_caches::KnownCache};

/// SQLite keeps files with these endings beside a database that is open.
const SQLITE_SUFFIXES: [&str; 3] = ["-wal", "-shm", "-journal"];

/// The overlays that take one process's writes to the caches. Dropping this discards what they hold.
#[derive(Debug)]
pub struct CacheLayers {
    /// Holds one subfolder for each layer.
    folder: Utf8PathBuf,
    layers: Vec<Layer>,
    began: SystemTime,
}

#[derive(Debug)]
struct Layer {
    known: &'static KnownCache,
    /// The cache's real path.
    cache: Utf8PathBuf,
    /// Where the process's writes are.
    written: Utf8PathBuf,
}

impl CacheLayers {
    pub(super) fn new(folder: Utf8PathBuf) -> Self {
        Self {
            folder,
            layers: Vec::new(),
            began: SystemTime::now(),
        }
    }

    /// Lays an overlay over the real folder `cache`.
    pub(super) fn cover(
        &mut self,
        known: &'static KnownCache,
        cache: &Utf8Path,
        reach: &mut Reach,
    ) {
        let folder = self.folder.join(self.layers.len().to_string());
        self.layers.push(Layer {
            known,
            cache: cache.into(),
            written: folder.join(Access::UPPER),
        });
        reach.lend(cache, cache, Access::Layered(folder));
    }

    /// Moves what the process added into the caches. It must have ended. If it `was_stopped`, an installation that it has
    /// begun may be half made, and isn't kept.
    ///
    /// Returns the paths at which its work was not kept. A rewritten download isn't among them, since tools do that
    /// routinely, and the old one serves.
    pub fn keep_additions(self, was_stopped: bool) -> Vec<Utf8PathBuf> {
        let layers = self.layers.iter();
        let mut not_kept: Vec<_> = layers
            .flat_map(|layer| layer.merge(self.began, was_stopped))
            .collect();
        not_kept.sort();
        not_kept
    }
}

impl Drop for CacheLayers {
    fn drop(&mut self) {
        let _ = remove_tree(&self.folder);
    }
}

/// What a process did at one path of a cache.
#[derive(Clone, Copy, PartialEq)]
enum Change {
    Added,
    RewroteIndex,
    /// It removed this, or put something else in its place.
    Removed,
    ChangedInstallation,
    /// It rewrote a download, or left a file that is of no use to anyone else.
    Negligible,
    /// Both the layer and the cache have this folder.
    Inside,
}

impl Layer {
    /// Moves the layer's additions and indexes into the cache, and gives the paths of its other changes.
    fn merge(&self, began: SystemTime, was_stopped: bool) -> Vec<Utf8PathBuf> {
        let changes = self.changes();
        // The index of a tool that has cleaned up no longer lists what the cache still has.
        let has_removal = changes.iter().any(|(_, change)| *change == Change::Removed);
        let is_half_made = was_stopped && !self.known.installations.is_empty();

        let mut not_kept = Vec::new();
        for (path, change) in changes {
            let may_keep = match change {
                Change::Added => !is_half_made,
                Change::RewroteIndex => {
                    !is_half_made && !has_removal && self.is_undisturbed(&path, began)
                }
                _ => false,
            };
            let target = self.cache.join(&path);
            if !may_keep || move_into_place(&self.written.join(&path), &target).is_err() {
                not_kept.push(target);
            }
        }
        not_kept
    }

    /// Each change that matters, with its path relative to the cache.
    fn changes(&self) -> Vec<(Utf8PathBuf, Change)> {
        let mut changes = Vec::new();
        let mut pending = vec![Utf8PathBuf::new()];
        while let Some(folder) = pending.pop() {
            for (name, kind) in entries_of(&self.written.join(&folder)) {
                let path = folder.join(name);
                match self.change_at(&path, kind) {
                    Change::Negligible => {}
                    Change::Inside => {
                        if is_made_anew(&self.written.join(&path)) {
                            changes.push((path.clone(), Change::Removed));
                        }
                        pending.push(path);
                    }
                    change => changes.push((path, change)),
                }
            }
        }
        changes
    }

    fn change_at(&self, path: &Utf8Path, kind: FileType) -> Change {
        let mut databases = SQLITE_SUFFIXES
            .iter()
            .filter_map(|suffix| path.as_str().strip_suffix(suffix));
        if databases.any(|database| self.known.is_index(database.into())) {
            return Change::Negligible;
        }
        // An overlay marks a removal with a device.
        if kind.is_char_device() {
            return Change::Removed;
        }
        let Ok(existing) = self.cache.join(path).symlink_metadata() else {
            return Change::Added;
        };
        if self.known.is_installation(path) {
            return match holds_a_change(&self.written.join(path)) {
                true => Change::ChangedInstallation,
                false => Change::Negligible,
            };
        }
        if kind != existing.file_type() {
            Change::Removed
        } else if kind.is_dir() {
            Change::Inside
        } else if kind.is_file() && self.known.is_index(path) {
            Change::RewroteIndex
        } else {
            Change::Negligible
        }
    }

    /// Whether an index can be replaced without losing what another process has written, or is writing.
    fn is_undisturbed(&self, index: &Utf8Path, began: SystemTime) -> bool {
        let modified = self
            .cache
            .join(index)
            .metadata()
            .and_then(|it| it.modified());
        let has_open_log = [&self.cache, &self.written].iter().any(|folder| {
            let log = folder.join(format!("{index}-wal")).symlink_metadata();
            log.is_ok_and(|log| log.len() > 0)
        });
        modified.is_ok_and(|time| time < began) && !has_open_log
    }
}

/// Whether a folder of a layer was removed and made again. An overlay marks that with an attribute.
fn is_made_anew(folder: &Utf8Path) -> bool {
    rustix::fs::lgetxattr(folder.as_std_path(), "user.overlay.opaque", &mut [0; 1]).is_ok()
}

/// Whether a part of a layer holds more than what Python writes whenever it runs.
fn holds_a_change(written: &Utf8Path) -> bool {
    let mut pending = vec![written.to_owned()];
    while let Some(path) = pending.pop() {
        if !path.symlink_metadata().is_ok_and(|it| it.is_dir()) {
            return true;
        }
        let names = entries_of(&path).into_iter().map(|(name, _)| name);
        let names = names.filter(|name| name != "__pycache__");
        pending.extend(names.map(|name| path.join(name)));
    }
    false
}

/// Moves a file, link or folder so that it appears whole, even from another file system.
fn move_into_place(source: &Utf8Path, target: &Utf8Path) -> io::Result<()> {
    if fs::rename(source, target).is_ok() {
        return Ok(());
    }
    let draft = target.with_file_name(format!(".depute-draft-{:x}", fastrand::u64(..)));
    let moved = copy_tree(source, &draft).and_then(|()| fs::rename(&draft, target));
    if moved.is_err() {
        let _ = fs::remove_file(&draft).or_else(|_| remove_tree(&draft));
    }
    moved
}

/// Copies files, links and folders with their modes and times. It follows no link.
fn copy_tree(source: &Utf8Path, copy: &Utf8Path) -> io::Result<()> {
    let metadata = source.symlink_metadata()?;
    if metadata.is_symlink() {
        return symlink(fs::read_link(source)?, copy);
    }
    if metadata.is_dir() {
        fs::create_dir(copy)?;
        for (name, _) in entries_of(source) {
            copy_tree(&source.join(&name), &copy.join(&name))?;
        }
    } else if metadata.is_file() {
        fs::copy(source, copy)?;
    } else {
        return Ok(());
    }
    File::open(copy)?.set_modified(metadata.modified()?)?;
    fs::set_permissions(copy, metadata.permissions())
}

/// The name and kind of each entry of a folder. A link counts as a link, wherever it leads.
fn entries_of(folder: &Utf8Path) -> Vec<(String, FileType)> {
    let entries = folder.read_dir_utf8().into_iter().flatten().flatten();
    entries
        .filter_map(|entry| Some((entry.file_name().to_owned(), entry.file_type().ok()?)))
        .collect()
}

/// The folders directly in `folder`, without links to folders.
pub(super) fn folders_in(folder: &Utf8Path) -> Vec<Utf8PathBuf> {
    let entries = entries_of(folder).into_iter();
    let folders = entries.filter(|(_, kind)| kind.is_dir());
    folders.map(|(name, _)| folder.join(name)).collect()
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use depute_testkit::World;

    use super::*;

    #[test]
    fn a_copy_has_the_same_modes_times_and_links() {
        let world = World::new();
        world.write("source/bin/tool", "tool");
        world.sh("cd source; ln -s /nowhere link; touch -t 200001010000 bin/tool; chmod 555 bin/tool bin");
        copy_tree(&world.path("source"), &world.path("copy")).unwrap();

        for path in ["bin", "bin/tool"] {
            let facts = |top: &str| {
                let metadata = world.path(top).join(path).metadata().unwrap();
                (metadata.permissions().mode(), metadata.modified().unwrap())
            };
            assert_eq!(facts("copy"), facts("source"));
        }
        assert_eq!(world.sh("readlink copy/link; chmod -R u+w ."), "/nowhere\n");
    }
}
