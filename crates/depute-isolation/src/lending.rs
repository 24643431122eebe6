//! Decides how a copy gets what is large: the folders that a tool rebuilds, data sets and huge files.

use std::{
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_snapshot::{Found, Rebuilt, Unlisted};
use depute_text as text;

use crate::{
    Error, Mounts, WorkingCopy,
    error::at,
    files::{self, Item, Size},
};

/// A mount costs time with every command, so a folder up to this size is always copied.
const SMALL: Size = Size {
    entries: 1000,
    bytes: 16 << 20,
};
/// Without a mount, a cache up to this size is copied, and a larger one is left out.
const CACHE: Size = Size {
    entries: 100_000,
    bytes: 256 << 20,
};
/// The same for dependencies, which take the network to get back. Larger ones are linked to.
const DEPENDENCIES: Size = Size {
    entries: 1_000_000,
    bytes: 4 << 30,
};

/// What a copy gets of the project's large things, by their paths in the project.
#[derive(Default)]
pub(crate) struct Loans {
    /// The entries of the rebuilt folders that are copied.
    pub(crate) copied: Vec<Item>,
    /// Each with whether it takes writes.
    pub(crate) mounted: Vec<(Utf8PathBuf, bool)>,
    pub(crate) linked: Vec<Utf8PathBuf>,
    pub(crate) left_out: Vec<PathBuf>,
}

impl Loans {
    /// Decides about a folder whose entries were not listed. Only the entries that are `wanted` are copied.
    pub(crate) fn add_folder(
        &mut self,
        project: &Utf8Path,
        folder: &Found,
        mounts: Mounts,
        wanted: impl Fn(&Path) -> bool,
    ) {
        let copies_up_to = match (folder.unlisted, mounts) {
            (Some(Unlisted::Rebuilt(_)), Mounts::Layered) => Some(SMALL),
            (Some(Unlisted::Rebuilt(Rebuilt::Dependencies)), Mounts::ReadOnly) => Some(SMALL),
            (Some(Unlisted::Rebuilt(Rebuilt::Dependencies)), Mounts::None) => Some(DEPENDENCIES),
            (Some(Unlisted::Rebuilt(Rebuilt::Cache)), _) => Some(CACHE),
            _ => None,
        };
        if let Some(items) =
            copies_up_to.and_then(|limit| files::list(project, &folder.path, limit, wanted))
        {
            return self.copied.extend(items);
        }
        let Some(path) = Utf8Path::from_path(&folder.path).map(Utf8Path::to_owned) else {
            return self.left_out.push(folder.path.clone());
        };
        match (folder.unlisted, mounts) {
            (Some(Unlisted::Rebuilt(_)), Mounts::Layered) => self.mounted.push((path, true)),
            // A cache that can't be written would stop the build that it is meant to speed up.
            (Some(Unlisted::Rebuilt(Rebuilt::Cache) | Unlisted::Unreadable), _) => {
                self.left_out.push(path.into())
            }
            (_, Mounts::None) => self.linked.push(path),
            // What is written to any other folder is work, which a layer would drop.
            _ => self.mounted.push((path, false)),
        }
    }

    /// Puts a link to the project in the place of each thing that is lent so.
    pub(crate) fn link(&self, copy: &WorkingCopy) -> Result<(), Error> {
        for path in &self.linked {
            let place = copy.root().join(path);
            let _ = fs::remove_dir(&place);
            symlink(copy.reachable(&copy.project.join(path)), &place).map_err(at(&place))?;
        }
        Ok(())
    }

    /// What the agent must be told.
    pub(crate) fn notes(&self) -> impl Iterator<Item = String> {
        let read_only = self
            .mounted
            .iter()
            .filter(|(_, takes_writes)| !takes_writes)
            .map(|(path, _)| path);
        let read_only = Vec::from_iter(read_only.chain(&self.linked).map(Utf8PathBuf::to_string));
        let left_out = Vec::from_iter(self.left_out.iter().map(|path| path.display().to_string()));
        let notes = [
            (
                "These are too large to copy, so your copy has the project's, which you can only read",
                read_only,
            ),
            (
                "Your copy goes without these, which are too large or can't be read",
                left_out,
            ),
        ];
        let notes = notes.into_iter().filter(|(_, paths)| !paths.is_empty());
        notes.map(|(words, paths)| format!("{words}: {}.", text::cut(&text::quoted(paths), 1000)))
    }
}
