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

    /// Moves what the process added into the caches. It must have ended.
    ///
    /// Returns the paths at which its work was not kept: what it removed, the installations that it changed, and what
    /// couldn't be moved. A rewritten download isn't among them, since tools do that routinely, and the old one serves.
    pub fn keep_additions(self) -> Vec<Utf8PathBuf> {
        let mut not_kept = Vec::new();
        for layer in &self.layers {
            let mut pending = vec![Utf8PathBuf::new()];
            while let Some(folder) = pending.pop() {
                for (name, kind) in entries_of(&layer.written.join(&folder)) {
                    let path = folder.join(name);
                    match layer.merge(&path, kind, self.began) {
                        Outcome::Done => {}
                        Outcome::LookInside => pending.push(path),
                        Outcome::NotKept => not_kept.push(layer.cache.join(path)),
                    }
                }
            }
        }
        not_kept.sort();
        not_kept
    }
}

impl Drop for CacheLayers {
    fn drop(&mut self) {
        let _ = remove_tree(&self.folder);
    }
}

enum Outcome {
    Done,
    /// Both the layer and the cache have this folder.
    LookInside,
    NotKept,
}

impl Layer {
    /// Deals with one entry of the layer. Its `path` is relative to the cache.
    fn merge(&self, path: &Utf8Path, kind: FileType, began: SystemTime) -> Outcome {
        // An overlay marks a removal with a device.
        if kind.is_char_device() {
            return Outcome::NotKept;
        }
        let written = self.written.join(path);
        let target = self.cache.join(path);
        let keep = || match move_into_place(&written, &target) {
            Ok(()) => Outcome::Done,
            Err(_) => Outcome::NotKept,
        };
        let Ok(existing) = target.symlink_metadata() else {
            return keep();
        };
        if self.known.is_installation(path) {
            return match holds_a_change(&written) {
                true => Outcome::NotKept,
                false => Outcome::Done,
            };
        }
        if kind != existing.file_type() {
            return Outcome::NotKept;
        }
        if kind.is_dir() {
            return Outcome::LookInside;
        }
        // An index that another process has updated meanwhile would lose that update.
        let is_as_it_was = existing.modified().is_ok_and(|changed| changed < began);
        if kind.is_file() && is_as_it_was && self.known.is_index(path) {
            return keep();
        }
        Outcome::Done
    }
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
