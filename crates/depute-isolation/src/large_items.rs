//! Decides how a copy gets what is large: the folders that a tool rebuilds, data sets and huge files.

use std::{
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_snapshot::{Rebuilt, ScannedPath, Unlisted};

use crate::{
    Error, Mounts, WorkingCopy,
    copier::{self, Item, SizeLimit},
    error::at,
    wording::long_list,
};

/// A mount costs time with every command, so a rebuilt folder up to this size is always copied.
const SMALL_FOLDER: SizeLimit = SizeLimit {
    entries: 1000,
    bytes: 16 << 20,
};
/// Without a writable mount, a cache up to this size is copied, and a larger one is left out.
const MAX_COPIED_CACHE: SizeLimit = SizeLimit {
    entries: 100_000,
    bytes: 256 << 20,
};
/// Without mounts, dependencies up to this size are copied. Larger ones are linked to, since getting
/// them again would need the network.
const MAX_COPIED_DEPENDENCIES: SizeLimit = SizeLimit {
    entries: 1_000_000,
    bytes: 4 << 30,
};

/// What a copy gets of the project's large files and folders, by their paths in the project.
#[derive(Default)]
pub(crate) struct LargeItems {
    /// The contents of the rebuilt folders that are copied.
    pub(crate) copied: Vec<Item>,
    /// The folders that are mounted, each with whether it is writable.
    pub(crate) mounted: Vec<(Utf8PathBuf, bool)>,
    pub(crate) linked: Vec<Utf8PathBuf>,
    pub(crate) left_out: Vec<PathBuf>,
}

impl LargeItems {
    /// Adds a folder whose entries were not listed. If it is copied, then only with the entries that
    /// `is_wanted` accepts.
    pub(crate) fn add_folder(
        &mut self,
        project: &Utf8Path,
        folder: &ScannedPath,
        mounts: Mounts,
        is_wanted: impl Fn(&Path) -> bool,
    ) {
        if let Some(Unlisted::Rebuilt(rebuilt)) = folder.unlisted
            && let Some(items) = copier::list(
                project,
                &folder.path,
                copy_limit(rebuilt, mounts),
                is_wanted,
            )
        {
            self.copied.extend(items);
            return;
        }
        let Some(path) = Utf8Path::from_path(&folder.path) else {
            self.left_out.push(folder.path.clone());
            return;
        };
        match (folder.unlisted, mounts) {
            (Some(Unlisted::Rebuilt(_)), Mounts::Layered) => self.mounted.push((path.into(), true)),
            // A read-only cache would stop the build that it is meant to speed up.
            (Some(Unlisted::Rebuilt(Rebuilt::Cache) | Unlisted::Unreadable), _) => {
                self.left_out.push(path.into())
            }
            (_, Mounts::None) => self.linked.push(path.into()),
            // What is written to any other folder is work, which a layer would discard.
            _ => self.mounted.push((path.into(), false)),
        }
    }

    /// Adds a file that is too large to copy.
    pub(crate) fn add_file(&mut self, path: PathBuf) {
        match Utf8PathBuf::from_path_buf(path) {
            Ok(path) => self.linked.push(path),
            Err(path) => self.left_out.push(path),
        }
    }

    /// Creates the links to the project for everything that is `linked`.
    pub(crate) fn create_links(&self, copy: &WorkingCopy) -> Result<(), Error> {
        for path in &self.linked {
            let link = copy.root().join(path);
            // A folder has been copied without its entries.
            let _ = fs::remove_dir(&link);
            let target = copy.through_project_link(&copy.project.join(path));
            symlink(target, &link).map_err(at(&link))?;
        }
        Ok(())
    }

    /// Tells the agent what is read-only or missing in its copy.
    pub(crate) fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        let read_only: Vec<_> = self
            .mounted
            .iter()
            .filter(|(_, is_writable)| !is_writable)
            .map(|(path, _)| path)
            .chain(&self.linked)
            .collect();
        if !read_only.is_empty() {
            notes.push(format!(
                "These are too large to copy, so your copy has the project's, which you can only read: {}.",
                long_list(read_only)
            ));
        }
        if !self.left_out.is_empty() {
            notes.push(format!(
                "Your copy goes without these, which are too large or can't be read: {}.",
                long_list(self.left_out.iter().map(|path| path.to_string_lossy()))
            ));
        }
        notes
    }
}

/// Returns the size up to which a rebuilt folder is copied.
fn copy_limit(rebuilt: Rebuilt, mounts: Mounts) -> SizeLimit {
    match (rebuilt, mounts) {
        (_, Mounts::Layered) | (Rebuilt::Dependencies, Mounts::ReadOnly) => SMALL_FOLDER,
        (Rebuilt::Dependencies, Mounts::None) => MAX_COPIED_DEPENDENCIES,
        (Rebuilt::Cache, Mounts::ReadOnly | Mounts::None) => MAX_COPIED_CACHE,
    }
}
