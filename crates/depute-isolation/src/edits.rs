//! Finds how a copy's files differ from its baseline.

mod selection;

use std::{
    collections::{BTreeSet, HashSet},
    ffi::OsStr,
    fs::Metadata,
    os::unix::fs::MetadataExt,
    path::Path,
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_sandbox::Sandbox;
use depute_snapshot::{
    Difference, GitRole, MAX_FILE_BYTES, Rebuilt, Snapshot, SnapshotEntry, Stat, Unlisted,
    within_limits,
};
use depute_types::{Content, Edit};

use crate::{Error, WorkingCopy, copy::MANIFEST, error::at, files, write_log::WriteLog};

/// Stands for an old version that is no longer anywhere. No file has these bytes, so a merge sees a conflict.
const UNKNOWN_VERSION: &[u8] = b"\0unknown";

/// Nobody misses what a build or a test has written to an ignored folder with one of these names.
const BUILD_FOLDERS: [&str; 5] = ["build", "coverage", "dist", "htmlcov", "target"];
const ARCHIVE_EXTENSIONS: [&str; 10] = [
    "tar", "tgz", "gz", "bz2", "xz", "zst", "zip", "7z", "rar", "br",
];

/// An edit, with the metadata of each version where that is known.
pub(crate) struct Change {
    pub(crate) edit: Edit,
    pub(crate) old_stat: Option<Stat>,
    pub(crate) new_stat: Option<Stat>,
}

/// What was done in a copy's working tree.
pub(crate) struct TreeChanges {
    /// The agent's work, sorted by path.
    pub(crate) changes: Vec<Change>,
    /// The folders in which a repository was created.
    pub(crate) new_repositories: Vec<Utf8PathBuf>,
    /// The changed paths that don't count as work, though a person might expect them to.
    pub(crate) dropped: Vec<Utf8PathBuf>,
}

pub(crate) fn find(copy: &WorkingCopy, write_log: &WriteLog) -> Result<TreeChanges, Error> {
    let mut baseline =
        Snapshot::open(copy.scanner(), &copy.baseline()).map_err(at(&copy.folder))?;
    let manifest = copy.folder.join(MANIFEST).metadata();
    let comparison = Comparison {
        copied_at: change_time(&manifest.map_err(at(&copy.folder))?),
        differences: baseline.differences(),
        baseline,
        tree: Sandbox::new(copy.root())?,
        project: Sandbox::new(&copy.project)?,
        write_log,
    };

    let mut changes = comparison.read_work()?;
    changes.extend(comparison.writes_in_unlisted_folders()?);
    let copy_tree = copy.tree();
    let project_link = copy.project_link();
    for Change { edit, .. } in &mut changes {
        edit.folders = files::missing_folders(comparison.tree.base(), &edit.path);
        if let Some(content) = &mut edit.new {
            replace_copy_paths(content, &copy_tree, &project_link, copy.project_top());
        }
    }
    changes.retain(|change| change.edit.old != change.edit.new);
    sort_by_path(&mut changes);
    Ok(TreeChanges {
        new_repositories: comparison.new_repositories(),
        dropped: comparison.dropped_paths(&changes),
        changes,
    })
}

pub(crate) fn sort_by_path(changes: &mut [Change]) {
    changes.sort_by(|one, other| one.edit.path.as_str().cmp(other.edit.path.as_str()));
}

/// A copy's tree, compared with its baseline.
struct Comparison<'a> {
    baseline: Snapshot,
    /// Sorted by path.
    differences: Vec<Difference>,
    tree: Sandbox,
    project: Sandbox,
    write_log: &'a WriteLog,
    /// When the copy was made, as a [`change_time`].
    copied_at: (i64, i64),
}

/// When a file last changed, in seconds and nanoseconds. No program can set this time back.
fn change_time(file: &Metadata) -> (i64, i64) {
    (file.ctime(), file.ctime_nsec())
}

