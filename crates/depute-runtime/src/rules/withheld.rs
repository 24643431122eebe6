//! The files that rules withheld at one moment, and the other names that links give them.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    os::unix::fs::{DirEntryExt, MetadataExt},
    path::Path,
};

use camino::{Utf8Component, Utf8Path, Utf8PathBuf};
use depute_sandbox::real_path;

/// Hard links are found for at most this many files of a withheld folder.
const MAX_FILES_IN_FOLDER: usize = 1000;

/// A file's device and inode, which its hard links share.
type FileId = (u64, u64);

fn file_id(file: &fs::Metadata) -> FileId {
    (file.dev(), file.ino())
}

#[derive(Debug, Default)]
pub(super) struct Withheld {
    /// Each real file or folder, with the name by which a rule matches it.
    places: BTreeMap<Utf8PathBuf, Utf8PathBuf>,
    /// The real path of each regular file among or in those places.
    files: BTreeMap<FileId, Utf8PathBuf>,
    has_hard_links: bool,
}

impl Withheld {
    /// Adds the file or folder that a rule matches by the name `named`.
    pub(super) fn add(&mut self, named: Utf8PathBuf) {
        let Ok(real) = named.canonicalize_utf8() else {
            return;
        };
        let inside = entries_beneath(real.as_ref()).take(MAX_FILES_IN_FOLDER);
        let inside = inside.filter_map(|entry| Utf8PathBuf::try_from(entry.path()).ok());
        for path in inside.chain([real.clone()]) {
            if let Ok(file) = path.symlink_metadata()
                && file.is_file()
            {
                self.has_hard_links |= file.nlink() > 1;
                self.files.insert(file_id(&file), path);
            }
        }
        self.places.insert(real, named);
    }

    /// The names by which a rule could match `path`: any under which its file is withheld, the path without `..`, and
    /// where it leads.
    pub(super) fn names(&self, path: &Utf8Path) -> Vec<Utf8PathBuf> {
        let real = real_path(path);
        let mut names = Vec::new();
        names.extend(self.name_in_rule(&real));
        if let Some(original) = self.hard_link_target(&real) {
            names.extend(self.name_in_rule(original));
        }
        names.push(without_parent_steps(path));
        names.push(real);
        names.dedup();
        names
    }

    /// The name by which a rule matches this real path, if it is or lies in a withheld place.
    fn name_in_rule(&self, real: &Utf8Path) -> Option<Utf8PathBuf> {
        real.ancestors().find_map(|place| {
            let named = self.places.get(place)?;
            let inside = real.strip_prefix(place).ok()?;
            Some(named.components().chain(inside.components()).collect())
        })
    }

    /// The withheld file that this real path is a hard link to.
    fn hard_link_target(&self, real: &Utf8Path) -> Option<&Utf8PathBuf> {
        if self.files.is_empty() {
            return None;
        }
        let file = real
            .metadata()
            .ok()
            .filter(|file| file.is_file() && file.nlink() > 1)?;
        self.files.get(&file_id(&file))
    }

    /// The real places, with any hard link to them in the project. The shallowest come first.
    ///
    /// It leaves out what lies in an installed dependency, since a rule such as `read(**/dist/**)` would otherwise break
    /// the project's tools.
    pub(super) fn places(&self, project: &Utf8Path) -> Vec<Utf8PathBuf> {
        let mut places: BTreeSet<Utf8PathBuf> = self.places.keys().cloned().collect();
        if self.has_hard_links {
            places.extend(self.hard_links_in(project));
        }
        let mut places: Vec<_> = places
            .into_iter()
            .filter(|path| !is_installed(path, project))
            .collect();
        places.sort_by_key(|path| {
            path.strip_prefix(project)
                .map_or(0, |inside| inside.components().count())
        });
        places
    }

    fn hard_links_in(&self, project: &Utf8Path) -> Vec<Utf8PathBuf> {
        // A listing gives each entry's inode, so only the few that match need a look of their own.
        let inodes: BTreeSet<u64> = self.files.keys().map(|&(_, inode)| inode).collect();
        entries_beneath(project.as_ref())
            .filter(|entry| inodes.contains(&entry.ino()))
            .filter(|entry| {
                entry
                    .metadata()
                    .is_ok_and(|file| self.files.contains_key(&file_id(&file)))
            })
            .filter_map(|entry| Utf8PathBuf::try_from(entry.path()).ok())
            .filter(|path| {
                !path
                    .ancestors()
                    .any(|place| self.places.contains_key(place))
            })
            .collect()
    }
}

/// `path`, with each `..` applied as if there were no links.
fn without_parent_steps(path: &Utf8Path) -> Utf8PathBuf {
    let mut plain = Utf8PathBuf::new();
    for part in path.components() {
        if part == Utf8Component::ParentDir {
            plain.pop();
        } else {
            plain.push(part);
        }
    }
    plain
}

/// Whether this real path is, or lies in, a folder of the project's that a package manager fills.
fn is_installed(path: &Utf8Path, project: &Utf8Path) -> bool {
    const FOLDERS: [&str; 4] = [
        "node_modules",
        "bower_components",
        ".pnpm-store",
        "site-packages",
    ];
    let holds_any = |folder: &Utf8Path, markers: [&str; 2]| {
        markers.iter().any(|marker| folder.join(marker).exists())
    };
    let is_filled = |folder: &Utf8Path| match folder.file_name().unwrap_or_default() {
        // These are the markers of Composer and of Go.
        "vendor" => holds_any(folder, ["autoload.php", "modules.txt"]),
        name => FOLDERS.contains(&name) || holds_any(folder, ["pyvenv.cfg", "conda-meta"]),
    };
    path.ancestors()
        .take_while(|folder| folder.starts_with(project) && *folder != project)
        .any(is_filled)
}

/// Every entry beneath `top`, depth first. It follows no link.
fn entries_beneath(top: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    let mut open_folders: Vec<fs::ReadDir> = top.read_dir().into_iter().collect();
    std::iter::from_fn(move || {
        loop {
            let Some(entry) = open_folders.last_mut()?.find_map(Result::ok) else {
                open_folders.pop();
                continue;
            };
            if entry.file_type().is_ok_and(|kind| kind.is_dir())
                && let Ok(folder) = entry.path().read_dir()
            {
                open_folders.push(folder);
            }
            return Some(entry);
        }
    })
}