impl Comparison<'_> {
    /// Reads both versions of each file that is the agent's work. It fails unless it can read all.
    fn read_work(&self) -> Result<Vec<Change>, Error> {
        let mut not_kept: Vec<_> = self
            .differences
            .iter()
            .filter(|difference| {
                difference
                    .new
                    .is_some_and(|new| may_hide_work(new.role, new.unlisted))
            })
            .map(Difference::display_path)
            .collect();
        let work = self.select_work();
        let sizes = work
            .iter()
            .map(|difference| difference.new_file().map_or(0, |new| new.stat.size));
        let mut changes = Vec::new();
        for (difference, fits) in work.iter().zip(within_limits(sizes)) {
            if fits && let Some(change) = self.read_change(difference) {
                changes.push(change);
            } else {
                not_kept.push(difference.display_path());
            }
        }
        if !not_kept.is_empty() {
            return Err(Error::NotKept(not_kept));
        }
        Ok(changes)
    }

    /// Returns `None` if either version can't be read.
    fn read_change(&self, difference: &Difference) -> Option<Change> {
        let path = difference.utf8_path()?;
        let mut edit = Edit::new(path, None, None);
        if let Some(old) = difference.old_file() {
            edit.old = match self.baseline.read(old).ok()? {
                Some(bytes) => Some(Content::from((bytes, old.stat.mode))),
                None if old.stat.size > MAX_FILE_BYTES => return None,
                None => self.read_unsaved_version(path, old).ok()?,
            };
        }
        if difference.new_file().is_some() {
            edit.new = files::read(&self.tree, path).ok()?;
        }
        Some(Change {
            edit,
            old_stat: difference.old_file().map(|old| old.stat),
            new_stat: difference.new_file().map(|new| new.stat),
        })
    }

    /// Reads an old version that the baseline didn't save from the project, if that still has it.
    fn read_unsaved_version(
        &self,
        path: &Utf8Path,
        old: &SnapshotEntry,
    ) -> Result<Option<Content>, Error> {
        let is_as_copied = Stat::of(self.project.base().join(path))
            .is_some_and(|now| now.size == old.stat.size && now.modified == old.stat.modified);
        if is_as_copied {
            files::read(&self.project, path)
        } else {
            Ok(Some(Content::from((
                UNKNOWN_VERSION.to_vec(),
                old.stat.mode,
            ))))
        }
    }

    /// Folders that a tool rebuilds aren't compared, but a file tool's write there is deliberate.
    fn writes_in_unlisted_folders(&self) -> Result<Vec<Change>, Error> {
        let mut changes = Vec::new();
        for path in self
            .write_log
            .paths()
            .filter(|path| !self.was_compared(path))
        {
            let mut old = files::read(&self.project, path)?;
            // No baseline has the file. If the project's has changed since, the merge must find a conflict.
            let is_as_found = self
                .write_log
                .first_write_found(path, files::bytes_of(&old));
            if !is_as_found && self.has_changed_in_project(path) {
                old = Some(Content::from((UNKNOWN_VERSION.to_vec(), 0o644)));
            }
            let new = files::read(&self.tree, path)?;
            if new.is_some() {
                changes.push(Change {
                    edit: Edit::new(path, old, new),
                    old_stat: None,
                    new_stat: None,
                });
            }
        }
        Ok(changes)
    }

    /// Whether the project's file has changed since the copy was made, or a folder above it that the baseline doesn't list.
    ///
    /// A file that is moved in with its folder, or removed, shows only in the times of folders.
    fn has_changed_in_project(&self, path: &Utf8Path) -> bool {
        for place in path.ancestors().take_while(|place| *place != "") {
            let is_in_baseline = self.baseline.entry(place).is_some();
            let has_changed = match self.project.base().join(place).symlink_metadata() {
                Ok(now) => change_time(&now) >= self.copied_at,
                Err(_) => is_in_baseline,
            };
            if has_changed || is_in_baseline {
                return has_changed;
            }
        }
        false
    }

    fn was_compared(&self, path: &Utf8Path) -> bool {
        self.difference_at(path).is_some() || self.baseline.entry(path).is_some()
    }

    fn difference_at(&self, path: &Utf8Path) -> Option<&Difference> {
        let search = self
            .differences
            .binary_search_by(|difference| difference.path.as_os_str().cmp(path.as_os_str()));
        self.differences.get(search.ok()?)
    }

    fn new_repositories(&self) -> Vec<Utf8PathBuf> {
        self.differences
            .iter()
            .filter(|difference| {
                difference.old.is_none() && difference.path.file_name() == Some(OsStr::new(".git"))
            })
            .filter_map(|difference| difference.utf8_path()?.parent())
            .map(Utf8Path::to_owned)
            .collect()
    }

    /// Returns the changed paths that are not among the `kept` changes, although somebody may miss them.
    ///
    /// An ignored folder stands for its files, unless one of those is kept. The edits of single files come first, since
    /// the list may be cut.
    fn dropped_paths(&self, kept: &[Change]) -> Vec<Utf8PathBuf> {
        let kept_and_above: HashSet<&Utf8Path> = kept
            .iter()
            .flat_map(|change| change.edit.path.ancestors())
            .collect();
        let has_removal = kept.iter().any(|change| change.edit.new.is_none());
        let mut edited = Vec::new();
        let mut others = BTreeSet::new();
        for difference in self.differences.iter().filter(|it| may_be_missed(it)) {
            let path = difference.display_path();
            let is_kept = difference.changes_a_file() && kept_and_above.contains(&*path);
            let may_hold_removed = has_removal && is_archive(&difference.path);
            if is_kept || (self.is_in_build_folder(&path) && !may_hold_removed) {
                continue;
            }
            let folder = self.ignored_folder_of(&path);
            if let Some(folder) = folder.filter(|folder| !kept_and_above.contains(folder)) {
                others.insert(Utf8PathBuf::from(format!("{folder}/")));
            } else if difference.old.is_some() {
                edited.push(path);
            } else {
                others.insert(path);
            }
        }
        edited.into_iter().chain(others).collect()
    }

    fn is_in_build_folder(&self, path: &Utf8Path) -> bool {
        let name = self.ignored_folder_of(path).and_then(Utf8Path::file_name);
        name.is_some_and(|name| BUILD_FOLDERS.contains(&name))
    }

    /// The outermost folder around `path` that git ignores.
    fn ignored_folder_of<'p>(&self, path: &'p Utf8Path) -> Option<&'p Utf8Path> {
        let is_ignored = |folder: &&Utf8Path| {
            let role = match self
                .difference_at(folder)
                .and_then(|difference| difference.new)
            {
                Some(new) => Some(new.role),
                None => self.baseline.entry(folder).map(|entry| entry.role),
            };
            role == Some(GitRole::Ignored)
        };
        path.ancestors().skip(1).filter(is_ignored).last()
    }
}

/// Whether this is a new or changed file that git ignores, or a new folder of dependencies that git would add.
fn may_be_missed(difference: &Difference) -> bool {
    let Some(new) = difference.new else {
        return false;
    };
    let is_ignored_file =
        new.role == GitRole::Ignored && new.has_content() && difference.changes_a_file();
    let is_new_dependencies = difference.old.is_none()
        && new.role == GitRole::Ordinary
        && new.unlisted == Some(Unlisted::Rebuilt(Rebuilt::Dependencies));
    is_ignored_file || is_new_dependencies
}

fn is_archive(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    ARCHIVE_EXTENSIONS
        .iter()
        .any(|known| extension.eq_ignore_ascii_case(known))
}

/// Whether a path is a folder whose files would count as work, but couldn't be listed.
pub(crate) fn may_hide_work(role: GitRole, unlisted: Option<Unlisted>) -> bool {
    role == GitRole::Ordinary && matches!(unlisted, Some(Unlisted::TooMany | Unlisted::Unreadable))
}

/// Replaces a copy's own paths, `tree` and `project_link`, with the `original` that they stand for.
/// In a text or a link, they would lead nowhere once the copy is removed.
pub(crate) fn replace_copy_paths(
    content: &mut Content,
    tree: &Utf8Path,
    project_link: &Utf8Path,
    original: &Utf8Path,
) {
    let Ok(text) = str::from_utf8(&content.bytes) else {
        return;
    };
    let has_copy_path = text.contains(tree.as_str()) || text.contains(project_link.as_str());
    if has_copy_path && !text.contains('\0') {
        content.bytes = text
            .replace(tree.as_str(), original.as_str())
            .replace(project_link.as_str(), original.as_str())
            .into();
    }
}
